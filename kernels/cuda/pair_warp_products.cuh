// The dense filter's products on mma.sync. A block has one tile of rows, and two blocks share a
// multiprocessor. Slabs of 64 terms stream through three stages of shared memory (51 KB) by cp.async, across
// the ends of tiles. Rows come straight from global memory for each slab, and stay in L1.
#pragma once

#include "cuda/pair_sums.cuh"

namespace fusefit::kernels::cuda {

class PairWarpProducts {
  static constexpr int slab_steps = PairTuning::warp_slab_steps, stages = PairTuning::warp_stages;
  using Stage = SlabStage<slab_steps>;

 public:
  static constexpr int threads = PairTuning::tile;
  static constexpr bool needs_hopper = false;
  static constexpr std::size_t shared_bytes = stages * sizeof(Stage);

  __device__ __forceinline__ PairWarpProducts(const Halves::View& halves, const PairTask& task)
      : halves_(halves), task_(task) {}

  /// For the whole block, at the start of a task.
  __device__ __forceinline__ void start() {
    ahead_ = {task_.walk};
#pragma unroll 1
    for (int slab = 1; slab < stages; ++slab) request();
  }

  /// The whole block makes the sums of the present tile. Returns limit_of(its summary).
  template <class LimitOf>
  __device__ __forceinline__ float multiply(PairSums& sums, const LimitOf& limit_of) {
    HeldRows<slab_steps> rows;
    rows.load(halves_, task_, 0);
    Stage* stage = next_slab();
    const float limit = limit_of(stage->head().summary);
    sums.start_from(stage->head());
    // With the first step outside the loop, the compiler keeps the sums in place.
    add_step(sums, rows.words[0], {stage->step(0)});
    for (int first = 0;;) {
#pragma unroll
      for (int k = 1; k < slab_steps; ++k) {
        if (first + k < halves_.steps) add_step(sums, rows.words[k], {stage->step(k)});
      }
      first += slab_steps;
      if (first >= halves_.steps) return limit;
      rows.load(halves_, task_, first);
      stage = next_slab();
      add_step(sums, rows.words[0], {stage->step(0)});
    }
  }

 private:
  __device__ __forceinline__ static void add_step(PairSums& sums, const std::uint32_t (&rows)[2][4],
                                                  PointStep points) {
#pragma unroll
    for (int p = 0; p < PairSums::octets; p += 2) {
      const auto [words] = points.read<Depth::across, true>(8 * p, 0);
      const std::uint32_t near[2] = {words[0], words[2]}, far[2] = {words[1], words[3]};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        mma_16<Float16>(sums.at[i][p], rows[i], near);
        mma_16<Float16>(sums.at[i][p + 1], rows[i], far);
      }
    }
  }

  /// Waits for the next slab, and requests one into the stage that the block has left.
  __device__ __forceinline__ Stage* next_slab() {
    wait_copies<stages - 2>();
    __syncthreads();
    request();
    return stage_;
  }

  __device__ __forceinline__ void request() {
    if (ahead_.tiles.more()) {
      std::byte* const target = stage_->step(0) + 16 * thread_index();
      const std::byte* const source = halves_.step(ahead_.tiles.tile(), ahead_.step) + 16 * thread_index();
      const int steps = ahead_.steps(halves_);
#pragma unroll
      for (int byte = 0; byte < slab_steps * step_bytes; byte += 16 * threads) {
        if (byte < step_bytes || byte / step_bytes < steps) copy_async<16>(target + byte, source + byte, 16);
      }
      if (ahead_.step == 0 && 16 * thread_index() < head_bytes)
        copy_async<16>(target - head_bytes, source - head_bytes, 16);
      ahead_.advance(halves_);
    }
    commit_copies();
    stage_ = stage_ + 1 < shared_memory<Stage>() + stages ? stage_ + 1 : shared_memory<Stage>();
  }

  const Halves::View& halves_;
  const PairTask& task_;
  SlabWalk<slab_steps> ahead_;
  Stage* stage_ = shared_memory<Stage>();
};

}  // namespace fusefit::kernels::cuda
