// What the dense and the sparse scan of a pair reduction share on the host.
#pragma once

#include <functional>

#include "cuda/pair_tiles.hpp"

namespace fusefit::kernels::cuda {

/// The points that a row meets in one launch.
enum class Meeting { own_group, earlier_groups, later_groups };

/// The lists of the shares after the first, by the tiles and slots of the rows.
struct SharedLists {
  Match* data;
  int shares;  ///< the first included

  FUSEFIT_PORTABLE Match* of(const TiledRows& rows, int places, int share, int tile, int slot) const {
    return data + ((Index{share - 1} * rows.tile_count + tile) * rows.tallest + slot) * places;
  }
};

/// A pair that the filter could not rule out, in its row's queue.
struct alignas(8) Candidate {
  float score;
  int slot;  ///< counts from the task's first tile of points
};

/// What a row's limit needs of a tile of points.
struct TileSummary {
  double centre, radius;  ///< of its values, where they are single numbers
  float error;            ///< the largest of its points'
};

FUSEFIT_PORTABLE TileSummary summary_of(const TiledRows& points, const Matrix<const double>& values, int tile,
                                        float error) {
  if (values.columns != 1) return {0, 0, error};
  return {*points.balls[tile].centre, points.balls[tile].radius, error};
}

struct PairCounters {
  unsigned long long claims, rechecked;
  int abandoned;  ///< whether a trial ran out of patience, or met a number that is not finite
};

/// One launch. A task is a band of rows against its share of the tiles of its points within a window.
struct PairLaunch {
  PairProblem problem;
  TiledRows rows, points;
  Meeting meeting;
  int window, window_tiles;  ///< the window's first tile counts from the first that a row could meet
  int thinning;              ///< a task takes one in so many of its tiles
  SharedLists lists;
  bool clears;     ///< whether tasks start by emptying their lists
  bool rehearses;  ///< whether they first take only the best few pairs of a tile, to get a limit for the rest
  int met;         ///< about how many tiles each has met in earlier launches
  float delay;     ///< of a sifting, as a multiple of the tiles met before
  int patience;    ///< rechecks in vain a row, within one sifting, that abandon a trial; 0 in other scans
  Candidate* queues;
  PairCounters* counters;
  unsigned long long earlier_claims;
};

enum class PairFilter { sparse, mma, wgmma };

class PairScan {
 public:
  /// A trial seeks no clusters, needs no magnitude, and is abandoned where the filter proves weak.
  PairScan(CudaBackend& backend, const PairReduction& operation, bool trial);

  /// Adds to the lists of the rows that have tiles what they find in one of every `thinning` tiles of points.
  /// The first run takes all rows, and starts from empty lists.
  void run(int thinning = 1);
  /// Waits for all runs.
  PairCounters outcome() const { return counters_.download()[0]; }

  PairTiles& rows() { return own_rows_ ? *own_rows_ : points; }
  PairCounters* counters() const { return raw(counters_.data()); }

  // For the filters, within a run:

  /// The blocks of every launch; they take tasks as they come free.
  int blocks() const { return blocks_; }
  /// Calls `start` for each window of points; a tile of them has `tile_bytes`.
  void for_each_launch(Meeting meeting, Index tile_bytes,
                       const std::function<void(const PairLaunch&)>& start);
  /// Gives every share the limits that all have found so far.
  void pool_shares() { spread_lists(/*merges=*/true, /*refills=*/true); }

  CudaBackend& backend;
  const PairReduction& operation;
  const PairFilter filter;
  const Clusters clusters;
  PairTiles points;

 private:
  int choose_shares(int resident_blocks, int tiles);
  void spread_lists(bool merges, bool refills);

  std::unique_ptr<PairTiles> own_rows_;
  Buffer<PairCounters> counters_;
  int most_group_tiles_ = 0, blocks_ = 0;
  PairLaunch plan_;  ///< of the next launch
};

void scan_dense_pairs(PairScan& scan);
void scan_sparse_pairs(PairScan& scan);
/// Runs a scan for PairGoal::hausdorff, and raises the bars.
void scan_for_hausdorff(PairScan& scan);

}  // namespace fusefit::kernels::cuda
