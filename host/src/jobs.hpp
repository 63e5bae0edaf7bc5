// The one way for host code to use threads.
#pragma once

#include <functional>

#include "backend.hpp"

namespace fusefit {

/// Calls job(i) for each i below `count`, on up to `threads` threads that take the jobs in rising order. A
/// job's dense algebra stays on its thread, so its bits do not depend on `threads`. Once a job has thrown no
/// other starts, and the exception of the lowest job is rethrown.
void run_jobs(int threads, Index count, const std::function<void(Index)>& job);

/// The same for job(backend, i), on the context's threads, which each have a CPU back end of their own.
void run_jobs(Context& context, Index count, const std::function<void(kernels::Backend&, Index)>& job);

/// run_jobs, unless the jobs are `large`: those take turns, and share the threads inside their dense algebra.
void run_algebra_jobs(int threads, Index count, bool large, const std::function<void(Index)>& job);

}  // namespace fusefit
