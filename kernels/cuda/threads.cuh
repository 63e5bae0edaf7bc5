// Where a thread stands, and sums across threads. Every order of summation is fixed.
#pragma once

#include <algorithm>

#include "cuda/launch.cuh"
#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {

constexpr unsigned all_lanes = 0xffffffffU;

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ __forceinline__ Index grid_thread() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ Index grid_threads() { return Index{gridDim.x} * blockDim.x; }

/// Combines the lanes whose indices differ only in the bits from First up to, but without, End.
template <int First = 1, int End = warp_size, class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int bit = First; bit < End; bit *= 2) value = combine(value, __shfl_xor_sync(all_lanes, value, bit));
  return value;
}

template <int First = 1, int End = warp_size, class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce<First, End>(value, [](T a, T b) { return a + b; });
}

/// Numbers from 0 are ordered as their bits are, so no floating-point atomic is needed.
__device__ __forceinline__ void raise_to(double* bar, double value) {
  atomicMax(reinterpret_cast<unsigned long long*>(bar),
            static_cast<unsigned long long>(__double_as_longlong(value)));
}

/// Starts a kernel that covers the work of `threads` in a grid-stride loop.
template <class... Parameter, class... Argument>
void launch_strided(CudaBackend& backend, void (*kernel)(Parameter...), Index threads,
                    const Argument&... arguments) {
  launch(backend, kernel, dim3(strided_blocks(backend.gpu(), threads)), StreamTuning::threads, 0,
         arguments...);
}

}  // namespace fusefit::kernels::cuda
