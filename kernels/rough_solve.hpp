// Gaussian systems solved in f32, which is right enough to rank settings by their leave-one-out error.
#pragma once

#include "backend.hpp"

namespace fusefit::kernels {

/// Whether rough_ridge_solve takes f32 for a system with this ridge. Only a CPU does, where that saves time
/// and rounding moves that error by some parts in a thousand at most.
bool solves_roughly(const Backend& backend, Index order, double ridge);

/// As Backend::ridge_solve, for matrices with a diagonal of 1, which it leaves unspecified. The bits of a
/// solution in f32 do not depend on the thread count.
void rough_ridge_solve(Backend& backend, const RidgeSolve& operation);

}  // namespace fusefit::kernels
