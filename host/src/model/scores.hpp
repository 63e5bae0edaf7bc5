#pragma once

#include <span>

#include "data/split.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// Predictions, as predict() gives them, against the chosen rows of y.
Scores score(Task task, std::span<const double> predictions, const AnyTable& y, std::span<const Index> rows);

/// As score() gives them, but for AUC, whose ties are the probabilities within one bin of a histogram.
Scores streamed_scores(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
                       const RowSubset& subset);

/// Of one or more runs on the same rows.
Scores mean_scores(std::span<const Scores> all);

}  // namespace fusefit
