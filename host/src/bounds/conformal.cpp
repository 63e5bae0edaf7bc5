// Split-conformal prediction. A new row's score is as likely to take any rank among n exchangeable ones, so
// it is at most the k-th smallest of them with probability k / (n + 1) or more.
#include <algorithm>
#include <limits>

#include "bounds/report.hpp"
#include "require.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

/// The least count that is no less than `value`, where 0.9 x 10 is 9.
Index whole_ceiling(double value) { return static_cast<Index>(std::ceil(value * (1 - 1e-12))); }

}  // namespace

void bounds::check_coverage(double coverage) {
  require(coverage > 0 && coverage < 1, "coverage: ", coverage, " is not between 0 and 1, as 0.9 is");
}

void bounds::append_set(std::span<const double> probabilities, double radius,
                        std::vector<std::uint8_t>& in_set) {
  const double likeliest = std::ranges::max(probabilities);
  for (const double probability : probabilities)
    in_set.push_back(1 - probability <= radius || probability == likeliest);
}

std::vector<double> Calibration::radii(double coverage) const {
  bounds::check_coverage(coverage);
  const Index rank = whole_ceiling(coverage * static_cast<double>(rows + 1));
  std::vector<double> all;
  for (Index first = 0; rows > 0 && first + rows <= std::ssize(scores); first += rows) {
    all.push_back(rank <= rows ? scores[first + rank - 1] : std::numeric_limits<double>::infinity());
  }
  return all;
}

Intervals conformal_intervals(const Model& model, std::span<const double> predictions,
                              std::optional<double> coverage) {
  const kernels::TraceRange range("fusefit::conformal_intervals");
  const DeviationReport& report = bounds::checked_report(model);
  const std::size_t outputs = model.output_scale.size();
  require(predictions.size() % outputs == 0, "predictions: ", predictions.size(),
          " values are no whole rows of ", outputs);
  const double wanted = coverage.value_or(report.coverage);
  const std::vector<double> radii = report.calibration.radii(wanted);
  require(!radii.empty() && std::isfinite(radii[0]), "coverage: ", wanted, " needs ",
          whole_ceiling(wanted / (1 - wanted)), " or more held-out rows, and the model was calibrated on ",
          report.calibration.rows);
  Intervals intervals;
  for (std::size_t first = 0; first < predictions.size(); first += outputs) {
    const auto row = predictions.subspan(first, outputs);
    if (model.task == Task::classification) {
      bounds::append_set(row, radii[0], intervals.in_set);
      continue;
    }
    for (std::size_t j = 0; j < outputs; ++j) {
      intervals.lower.push_back(row[j] - radii[j]);
      intervals.upper.push_back(row[j] + radii[j]);
    }
  }
  return intervals;
}

}  // namespace fusefit
