// outputs = network(inputs), with the weights in shared memory and the activations in registers.
//
// A warp takes 32 rows at a turn through all layers, and waits for no other. It has 32 rows of shared memory,
// where the next turn's inputs arrive while it works. The grid's y counts members. mlp_persistent_layers.cuh
// gives the rounding.
#include "cuda/mlp_persistent_layers.cuh"
#include "cuda/mlp_persistent_rows.cuh"

namespace fusefit::kernels::cuda {
namespace {

template <class Stored, class Outputs>
__device__ __forceinline__ void store_outputs(Outputs& tile, const Matrix<Stored>& outputs, RowRange rows) {
  const int inside = static_cast<int>(outputs.columns) - lane_output();
  const bool whole = in_quads(outputs);
#pragma unroll
  for (int r = 0; r < tile.lane_rows; ++r) {
    if (tile.row(r) >= rows.count || inside <= 0) break;
    Stored* place = raw(outputs.data) + (rows.first + tile.row(r)) * outputs.stride + lane_output();
    const float2 near = tile.pair(r, 0), far = tile.pair(r, 1);
    if (!whole) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (j < inside) place[j] = converted<Stored>(tile.at(r, j / 2, j % 2));
      }
    } else if constexpr (sizeof(Stored) == 4) {
      *reinterpret_cast<float4*>(place) = make_float4(near.x, near.y, far.x, far.y);
    } else {
      *reinterpret_cast<uint2*>(place) =
          make_uint2(pack_pair<Stored>(near.x, near.y), pack_pair<Stored>(far.x, far.y));
    }
  }
}

template <class Products>
__global__ void __launch_bounds__(PersistentTuning::inference_warps(Products::panel) * warp_size, 1)
    mlp_persistent_forward_kernel(const __grid_constant__ PersistentPlan plan, const float* parameters,
                                  const __grid_constant__ Matrix<const Any> inputs, const Index rows_apart,
                                  const Matrix<Any> outputs) {
  if (!Products::compiled()) __trap();
  using Layers = PersistentLayers<Products, false>;
  using T = typename Layers::T;
  constexpr int together = Products::warps_together;
  const Layers layers{plan};
  const InputRows<T, Layers::rows, Layers::panel> incoming{inputs};

  const int warp = uniform(warp_index()), own = warp % together * Layers::rows;
  const auto input_panel = [&](int p) {
    return
        typename Layers::Tile{layers.place(plan.at.buffers)}.from((warp * plan.buffers + p) * Layers::rows);
  };
  const auto stored = [&](int /*level*/, int p) { return input_panel(p); };
  const auto own_rows = [&](Index first, Index apart) {
    return RowRange{blockIdx.y * apart + first + own, at_most(Layers::rows, inputs.rows - first - own)};
  };

  // Turns go round the blocks first, so that a small batch spreads over the whole GPU.
  const int step = static_cast<int>(gridDim.x) * plan.tile_rows();
  Index first = (warp / together * gridDim.x + blockIdx.x) * (together * Layers::rows);
  if (first < inputs.rows) incoming.start(input_panel, own_rows(first, rows_apart));
  layers.load(parameters);
  Products::publish();

  for (; first < inputs.rows; first += step) {
    incoming.finish(input_panel, own_rows(first, rows_apart));
    typename Layers::Hidden signal{};
#pragma unroll 1
    for (int l = 0; l < plan.hidden(); ++l) {
      signal = layers.forward(l, 0, signal, stored);
      if (l > 0) continue;
      __syncwarp();
      if (first + step < inputs.rows) incoming.start(input_panel, own_rows(first + step, rows_apart));
    }
    auto results = layers.outputs(signal, stored);
    if (outputs.data.element() == Element::f32) {
      store_outputs(results, as<float>(outputs), own_rows(first, inputs.rows));
    } else {
      store_outputs(results, as<T>(outputs), own_rows(first, inputs.rows));
    }
  }
}

}  // namespace

void mlp_persistent_forward(CudaBackend& backend, const PersistentPlan& plan, const MlpBatch& batch,
                            Matrix<Any> outputs) {
  with_products<false>(plan, [&](auto products) {
    launch(backend, mlp_persistent_forward_kernel<decltype(products)>, dim3(plan.blocks, batch.members.count),
           plan.warps * warp_size, plan.at.end, plan, raw(as<float>(batch.parameters)),
           dense_matrix(batch.inputs), batch.members.rows_apart, outputs);
  });
}

}  // namespace fusefit::kernels::cuda
