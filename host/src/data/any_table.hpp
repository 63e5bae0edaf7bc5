// Reading a table that may be stored.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "fusefit/stored_table.hpp"
#include "views.hpp"

namespace fusefit {

template <class Use>
void for_each_non_zero(const AnyTable& table, Index row, Use&& use) {
  if (table.stored == nullptr) return for_each_non_zero(table.view, row, use);
  for_each_non_zero(MatrixView<const double>{table.stored->row(row).data(), 1, table.columns}, 0, use);
}

inline void check_finite(const char* name, const AnyTable& table) {
  if (table.stored == nullptr) return check_finite(name, table.view);
  check_extent(name, table.rows, table.columns);
  for (Index row = 0; row < table.rows; ++row) {
    const std::span<const double> values = table.stored->row(row);
    require(std::ssize(values) == table.columns, name, ": row ", row, " has ", values.size(), " values, not ",
            table.columns);
    const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
    if (bad != values.end())
      fail(ErrorCode::bad_input, name, ": row ", row, ", column ", bad - values.begin(), " is ", *bad);
  }
}

inline std::vector<Index> run_of(Index first, Index count) {
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

/// These rows, in the order in which the table reads them best.
inline std::vector<Index> reading_order(const AnyTable& table, std::span<const Index> rows) {
  std::vector<Index> ordered(rows.begin(), rows.end());
  if (table.stored != nullptr) std::ranges::sort(ordered);
  return ordered;
}

}  // namespace fusefit
