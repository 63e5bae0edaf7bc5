#pragma once

#include "fusefit/fit.hpp"

namespace fusefit {

/// Refuses options that are wrong whatever the data.
void check_options(const FitOptions& options);

/// Refuses data that the options cannot fit.
void check_data(const Table& x, MatrixView<const double> y, const FitOptions& options);

}  // namespace fusefit
