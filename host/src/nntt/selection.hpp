// The choices that shape NN-Tt's Gaussian function. They are made on the first training rows, which are a
// random sample, so that their cost is bounded.
#pragma once

#include <span>

#include "data/training_rows.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/stored_table.hpp"
#include "nntt/kernel_ridge.hpp"
#include "nntt/metric.hpp"

namespace fusefit {

struct Selection {
  Preparation preparation;
  Setting setting;
  double error = std::numeric_limits<double>::infinity();  ///< leave-one-out, with one Gaussian
  /// A bound on that function's C_f, times the typical distance of a row from the rows' mean.
  double barron_constant = 0;
  double leverage = 1;  ///< as in RidgeFit
};

struct SelectionOptions {
  const std::optional<Preparation>& preparation;  ///< if set, the only candidate
  std::optional<double> ridge;
  bool uses_function;  ///< if not, it only ranks the preparations, and the rest of the result may be unset
};

/// The candidate preparation under which a Gaussian function has the least leave-one-out error.
Selection select_preparation(Backend& backend, const AnyTable& x, std::span<const Index> rows,
                             const Targets& y, const SelectionOptions& options);

struct SmoothFunction {
  Metric metric;
  RowSet centres;  ///< the first rows, embedded by the metric
  RidgeFit fit;    ///< its residuals cover the prepared rows
};

/// Chooses the profile and the metric, then fits to the prepared rows; or to `all`, if those are its sample.
SmoothFunction fit_function(Backend& backend, const RowSet& x, const Targets& y, const Selection& selection,
                            const FitOptions& options, const TrainingRows* all = nullptr);

}  // namespace fusefit
