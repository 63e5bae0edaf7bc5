#pragma once

#include <optional>
#include <vector>

#include "fusefit/context.hpp"
#include "row_set.hpp"

namespace fusefit {

/// How the rows lie among themselves, duplicates left out.
struct Neighbourhood {
  double delta = 0;   ///< the 95th percentile of nearest-neighbour distances: a trimmed Hausdorff distance
  double median = 0;  ///< their median
  int count = 0;
  std::vector<Index> neighbours;  ///< rows x count; a row stands in for any neighbour that it lacks
};

/// Of all rows, or of the first `queries` among all.
Neighbourhood find_neighbourhood(Context& context, const RowSet& x, int count,
                                 std::optional<Index> queries = {});

}  // namespace fusefit
