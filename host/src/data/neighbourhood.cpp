#include "data/neighbourhood.hpp"

#include <algorithm>
#include <cmath>

#include "fusefit/pairs.hpp"
#include "trace.hpp"

namespace fusefit {

Neighbourhood find_neighbourhood(Context& context, const RowSet& x, int count, std::optional<Index> queries) {
  const kernels::TraceRange range("neighbours");
  Points first_rows = x.view();
  first_rows.values.rows = queries.value_or(x.count);
  Neighbours found = nearest(context, first_rows, x.view(), {count, Skip::identical});
  std::vector<double> distances;
  for (Index i = 0; i < row_count(first_rows); ++i) {
    Index* first = &found.indices[i * count];
    if (*first >= 0) distances.push_back(found.distances[i * count]);
    std::replace(first, first + count, Index{-1}, i);
  }
  std::sort(distances.begin(), distances.end());
  const auto percentile = [&](double share) {
    if (distances.empty()) return 0.0;
    const double place = share * static_cast<double>(distances.size() - 1);
    return std::lerp(distances[static_cast<Index>(place)], distances[static_cast<Index>(std::ceil(place))],
                     place - std::floor(place));
  };
  return {percentile(0.95), percentile(0.5), count, std::move(found.indices)};
}

}  // namespace fusefit
