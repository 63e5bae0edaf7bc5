// A block's gradient, which stays in f32 registers for the whole kernel.
//
// The block is two teams of four warps, one warp on each scheduler. Team l % 2 owns layer l. A hidden layer
// is held as deltas^T inputs, and the last as inputs^T deltas, since wgmma wants 64 rows. Each lane sums the
// loss of its own rows, in shared memory: the registers are all taken.
#pragma once

#include "cuda/mlp_persistent_layers.cuh"

namespace fusefit::kernels::cuda {

struct PersistentParts {
  float* gradients;  ///< null for the loss alone
  double* losses;
  bool accumulate;  ///< adds to what an earlier launch left
};

template <class Products>
class PersistentSums {
  using Layers = PersistentLayers<Products, true>;
  using T = typename Layers::T;
  using Tile = typename Layers::Tile;
  static constexpr int width = Layers::width, slots = PersistentTuning::team_layers(width);
  /// f16 has too little range for deltas, so they are scaled by a power of two that puts the block's largest
  /// output delta so far between 8 and 16.
  static constexpr bool scaled = std::is_same_v<T, Float16>;
  static constexpr unsigned least_exponent = 40, unscaled_exponent = 130;

 public:
  /// Products::publish() must follow.
  __device__ __forceinline__ PersistentSums(const PersistentPlan& plan, int team) : plan_(plan), team_(team) {
    if (const int line = thread_index() / 8; Products::warps_together > 1 && line < 8 * (slots + 1)) {
      reinterpret_cast<std::uint32_t*>(Layers::place(plan.at.selectors))[thread_index()] =
          line % 8 == line / 8 ? pair_of_ones<T> : 0;
    }
    if (warp_index() < plan.warps) lane_loss(thread_index()) = 0;
    if (thread_index() == 0) *shared_exponent() = least_exponent;
  }

  /// For a warp with rows.
  __device__ __forceinline__ void add_loss(float loss) const { lane_loss(thread_index()) += loss; }

  /// The whole block calls it, with its output deltas.
  __device__ __forceinline__ void scale(typename Layers::Outputs& deltas) {
    if constexpr (scaled) {
      float largest = 0;
      deltas.for_each_pair([&](int r, int p) {
        largest = fmaxf(largest, fmaxf(fabsf(deltas.at(r, p, 0)), fabsf(deltas.at(r, p, 1))));
      });
      const unsigned wanted = __float_as_uint(largest) >> 23;
      if (wanted > exponent_) atomicMax(shared_exponent(), wanted);
      __syncthreads();
      const float before = unscaling();
      const unsigned agreed = uniform(*shared_exponent());
      const bool changed = agreed != exponent_;
      exponent_ = agreed;
      const float factor = __uint_as_float((127 + unscaled_exponent - exponent_) << 23);
      if (changed) multiply_by(factor * before);
      deltas.transform([&](float delta, int, int) { return factor * delta; });
    }
  }

  __device__ __forceinline__ void add_last(Tile inputs, typename Layers::LastTile deltas, int rows) {
    if (owns_last())
      Products::template add_transposed<false>(last_, last_corner(), inputs, deltas, rows,
                                               bias_target(slots));
  }

  __device__ __forceinline__ void add_hidden(int l, Tile inputs, Tile deltas, int rows) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      if (l != 2 * slot + team_) continue;
      Products::template add_transposed<true>(hidden_[slot], Products::hidden_corner(), deltas, inputs, rows,
                                              bias_target(slot));
    }
  }

  /// The whole block calls it.
  __device__ __forceinline__ void send(const PersistentParts& parts) {
    __syncthreads();
    send_loss(parts.losses[blockIdx.x], parts.accumulate);
    if (parts.gradients == nullptr) return;
    const MlpShape& shape = plan_.shape;
    const int last = shape.layers - 1;
    float* gradient = parts.gradients + blockIdx.x * shape.size();
    if constexpr (scaled) multiply_by(unscaling());
#pragma unroll 1
    for (int l = team_; l < last; l += 2) {
      send_hidden(hidden_[0], {gradient + shape.offset[l], parts.accumulate}, l);
#pragma unroll
      for (int slot = 1; slot < slots; ++slot) hidden_[slot - 1] = hidden_[slot];
    }
    if (owns_last()) send_last({gradient + shape.offset[last], parts.accumulate}, shape.width[last]);
  }

 private:
  struct Sink {
    float* values;
    bool accumulate;

    __device__ __forceinline__ void put(int place, float sum) const {
      values[place] = accumulate ? values[place] + sum : sum;
    }
  };

  /// The last layer goes 16 inputs to a warp, so at width 128 both teams have a part.
  __device__ __forceinline__ bool owns_last() const {
    constexpr int warps = width / patch;
    return warps > team_warps || ((plan_.shape.layers - 1) % 2 == team_ && warp_in_team() < warps);
  }
  __device__ __forceinline__ static int2 last_corner() { return {warp_index() * patch % width, 0}; }
  __device__ __forceinline__ BiasTarget bias_target(int slot) {
    return {biases_, slot * Products::bias_patches, Layers::place(plan_.at.selectors)};
  }
  __device__ __forceinline__ unsigned* shared_exponent() const {
    return reinterpret_cast<unsigned*>(Layers::place(plan_.at.exponent));
  }
  __device__ __forceinline__ float& lane_loss(int thread) const {
    return reinterpret_cast<float*>(Layers::place(plan_.at.losses))[thread];
  }
  __device__ __forceinline__ float unscaling() const {
    return __uint_as_float((127 + exponent_ - unscaled_exponent) << 23);
  }

  __device__ __forceinline__ void multiply_by(float factor) {
    const auto times = [&](float sum, int, int) { return factor * sum; };
    last_.transform(times);
#pragma unroll
    for (auto& layer : hidden_) layer.transform(times);
#pragma unroll
    for (float& sum : biases_[0]) sum *= factor;
  }

  /// Sends line lane_row() + 8 half of a column of the biases' sums, if the lane holds it.
  __device__ __forceinline__ void send_bias(Sink sink, int place, int column, int half) const {
    if (column - column % 2 == lane_column())
      sink.put(place, column % 2 == 0 ? biases_[0][2 * half] : biases_[0][2 * half + 1]);
  }

  __device__ __forceinline__ void send_hidden(typename Products::HiddenGradient& layer, Sink sink,
                                              int l) const {
    const int inputs = plan_.shape.width[l], stride = plan_.shape.stride(l);
    const int2 corner = Products::hidden_corner();
    const auto output = [&](int r) { return (corner.x ^ r / 2 * patch) + r % 2 * 8 + lane_row(); };
    layer.for_each_pair([&](int r, int p) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const int input = corner.y + layer.column(p) + side;
        if (input < inputs && output(r) < stride) sink.put(input * stride + output(r), layer.at(r, p, side));
      }
    });
    if (width / 2 == patch && corner.y > 0) return;  // its neighbour has the same sums
#pragma unroll
    for (int r = 0; r < 2 * Products::bias_patches; ++r) {
      if (output(r) < stride)
        send_bias(sink, inputs * stride + output(r), l / 2 * Products::bias_patches + r / 2, r % 2);
    }
  }

  __device__ __forceinline__ void send_last(Sink sink, int inputs) {
    if (last_corner().x == 0) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int output = lane_row() / 2 * 4 + half * 2 + lane_row() % 2;
        send_bias(sink, inputs * padded_outputs + output, slots * Products::bias_patches, half);
      }
    }
    auto& tile = last_;
#pragma unroll
    for (int r = 0; r < tile.lane_rows; ++r) {
      const int input = last_corner().x + tile.row(r);
      if (input >= inputs) break;
      auto& place = *reinterpret_cast<float4*>(sink.values + input * padded_outputs + lane_output());
      const float4 before = sink.accumulate ? place : make_float4(0, 0, 0, 0);
      place = make_float4(before.x + tile.at(r, 0, 0), before.y + tile.at(r, 0, 1),
                          before.z + tile.at(r, 1, 0), before.w + tile.at(r, 1, 1));
    }
  }

  __device__ __forceinline__ void send_loss(double& loss, bool accumulate) const {
    if (warp_index() > 0) return;
    double total = 0;
    for (int i = lane_index(); i < plan_.warps * warp_size; i += warp_size) total += lane_loss(i);
    total = warp_sum(total);
    if (lane_index() == 0) loss = accumulate ? loss + total : total;
  }

  const PersistentPlan& plan_;
  int team_;
  typename Products::HiddenGradient hidden_[slots];
  WarpTile<patch, padded_outputs, T> last_;
  float biases_[1][4] = {};
  unsigned exponent_ = least_exponent;  ///< the biased exponent that is scaled to that of 8
};

}  // namespace fusefit::kernels::cuda
