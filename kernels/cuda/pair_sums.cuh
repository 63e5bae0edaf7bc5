// What both dense filters share: a warp's sums against a tile, their epilogue, and the walk over slabs.
#pragma once

#include <cfloat>

#include "cuda/pair_halves.hpp"
#include "cuda/pair_task.cuh"
#include "cuda/swizzled_tile.cuh"

namespace fusefit::kernels::cuda {

/// A step of a tile of points.
using PointStep = SwizzledTile<Float16, step_terms>;

/// A slab is up to Steps steps of a tile of points. The first of a tile comes with its head.
template <int Steps>
struct alignas(1024) SlabStage {
  std::byte bytes[1024 + Steps * step_bytes];

  __device__ __forceinline__ std::byte* step(int number) { return bytes + 1024 + number * step_bytes; }
  __device__ __forceinline__ const TileHead& head() {
    return *reinterpret_cast<const TileHead*>(step(0) - head_bytes);
  }
};

/// Goes through the slabs of a task, ahead of their products.
template <int Steps>
struct SlabWalk {
  TileWalk tiles;
  int step = 0;

  __device__ __forceinline__ int steps(const Halves::View& halves) const {
    return std::min(halves.steps - step, Steps);
  }
  __device__ __forceinline__ void advance(const Halves::View& halves) {
    step = step + Steps < halves.steps ? step + Steps : 0;
    if (step == 0) tiles.advance();
  }
};

/// A warp's 32 rows as the left operands of Steps steps. Those past the end repeat the last.
template <int Steps>
struct HeldRows {
  std::uint32_t words[Steps][2][4];

  __device__ __forceinline__ void load(const Halves::View& halves, const PairTask& task, int first_step) {
    const int warp = warp_index() % (PairTuning::tile / warp_size);
    const std::byte* const own = halves.step(halves.first_row_tile + task.row_tile, first_step) +
                                 (2 * warp_size * warp + lane_index()) * sizeof(uint4);
    const int last = halves.steps - 1 - first_step;
#pragma unroll
    for (int k = 0; k < 2 * Steps; ++k) {
      const unsigned step = k < 2 ? 0 : std::min(k / 2, last);
      const uint4 quad = __ldg(reinterpret_cast<const uint4*>(own + step * step_bytes) + k % 2 * warp_size);
      auto& fragment = words[k / 2][k % 2];
      fragment[0] = quad.x, fragment[1] = quad.y, fragment[2] = quad.z, fragment[3] = quad.w;
    }
  }
};

/// A warp's 32 x 128 sums. Its thread t owns row t, and a lane holds parts of four rows.
struct PairSums {
  static constexpr int octets = PairTuning::tile / 8;

  float at[2][octets][4];

  __device__ __forceinline__ void start_from(const TileHead& head) {
#pragma unroll
    for (int p = 0; p < octets; ++p) {
      const float2 terms = reinterpret_cast<const float2*>(head.terms)[4 * p + lane_index() % 4];
#pragma unroll
      for (int k = 0; k < 8; ++k) at[k / 4][p][k % 4] = k % 2 == 0 ? terms.x : terms.y;
    }
  }

  /// Queues the pairs within their rows' limits, and returns whether the warp has any. A rehearsal takes only
  /// the largest sum of a lane's part of a row, and the turn after it only the others.
  template <class Sieve>
  __device__ __forceinline__ bool queue_survivors(const Sieve& sieve, float limit, bool rehearsing,
                                                  bool rehearsed) const {
    float largest[4];
#pragma unroll
    for (int r = 0; r < 4; ++r) largest[r] = largest_of<lane_sums>(r, 0);
    const float own_floor = fmaxf(-limit / 2, -FLT_MAX);  // above the sums of slots without a point
    float floors[4];
    bool any = false;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      floors[r] = __shfl_sync(all_lanes, own_floor, 8 * r + lane_row());
      any |= largest[r] >= floors[r];
    }
    if (!__any_sync(all_lanes, any)) return false;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      if (largest[r] >= floors[r]) {
        queue_between(sieve, r, rehearsing ? largest[r] : floors[r], rehearsed ? largest[r] : HUGE_VALF);
      }
    }
    return true;
  }

 private:
  static constexpr int lane_sums = 2 * octets, run = 8;

  /// Sum j of the lane's part of its row r.
  __device__ __forceinline__ float sum(int r, int j) const { return at[r / 2][j / 2][r % 2 * 2 + j % 2]; }

  /// Of Count sums from `first`, Stride apart. The four rows are enough to fill the pipeline.
  template <int Count, int Stride = 1>
  __device__ __forceinline__ float largest_of(int r, int first) const {
    float largest = sum(r, first);
#pragma unroll
    for (int j = 1; j < Count; ++j) largest = fmaxf(largest, sum(r, first + j * Stride));
    return largest;
  }

  /// Usually one sum is in the range, so runs of them are passed over together.
  template <class Sieve>
  __device__ __forceinline__ void queue_between(const Sieve& sieve, int r, float floor, float ceiling) const {
    constexpr int runs = lane_sums / run;
    const int thread = warp_index() * warp_size + 8 * r + lane_row();
#pragma unroll
    for (int first = 0; first < runs; ++first) {
      if (largest_of<run, runs>(r, first) < floor) continue;
#pragma unroll
      for (int j = first; j < lane_sums; j += runs) {
        if (sum(r, j) >= floor && sum(r, j) < ceiling) {
          sieve.add(thread, -2 * sum(r, j), j / 2 * 8 + lane_column() + j % 2);
        }
      }
    }
  }
};

}  // namespace fusefit::kernels::cuda
