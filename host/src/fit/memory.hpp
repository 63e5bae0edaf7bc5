// Refusals of work that cannot fit in memory, before it starts: the system would promise the memory, and end
// the process once the pages were written.
#pragma once

#include <string_view>

#include "fusefit/fit.hpp"

namespace fusefit {

/// Of any widths, without overflow.
double parameter_count(Index inputs, std::span<const Index> hidden, Index outputs);

/// `what` names the argument and the need, as in "x: its rows".
void require_host_memory(std::string_view what, double bytes);

struct FitSize {
  Index train_rows, test_rows;  ///< those that are listed, which may be samples
  Index columns, outputs;
  bool dense;  ///< whether the prepared rows are known to be dense
};

/// Counts only the large arrays, so a fit that passes may still be too close to the limit.
void check_fit_memory(Context& context, const FitSize& size, const FitOptions& options);

/// The runs that train at once are as many as keep their parameters, and their points of one call, within
/// this.
inline constexpr Index values_together = Index{1} << 27;

}  // namespace fusefit
