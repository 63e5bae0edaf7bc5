#pragma once

#include <span>

#include "fusefit/fit.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// Predictions, as predict() gives them, against the chosen rows of y.
Scores score(Task task, std::span<const double> predictions, const AnyTable& y, std::span<const Index> rows);

/// Of one or more runs on the same rows.
Scores mean_scores(std::span<const Scores> all);

}  // namespace fusefit
