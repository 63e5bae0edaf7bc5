// The public calls that solve and evaluate.
#include "fusefit/ridge.hpp"

#include "jobs.hpp"
#include "ridge/routes.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace {

using namespace ridge;

void check_parameters(const Features& features) {
  check_values("features: weights", InputView(features.weights.data(), 1, std::ssize(features.weights)));
  check_values("features: biases", InputView(features.biases.data(), 1, std::ssize(features.biases)));
}

/// Runs `work`. Most features carry a NaN or an infinity on into a failure, and only then is it looked for.
template <class Work>
auto with_finite_inputs(Backend& backend, const Features& features, const Points& x, const Work& work) {
  const bool saturates = features.kind == FeatureKind::tanh || features.kind == FeatureKind::sigmoid ||
                         features.kind == FeatureKind::gaussian;
  if (saturates || features.count < 64) check_values("x", x);
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::numerical) throw;
    // A kernel turns a CSR index that is out of place into NaN.
    if (x.sparse && x.values.memory == Memory::device)
      check_view("x", Points(HostPoints(backend, x).table()));
    check_values("x", x);
    check_parameters(features);
    throw;
  }
}

/// Weights in device memory are summed on the host.
Source source_with_weights(Backend& backend, const Features& features, const Samples& samples) {
  Source source = source_of(features, samples);
  if (samples.weights.data == nullptr || samples.weights.memory == Memory::host) return source;
  const HostPoints weights(backend, samples.weights);
  const Source weighed = source_of(features, {samples.x, samples.y, Points(weights.table()).values});
  source.counted_rows = weighed.counted_rows;
  source.total_weight = weighed.total_weight;
  return source;
}

RidgeSolution solve_on(Backend& backend, const Features& features, Source source, const RidgeOptions& options,
                       Precision precision) {
  Problem problem(backend, features, std::move(source));
  const Solution solution = solve(problem, options, precision);
  return publish(solution, problem.shift());
}

/// A GPU makes the Gram matrices of many problems in one launch, and the host's threads factorise them. Those
/// that this does not settle stay unset.
void solve_from_grams(Context& context, const Features& features, const Samples& samples,
                      std::span<const Index> bounds, std::span<const Source> sources,
                      const RidgeOptions& options, std::span<std::optional<RidgeSolution>> solutions) {
  Backend& backend = context.backend();
  Problem problem(backend, features,
                  source_of(features, slice(samples, bounds.front(), bounds.back() - bounds.front())));
  if (problem.part_rows() < problem.source().rows) return;
  if (options.intercept) problem.shift_by_first_row();
  const Index order = problem.order(), count = std::ssize(sources);
  std::vector<Index> starts(bounds.begin(), bounds.end());
  for (Index& start : starts) start -= bounds.front();
  const Buffer<Index> member_rows(backend, starts);
  Buffer<double> grams(backend, count * order * order);
  grams.zero();
  problem.for_each_part([&](const kernels::Design& design, Index) {
    backend.design_gram(
        {design, Element::f64, grams.data(), problem.scratch(), {}, count, member_rows.data()});
  });
  const std::vector<double> all = grams.download(), shift = problem.shift();
  run_jobs(context, count, [&](Backend& cpu, Index p) {
    const Matrix<const double> gram{kernels::DevicePtr(all.data() + p * order * order), order, order};
    const Request request = request_for(cpu, features, sources[p], options, context.precision());
    Attempt attempt = solve_normal_equations(request, {cpu, gram, Element::f64}, {});
    if (!attempt || attempt->report.limited_by_rounding) return;
    attempt->report.passes = 1;
    solutions[p] = publish(*attempt, shift);
  });
}

std::vector<RidgeSolution> solve_each(Context& context, const Features& features, const Samples& samples,
                                      std::span<const Index> bounds, const std::vector<Source>& sources,
                                      const RidgeOptions& options) {
  constexpr Index gram_doubles = Index{1} << 25, largest_shared_order = 1024;
  Backend& backend = context.backend();
  const Index count = std::ssize(sources), order = features.count + samples.y.columns + 1;
  std::vector<std::optional<RidgeSolution>> found(count);
  const auto solve_one = [&](Backend& device, Index p) {
    if (!found[p]) found[p] = solve_on(device, features, sources[p], options, context.precision());
  };
  const bool small = order <= largest_shared_order;
  if (small && backend.shares_host_memory() && count >= backend.threads()) {
    run_jobs(context, count, solve_one);
  } else if (small && !backend.shares_host_memory() && options.criterion == Criterion::gcv &&
             (options.route == Route::automatic || options.route == Route::gram)) {
    const Index group = gram_doubles / (order * order);
    for (Index first = 0; first < count; first += group) {
      const Index size = std::min(group, count - first);
      solve_from_grams(context, features, samples, bounds.subspan(first, size + 1),
                       std::span(sources).subspan(first, size), options,
                       std::span(found).subspan(first, size));
    }
  }
  std::vector<RidgeSolution> solutions;
  for (Index p = 0; p < count; ++p) {
    solve_one(backend, p);
    solutions.push_back(std::move(*found[p]));
  }
  return solutions;
}

void check_readout(const Features& features, const Readout& readout) {
  check_features(features);
  require(readout.outputs >= 1 && std::ssize(readout.intercepts) == readout.outputs &&
              std::ssize(readout.weights) == readout.outputs * features.count,
          "readout: its weights and intercepts do not match ", readout.outputs, " outputs of ",
          features.count, " features");
  require(readout.element == Element::f32 || readout.element == Element::f64,
          "readout: its element must be f32 or f64");
}

void check_output(const char* name, const OutputView& view, Index rows, Index columns) {
  check_view(name, InputView(view));
  require(view.rows == rows && view.columns == columns, name, ": it is ", view.rows, " x ", view.columns,
          ", not ", rows, " x ", columns);
}

}  // namespace

RidgeSolution solve_ridge(Context& context, const Features& features, const Samples& samples,
                          const RidgeOptions& options) {
  const kernels::TraceRange range("fusefit::solve_ridge");
  check_features(features);
  Source source = source_with_weights(context.backend(), features, samples);
  return with_finite_inputs(context.backend(), features, samples.x, [&] {
    return solve_on(context.backend(), features, source, options, context.precision());
  });
}

std::vector<RidgeSolution> solve_ridge_batch(Context& context, const Features& features,
                                             const Samples& samples, std::span<const Index> bounds,
                                             const RidgeOptions& options) {
  const kernels::TraceRange range("fusefit::solve_ridge_batch");
  check_features(features);
  const Index rows = source_of(features, samples).rows;
  std::optional<HostPoints> weights;
  Samples weighed = samples;
  if (samples.weights.data != nullptr)
    weighed.weights = Points(weights.emplace(context.backend(), samples.weights).table()).values;
  std::vector<Source> sources;
  for (std::size_t p = 0; p + 1 < bounds.size(); ++p) {
    require(0 <= bounds[p] && bounds[p] < bounds[p + 1] && bounds[p + 1] <= rows, "bounds: problem ", p,
            " has rows ", bounds[p], " to ", bounds[p + 1], ", which must rise within 0 to ", rows);
    sources.push_back(source_of(features, slice(weighed, bounds[p], bounds[p + 1] - bounds[p])));
  }
  RidgeOptions shared = options;
  if (options.ridge || options.criterion == Criterion::automatic) shared.criterion = Criterion::gcv;
  return with_finite_inputs(context.backend(), features, samples.x,
                            [&] { return solve_each(context, features, weighed, bounds, sources, shared); });
}

void evaluate(Context& context, const Features& features, const Readout& readout, const Points& x,
              OutputView values) {
  const kernels::TraceRange range("fusefit::evaluate");
  check_readout(features, readout);
  InputView no_targets;
  no_targets.rows = row_count(x);
  Source source = source_of(features, {x, no_targets});
  check_output("values", values, source.rows, readout.outputs);
  Problem problem(context.backend(), features, std::move(source));
  evaluate_rows(problem, readout, [&](Index first, Matrix<const double> part) {
    OutputView view = values;
    view.data =
        static_cast<std::byte*>(values.data) + first * values.row_stride * element_bytes(values.element);
    view.rows = part.rows;
    OutputStage stage(context.backend());
    copy(context.backend(), part, stage.place(view, view.element));
    stage.deliver(view);
  });
  context.synchronize();
}

void operator_rows(Context& context, const Features& features, InputView x, InputView operators,
                   OutputView rows) {
  const kernels::TraceRange range("fusefit::operator_rows");
  Backend& backend = context.backend();
  check_features(features);
  require(features.kind != FeatureKind::relu && features.kind != FeatureKind::linear,
          "features: ReLU and linear ones have no second derivatives to collocate");
  check_view("x", x);
  check_view("operators", operators);
  require(x.columns == features.inputs, "x: it has ", x.columns, " columns, and the features take ",
          features.inputs);
  require(operators.columns == x.columns + 2 && (operators.rows == 1 || operators.rows == x.rows),
          "operators: they need ", x.columns + 2, " columns, and one row or ", x.rows, ", not ",
          operators.rows, " x ", operators.columns);
  check_output("rows", rows, x.rows, features.count);
  if (x.rows == 0) return;
  InputStage point_stage(backend), operator_stage(backend);
  OutputStage stage(backend);
  Matrix<const double> coefficients = kernels::as<double>(operator_stage.place(operators, Element::f64));
  if (operators.rows == 1) coefficients = {coefficients.data, x.rows, operators.columns, 0};
  const DeviceFeatures placed(backend, features, Element::f64);
  backend.feature_derivatives({placed.map(), kernels::as<double>(point_stage.place(x, Element::f64)),
                               coefficients, kernels::as<double>(stage.place(rows, Element::f64))});
  stage.deliver(rows);
  context.synchronize();
}

Mlp as_network(const Features& features, const Readout& readout) {
  check_readout(features, readout);
  const Activation activation = activation_of(features.kind);
  require(activation != Activation::identity,
          "features: polynomial, Gaussian and linear ones are no layer of a network");
  Layer hidden{features.inputs, features.count, std::vector<double>(features.weights.size()), features.biases,
               activation};
  kernels::pack_on_host({features.inputs, features.count, kernels::DevicePtr(features.weights.data()),
                         features.count, 1, kernels::DevicePtr(hidden.weight.data()), 1, features.inputs});
  Mlp network;
  network.layers.push_back(std::move(hidden));
  network.layers.push_back({features.count, readout.outputs, readout.weights, readout.intercepts});
  return network;
}

}  // namespace fusefit
