// The operands of a pair reduction on the device, and the call that reduces them.
#pragma once

#include <optional>

#include "fusefit/pairs.hpp"
#include "staging.hpp"

namespace fusefit {

using kernels::Match;
using kernels::PairGoal;
using kernels::PairProblem;

/// The powers of two that coordinates and values are multiplied by, to keep their squares within f64.
struct PairUnits {
  /// Each takes the largest size among the caller's numbers.
  void fit_points(double largest);
  void fit_values(double largest);

  /// In the caller's units, from a square in the device's.
  double distance(double square) const;
  double rise(double square) const;
  double slope(double square, double order) const;

  int shift = 0, value_shift = 0;
  double magnitude = 1;  ///< of the coordinates, in the device's units; 0 if the back end is to find it
};

/// Finite numbers on the device.
class PlacedPoints {
 public:
  PlacedPoints(Backend& backend, const char* name, const Points& points, Element element,
               bool measured = true);

  /// Finds the magnitude, which waits for the device, and refuses numbers that are not finite.
  void measure();
  /// From here on the device holds the numbers times 2^shift.
  void rescale(int shift);
  /// For dense f64.
  kernels::Matrix<const double> matrix() const {
    return {kernels::as<double>(rows.values), rows.count, rows.columns, rows.stride};
  }

  kernels::AnyRows rows;
  double magnitude = 0;  ///< of the caller's numbers

 private:
  Backend& backend_;
  const char* name_;
  Points points_;
  InputStage stage_;
  std::vector<double> scaled_;
  std::optional<HostPoints> original_;
};

/// Refuses a set without rows or columns.
void check_not_empty(const char* name, const Points& points);
/// The type in which two sets meet, at least f32. Refuses sets that cannot meet. It reads no values.
Element meeting_type(const char* first_name, const Points& first, const char* second_name,
                     const Points& second);
void check_values_of(const char* name, Index points, const InputView& y);

/// Points, and perhaps their values.
struct PairSide {
  kernels::AnyRows points;
  kernels::Matrix<const double> values = {};

  PairSide slice(Index first, Index count) const {
    return {points.slice(first, count), values.columns > 0 ? values.slice(first, count) : values};
  }
  PairSide with_column(Index k) const {
    return values.columns > 0 ? PairSide{points, {values.data + k, values.rows, 1, values.stride}} : *this;
  }
};

/// Each row's list, with indices that count within its set. `bars` go in and come out; empty stands for
/// zeros.
std::vector<Match> reduce_pairs(Backend& backend, PairProblem problem, const PairSide& rows,
                                const PairSide& points, const kernels::PairSets& sets, const PairUnits& units,
                                std::vector<double>& bars);

}  // namespace fusefit
