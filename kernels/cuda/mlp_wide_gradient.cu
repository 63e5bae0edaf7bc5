// dW = inputs^T deltas for a first layer in f32, sent to a sink that may be the optimiser. A block owns 128
// inputs by 64 outputs, in 54 KB of shared memory, and the grid's y shares out the rows. See fragment.cuh for
// the rounding.
#include "cuda/block_product.cuh"
#include "cuda/mlp_sinks.cuh"

namespace fusefit::kernels::cuda {
namespace {

using Product = BlockProduct<LayerTile>;

__global__ void __launch_bounds__(LayerTile::threads, LayerTile::residents)
    mlp_wide_gradient_kernel(const Matrix<const float> inputs, const Matrix<const float> deltas, int outputs,
                             Index span, const GradientSink gradient) {
  const auto tile = Product::of_block(inputs.columns, deltas.columns);
  const Index first = std::min(blockIdx.y * span, inputs.rows - 1);
  const Index rows = std::clamp<Index>(inputs.rows - blockIdx.y * span, 0, span);
  using Operand = DenseOperand<Depth::down>;
  Product::Sums sums;
  tile.add(sums, Operand{from(inputs.slice(first, rows), 0, tile.first_row)},
           Operand{from(deltas.slice(first, rows), 0, tile.first_column)}, rows);
  if (!tile.warp_inside()) return;

  const Index corner = (blockIdx.y * inputs.columns + tile.warp_row()) * deltas.columns + tile.warp_column();
#pragma unroll
  for (int r = 0; r < Product::Sums::lane_rows; ++r) {
    if (sums.row(r) >= tile.warp_rows()) continue;
    const Index start = corner + sums.row(r) * deltas.columns;
    Delivery<float, 2> deliveries[Product::Sums::lane_pairs];
#pragma unroll
    for (int p = 0; p < Product::Sums::lane_pairs; ++p) {
      if (8 * p < tile.warp_columns()) deliveries[p].read(gradient, start + sums.column(p));
    }
#pragma unroll
    for (int p = 0; p < Product::Sums::lane_pairs; ++p) {
      if (8 * p >= tile.warp_columns()) continue;
      deliveries[p].write(gradient, start + sums.column(p), {sums.at(r, p, 0), sums.at(r, p, 1)},
                          outputs - static_cast<int>(tile.warp_column()) - sums.column(p));
    }
  }
}

}  // namespace

int wide_gradient_parts(const Gpu& gpu, Index rows, int inputs, int outputs) {
  const Index fill = gpu.multiprocessors * LayerTile::residents / Product::tiles(inputs, outputs);
  return static_cast<int>(std::max<Index>(1, std::min(fill, rows / LayerTuning::least_split_depth)));
}

void mlp_wide_gradient(CudaBackend& backend, Matrix<const float> inputs, Matrix<const float> deltas,
                       int outputs, int parts, const GradientSink& gradient) {
  const Index span = round_up<Index>(ceil_div<Index>(inputs.rows, parts), LayerTile::slab);
  launch(backend, mlp_wide_gradient_kernel, dim3(Product::tiles(inputs.columns, deltas.columns), parts),
         LayerTile::threads, Product::shared_bytes, inputs, deltas, outputs, span, gradient);
}

}  // namespace fusefit::kernels::cuda
