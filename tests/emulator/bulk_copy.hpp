// Bulk copies and their barriers at their least helpful. A copy's target turns to poison at once, and the
// data land only when a warp waits for them.
//
// These barriers order nothing but bulk copies: a copy after the accesses that it overwrites, and accesses
// after the copy that they read. An arrival speaks for what its warp did before its last __syncwarp().
#pragma once

#include <cstddef>
#include <cstdint>

namespace fusefit::emulator {

void open_barrier(std::uint64_t* barrier, int arrivals);
void arrive_with_bytes(std::uint64_t* barrier, int bytes);
inline void arrive(std::uint64_t* barrier) { arrive_with_bytes(barrier, 0); }
void wait_for_phase(std::uint64_t* barrier, int parity);
void copy_bulk(void* target, const void* source, int bytes, std::uint64_t* barrier);

// For the rest of the emulator:

/// Whether the warp instruction that has just run was a wait that must run again.
bool must_wait_longer();
/// Whether shared memory holds there what a bulk copy wrote.
bool holds_bulk_copy(std::size_t offset, std::size_t bytes);
/// Records an access to shared memory by the running thread, and fails if it races with a bulk copy.
void check_for_bulk_race(std::size_t offset, std::size_t bytes);
/// At the end of a block.
void finish_bulk_copies();

}  // namespace fusefit::emulator
