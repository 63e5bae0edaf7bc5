#include "fusefit/io/network_file.hpp"

#include "archive.hpp"
#include "fusefit/io/names.hpp"
#include "fusefit/io/output.hpp"
#include "input_file.hpp"
#include "numbers.hpp"

namespace fusefit::io {
namespace {

/// The Linear layers of a state dict: what their keys start with, and each module's number with whether it
/// has a bias.
struct Modules {
  std::optional<std::string> prefix;
  std::map<Index, bool> biased;
};

Modules find_modules(const ArchiveReader& archive) {
  Modules found;
  for (const auto& [key, tensor] : archive.tensors()) {
    const bool bias = key.ends_with(".bias");
    const std::string stem = key.substr(0, key.rfind('.'));
    const std::size_t digits = stem.rfind('.') + 1;
    const Index number = parse_integer(stem.substr(digits)).value_or(-1);
    if ((!bias && !key.ends_with(".weight")) || number < 0 || std::to_string(number) != stem.substr(digits)) {
      archive.fail(fmt::format("the tensor {} is not named as in 0.weight or 0.bias", quote(key)));
    }
    if (!found.prefix) found.prefix = stem.substr(0, digits);
    if (found.prefix != stem.substr(0, digits))
      archive.fail(fmt::format("the tensor {} belongs to a second module list", quote(key)));
    found.biased[number] |= bias;
  }
  if (!found.prefix) archive.fail("it has no tensors");
  return found;
}

Mlp read_sequential(const ArchiveReader& archive, const SequentialOptions& options) {
  const auto [prefix, biased] = find_modules(archive);
  const bool gapless = biased.rbegin()->first - biased.begin()->first + 1 == std::ssize(biased);
  // Such keys most often come from a ModuleList, whose activations are in its owner's forward().
  if (gapless && biased.size() > 1 && !prefix->empty() && !options.activation) {
    archive.fail(fmt::format("the layers of {} follow one another directly, so its activation must be given",
                             quote(*prefix)));
  }
  const Activation between = options.activation.value_or(gapless ? Activation::identity : Activation::relu);
  Mlp network{.leak = options.leak};
  std::optional<Index> width;
  for (const auto& [number, has_bias] : biased) {
    Layer& layer =
        network.layers.emplace_back(archive.layer(*prefix + std::to_string(number), has_bias, width));
    width = layer.outputs;
    if (number == biased.rbegin()->first) {
      layer.activation = options.output_activation;
    } else if (gapless || !biased.contains(number + 1)) {
      layer.activation = between;
    }
  }
  archive.check(network);
  return network;
}

Mlp read_network(const ArchiveReader& archive, const SequentialOptions& options) {
  if (archive.kind().empty()) return read_sequential(archive, options);
  return archive.read_as("network",
                         [&](const Json& description) { return archive.network("", description); });
}

constexpr std::array<std::string_view, 4> status_names = {"unfinished", "finished", "stopped_early",
                                                          "diverged"};

/// Calls visit(key, field) for each part of a checkpoint, so that writing and reading cannot drift apart.
template <class Member, class Visit>
void for_each_field(Member& member, Visit visit) {
  auto& [network, optimiser, step, means, squares, diverged_at] = member.state;
  visit("network", network);
  visit("means", means);
  visit("squares", squares);
  visit("step", step);
  visit("diverged_at", diverged_at);
  visit("method", optimiser.method, method_names);
  visit("rate", optimiser.rate);
  visit("decay", optimiser.decay);
  visit("beta1", optimiser.beta1);
  visit("beta2", optimiser.beta2);
  visit("epsilon", optimiser.epsilon);
  visit("schedule", optimiser.schedule.kind, schedule_names);
  visit("schedule_steps", optimiser.schedule.steps);
  visit("warmup_steps", optimiser.schedule.warmup_steps);
  visit("final_share", optimiser.schedule.final_share);
  visit("seed", member.seed);
  visit("rows", member.rows);
  visit("status", member.status, status_names);
  visit("losses", member.losses);
  visit("rows_done", member.rows_done);
  visit("loss_sum", member.loss_sum);
  visit("validation_losses", member.validation.losses);
  visit("best_epoch", member.validation.best_epoch);
  visit("best", member.validation.best);
}

Checkpoint read_checkpoint(const ArchiveReader& archive, std::size_t number, const Json& about) {
  Checkpoint member;
  for_each_field(member, [&]<class Field>(const char* key, Field& field, const auto&... names) {
    if constexpr (std::is_enum_v<Field>) {
      field = archive.choice<Field>(about, key, names...);
    } else if constexpr (std::is_same_v<Field, Mlp>) {
      if (about.contains(key)) field = archive.network(fmt::format("{}.{}.", number, key), about[key]);
    } else if constexpr (std::is_same_v<Field, std::vector<double>>) {
      for (const Json& value : about.at(key)) field.push_back(number_or_nan(value));
    } else {
      about.at(key).get_to(field);
    }
  });
  return member;
}

}  // namespace

std::string network_to_bytes(const Mlp& network, std::optional<Element> element) {
  ArchiveWriter archive;
  return archive.bytes("network", archive.put("", network, element));
}

void save_network(const std::string& path, const Mlp& network, std::optional<Element> element) {
  write_file(path, {network_to_bytes(network, element)});
}

Mlp network_from_bytes(std::string_view bytes, const SequentialOptions& options) {
  return read_network({"bytes", bytes}, options);
}

Mlp load_network(const std::string& path, const SequentialOptions& options) {
  return read_network({path, InputFile(path).bytes()}, options);
}

std::variant<SavedModel, Mlp> load_model_or_network(const std::string& path,
                                                    const SequentialOptions& options) {
  const InputFile file(path);
  const ArchiveReader archive(path, file.bytes());
  if (archive.kind() == "model") return read_model(archive);
  return read_network(archive, options);
}

void save_checkpoints(const std::string& path, std::span<const Checkpoint> members) {
  ArchiveWriter archive;
  Json all = Json::array();
  for (const Checkpoint& member : members) {
    Json about;
    for_each_field(member, [&]<class Field>(const char* key, const Field& field, const auto&... names) {
      if constexpr (std::is_enum_v<Field>) {
        about[key] = (names.at(static_cast<std::size_t>(field)), ...);
      } else if constexpr (std::is_same_v<Field, Mlp>) {
        if (!field.layers.empty()) about[key] = archive.put(fmt::format("{}.{}.", all.size(), key), field);
      } else {
        about[key] = field;
      }
    });
    all.push_back(std::move(about));
  }
  write_file(path, {archive.bytes("checkpoint", {{"members", all}})});
}

std::vector<Checkpoint> load_checkpoints(const std::string& path) {
  const InputFile file(path);
  const ArchiveReader archive(path, file.bytes());
  return archive.read_as("checkpoint", [&](const Json& description) {
    std::vector<Checkpoint> members;
    for (const Json& about : description.at("members"))
      members.push_back(read_checkpoint(archive, members.size(), about));
    return members;
  });
}

}  // namespace fusefit::io
