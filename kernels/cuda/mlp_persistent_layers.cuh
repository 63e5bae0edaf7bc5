// A network in shared memory, and a warp's rows on their way through it, in registers.
//
// The last layer is padded to 16 outputs. Those are stored in the order
// 0 1 4 5 8 9 12 13 2 3 6 7 10 11 14 15, so that a lane ends with four adjacent outputs of each of its rows.
// Weights, inputs, activations and deltas are rounded to the operands' type; biases and sums are f32.
#pragma once

#include "cuda/mlp_persistent_products.cuh"

namespace fusefit::kernels::cuda {

/// The first of the lane's four outputs.
__device__ __forceinline__ int lane_output() { return lane_index() % 4 * 4; }

/// A value that all lanes have, in a form that the compiler may keep in one register for the warp.
template <class T>
__device__ __forceinline__ T uniform(T value) {
  return __shfl_sync(all_lanes, value, 0);
}

/// The activations that are not ReLU, as two families, to the accuracy of 16 bits.
struct ActivationFamily {
  bool logistic;
  float leak;  ///< of a piecewise linear one
  float low;   ///< a logistic one rises from here to 1

  __device__ __forceinline__ ActivationFamily(Activation activation, double network_leak)
      : logistic(activation == Activation::tanh || activation == Activation::sigmoid),
        leak(activation == Activation::identity ? 1 : static_cast<float>(network_leak)),
        low(activation == Activation::tanh ? -1 : 0) {}

  __device__ __forceinline__ float linear_value(float z) const { return z <= 0 ? leak * z : z; }
  __device__ __forceinline__ float logistic_value(float z) const {
    // Near 0 the formula for tanh cancels, and tanh z is z to 2^-13 of itself.
    const float value = __fdividef(1 - low, 1 + __expf((low - 1) * z)) + low;
    return fabsf(z) < low * -0x1p-6F ? z : value;
  }
  __device__ __forceinline__ float linear_slope(float value) const { return value <= 0 ? leak : 1; }
  __device__ __forceinline__ float logistic_slope(float value) const { return (value - low) * (1 - value); }
};

__device__ __forceinline__ float quick_sine(float z) {
  constexpr float turn = 6.2831855F, rest_of_turn = -1.7484555e-7F;
  const float turns = rintf(z * (1 / turn));
  return __sinf(fmaf(turns, -rest_of_turn, fmaf(turns, -turn, z)));
}

template <class Products, bool Backward>
struct PersistentLayers {
  using T = typename Products::Operand;
  static constexpr int panel = Products::panel, rows = Products::warp_rows, part = Products::part(Backward);
  using Tile = SwizzledTile<T, panel>;
  using LastTile = SwizzledTile<T, padded_outputs>;
  using Sums = WarpTile<rows, part, T>;
  using Outputs = WarpTile<rows, padded_outputs, T>;
  using Hidden = Signal<T, rows, panel>;

  const PersistentPlan& plan;

  __device__ __forceinline__ static std::byte* place(int offset) {
    return shared_memory<std::byte>() + offset;
  }
  /// The number of the square from panel i of level l to panel o of the next.
  __device__ __forceinline__ int square(int l, int i, int o) const {
    return plan.first_square[l] + o * plan.panels(l) + i;
  }
  /// Calls visit(i, o) for the squares of hidden layer l, in the order of their numbers.
  template <class Visit>
  __device__ __forceinline__ void for_each_square(int l, Visit visit) const {
#pragma unroll 1
    for (int o = 0; o < plan.panels(l + 1); ++o) {
#pragma unroll 1
      for (int i = 0; i < plan.panels(l); ++i) visit(i, o);
    }
  }
  __device__ __forceinline__ Tile weights(int l, int i, int o) const {
    return Tile{place(0)}.from(square(l, i, o) * panel);
  }
  __device__ __forceinline__ LastTile last_weights(int i) const {
    return LastTile{place(plan.at.last_weights)}.from(i * panel);
  }
  __device__ __forceinline__ float* biases(int l, int o) const {
    return reinterpret_cast<float*>(place(plan.at.biases)) +
           (plan.first_panel[l + 1] - plan.panels(0) + o) * panel;
  }

  /// The block's member's, by the whole block; Products::publish() must follow.
  __device__ __forceinline__ void load(const float* of_all_members) const {
    const int size = static_cast<int>(plan.shape.size()), line = 128 / sizeof(float);
    const float* parameters = of_all_members + Index{blockIdx.y} * size;
#pragma unroll 1
    for (int at = thread_index() * line; at < size; at += static_cast<int>(blockDim.x) * line)
      prefetch(parameters + at);
#pragma unroll 1
    for (int l = 0; l < plan.hidden(); ++l) {
      for_each_square(l, [&](int i, int o) {
        load_panels<panel>(parameters, l, i, o, [&](int row, int column, uint2 words) {
          weights(l, i, o).template at<uint2>(row, column) = words;
        });
      });
    }
#pragma unroll 1
    for (int i = 0; i < plan.panels(plan.hidden()); ++i) {
      load_panels<padded_outputs>(parameters, plan.hidden(), i, 0, [&](int row, int column, uint2 words) {
        last_weights(i).template at<std::uint32_t>(row, column / 2) = words.x;
        last_weights(i).template at<std::uint32_t>(row, column / 2 + 8) = words.y;
      });
    }
  }

  /// Adds the products of the warp's rows of a level, whose panel p is stored(level, p), with weights(p).
  /// `signal` is `held` if it is that level's last panel, as it is after any product; a level of one is then
  /// not read.
  template <Depth Way, class Total, class Stored, class Weights>
  __device__ __forceinline__ void add_level(Total& tile, int first, int level, Hidden& signal, bool held,
                                            Stored stored, Weights weights) const {
    const int panels = plan.panels(level);
    int p = 0;
#pragma unroll 1
    do {
      if (panels > 1 || !held) {
        __syncwarp();
        signal.read(stored(level, p));
      }
      Products::template multiply<Way>(tile, signal, weights(p), first);
    } while (++p < panels);
  }

  /// Panel o of the outputs of hidden layer l. `signal` is what the last such call returned.
  template <class Stored>
  __device__ __forceinline__ Hidden forward(int l, int o, Hidden& signal, Stored stored) const {
    const Activation activation = plan.shape.activation[l];
    Hidden results;
#pragma unroll
    for (int first = 0; first < panel; first += part) {
      Sums tile;
      tile.for_each_pair([&](int r, int p) {
        const float2 pair = r == 0 ? load_pair(biases(l, o) + first + tile.column(p)) : tile.pair(0, p);
        tile.at(r, p, 0) = pair.x;
        tile.at(r, p, 1) = pair.y;
      });
      add_level<Depth::down>(tile, first, l, signal, first > 0 || (l > 0 && o == 0), stored,
                             [&](int i) { return weights(l, i, o); });

      const auto set = [&](auto value) {
        results.set(tile, first, [&](float x, float y) { return pack_pair<T>(value(x), value(y)); });
      };
      if (activation == Activation::relu) {
        results.set(tile, first, [](float x, float y) { return pack_relu_pair<T>(x, y); });
      } else if (!Backward && activation == Activation::sine) {
        set([](float z) { return quick_sine(z); });
      } else if (const ActivationFamily family(activation, plan.shape.leak); family.logistic) {
        set([&](float z) { return family.logistic_value(z); });
      } else {
        set([&](float z) { return family.linear_value(z); });
      }
    }
    return results;
  }

  /// Output lane_output() + j of the lane's row r is at(r, j / 2, j % 2).
  template <class Stored>
  __device__ __forceinline__ Outputs outputs(Hidden& signal, Stored stored) const {
    Outputs tile;
    const float4 quad = *reinterpret_cast<const float4*>(biases(plan.hidden(), 0) + lane_output());
    tile.for_each_pair([&](int r, int p) {
      tile.at(r, p, 0) = p == 0 ? quad.x : quad.z;
      tile.at(r, p, 1) = p == 0 ? quad.y : quad.w;
    });
    add_level<Depth::down>(tile, 0, plan.hidden(), signal, true, stored,
                           [&](int i) { return last_weights(i); });
    return tile;
  }

  /// The deltas of a panel of hidden layer l's outputs, which are in `values`. add(tile, first) adds the
  /// derivatives by those from column `first` on.
  template <class Add>
  __device__ __forceinline__ Hidden backward(int l, Tile values, Add add) const {
    const Activation activation = plan.shape.activation[l];
    const auto read = [&](int row, int column) { return values.template read<Depth::across>(row, column); };
    Hidden deltas;
#pragma unroll
    for (int first = 0; first < panel; first += part) {
      Sums tile;
      add(tile, first);
      const auto set = [&](auto slope) {
        deltas.set(tile, first, read, [&](float2 sums, std::uint32_t word) {
          const float2 pair = unpack_pair<T>(word);
          return pack_pair<T>(sums.x * slope(pair.x), sums.y * slope(pair.y));
        });
      };
      if (activation == Activation::relu) {
        deltas.set(tile, first, read, [](float2 sums, std::uint32_t word) {
          return pack_pair<T>(sums.x, sums.y) & nonzero_halves(word);
        });
      } else if (const ActivationFamily family(activation, plan.shape.leak); family.logistic) {
        set([&](float value) { return family.logistic_slope(value); });
      } else {
        set([&](float value) { return family.linear_slope(value); });
      }
    }
    return deltas;
  }

 private:
  /// Calls store(row, column, words) for every four weights from panel i to panel o, and stores the biases
  /// with the first.
  template <int Columns, class Store>
  __device__ __forceinline__ void load_panels(const float* parameters, int l, int i, int o,
                                              Store store) const {
    constexpr int lanes_across = Columns / 4, in_flight = Columns > padded_outputs ? 4 : 1;
    const int inputs = plan.shape.width[l] - i * panel, stride = plan.shape.stride(l);
    const int column = thread_index() % lanes_across * 4, step = static_cast<int>(blockDim.x) / lanes_across;
    const float* corner = parameters + plan.shape.offset[l] + (i * stride + o) * panel;
    const auto quad = [&](int row, bool inside) {
      return inside && o * panel + column < stride
                 ? __ldg(reinterpret_cast<const float4*>(corner + (row * stride + column)))
                 : make_float4(0, 0, 0, 0);
    };
    const bool has_bias = i == 0 && thread_index() < lanes_across;
    const float4 bias = quad(inputs, has_bias);
#pragma unroll 1
    for (int first = thread_index() / lanes_across; first < panel; first += in_flight * step) {
      float4 quads[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k)
        quads[k] = quad(first + k * step, first + k * step < std::min(inputs, int{panel}));
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        if (first + k * step >= panel) break;
        store(first + k * step, column,
              make_uint2(pack_pair<T>(quads[k].x, quads[k].y), pack_pair<T>(quads[k].z, quads[k].w)));
      }
    }
    if (has_bias) *reinterpret_cast<float4*>(biases(l, o) + column) = bias;
  }
};

}  // namespace fusefit::kernels::cuda
