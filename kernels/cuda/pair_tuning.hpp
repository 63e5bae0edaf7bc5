// The constants that decide the speed of pair reductions, and never a result.
#pragma once

#include "common/portable.hpp"

namespace fusefit::kernels::cuda {

struct PairTuning {
  static constexpr int tile = 128;  ///< rows or points; a scan has a thread a row
  /// Tiles of rows a multiprocessor: one multiplies while the other takes its maxima.
  static constexpr int residents = 2;

  // The filter on mma.sync: a block a tile of rows.
  static constexpr int warp_slab_steps = 4, warp_stages = 3;  ///< a stage holds this many steps of 16 terms

  // The filter on wgmma: a block has two groups of warps, each with a tile of rows.
  static constexpr int warp_groups = 2;
  static constexpr int group_slab_steps = 8, group_stages = 5;
  /// A group lets the other start when it has this many steps left to issue, so that no gap opens.
  static constexpr int handover_steps = 2;

  // The sieve.
  static constexpr float longest_delay = 3;  ///< of a sifting, as a multiple of the tiles met before
  static constexpr int crowd = 48;           ///< a longer queue is sifted at once
  static constexpr int queue_length = crowd + tile;

  // Tasks and launches.
  static constexpr Index window_bytes_a_multiprocessor = 128 << 10;  ///< of points, which then stay in L2
  static constexpr int least_task_tiles = 64;  ///< of a window: every task ends with a sifting
  static constexpr int start_tiles = 32;       ///< whose products take as long as a share's first siftings
  static constexpr int merges_a_tile = 4;      ///< shares whose lists are merged in the time of one tile

  // Small calls.
  static constexpr double most_trial_terms = 0x1p36;  ///< rows x points x columns
  static constexpr int patience = 2;                  ///< of a trial, and one more for each place of a list
  static constexpr Index least_to_cluster = 256;

  /// A Hausdorff distance first meets one tile of points in so many, and then one in so many.
  static constexpr int thinnings[] = {32, 4};
};

}  // namespace fusefit::kernels::cuda
