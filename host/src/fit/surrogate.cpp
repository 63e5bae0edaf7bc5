#include "fusefit/surrogate.hpp"

#include <algorithm>

#include "bounds/report.hpp"
#include "data/any_table.hpp"
#include "data/preparation.hpp"
#include "fit/memory.hpp"
#include "fit/options.hpp"
#include "model/predict.hpp"
#include "model/scores.hpp"
#include "model/training.hpp"
#include "nntt/domain.hpp"
#include "require.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

/// They set the outputs' units, and stand for the training rows in the deviation report.
constexpr Index pilot_points = 1024;

MatrixView<const double> view_of(const HostMatrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.columns};
}

/// The caller's function, with its answers checked and counted.
struct Oracle {
  const BatchFunction& function;
  Index outputs;
  Index evaluations = 0;

  HostMatrix at(const HostMatrix& points) {
    const kernels::TraceRange range("the caller's function");
    HostMatrix values{points.rows, outputs, std::vector<double>(points.rows * outputs, NAN)};
    for (Index first = 0; first < points.rows; first += points_a_call) {
      const Index count = std::min(points_a_call, points.rows - first);
      function({points.row(first).data(), count, points.columns}, {values.row(first).data(), count, outputs});
    }
    evaluations += points.rows;
    const auto bad =
        std::ranges::find_if_not(values.values, [](double value) { return std::isfinite(value); });
    if (bad == values.values.end()) return values;
    constexpr Index most_shown = 8;
    const Index at = bad - values.values.begin();
    std::ostringstream point;
    for (Index j = 0; j < std::min(points.columns, most_shown); ++j)
      point << (j > 0 ? ", " : "") << points(at / outputs, j);
    fail(ErrorCode::bad_input, "function: output ", at % outputs, " at (", point.str(),
         points.columns > most_shown ? ", ...)" : ")", " is ", *bad,
         std::isnan(*bad) ? ", or was not written" : "");
  }
};

FitOptions checked_options(const SurrogateOptions& options) {
  constexpr Index most_points = Index{1} << 40, most_test_points = Index{1} << 24;
  require(options.points >= 1 && options.points <= most_points, "points: ", options.points,
          " is not within 1 to ", most_points);
  require(options.test_points >= 1 && options.test_points <= most_test_points,
          "test_points: ", options.test_points, " is not within 1 to ", most_test_points);
  require(options.tolerance.value_or(0) >= 0, "tolerance: ", options.tolerance.value_or(0),
          " is not 0 or more");
  FitOptions training{.hidden = options.hidden,
                      .batch = options.batch,
                      .seed = options.seed,
                      .progress = options.progress,
                      .activation = options.activation,
                      .residual = options.residual,
                      .rate = options.rate,
                      .decay = options.decay,
                      .report = options.report};
  check_options(training);
  return training;
}

template <class T>
Training train_on_function(Context& context, Oracle& oracle, DomainSampler& domain, const HostMatrix& pilot,
                           const Targets& units, const SurrogateOptions& options,
                           const FitOptions& training) {
  Random random(options.seed, Random::Use::points);
  const auto draw = [&](Index, Index count, BatchesOf<T>& batches) {
    const std::vector<Index> rows = run_of(0, count);
    const HostMatrix points = domain.training_points(count, random);
    const Targets targets = encode_like(units, view_of(oracle.at(points)), rows, 0);
    batches = {prepare<T>(domain.preparation(), view_of(points), rows),
               {targets.values.begin(), targets.values.end()}};
  };
  const RowSetOf<T> example = prepare<T>(domain.preparation(), view_of(pilot), run_of(0, 1));
  // Every point is new, so weight decay has nothing to guard against.
  const CourseOf<T> course{.optimiser = {.rate = 1e-2, .decay = 0},
                           .points = options.points,
                           .draw = draw,
                           .goal = options.tolerance};
  return std::move(train_runs<T>(context, {example, units}, course, training).front());
}

void measure(std::span<const double> predictions, MatrixView<const double> y, std::span<const Index> rows,
             SurrogateReport& report) {
  report.test = score(Task::regression, predictions, y, rows);
  std::vector<double> all;
  for (Index k = 0; k < y.columns; ++k) {
    std::vector<double> sizes(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      sizes[i] = std::abs(predictions[i * y.columns + k] - y(rows[i], k));
    all.insert(all.end(), sizes.begin(), sizes.end());
    report.outputs.push_back(size_of(std::move(sizes)));
  }
  report.deviation = size_of(std::move(all));
}

}  // namespace

Surrogate fit_surrogate(Context& context, const BatchFunction& function, Index outputs, const Domain& domain,
                        const SurrogateOptions& options) {
  const kernels::TraceRange range("fusefit::fit_surrogate");
  require(static_cast<bool>(function), "function: it is empty");
  require(outputs >= 1, "outputs: ", outputs, " is less than 1");
  const FitOptions training = checked_options(options);
  DomainSampler sampler(context, domain, options.seed);
  const Index held =
      pilot_points + options.test_points + std::min(options.points, std::max(options.batch, points_a_call));
  check_fit_memory(context, {held, 0, sampler.inputs(), outputs, true}, training);
  start_of_run(sampler.inputs(), outputs, training,
               0);  // refuses a bad network before the function is called

  // The test points come first, so that a function that fails does so early. Only the pilot's set the units.
  announce(training, "sampling the function");
  Oracle oracle{function, outputs};
  Random random(options.seed, Random::Use::probes);
  const HostMatrix x = sampler.fresh_points(pilot_points + options.test_points, random), y = oracle.at(x);
  const bounds::ReportRows parts{run_of(0, pilot_points), run_of(pilot_points, options.test_points),
                                 pilot_points};
  const Targets units = encode_targets(view_of(y), parts.train, 0);

  Training run = (context.precision() == Precision::f64
                      ? train_on_function<double>
                      : train_on_function<float>)(context, oracle, sampler, x, units, options, training);
  Model model{ModelKind::nntt,        Task::regression, sampler.preparation(),
              std::move(run.network), units.offset,     units.scale};
  SurrogateReport report{.steps = run.steps, .stop = run.stop, .evaluations = oracle.evaluations};
  measure(predict_rows(context, model, view_of(x), parts.held_out), view_of(y), parts.held_out, report);
  if (run.stop != Stop::cancelled)
    model.report = bounds::report_on(context, model, view_of(x), view_of(y), parts, options.report);
  model.deviations = {.network = report.deviation, .delta = model.report ? model.report->delta.value : 0};
  return {std::move(model), std::move(report)};
}

}  // namespace fusefit
