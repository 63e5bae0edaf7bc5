// Checks the arguments of a pair reduction on one process, and brings them to the device.
#pragma once

#include "pairs/operands.hpp"

namespace fusefit {

/// One set as a batch of one. It must outlive the batch.
class OneSet {
 public:
  explicit OneSet(const Points& points) : points_(points), offsets_{0, row_count(points)} {}
  operator PointSets() const { return {points_, offsets_}; }

 private:
  Points points_;
  Index offsets_[2];
};

class PairInput {
 public:
  /// A batch, with the name of its argument.
  struct Argument {
    const char* name;
    PointSets sets;
    bool may_be_empty = false;
  };

  /// One batch against itself.
  PairInput(Context& context, const Argument& both) : PairInput(context, both, both) {}
  PairInput(Context& context, const Argument& row_sets, const Argument& point_sets,
            Element least = Element::f32);
  PairInput(const PairInput&) = delete;
  PairInput& operator=(const PairInput&) = delete;

  /// Of the points, and so of the rows if those are the points.
  void add_values(const InputView& y);
  void swap_sides();
  /// Refuses numbers that are not finite. A caller that reduces nothing must ask for this.
  void check_numbers();

  /// The bars carry over from one call to the next.
  std::vector<Match> reduce(const PairProblem& problem) { return reduce(problem, points); }
  std::vector<Match> reduce(const PairProblem& problem, const PairSide& other_points);
  /// Of a triangular reduction: the largest negated score in each set, with its pair.
  std::vector<ExtremePair> extremes(const PairProblem& problem);

  Backend& backend;
  kernels::PairSets sets;
  PairSide rows, points;
  PairUnits units;
  std::vector<double> bars;

 private:
  /// Dense f32 never needs rescaling, and a GPU finds what is not finite as it scans: that spares a wait for
  /// each argument.
  bool leaves_checks_ = false;
  const char* point_name_;
  std::optional<PlacedPoints> rows_, points_, values_;
};

}  // namespace fusefit
