#include "data/targets.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/moments.hpp"
#include "require.hpp"

namespace fusefit {

// Targets may be in units whose squares overflow or vanish.
Deviation size_of(std::vector<double> sizes) {
  const double largest = *std::max_element(sizes.begin(), sizes.end());
  if (largest == 0) return {};
  for (double& size : sizes) size /= largest;
  return {std::sqrt(mean_square(sizes)) * largest, largest};
}

double mean_square(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
         static_cast<double>(values.size());
}

Targets Targets::slice(Index first, Index count) const {
  return {
      outputs, {values.begin() + first * outputs, values.begin() + (first + count) * outputs}, offset, scale};
}

Deviation Targets::deviation(std::span<const double> residuals) const {
  std::vector<double> sizes(residuals.size());
  for (Index i = 0; i < std::ssize(sizes); ++i) sizes[i] = std::abs(residuals[i]) * scale[i % outputs];
  return size_of(std::move(sizes));
}

double Targets::unit() const { return size_of(scale).rms; }

Index count_classes(const AnyTable& y) {
  constexpr Index max_classes = 4096;
  require(y.columns == 1, "y: classification takes one column of class numbers, not ", y.columns);
  double lowest = y(0, 0), highest = lowest;
  for (Index row = 0; row < y.rows; ++row) {
    const double label = y(row, 0);
    require(label >= 0 && label == std::floor(label), "y: row ", row, " is ", label, ", not a class number");
    require(label < max_classes, "y: class ", label, " is past the limit of ", max_classes, " classes");
    lowest = std::min(lowest, label);
    highest = std::max(highest, label);
  }
  require(lowest < highest, "y: every row has the same class, so there is nothing to learn");
  return static_cast<Index>(highest) + 1;
}

Targets encode_targets(const AnyTable& y, std::span<const Index> rows, Index classes) {
  Targets targets{classes > 0 ? classes : y.columns};
  if (classes > 0) {
    targets.scale.assign(classes, 1);
    targets.offset.assign(classes, 0);
    for (const Index row : rows) targets.offset[static_cast<Index>(y(row, 0))] += 1;
    for (double& share : targets.offset) share /= static_cast<double>(rows.size());
  } else {
    for (const ColumnMoments& column : column_moments(y, rows)) {
      targets.offset.push_back(column.mean);
      targets.scale.push_back(column.spread);
    }
  }
  return encode_like(targets, y, rows, classes);
}

Targets encode_like(const Targets& units, const AnyTable& y, std::span<const Index> rows, Index classes) {
  Targets targets{units.outputs, {}, units.offset, units.scale};
  for (const Index row : rows) {
    for (Index j = 0; j < targets.outputs; ++j) {
      const double value = classes > 0 ? (y(row, 0) == static_cast<double>(j) ? 1 : 0) : y(row, j);
      targets.values.push_back(targets.scale[j] > 0 ? (value - targets.offset[j]) / targets.scale[j] : 0);
    }
  }
  return targets;
}

Targets plain_targets(const AnyTable& y, std::span<const Index> rows, Index classes) {
  const Index outputs = classes > 0 ? classes : y.columns;
  return encode_like({outputs, {}, std::vector<double>(outputs, 0), std::vector<double>(outputs, 1)}, y, rows,
                     classes);
}

}  // namespace fusefit
