// NN-Tt: fit a smooth function to the data, then train the network on as many of its values as it needs.
#pragma once

#include "model/training.hpp"
#include "nntt/selection.hpp"

namespace fusefit {

struct NnTt {
  std::vector<Training> runs;
  std::vector<Deviations> deviations;  ///< of each run
  FunctionChoice choice;
  std::vector<double> left_out_residuals;  ///< the function's, rows x outputs
  std::vector<double> test_values;         ///< the function's
};

/// The lesson holds the training rows in a random order. They and `test` are prepared as `selection` says.
/// If they are only a sample, `all` has every training row.
NnTt train_nntt(Context& context, const Lesson& lesson, const RowSet& test, const Selection& selection,
                const FitOptions& options, const TrainingRows* all);

}  // namespace fusefit
