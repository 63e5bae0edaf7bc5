// What each reduction does before and after its scan, whether that is on one process or on many.
#pragma once

#include <functional>

#include "pairs/operands.hpp"

namespace fusefit {

// ---- In distances.cpp.

/// Keeps the larger value, and of equal ones the lower pair.
void keep_extreme(ExtremePair& best, const ExtremePair& candidate);
/// The largest negated score among rows and points whose indices start as given, with its pair in rising
/// order.
ExtremePair extreme_of(std::span<const Match> found, Index first_row = 0, Index first_point = 0);

/// Checks the options.
PairProblem nearest_problem(const NearestOptions& options);
Neighbours neighbours_of(std::span<const Match> found, const PairUnits& units);

/// A percentile of `count` rows' nearest distances. square_at(k) is the k-th least of their squares, and
/// first_with(square) the pair of the first row that has it.
ExtremePair percentile_of(Index count, double percentile, const PairUnits& units,
                          const std::function<double(Index)>& square_at,
                          const std::function<ExtremePair(double)>& first_with);

void check(const HausdorffOptions& options);
/// A (row, point) as a row of a and a row of b.
inline ExtremePair oriented(const ExtremePair& pair, bool reversed) {
  return reversed ? ExtremePair{pair.value, pair.second, pair.first} : pair;
}
/// The largest score, with its pair oriented.
ExtremePair farthest_row(std::span<const Match> found, bool reversed, Index first_row = 0);

/// From the extreme of a scan of `count` points.
ExtremePair diameter_of(const ExtremePair& found, Index count, const PairUnits& units);

// ---- In slopes.cpp.

void check(const SlopeOptions& options);
PairProblem slope_problem(PairGoal goal, const SlopeOptions& options, const PairUnits& units);
PointSlopes point_slopes_of(std::span<const Match> found, const SlopeOptions& options,
                            const PairUnits& units);

/// Where no slope is above 0, the first pair of different points attains the constant. Rows are the same
/// point if they have the same entries: the column and the value of each non-zero, in turn.
std::vector<double> entries_of(const Table& x, Index row);

/// sets x scales. scan(problem) returns the bars.
std::vector<double> moduli_of(Backend& backend, std::span<const double> scales, const PairUnits& units,
                              const std::function<std::vector<double>(const PairProblem&)>& scan);

/// scan(problem, k) returns the queries' lists for column k of the values.
Envelopes envelopes_of(Index queries, Index columns, double constant, const SlopeOptions& options,
                       const PairUnits& units,
                       const std::function<std::vector<Match>(const PairProblem&, Index)>& scan);

}  // namespace fusefit
