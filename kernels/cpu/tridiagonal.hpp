#pragma once

#include "cpu/cpu_backend.hpp"

namespace fusefit::kernels::cpu {

/// Backend::tridiagonalise for a matrix that stays in cache, with Q in the form of LAPACK's sytrd('U'). The
/// last bits depend on the thread count.
void tridiagonalise_in_cache(CpuBackend& backend, const Tridiagonalise& operation);

}  // namespace fusefit::kernels::cpu
