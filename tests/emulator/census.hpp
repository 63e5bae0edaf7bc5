// Which kernels a program launched, and how. If FUSEFIT_EMULATOR_CENSUS names a file, the program writes
// them there as it ends, for tests/proofs/machine_code/census.py.
#pragma once

#include <cuda_runtime.h>

#include "emulator/traffic.hpp"

namespace fusefit::emulator {

void note_launch(const void* kernel, const cudaLaunchConfig_t& configuration, const Traffic& traffic);

}  // namespace fusefit::emulator
