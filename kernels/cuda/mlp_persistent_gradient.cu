// A network's loss and parameter gradient over a batch, reading only the inputs and targets.
//
// A block takes a run of one member's rows, a tile of up to 256 at a time. Each warp takes its own rows of
// the tile forward and back in registers, and leaves each panel of each level in a buffer in shared memory.
// On the way back, the teams add deltas^T inputs over the whole tile to the sums that they own, and the
// layer's inputs then give way to their own deltas. The buffers that fall free first receive the next tile's
// inputs, so the buffers are used in turn upward and downward.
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
  Index rows_apart;
  int rows_a_block;
};

template <class Products>
__global__ void __launch_bounds__(PersistentTuning::training_warps* warp_size, 1)
    mlp_persistent_gradient_kernel(const __grid_constant__ PersistentPlan plan, const float* parameters,
                                   const __grid_constant__ Batch batch, float* parts, double* loss_parts) {
  if (!Products::compiled()) __trap();
  using Layers = PersistentLayers<Products, true>;
  using T = typename Layers::T;
  const Layers layers{plan};
  const InputRows<T, Layers::rows, Layers::panel> incoming{batch.inputs};
  const int warp = uniform(warp_index()), own = warp * Layers::rows, hidden = plan.hidden();
  const int tile_rows = plan.warps * Layers::rows;

  const Index start = Index{blockIdx.x} * batch.rows_a_block;
  const int count = uniform(at_most(batch.rows_a_block, batch.inputs.rows - start));
  const auto rows_in = [&](int tile) {
    return round_up(std::clamp(count - tile * tile_rows, 0, tile_rows),
                    Products::warps_together * Layers::rows);
  };
  const auto own_rows = [&](int tile) {
    const int first = tile * tile_rows + own;
    return RowRange{blockIdx.y * batch.rows_apart + start + first, count - first};
  };
  const auto buffer = [&](int tile, int number) {
    return typename Layers::Tile{layers.place(plan.at.buffers)}.from(
        (tile % 2 == 0 ? number : plan.buffers - 1 - number) * tile_rows);
  };
  const auto fetch = [&](int tile) {
    if (own < rows_in(tile)) incoming.start([&](int p) { return buffer(tile, p).from(own); }, own_rows(tile));
  };
  const typename Layers::LastTile last_deltas{layers.place(plan.at.last_deltas)};

  fetch(0);
  layers.load(parameters);
  PersistentSums<Products> sums(layers, warp / team_warps);
  Products::publish();

  for (int tile = 0, rows = rows_in(0); tile == 0 || rows > 0; rows = rows_in(++tile)) {
    const auto stored = [&](int level, int p) { return buffer(tile, plan.first_panel[level] + p); };
    const auto own_stored = [&](int level, int p) { return stored(level, p).from(own); };
    const bool active = own < rows;
    typename Layers::Outputs outputs;
    float loss = 0;
    if (active) {
      batch.loss.prefetch_for(own_rows(tile));
      if (own < rows_in(tile + 1)) prefetch_rows(batch.inputs, own_rows(tile + 1));
      incoming.finish([&](int p) { return own_stored(0, p); }, own_rows(tile));
      typename Layers::Hidden signal{};
#pragma unroll 1
      for (int l = 0; l < hidden; ++l) {
#pragma unroll 1
        for (int o = 0; o < plan.panels(l + 1); ++o) {
          signal = layers.forward(l, o, signal, own_stored);
          signal.write(own_stored(l + 1, o));
        }
      }
      outputs = layers.outputs(signal, own_stored);
      loss = batch.loss.compare(outputs, own_rows(tile));
    }
    sums.offer(loss, outputs);
    Signal<T, Layers::rows, padded_outputs> output_deltas;
    output_deltas.set(outputs, 0, [](float x, float y) { return pack_pair<T>(x, y); });
    if (active) output_deltas.write(last_deltas.from(own));
    Products::publish();
    sums.add_loss(tile == 0);

    typename Layers::Hidden deltas{};
    // Replaces level l by its deltas, once the teams have read it. add(i, tile, first) gives the derivatives.
    const auto turn = [&](int l, auto add) {
#pragma unroll 1
      for (int i = 0; i < plan.panels(l); ++i) {
        deltas = active ? layers.backward(l - 1, own_stored(l, i),
                                          [&](auto& total, int first) { add(i, total, first); })
                        : typename Layers::Hidden{};
        i == 0 ? __syncthreads() : __syncwarp();
        if (active) deltas.write(own_stored(l, i));
      }
      Products::publish();
    };
    if (parts == nullptr) {
      fetch(tile + 1);
    } else {
      sums.add_last(stored, last_deltas, rows);
      turn(hidden, [&](int i, auto& total, int first) {
        Products::template multiply<Depth::across>(total, output_deltas, layers.last_weights(i), first);
      });
#pragma unroll 1
      for (int l = hidden - 1;; --l) {
        if (l == plan.fetch_layer) fetch(tile + 1);
        sums.add_hidden(l, stored, rows);
        if (l == 0) break;
        turn(l, [&](int i, auto& total, int first) {
          layers.template add_level<Depth::across>(total, first, l + 1, deltas, first > 0 || i == 0,
                                                   own_stored,
                                                   [&](int o) { return layers.weights(l, i, o); });
        });
      }
    }
    __syncthreads();
  }
  sums.send(parts, loss_parts);
}

}  // namespace

double mlp_persistent_gradient(CudaBackend& backend, const PersistentPlan& plan, const MlpBatch& batch,
                               const Goal& goal, float* parts, double* loss_parts) {
  const Matrix<const Any> inputs = dense_matrix(batch.inputs), &targets = goal.targets.values;
  const Loss kind = goal.loss;
  const float threshold =
      kind == Loss::huber ? static_cast<float>(goal.huber_delta) : std::numeric_limits<float>::infinity();
  const PersistentLoss loss{targets, raw(as<float>(goal.row_weights)), kind, threshold};
  // A block has at least a whole tile, so that tiles are the same for one block as for many.
  const Index turn = (plan.wgmma ? team_warps : 1) * plan.warp_rows;
  const Index rows_a_block =
      std::max<Index>(round_up(ceil_div<Index>(inputs.rows, plan.blocks), turn), plan.tile_rows());
  with_products<true>(plan, [&](auto products) {
    launch(backend, mlp_persistent_gradient_kernel<decltype(products)>,
           dim3(plan.blocks, batch.members.count), PersistentTuning::training_warps * warp_size, plan.at.end,
           plan, raw(as<float>(batch.parameters)),
           Batch{inputs, loss, batch.members.rows_apart, static_cast<int>(rows_a_block)}, parts, loss_parts);
  });
  const Index terms = kind == Loss::upstream        ? 1
                      : kind == Loss::cross_entropy ? inputs.rows
                                                    : inputs.rows * targets.columns;
  return (kind == Loss::squared ? 2 : 1) / static_cast<double>(terms);
}

}  // namespace fusefit::kernels::cuda
