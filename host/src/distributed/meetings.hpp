// The two ways in which the ranks' points meet. Points travel in pieces, so a rank holds little beyond its
// share.
#pragma once

#include "distributed/spread_input.hpp"

namespace fusefit::distributed {

class Meetings {
 public:
  explicit Meetings(SpreadInput& input) : backend_(input.backend), group_(input.group), units_(input.units) {}

  /// The lists of this rank's rows among the points of all ranks.
  std::vector<Match> search(PairProblem problem, const SpreadSet& rows, const SpreadSet& points);
  /// The same among this rank's points alone.
  std::vector<Match> search_here(PairProblem problem, const SpreadSet& rows, const SpreadSet& points);
  /// A triangular reduction: the largest negated score of all, with its pair.
  ExtremePair all_pairs(PairProblem problem, const SpreadSet& set);

  /// The same on every rank, before each call and after it.
  std::vector<double> bars;

 private:
  /// Indices count from `first_point`.
  std::vector<Match> meet(const PairProblem& problem, const PairSide& rows, const PairSide& points,
                          Index first_point);
  /// Shows every rank each piece of a set, as visit(piece, its first row, its owner). A small set is one
  /// piece, which has no one owner.
  using Visit = std::function<void(const PairSide&, Index, std::optional<int>)>;
  void tour(const SpreadSet& set, Index row_bytes, const Visit& visit);
  Index piece_rows(const SpreadSet& set, Index row_bytes) const;

  Backend& backend_;
  Group& group_;
  const PairUnits& units_;
};

/// The largest of the ranks' pairs, as keep_extreme() orders them.
ExtremePair best_of(Group& group, const ExtremePair& own);

}  // namespace fusefit::distributed
