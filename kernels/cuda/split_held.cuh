// What the two kernels of a split product share: the lines that a warp holds, and the store of its sums.
#pragma once

#include "cuda/design_entries.cuh"
#include "cuda/warp_tile.cuh"

namespace fusefit::kernels::cuda {

constexpr int warp_held_lines = 2 * patch,
              block_held_lines = SplitTuning::threads / warp_size * warp_held_lines;
static_assert(SplitLines::group == patch);

using Half = FragmentOf<Float16>;
/// A step's held lines by its streamed lines, or by 16 outputs.
using Step = WarpTile<warp_held_lines, patch>;

__device__ __forceinline__ Index first_held_line() {
  return Index{blockIdx.x} * block_held_lines + warp_index() * warp_held_lines;
}

/// A lane's rows of a fragment are neighbouring lines, so that it can store them as a pair.
__device__ __forceinline__ Index held_line(int r) {
  return first_held_line() + r / 2 * patch + 2 * lane_row() + r % 2;
}

/// A warp's lines, as two patches of left operands.
template <bool Rough, int MostDepth>
struct HeldLines {
  static constexpr int fragments = MostDepth / Half::depth;

  int depth;
  Half high[2][fragments], low[2][fragments];
  float units[Step::lane_rows], offsets[Step::lane_rows];

  __device__ __forceinline__ explicit HeldLines(const SplitLines& lines) : depth(lines.depth()) {
    unrolled<Step::lane_rows>([&](int r) {
      const Index own = std::min(held_line(r), lines.halves.rows - 1);
      units[r] = raw(lines.terms.data)[own];
      offsets[r] = raw(lines.terms.data)[lines.terms.stride + own];
      const auto* words = reinterpret_cast<const std::uint32_t*>(raw(lines.halves.data) +
                                                                 own * lines.halves.stride + lane_column());
      unrolled<2 * fragments>([&](int eighth) {
        const int word = eighth % 2 * 2 + r % 2;
        high[r / 2][eighth / 2].words[word] = has(eighth / 2) ? words[4 * eighth] : 0;
        low[r / 2][eighth / 2].words[word] = !Rough && has(eighth / 2) ? words[4 * eighth + depth / 2] : 0;
      });
    });
  }

  __device__ __forceinline__ bool has(int fragment) const {
    const int first_term = fragment * Half::depth / SplitLines::depth_step * SplitLines::depth_step;
    return first_term == 0 || first_term < depth;
  }

  /// z for a lane's row and two streamed lines, from the sums of the large and of the small products.
  __device__ __forceinline__ float2 preactivate(int r, float2 large, float2 small, float2 unit,
                                                float2 offset) const {
    constexpr float scale = 1 / SplitLines::low_scale;
    return make_float2(fmaf(fmaf(small.x, scale, large.x), units[r] * unit.x, offsets[r] + offset.x),
                       fmaf(fmaf(small.y, scale, large.y), units[r] * unit.y, offsets[r] + offset.y));
  }
};

__device__ __forceinline__ void store_period(const SplitProduct& product, Step& sums, Index period,
                                             int outputs) {
  if (!product.folds && outputs == 1) {
    unrolled<Step::lane_rows>([&](int r) {
      sums.at(r, 0, 0) =
          warp_sum<1, 4>((sums.at(r, 0, 0) + sums.at(r, 0, 1)) + (sums.at(r, 1, 0) + sums.at(r, 1, 1)));
    });
  }
  const Index first_row =
      product.folds ? period * patch : period * product.coefficients.rows + blockIdx.z * patch;
  const int rows = product.folds ? at_most(patch, product.target.rows - first_row) : outputs;
  with_panel_type<float>(product.target, [&](auto target) {
    unrolled<8>([&](int i) {
      const int r = i / 4 * 2, p = i / 2 % 2, side = i % 2, row = Step::column(p) + side;
      if (row >= rows || held_line(r) >= target.columns) return;
      store_pair(raw(target.data) + (first_row + row) * target.stride + held_line(r),
                 make_float2(sums.at(r, p, side), sums.at(r + 1, p, side)));
    });
  });
}

/// Whether split_group_product.cu serves a product, and its launch on split_product's grid.
bool takes_groups(const CudaBackend& backend, const SplitProduct& product);
void start_group_product(CudaBackend& backend, const SplitProduct& product, dim3 grid, int span);

}  // namespace fusefit::kernels::cuda
