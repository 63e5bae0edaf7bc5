// Pair reductions, exact: see common/pair_scores.hpp and common/pair_policy.hpp. They may allocate and wait.
// Two sets of points are both dense or both sparse, of one type, f32 or f64, and have at least one column.
#pragma once

#include <span>

#include "common/pair_scores.hpp"
#include "fusefit/pairs.hpp"

namespace fusefit::kernels {

/// What a row's list and a set's bars hold at the end. Distances, slopes and rises are squared.
enum class PairGoal {
  nearest,    ///< the `count` least distances
  hausdorff,  ///< the least distance, for the rows where it is greatest; other rows hold less than those
  diameter,   ///< the negated distance, for at least one row of the first farthest pair; others hold worse
  steepest,   ///< likewise for the slope
  slopes,     ///< the row's own largest slope, negated
  modulus,    ///< no list; a bar for each scale, with the largest rise within it
  envelopes,  ///< the least of y + cone, then of cone - y
};

/// The part of a reduction that kernels read. A distance or slope of 0 is never kept as a largest one.
struct PairProblem {
  PairGoal goal;
  int count = 1;  ///< of neighbours, or of scales
  Skip skip = Skip::none;
  double order = 1, noise = 0, constant = 0;
  DevicePtr<const double> scales = {};  ///< rising
  AnyRows rows = {}, points = {};
  /// Whether they are parts of larger sets. If so, a Hausdorff bar stays as it is given. If not, they are the
  /// same for the goals from diameter to modulus.
  bool parts = false;
  Matrix<const double> values = {};  ///< of the points; no columns before `steepest`, and one for envelopes
  Matrix<const double> row_values = {};  ///< for the goals from `steepest` to `modulus`
  DevicePtr<Match> lists = {};           ///< rows x places(); indices count from the first set's start
  DevicePtr<double> bars = {};           ///< sets x bar_count(); in and out, and 0 where nothing is known

  FUSEFIT_PORTABLE int places() const {
    return goal == PairGoal::modulus ? 0 : goal == PairGoal::envelopes ? 2 : count;
  }
  FUSEFIT_PORTABLE int bar_count() const { return goal == PairGoal::modulus ? count : 1; }
  /// -1 where far pairs are sought.
  FUSEFIT_PORTABLE double sign() const { return goal == PairGoal::diameter ? -1 : 1; }
  /// Whether it is enough for one point of each pair to meet the other.
  FUSEFIT_PORTABLE bool triangular() const {
    return !parts && (goal == PairGoal::diameter || goal == PairGoal::steepest || goal == PairGoal::modulus);
  }
};

/// Where each set starts among the rows and among the points, and where the last ends; on the host. There is
/// at least one row, and no set of points is empty.
struct PairSets {
  std::span<const Index> rows, points;

  Index count() const { return std::ssize(rows) - 1; }
  Index rows_in(Index set) const { return rows[set + 1] - rows[set]; }
  Index points_in(Index set) const { return points[set + 1] - points[set]; }
};

/// Coordinates and values are finite, and at most 2^200 in size. A back end with memory of its own also takes
/// dense f32 that nobody has checked, with a magnitude of 0, and refuses it if a number is not finite.
struct PairReduction {
  PairProblem problem;
  PairSets sets;
  double magnitude;  ///< at least the size of every coordinate, and at least 2^-200
};

/// distances(i, j) = factor |a_i - b_j|, with j counted within the set, and inf beyond its end.
struct DistanceMatrix {
  RowsOf<double> a, b;
  PairSets sets;
  double factor;
  Matrix<Any> distances;  ///< f32 or f64
};

}  // namespace fusefit::kernels
