#include "data/training_rows.hpp"

#include "data/preparation.hpp"

namespace fusefit {

Index TrainingRows::row_bytes() const {
  const Points points(x.view);
  const bool stays_sparse = points.sparse && preparation.kind != Preparation::Kind::standardise;
  const Index entries = stays_sparse ? 2 * (points.offsets[x.rows] - points.offsets[0]) / x.rows : x.columns;
  return 8 * (entries + units.outputs + 2);
}

template <class T>
std::pair<RowSetOf<T>, Targets> TrainingRows::read(Index first, Index count) const {
  const std::vector<Index> rows = subset.rows(first, count);
  return {prepare<T>(preparation, x, rows), encode_like(units, y, rows, classes)};
}

template std::pair<RowSetOf<float>, Targets> TrainingRows::read(Index, Index) const;
template std::pair<RowSetOf<double>, Targets> TrainingRows::read(Index, Index) const;

}  // namespace fusefit
