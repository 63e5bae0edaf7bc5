// The twin of the CUDA runtime. Streams and graphs are in streams.cpp.
#include <cuda_runtime.h>

#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/streams.hpp"

using namespace fusefit::emulator;

struct CUmemPoolHandle_st {
  int device;
};

namespace {

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

/// What each kernel has asked for on each device.
std::map<std::pair<int, const void*>, std::size_t> shared_limits;
std::mutex limits_mutex;

std::size_t shared_limit(const void* kernel) {
  const std::lock_guard lock(limits_mutex);
  const auto asked = shared_limits.find({current_device, kernel});
  return asked == shared_limits.end() ? 48 << 10 : asked->second;
}

bool exists(int device) { return device >= 0 && device < std::ssize(machine().architectures); }

bool within_limits(const dim3& grid, const dim3& block) {
  constexpr unsigned max_x = (1U << 31) - 1, max_y_and_z = 65535;
  return grid.x >= 1 && grid.x <= max_x && grid.y >= 1 && grid.y <= max_y_and_z && grid.z >= 1 &&
         grid.z <= max_y_and_z && block.x >= 1 && block.x <= max_block_threads;
}

}  // namespace

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInsufficientDriver:
      return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle:
      return "invalid resource handle";
    case cudaErrorIllegalState:
      return "the operation cannot be performed in the present state";
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated:
      return "operation failed due to a previous error during capture";
  }
  return "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().architectures.empty()) return refuse(cudaErrorInsufficientDriver);
  *count = static_cast<int>(machine().architectures.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!exists(device)) return refuse(cudaErrorInvalidDevice);
  const int architecture = machine().architectures[device];
  *properties = {.name = "Emulated GPU",
                 .totalGlobalMem = global_memory_bytes,
                 .sharedMemPerBlockOptin = shared_memory_limit(architecture),
                 .major = architecture / 10,
                 .minor = architecture % 10,
                 .multiProcessorCount = machine().multiprocessors,
                 .memoryPoolsSupported = 1};
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return refuse(cudaErrorInvalidDevice);
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (!exists(properties->location.id)) return refuse(cudaErrorInvalidValue);
  *pool = new CUmemPoolHandle_st{properties->location.id};
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void* value) {
  return pool != nullptr && value != nullptr ? cudaSuccess : refuse(cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  delete pool;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** block, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  if (!usable(stream) || pool->device != stream->device) return refuse(cudaErrorInvalidResourceHandle);
  // CUDA would record this as a node that allocates at each replay, which no call of the library may do.
  if (stream->capture) return spoil_capture(stream);
  const DeviceTurn turn;
  *block = allocate_global(bytes);
  return *block != nullptr ? cudaSuccess : refuse(cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
  if (!usable(stream)) fail("memory was freed on a stream of another device");
  if (stream->capture) return spoil_capture(stream);
  const DeviceTurn turn;
  release_global(block);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  attributes->type = global_memory().holds(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  const RuntimeCall own_work;
  const bool from_device = kind != cudaMemcpyHostToDevice, to_device = kind != cudaMemcpyDeviceToHost;
  if (global_memory().holds(source) != from_device || global_memory().holds(target) != to_device) {
    return refuse(cudaErrorInvalidValue);
  }
  // All host memory is pageable here, and a replay would read or write it long after the call.
  if (stream->capture && !(from_device && to_device)) return spoil_capture(stream);
  return enqueue(stream, [=] {
    if (from_device) require_global(source, bytes, "the source of a copy");
    if (to_device) require_global(target, bytes, "the target of a copy");
    std::memcpy(target, source, bytes);
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  const RuntimeCall own_work;
  return enqueue(stream, [=] {
    require_global(target, bytes, "the target of a fill");
    std::memset(target, value, bytes);
  });
}

namespace fusefit::emulator {

cudaError_t refuse(cudaError_t error) { return last_error = error; }

cudaError_t limit_shared_memory(const void* kernel, int bytes) {
  const RuntimeCall own_work;
  if (bytes < 0 || std::cmp_greater(bytes, shared_memory_limit(machine().architectures[current_device]))) {
    return refuse(cudaErrorInvalidValue);
  }
  const std::lock_guard lock(limits_mutex);
  shared_limits[{current_device, kernel}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& configuration, const Call& call) {
  const RuntimeCall own_work;
  if (!usable(configuration.stream)) return refuse(cudaErrorInvalidResourceHandle);
  if (!within_limits(configuration.gridDim, configuration.blockDim))
    return refuse(cudaErrorInvalidConfiguration);
  if (configuration.blockDim.y != 1 || configuration.blockDim.z != 1) fail("blocks have one dimension here");

  if (configuration.dynamicSmemBytes > shared_limit(call.kernel)) return refuse(cudaErrorInvalidValue);

  // The arguments are frozen now, as bytes.
  std::vector<std::max_align_t> arguments(call.closure_bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(arguments.data(), call.closure, call.closure_bytes);
  return enqueue(configuration.stream, [configuration, call, arguments] {
    Call frozen = call;
    frozen.closure = arguments.data();
    run_grid(configuration, frozen);
  });
}

}  // namespace fusefit::emulator
