// A bf16 layer's products together with what follows them, for f(z) = z > 0 ? z : leak z:
//   outputs = f(inputs W + b)          deltas = f'(outputs) (later W^T), and their column sums
// No f32 sum reaches global memory, which at a few hundred terms would cost more than the product.
//
// A block owns 128 rows by 128 columns in 72 KB of shared memory, through which its results also leave, 16
// bytes a thread. Going back, the grid's y shares out the rows. Products round as in fragment.cuh; the rest
// is f32, and each result is rounded once.
#include "common/activation.hpp"
#include "cuda/block_product.cuh"
#include "cuda/mlp_kernels.hpp"

namespace fusefit::kernels::cuda {
namespace {

using Shape = Bf16LayerTile;
using Product = BlockProduct<Shape, Bfloat16>;
using Tile = Product::Slab;
using Across = DenseOperand<Depth::across, Bfloat16>;
using Down = DenseOperand<Depth::down, Bfloat16>;

__device__ __forceinline__ Tile results() { return {shared_memory<Bfloat16>(), Shape::columns}; }

__device__ __forceinline__ Tile warp_results() {
  return results().from(Product::row_in_block(), Product::column_in_block());
}

/// The whole block calls it.
__device__ __forceinline__ void write_results(Product::Sums& sums, const Matrix<Bfloat16>& target) {
  constexpr int lanes_across = Shape::columns / Tile::chunk;
  sums.store(warp_results());
  __syncthreads();
  const int column = thread_index() % lanes_across * Tile::chunk;
  const int rows = column < target.columns ? at_most(Shape::rows, target.rows) : 0;
  for (int row = thread_index() / lanes_across; row < rows; row += Shape::threads / lanes_across) {
    *reinterpret_cast<float4*>(raw(target.data) + row * target.stride + column) = results().quad(row, column);
  }
}

__global__ void __launch_bounds__(Shape::threads, Shape::residents)
    mlp_tiled_outputs_kernel(const TiledLayer layer, const float* biases) {
  const auto tile = Product::of_block(layer.results.rows, layer.results.columns);
  Product::Sums sums;
  tile.add(sums, Across{from(layer.rows, tile.first_row, 0)}, Down{from(layer.weights, 0, tile.first_column)},
           layer.rows.columns);
  if (tile.warp_inside()) {
    sums.transform([&](float sum, int, int column) {
      const float z = sum + value_or_last(biases + tile.warp_column(), column, tile.warp_columns());
      return activate(layer.leak == 0 ? Activation::relu : Activation::leaky_relu, z, layer.leak).value;
    });
  }
  write_results(sums, from(layer.results, tile.first_row, tile.first_column));
}

/// Each warp leaves the sums of its columns in a row of `partial`.
__device__ __forceinline__ void offer_column_sums(Product::Sums& sums, float* partial) {
  partial += Product::row_in_block() / Shape::warp_rows * Shape::columns + Product::column_in_block();
#pragma unroll
  for (int p = 0; p < sums.lane_pairs; ++p) {
    const auto total = [&](int side) {
      return warp_sum<4>((sums.at(0, p, side) + sums.at(1, p, side)) +
                         (sums.at(2, p, side) + sums.at(3, p, side)));
    };
    const float2 pair = make_float2(total(0), total(1));
    if (lane_row() == 0) store_pair(partial + sums.column(p), pair);
  }
}

__global__ void __launch_bounds__(Shape::threads, Shape::residents)
    mlp_tiled_deltas_kernel(const TiledLayer layer, const Matrix<const Bfloat16> outputs, float* bias_parts,
                            bool accumulate) {
  auto* const partial = reinterpret_cast<float*>(results().from(Shape::rows, 0).data);
  Product tile{Index{blockIdx.y} * Shape::rows, Index{blockIdx.x} * Shape::columns, outputs.rows,
               outputs.columns};
  const bool has_bias = thread_index() < at_most(Shape::columns, tile.columns - tile.first_column);
  float bias = 0;
  for (; tile.first_row < tile.rows; tile.first_row += gridDim.y * Shape::rows) {
    Product::Sums sums;
    tile.add(sums, Across{from(layer.rows, tile.first_row, 0)},
             Across{from(layer.weights, tile.first_column, 0)}, layer.rows.columns);
    copy_words<Shape::threads, 4>(results(), Shape::rows, Shape::columns,
                                  from(outputs, tile.first_row, tile.first_column));
    await_tiles();
    sums.combine(warp_results(),
                 [&](float sum, float output, int, int) { return output <= 0 ? layer.leak * sum : sum; });
    offer_column_sums(sums, partial);
    write_results(sums, from(layer.results, tile.first_row, tile.first_column));
    for (int row = 0; has_bias && row < Shape::rows / Shape::warp_rows; ++row) {
      bias += partial[row * Shape::columns + thread_index()];
    }
    __syncthreads();
  }
  if (!has_bias) return;
  float& part = bias_parts[blockIdx.y * tile.columns + tile.first_column + thread_index()];
  part = accumulate ? part + bias : bias;
}

}  // namespace

void mlp_tiled_outputs(CudaBackend& backend, const TiledLayer& layer, const float* biases) {
  launch(backend, mlp_tiled_outputs_kernel, dim3(Product::tiles(layer.results.rows, layer.results.columns)),
         Shape::threads, Product::shared_bytes, layer, biases);
}

int tiled_bias_parts(const Gpu& gpu, Index rows, int width) {
  const auto fill = static_cast<int>(gpu.multiprocessors * Shape::residents / Product::column_tiles(width));
  return at_most(std::max(fill, 1), Product::row_tiles(rows));
}

void mlp_tiled_deltas(CudaBackend& backend, const TiledLayer& layer, Matrix<const Bfloat16> outputs,
                      int parts, float* bias_parts, bool accumulate) {
  launch(backend, mlp_tiled_deltas_kernel, dim3(Product::column_tiles(outputs.columns), parts),
         Shape::threads, Product::shared_bytes, layer, outputs, bias_parts, accumulate);
}

}  // namespace fusefit::kernels::cuda
