// Every constant that decides speed and not results beyond rounding. All are reasoned from register, shared
// memory and issue budgets of the A100 and H100; none has been timed on a card.
#pragma once

#include <algorithm>
#include <cstddef>

#include "cuda/cuda_backend.hpp"

namespace fusefit::kernels::cuda {

constexpr int warp_size = 32;

/// How many of `most` places exist when `remaining` are left.
FUSEFIT_PORTABLE int at_most(int most, Index remaining) {
  return static_cast<int>(std::min<Index>(most, remaining));
}

/// A block's tile of a product of matrices of T, cut into one tile a warp.
template <class T, int Rows, int Columns, int WarpRows, int WarpColumns, int Residents = 1>
struct TileShape {
  static constexpr int rows = Rows, columns = Columns, warp_rows = WarpRows, warp_columns = WarpColumns;
  static constexpr int warps = rows / warp_rows * (columns / warp_columns), threads = warps * warp_size;
  static constexpr int slab = 128 / sizeof(T);  ///< depth of one pipeline stage: a 128-byte line a row
  static constexpr int residents = Residents;   ///< blocks a multiprocessor that the registers must allow
};

/// Points against points. A warp owns whole rows, so that it reduces them without a barrier.
using PointTile = TileShape<float, 128, 64, 32, 64>;
/// Layers. Twice the warps shorten the path through a small batch and through AdamW.
using LayerTile = TileShape<float, 128, 64, 32, 32, 2>;
/// Layers in bf16. One block multiplies while the other moves its results.
using Bf16LayerTile = TileShape<Bfloat16, 128, 128, 32, 64, 2>;

struct StreamTuning {
  static constexpr int threads = 256;
  static constexpr int residents = 8;  ///< a grid-stride loop gets this many blocks a multiprocessor
};

/// The blocks of a grid-stride loop over the work of `threads`.
inline int strided_blocks(const Gpu& gpu, Index threads) {
  return static_cast<int>(std::min<Index>(ceil_div<Index>(threads, StreamTuning::threads),
                                          gpu.multiprocessors * StreamTuning::residents));
}

struct FusedTuning {
  static constexpr int threads = 512;     ///< 16 warps: one 16 x 16 patch each of 64 rows by 64 units
  static constexpr int least_lines = 32;  ///< layers that leave room for fewer run one by one
  static constexpr int most_lines = 256;  ///< narrow networks need tall tiles to cover their barriers
  /// A backward tile has 64 lines of f32 or 128 of bf16, until the GPU is full. Shorter ones would spread a
  /// batch further, but each costs a pass over all of the gradient's sums.
  static constexpr int usual_column_bytes = 256;
  static constexpr int waves = 4;  ///< of blocks in a launch of many members, which bounds their parts
  static constexpr int steps_a_launch = 256;
};

struct RowwiseTuning {
  static constexpr int threads = 256;
  static constexpr Index most_rows = 8;
  /// One multiprocessor reads this many in about the time that a layer's two launches would take.
  static constexpr Index weights_a_layer = 48 << 10;
  static constexpr Index most_forced_rows = 1 << 24;
  static constexpr int most_members = 65535;
};

struct LayerTuning {
  static constexpr std::size_t chunk_bytes = std::size_t{256} << 20;  ///< of activations and deltas
  static constexpr Index chunk_rows_a_multiprocessor = 512;
  static constexpr Index least_split_depth = 128;
  static constexpr int wide_outputs = 128;  ///< the most for which an f32 first layer keeps off cuBLAS
  /// Past this many terms, cuBLAS's faster product repays the trip of its f32 sums through memory.
  static constexpr int most_tiled_depth = 512;
  static constexpr int delta_threads = 512, delta_residents = 2;
  static constexpr int loss_team = 8, loss_residents = 4;
};

struct SparseTuning {
  static constexpr int forward_threads = 128, gradient_threads = 256;
  static constexpr int band_bytes = 64 << 10;
  static constexpr int residents = 3;
};

struct ReduceTuning {
  static constexpr int threads = 128, residents = 6;
  static constexpr int bytes_in_flight = 136;  ///< a thread: the 132 parts of an H100 take four waits
};

struct PointTuning {
  /// Blocks a multiprocessor that its shared memory holds, and that the registers must therefore allow.
  static constexpr int residents(int architecture) {
    return architecture >= 90 ? 3 : architecture == 80 ? 2 : 1;
  }
#ifdef __CUDA_ARCH__
  static constexpr int compiled_for = __CUDA_ARCH__ / 10;
#else
  static constexpr int compiled_for = 0;
#endif

  static constexpr int waves = 2;  ///< of blocks: more even out the last one, but start more lists afresh
  static constexpr int least_share_tiles = 2;  ///< column tiles that make a block of its own worth while
  static constexpr int pooled_run = 16;        ///< centres a lane: 64 loads in flight
};

}  // namespace fusefit::kernels::cuda
