// Checks the arguments of a pair reduction across ranks, and brings each rank's share to its device.
#pragma once

#include <deque>

#include "distributed/group.hpp"
#include "pairs/operands.hpp"

namespace fusefit::distributed {

/// A set whose rows are spread over the ranks.
struct SpreadSet {
  PairSide own;
  std::vector<Index> starts;  ///< of each rank's rows, and where the last one's end
  Index row_bytes = 0;        ///< of a dense row with its values

  Index count() const { return starts.back(); }
  Index count_on(int rank) const { return starts[rank + 1] - starts[rank]; }
  Index largest_share() const;
};

/// Every rank takes the units and the number type that one process would, so that scores have the same bits.
class SpreadInput {
 public:
  struct Argument {
    const char* name;
    Points own;
    bool may_be_empty = false;
  };

  /// One set against itself.
  SpreadInput(Context& context, Group& among, const Argument& both);
  SpreadInput(Context& context, Group& among, const Argument& row_set, const Argument& point_set);

  /// Of the points, and so of the rows if those are the points. Returns their columns.
  Index add_values(const InputView& y);
  /// Some rows of one of the two sets, in the same units. It may read them in place.
  SpreadSet subset(const Points& own);

  Backend& backend;
  Group& group;
  SpreadSet rows, points;
  PairUnits units;

 private:
  void place(std::span<const Argument> arguments);
  /// Returns null for a rank without rows.
  PlacedPoints* place(const char* name, const Points& own, Element element);

  const char* point_name_;
  bool one_set_;
  Element element_ = Element::f32;
  std::deque<PlacedPoints> placed_;
};

}  // namespace fusefit::distributed
