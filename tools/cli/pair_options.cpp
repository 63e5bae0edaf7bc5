// The options of `lipschitz` and `distance`.
#include <fmt/core.h>

#include <utility>

#include "fusefit/error.hpp"
#include "fusefit/io/names.hpp"
#include "options.hpp"

namespace fusefit::cli {
namespace {

constexpr std::string_view slope_group = "Slopes of data",
                           model_group = "If DATA is a model, or a PyTorch state dict";

void add_data_lipschitz(Grammar& command, Arguments& to) {
  add_dataset(command, to).required = true;
  command.group = slope_group;
  command.add(
      "--order", "ALPHA", "divide by the distance to this power, up to 1 (the default)",
      [&](const Value& value) { to.pairs.slope.order = value.number<double>("a number such as 0.5"); });
  command.add(
      "--noise", "ETA", "how far a target may be from the truth (default: 0)",
      [&](const Value& value) { to.pairs.slope.noise = value.number<double>("a number such as 0.01"); });
  command.add("--scales", "DISTANCES", "also give the modulus of continuity, as at 0.1,0.2",
              [&](const Value& value) {
                for (const Value& scale : value.items())
                  to.pairs.scales.push_back(scale.number<double>("a distance"));
              });
  command.add_text("--out", "FILE", "write each row's largest slope, as in slopes.npy", to.out);
  add_parsing(command, to.read.parse);
}

/// The command's file may be a model. It then moves to `model_path`, and --data takes its place.
void add_model_lipschitz(Grammar& command, Arguments& to) {
  command.group = model_group;
  command.add("--data", "FILE", "rows to start the search for the lower bound from", [](const Value&) {});
  command.add("--steps", "N", "of the upper bound's optimiser (default: 50, fewer if wide)",
              [&](const Value& value) { to.bracket.steps = value.number<int>("a whole number"); });
  command.add(
      "--activation", "NAME", "between a state dict's layers (default: relu)", [&](const Value& value) {
        to.bracket.sequential.activation = static_cast<Activation>(value.one_of(io::activation_names));
      });
  command.add("--leak", "SLOPE", "of a state dict's leaky_relu (default: 0.01)", [&](const Value& value) {
    to.bracket.sequential.leak = value.number<double>("a number such as 0.01");
  });
  command.check = [&to](std::span<const Given> given) {
    const bool model = is_model_file(to.data);
    std::string rows;
    for (const auto& [name, group, value] : given) {
      if (name == "--data") rows = value;
      const bool misplaced = model ? group == dataset_group || group == slope_group : group == model_group;
      if (!misplaced || name == "DATA") continue;
      throw Error(ErrorCode::bad_input, fmt::format("{}: it is for a {}, and {} is not one", name,
                                                    model ? "data file" : "model", to.data));
    }
    if (model) to.model_path = std::exchange(to.data, rows);
  };
}

}  // namespace

void add_lipschitz(Grammar& command, Arguments& to) {
  add_data_lipschitz(command, to);
  add_model_lipschitz(command, to);
}

void add_distance(Grammar& command, Arguments& to) {
  PairArguments& pairs = to.pairs;
  command.add_text("A", "", "points, one a row: CSV, TSV, .npy, LIBSVM or ARFF", to.data).required = true;
  command.add_text("B", "", "the other points (default: A itself)", pairs.other);
  command.add("--reduce", "NAME", "nearest (the default), hausdorff, diameter or matrix",
              [&](const Value& value) { pairs.reduce = static_cast<Reduce>(value.one_of(reduce_names)); });
  command.add_text("--out", "FILE", "write the indices, or the matrix, as in indices.npy", to.out);
  command.add_columns("--ignore", "columns to leave out of each file, such as Id", to.read.ignore);
  command.group = "--reduce nearest";
  command.add("--neighbours,--neighbors,-k", "K", "for each row of A (default: 1)",
              [&](const Value& value) { pairs.neighbours = value.number<int>("a whole number"); });
  command.add("--skip", "WHAT", "none, self (the default without B) or identical", [&](const Value& value) {
    constexpr std::string_view known[] = {"none", "self", "identical"};
    pairs.skip = static_cast<Skip>(value.one_of(known));
  });
  command.add_text("--distances", "FILE", "write the distances, as in distances.npy", pairs.distances_out);
  command.group = "--reduce hausdorff";
  command.add_flag("--directed", "from A to B alone", [&] { pairs.hausdorff.directed = true; });
  command.add("--percentile", "P", "of the nearest distances (default: 100)", [&](const Value& value) {
    pairs.hausdorff.percentile = value.number<double>("a number such as 95");
  });
  add_parsing(command, to.read.parse);
  command.check = [&](std::span<const Given> given) {
    const std::string chosen = fmt::format("--reduce {}", reduce_names[static_cast<int>(pairs.reduce)]);
    const auto refuse = [&](std::string_view cause) {
      throw Error(ErrorCode::bad_input, fmt::format("{}: {}", chosen, cause));
    };
    for (const Given& option : given) {
      if (option.group.starts_with("--reduce") && option.group != chosen)
        refuse("it takes no " + option.name);
    }
    if (pairs.reduce == Reduce::hausdorff && pairs.other.empty()) refuse("name two files");
    if (pairs.reduce == Reduce::diameter && !pairs.other.empty()) refuse("name one file");
    if (pairs.reduce == Reduce::matrix && to.out.empty()) refuse("name a file with --out");
  };
}

}  // namespace fusefit::cli
