#include "data/box.hpp"

#include <algorithm>

#include "views.hpp"

namespace fusefit {

Box box_around(const Table& rows) {
  const Index columns = column_count(rows);
  Box box{std::vector<double>(columns), std::vector<double>(columns)};
  std::vector<Index> non_zeros(columns);
  for (Index i = 0; i < row_count(rows); ++i) {
    for_each_non_zero(rows, i, [&](Index j, double value) {
      const bool first = non_zeros[j]++ == 0;
      box.low[j] = first ? value : std::min(box.low[j], value);
      box.high[j] = first ? value : std::max(box.high[j], value);
    });
  }
  for (Index j = 0; j < columns; ++j) {
    if (non_zeros[j] == row_count(rows)) continue;
    box.low[j] = std::min(box.low[j], 0.0);
    box.high[j] = std::max(box.high[j], 0.0);
  }
  return box;
}

}  // namespace fusefit
