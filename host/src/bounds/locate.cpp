// Where new rows lie among the training rows, and the pointwise bound that follows.
#include <algorithm>

#include "bounds/lipschitz.hpp"
#include "bounds/report.hpp"
#include "data/any_table.hpp"
#include "data/preparation.hpp"
#include "fusefit/pairs.hpp"
#include "model/form.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace bounds {
namespace {

/// Each row's distance from the box of the training rows, and so at most its distance from any of them.
std::vector<double> distances_outside(const DeviationReport& report, const RowSet& rows) {
  const auto squared_gap = [&](Index j, double value) {
    const double gap = value - std::clamp(value, report.low[j], report.high[j]);
    return gap * gap;
  };
  double of_zeros = 0;
  for (Index j = 0; j < rows.columns; ++j) of_zeros += squared_gap(j, 0);
  std::vector<double> distances;
  const Table table = rows.view();
  for (Index i = 0; i < rows.count; ++i) {
    double sum = of_zeros;
    for_each_non_zero(table, i,
                      [&](Index j, double value) { sum += squared_gap(j, value) - squared_gap(j, 0); });
    distances.push_back(std::sqrt(std::max(sum - 1e-12 * of_zeros, 0.0)));
  }
  return distances;
}

Table view_of(const KeptRows& kept, Index columns) {
  const Index rows = std::ssize(kept.errors), entries = std::ssize(kept.values);
  const bool fits = kept.offsets.empty()
                        ? entries == rows * columns
                        : std::ssize(kept.offsets) == rows + 1 && std::ssize(kept.indices) == entries &&
                              std::ranges::max(kept.offsets) <= entries;
  require(fits && rows > 0, "model: the rows that its report kept do not fit their shape");
  if (kept.offsets.empty()) return MatrixView<const float>{kept.values.data(), rows, columns};
  return CsrView<float>{kept.values.data(), kept.indices.data(), kept.offsets.data(), rows, columns};
}

}  // namespace

const DeviationReport& checked_report(const Model& model) {
  check_model(model);
  require(model.report.has_value(), "model: it has no deviation report");
  const DeviationReport& report = *model.report;
  const std::size_t runs = model.task == Task::classification ? 1 : model.output_scale.size();
  require(report.low.size() == model.preparation.scale.size() &&
              std::ranges::equal(report.low, report.high, std::less_equal<>()) &&
              report.calibration.scores.size() == runs * report.calibration.rows,
          "model: its deviation report does not fit it");
  return report;
}

// Every row gives a bound. The least is nearly always that of one of the nearest few.
void locate_among(Context& context, const Model& model, const DeviationReport& report, const RowSet& queries,
                  const Table& rows, std::span<const double> errors, Locations& locations) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const int count = static_cast<int>(std::min<Index>(8, row_count(rows)));
  const Neighbours found = nearest(context, queries.view(), rows, {count});
  const std::vector<double> outside =
      needs_domain(model) ? distances_outside(report, queries) : std::vector<double>(queries.count);
  for (Index i = 0; i < queries.count; ++i) {
    double bound = infinity;
    for (Index at = i * count; at < (i + 1) * count; ++at) {
      bound = std::min(bound, report.bound(errors[found.indices[at]], found.distances[at]));
    }
    locations.bounds.push_back(outside[i] <= report.delta.value ? bound : infinity);
    locations.distances.push_back(found.distances[i * count]);
    locations.reach.push_back(locations.distances.back() > report.delta.value ? Reach::far : Reach::near);
  }
}

}  // namespace bounds

Locations locate(Context& context, const Model& model, const Table& x) {
  const kernels::TraceRange range("fusefit::locate");
  const DeviationReport& report = bounds::checked_report(model);
  const Index columns = std::ssize(report.low), rows_a_call = report.kept ? 65'536 : 1024;
  check_inputs(column_count(x), columns);
  check_finite("x", x);
  Locations locations;
  for (Index first = 0; first < row_count(x); first += rows_a_call) {
    const RowSet queries =
        prepare(model.preparation, x, run_of(first, std::min(rows_a_call, row_count(x) - first)));
    if (report.kept) {
      bounds::locate_among(context, model, report, queries, bounds::view_of(*report.kept, columns),
                           report.kept->errors, locations);
      continue;
    }
    for (const double distance : bounds::distances_outside(report, queries)) {
      locations.reach.push_back(distance > report.delta.value ? Reach::far : Reach::unknown);
    }
  }
  return locations;
}

}  // namespace fusefit
