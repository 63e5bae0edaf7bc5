#include "jobs.hpp"

#include <atomic>
#include <exception>
#include <mutex>

#include "cpu_worker.hpp"
#include "host_work.hpp"

namespace fusefit {
namespace {

/// Each thread calls a copy of `job`, which may keep what it likes from one call to the next.
template <class Job>
void share_out(int threads, Index count, const Job& job) {
  std::atomic<Index> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  Index failed = count;
  kernels::cpu::on_threads(static_cast<int>(std::max<Index>(std::min<Index>(threads, count), 1)), [&] {
    Job own = job;
    for (Index i = next++; i < count; i = next++) {
      try {
        own(i);
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        if (i < failed) failure = std::current_exception();
        failed = std::min(failed, i);
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void run_jobs(int threads, Index count, const std::function<void(Index)>& job) {
  share_out(threads, count, std::cref(job));
}

void run_jobs(Context& context, Index count, const std::function<void(kernels::Backend&, Index)>& job) {
  share_out(context.threads(), count, [&, backend = std::shared_ptr<kernels::Backend>()](Index i) mutable {
    if (!backend) backend = kernels::make_cpu_worker(context.backend());
    job(*backend, i);
  });
}

void run_algebra_jobs(int threads, Index count, bool large, const std::function<void(Index)>& job) {
  if (!large) return run_jobs(threads, count, job);
  kernels::cpu::with_algebra_threads(threads, [&] {
    for (Index i = 0; i < count; ++i) job(i);
  });
}

}  // namespace fusefit
