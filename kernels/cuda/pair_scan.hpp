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

/// One launch. A task is a tile of rows against its share of the tiles of its points within a window.
struct PairLaunch {
  PairProblem problem;
  TiledRows rows, points;
  Meeting meeting;
  int window, window_tiles;  ///< the window's first tile counts from the first that a row could meet
  int thinning;              ///< a task takes one in so many of its tiles
  SharedLists lists;
  unsigned long long *next_task, *rechecked;
};

class PairScan {
 public:
  /// It starts with empty lists.
  PairScan(CudaBackend& backend, const PairReduction& operation);

  /// Adds to the lists of the rows that have tiles what they find in one of every `thinning` tiles of points.
  void run(int thinning = 1);
  /// Waits, and returns how many pairs all runs have worked out in f64.
  Index rechecked() const { return static_cast<Index>(rechecked_.download()[0]); }

  PairTiles& rows() { return own_rows_ ? *own_rows_ : points; }

  // For the filters, within a run:

  /// The blocks of every launch; they take tasks as they come free.
  int blocks() const { return blocks_; }
  /// Calls `start` for each window of points; a tile of them has `tile_bytes`.
  void for_each_launch(Meeting meeting, Index tile_bytes,
                       const std::function<void(const PairLaunch&)>& start);
  /// Gives every share the limits that all have found so far.
  void merge_shares() { spread_lists(/*merges=*/true); }

  CudaBackend& backend;
  const PairReduction& operation;
  const Clusters clusters;
  PairTiles points;

 private:
  void spread_lists(bool merges);

  std::unique_ptr<PairTiles> own_rows_;
  int most_group_tiles_ = 0, blocks_ = 0, thinning_ = 1;
  SharedLists lists_ = {};
  Buffer<unsigned long long> next_task_, rechecked_;
};

void scan_dense_pairs(PairScan& scan);
void scan_sparse_pairs(PairScan& scan);
/// Runs a scan for PairGoal::hausdorff, and raises the bars.
void scan_for_hausdorff(PairScan& scan);

}  // namespace fusefit::kernels::cuda
