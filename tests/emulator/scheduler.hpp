// Runs a grid on fibers, one a CUDA thread and one block at a time.
//
// A warp advances in rounds: each lane in turn runs to its next warp instruction, barrier or exit. The warp
// goes on like that until it reaches a barrier, and only then does the next warp start, so that warps are as
// far apart as the kernel's barriers let them be.
#pragma once

#include <cuda_runtime.h>

#include <array>

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;

namespace fusefit::emulator {

inline constexpr int warp_lanes = 32;
inline constexpr int max_block_threads = 1024;

/// What a whole warp does at once, given each lane's operands.
using WarpOperands = std::array<void*, warp_lanes>;
using WarpInstruction = void (*)(const WarpOperands& lanes);

/// Needs a DeviceTurn.
void run_grid(const cudaLaunchConfig_t& configuration, const Call& call);

/// Returns once all 32 lanes have come with the same instruction, and it has run.
void execute(WarpInstruction instruction, void* operands);

/// Waits for every thread that has not exited. All must come from the same line of source.
void block_barrier(int line);

/// Whether the caller is a kernel's thread, not host code or the emulator.
bool in_kernel();
/// Whether an address is a thread's local variable or one of the launch's arguments.
bool is_local(const void* address);
bool in_launch();

}  // namespace fusefit::emulator
