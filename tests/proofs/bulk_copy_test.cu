// The emulated bulk copies and their barriers, and the bugs that they must expose.
#include "cuda/simt_bulk.cuh"
#include "cuda/threads.cuh"
#include "proofs/emulated_gpu.hpp"

namespace fusefit::kernels::cuda {
namespace {

enum class Bug {
  none,
  reads_before_wait,
  trusts_other_warps_wait,
  refills_too_soon,
  arrives_without_its_warp,
  announces_too_much,
  arrives_twice,
  leaves_copy_in_flight,
  odd_size
};

constexpr int warps = 2, threads = warps * warp_size, rounds = 3, stage_bytes = threads * sizeof(float);

/// Adds up runs of `data`, which pass through one stage, into the run after them.
__global__ void add_runs(float* data, Bug bug) {
  auto* const stage = shared_memory<float>();
  std::uint64_t *const filled = shared_memory<std::uint64_t>() + threads, *const emptied = filled + 1;
  if (thread_index() == 0) {
    open_barrier(filled, 1);
    open_barrier(emptied, warps);
  }
  fence_shared_for_groups();
  __syncthreads();

  float sum = 0;
  for (int round = 0; round < rounds; ++round) {
    if (warp_index() == 0 && bug != Bug::refills_too_soon) wait_for_phase(emptied, (round + 1) % 2);
    if (thread_index() == 0) {
      arrive_with_bytes(filled, stage_bytes + (bug == Bug::announces_too_much ? 16 : 0));
      if (bug == Bug::arrives_twice) arrive(filled);
      copy_bulk(stage, data + round * threads, stage_bytes - (bug == Bug::odd_size ? 4 : 0), filled);
    }
    if (bug == Bug::leaves_copy_in_flight) return;
    if (bug == Bug::reads_before_wait) sum += stage[thread_index()];
    if (bug != Bug::trusts_other_warps_wait || warp_index() == 0) wait_for_phase(filled, round % 2);
    sum += stage[thread_index()];
    if (bug != Bug::arrives_without_its_warp) __syncwarp();
    if (lane_index() == 0) arrive(emptied);
  }
  data[rounds * threads + thread_index()] = sum;
}

using BulkCopy = EmulatedGpu;

TEST_F(BulkCopy, AStageComesRoundInAnyOrderOfWarps) {
  for (const Order order : {Order::forward, Order::reverse, Order::random}) {
    machine().order = order;
    const std::vector<float> data = run(add_runs, 1, threads, Bug::none);
    for (int i = 0; i < threads; ++i) EXPECT_EQ(data[rounds * threads + i], 3 * (i + threads));
  }
}

TEST_F(BulkCopy, EachWarpMustWaitForItself) {
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::reads_before_wait), "has not waited for its bulk copy");
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::trusts_other_warps_wait), "has not waited for its bulk copy");
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::leaves_copy_in_flight), "ended with a bulk copy in flight");
}

TEST_F(BulkCopy, AStageMustBeFreeBeforeItIsFilled) {
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::refills_too_soon), "may be in use|never ends");
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::arrives_without_its_warp), "may be in use");
}

TEST_F(BulkCopy, ArrivalsAndBytesMustAddUp) {
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::announces_too_much), "a phase that never ends");
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::arrives_twice), "more arrivals");
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::odd_size), "not a multiple of 16");
}

TEST_F(BulkCopy, NeedsHopper) {
  machine().architectures = {80};
  EXPECT_DEATH(run(add_runs, 1, threads, Bug::none), "trapped");
}

}  // namespace
}  // namespace fusefit::kernels::cuda
