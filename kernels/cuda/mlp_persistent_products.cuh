// The products of the persistent kernels, by mma.sync or by wgmma. All else is common to the two.
//
// Each gives: the warps that must take rows together; publish(), a barrier after which products may read what
// the block has written; multiply(), for a warp's own rows; and the sums over all the block's rows, of which
// each warp of a team of four owns a part.
#pragma once

#include "cuda/mlp_persistent.hpp"
#include "cuda/swizzled_tile.cuh"

namespace fusefit::kernels::cuda {

constexpr int padded_outputs = PersistentTuning::outputs, team_warps = PersistentTuning::team_warps;

/// A warp's rows of a panel of activations or deltas, as the left operand of a product.
template <class T, int Rows, int Columns>
struct Signal {
  FragmentOf<T> patches[Rows / patch][Columns / patch];

  /// Calls visit(fragment, i, j) for each patch.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Rows / patch; ++i) {
#pragma unroll
      for (int j = 0; j < Columns / patch; ++j) visit(patches[i][j], i, j);
    }
  }

  __device__ __forceinline__ void read(SwizzledTile<T, Columns> tile) {
    for_each([&](FragmentOf<T>& each, int i, int j) {
      each = tile.template read<Depth::across>(i * patch, j * patch);
    });
  }
  __device__ __forceinline__ void write(SwizzledTile<T, Columns> tile) {
    for_each([&](FragmentOf<T>& each, int i, int j) { tile.write(i * patch, j * patch, each); });
  }

  /// Sets the columns of `tile`, from `first` on, to word(pair of sums, word of `values(row, column)`).
  template <int Part, class Values, class Word>
  __device__ __forceinline__ void set(WarpTile<Rows, Part, T>& tile, int first, Values values, Word word) {
#pragma unroll
    for (int i = 0; i < Rows / patch; ++i) {
#pragma unroll
      for (int j = 0; j < Part / patch; ++j) {
        const FragmentOf<T> given = values(i * patch, first + j * patch);
#pragma unroll
        for (int w = 0; w < 4; ++w) {
          patches[i][first / patch + j].words[w] =
              word(tile.pair(2 * i + w % 2, 2 * j + w / 2), given.words[w]);
        }
      }
    }
  }
  /// The same with word(first sum, second sum).
  template <int Part, class Word>
  __device__ __forceinline__ void set(WarpTile<Rows, Part, T>& tile, int first, Word word) {
    set(
        tile, first, [](int, int) { return FragmentOf<T>{}; },
        [&](float2 sums, std::uint32_t) { return word(sums.x, sums.y); });
  }
};

template <class T>
constexpr std::uint32_t pair_of_ones = std::is_same_v<T, Bfloat16> ? 0x3F803F80 : 0x3C003C00;

__device__ __forceinline__ int warp_in_team() { return warp_index() % team_warps; }

/// A warp's part of the gradient of some weights, over one tile of rows, with that of their biases.
template <class Part>
struct TileGradient {
  Part weights;
  /// A product with ones in one column and zeros in the others leaves its 16 sums in that column alone, so
  /// the biases of all of a warp's parts can share these registers.
  float biases[1][4] = {};
};

/// The column that the sums for the biases go to.
struct BiasColumn {
  int column;
  std::byte* selectors;  ///< for wgmma: 8 x 16 tiles, where tile c has ones in its line c
  bool wanted;           ///< if not, the column may get anything
};

template <class T, int Panel, int WarpRows>
struct WarpProducts {
  using Operand = T;
  static constexpr int panel = Panel, warp_rows = WarpRows, warps_together = 1;
  /// A panel is made in parts of so many columns, which leave registers for the gradient.
  static constexpr int part(bool backward) { return backward ? 32 : std::min(Panel, 64); }

  __device__ __forceinline__ static bool compiled() { return true; }
  __device__ __forceinline__ static void publish() { __syncthreads(); }

  /// Adds the columns from `first` of left weights, or of left weights^T for Depth::across.
  template <Depth Way, int Rows, int Columns, int Terms, class Tile>
  __device__ __forceinline__ static void multiply(WarpTile<Rows, Columns, T>& tile,
                                                  const Signal<T, Rows, Terms>& left, Tile weights,
                                                  int first) {
#pragma unroll
    for (int k = 0; k < Terms / patch; ++k) {
#pragma unroll
      for (int j = 0; j < Columns / patch; ++j) {
        constexpr bool down = Way == Depth::down;
        const int term = patch * k, line = first + patch * j;
        const auto right = weights.template read<Way, true>(down ? term : line, down ? line : term);
#pragma unroll
        for (int i = 0; i < Rows / patch; ++i) {
          left.patches[i][k].multiply(tile.sums[i][2 * j], right, 0);
          left.patches[i][k].multiply(tile.sums[i][2 * j + 1], right, 1);
        }
      }
    }
  }

  /// Quarters of a square read the least shared memory. Two warps with the same lines start at different
  /// patches, if there are two, and each sums the biases of its first.
  using SquarePart = WarpTile<Panel / 2, Panel / 2, T>;
  __device__ __forceinline__ static int2 corner_in_square() {
    const int side = warp_in_team() % 2;
    return {warp_in_team() / 2 * (Panel / 2) + side * (Panel / 4 / patch * patch), side * (Panel / 2)};
  }

  /// A warp's part of lefts^T rights, whose patch (i, j) is at the lines corner.x ^ 16 i and corner.y + 16 j.
  /// The biases are those of whichever side is the deltas.
  template <class Part, bool LeftDeltas, class Left, class Right>
  __device__ __forceinline__ static TileGradient<Part> gradient(int2 corner, Left lefts, Right rights,
                                                                int rows, BiasColumn target) {
    constexpr int down = Part::lane_rows / 2, across = Part::lane_pairs / 2;
    struct Operands {
      FragmentOf<T> left[down], right[across];
    };
    const auto read = [&](int row) {
      Operands operands;
#pragma unroll
      for (int i = 0; i < down; ++i)
        operands.left[i] = lefts.template read<Depth::down>(row, corner.x ^ patch * i);
#pragma unroll
      for (int j = 0; j < across; ++j)
        operands.right[j] = rights.template read<Depth::down, true>(row, corner.y + patch * j);
      return operands;
    };
    TileGradient<Part> sums;
    const std::uint32_t selector = lane_row() == target.column ? pair_of_ones<T> : 0;
    const auto add = [&](const Operands& operands) {
#pragma unroll
      for (int j = 0; j < 2 * across; ++j) {
#pragma unroll
        for (int i = 0; i < down; ++i)
          operands.left[i].multiply(sums.weights.sums[i][j], operands.right[j / 2], j % 2);
      }
      mma_16<T>(sums.biases[0], LeftDeltas ? operands.left[0].words : operands.right[0].words,
                {selector, selector});
    };
    if constexpr (WarpRows == patch) {
#pragma unroll 1
      for (int row = 0; row < rows; row += patch) add(read(row));
    } else {
      // This may be the only warp of its scheduler with work, so it reads a step ahead.
      Operands even = read(0);
#pragma unroll 1
      for (int row = 2 * patch; row <= rows; row += 2 * patch) {
        const Operands odd = read(row - patch);
        add(even);
        if (row < rows) even = read(row);
        add(odd);
      }
    }
    return sums;
  }
};

template <class T, int WarpRows>
struct GroupProducts {
  using Operand = T;
  static constexpr int panel = 64, warp_rows = WarpRows, warps_together = team_warps;
  static constexpr int part(bool /*backward*/) { return panel; }

  __device__ __forceinline__ static bool compiled() { return on_hopper(); }
  __device__ __forceinline__ static void publish() {
    fence_shared_for_groups();
    __syncthreads();
  }

  template <Depth Way, int Rows, int Columns, int Terms, class Tile>
  __device__ __forceinline__ static void multiply(WarpTile<Rows, Columns, T>& tile,
                                                  Signal<T, Rows, Terms>& left, Tile weights, int /*first*/) {
    group_fence(tile.sums, left.patches);
#pragma unroll
    for (int k = 0; k < Terms / patch; ++k) {
#pragma unroll
      for (int i = 0; i < Rows / patch; ++i) {
        group_mma<T, Way == Depth::down>(tile.sums[i], left.patches[i][k].words,
                                         weights.template descriptor<Way>(patch * k));
      }
    }
    group_commit();
    group_wait<0>(tile.sums);
  }

  using SquarePart = WarpTile<patch, panel, T>;
  __device__ __forceinline__ static int2 corner_in_square() { return {patch * warp_in_team(), 0}; }

  /// `rows` is a multiple of the team's.
  template <class Part, bool LeftDeltas, class Left, class Right>
  __device__ __forceinline__ static TileGradient<Part> gradient(int2 /*corner*/, Left lefts, Right rights,
                                                                int rows, BiasColumn target) {
    constexpr int team_rows = team_warps * WarpRows;
    const auto selector = SwizzledTile<T, patch>{target.selectors}.from(8 * target.column);
    TileGradient<Part> sums;
    const auto add_rows = [&](auto with_biases) {
#pragma unroll 1
      for (int first = 0; first < rows; first += team_rows) {
        group_fence(sums.weights.sums, sums.biases);
#pragma unroll
        for (int row = 0; row < team_rows; row += patch) {
          const std::uint64_t left = lefts.from(first).template descriptor<Depth::down>(row);
          const std::uint64_t right = rights.from(first).template descriptor<Depth::down>(row);
          group_mma_shared<T, true, true>(sums.weights.sums[0], left, right);
          // A descriptor repeats a narrow tile's lines, so each warp gets the sums of all 16.
          if constexpr (with_biases) {
            group_mma_shared<T, true, false>(sums.biases, LeftDeltas ? left : right,
                                             selector.template descriptor<Depth::across>(0));
          }
        }
        group_commit();
        group_wait<0>(sums.weights.sums, sums.biases);
      }
    };
    target.wanted ? add_rows(std::true_type{}) : add_rows(std::false_type{});
    return sums;
  }
};

/// Calls use(Products{}) for the products of a plan.
template <bool Backward, class Use>
void with_products(const PersistentPlan& plan, Use use) {
  const auto with_operand = [&]<class T>(T /*operand*/) {
    if constexpr (Backward) {
      if (plan.warp_rows == 16)
        return plan.wgmma ? use(GroupProducts<T, 16>{}) : use(WarpProducts<T, 64, 16>{});
    } else {
      if (plan.panel == 128) return use(WarpProducts<T, 128, 32>{});
    }
    if (plan.panel == 32) return use(WarpProducts<T, 32, 32>{});
    return plan.wgmma ? use(GroupProducts<T, 32>{}) : use(WarpProducts<T, 64, 32>{});
  };
  plan.operands == Element::bf16 ? with_operand(Bfloat16{}) : with_operand(Float16{});
}

}  // namespace fusefit::kernels::cuda
