// sums = inputs W for a first layer in f32. A block owns 128 rows by 64 outputs, in 54 KB of shared memory.
// Where such tiles would leave most of the GPU idle, the grid's y shares out the inputs and sum_slices
// finishes. See fragment.cuh for the rounding.
#include "cuda/block_product.cuh"
#include "cuda/mlp_kernels.hpp"
#include "cuda/sum_slices.hpp"

namespace fusefit::kernels::cuda {
namespace {

using Product = BlockProduct<LayerTile>;

__global__ void __launch_bounds__(LayerTile::threads, LayerTile::residents)
    mlp_wide_forward_kernel(const Matrix<const float> inputs, const Matrix<const float> weights, Index span,
                            const Matrix<float> outputs, float* slices) {
  const auto tile = Product::of_block(outputs.rows, outputs.columns);
  const Index first = blockIdx.y * span;
  Product::Sums sums;
  tile.add(sums, DenseOperand<Depth::across>{from(inputs, tile.first_row, first)},
           DenseOperand<Depth::down>{from(weights, first, tile.first_column)},
           std::min(span, inputs.columns - first));
  if (!tile.warp_inside()) return;
  sums.store(
      tile.warp_part(gridDim.y == 1 ? outputs : slice_of(slices, blockIdx.y, outputs.rows, outputs.columns)));
}

Index most_shares(const Gpu& gpu, Index inputs, Index tiles) {
  return std::max<Index>(1, std::min(gpu.multiprocessors / tiles, inputs / LayerTuning::least_split_depth));
}

}  // namespace

Index wide_slices_size(const Gpu& gpu, Index inputs) {
  return most_shares(gpu, inputs, 1) > 1 ? Index{gpu.multiprocessors} * LayerTile::rows * LayerTile::columns
                                         : 0;
}

void mlp_wide_forward(CudaBackend& backend, Matrix<const float> inputs, Matrix<const float> weights,
                      Matrix<float> sums, float* slices) {
  const Index tiles = Product::tiles(sums.rows, sums.columns);
  const Index span = round_up<Index>(
      ceil_div(inputs.columns, most_shares(backend.gpu(), inputs.columns, tiles)), LayerTile::slab);
  const Index shares = ceil_div(inputs.columns, span);
  launch(backend, mlp_wide_forward_kernel, dim3(tiles, shares), LayerTile::threads, Product::shared_bytes,
         inputs, weights, span, sums, slices);
  if (shares > 1) sum_slices(backend, slices, shares, sums);
}

}  // namespace fusefit::kernels::cuda
