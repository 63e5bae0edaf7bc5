// A block's loss and gradient, which stay in registers for the whole kernel.
//
// The block is two teams of four warps, one warp on each scheduler. Team s % 2 owns square s, which it holds
// as deltas^T inputs. The last layer's panels count on from the squares, and are held as inputs^T deltas,
// since wgmma wants 64 rows. Each tile's sums start from 0 and join the totals by ordinary additions, so one
// block makes the same additions as a reduction of blocks with a tile each.
#pragma once

#include "cuda/mlp_persistent_layers.cuh"

namespace fusefit::kernels::cuda {

template <class Products>
class PersistentSums {
  using Layers = PersistentLayers<Products, true>;
  using T = typename Layers::T;
  using SquarePart = typename Products::SquarePart;
  using LastPart = WarpTile<patch, padded_outputs, T>;
  static constexpr int panel = Layers::panel, slots = PersistentTuning::team_squares(panel, Layers::rows);
  /// f16 has too little range for deltas, so they are scaled by a power of two that puts a tile's largest
  /// output delta between 8 and 16.
  static constexpr bool scaled = std::is_same_v<T, Float16>;

  /// What the warps tell each other of a tile, in shared memory.
  struct Offers {
    float losses[PersistentTuning::training_warps], largest_deltas[PersistentTuning::training_warps];
  };

 public:
  /// Products::publish() must follow.
  __device__ __forceinline__ PersistentSums(const Layers& layers, int team) : layers_(layers), team_(team) {
    if constexpr (Products::warps_together > 1) {
      auto* words = reinterpret_cast<std::uint32_t*>(Layers::place(layers.plan.at.selectors));
      for (int word = thread_index(); word < 64 * (slots + 1); word += static_cast<int>(blockDim.x))
        words[word] = word / 8 % 8 == word / 64 ? pair_of_ones<T> : 0;
    }
  }

  /// The whole block calls it for each tile, with its lanes' losses, and output deltas that it may scale.
  __device__ __forceinline__ void offer(float loss, typename Layers::Outputs& deltas) {
    loss = warp_sum(loss);
    if (lane_index() == 0) offers().losses[warp_index()] = loss;
    if constexpr (scaled) {
      float largest = 0;
      deltas.for_each_pair([&](int r, int p) {
        largest = fmaxf(largest, fmaxf(fabsf(deltas.at(r, p, 0)), fabsf(deltas.at(r, p, 1))));
      });
      largest = warp_reduce(largest, [](float a, float b) { return fmaxf(a, b); });
      if (lane_index() == 0) offers().largest_deltas[warp_index()] = largest;
      __syncthreads();
      for (const float each : offers().largest_deltas) largest = fmaxf(largest, each);
      constexpr unsigned least_exponent = 40, exponent_of_8 = 130;
      const unsigned exponent = std::max(__float_as_uint(largest) >> 23, unsigned{least_exponent});
      const float factor = __uint_as_float((127 + exponent_of_8 - exponent) << 23);
      unscaling_ = uniform(__uint_as_float((127 + exponent - exponent_of_8) << 23));
      deltas.transform([&](float delta, int, int) { return factor * delta; });
    }
  }

  /// After offer(), between two barriers.
  __device__ __forceinline__ void add_loss(bool first_tile) const {
    if (thread_index() > 0) return;
    float sum = 0;
    for (const float each : offers().losses) sum += each;
    loss() = (first_tile ? 0 : loss()) + sum;
  }

  /// Panel p of a level, for all of the tile's `rows`, is stored(level, p).
  template <class Stored>
  __device__ __forceinline__ void add_last(Stored stored, typename Layers::LastTile deltas, int rows) {
    if (!owns_last()) return;
    auto sums = Products::template gradient<LastPart, false>({warp_in_team() * patch, 0},
                                                             stored(layers_.plan.hidden(), last_panel()),
                                                             deltas, rows, bias_column(slots, last_panel()));
    add(last_, sums.weights);
    add_biases(sums.biases);
  }

  /// The level after l holds deltas by now.
  template <class Stored>
  __device__ __forceinline__ void add_hidden(int l, Stored stored, int rows) {
    for_each_own_square(l, [&](int i, int o, int slot) {
      auto sums = Products::template gradient<SquarePart, true>(
          Products::corner_in_square(), stored(l + 1, o), stored(l, i), rows, bias_column(slot, i));
#pragma unroll
      for (int k = 0; k < slots; ++k) {
        if (k == slot) add(squares_[k], sums.weights);
      }
      add_biases(sums.biases);
    });
  }

  /// Writes the block's part of each, unless there are no `gradients`.
  __device__ __forceinline__ void send(float* gradients, double* losses) {
    const MlpShape& shape = layers_.plan.shape;
    const int block = static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x), last = shape.layers - 1;
    if (thread_index() == 0) losses[block] = loss();
    if (gradients == nullptr) return;
    float* part = gradients + block * shape.size();
#pragma unroll 1
    for (int l = 0; l < last; ++l) {
      for_each_own_square(l, [&](int i, int o, int slot) {
        send_square(squares_[0], part + shape.offset[l], l, i, o, slot);
#pragma unroll
        for (int k = 1; k < slots; ++k) squares_[k - 1] = squares_[k];
      });
    }
    if (owns_last()) send_last(part + shape.offset[last], shape.width[last]);
  }

 private:
  __device__ __forceinline__ Offers& offers() const {
    return *reinterpret_cast<Offers*>(Layers::place(layers_.plan.at.offers));
  }
  /// In shared memory, since the registers are all taken.
  __device__ __forceinline__ double& loss() const {
    return *reinterpret_cast<double*>(Layers::place(layers_.plan.at.loss));
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_own_square(int l, Visit visit) const {
    layers_.for_each_square(l, [&](int i, int o) {
      if (const unsigned square = layers_.square(l, i, o); square % 2 == team_) visit(i, o, square / 2);
    });
  }
  /// A level has at most two panels, and a panel of the last layer goes 16 inputs to a warp.
  __device__ __forceinline__ int last_panel() const { return (layers_.plan.squares() + team_) % 2; }
  __device__ __forceinline__ bool owns_last() const {
    return last_panel() < layers_.plan.panels(layers_.plan.hidden()) && warp_in_team() < panel / patch;
  }
  /// Biases go with the first panel of a layer's inputs.
  __device__ __forceinline__ BiasColumn bias_column(int slot, int i) const {
    return {slot, Layers::place(layers_.plan.at.selectors), i == 0};
  }

  __device__ __forceinline__ void add(float& total, float sum) const {
    total += scaled ? unscaling_ * sum : sum;
  }
  template <class Part>
  __device__ __forceinline__ void add(Part& total, Part& sums) const {
    total.for_each_pair([&](int r, int p) {
      add(total.at(r, p, 0), sums.at(r, p, 0));
      add(total.at(r, p, 1), sums.at(r, p, 1));
    });
  }
  __device__ __forceinline__ void add_biases(const float (&sums)[1][4]) {
#pragma unroll
    for (int k = 0; k < 4; ++k) add(biases_[k], sums[0][k]);
  }

  /// Sends line lane_row() + 8 half of a column of the biases' sums, if the lane holds it.
  __device__ __forceinline__ void send_bias(float& place, int column, int half) const {
    if (column - column % 2 == lane_column())
      place = column % 2 == 0 ? biases_[2 * half] : biases_[2 * half + 1];
  }

  __device__ __forceinline__ void send_square(SquarePart& sums, float* layer, int l, int i, int o,
                                              int slot) const {
    const int inputs = layers_.plan.shape.width[l], stride = layers_.plan.shape.stride(l);
    const int2 corner = Products::corner_in_square();
    const auto output = [&](int r) {
      return o * panel + (corner.x ^ r / 2 * patch) + r % 2 * 8 + lane_row();
    };
    sums.for_each_pair([&](int r, int p) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const int input = i * panel + corner.y + sums.column(p) + side;
        if (input < inputs && output(r) < stride) layer[input * stride + output(r)] = sums.at(r, p, side);
      }
    });
    const bool repeats_neighbour = panel / 2 == patch && corner.y > 0;
    if (i > 0 || repeats_neighbour) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (output(half) < stride) send_bias(layer[inputs * stride + output(half)], slot, half);
    }
  }

  __device__ __forceinline__ void send_last(float* layer, int inputs) {
    const int first = last_panel() * panel + warp_in_team() * patch;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int output = lane_row() / 2 * 4 + half * 2 + lane_row() % 2, input = first + last_.row(half);
      if (first == 0) send_bias(layer[inputs * padded_outputs + output], slots, half);
      if (input >= inputs) continue;
      *reinterpret_cast<float4*>(layer + input * padded_outputs + lane_output()) =
          make_float4(last_.at(half, 0, 0), last_.at(half, 0, 1), last_.at(half, 1, 0), last_.at(half, 1, 1));
    }
  }

  const Layers& layers_;
  unsigned team_;
  SquarePart squares_[slots];
  LastPart last_;
  float biases_[4] = {};
  float unscaling_ = 1;
};

}  // namespace fusefit::kernels::cuda
