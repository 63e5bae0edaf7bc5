#include "emulator/races.hpp"

#include <algorithm>
#include <cstdint>

#include "emulator/bulk_copy.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/scheduler.hpp"

namespace fusefit::emulator {
namespace {

std::uint32_t clock = 1;
std::uint32_t launch_start = 1, block_start = 1;
std::uint32_t last_block_barrier = 1;
std::array<std::uint32_t, max_block_threads / warp_lanes> last_warp_barriers;

/// The accesses of one kind to one place. Those from before `since` have no bearing: the start of the block
/// for shared memory, and of the launch for global memory.
struct History {
  std::uint32_t time;
  std::uint16_t thread;  ///< the latest
  bool other_lanes : 1;  ///< of its warp, since the last warp barrier
  bool other_warps : 1;  ///< since the last block barrier
  bool other_blocks : 1;

  bool same_warp() const { return thread / warp_lanes == threadIdx.x / warp_lanes; }
  bool by_other_blocks(std::uint32_t since) const {
    return time >= since && (other_blocks || time < block_start);
  }
  bool by_other_warps() const { return time >= last_block_barrier && (other_warps || !same_warp()); }
  bool by_other_lanes() const {
    return time >= time_of_warp_barrier() && (other_lanes || thread != threadIdx.x);
  }
  bool unordered(std::uint32_t since) const {
    return time >= since && (by_other_blocks(since) || by_other_warps() || by_other_lanes());
  }
  void add(std::uint32_t since) {
    *this = {clock, static_cast<std::uint16_t>(threadIdx.x), by_other_lanes(), by_other_warps(),
             by_other_blocks(since)};
  }
};

struct Histories {
  History reads, writes, atomics;

  /// Adds the access, or names the earlier one that it races with.
  const char* add(Access access, std::uint32_t since) {
    if (writes.unordered(since)) return "write";
    if (access != Access::read && reads.unordered(since)) return "read";
    if (access != Access::atomic && atomics.unordered(since)) return "atomic";
    (access == Access::read ? reads : access == Access::write ? writes : atomics).add(since);
    return nullptr;
  }
};

/// A byte of shared memory.
struct Cell : Histories {
  bool in_flight;
};

Cell* cells() {
  constexpr std::size_t most_shared_bytes = 256 << 10;
  static auto* const all = reinterpret_cast<Cell*>(reserve_pages(most_shared_bytes * sizeof(Cell)).start);
  return all;
}

/// No number in global memory is smaller.
constexpr std::size_t global_cell_bytes = 2;

Histories& global_cell(std::size_t index) {
  constexpr std::size_t run = 1 << 20;
  static Histories* runs[global_memory_bytes / global_cell_bytes / run];
  Histories*& own = runs[index / run];
  if (own == nullptr) own = reinterpret_cast<Histories*>(reserve_pages(run * sizeof(Histories)).start);
  return own[index % run];
}

[[noreturn]] void report(Access access, const char* earlier, std::size_t offset, const char* memory) {
  const char* name = access == Access::read ? "read" : access == Access::write ? "write" : "atomic";
  fail("race: %s after %s at byte %zu of %s memory", name, earlier, offset, memory);
}

}  // namespace

void check_for_race(std::size_t offset, std::size_t bytes, Access access) {
  check_for_bulk_race(offset, bytes);
  Cell* const all = cells();
  for (std::size_t byte = offset; byte < offset + bytes; ++byte) {
    const char* earlier =
        all[byte].in_flight ? "cp.async, still in flight," : all[byte].add(access, block_start);
    if (earlier != nullptr) report(access, earlier, byte, "shared");
  }
}

std::size_t check_for_global_race(std::size_t offset, std::size_t bytes, Access access) {
  std::size_t fresh = 0;
  for (std::size_t index = offset / global_cell_bytes; index * global_cell_bytes < offset + bytes; ++index) {
    Histories& cell = global_cell(index);
    const std::uint32_t last =
        std::max({cell.writes.time, cell.atomics.time, access == Access::read ? cell.reads.time : 0});
    fresh += last < launch_start ? global_cell_bytes : 0;
    if (const char* earlier = cell.add(access, launch_start))
      report(access, earlier, index * global_cell_bytes, "global");
  }
  return fresh;
}

void mark_in_flight(std::size_t offset, std::size_t bytes) {
  for (std::size_t byte = offset; byte < offset + bytes; ++byte) cells()[byte].in_flight = true;
}

void mark_landed(std::size_t offset, std::size_t bytes) {
  for (std::size_t byte = offset; byte < offset + bytes; ++byte) {
    cells()[byte].in_flight = false;
    cells()[byte].writes.add(block_start);
  }
}

std::uint32_t time_now() { return clock; }
std::uint32_t time_of_block_barrier() { return last_block_barrier; }
std::uint32_t time_of_warp_barrier() { return last_warp_barriers[threadIdx.x / warp_lanes]; }

void order_warp() { last_warp_barriers[threadIdx.x / warp_lanes] = ++clock; }

void order_block() { last_warp_barriers.fill(last_block_barrier = ++clock); }

void start_block() {
  order_block();
  block_start = clock;
}

void start_launch() { launch_start = ++clock; }

}  // namespace fusefit::emulator
