#pragma once

#include <span>
#include <vector>

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// What a network or function is fitted to: centred one-hot rows, or z-scores.
struct Targets {
  Index outputs = 0;
  std::vector<double> values;  ///< rows x outputs
  /// A target in its own units, one-hot for classes, is value * scale + offset.
  std::vector<double> offset, scale;

  Index rows() const { return std::ssize(values) / outputs; }
  Targets slice(Index first, Index count) const;
  /// The size of rows x outputs residuals, in the targets' own units.
  Deviation deviation(std::span<const double> residuals) const;
  /// The factor from a root mean square over all outputs to the targets' own units; exact for one output.
  double unit() const;
};

/// Checks that y is a column of class numbers, and returns one more than the largest.
Index count_classes(const AnyTable& y);

/// The chosen rows of y, in their order. `classes` is 0 for regression.
Targets encode_targets(const AnyTable& y, std::span<const Index> rows, Index classes);
/// The same, with the offsets and scales of other targets.
Targets encode_like(const Targets& units, const AnyTable& y, std::span<const Index> rows, Index classes);
/// The same in their own units: plain one-hot rows, or the values as they are.
Targets plain_targets(const AnyTable& y, std::span<const Index> rows, Index classes);

double mean_square(std::span<const double> values);
/// Of one or more residuals, given without their signs.
Deviation size_of(std::vector<double> sizes);

}  // namespace fusefit
