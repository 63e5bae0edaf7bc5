// With N the model, g the truth and r the distance from x to a training row (x_i, y_i),
//
//     |N(x) - g(x)| <= |N(x) - N(x_i)| + |N(x_i) - y_i| + |y_i - g(x_i)| + |g(x_i) - g(x)|
//                   <= model_constant r + |N(x_i) - y_i| + noise + truth_constant r^order.
#include "bounds/report.hpp"

#include <algorithm>

#include "bounds/dense.hpp"
#include "bounds/lipschitz.hpp"
#include "data/box.hpp"
#include "data/neighbourhood.hpp"
#include "data/preparation.hpp"
#include "data/targets.hpp"
#include "fusefit/pairs.hpp"
#include "model/form.hpp"
#include "model/predict.hpp"
#include "random.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace bounds {
namespace {

/// The most rows in a step whose cost is quadratic, and the most whose scores a model carries.
constexpr Index sample_rows = 2000;

ReportRows part_rows(Index rows, std::span<const Index> held_out) {
  std::vector<bool> is_held_out(rows);
  for (const Index row : held_out) {
    require(row >= 0 && row < rows, "held_out: there is no row ", row);
    is_held_out[row] = true;
  }
  ReportRows parts;
  for (const Index row : Random(0, Random::Use::bounds).permutation(rows)) {
    (is_held_out[row] ? parts.held_out : parts.train).push_back(row);
  }
  require(!parts.train.empty(), "held_out: it leaves no training row");
  parts.all_train = std::ssize(parts.train);
  return parts;
}

/// In the units of the model's predictions.
Dense target_rows(const Model& model, const AnyTable& y, std::span<const Index> rows) {
  const Index outputs = std::ssize(model.output_scale);
  return {std::ssize(rows), outputs,
          plain_targets(y, rows, model.task == Task::classification ? outputs : 0).values};
}

struct Errors {
  Dense predictions, sizes;
  std::vector<double> worst;  ///< of each row

  Errors(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
         std::span<const Index> rows)
      : predictions{std::ssize(rows), std::ssize(model.output_scale), predict_rows(context, model, x, rows)},
        sizes(target_rows(model, y, rows)) {
    std::ranges::transform(sizes.values, predictions.values, sizes.values.begin(),
                           [](double target, double prediction) { return std::abs(target - prediction); });
    for (Index i = 0; i < sizes.rows; ++i) worst.push_back(std::ranges::max(sizes.row(i)));
  }

  double rms() const { return length(sizes.values) / std::sqrt(std::ssize(sizes.values)); }
};

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The least that a raw distance is multiplied by, in the columns that the model reads.
double least_scale(const Preparation& preparation) {
  double least = std::numeric_limits<double>::infinity();
  for (const double scale : preparation.scale) least = scale == 0 ? least : std::min(least, std::abs(scale));
  return is_linear(preparation) ? least : 1;
}

void describe_truth(Context& context, const Model& model, const RowSet& x, const Dense& targets,
                    double unseen_rms, const ReportOptions& options, DeviationReport& report) {
  const MatrixView<const double> y{targets.values.data(), targets.rows, targets.columns};
  report.order = options.order;
  if (options.noise) {
    report.noise = {*options.noise, Standing::assumed};
  } else {
    const double at_equal_rows = modulus_of_continuity(context, x.view(), y, std::array{0.0})[0];
    report.noise = {std::max(unseen_rms, at_equal_rows / 2 * (1 + margin(y.columns)))};
  }
  if (options.truth_constant) {
    report.truth_constant = {
        *options.truth_constant / std::pow(least_scale(model.preparation), options.order), Standing::assumed};
  } else {
    report.truth_constant = {
        lipschitz_ratio(context, x.view(), y, {options.order, report.noise.value}).value};
  }
}

Calibration calibrate(const Model& model, const Errors& errors, const AnyTable& y,
                      std::span<const Index> rows) {
  Calibration calibration{errors.sizes.rows};
  if (model.task == Task::regression) calibration.scores = transposed(errors.sizes).values;
  for (Index i = 0; model.task == Task::classification && i < calibration.rows; ++i) {
    calibration.scores.push_back(errors.sizes(i, static_cast<Index>(y(rows[i], 0))));
  }
  for (auto run = calibration.scores.begin(); run != calibration.scores.end(); run += calibration.rows) {
    std::sort(run, run + calibration.rows);
  }
  return calibration;
}

HeldOut summarise(const Model& model, const DeviationReport& report, const Errors& errors,
                  const Locations& locations) {
  const auto rows = static_cast<double>(errors.sizes.rows);
  HeldOut summary{median(errors.worst), median(locations.bounds),
                  static_cast<double>(std::ranges::count(locations.reach, Reach::far)) / rows};
  if (model.task == Task::regression) return summary;
  const double radius = report.calibration.radii(report.coverage)[0];
  std::vector<std::uint8_t> in_set;
  for (Index i = 0; i < errors.sizes.rows; ++i) append_set(errors.predictions.row(i), radius, in_set);
  summary.classes_a_set = static_cast<double>(std::ranges::count(in_set, 1)) / rows;
  return summary;
}

}  // namespace

void check_report_options(const ReportOptions& options) {
  const auto is_size = [](std::optional<double> value) {
    return !value || (*value >= 0 && std::isfinite(*value));
  };
  require(is_size(options.truth_constant), "truth_constant: it must be finite and not negative");
  require(is_size(options.noise), "noise: it must be finite and not negative");
  require(options.order > 0 && options.order <= 1, "order: ", options.order, " is not in (0, 1]");
  check_coverage(options.coverage);
}

DeviationReport report_on(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
                          ReportRows parts, const ReportOptions& options) {
  const kernels::TraceRange range("fusefit::deviation_report");
  std::vector<Index> chosen = Random(0, Random::Use::bounds).permutation(std::ssize(parts.held_out));
  chosen.resize(std::min(std::ssize(chosen), sample_rows));
  for (Index& row : chosen) row = parts.held_out[row];
  parts.held_out = std::move(chosen);
  RowSet rows = prepare(model.preparation, x, parts.train);
  Errors seen(context, model, x, y, parts.train);
  std::optional<Errors> unseen;
  if (!parts.held_out.empty()) unseen.emplace(context, model, x, y, parts.held_out);

  DeviationReport report{parts.all_train,
                         rows.count,
                         std::min(rows.count, sample_rows),
                         {seen.rms(), std::ranges::max(seen.worst)}};
  report.delta = {
      model.deviations ? model.deviations->delta
                       : find_neighbourhood(context, rows, 1, report.sampled_rows).delta,
      model.deviations || report.sampled_rows == rows.count ? Standing::certified : Standing::estimated};
  Box ranges = box_around(rows.view());
  report.low = std::move(ranges.low);
  report.high = std::move(ranges.high);
  const Constants constants = certified_constants(context, model, report);
  report.model_constant = constants.prepared;
  report.raw_model_constant = constants.raw;
  const double unseen_rms = unseen             ? unseen->rms()
                            : model.deviations ? model.deviations->function.rms
                                               : report.data.rms;
  describe_truth(context, model, rows.slice(0, report.sampled_rows),
                 target_rows(model, y, std::span(parts.train).first(report.sampled_rows)), unseen_rms,
                 options, report);

  report.coverage = options.coverage;
  if (unseen) {
    report.calibration = calibrate(model, *unseen, y, parts.held_out);
    Locations locations;
    locate_among(context, model, report, prepare(model.preparation, x, parts.held_out), rows.view(),
                 seen.worst, locations);
    report.held_out = summarise(model, report, *unseen, locations);
  }
  if (options.keep_rows) {
    if (!rows.sparse) rows.offsets.clear();
    report.kept = {std::move(rows.values), std::move(rows.indices), std::move(rows.offsets),
                   std::move(seen.worst)};
  }
  return report;
}

}  // namespace bounds

DeviationReport deviation_report(Context& context, const Model& model, const Table& x,
                                 MatrixView<const double> y, std::span<const Index> held_out,
                                 const ReportOptions& options) {
  bounds::check_report_options(options);
  check_model(model);
  check_inputs(column_count(x), std::ssize(model.preparation.scale));
  check_finite("x", x);
  check_targets(y, model.task, row_count(x), std::ssize(model.output_scale));
  return bounds::report_on(context, model, x, y, bounds::part_rows(y.rows, held_out), options);
}

}  // namespace fusefit
