// The probes of the wrappers that a warp or a thread runs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/copy_sm90.hpp>
#include <cute/arch/mma_sm80.hpp>
#include <cute/arch/mma_sm90.hpp>

#include "probes.cuh"

namespace {

template <class To, class From>
__device__ To bits(From value) {
  return reinterpret_cast<To&>(value);
}

template <Wrapper Which, bool Relu>
__device__ void pack(uint32_t* data) {
  const float x = bits<float>(data[Which == Wrapper::wrong ? 32 : 0]),
              y = bits<float>(data[Which == Wrapper::wrong ? 0 : 32]);
  if constexpr (Which == Wrapper::cute) {
    data[0] = bits<uint32_t>(__floats2bfloat162_rn(x, y));
    data[32] = bits<uint32_t>(__floats2half2_rn(x, y));
  } else {
    data[0] = Relu ? pack_relu_pair<Bfloat16>(x, y) : pack_pair<Bfloat16>(x, y);
    data[32] = Relu ? pack_relu_pair<Float16>(x, y) : pack_pair<Float16>(x, y);
  }
}

template <Wrapper Which>
__device__ void probe_pack_pair(uint32_t* data) {
  pack<Which, false>(data);
}

template <Wrapper Which>
__device__ void probe_pack_relu_pair(uint32_t* data) {
  pack<Which, true>(data);
}

template <Wrapper Which>
__device__ void probe_unpack_pair(uint32_t* data) {
  const float2 pair =
      Which == Wrapper::cute ? __half22float2(bits<__half2>(*data)) : unpack_pair<Float16>(*data);
  data[0] = bits<uint32_t>(Which == Wrapper::wrong ? pair.y : pair.x);
  data[32] = bits<uint32_t>(Which == Wrapper::wrong ? pair.x : pair.y);
}

template <Wrapper Which>
__device__ void probe_nonzero_halves(uint32_t* data) {
  if constexpr (Which == Wrapper::ours) *data = nonzero_halves(*data);
  if constexpr (Which == Wrapper::cute) *data = __hneu2_mask(bits<__half2>(*data), bits<__half2>(0));
  if constexpr (Which == Wrapper::wrong) *data = __hne2_mask(bits<__half2>(*data), bits<__half2>(0));
}

/// `ours` and `theirs` take the same arguments.
template <Wrapper Which, class Word, class Sum, class Ours, class Theirs>
__device__ void multiply(uint32_t* data, Ours ours, Theirs theirs) {
  const volatile Word* words = reinterpret_cast<Word*>(data);  // so that all load in one order
  Sum* sums = reinterpret_cast<Sum*>(data);
  const Word a[4] = {words[0], words[32], words[64], words[96]}, b[2] = {words[128], words[160]};
  Sum d[4];
  for (int i = 0; i < 4; ++i) d[i] = sums[192 + 32 * i];
  if constexpr (Which == Wrapper::ours) ours(d, a, b);
  if constexpr (Which == Wrapper::wrong) ours(d, {a[0], a[2], a[1], a[3]}, b);
  if constexpr (Which == Wrapper::cute)
    theirs(d[0], d[1], d[2], d[3], a[0], a[1], a[2], a[3], b[0], b[1], d[0], d[1], d[2], d[3]);
  for (int i = 0; i < 4; ++i) sums[32 * i] = d[i];
}

template <Wrapper Which>
__device__ void probe_mma_tf32(uint32_t* data) {
  multiply<Which, uint32_t, float>(data, mma_tf32, cute::SM80_16x8x8_F32TF32TF32F32_TN::fma);
}

template <Wrapper Which>
__device__ void probe_mma_16(uint32_t* data) {
  multiply<Which, uint32_t, float>(data, mma_16<Bfloat16>, cute::SM80_16x8x16_F32BF16BF16F32_TN::fma);
  multiply<Which, uint32_t, float>(data + 1024, mma_16<Float16>, cute::SM80_16x8x16_F32F16F16F32_TN::fma);
}

template <Wrapper Which>
__device__ void probe_mma_f64(uint32_t* data) {
  if constexpr (on_hopper()) {
    multiply<Which, double, double>(data, mma_f64, cute::SM90::MMA_16x8x8_F64F64F64F64_TN::fma);
  } else {
    multiply<Which, double, double>(data, mma_f64,
                                    [](double& d0, double& d1, double& d2, double& d3, double a0, double a1,
                                       double a2, double a3, double b0, double b1, auto...) {
                                      using Small = cute::SM80_8x8x4_F64F64F64F64_TN;
                                      Small::fma(d0, d1, a0, b0, d0, d1);
                                      Small::fma(d2, d3, a1, b0, d2, d3);
                                      Small::fma(d0, d1, a2, b1, d0, d1);
                                      Small::fma(d2, d3, a3, b1, d2, d3);
                                    });
  }
}

template <Wrapper Which, class Theirs, class Ours>
__device__ void load(uint32_t* data, Ours ours) {
  const cute::uint128_t* row = shared_memory<cute::uint128_t>() + threadIdx.x;
  uint32_t words[4];
  if constexpr (Which == Wrapper::cute) {
    Theirs::copy(*row, words[0], words[1], words[2], words[3]);
  } else {
    ours(words, row);
  }
  for (int i = 0; i < 4; ++i) data[32 * i] = words[Which == Wrapper::wrong ? 3 - i : i];
}

template <Wrapper Which>
__device__ void probe_load_matrices(uint32_t* data) {
  load<Which, cute::SM75_U32x4_LDSM_N>(data, load_matrices);
}

template <Wrapper Which>
__device__ void probe_load_matrices_transposed(uint32_t* data) {
  load<Which, cute::SM75_U16x8_LDSM_T>(data, load_matrices_transposed);
}

template <Wrapper Which>
__device__ void probe_store_matrices(uint32_t* data) {
  cute::uint128_t* row = shared_memory<cute::uint128_t>() + threadIdx.x;
  const uint32_t words[4] = {data[0], data[32], data[64], data[96]};
  if constexpr (Which == Wrapper::ours) store_matrices(row, words);
  if constexpr (Which == Wrapper::wrong) store_matrices(row, {words[0], words[2], words[1], words[3]});
  if constexpr (Which == Wrapper::cute && on_hopper()) {
    cute::SM90_U32x4_STSM_N::copy(words[0], words[1], words[2], words[3], *row);
  }
}

template <Wrapper Which>
__device__ void probe_prefetch(uint32_t* data) {
  if constexpr (Which == Wrapper::cute) {
    cute::prefetch(data);
  } else {
    prefetch(Which == Wrapper::ours ? data : data + 32);
  }
}

template <Wrapper Which, class T, class CuteCopy>
__device__ void copy_one(uint32_t* data) {
  T* target = shared_memory<T>() + threadIdx.x;
  const T* source = reinterpret_cast<const T*>(data);
  const bool valid = blockIdx.x > 0;
  if constexpr (Which == Wrapper::cute) {
    CuteCopy::copy(*source, *target, valid);
  } else {
    copy_async<sizeof(T)>(target, source, valid || Which == Wrapper::wrong ? sizeof(T) : 0);
  }
}

template <Wrapper Which>
__device__ void probe_copy_async(uint32_t* data) {
  copy_one<Which, uint4, cute::SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint4>>(data);
  copy_one<Which, uint2, cute::SM80_CP_ASYNC_CACHEALWAYS_ZFILL<uint2>>(data);
  copy_one<Which, float, cute::SM80_CP_ASYNC_CACHEALWAYS_ZFILL<float>>(data);
}

template <Wrapper Which>
__device__ void probe_commit_copies(uint32_t* data) {
  probe_copy_async<Wrapper::ours>(data);
  if constexpr (Which == Wrapper::ours) commit_copies();
  if constexpr (Which == Wrapper::cute) cute::cp_async_fence();
}

template <Wrapper Which>
__device__ void probe_wait_copies(uint32_t* data) {
  for (int group = 0; group < 3; ++group) probe_commit_copies<Wrapper::ours>(data + 1024 * group);
  if constexpr (Which == Wrapper::ours) wait_copies<1>();
  if constexpr (Which == Wrapper::wrong) wait_copies<2>();
  if constexpr (Which == Wrapper::cute) cute::cp_async_wait<1>();
  __syncthreads();
  *data = *shared_memory<uint32_t>();
}

}  // namespace

FUSEFIT_PROBES(pack_pair)
FUSEFIT_PROBES(pack_relu_pair)
FUSEFIT_PROBES(unpack_pair)
FUSEFIT_PROBES(nonzero_halves)
FUSEFIT_PROBES(mma_tf32)
FUSEFIT_PROBES(mma_16)
FUSEFIT_PROBES(mma_f64)
FUSEFIT_PROBES(load_matrices)
FUSEFIT_PROBES(load_matrices_transposed)
FUSEFIT_PROBES(store_matrices)
FUSEFIT_PROBES(prefetch)
FUSEFIT_PROBES(copy_async)
FUSEFIT_PROBES(commit_copies)
FUSEFIT_PROBES(wait_copies)
