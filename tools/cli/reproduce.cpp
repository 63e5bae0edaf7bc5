#include "reproduce.hpp"

#include <fmt/core.h>

#include <chrono>
#include <filesystem>

#include "fusefit/error.hpp"
#include "fusefit/io/output.hpp"
#include "fusefit/io/printable.hpp"
#include "progress.hpp"
#include "study/study.hpp"
#include "study/theorems.hpp"

namespace fusefit::cli {
namespace {

study::Study plan_study(const Arguments& arguments) {
  const StudyArguments& given = arguments.study;
  study::Study study = given.quick ? study::Study{{.splits = 3, .runs = 2}, 300} : study::Study{};
  study.plan.splits = given.splits.value_or(study.plan.splits);
  study.plan.runs = given.runs.value_or(study.plan.runs);
  study.plan.seed = arguments.fit.seed;
  if (!arguments.read.labels.empty() && given.files.size() != 1) {
    throw Error(ErrorCode::bad_input, "--labels: it goes with exactly one --data file");
  }
  for (const std::string& path : given.files) {
    constexpr Index fewest_rows = 20;
    io::Dataset data = io::read_dataset(path, arguments.read);
    if (data.x.rows < fewest_rows) {
      throw Error(ErrorCode::bad_input,
                  fmt::format("{}: has {} rows, and the study needs {}", path, data.x.rows, fewest_rows));
    }
    study.real_sets.push_back({std::filesystem::path(path).filename(), std::move(data)});
  }
  return study;
}

study::Section settings(const study::Study& study, const Context& context, double seconds) {
  using study::real;
  study::Listing notes{"notes", "What the readers skipped or assumed", {"set", "note"}};
  for (const study::NamedSet& set : study.real_sets) {
    for (const std::string& note : set.data.notes) notes.rows.push_back({set.name, note});
  }
  const study::Listing run{"run",
                           "Settings",
                           {"version", "device", "seed", "splits", "runs", "seconds"},
                           {{version(), context.device().description, std::to_string(study.plan.seed),
                             real(study.plan.splits), real(study.plan.runs), seconds}}};
  return {"settings",
          "This run",
          "The JSON file beside this page holds every table, and each plot's points.",
          {run, notes}};
}

}  // namespace

std::string run_reproduce(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  std::filesystem::path beside = arguments.out;
  if (beside.extension() != ".html" && beside.extension() != ".htm") {
    throw Error(ErrorCode::bad_input, "--out: " + arguments.out + " must end in .html");
  }
  beside.replace_extension(".json");
  for (const std::string& path : {arguments.out, beside.string()}) io::check_output(path, arguments.inputs());

  Context context(arguments.context);
  ProgressLine line;
  study::Study study = plan_study(arguments);
  study.plan.announce = [&](std::string_view phase) { line.show({io::printable(phase)}); };
  study::Document document{"NN-Tt reproduced, and the approximation theorems measured",
                           reproduce_nntt(context, study)};
  line.show({"the theorems"});
  const std::uint64_t seed = study.plan.seed;
  document.sections.insert(document.sections.end(),
                           {study::barron_spaces(context, seed), study::sigmoid_networks(context, seed),
                            study::grid_networks(context), study::ridge_functions(context, seed)});
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  document.sections.push_back(settings(study, context, seconds));

  std::string json = to_json(document);
  io::write_file(arguments.out, {to_html(document)});
  io::write_file(beside, {json});
  if (arguments.json) return json;
  std::string text;
  for (const std::vector<study::Cell>& claim : document.sections.front().tables.front().rows) {
    const auto words = [&](std::size_t column) {
      return io::printable(std::get<std::string>(claim[column]));
    };
    text += fmt::format("{:14} {}\n{:14} {}\n", words(1), words(0), "", words(2));
  }
  return text + fmt::format("\nWrote {} and {} in {:.0f} s\n", io::printable(arguments.out),
                            io::printable(beside.string()), seconds);
}

}  // namespace fusefit::cli
