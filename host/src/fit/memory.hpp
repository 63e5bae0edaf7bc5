#pragma once

#include "fusefit/fit.hpp"

namespace fusefit {

struct FitSize {
  Index train_rows, test_rows;  ///< those that are listed, which may be samples
  Index columns, outputs;
  bool dense;  ///< whether the prepared rows are known to be dense
};

/// Refuses a fit that memory cannot hold. It counts only the large arrays, so one that passes may still be
/// too close to the limit.
void check_fit_memory(Context& context, const FitSize& size, const FitOptions& options);

}  // namespace fusefit
