// The dense filter's products on wgmma. A block fills a multiprocessor with two groups of four warps, each
// with a tile of rows. Up to 128 terms of the rows stay in registers for the whole task; longer rows are read
// again for each slab. Slabs of 128 terms stream through five stages of shared memory (165 KB) by bulk
// copies, and each serves both groups.
//
// The groups take turns at the tensor cores, so that one's epilogue runs beside the other's products. The
// turns also guard the stages: when the first group's turn for a slab comes, every warp has finished with the
// slab two before it, whose stage the block's first thread then fills again.
#pragma once

#include "cuda/pair_sums.cuh"
#include "cuda/simt_bulk.cuh"

namespace fusefit::kernels::cuda {

class PairGroupProducts {
  static constexpr int slab_steps = PairTuning::group_slab_steps, stages = PairTuning::group_stages;
  static constexpr int group_warps = PairTuning::tile / warp_size, stages_in_use = 2;
  static_assert(PairTuning::warp_groups == 2 && stages > stages_in_use);
  static_assert(PairTuning::handover_steps >= 0 && PairTuning::handover_steps <= slab_steps);
  using Stage = SlabStage<slab_steps>;

  struct Shared {
    Stage ring[stages];
    std::uint64_t filled[stages], turns[PairTuning::warp_groups];  ///< barriers
  };

 public:
  static constexpr int threads = PairTuning::warp_groups * PairTuning::tile;
  static constexpr bool needs_hopper = true;
  static constexpr std::size_t shared_bytes = sizeof(Shared);

  __device__ __forceinline__ PairGroupProducts(const Halves::View& halves, const PairTask& task)
      : halves_(halves),
        task_(task),
        group_(__shfl_sync(all_lanes, warp_index() / group_warps, 0)),
        turn_parity_(1 - group_) {
    if (thread_index() == 0) {
      for (std::uint64_t& barrier : shared().filled) open_barrier(&barrier, 1);
      for (std::uint64_t& barrier : shared().turns) open_barrier(&barrier, group_warps);
    }
    fence_shared_for_groups();
    __syncthreads();
  }

  /// For the whole block, at the start of a task.
  __device__ __forceinline__ void start() {
    ahead_ = {task_.walk};
#pragma unroll 1
    for (int lead = 0; lead < stages - stages_in_use; ++lead) request(lead);
    rows_.load(halves_, task_, 0);
    // The vote shows the compiler that a warp takes or skips the products as a whole.
    has_tile_ = __any_sync(all_lanes, task_.has_tile);
  }

  /// The whole block makes the sums of the present tile. Returns limit_of(its summary).
  template <class LimitOf>
  __device__ __forceinline__ float multiply(PairSums& sums, const LimitOf& limit_of) {
    wait_for_phase(&shared().filled[stage_], lap_parity_);
    const TileHead& head = shared().ring[stage_].head();
    sums.start_from(head);
    const TileSummary summary = head.summary;
    for (int first = 0;; wait_for_phase(&shared().filled[stage_], lap_parity_)) {
      float limit = 0;
      add_slab(sums, has_tile_ ? halves_.steps - first : 0, [&] {
        limit = limit_of(summary);
        request(stages - stages_in_use);
      });
      first += slab_steps;
      if (halves_.steps <= slab_steps) return limit;
      rows_.load(halves_, task_, first < halves_.steps ? first : 0);
      if (first >= halves_.steps) return limit;
    }
  }

 private:
  __device__ __forceinline__ static Shared& shared() { return *shared_memory<Shared>(); }

  /// Each length has a sequence of its own, since ptxas would wait for every product that follows a branch.
  template <int Steps, class Work>
  __device__ __forceinline__ void add_steps(PairSums& sums, std::uint64_t points, int steps,
                                            const Work& meanwhile) {
    if constexpr (Steps == 0) {
      hand_over();
      meanwhile();
    } else if (steps < Steps) {
      add_steps<Steps - 1>(sums, points, steps, meanwhile);
    } else {
      group_fence(sums.at, rows_.words);
      if (Steps <= PairTuning::handover_steps) hand_over();
#pragma unroll
      for (int k = 0; k < Steps; ++k) {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          group_mma<Float16, false>(sums.at[i], rows_.words[k][i], points + k * step_bytes / 16);
        }
        if (Steps - 1 - k == PairTuning::handover_steps) hand_over();
      }
      group_commit();
      meanwhile();
      group_wait<0>(sums.at);
    }
  }

  /// Takes the group's turn, and calls `meanwhile` while the products run.
  template <class Work>
  __device__ __forceinline__ void add_slab(PairSums& sums, int steps, const Work& meanwhile) {
    const std::uint64_t points = PointStep{shared().ring[stage_].step(0)}.descriptor<Depth::across>(0);
    wait_for_phase(&shared().turns[group_], turn_parity_);
    __syncwarp();
    add_steps<slab_steps>(sums, points, steps, meanwhile);

    turn_parity_ ^= 1;
    stage_ = stage_ + 1 < stages ? stage_ + 1 : 0;
    lap_parity_ ^= stage_ == 0;
  }

  __device__ __forceinline__ void hand_over() const {
    if (lane_index() == 0) arrive(&shared().turns[1 - group_]);
    __syncwarp();
  }

  /// Asks for the next slab, which belongs `lead` stages after the present one.
  __device__ __forceinline__ void request(int lead) {
    if (!ahead_.tiles.more()) return;
    const int place = stage_ + lead - (stage_ + lead < stages ? 0 : stages);
    const int extra = ahead_.step == 0 ? head_bytes : 0, bytes = extra + ahead_.steps(halves_) * step_bytes;
    if (thread_index() == 0) {
      arrive_with_bytes(&shared().filled[place], bytes);
      copy_bulk(shared().ring[place].step(0) - extra, halves_.step(ahead_.tiles.tile(), ahead_.step) - extra,
                bytes, &shared().filled[place]);
    }
    __syncwarp();
    ahead_.advance(halves_);
  }

  const Halves::View& halves_;
  const PairTask& task_;
  HeldRows<slab_steps> rows_;
  SlabWalk<slab_steps> ahead_;
  int group_;
  bool has_tile_;
  int stage_ = 0, lap_parity_ = 0;
  int turn_parity_;  ///< the first group starts without waiting
};

}  // namespace fusefit::kernels::cuda
