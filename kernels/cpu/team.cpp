#include "cpu/team.hpp"

#include <hwy/cache_control.h>
#include <omp.h>
#include <sched.h>

#include <cstdint>
#include <thread>

#include "cpu/flush_subnormals.hpp"

namespace fusefit::kernels::cpu {
namespace {

template <class Done>
void wait_until(const Done& done) {
  // Past some tens of microseconds, the thread that is awaited may be waiting for this very core.
  constexpr Index spins = 2000;
  for (Index tries = 0; !done(); ++tries) {
    if (tries < spins) {
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

/// Linux may wake a thread on its waker's core, and leave both there for a good part of a second while
/// another core is idle. OpenMP's barriers spin, so each would then cost a time slice.
class Cores {
#ifdef __linux__
 public:
  /// Takes the calling thread's core, or if a teammate has it, moves to one that is allowed and free. The
  /// thread keeps its affinity mask.
  void take() {
    const int core = sched_getcpu();
    if (core < 0 || core >= CPU_SETSIZE || (taken_[core / 64].fetch_or(bit(core)) & bit(core)) == 0) return;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t vacant = allowed;
    for (int other = 0; other < CPU_SETSIZE; ++other) {
      if ((taken_[other / 64].load() & bit(other)) != 0) CPU_CLR(other, &vacant);
    }
    if (CPU_COUNT(&vacant) > 0 && sched_setaffinity(0, sizeof vacant, &vacant) == 0) {
      sched_setaffinity(0, sizeof allowed, &allowed);
    }
  }

 private:
  static std::uint64_t bit(int core) { return std::uint64_t{1} << core % 64; }

  std::array<std::atomic<std::uint64_t>, CPU_SETSIZE / 64> taken_ = {};
#else
 public:
  void take() {}
#endif
};

}  // namespace

void Worker::wait() const {
  wait_until([&] { return progress_.finished.load() >= end_; });
}

void run_erased_shares(int count, const std::function<void(int)>& task) {
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (int share = 0; share < count; ++share) task(share);
}

void run_erased_team(int size, const std::function<void(Worker&)>& work) {
  Worker::Progress progress(size);
  const auto run = [&](int number) {
    const FlushSubnormals flush;
    Worker worker(progress, number);
    work(worker);
  };
  if (size == 1) return run(0);  // even a team of one would allocate
  Cores cores;
  cores.take();
  std::atomic<int> started = 1;
#pragma omp parallel num_threads(size)
  {
    const int number = omp_get_thread_num();
    if (number > 0) {
      cores.take();
      ++started;
    }
    run(number);
    // Unlike the barrier that follows, this makes way for a teammate that is queued on the same core.
    wait_until([&] { return started.load() == omp_get_num_threads(); });
  }
}

}  // namespace fusefit::kernels::cpu
