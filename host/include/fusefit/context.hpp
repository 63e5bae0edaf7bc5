#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

struct CUstream_st;  // cudaStream_t is a pointer to this

namespace fusefit::kernels {
class Backend;
}

#pragma GCC visibility push(default)
namespace fusefit {

/// A caller's source of device memory, ordered on the context's stream. Blocks are 256-byte aligned.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* block, std::size_t bytes) noexcept = 0;
};

/// The operands of products; sums are f32 or wider. f32 means f32 accuracy on every device, never plain TF32.
/// `automatic` takes 16-bit operands only where the result is as good.
enum class Precision { automatic, f64, f32, bf16, f16 };

struct ContextOptions {
  std::string device = "auto";  ///< "auto", "cpu", "cuda" or "cuda:N"; only "auto" falls back
  int threads = 0;              ///< CPU threads; 0 takes all that the process may use
  Precision precision = Precision::automatic;
  std::string variant = {};        ///< one of DeviceInfo::variants, forced; empty lets the back end choose
  CUstream_st* stream = nullptr;   ///< borrowed; null makes the context create its own
  Allocator* allocator = nullptr;  ///< borrowed; null takes the device's own
};

struct DeviceInfo {
  std::string name;                   ///< "cpu" or "cuda:N"
  std::string description;            ///< the hardware, in words
  std::size_t memory_bytes = 0;       ///< all of its memory
  std::vector<std::string> variants;  ///< what ContextOptions::variant accepts here
};

/// The usable devices, in the order that "auto" prefers.
std::vector<DeviceInfo> devices();

const char* version();

/// A device with its stream and threads. One thread uses a context at a time; contexts are independent.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  DeviceInfo device() const;
  Precision precision() const { return precision_; }
  /// The CPU threads that it may use, whatever its device.
  int threads() const { return threads_; }
  /// The kernel variants that have run on this context, in order of first use.
  std::vector<std::string> kernels_used() const;
  /// Waits for all enqueued work.
  void synchronize();

  /// The library's own way to the kernels; the type is not public.
  kernels::Backend& backend() { return *backend_; }

 private:
  std::unique_ptr<kernels::Backend> backend_;
  Precision precision_;
  int threads_;
};

}  // namespace fusefit
#pragma GCC visibility pop
