// The probes of wgmma's wrappers. Each runs the whole sequence, since ptxas accepts no part of it alone, and
// its wrong twin has a mistake in that one wrapper.
#include <cute/arch/copy_sm90_tma.hpp>
#include <cute/arch/mma_sm90.hpp>
#include <utility>

#include "probes.cuh"

namespace {

namespace gmma = cute::SM90::GMMA;
using enum gmma::Major;

enum class Mistake { none, proxy_fence, fence, commit, wait, way };

struct Descriptors {
  std::uint64_t left, right;
};
/// A pair for each shape, so that the compiler has no choice of loads to share.
__constant__ Descriptors descriptors[17];

template <class Theirs, bool Held, int Octets, std::size_t... Index>
__device__ void start_theirs(float (&d)[Octets][4], const uint32_t (&a)[4], bool add,
                             std::index_sequence<Index...>) {
  const auto scale = add ? gmma::ScaleOut::One : gmma::ScaleOut::Zero;
  if constexpr (Held) {
    Theirs::fma(a[0], a[1], a[2], a[3], descriptors[Octets].right, d[Index / 4][Index % 4]..., scale);
  } else {
    Theirs::fma(descriptors[Octets].left, descriptors[Octets].right, d[Index / 4][Index % 4]..., scale);
  }
}

/// A left operand in shared memory runs down where the right one does not.
template <Wrapper Which, Mistake Planted, class Theirs, class T, int Octets, bool Held, bool Down,
          bool Add = true>
__device__ void multiply(uint32_t* data) {
  constexpr Mistake mistake = Which == Wrapper::wrong ? Planted : Mistake::none;
  volatile float* sums = reinterpret_cast<float*>(data);
  uint32_t a[4];
  float d[Octets][4];
  for (int i = 0; i < 4; ++i) a[i] = Held ? __float_as_uint(sums[32 * i]) : 0;
  for (int i = 0; i < 4 * Octets; ++i) d[i / 4][i % 4] = sums[128 + 32 * i];
  if constexpr (Which != Wrapper::cute) {
    if (mistake != Mistake::proxy_fence) fence_shared_for_groups();
    group_fence(d, a);
    if (mistake == Mistake::fence) group_fence();
    constexpr bool down = Down != (mistake == Mistake::way);
    if constexpr (Held) group_mma<T, down>(d, a, descriptors[Octets].right, Add);
    if constexpr (!Held)
      group_mma_shared<T, !down, down>(d, descriptors[Octets].left, descriptors[Octets].right, Add);
    group_commit();
    if (mistake == Mistake::commit) group_commit();
    if (mistake == Mistake::wait) group_wait<1>();
    group_wait<0>(d);
  } else if constexpr (on_hopper()) {
    cute::tma_store_fence();
    for (int i = 0; i < 4 * Octets; ++i) cute::warpgroup_fence_operand(d[i / 4][i % 4]);
    for (uint32_t& word : a) cute::warpgroup_fence_operand(word);
    cute::warpgroup_arrive();
    start_theirs<Theirs, Held>(d, a, Add, std::make_index_sequence<4 * Octets>{});
    cute::warpgroup_commit_batch();
    cute::warpgroup_wait<0>();
    for (int i = 0; i < 4 * Octets; ++i) cute::warpgroup_fence_operand(d[i / 4][i % 4]);
  }
  for (int i = 0; i < 4 * Octets; ++i) sums[32 * i] = d[i / 4][i % 4];
}

template <Wrapper Which>
__device__ void probe_group_mma(uint32_t* data) {
  multiply<Which, Mistake::way, gmma::MMA_64x16x16_F32F16F16_RS<K, MN>, Float16, 2, true, true>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x64x16_F32BF16BF16_RS<K, K>, Bfloat16, 8, true, false>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x32x16_F32F16F16_RS<K, K>, Float16, 4, true, false>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x128x16_F32F16F16_RS<K, K>, Float16, 16, true, false, false>(
      data);
}

template <Wrapper Which>
__device__ void probe_group_mma_shared(uint32_t* data) {
  multiply<Which, Mistake::way, gmma::MMA_64x8x16_F32BF16BF16_SS<MN, K>, Bfloat16, 1, false, false>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x16x16_F32BF16BF16_SS<K, MN>, Bfloat16, 2, false, true>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x64x16_F32F16F16_SS<K, MN>, Float16, 8, false, true>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x32x16_F32F16F16_SS<K, MN>, Float16, 4, false, true>(data);
  multiply<Which, Mistake::way, gmma::MMA_64x128x16_F32F16F16_SS<MN, K>, Float16, 16, false, false, false>(
      data);
}

}  // namespace

#define FUSEFIT_SEQUENCE_PROBES(name, mistake)                                                               \
  template <Wrapper Which>                                                                                   \
  __device__ void probe_##name(uint32_t* data) {                                                             \
    multiply<Which, Mistake::mistake, gmma::MMA_64x16x16_F32F16F16_RS<K, K>, Float16, 2, true, false>(data); \
  }                                                                                                          \
  FUSEFIT_PROBES(name)

FUSEFIT_PROBES(group_mma)
FUSEFIT_PROBES(group_mma_shared)
FUSEFIT_SEQUENCE_PROBES(fence_shared_for_groups, proxy_fence)
FUSEFIT_SEQUENCE_PROBES(group_fence, fence)
FUSEFIT_SEQUENCE_PROBES(group_commit, commit)
FUSEFIT_SEQUENCE_PROBES(group_wait, wait)
