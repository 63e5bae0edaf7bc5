// The parts of a fit that visit every row, a run at a time, where the split lists only samples of them.
#pragma once

#include <functional>

#include "fit/split.hpp"
#include "fit/targets.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/stored_table.hpp"
#include "row_set.hpp"

namespace fusefit {

/// All the training rows, in rising order, as a model reads them.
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

/// As score() gives them, but for AUC, whose ties are the probabilities within one bin of a histogram.
Scores streamed_scores(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
                       const RowSubset& subset);

}  // namespace fusefit
