// Threads that go through many short phases together without barriers.
//
// A barrier waits for every thread, so on a busy machine each one can cost a time slice. Here a phase's tasks
// go to whichever threads are running, and a phase waits only for its tasks: a thread that is off its core
// holds up nobody unless it has one in hand, and skips the finished phases when it returns.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "common/portable.hpp"

namespace fusefit::kernels::cpu {

class Worker {
 public:
  /// Tasks are numbered on from phase to phase.
  struct Progress {
    struct alignas(64) Queue {
      std::atomic<Index> claimed = 0;
    };
    static constexpr int max_queues = 32;

    explicit Progress(int team_size = 1) : size(team_size) {}

    int size;
    Queue common;
    std::array<Queue, max_queues> own;
    alignas(64) std::atomic<Index> finished = 0;
  };

  Worker(Progress& progress, int number) : progress_(progress), number_(number) {}

  /// From 0, and below the team's size.
  int number() const { return number_; }

  /// Returns once the team has run task(i) for each i below `count`. Every worker must make the same calls,
  /// and may touch what a task writes only inside a task.
  template <class Task>
  void phase(Index count, const Task& task) {
    run_queues(count, task, &progress_.common, 1, common_end_);
  }

  /// The same for tasks that come again with the same data. Task i goes to the same worker each time, in
  /// whose cache that data is, unless another runs out of tasks first.
  template <class Task>
  void recurring_phase(Index count, const Task& task) {
    run_queues(count, task, progress_.own.data(), std::min(progress_.size, Progress::max_queues), own_end_);
  }

 private:
  /// Queue q holds the tasks q, q + queue_count, and so on.
  template <class Task>
  void run_queues(Index count, const Task& task, Progress::Queue* queues, int queue_count, Index& queue_end) {
    if (progress_.size == 1) {
      for (Index i = 0; i < count; ++i) task(i);
      return;
    }
    const Index first = queue_end;
    queue_end += ceil_div<Index>(count, queue_count);
    for (int turn = 0; turn < queue_count; ++turn) {
      const int queue = (number_ + turn) % queue_count;
      std::atomic<Index>& claimed = queues[queue].claimed;
      for (Index next = claimed.load(); next < queue_end;) {
        if (!claimed.compare_exchange_weak(next, next + 1)) continue;
        const Index i = (next++ - first) * queue_count + queue;
        if (i >= count) continue;
        task(i);
        ++progress_.finished;
      }
    }
    end_ += count;
    wait();
  }

  void wait() const;

  Progress& progress_;
  int number_;
  Index end_ = 0, common_end_ = 0, own_end_ = 0;
};

void run_erased_team(int size, const std::function<void(Worker&)>& work);

/// Runs work(worker), which must not throw, on up to `size` threads, with subnormal results flushed.
template <class Work>
void run_team(int size, const Work& work) {
  run_erased_team(size, std::cref(work));  // a std::function holds a reference without allocating
}

/// Leaves OpenMP's threads on cores of their own, as a team does, for code that goes on to use barriers.
inline void spread_threads(int size) {
  if (size > 1) run_team(size, [](Worker&) {});
}

void run_erased_shares(int count, const std::function<void(int)>& task);

/// Runs task(i), which must not throw, for each i below `count`, on as many threads, and with subnormals
/// kept. One task opens no parallel region, which would cost more than a small job does.
template <class Task>
void run_shares(int count, const Task& task) {
  count == 1 ? task(0) : run_erased_shares(count, std::cref(task));
}

}  // namespace fusefit::kernels::cpu
