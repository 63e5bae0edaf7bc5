// What kernels/cuda/simt.cuh is under a plain C++ compiler: its wrappers, and the language's built-ins.
#pragma once

#include <cstdint>

#include "emulator/async_copy.hpp"
#include "emulator/built_ins.hpp"
#include "emulator/group_product.hpp"
#include "emulator/memory.hpp"
#include "emulator/packed.hpp"
#include "emulator/tensor_core.hpp"
#include "emulator/warp.hpp"

namespace fusefit::kernels::cuda {

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(emulator::block_memory.start);
}

using emulator::fence_shared_for_groups;
using emulator::group_commit;
using emulator::load_matrices;
using emulator::load_matrices_transposed;
using emulator::mma_f64;
using emulator::mma_tf32;
using emulator::nonzero_halves;
using emulator::on_hopper;
using emulator::pack_pair;
using emulator::pack_relu_pair;
using emulator::store_matrices;
using emulator::unpack_pair;

inline std::uint32_t shared_address(const void* pointer) { return emulator::block_memory.offset(pointer); }

template <class T>
void mma_16(float (&d)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  emulator::mma_16(element_of<T>, d, a, b);
}

template <class... Registers>
void group_fence(Registers&... registers) {
  emulator::fence_registers({{reinterpret_cast<std::byte*>(&registers), sizeof registers}...});
}

template <int Pending, class... Registers>
void group_wait(Registers&... sums) {
  emulator::wait_for_products(Pending, {{reinterpret_cast<std::byte*>(&sums), sizeof sums}...});
}

template <class T, bool Down, int Octets>
void group_mma(float (&d)[Octets][4], const std::uint32_t (&a)[4], std::uint64_t b, bool add = true) {
  emulator::start_product({element_of<T>, d, Octets, a, {}, {b, Down}, add});
}

template <class T, bool LeftDown, bool Down, int Octets>
void group_mma_shared(float (&d)[Octets][4], std::uint64_t a, std::uint64_t b, bool add = true) {
  emulator::start_product({element_of<T>, d, Octets, nullptr, {a, LeftDown}, {b, Down}, add});
}

inline void prefetch(const void* address) { emulator::require_global(address, 1, "a prefetch"); }

template <int Bytes>
void copy_async(void* target, const void* source, int valid_bytes) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  emulator::start_copy(target, source, Bytes, valid_bytes);
}

inline void commit_copies() { emulator::commit_copy_group(); }

template <int Pending>
void wait_copies() {
  emulator::wait_for_copy_groups(Pending);
}

}  // namespace fusefit::kernels::cuda
