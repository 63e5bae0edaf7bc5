#pragma once

#include "fusefit/fit.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// Refuses options that are wrong whatever the data.
void check_options(const FitOptions& options);

/// Refuses data that the options cannot fit.
void check_data(const AnyTable& x, const AnyTable& y, const FitOptions& options);

}  // namespace fusefit
