// The PTX of sm_90's bulk copies and of the barriers in shared memory that they complete. Elsewhere it traps.
//
// A barrier goes through phases 0, 1, 2, ... One ends when all its arrivals have come, and all the bytes that
// they announced have landed. Whoever has waited for that sees those bytes, as does its wgmma.
#pragma once

#include "cuda/simt.cuh"

#ifndef __CUDACC__
#include "emulator/simt_bulk.hpp"
#else

namespace fusefit::kernels::cuda {

/// By one thread. fence_shared_for_groups() and a barrier of the block must follow.
__device__ __forceinline__ void open_barrier(std::uint64_t* barrier, int arrivals) {
  FUSEFIT_HOPPER_ASM("mbarrier.init.shared::cta.b64 [%0],%1;" ::"r"(shared_address(barrier)), "r"(arrivals)
                     : "memory");
}

__device__ __forceinline__ void arrive(std::uint64_t* barrier) {
  FUSEFIT_HOPPER_ASM("mbarrier.arrive.shared::cta.b64 _,[%0];" ::"r"(shared_address(barrier)) : "memory");
}

/// Arrives, and announces copies of so many bytes, fewer than 2^20.
__device__ __forceinline__ void arrive_with_bytes(std::uint64_t* barrier, int bytes) {
  FUSEFIT_HOPPER_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _,[%0],%1;" ::"r"(shared_address(barrier)),
                     "r"(bytes)
                     : "memory");
}

/// For a whole warp: waits while the phase is even, for a `parity` of 0, or odd, for 1.
__device__ __forceinline__ void wait_for_phase(std::uint64_t* barrier, int parity) {
  FUSEFIT_HOPPER_ASM(
      "{.reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over,[%0],%1;"
      "@over bra DONE; bra AGAIN; DONE:}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/// Starts a copy from global to shared memory. Both addresses and the size are multiples of 16.
__device__ __forceinline__ void copy_bulk(void* target, const void* source, int bytes,
                                          std::uint64_t* barrier) {
  FUSEFIT_HOPPER_ASM(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0],[%1],%2,[%3];" ::"r"(
          shared_address(target)),
      "l"(source), "r"(bytes), "r"(shared_address(barrier))
      : "memory");
}

}  // namespace fusefit::kernels::cuda

#endif
