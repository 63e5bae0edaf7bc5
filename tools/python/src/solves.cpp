#include "calls.hpp"

namespace fusefit::python {
namespace {

Samples samples_of(Views& views, Argument x, Argument y, Argument weights) {
  return {views.points(x, "x"), views.input(y, "y"), views.input(weights, "weights")};
}

Features draw_random(Argument inputs, Argument options) {
  return random_features(read<Index>(inputs, "inputs"), read<FeatureOptions>(options, "random_features"));
}

Features draw_sampled(Argument x, Argument y, Argument given) {
  Views views;
  const Table points = views.table(x, "x");
  const auto values = views.doubles(y, "y");
  const auto options = read<FeatureOptions>(given, "sampled_features");
  return unlocked([&] { return sampled_features(points, values, options); });
}

Features draw_directed(Argument directions, Argument options) {
  return directed_features(Views().doubles(directions, "directions"),
                           read<FeatureOptions>(options, "directed_features"));
}

Features make_linear(Argument inputs) { return linear_features(read<Index>(inputs, "inputs")); }

Mlp make_network(Argument features, Argument readout) {
  return as_network(read<Features>(features, "features"), read<Readout>(readout, "readout"));
}

/// `parts` are None, the bounds of a batch of problems, or the communicator of the ranks that share one.
std::vector<RidgeSolution> solve(Context& context, Argument x, Argument y, Argument weights, Argument basis,
                                 Argument parts, Argument given) {
  Views views;
  const Samples samples = samples_of(views, x, y, weights);
  const auto features = read<Features>(basis, "features");
  const auto options = read<RidgeOptions>(given, "solve_ridge");
  if (auto* ranks = communicator_in(parts))
    return {unlocked([&] { return solve_ridge(context, *ranks, features, samples, options); })};
  const auto bounds = read<std::optional<std::vector<Index>>>(parts, "bounds");
  return unlocked([&] {
    return bounds ? solve_ridge_batch(context, features, samples, *bounds, options)
                  : std::vector{solve_ridge(context, features, samples, options)};
  });
}

void fill_values(Context& context, Argument x, Argument out, Argument basis, Argument coefficients) {
  Views views;
  const Points points = views.points(x, "x");
  const OutputView values = views.output(out, "out");
  const auto features = read<Features>(basis, "features");
  const auto readout = read<Readout>(coefficients, "readout");
  unlocked([&] { evaluate(context, features, readout, points, values); });
}

void fill_rows(Context& context, Argument x, Argument operators, Argument out, Argument basis) {
  Views views;
  const InputView points = views.input(x, "x"), coefficients = views.input(operators, "operators");
  const OutputView rows = views.output(out, "out");
  const auto features = read<Features>(basis, "features");
  unlocked([&] { operator_rows(context, features, points, coefficients, rows); });
}

RidgeAccumulator open_accumulator(Context& context, Argument features, Argument outputs, Argument options) {
  return {context, read<Features>(features, "features"), read<Index>(outputs, "outputs"),
          read<RidgeOptions>(options, "RidgeAccumulator")};
}

void add_rows(RidgeAccumulator& accumulator, Argument x, Argument y, Argument weights) {
  Views views;
  const Samples samples = samples_of(views, x, y, weights);
  unlocked([&] { accumulator.add(samples); });
}

void merge_state(RidgeAccumulator& accumulator, Argument other) {
  const auto state = read<RidgeState>(other, "other");
  unlocked([&] { accumulator.merge(state); });
}

}  // namespace

void bind_solves(nb::module_& module) {
  nb::class_<RidgeAccumulator>(module, "RidgeAccumulator")
      .def("state", &RidgeAccumulator::state, nb::call_guard<nb::gil_scoped_release>())
      .def("solve", &RidgeAccumulator::solve, nb::call_guard<nb::gil_scoped_release>());
  define(module, "open_accumulator", open_accumulator, nb::keep_alive<0, 1>());
  define(module, "add_rows", add_rows);
  define(module, "merge_state", merge_state);

  define(module, "random_features", draw_random);
  define(module, "sampled_features", draw_sampled);
  define(module, "directed_features", draw_directed);
  define(module, "linear_features", make_linear);
  define(module, "as_network", make_network);
  define(module, "solve_ridge", solve);
  define(module, "evaluate", fill_values);
  define(module, "operator_rows", fill_rows);
}

}  // namespace fusefit::python
