// The one header with inline PTX. Under a plain C++ compiler the emulator supplies the same names.
#pragma once

#ifndef __CUDACC__
#include "emulator/simt.hpp"
#else

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "fusefit/element.hpp"

namespace fusefit::kernels::cuda {

// on_hopper() says whether this code is for sm_90a, which alone has stmatrix and wgmma. Elsewhere they trap.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ constexpr bool on_hopper() { return true; }
#define FUSEFIT_HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#else
__device__ constexpr bool on_hopper() { return false; }
#define FUSEFIT_HOPPER_ASM(...) __trap()
#endif

/// Issues `instruction`, a macro, with PTX's name for the 16-bit type T.
#define FUSEFIT_FOR_TYPE(T, instruction)       \
  if constexpr (std::is_same_v<T, Bfloat16>) { \
    instruction("bf16");                       \
  } else {                                     \
    static_assert(std::is_same_v<T, Float16>); \
    instruction("f16");                        \
  }

/// The block's dynamic shared memory. Kernels declare no __shared__ variable of their own.
template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(1024) unsigned char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

// ---- Two 16-bit numbers in a word, the first in its low half.

/// Rounds to nearest, ties to even.
template <class T>
__device__ __forceinline__ std::uint32_t pack_pair(float first, float second) {
  std::uint32_t pair;
#define FUSEFIT_PACK(type) asm("cvt.rn." type "x2.f32 %0,%1,%2;" : "=r"(pair) : "f"(second), "f"(first))
  FUSEFIT_FOR_TYPE(T, FUSEFIT_PACK)
  return pair;
}

/// The same, with negative numbers turned to 0. NaN stays NaN.
template <class T>
__device__ __forceinline__ std::uint32_t pack_relu_pair(float first, float second) {
  std::uint32_t pair;
#define FUSEFIT_PACK_RELU(type) \
  asm("cvt.rn.relu." type "x2.f32 %0,%1,%2;" : "=r"(pair) : "f"(second), "f"(first))
  FUSEFIT_FOR_TYPE(T, FUSEFIT_PACK_RELU)
  return pair;
}

template <class T>
__device__ __forceinline__ float2 unpack_pair(std::uint32_t pair) {
  float2 values = make_float2(__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U));
  if constexpr (std::is_same_v<T, Float16>) {
    asm("{.reg .f16 x,y; mov.b32 {x,y},%2; cvt.f32.f16 %0,x; cvt.f32.f16 %1,y;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
  }
  return values;
}

/// All ones in each half that is neither 0 nor -0, which have the same bits in both types.
__device__ __forceinline__ std::uint32_t nonzero_halves(std::uint32_t pair) {
  std::uint32_t mask;
  asm("set.neu.u32.f16x2 %0,%1,%2;" : "=r"(mask) : "r"(pair), "r"(0));
  return mask;
}

// ---- A warp's products, and the moves of their operands.

/// d += a b for a 16 x 8 a and an 8 x 8 b; the low 13 bits of each operand are ignored. With g = lane / 4 and
/// t = lane % 4, a lane holds a(g, t), a(g + 8, t), a(g, t + 4), a(g + 8, t + 4); b(t, g), b(t + 4, g);
/// d(g, 2t), d(g, 2t + 1), d(g + 8, 2t), d(g + 8, 2t + 1).
__device__ __forceinline__ void mma_tf32(float (&d)[4], const std::uint32_t (&a)[4],
                                         const std::uint32_t (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// The same with 16 terms of a 16-bit type: the word that held term t now holds terms 2t and 2t + 1.
template <class T>
__device__ __forceinline__ void mma_16(float (&d)[4], const std::uint32_t (&a)[4],
                                       const std::uint32_t (&b)[2]) {
#define FUSEFIT_MMA(type)                                                \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type    \
               ".f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])          \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  FUSEFIT_FOR_TYPE(T, FUSEFIT_MMA);
}

/// As mma_tf32, in IEEE f64. Before sm_90 it takes four instructions of 8 x 8 x 4.
__device__ __forceinline__ void mma_f64(double (&d)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
                 : "+d"(d[i % 2 * 2]), "+d"(d[i % 2 * 2 + 1])
                 : "d"(a[i]), "d"(b[i / 2]));
  }
#endif
}

/// Four 8 x 4 matrices of 32-bit words. Lane l names the 16-byte row l % 8 of matrix l / 8, and receives
/// word l % 4 of row l / 4 of each.
__device__ __forceinline__ void load_matrices(std::uint32_t (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.x4.m8n8.shared.b16 {%0,%1,%2,%3},[%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}

/// Four 8 x 8 matrices of 16-bit numbers, named in the same way. Lane l receives column l / 4 of rows
/// 2 (l % 4) and 2 (l % 4) + 1 of each.
__device__ __forceinline__ void load_matrices_transposed(std::uint32_t (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.x4.trans.m8n8.shared.b16 {%0,%1,%2,%3},[%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}

/// The inverse of load_matrices.
__device__ __forceinline__ void store_matrices(void* row, const std::uint32_t (&words)[4]) {
  FUSEFIT_HOPPER_ASM(
      "stmatrix.sync.aligned.x4.m8n8.shared.b16 [%0],{%1,%2,%3,%4};" ::"r"(shared_address(row)),
      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
      : "memory");
}

// ---- wgmma: products that a group of four warps starts together, and that run in the background.
//
// Warp w of the group holds rows 16 w to 16 w + 15 of the sums and of a left operand in registers, as mma_16
// does. An operand in shared memory is named by a descriptor, and Down says that its terms run down its rows.
// From group_fence() to group_wait(), nothing else may touch the registers or write the operands.

/// Stops the compiler from moving any use of these registers past this point.
template <class Registers>
__device__ __forceinline__ void pin(Registers& registers) {
  if constexpr (std::is_same_v<Registers, float>) {
    asm volatile("" : "+f"(registers)::"memory");
  } else if constexpr (std::is_same_v<Registers, std::uint32_t>) {
    asm volatile("" : "+r"(registers)::"memory");
  } else if constexpr (std::is_array_v<Registers>) {
#pragma unroll
    for (auto& each : registers) pin(each);
  } else {
    pin(registers.words);
  }
}

/// Lets wgmma see what this thread has written to shared memory. A barrier must follow.
__device__ __forceinline__ void fence_shared_for_groups() {
  FUSEFIT_HOPPER_ASM("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Hands over all the registers that the products which follow will use.
template <class... Registers>
__device__ __forceinline__ void group_fence(Registers&... registers) {
  (pin(registers), ...);
  FUSEFIT_HOPPER_ASM("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void group_commit() {
  FUSEFIT_HOPPER_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most Pending committed batches are in flight, and takes back the sums of the others.
template <int Pending, class... Registers>
__device__ __forceinline__ void group_wait(Registers&... sums) {
  FUSEFIT_HOPPER_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  (pin(sums), ...);
}

// For each number of columns: the sums as operands of an asm statement, and their names in its text.
#define FUSEFIT_SUMS_8(j) "+f"(d[j][0]), "+f"(d[j][1]), "+f"(d[j][2]), "+f"(d[j][3])
#define FUSEFIT_SUMS_16(j) FUSEFIT_SUMS_8(j), FUSEFIT_SUMS_8((j) + 1)
#define FUSEFIT_SUMS_32(j) FUSEFIT_SUMS_16(j), FUSEFIT_SUMS_16((j) + 2)
#define FUSEFIT_SUMS_64(j) FUSEFIT_SUMS_32(j), FUSEFIT_SUMS_32((j) + 4)
#define FUSEFIT_SUMS_128(j) FUSEFIT_SUMS_64(j), FUSEFIT_SUMS_64((j) + 8)
#define FUSEFIT_NAMES_8 "%0,%1,%2,%3"
#define FUSEFIT_NAMES_16 FUSEFIT_NAMES_8 ",%4,%5,%6,%7"
#define FUSEFIT_NAMES_32 FUSEFIT_NAMES_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define FUSEFIT_NAMES_64 FUSEFIT_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define FUSEFIT_NAMES_96 FUSEFIT_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define FUSEFIT_NAMES_128 FUSEFIT_NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"

/// `adds` and `rest` name the operands that follow the sums; the predicate p says whether the sums are kept.
#define FUSEFIT_WGMMA(columns, type, adds, rest, ...)                                                      \
  if constexpr (8 * Octets == (columns))                                                                   \
  FUSEFIT_HOPPER_ASM("{.reg .pred p; setp.ne.b32 p," adds ",0; wgmma.mma_async.sync.aligned.m64n" #columns \
                     "k16.f32." type "." type " {" FUSEFIT_NAMES_##columns "}," rest ";}"                  \
                     : FUSEFIT_SUMS_##columns(0)                                                           \
                     : "r"(int{add}), __VA_ARGS__)

/// Starts d += a b for 64 rows, 16 terms, and 16, 32, 64 or 128 columns; or d = a b, unless it is to `add`.
template <class T, bool Down, int Octets>
__device__ __forceinline__ void group_mma(float (&d)[Octets][4], const std::uint32_t (&a)[4], std::uint64_t b,
                                          bool add = true) {
  static_assert(Octets == 2 || Octets == 4 || Octets == 8 || Octets == 16);
#define FUSEFIT_HELD "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{Down})
#define FUSEFIT_HELD_MMA(type)                                                     \
  FUSEFIT_WGMMA(16, type, "%8", "{%9,%10,%11,%12},%13,p,1,1,%14", FUSEFIT_HELD);   \
  FUSEFIT_WGMMA(32, type, "%16", "{%17,%18,%19,%20},%21,p,1,1,%22", FUSEFIT_HELD); \
  FUSEFIT_WGMMA(64, type, "%32", "{%33,%34,%35,%36},%37,p,1,1,%38", FUSEFIT_HELD); \
  FUSEFIT_WGMMA(128, type, "%64", "{%65,%66,%67,%68},%69,p,1,1,%70", FUSEFIT_HELD)
  FUSEFIT_FOR_TYPE(T, FUSEFIT_HELD_MMA)
}

/// The same with both operands in shared memory, and also for 8 columns.
template <class T, bool LeftDown, bool Down, int Octets>
__device__ __forceinline__ void group_mma_shared(float (&d)[Octets][4], std::uint64_t a, std::uint64_t b,
                                                 bool add = true) {
  static_assert(Octets == 1 || Octets == 2 || Octets == 4 || Octets == 8 || Octets == 16);
#define FUSEFIT_NAMED "l"(a), "l"(b), "n"(int{LeftDown}), "n"(int{Down})
#define FUSEFIT_NAMED_MMA(type)                                           \
  FUSEFIT_WGMMA(8, type, "%4", "%5,%6,p,1,1,%7,%8", FUSEFIT_NAMED);       \
  FUSEFIT_WGMMA(16, type, "%8", "%9,%10,p,1,1,%11,%12", FUSEFIT_NAMED);   \
  FUSEFIT_WGMMA(32, type, "%16", "%17,%18,p,1,1,%19,%20", FUSEFIT_NAMED); \
  FUSEFIT_WGMMA(64, type, "%32", "%33,%34,p,1,1,%35,%36", FUSEFIT_NAMED); \
  FUSEFIT_WGMMA(128, type, "%64", "%65,%66,p,1,1,%67,%68", FUSEFIT_NAMED)
  FUSEFIT_FOR_TYPE(T, FUSEFIT_NAMED_MMA)
}

// ---- From global memory.

/// Starts to bring the line at a valid global address into the L2 cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Starts a copy of Bytes (4, 8 or 16, and so aligned) from global to shared memory. Only the first
/// `valid_bytes` are read; the rest are written as zeros.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* target, const void* source, int valid_bytes) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0],[%1],16,%2;" ::"r"(shared_address(target)),
                 "l"(source), "r"(valid_bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0],[%1],%3,%2;" ::"r"(shared_address(target)),
                 "l"(source), "r"(valid_bytes), "n"(Bytes)
                 : "memory");
  }
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most Pending of this thread's committed groups are in flight.
template <int Pending>
__device__ __forceinline__ void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace fusefit::kernels::cuda

#endif
