// What kernels/cuda/simt_bulk.cuh is under a plain C++ compiler.
#pragma once

#include "emulator/bulk_copy.hpp"

namespace fusefit::kernels::cuda {

using emulator::arrive;
using emulator::arrive_with_bytes;
using emulator::copy_bulk;
using emulator::open_barrier;
using emulator::wait_for_phase;

}  // namespace fusefit::kernels::cuda
