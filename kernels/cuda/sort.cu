// The one instance of CUB's radix sort, which is slow to compile. It takes a launch for each 8 bits, so a few
// keys are instead ranked by counting, in one.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/runtime.hpp"
#include "cuda/sort.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr Index most_ranked_a_multiprocessor = 64;

struct KeyedValues {
  std::uint64_t *keys, *values;
};

/// A warp takes 8 keys past all the others.
constexpr int warp_keys = 8;

__global__ void __launch_bounds__(StreamTuning::threads)
    rank_keys_kernel(const KeyedValues from, int count, std::uint64_t mask, const KeyedValues to) {
  const int first = static_cast<int>(grid_thread() / warp_size) * warp_keys;
  if (first >= count) return;
  std::uint64_t own[warp_keys];
  int ranks[warp_keys] = {};
#pragma unroll
  for (int i = 0; i < warp_keys; ++i) own[i] = from.keys[std::min(first + i, count - 1)] & mask;
#pragma unroll 8
  for (int other = lane_index(); other < count; other += warp_size) {
    const std::uint64_t key = from.keys[other] & mask;
#pragma unroll
    for (int i = 0; i < warp_keys; ++i) ranks[i] += other < first + i ? key <= own[i] : key < own[i];
  }
  int rank = 0;
#pragma unroll
  for (int i = 0; i < warp_keys; ++i) {
    const int total = warp_sum(ranks[i]);
    rank = lane_index() == i ? total : rank;
  }
  if (const int place = first + lane_index(); lane_index() < warp_keys && place < count) {
    to.keys[rank] = from.keys[place];
    to.values[rank] = from.values[place];
  }
}

void sort_by_radix(CudaBackend& backend, const KeyedValues& from, Index count, int bits,
                   const KeyedValues& to) {
  const DeviceScope scope(backend.gpu().ordinal);
  std::size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    check(cub::DeviceRadixSort::SortPairs(scratch, bytes, from.keys, to.keys, from.values, to.values, count,
                                          0, bits, backend.stream()),
          "sort");
  };
  sort(nullptr);  // which only asks for the size of the scratch
  const Buffer<std::byte> scratch(backend, static_cast<Index>(bytes));
  sort(raw(scratch.data()));
}

}  // namespace

void sort_by_key(CudaBackend& backend, Buffer<std::uint64_t>& keys, Buffer<std::uint64_t>& values, int bits) {
  const Index count = keys.size();
  if (count == 0) return;
  Buffer<std::uint64_t> sorted_keys(backend, count), sorted_values(backend, count);
  const KeyedValues from{raw(keys.data()), raw(values.data())},
      to{raw(sorted_keys.data()), raw(sorted_values.data())};
  if (count > most_ranked_a_multiprocessor * backend.gpu().multiprocessors) {
    sort_by_radix(backend, from, count, bits, to);
  } else {
    const auto blocks = ceil_div<Index>(ceil_div<Index>(count, warp_keys) * warp_size, StreamTuning::threads);
    launch(backend, rank_keys_kernel, dim3(blocks), StreamTuning::threads, 0, from, static_cast<int>(count),
           ~std::uint64_t{0} >> (64 - bits), to);
  }
  keys = std::move(sorted_keys);
  values = std::move(sorted_values);
}

}  // namespace fusefit::kernels::cuda
