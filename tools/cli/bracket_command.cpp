// `lipschitz MODEL`.
#include <array>
#include <filesystem>
#include <fstream>

#include "commands.hpp"
#include "fusefit/io/network_file.hpp"
#include "job.hpp"

namespace fusefit::cli {
namespace {

/// What reading data needs of a bare network: its file may end in one column of targets.
io::SavedModel as_reader(const Mlp& network) {
  const Index inputs = network.layers.front().inputs;
  return {{.preparation = {.scale = std::vector<double>(inputs, 1)}}, {.target_columns = {inputs}}};
}

}  // namespace

// A safetensors file opens with the length of its header, in 8 bytes, and then a JSON object.
bool is_model_file(const std::string& path) {
  if (path.ends_with(".safetensors")) return true;
  std::error_code ignored;
  std::array<char, 9> start{};
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path, std::ios::binary).read(start.data(), start.size()) && start[6] == 0 &&
         start[7] == 0 && start[8] == '{';
}

BracketResult run_model_lipschitz(const Arguments& arguments) {
  const BracketArguments& wanted = arguments.bracket;
  Job job(arguments);
  auto loaded = io::load_model_or_network(arguments.model_path, wanted.sequential);
  auto* saved = std::get_if<io::SavedModel>(&loaded);
  const Mlp* network = std::get_if<Mlp>(&loaded);

  BracketOptions options{.steps = wanted.steps, .seed = arguments.fit.seed};
  io::Features data;
  job.starts_reading();
  if (!arguments.data.empty()) {
    const io::SavedModel& reader = saved != nullptr ? *saved : as_reader(*network);
    data = io::read_features(arguments.data, reader.model, reader.source, arguments.read.parse);
    options.points = data.x.view();
  }
  job.has_read(data.x, std::move(data.notes));
  job.computes_in(Precision::f64);
  LipschitzBracket bracket = saved != nullptr ? lipschitz(job.context(), saved->model, options)
                                              : lipschitz(job.context(), *network, options);
  BracketResult result{job.finish(), std::move(bracket)};
  if (saved != nullptr) {
    result.model = std::move(saved->model);
  } else {
    result.network = std::get<Mlp>(std::move(loaded));
  }
  return result;
}

}  // namespace fusefit::cli
