// The exact half of a pair reduction. A thread owns one row of a task, with its list, and gives the filter
// the row's limit against each tile. Pairs within it join the row's queue, in L2. A sifting passes them
// through each pair's own limit, and works out what is left in f64, 32 pairs of a warp at once.
//
// A sifting is a chain of trips to memory that stalls the block, so it is put off until the rows have met a
// few times as many points as at the last one. All warps then sift at once. Meanwhile the limits grow stale,
// which lets a few more pairs into the queues and changes no result.
#pragma once

#include "cuda/pair_task.cuh"

namespace fusefit::kernels::cuda {

/// For a block of so many threads.
template <int Threads>
class PairSieve {
 public:
  /// What a row needs at most once a tile. Its odd number of 8-byte words keeps rows off each other's banks.
  struct Row {
    Seeker seeker;
    RowBound bound;
    double unit;
    ReachCone cone;
    unsigned long long rechecked;
  };
  static_assert(sizeof(Row) % 16 == 8);

  /// In shared memory, since the filter needs nearly all the registers.
  struct Shared {
    Row rows[Threads];
    int lengths[Threads];  ///< of the queues
    int mailbox;
  };

  __device__ __forceinline__ PairSieve(const PairLaunch& launch, PairTask& task, Shared& shared)
      : launch_(launch), task_(task), shared_(shared) {
    own().rechecked = 0;
    shared_.lengths[thread_index()] = 0;
    __syncwarp();
  }

  /// At the start of a task. The filter's coordinates are the points' times `unit`.
  __device__ __forceinline__ void start(const RowBound& bound, double unit) {
    own().seeker = task_.seeker;
    own().bound = bound;
    own().unit = unit;
    widest_error_ = 0;
    plan_sifting();
    renew_cone();
  }

  /// Before limit(), while registers are free: a row without a cone asks the policy about each tile.
  __device__ __forceinline__ void approach_tile() {
    if (has_cone_) return;
    own().cone = {.room = policy().reach(own().seeker, launch_.points.ball(task_.walk.tile()))};
  }

  /// The highest score that matters to the row in the present tile; -inf where there is no row.
  __device__ __forceinline__ float limit(const TileSummary& tile) {
    widest_error_ = fmaxf(widest_error_, tile.error);
    return limit_at(own().cone.reach(tile.centre, tile.radius), tile.error);
  }

  /// Queues a point of the present tile for the row of any thread of the warp.
  __device__ __forceinline__ void add(int thread, float score, int column) const {
    const int place = atomicAdd(shared_.lengths + thread, 1);
    entry(thread, place) = {score, task_.walk.place * PairTuning::tile + column};
  }

  /// For a whole warp, after each tile; it moves the task on to the next. error_of(tile, column) is a point's
  /// error.
  template <class ErrorOf>
  __device__ __forceinline__ void leave_tile(bool added, const ErrorOf& error_of) {
    bool crowded = false;
    if (added) {
      __syncwarp();
      crowded = __any_sync(all_lanes, shared_.lengths[thread_index()] > PairTuning::crowd);
      __syncwarp();
    }
    const bool planned = task_.walk.rehearsing() || task_.walk.turn + 1 == next_sifting_;
    task_.walk.advance();
    if (planned) plan_sifting();
    if (planned || crowded) sift(error_of);
  }

  /// For a whole warp, once there are no more tasks.
  __device__ __forceinline__ void report() const {
    const unsigned long long total = warp_sum(own().rechecked);
    if (lane_index() == 0 && total > 0) atomicAdd(&launch_.counters->rechecked, total);
  }

 private:
  __device__ __forceinline__ Row& own() const { return shared_.rows[thread_index()]; }
  __device__ __forceinline__ Policy policy() const { return {launch_.problem}; }

  __device__ __forceinline__ Candidate& entry(int thread, int place) const {
    return launch_.queues[(Index{blockIdx.x} * PairTuning::queue_length + place) * Threads + thread];
  }

  __device__ __forceinline__ float limit_at(double reach, float error) const {
    return score_limit(reach * own().unit, policy().sign(), own().bound, error);
  }

  /// After `met` tiles in random order, each further one has places / met points that enter a list.
  __device__ __forceinline__ void plan_sifting() {
    const int turn = std::max(task_.walk.turn, 0), met = std::max(launch_.met + turn, 1);
    next_sifting_ = std::min(turn + std::max(static_cast<int>(met * launch_.delay), 1), task_.walk.turns);
  }

  __device__ __forceinline__ void renew_cone() {
    own().cone = {.room = Policy::out_of_reach};
    has_cone_ = !task_.has_row || policy().find_cone(own().seeker, own().cone);
  }

  /// A limit for all the row's queue, which spares looking its points up.
  __device__ __forceinline__ float common_limit() const {
    if (launch_.problem.goal > PairGoal::diameter) return HUGE_VALF;
    return limit_at(policy().reach(own().seeker, {}), widest_error_);
  }

  /// Moves the least score to the front: it leaves the fewest others standing.
  __device__ __forceinline__ void bring_least_forward(int length) const {
    const Candidate front = entry(thread_index(), 0);
    Candidate least = front;
    int found = 0;
#pragma unroll 4
    for (int place = 1; place < length; ++place) {
      const Candidate other = entry(thread_index(), place);
      found = other.score < least.score ? place : found;
      least = other.score < least.score ? other : least;
    }
    entry(thread_index(), found) = front;
    entry(thread_index(), 0) = least;
  }

  /// The candidate's point, or -1 if it is beyond its own limit.
  template <class ErrorOf>
  __device__ __forceinline__ Index point_within_reach(const Candidate& candidate,
                                                      const ErrorOf& error_of) const {
    const int number = task_.walk.first + candidate.slot / PairTuning::tile;
    const int column = candidate.slot % PairTuning::tile;
    const PairTile tile = launch_.points.tile(number);
    if (column >= tile.count) return -1;
    const float error = error_of(number, column);
    const Index point = launch_.points.index(tile.first + column);
    const double reach = policy().reach(own().seeker, policy().ball_of(point));
    return candidate.score <= limit_at(reach, error) ? point : -1;
  }

  /// Returns whether the pair changed a list or a bar.
  __device__ __forceinline__ bool recheck(Index point) const {
    const PairProblem& problem = launch_.problem;
    const Seeker& seeker = own().seeker;
    ++own().rechecked;
    return policy().keep(seeker, point,
                         PairDevice::squared_distance(problem.rows, seeker.row, problem.points, point));
  }

  template <class ErrorOf>
  __device__ __forceinline__ void sift(const ErrorOf& error_of) {
    const int length = shared_.lengths[thread_index()];
    shared_.lengths[thread_index()] = 0;
    if (length > 1) bring_least_forward(length);
    // The vote keeps the lanes together through the long part.
    for (int next = 0, in_vain = 0; __any_sync(all_lanes, next < length);) {
      const float highest = next < length ? common_limit() : 0;
      Index point = -1;
      for (; next < length && point < 0; ++next) {
        const Candidate candidate = entry(thread_index(), next);
        if (candidate.score <= highest) point = point_within_reach(candidate, error_of);
      }
      __syncwarp();
      in_vain += point >= 0 && !recheck(point);
      if (launch_.patience > 0 && warp_sum(in_vain) > launch_.patience * warp_size) {
        if (lane_index() == 0) atomicMax(&launch_.counters->abandoned, 1);
        task_.has_row = false;
        break;
      }
    }
    renew_cone();
    __syncwarp();
  }

  const PairLaunch& launch_;
  PairTask& task_;
  Shared& shared_;
  bool has_cone_;
  float widest_error_;
  int next_sifting_;  ///< comes after so many turns
};

}  // namespace fusefit::kernels::cuda
