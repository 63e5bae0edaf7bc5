// The constants of the kernels on design matrices, on the terms of tuning.hpp.
#pragma once

#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {

template <class T>
using FeatureTile = TileShape<T, 128, 64, 32, 32>;
template <class T>
using GramTile = TileShape<T, 128, 128, 32, 64, sizeof(T) == 2 ? 2 : 1>;
template <class T>
using ThinTile = TileShape<T, 16, 128, 16, 32>;

struct DesignTuning {
  static constexpr Index chunk_bytes = Index{256} << 20;      ///< of a panel, and of split points
  static constexpr Index chunk_rows_a_multiprocessor = 2048;  ///< whole waves of split_product's blocks
  static constexpr Index gram_blocks = 6;  ///< a multiprocessor, before rows are no longer shared out
  static constexpr Index least_slice_rows = 256;
  /// A fused Gram matrix makes each feature once for every 128 columns. Past these sizes that costs more than
  /// a panel's trip through memory.
  static constexpr Index most_fused_order = 256, most_fused_inputs = 16;
};

struct SplitTuning {
  static constexpr int threads = 256;
  static constexpr int most_inputs = 128;  ///< a warp's lines then take 128 registers a lane
  static constexpr int few_inputs = 64;  ///< half as many leave room for a second block, or for wgmma's sums
  static constexpr Index waves = 4;
};

}  // namespace fusefit::kernels::cuda
