// The values y of a run of points, summed up so that one limit serves the whole run. Points are sorted by
// value_key(), which keeps a run's values close together.
#pragma once

#include "common/pair_scores.hpp"

namespace fusefit::kernels {

/// Some points' values lie within `radius` of `centre`. At radius 0 they equal it.
struct ValueBall {
  const double* centre;
  double radius;
  Index first;  ///< no point of the run has a lower index
};

/// A scalar value itself, or a vector's projection on a direction that sets one-hot classes apart.
FUSEFIT_PORTABLE double value_key(const Matrix<const double>& values, Index point) {
  const double* value = raw(values.data) + point * values.stride;
  double key = 0, weight = 1;
  for (Index k = 0; k < values.columns; ++k) {
    key += weight * value[k];
    weight += weight > 0 ? -1.2360679774997896 : 0.7639320225002104;
  }
  return key;
}

/// `widest` is the largest squared distance from the centre. The margins are above all that rounding and
/// underflow can lose.
FUSEFIT_PORTABLE ValueBall ball_around(const double* centre, bool all_equal, double widest, Index first) {
  return {centre, all_equal ? 0 : std::sqrt(widest) * (1 + 0x1p-20) + 0x1p-500, first};
}

/// The ball of `count` > 0 points, whose indices are point(0), point(1), ... It writes `centre`.
template <class Point>
FUSEFIT_PORTABLE ValueBall enclose(const Matrix<const double>& values, Index count, const Point& point,
                                   double* centre) {
  const auto value = [&](Index i, Index k) { return raw(values.data)[point(i) * values.stride + k]; };
  bool equal = true;
  for (Index k = 0; k < values.columns; ++k) {
    double low = value(0, k), high = low;
    for (Index i = 1; i < count; ++i) {
      low = value(i, k) < low ? value(i, k) : low;
      high = value(i, k) > high ? value(i, k) : high;
    }
    centre[k] = low + (high - low) / 2;
    equal = equal && low == high;
  }
  double widest = 0;
  Index first = point(0);
  for (Index i = 0; i < count; ++i) {
    double square = 0;
    for (Index k = 0; k < values.columns; ++k)
      square += (value(i, k) - centre[k]) * (value(i, k) - centre[k]);
    widest = square > widest ? square : widest;
    first = point(i) < first ? point(i) : first;
  }
  return ball_around(centre, equal, widest, first);
}

}  // namespace fusefit::kernels
