// The policy of the pair reductions, with a GPU's atomics and f64 distances.
#pragma once

#include "common/pair_policy.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {

/// What PairPolicy needs of a device. Squares are summed in the order of the columns.
struct PairDevice {
  __device__ __forceinline__ static double load(const double* bar) {
    return *static_cast<const volatile double*>(bar);
  }
  __device__ __forceinline__ static void raise(double* bar, double value) { raise_to(bar, value); }

  /// Each lane reads rows of its own, so the number of loads is the cost, and aligned rows go 16 bytes at a
  /// time.
  template <class T>
  __device__ __forceinline__ static double squared_distance(const T* a, const T* b, Index count) {
    constexpr int width = 16 / sizeof(T);
    const bool aligned =
        (reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b)) % 16 == 0;
    const Index wholes = aligned ? count / width : 0;
    double sum = 0;
    const auto add = [&](double x, double y) { sum = fma(x - y, x - y, sum); };
#pragma unroll 4
    for (Index k = 0; k < wholes; ++k) {
      if constexpr (width == 4) {
        const float4 p = reinterpret_cast<const float4*>(a)[k], q = reinterpret_cast<const float4*>(b)[k];
        add(p.x, q.x);
        add(p.y, q.y);
        add(p.z, q.z);
        add(p.w, q.w);
      } else {
        const double2 p = reinterpret_cast<const double2*>(a)[k], q = reinterpret_cast<const double2*>(b)[k];
        add(p.x, q.x);
        add(p.y, q.y);
      }
    }
#pragma unroll 4
    for (Index k = width * wholes; k < count; ++k) add(a[k], b[k]);
    return sum;
  }

  __device__ __forceinline__ static double squared_distance(const AnyRows& a, Index i, const AnyRows& b,
                                                            Index j) {
    if (a.values.element() == Element::f64) return between(as<double>(a), i, as<double>(b), j);
    return between(as<float>(a), i, as<float>(b), j);
  }

 private:
  template <class T>
  __device__ __forceinline__ static double between(const RowsOf<T>& a, Index i, const RowsOf<T>& b, Index j) {
    if (a.sparse()) return sparse_squared_distance(a, i, b, j);
    const T *const row = raw(a.values) + i * a.stride, *const point = raw(b.values) + j * b.stride;
    // Otherwise each line would wait for the one before it.
    constexpr int line = 128 / sizeof(T);
#pragma unroll 1
    for (Index k = line; k < a.columns; k += line) {
      prefetch(row + k);
      prefetch(point + k);
    }
    return squared_distance(row, point, a.columns);
  }
};

using Policy = PairPolicy<PairDevice>;

}  // namespace fusefit::kernels::cuda
