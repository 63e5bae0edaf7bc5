// The keywords and functions that CUDA C++ adds to the language. __shared__ is left out on purpose: all
// shared memory goes through shared_memory(), where it can be poisoned and traced.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): device code calls these without std::

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/tracing.hpp"
#include "emulator/warp.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)

#ifdef __SANITIZE_THREAD__
// With every call inlined, as on the device, the address of an access names one instruction of the kernel.
#define __global__ __attribute__((flatten))
#else
#define __global__
#endif
#define __host__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

// ---- Barriers, votes and shuffles

inline void __syncthreads(int line = __builtin_LINE()) { fusefit::emulator::block_barrier(line); }
inline void __syncwarp(unsigned mask = ~0U) { fusefit::emulator::warp_barrier(mask); }

inline unsigned __ballot_sync(unsigned mask, int vote) { return fusefit::emulator::ballot(mask, vote != 0); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return std::bit_cast<T>(
      static_cast<Bits>(fusefit::emulator::shuffle(mask, std::bit_cast<Bits>(value), lane & 31)));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  return __shfl_sync(mask, value, threadIdx.x ^ lane_bits);
}

// ---- Memory

template <class T>
T __ldg(const T* address) {
  fusefit::emulator::require_aligned(address, sizeof(T), "__ldg");
  fusefit::emulator::require_global(address, sizeof(T), "__ldg");
  return *address;
}

namespace fusefit::emulator {

/// Integers only: the order of floating-point atomics would change a result's bits.
template <class T, class Update>
[[gnu::noinline, gnu::no_sanitize_thread]] T atomic_update(T* address, Update update) {
  static_assert(std::is_same_v<T, int> || std::is_same_v<T, unsigned> ||
                std::is_same_v<T, unsigned long long>);
  require_aligned(address, sizeof(T), "an atomic");
  if (tracing) trace(address, sizeof(T), Access::atomic, __builtin_return_address(0));
  const T old = *address;
  *address = update(old);
  return old;
}

}  // namespace fusefit::emulator

#define FUSEFIT_ATOMIC(name, result)                                                                  \
  template <class T>                                                                                  \
  T name(T* address, std::type_identity_t<T> value) {                                                 \
    return fusefit::emulator::atomic_update(address, [=]([[maybe_unused]] T old) { return result; }); \
  }
FUSEFIT_ATOMIC(atomicAdd, old + value)
FUSEFIT_ATOMIC(atomicMax, value > old ? value : old)

// ---- Bits and arithmetic

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }

namespace fusefit::emulator {

/// Wrong, up or down, by as much as NVIDIA allows a fast function to be.
inline float roughly(float exact, float relative, float absolute) {
  const float sign = std::popcount(std::bit_cast<unsigned>(exact)) % 2 == 0 ? 1 : -1;
  return std::isfinite(exact) ? exact + sign * (relative * exact + absolute) : exact;
}

}  // namespace fusefit::emulator

// glibc declares functions of these names, hence the macros. The error of exp's formula grows with |x|.
#define __expf(x) fusefit::emulator::roughly(exp2f((x)*1.442695041F), 0x1p-23F, 0)
#define __logf(x) fusefit::emulator::roughly(logf(x), 0, 3.59e-7F)
#define __sinf(x) fusefit::emulator::roughly(sinf(x), 0, 3.59e-7F)
inline float __fdividef(float x, float y) {
  return fusefit::emulator::roughly(fabsf(y) > 0x1p126F ? 0 * x : x / y, 0x1p-23F, 0);
}

[[noreturn]] inline void __trap() { fusefit::emulator::fail("a kernel trapped"); }

template <class T>
T min(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return std::fmin(a, b);
  return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return std::fmax(a, b);
  return b > a ? b : a;
}

// NOLINTEND(bugprone-reserved-identifier)
