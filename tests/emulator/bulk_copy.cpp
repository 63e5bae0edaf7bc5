#include "emulator/bulk_copy.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/races.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/warp.hpp"

namespace fusefit::emulator {
namespace {

constexpr std::size_t chunk_bytes = 16, most_warps = max_block_threads / warp_lanes;

/// A time of the race detector's clock for each warp.
using Times = std::array<std::uint32_t, most_warps>;

void raise(Times& times, const Times& others) {
  std::ranges::transform(times, others, times.begin(), std::ranges::max);
}

struct Copy {
  void* target;
  const void* source;
  int bytes;
};

struct Barrier {
  int arrivals = 0, missing = 0;
  int phase = 0, announced_bytes = 0;
  std::vector<Copy> copies;
  /// The accesses that came before this phase's arrivals, and before the end of the last phase.
  Times gathered = {}, released = {};
  std::array<int, most_warps> phases_seen = {};
};

/// Of shared memory.
struct Chunk {
  Times accessed = {};
  const Barrier* barrier = nullptr;  ///< of the last copy
  int phase = 0;
};

std::map<const void*, Barrier> barriers;
std::vector<Chunk> chunks;
std::vector<std::byte> landed;
/// For each warp, the accesses that its waits have put before it.
std::array<Times, most_warps> known;
bool waiting = false;

unsigned own_warp() { return threadIdx.x / warp_lanes; }

Barrier& barrier_at(const void* address) {
  const auto found = barriers.find(address);
  if (found == barriers.end()) fail("a barrier in shared memory was never opened");
  return found->second;
}

/// The accesses that come before what the running thread does next.
Times behind() {
  Times times;
  times.fill(time_of_block_barrier());
  times[own_warp()] = time_of_warp_barrier();
  raise(times, known[own_warp()]);
  return times;
}

void end_phase_if_complete(Barrier& barrier) {
  if (barrier.missing > 0 || barrier.announced_bytes != 0) return;
  barrier.missing = barrier.arrivals;
  barrier.released = barrier.gathered;
  ++barrier.phase;
}

void land_copies(Barrier& barrier) {
  for (const auto& [target, source, bytes] : std::exchange(barrier.copies, {})) {
    std::memcpy(target, source, bytes);
    std::memcpy(&landed[block_memory.offset(target)], source, bytes);
    barrier.announced_bytes -= bytes;
  }
  end_phase_if_complete(barrier);
}

struct Wait {
  Barrier* barrier;
  int parity;

  static void run(const WarpOperands& lanes) {
    const auto [barrier, parity] = *static_cast<Wait*>(lanes[0]);
    if (barrier->phase % 2 == parity && barrier->missing == 0) land_copies(*barrier);
    waiting = barrier->phase % 2 == parity;
    if (waiting) return;
    barrier->phases_seen[own_warp()] = barrier->phase;
    raise(known[own_warp()], barrier->released);
  }
};

}  // namespace

void open_barrier(std::uint64_t* barrier, int arrivals) {
  if (!on_hopper()) fail("a kernel trapped: bulk copies need sm_90a");
  require_shared(barrier, sizeof *barrier, "a barrier");
  require_aligned(barrier, sizeof *barrier, "a barrier");
  barriers[barrier] = {.arrivals = arrivals, .missing = arrivals};
  landed.resize(block_memory.bytes, std::byte{poison});
  if (tracing) chunks.resize(block_memory.bytes / chunk_bytes + 1);
}

void arrive_with_bytes(std::uint64_t* barrier, int bytes) {
  Barrier& own = barrier_at(barrier);
  if (own.missing == 0) fail("a barrier has more arrivals than its phase takes");
  --own.missing;
  own.announced_bytes += bytes;
  raise(own.gathered, behind());
  end_phase_if_complete(own);
}

void wait_for_phase(std::uint64_t* barrier, int parity) {
  Wait operands{&barrier_at(barrier), parity};
  execute(Wait::run, &operands);
}

void copy_bulk(void* target, const void* source, int bytes, std::uint64_t* barrier) {
  if (bytes <= 0 || bytes % chunk_bytes != 0) fail("the size of a bulk copy is not a multiple of 16");
  require_shared(target, bytes, "the target of a bulk copy");
  require_aligned(target, chunk_bytes, "the target of a bulk copy");
  require_global(source, bytes, "the source of a bulk copy");
  require_aligned(source, chunk_bytes, "the source of a bulk copy");
  Barrier& own = barrier_at(barrier);
  own.copies.push_back({target, source, bytes});
  std::memset(target, poison, bytes);
  if (!tracing) return;

  trace(source, bytes, Access::read, __builtin_return_address(0));
  const Times past = behind();
  const std::size_t first = block_memory.offset(target);
  for (std::size_t offset = first; offset < first + bytes; offset += chunk_bytes) {
    Chunk& chunk = chunks[offset / chunk_bytes];
    const bool in_flight = chunk.barrier != nullptr && chunk.barrier->phase == chunk.phase;
    if (in_flight || !std::ranges::equal(chunk.accessed, past, std::less{})) {
      fail("race: a bulk copy overwrites byte %zu of shared memory, which may be in use", offset);
    }
    chunk = {{}, &own, own.phase};
  }
}

bool must_wait_longer() { return std::exchange(waiting, false); }

bool holds_bulk_copy(std::size_t offset, std::size_t bytes) {
  return !landed.empty() && std::memcmp(block_memory.start + offset, &landed[offset], bytes) == 0;
}

void check_for_bulk_race(std::size_t offset, std::size_t bytes) {
  if (chunks.empty()) return;
  for (std::size_t at = offset / chunk_bytes; at * chunk_bytes < offset + bytes; ++at) {
    Chunk& chunk = chunks[at];
    if (chunk.barrier != nullptr && chunk.barrier->phases_seen[own_warp()] <= chunk.phase) {
      fail("race: a warp uses byte %zu of shared memory, and has not waited for its bulk copy", offset);
    }
    chunk.accessed[own_warp()] = time_now();
  }
}

void finish_bulk_copies() {
  if (barriers.empty()) return;
  if (std::ranges::any_of(barriers, [](const auto& each) { return !each.second.copies.empty(); })) {
    fail("a block ended with a bulk copy in flight");
  }
  barriers.clear();
  chunks.clear();
  landed.clear();
  known = {};
}

}  // namespace fusefit::emulator
