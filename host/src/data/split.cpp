#include "data/split.hpp"

#include <algorithm>

#include "data/any_table.hpp"
#include "data/moments.hpp"
#include "random.hpp"

namespace fusefit {
namespace {

/// Up to this many rows are shuffled as a whole.
constexpr Index most_shuffled = Index{1} << 20;
constexpr Index rows_a_run = Index{1} << 16;

Index group_of(const AnyTable& y, Index classes, Index row) {
  return classes > 0 ? static_cast<Index>(y(row, 0)) : 0;
}

/// How many rows each group keeps back. Rounding the running total keeps the overall share right among many
/// small classes.
std::vector<Index> quotas(const std::vector<Index>& sizes, double holdout) {
  std::vector<Index> kept_back;
  Index seen = 0, taken = 0;
  for (const Index size : sizes) {
    seen += size;
    kept_back.push_back(std::clamp<Index>(std::llround(holdout * static_cast<double>(seen)) - taken, 0,
                                          std::max<Index>(size - 1, 0)));
    taken += kept_back.back();
  }
  return kept_back;
}

/// One step of drawing `wanted` of the `left` rows to come, each set of them as likely as any other.
bool draw(Random& random, Index& wanted, Index& left) {
  const bool drawn = random.below(left--) < wanted;
  wanted -= drawn ? 1 : 0;
  return drawn;
}

/// Rising.
std::vector<Index> sample_of(const RowSubset& subset, Index most, Random& random) {
  std::vector<Index> sample;
  Index wanted = std::min(most, subset.size()), left = subset.size();
  while (left > 0) {
    for (const Index row : subset.rows(subset.size() - left, std::min(left, rows_a_run))) {
      if (draw(random, wanted, left)) sample.push_back(row);
    }
  }
  return sample;
}

void add_witnesses(Split& split, const AnyTable& table) {
  const RowSubset& all = split.all_train;
  if (std::ssize(split.train) == all.size()) return;
  const std::vector<ColumnMoments> columns = column_moments(table, split.train);
  std::vector<bool> constant(columns.size());
  Index non_zero = 0;  // constant columns that a row also departs from by a zero
  for (std::size_t j = 0; j < columns.size(); ++j) {
    constant[j] = columns[j].spread == 0;
    non_zero += constant[j] && columns[j].mean != 0 ? 1 : 0;
  }
  if (std::ranges::count(constant, true) == 0) return;
  std::vector<Index> matched;
  for (Index first = 0; first < all.size(); first += rows_a_run) {
    for (const Index row : all.rows(first, std::min(rows_a_run, all.size() - first))) {
      bool departs = false;
      matched.clear();
      for_each_non_zero(table, row, [&](Index column, double value) {
        if (!constant[column]) return;
        if (value == columns[column].mean) return matched.push_back(column);
        departs = true;
        constant[column] = false;
        non_zero -= columns[column].mean != 0 ? 1 : 0;
      });
      for (Index j = 0; std::ssize(matched) < non_zero; ++j) {
        if (!constant[j] || columns[j].mean == 0 || std::ranges::binary_search(matched, j)) continue;
        departs = true;
        constant[j] = false;
        --non_zero;
      }
      if (departs) split.train.push_back(row);
    }
  }
}

}  // namespace

void RowSubset::push_back(bool member) {
  if (member && size_++ % spacing == 0) marks_.push_back(std::ssize(members_));
  members_.push_back(member);
}

void RowSubset::remove(const std::vector<Index>& rows) {
  if (rows.empty()) return;
  for (const Index row : rows) members_[row] = false;
  RowSubset rest;
  for (const bool member : members_) rest.push_back(member);
  *this = std::move(rest);
}

std::vector<Index> RowSubset::rows(Index first, Index count) const {
  std::vector<Index> listed;
  if (count == 0) return listed;
  listed.reserve(count);
  for (Index row = marks_[first / spacing], skipped = first % spacing; std::ssize(listed) < count; ++row) {
    if (members_[row] && skipped-- <= 0) listed.push_back(row);
  }
  return listed;
}

Split split_rows(const AnyTable& y, Index classes, double holdout, std::uint64_t seed,
                 const ListLimits& limits) {
  Random random(seed, Random::Use::split);
  std::vector<Index> left(std::max<Index>(classes, 1));
  for (Index row = 0; row < y.rows; ++row) ++left[group_of(y, classes, row)];
  std::vector<Index> wanted = quotas(left, holdout), kept;
  std::vector<bool> tested(y.rows);
  if (y.rows <= most_shuffled) {
    std::vector<std::int16_t> groups(y.rows);  // a stored y is slow to read at random
    for (Index row = 0; row < y.rows; ++row)
      groups[row] = static_cast<std::int16_t>(group_of(y, classes, row));
    for (const Index row : random.permutation(y.rows)) {
      tested[row] = wanted[groups[row]]-- > 0;
      if (!tested[row]) kept.push_back(row);
    }
    std::ranges::stable_sort(kept, {}, [&](Index row) { return groups[row]; });
  } else {
    for (Index row = 0; row < y.rows; ++row)
      tested[row] = draw(random, wanted[group_of(y, classes, row)], left[group_of(y, classes, row)]);
  }
  Split split;
  for (const bool is_tested : tested) {
    split.all_train.push_back(!is_tested);
    split.all_test.push_back(is_tested);
  }
  if (y.rows > most_shuffled) kept = sample_of(split.all_train, limits.train, random);
  for (const Index i : random.permutation(std::ssize(kept))) {
    if (std::ssize(split.train) < limits.train) split.train.push_back(kept[i]);
  }
  split.test = sample_of(split.all_test, limits.test, random);
  return split;
}

std::vector<Index> settle_training_rows(Split& split, Index count, std::span<const AnyTable> tables) {
  std::vector<Index> taken(split.train.end() - count, split.train.end());
  split.train.resize(split.train.size() - count);
  split.all_train.remove(taken);
  for (const AnyTable& table : tables) add_witnesses(split, table);
  return taken;
}

}  // namespace fusefit
