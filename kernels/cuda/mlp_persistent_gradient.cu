// A network's loss and parameter gradient over a batch, reading only the inputs and targets.
//
// A block takes a run of rows, a tile of up to 256 at a time. Each warp takes its own 32 rows of the tile (16
// at width 128) forward and back in registers, and leaves each layer's inputs in a buffer in shared memory.
// On the way back, a team adds deltas^T inputs over the whole tile to the sums that it owns, and the layer's
// inputs then give way to their own deltas. The buffer that falls free first receives the next tile's inputs,
// so the buffers are used in turn upward and downward. For the loss alone, warps go only forward and never
// meet.
//
// For 64-64-64-64-64-16 that is 36 KB of weights and 168 KB for a tile. mlp_persistent_layers.cuh gives the
// rounding.
#include <limits>

#include "cuda/mlp_persistent_loss.cuh"
#include "cuda/mlp_persistent_sums.cuh"

namespace fusefit::kernels::cuda {
namespace {

struct Batch {
  Matrix<const Any> inputs;
  PersistentLoss loss;
  Index first;
  int rows, rows_a_block;
};

template <class Products>
__global__ void __launch_bounds__(PersistentTuning::training_warps* warp_size, 1)
    mlp_persistent_gradient_kernel(const __grid_constant__ PersistentPlan plan, const float* parameters,
                                   const __grid_constant__ Batch batch, const PersistentParts parts) {
  if (!Products::compiled()) __trap();
  using Layers = PersistentLayers<Products, true>;
  using T = typename Layers::T;
  const Layers layers{plan};
  const InputRows<T, Layers::rows, Layers::width> incoming{batch.inputs};
  const int warp = uniform(warp_index()), own = warp * Layers::rows, hidden = layers.hidden();
  const int tile_rows = plan.warps * Layers::rows, top = plan.buffers - 1;

  int first = static_cast<int>(blockIdx.x) * batch.rows_a_block;
  const int end = std::min(batch.rows, first + batch.rows_a_block);
  const auto rows_in_tile = [&](int start) {
    return std::min(tile_rows, round_up(std::max(end - start, 0), Products::warps_together * Layers::rows));
  };
  const auto own_rows = [&](int start) { return RowRange{batch.first + start + own, end - start - own}; };
  int bottom = 0;  // the buffer of the inputs: the first or the last
  const auto buffer = [&](int l) {
    return typename Layers::Tile{layers.place(plan.at.buffers)}.from(std::abs(bottom - l) * tile_rows);
  };
  const typename Layers::LastTile last_deltas{layers.place(plan.at.last_deltas)};

  if (own < rows_in_tile(first)) incoming.start(buffer(0).from(own), own_rows(first));
  layers.load(parameters);
  PersistentSums<Products> sums(plan, warp / team_warps);
  Products::publish();

  for (; first < end; first += tile_rows, bottom = top - bottom) {
    const int rows = rows_in_tile(first);
    const bool active = own < rows;
    typename Layers::Outputs outputs;
    if (active) {
      batch.loss.prefetch_for(own_rows(first));
      incoming.finish(buffer(0).from(own), own_rows(first));
      typename Layers::Hidden signal;
      signal.read(buffer(0).from(own));
#pragma unroll 1
      for (int l = 0; l < hidden; ++l) {
        signal = layers.forward(l, layers.operand(signal, buffer(l).from(own)));
        signal.write(buffer(l + 1).from(own));
      }
      outputs = layers.outputs(signal);
      sums.add_loss(batch.loss.compare(outputs, own_rows(first)));
    }
    const auto fetch_next_tile = [&] {
      if (own < rows_in_tile(first + tile_rows))
        incoming.start(buffer(top).from(own), own_rows(first + tile_rows));
    };
    if (parts.gradients == nullptr) {
      __syncwarp();
      fetch_next_tile();
      continue;
    }
    sums.scale(outputs);
    Signal<T, Layers::rows, padded_outputs> output_deltas;
    output_deltas.set(outputs, 0, [](float x, float y) { return pack_pair<T>(x, y); });
    if (active) output_deltas.write(last_deltas.from(own));
    Products::publish();

    typename Layers::Hidden deltas{};
    if (active)
      deltas = layers.backward(hidden - 1, output_deltas, layers.last_weights(), buffer(hidden).from(own));
    sums.add_last(buffer(hidden), last_deltas, rows);
    __syncthreads();
#pragma unroll 1
    for (int l = hidden - 1; l >= 0; --l) {
      if (active) deltas.write(buffer(l + 1).from(own));
      Products::publish();
      if (l == top - 2) fetch_next_tile();
      if (active && l > 0) {
        deltas = layers.backward(l - 1, layers.operand(deltas, buffer(l + 1).from(own)), layers.weights(l),
                                 buffer(l).from(own));
      }
      sums.add_hidden(l, buffer(l), buffer(l + 1), rows);
      __syncthreads();
    }
  }
  sums.send(parts);
}

}  // namespace

double mlp_persistent_gradient(CudaBackend& backend, const PersistentPlan& plan, const float* parameters,
                               Matrix<const Any> inputs, const Goal& goal, float* parts, double* loss_parts) {
  const Matrix<const Any>& targets = goal.targets.values;
  const Loss kind = goal.loss;
  const float threshold =
      kind == Loss::huber ? static_cast<float>(goal.huber_delta) : std::numeric_limits<float>::infinity();
  const PersistentLoss loss{targets, raw(as<float>(goal.row_weights)), kind, threshold};
  const int turn = (plan.wgmma ? team_warps : 1) * PersistentTuning::warp_rows(plan.width, true);
  for (Index first = 0; first < inputs.rows; first += plan.rows_a_launch) {
    const int rows = static_cast<int>(std::min(plan.rows_a_launch, inputs.rows - first));
    const Batch batch{inputs, loss, first, rows, round_up(ceil_div(rows, plan.blocks), turn)};
    with_products(plan, [&](auto products) {
      launch(backend, mlp_persistent_gradient_kernel<decltype(products)>, plan.blocks,
             PersistentTuning::training_warps * warp_size, plan.at.end, plan, parameters, batch,
             PersistentParts{parts, loss_parts, first > 0});
    });
  }
  const Index terms = kind == Loss::upstream        ? 1
                      : kind == Loss::cross_entropy ? inputs.rows
                                                    : inputs.rows * targets.columns;
  return (kind == Loss::squared ? 2 : 1) / static_cast<double>(terms);
}

}  // namespace fusefit::kernels::cuda
