// The loss of a warp's rows, where four lanes hold a row's 16 padded outputs. Losses and deltas are sums over
// the outputs, and the squared loss is taken as half of itself, which makes it Huber's with no threshold.
#pragma once

#include "cuda/mlp_persistent_layers.cuh"
#include "cuda/mlp_persistent_rows.cuh"

namespace fusefit::kernels::cuda {

struct PersistentLoss {
  Matrix<const Any> targets;
  const float* row_weights;  ///< may be null
  Loss kind;
  float threshold;

  __device__ __forceinline__ void prefetch_for(RowRange rows) const {
    prefetch_rows(targets, rows);
    if (row_weights != nullptr) prefetch(rows.places(row_weights, 1)(lane_index()));
  }

  /// Turns outputs into their deltas, which are 0 past the last row. Returns the lane's part of the loss.
  template <class T, int Rows>
  __device__ __forceinline__ float compare(WarpTile<Rows, padded_outputs, T>& tile, RowRange rows) const {
    constexpr int count = Rows / 8;
    const int lane = fresh_lane(), top = lane / 4;
    float weights[count], total = 0;
#pragma unroll
    for (int r = 0; r < count; ++r)
      weights[r] = row_weights != nullptr ? *rows.places(row_weights, 1)(top + 8 * r) : 1;
    float4 quads[count];
    load_quads<T>(quads, targets, rows, top, 8, lane % 4 * 4);

    const auto each_row = [&](auto loss) {
#pragma unroll
      for (int r = 0; r < count; ++r) {
        float y[4] = {tile.at(r, 0, 0), tile.at(r, 0, 1), tile.at(r, 1, 0), tile.at(r, 1, 1)};
        const float t[4] = {quads[r].x, quads[r].y, quads[r].z, quads[r].w};
        const float weight = top + 8 * r < rows.count ? weights[r] : 0;
        total += weight * loss(y, t);
#pragma unroll
        for (int j = 0; j < 4; ++j) tile.at(r, j / 2, j % 2) = weight * y[j];
      }
    };
    if (kind == Loss::cross_entropy) {
      each_row([&](auto& y, auto& t) { return cross_entropy(y, t); });
    } else if (kind == Loss::upstream) {
      each_row([](auto& y, auto& t) { return upstream(y, t); });
    } else {
      each_row([&](auto& y, auto& t) { return huber(y, t); });
    }
    return total;
  }

 private:
  // Padded outputs and their targets are 0.

  __device__ __forceinline__ float huber(float (&y)[4], const float (&t)[4]) const {
    float loss = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float residual = y[j] - t[j];
      const bool far = fabsf(residual) > threshold;
      y[j] = far ? copysignf(threshold, residual) : residual;
      loss += y[j] * (far ? residual - 0.5F * y[j] : 0.5F * residual);
    }
    return loss;
  }

  __device__ __forceinline__ static float upstream(float (&y)[4], const float (&t)[4]) {
    float loss = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      loss += t[j] * y[j];
      y[j] = t[j];
    }
    return loss;
  }

  __device__ __forceinline__ float cross_entropy(float (&y)[4], const float (&t)[4]) const {
    const int inside = static_cast<int>(targets.columns) - lane_output();
    float top = -INFINITY, powers[4], total = 0, mass = 0, loss = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) top = j < inside ? fmaxf(top, y[j]) : top;
    top = warp_reduce<1, 4>(top, [](float a, float b) { return fmaxf(a, b); });
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      powers[j] = j < inside ? __expf(y[j] - top) : 0;
      total += powers[j];
      mass += t[j];
    }
    total = warp_sum<1, 4>(total);
    const float share = __fdividef(warp_sum<1, 4>(mass), total), logarithm = __logf(total);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      loss += t[j] * (top - y[j] + logarithm);
      y[j] = share * powers[j] - t[j];
    }
    return loss;
  }
};

}  // namespace fusefit::kernels::cuda
