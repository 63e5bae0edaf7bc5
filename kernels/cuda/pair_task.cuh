// A block's task in a scan: a band of row tiles, a thread a row, against its share of a window's tiles of
// points.
#pragma once

#include "cuda/pair_device.cuh"
#include "cuda/pair_scan.hpp"

namespace fusefit::kernels::cuda {

/// Goes through a task's tiles of points in scattered order. A rehearsal of the first may come before it.
struct TileWalk {
  int first, count;   ///< of the tiles that all shares divide
  int place, stride;  ///< among those
  int turn, turns;

  __device__ __forceinline__ bool more() const { return turn < turns; }
  __device__ __forceinline__ bool rehearsing() const { return turn < 0; }
  __device__ __forceinline__ int tile() const { return first + place; }
  __device__ __forceinline__ void advance() {
    place += turn++ < 0 ? 0 : stride;
    place -= place < count ? 0 : count;
  }
};

class PairTask {
 public:
  /// The whole block takes its next task, through a word of shared memory. Returns false if none is left.
  __device__ __forceinline__ bool claim(const PairLaunch& launch, int* mailbox) {
    int number = static_cast<int>(blockIdx.x);
    if (started_) {
      __syncthreads();
      if (thread_index() == 0) {
        *mailbox = static_cast<int>(atomicAdd(&launch.counters->claims, 1ULL) - launch.earlier_claims);
      }
      __syncthreads();
      // The shuffle shows the compiler that all lanes walk alike.
      number = static_cast<int>(gridDim.x) + __shfl_sync(all_lanes, *mailbox, 0);
    }
    started_ = true;
    const int band = number / launch.lists.shares, share = number % launch.lists.shares;
    if (band >= launch.rows.band_count) return false;

    const int first_tile = launch.rows.first_tile_of(band);
    group = launch.rows.tile(first_tile).group;
    plan_walk(launch, first_tile, share);
    find_row(launch, first_tile, share);
    return true;
  }

  /// Whether the present tile has had a rehearsal.
  __device__ __forceinline__ bool rehearsed(const PairLaunch& launch) const {
    return launch.rehearses && walk.turn == 0;
  }

  TileWalk walk;
  int group;
  int row_tile;  ///< the thread's, or the band's first where it has none
  bool has_tile, has_row;
  Seeker seeker;

 private:
  __device__ __forceinline__ void plan_walk(const PairLaunch& launch, int first_tile, int share) {
    const PairGroup own = launch.points.group(group);
    const bool inside = launch.meeting == Meeting::own_group;
    const int window = launch.window + (inside ? own.first_tile : 0);
    int begin = launch.meeting == Meeting::later_groups ? own.end_tile : 0;
    if (launch.problem.triangular()) begin = std::max(begin, first_tile);
    const int end = inside                                    ? own.end_tile
                    : launch.meeting == Meeting::later_groups ? launch.points.tile_count
                                                              : own.first_tile;
    walk.first = std::max(begin, window);
    const int tiles = std::min(end, window + launch.window_tiles) - walk.first;
    walk.turns = ceil_div(std::max(tiles - share, 0), launch.lists.shares * launch.thinning);
    walk.turn = launch.rehearses && walk.turns > 0 ? -1 : 0;
    walk.count = std::max(tiles, 1);
    const int step = scattering_step(walk.count);
    walk.place = (share + 1) * step % walk.count;
    walk.stride = launch.lists.shares * step % walk.count;
  }

  __device__ __forceinline__ void find_row(const PairLaunch& launch, int first_tile, int share) {
    const TiledRows& rows = launch.rows;
    const PairProblem& problem = launch.problem;
    const int number = first_tile + thread_index() / PairTuning::tile;
    has_tile = number < rows.tile_count && rows.tile(number).group == group;
    row_tile = has_tile ? number : first_tile;
    const PairTile tile = rows.tile(row_tile);
    has_row = has_tile && thread_index() % PairTuning::tile < tile.count;
    const int slot = has_row ? thread_index() % PairTuning::tile : 0;
    const Index row = rows.index(tile.first + slot);
    Match* const list = share == 0 ? raw(problem.lists) + row * problem.places()
                                   : launch.lists.of(rows, problem.places(), share, row_tile, slot);
    if (launch.clears && has_row) Policy{problem}.clear(list);
    const PairGroup points = launch.points.group(group);
    seeker = {row, row - rows.group(group).set_start + points.set_start, list,
              raw(problem.bars) + Index{points.set} * problem.bar_count()};
  }

  bool started_ = false;
};

}  // namespace fusefit::kernels::cuda
