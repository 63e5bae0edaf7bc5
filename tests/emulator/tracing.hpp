// Follows every load and store of a kernel, for the race detector and the traffic counters.
//
// Kernels compiled with -fsanitize=thread call a hook before each access. The program is linked without the
// sanitizer's library, and tracing.cpp defines the hooks in its place.
#pragma once

#include <cstddef>

namespace fusefit::emulator {

enum class Access { read, write, atomic };

/// Whether the program holds such kernels. The functions below are called only then.
inline bool tracing = false;

/// An access by the running thread. `site` tells one instruction of the kernel from another.
void trace(const void* address, std::size_t bytes, Access access, const void* site);
void trace_copy(const void* target, const void* source, int bytes, int valid_bytes, const void* site);
void trace_landing(const void* target, int bytes);

/// All lanes of the running warp have stopped.
void end_round();
/// Orders the accesses so far before all later ones: within the running warp, or within the block.
void order_warp();
void order_block();
/// Nothing orders the blocks of a launch among themselves, and a launch comes after all earlier ones.
void start_block();
void start_launch();

}  // namespace fusefit::emulator
