// The probes of simt_bulk.cuh.
#include <cute/arch/copy_sm90_desc.hpp>
#include <cute/arch/copy_sm90_tma.hpp>

#include "cuda/simt_bulk.cuh"
#include "probes.cuh"

// `ours` and `theirs` name a barrier and a number; the wrong twin gets the next barrier.
#define FUSEFIT_BARRIER_PROBES(name, ours, theirs)                                                     \
  template <Wrapper Which>                                                                             \
  __device__ void probe_##name(uint32_t* data) {                                                       \
    std::uint64_t* const barrier = shared_memory<std::uint64_t>() + (Which == Wrapper::wrong ? 3 : 2); \
    [[maybe_unused]] const int number = static_cast<int>(*data);                                       \
    if constexpr (Which != Wrapper::cute) {                                                            \
      ours;                                                                                            \
    } else if constexpr (on_hopper()) {                                                                \
      theirs;                                                                                          \
    }                                                                                                  \
  }                                                                                                    \
  FUSEFIT_PROBES(name)

FUSEFIT_BARRIER_PROBES(open_barrier, open_barrier(barrier, number),
                       cute::initialize_barrier(*barrier, number))
FUSEFIT_BARRIER_PROBES(arrive, arrive(barrier), cute::arrive_barrier(*barrier))
FUSEFIT_BARRIER_PROBES(arrive_with_bytes, arrive_with_bytes(barrier, number),
                       cute::set_barrier_transaction_bytes(*barrier, number))
FUSEFIT_BARRIER_PROBES(wait_for_phase, wait_for_phase(barrier, number), cute::wait_barrier(*barrier, number))
FUSEFIT_BARRIER_PROBES(copy_bulk, copy_bulk(shared_memory<uint4>() + 8, data, number, barrier),
                       cute::SM90_BULK_COPY_G2S::copy(data, barrier, shared_memory<uint4>() + 8, number))
