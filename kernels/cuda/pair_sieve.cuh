// The exact half of a pair reduction. A thread owns one row of a task, with its list. Whatever filter gave
// the row its scores against a tile, the sieve passes them through the tile's limit, then through each pair's
// own, and works out what is left in f64, 32 pairs of a warp at once.
#pragma once

#include "common/pair_policy.hpp"
#include "cuda/pair_scan.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {

/// What PairPolicy needs of a device. Squares are summed in the order of the columns.
struct PairDevice {
  __device__ __forceinline__ static double load(const double* bar) {
    return *static_cast<const volatile double*>(bar);
  }
  __device__ __forceinline__ static void raise(double* bar, double value) { raise_to(bar, value); }

  /// Each lane reads rows of its own, so the number of loads is the cost, and aligned rows go 16 bytes at a
  /// time.
  template <class T>
  __device__ __forceinline__ static double squared_distance(const T* a, const T* b, Index count) {
    constexpr int width = 16 / sizeof(T);
    const bool aligned =
        (reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b)) % 16 == 0;
    const Index wholes = aligned ? count / width : 0;
    double sum = 0;
    const auto add = [&](double x, double y) { sum = fma(x - y, x - y, sum); };
#pragma unroll 4
    for (Index k = 0; k < wholes; ++k) {
      if constexpr (width == 4) {
        const float4 p = reinterpret_cast<const float4*>(a)[k], q = reinterpret_cast<const float4*>(b)[k];
        add(p.x, q.x);
        add(p.y, q.y);
        add(p.z, q.z);
        add(p.w, q.w);
      } else {
        const double2 p = reinterpret_cast<const double2*>(a)[k], q = reinterpret_cast<const double2*>(b)[k];
        add(p.x, q.x);
        add(p.y, q.y);
      }
    }
#pragma unroll 4
    for (Index k = width * wholes; k < count; ++k) add(a[k], b[k]);
    return sum;
  }

  __device__ __forceinline__ static double squared_distance(const AnyRows& a, Index i, const AnyRows& b,
                                                            Index j) {
    if (a.values.element() == Element::f64) return between(as<double>(a), i, as<double>(b), j);
    return between(as<float>(a), i, as<float>(b), j);
  }

 private:
  template <class T>
  __device__ __forceinline__ static double between(const RowsOf<T>& a, Index i, const RowsOf<T>& b, Index j) {
    if (a.sparse()) return sparse_squared_distance(a, i, b, j);
    return squared_distance(raw(a.values) + i * a.stride, raw(b.values) + j * b.stride, a.columns);
  }
};

using Policy = PairPolicy<PairDevice>;

/// A block's task, as one of its threads sees it.
class PairTask {
 public:
  /// The whole block claims the next task, through a word of shared memory. Returns false if none is left.
  __device__ __forceinline__ bool claim(const PairLaunch& launch, int* mailbox) {
    __syncthreads();
    if (thread_index() == 0) *mailbox = static_cast<int>(atomicAdd(launch.next_task, 1ULL));
    __syncthreads();
    const int number = *mailbox;
    row_tile = number / launch.lists.shares;
    share_ = number % launch.lists.shares;
    if (row_tile >= launch.rows.tile_count) return false;

    const PairTile tile = launch.rows.tiles[row_tile];
    const PairGroup own = launch.points.groups[tile.group];
    const bool inside = launch.meeting == Meeting::own_group;
    const int window = launch.window + (inside ? own.first_tile : 0);
    int begin = launch.meeting == Meeting::later_groups ? own.end_tile : 0;
    if (launch.problem.triangular()) begin = std::max(begin, row_tile);
    const int end = inside                                    ? own.end_tile
                    : launch.meeting == Meeting::later_groups ? launch.points.tile_count
                                                              : own.first_tile;
    first_ = std::max(begin, window);
    tiles_ = std::max(std::min(end, window + launch.window_tiles) - first_, 0);
    step_ = scattering_step(tiles_);
    turns = ceil_div(tiles_ - share_, launch.lists.shares * launch.thinning);
    group = tile.group;

    has_row = thread_index() < tile.count;
    const int slot = has_row ? thread_index() : 0;
    const auto row = static_cast<Index>(launch.rows.order[tile.first + slot]);
    const PairProblem& problem = launch.problem;
    Match* const list = share_ == 0 ? raw(problem.lists) + row * problem.places()
                                    : launch.lists.of(launch.rows, problem.places(), share_, row_tile, slot);
    seeker = {row, row - launch.rows.groups[group].set_start + own.set_start, list,
              raw(problem.bars) + Index{own.set} * problem.bar_count()};
    reach_ = 0;
    return true;
  }

  /// The tile of points at a turn below `turns`. A window has fewer than 2^16 tiles.
  __device__ __forceinline__ int point_tile(const PairLaunch& launch, int turn) const {
    return first_ +
           static_cast<int>(static_cast<unsigned>(turn * launch.lists.shares + share_ + 1) * step_ % tiles_);
  }

  /// The row's limit against a tile whose points err by at most `error`; -inf where there is no row.
  __device__ __forceinline__ float limit(const PairLaunch& launch, int tile, double error) {
    // Without values a reach depends on the tile only at distance 0, and an old one is still safe.
    const bool known = reach_ > 0 && launch.problem.goal <= PairGoal::hausdorff;
    if (!known) reach_ = has_row ? Policy{launch.problem}.reach(seeker, launch.points.balls[tile]) : -1;
    return score_limit(reach_ * unit, Policy{launch.problem}.sign(), bound, error);
  }

  /// For a whole warp. A lane that is `due` has its row's scores, 16-byte aligned, and their limit `highest`.
  /// `errors` are the tile's points', or null. The least score goes first: it leaves the fewest others
  /// standing.
  __device__ __forceinline__ void sift(const PairLaunch& launch, int tile, bool due, const float* scores,
                                       float highest, const float* errors) {
    static_assert(PairTuning::tile == 128);
    const Policy policy{launch.problem};
    const PairTile points = launch.points.tiles[tile];
    std::uint64_t low = 0, high = 0;
    int next = -1;
    if (due) {
      float least = highest;
      low = survivors(scores, 0, points.count, highest, least, next);
      high = survivors(scores, 64, points.count, highest, least, next);
    }
    // The vote keeps the lanes together through the long part.
    while (__any_sync(all_lanes, next >= 0)) {
      Index point = -1;
      while (next >= 0 && point < 0) {
        const auto candidate = static_cast<Index>(launch.points.order[points.first + next]);
        const double reach = policy.reach(seeker, policy.ball_of(candidate));
        if (scores[next] <=
            score_limit(reach * unit, policy.sign(), bound, errors != nullptr ? errors[next] : 0)) {
          point = candidate;
        }
        low &= next < 64 ? ~(1ULL << next) : ~0ULL;
        high &= next < 64 ? ~0ULL : ~(1ULL << (next - 64));
        next = low != 0    ? __ffsll(static_cast<long long>(low)) - 1
               : high != 0 ? 63 + __ffsll(static_cast<long long>(high))
                           : -1;
      }
      __syncwarp();
      if (point < 0) continue;
      ++rechecked_;
      const double square =
          PairDevice::squared_distance(launch.problem.rows, seeker.row, launch.problem.points, point);
      if (policy.keep(seeker, point, square)) reach_ = 0;
    }
  }

  /// For a whole warp, once there are no more tasks.
  __device__ __forceinline__ void report(const PairLaunch& launch) const {
    const unsigned long long total = warp_sum<1, warp_size, unsigned long long>(rechecked_);
    if (lane_index() == 0 && total > 0) atomicAdd(launch.rechecked, total);
  }

  int row_tile, group, turns;
  bool has_row;
  Seeker seeker;
  // The filter's, for the task:
  RowBound bound;
  double unit;

 private:
  /// A bit for each of the 64 scores from `first` that is within the limit.
  __device__ __forceinline__ static std::uint64_t survivors(const float* scores, int first, int count,
                                                            float highest, float& least, int& lowest) {
    std::uint64_t bits = 0;
#pragma unroll
    for (int j = 0; j < 64; j += 4) {
      const float4 quad = *reinterpret_cast<const float4*>(scores + first + j);
      const float four[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const bool within = first + j + k < count && four[k] <= highest;
        bits |= std::uint64_t{within} << (j + k);
        const bool lower = within && (lowest < 0 || four[k] < least);
        lowest = lower ? first + j + k : lowest;
        least = lower ? four[k] : least;
      }
    }
    return bits;
  }

  int share_, first_, tiles_, step_;
  double reach_;
  unsigned rechecked_ = 0;
};

}  // namespace fusefit::kernels::cuda
