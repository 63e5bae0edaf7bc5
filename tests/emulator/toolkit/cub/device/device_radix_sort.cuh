// The twin of CUB's stable radix sort, for unsigned keys.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace cub {

struct DeviceRadixSort {
  template <class Value>
  static cudaError_t SortPairs(void* scratch, std::size_t& scratch_bytes, const std::uint64_t* keys_in,
                               std::uint64_t* keys_out, const Value* values_in, Value* values_out,
                               std::int64_t count, int begin_bit, int end_bit, cudaStream_t stream) {
    const std::size_t needed = count * (sizeof(std::uint64_t) + sizeof(Value));
    if (scratch == nullptr) {
      scratch_bytes = needed;
      return cudaSuccess;
    }
    if (scratch_bytes < needed || begin_bit >= end_bit || end_bit > 64) return cudaErrorInvalidValue;
    if (!fusefit::emulator::usable(stream) || stream->capture) return cudaErrorInvalidResourceHandle;
    const fusefit::emulator::DeviceTurn turn;
    const auto require = [](const auto* array, std::size_t length) {
      fusefit::emulator::require_global(array, length * sizeof *array, "CUB's sort");
    };
    require(static_cast<const char*>(scratch), needed);
    require(keys_in, count);
    require(keys_out, count);
    require(values_in, count);
    require(values_out, count);
    std::vector<std::pair<std::uint64_t, std::int64_t>> order(count);
    for (std::int64_t i = 0; i < count; ++i)
      order[i] = {keys_in[i] << (64 - end_bit) >> (64 - end_bit + begin_bit), i};
    std::sort(order.begin(), order.end());
    for (std::int64_t i = 0; i < count; ++i) {
      keys_out[i] = keys_in[order[i].second];
      values_out[i] = values_in[order[i].second];
    }
    return cudaSuccess;
  }
};

}  // namespace cub
