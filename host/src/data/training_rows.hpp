#pragma once

#include "data/split.hpp"
#include "data/targets.hpp"
#include "fusefit/stored_table.hpp"
#include "row_set.hpp"

namespace fusefit {

/// All the training rows, in rising order, as a model reads them: a run at a time.
struct TrainingRows {
  const AnyTable& x;
  const AnyTable& y;
  const RowSubset& subset;
  const Preparation& preparation;
  const Targets& units;  ///< lends its offsets and scales
  Index classes;

  Index size() const { return subset.size(); }
  /// About what reading one row allocates.
  Index row_bytes() const;
  template <class T>
  std::pair<RowSetOf<T>, Targets> read(Index first, Index count) const;
};

}  // namespace fusefit
