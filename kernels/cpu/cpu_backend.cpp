// The CPU as a device: its instruction sets, threads and memory.
#define FUSEFIT_PAIRED_PRODUCTS  // so that HWY_TARGETS has every build

#include "cpu/cpu_backend.hpp"

#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "cpu/dispatch.hpp"
#include "cpu_worker.hpp"
//
#include <hwy/targets.h>
#include <hwy/timer.h>

namespace fusefit::kernels {
namespace {

const char* variant_name(std::int64_t target) {
  if (cpu::has_paired_products(target)) return "avx512bf16";
  if (target == HWY_AVX3) return "avx512";
  return target == HWY_AVX2 ? "avx2" : "baseline";
}

/// The compiled targets that this machine runs, best first: Highway gives the better one the lower bit.
std::vector<std::int64_t> usable_targets() {
  std::int64_t supported = hwy::SupportedTargets();
  // Highway offers its Zen 4 target to AMD alone, but Sapphire Rapids has all of its instructions.
  if ((supported & HWY_AVX3_SPR) != 0) supported |= HWY_AVX3_ZEN4;
  std::vector<std::int64_t> targets;
  for (std::int64_t rest = (supported & HWY_TARGETS) | HWY_STATIC_TARGET; rest != 0; rest &= rest - 1) {
    targets.push_back(rest & -rest);
  }
  return targets;
}

std::int64_t choose_target(const std::string& variant) {
  std::string names;
  for (const std::int64_t target : usable_targets()) {
    if (variant.empty() || variant == variant_name(target)) return target;
    names += std::string(names.empty() ? "" : ", ") + variant_name(target);
  }
  throw Error(ErrorCode::unavailable, "variant: '" + variant + "' is not one of this CPU's: " + names);
}

/// OpenMP knows the affinity mask, but not a container's quota, beyond which threads only wait for each
/// other.
int usable_threads() {
  Index threads = omp_get_max_threads();
  Index quota = 0;
  Index period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) {
    threads = std::min(threads, ceil_div(quota, period));
  }
  return static_cast<int>(threads);
}

std::size_t usable_memory() {
  const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::size_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(physical, limit) : physical;
}

DeviceInfo describe(std::int64_t target, int threads) {
  std::array<char, 100> brand = {};
  const std::string processor = hwy::platform::GetCpuString(brand.data()) ? brand.data() : "CPU";
  DeviceInfo info{.name = "cpu",
                  .description = processor.substr(0, processor.find_last_not_of(' ') + 1) + ", " +
                                 variant_name(target) + ", " + std::to_string(threads) +
                                 (threads == 1 ? " thread" : " threads"),
                  .memory_bytes = usable_memory()};
  for (const std::int64_t usable : usable_targets()) info.variants.emplace_back(variant_name(usable));
  return info;
}

void* system_allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool large = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, large ? huge_page : 256, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  // Fewer page faults on first use, and fewer TLB misses where rows are read at random.
  if (large) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

std::string mebibytes(std::size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

}  // namespace

DeviceInfo cpu_device() { return describe(choose_target(""), usable_threads()); }

int cpu_threads(const ContextOptions& options) {
  return options.threads > 0 ? options.threads : usable_threads();
}

std::unique_ptr<Backend> make_cpu_backend(const ContextOptions& options) {
  return std::make_unique<cpu::CpuBackend>(options);
}

std::unique_ptr<Backend> make_cpu_worker(const Backend& parent) {
  const auto* const host = dynamic_cast<const cpu::CpuBackend*>(&parent);
  return make_cpu_backend({.threads = 1, .variant = host != nullptr ? variant_name(host->target()) : ""});
}

namespace cpu {

CpuBackend::CpuBackend(const ContextOptions& options)
    : threads_(cpu_threads(options)),
      target_(choose_target(options.variant)),
      allocator_(options.allocator),
      unclaimed_bytes_(usable_memory()) {}

DeviceInfo CpuBackend::info() const { return describe(target_, threads_); }

DevicePtr<std::byte> CpuBackend::allocate(std::size_t bytes) {
  // The system would promise more than it has, and end the process once the pages were written.
  void* block = nullptr;
  if (bytes <= unclaimed_bytes_) block = allocator_ ? allocator_->allocate(bytes) : system_allocate(bytes);
  if (block == nullptr) {
    throw Error(ErrorCode::out_of_memory, "cpu: cannot allocate " + mebibytes(bytes) +
                                              " of memory; at most " + mebibytes(unclaimed_bytes_) +
                                              " are left");
  }
  unclaimed_bytes_ -= bytes;
  return DevicePtr<std::byte>(static_cast<std::byte*>(block));
}

void CpuBackend::release(DevicePtr<std::byte> block, std::size_t bytes) noexcept {
  unclaimed_bytes_ += bytes;
  if (allocator_) {
    allocator_->release(raw(block), bytes);
  } else {
    std::free(raw(block));
  }
}

void CpuBackend::upload(DevicePtr<void> target, const void* source, std::size_t bytes) {
  if (bytes > 0) std::memcpy(raw(target), source, bytes);
}

void CpuBackend::download(void* target, DevicePtr<const void> source, std::size_t bytes) {
  if (bytes > 0) std::memcpy(target, raw(source), bytes);
}

void CpuBackend::zero(DevicePtr<void> target, std::size_t bytes) {
  if (bytes > 0) std::memset(raw(target), 0, bytes);
}

// An operation has finished when its call returns.
void CpuBackend::synchronize() {}

}  // namespace cpu
}  // namespace fusefit::kernels
