#include "in_order.hpp"

#include <condition_variable>
#include <mutex>

#include "backend.hpp"
#include "jobs.hpp"

namespace fusefit::io {

// With slots to spare, the other threads go on while one waits for a page or the disk.
Pipeline::Pipeline(int threads, Index blocks)
    : threads_(blocks > 1 ? kernels::cpu_threads({.threads = threads}) : 1),
      blocks_(blocks),
      slots_(threads_ > 1 ? 2 * threads_ + 2 : 1) {}

void Pipeline::run(const Stage& make, const Stage& use) const {
  std::mutex mutex;
  std::condition_variable moved_on;
  std::vector<bool> made(slots_);
  Index turn = 0;
  bool failed = false;
  run_jobs(threads_, blocks_, [&](Index block) {
    std::unique_lock lock(mutex);
    const auto unlocked = [&](const Stage& stage, Index which) {
      lock.unlock();
      try {
        stage(which, which % slots_);
      } catch (...) {
        lock.lock();
        failed = true;
        moved_on.notify_all();
        throw;
      }
      lock.lock();
    };
    moved_on.wait(lock, [&] { return failed || block < turn + slots_; });
    if (failed) return;
    unlocked(make, block);
    made[block % slots_] = true;
    // Whoever finds the next block made uses it.
    while (!failed && made[turn % slots_]) {
      made[turn % slots_] = false;
      unlocked(use, turn);
      ++turn;
      moved_on.notify_all();
    }
  });
}

}  // namespace fusefit::io
