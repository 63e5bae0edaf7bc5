#pragma once

#include <atomic>
#include <vector>

#include "backend.hpp"
#include "jobs.hpp"

namespace fusefit::io {

/// For each block, calls make(block, state) on any of `threads` threads (0 takes all), and then
/// use(block, state) in the order of the blocks. No two blocks share a State at the same time, and each State
/// meets its blocks in rising order.
template <class State, class Make, class Use>
void run_in_order(int threads, Index blocks, const Make& make, const Use& use) {
  threads =
      blocks <= 1 ? 1 : static_cast<int>(std::min<Index>(kernels::cpu_threads({.threads = threads}), blocks));
  struct alignas(128) Own {
    State state;
  };
  std::vector<Own> states(threads);
  constexpr Index failed = -1;
  std::atomic<Index> turn = 0;
  run_jobs(threads, blocks, [&](Index block) {
    State& state = states[block % threads].state;
    try {
      if (turn == failed) return;
      make(block, state);
      for (Index now = turn; now != block; now = turn) {
        if (now == failed) return;
        turn.wait(now);
      }
      use(block, state);
      turn.compare_exchange_strong(block, block + 1);
    } catch (...) {
      turn = failed;
      turn.notify_all();
      throw;
    }
    turn.notify_all();
  });
}

}  // namespace fusefit::io
