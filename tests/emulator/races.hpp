// Finds races: two threads of a launch touch one byte, at least one writes, not both atomically, and no
// barrier lies between. It finds them whatever order the threads happened to run in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "emulator/tracing.hpp"

namespace fusefit::emulator {

/// Records an access to shared memory by the running thread, and fails if it races with an earlier one.
void check_for_race(std::size_t offset, std::size_t bytes, Access access);
/// The same in global memory. Returns how many of the bytes the launch reads or writes for the first time.
std::size_t check_for_global_race(std::size_t offset, std::size_t bytes, Access access);
/// From the start of an asynchronous copy until its thread waits for it, any access to its target is a race.
void mark_in_flight(std::size_t offset, std::size_t bytes);
/// The copy then counts as a write by the running thread.
void mark_landed(std::size_t offset, std::size_t bytes);

/// Every barrier advances one clock. An access came before a barrier if its time is the lower.
std::uint32_t time_now();
std::uint32_t time_of_block_barrier();
/// Of the running warp, or of the block if that came later.
std::uint32_t time_of_warp_barrier();

}  // namespace fusefit::emulator
