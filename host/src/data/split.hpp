#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "fusefit/stored_table.hpp"

namespace fusefit {

/// Some of a table's rows, at one bit a row, which can be listed a run at a time.
class RowSubset {
 public:
  /// Decides the table's next row.
  void push_back(bool member);
  void remove(const std::vector<Index>& rows);

  Index size() const { return size_; }
  /// Members `first` to `first + count`, in rising order.
  std::vector<Index> rows(Index first, Index count) const;

 private:
  static constexpr Index spacing = 1024;

  std::vector<bool> members_;
  std::vector<Index> marks_;  ///< the row of every `spacing`-th member
  Index size_ = 0;
};

struct Split {
  std::vector<Index> train;  ///< shuffled, so that any run of them is a random sample
  std::vector<Index> test;   ///< rising
  RowSubset all_train, all_test;
};

/// Past these lengths a split's lists are random samples of its subsets.
struct ListLimits {
  Index train = std::numeric_limits<Index>::max();
  Index test = std::numeric_limits<Index>::max();
};

/// Keeps back a share of y's rows; with `classes` > 0, that share of each class, but never a whole class. The
/// subsets do not depend on the limits.
Split split_rows(const AnyTable& y, Index classes, double holdout, std::uint64_t seed,
                 const ListLimits& limits = {});

/// Takes `count` random rows away from the training rows, and returns them. Then, where a column of the
/// tables is constant on the sample of the rest but not on all of them, adds a row that shows as much.
std::vector<Index> settle_training_rows(Split& split, Index count, std::span<const AnyTable> tables);

}  // namespace fusefit
