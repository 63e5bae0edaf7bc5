// Devices, streams, memory and copies.
#include "cuda/cuda_backend.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cuda/dense_algebra.hpp"
#include "cuda/graph_cache.hpp"
#include "cuda/matrix_products.hpp"
#include "cuda/runtime.hpp"

namespace fusefit::kernels {
namespace cuda {
namespace {

/// The first architecture with TF32 tensor cores and asynchronous copies.
constexpr int least_architecture = 80;

std::string device_name(int ordinal) { return "cuda:" + std::to_string(ordinal); }

int architecture(const cudaDeviceProp& card) { return 10 * card.major + card.minor; }

cudaDeviceProp properties(int ordinal) {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, ordinal), "read a device's properties");
  return card;
}

struct Census {
  int devices = 0;
  std::string failure;  ///< why the runtime could not count them
};

Census count_devices() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaSuccess) return {devices, {}};
  cudaGetLastError();
  // The runtime's own words speak of a driver's version even where there is no driver.
  if (status == cudaErrorInsufficientDriver)
    return {0, "the NVIDIA driver is missing, or too old for this build"};
  return {0, cudaGetErrorString(status)};
}

/// Why the kernels cannot run on a card, or nothing if they can.
std::string obstacle(const cudaDeviceProp& card) {
  if (architecture(card) < least_architecture) {
    return std::string(card.name) + " is sm_" + std::to_string(architecture(card)) +
           ", and the kernels need sm_" + std::to_string(least_architecture) + " or later";
  }
  if (card.memoryPoolsSupported == 0) return std::string(card.name) + " has no stream-ordered allocator";
  return {};
}

DeviceInfo describe(int ordinal, const cudaDeviceProp& card) {
  std::vector<std::string> variants = {"fused", "resident", "rowwise", "layered", "persistent"};
#ifndef FUSEFIT_WITHOUT_WGMMA
  if (architecture(card) == 90) variants.emplace_back("wgmma");
#endif
  return {.name = device_name(ordinal),
          .description = std::string(card.name) + ", sm_" + std::to_string(architecture(card)) + ", " +
                         std::to_string(card.multiProcessorCount) + " multiprocessors",
          .memory_bytes = card.totalGlobalMem,
          .variants = std::move(variants)};
}

Gpu open_gpu(int ordinal, const std::string& variant) {
  const auto unavailable = [&](const std::string& cause) {
    return Error(ErrorCode::unavailable,
                 "CUDA device " + device_name(ordinal) + " is not available: " + cause);
  };
  const Census census = count_devices();
  if (!census.failure.empty()) throw unavailable(census.failure);
  if (ordinal >= census.devices) throw unavailable("the last is " + device_name(census.devices - 1));

  const cudaDeviceProp card = properties(ordinal);
  if (const std::string cause = obstacle(card); !cause.empty()) throw unavailable(cause);

  const std::vector<std::string> variants = describe(ordinal, card).variants;
  if (!variant.empty() && std::find(variants.begin(), variants.end(), variant) == variants.end()) {
    std::string message = "variant: " + device_name(ordinal) + " has no '" + variant + "'; it has";
    for (const std::string& name : variants) message.append(" ").append(name);
    throw Error(ErrorCode::unavailable, message);
  }
  return {ordinal, architecture(card), card.multiProcessorCount, card.sharedMemPerBlockOptin};
}

/// Stream-ordered memory that is kept for reuse until the context ends. The pool is the context's own, since
/// the settings of the device's default pool belong to the application.
class PoolAllocator final : public Allocator {
 public:
  PoolAllocator(int ordinal, cudaStream_t stream) : stream_(stream) {
    cudaMemPoolProps place{};
    place.allocType = cudaMemAllocationTypePinned;
    place.location.type = cudaMemLocationTypeDevice;
    place.location.id = ordinal;
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &place), "create a memory pool");
    pool_.reset(pool);
    std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
          "set up a memory pool");
  }

  void* allocate(std::size_t bytes) override {
    void* block = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&block, bytes, pool_.get(), stream_);
    if (status != cudaSuccess) check(status, ("allocate " + std::to_string(bytes) + " bytes").c_str());
    return block;
  }

  void release(void* block, std::size_t /*bytes*/) noexcept override { cudaFreeAsync(block, stream_); }

 private:
  cudaStream_t stream_;
  std::unique_ptr<CUmemPoolHandle_st, decltype(&cudaMemPoolDestroy)> pool_{nullptr, cudaMemPoolDestroy};
};

}  // namespace

CudaBackend::CudaBackend(int ordinal, const ContextOptions& options)
    : gpu_(open_gpu(ordinal, options.variant)),
      variant_(options.variant),
      stream_(options.stream),
      own_stream_(nullptr, [](cudaStream_t stream) { cudaStreamDestroy(stream); }),
      allocator_(options.allocator),
      matrix_products_(std::make_unique<MatrixProducts>(*this)),
      graphs_(std::make_unique<GraphCache>(ordinal, stream_)) {
  const DeviceScope scope(ordinal);
  int current = -1;
  check(cudaGetDevice(&current), "find the current device");
  if (current != ordinal) check(cudaSetDevice(ordinal), "open the device");

  if (stream_ == nullptr) {
    // A blocking stream: a caller who names none may have filled its device views on the default stream.
    check(cudaStreamCreate(&stream_), "create a stream");
    own_stream_.reset(stream_);
  }
  if (allocator_ == nullptr) {
    own_allocator_ = std::make_unique<PoolAllocator>(ordinal, stream_);
    allocator_ = own_allocator_.get();
  }
}

CudaBackend::~CudaBackend() {
  dense_algebra_.reset();
  matrix_products_.reset();
  graphs_.reset();
  // Neither of these waits: the runtime lets go of a pool and a stream once the work that uses them is done.
  const DeviceScope scope(gpu_.ordinal);
  own_allocator_.reset();
  own_stream_.reset();
}

DenseAlgebra& CudaBackend::dense_algebra() {
  if (!dense_algebra_) dense_algebra_ = std::make_unique<DenseAlgebra>(*this);
  return *dense_algebra_;
}

DeviceInfo CudaBackend::info() const { return describe(gpu_.ordinal, properties(gpu_.ordinal)); }

DevicePtr<std::byte> CudaBackend::allocate(std::size_t bytes) {
  const DeviceScope scope(gpu_.ordinal);
  void* block = allocator_->allocate(bytes);
  if (block == nullptr) {
    throw Error(ErrorCode::out_of_memory,
                "allocator: it gave no block of " + std::to_string(bytes) + " bytes");
  }
  return DevicePtr<std::byte>(static_cast<std::byte*>(block));
}

void CudaBackend::release(DevicePtr<std::byte> block, std::size_t bytes) noexcept {
  const DeviceScope scope(gpu_.ordinal);
  allocator_->release(raw(block), bytes);
}

void CudaBackend::upload(DevicePtr<void> target, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(gpu_.ordinal);
  check(cudaMemcpyAsync(raw(target), source, bytes, cudaMemcpyHostToDevice, stream_), "copy to the device");
  // Pageable memory has been staged by now. Pinned memory is read only when the stream reaches the copy.
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, source), "classify a host pointer");
  if (attributes.type != cudaMemoryTypeUnregistered) synchronize();
}

void CudaBackend::download(void* target, DevicePtr<const void> source, std::size_t bytes) {
  const DeviceScope scope(gpu_.ordinal);
  if (bytes > 0) {
    check(cudaMemcpyAsync(target, raw(source), bytes, cudaMemcpyDeviceToHost, stream_),
          "copy from the device");
  }
  synchronize();
}

void CudaBackend::zero(DevicePtr<void> target, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(gpu_.ordinal);
  check(cudaMemsetAsync(raw(target), 0, bytes, stream_), "clear device memory");
}

void CudaBackend::synchronize() {
  const DeviceScope scope(gpu_.ordinal);
  check(cudaStreamSynchronize(stream_), "finish the enqueued work");
}

}  // namespace cuda

std::vector<DeviceInfo> cuda_devices() {
  std::vector<DeviceInfo> usable;
  const int devices = cuda::count_devices().devices;
  for (int ordinal = 0; ordinal < devices; ++ordinal) {
    const cudaDeviceProp card = cuda::properties(ordinal);
    if (cuda::obstacle(card).empty()) usable.push_back(cuda::describe(ordinal, card));
  }
  return usable;
}

std::unique_ptr<Backend> make_cuda_backend(int ordinal, const ContextOptions& options) {
  return std::make_unique<cuda::CudaBackend>(ordinal, options);
}

}  // namespace fusefit::kernels
