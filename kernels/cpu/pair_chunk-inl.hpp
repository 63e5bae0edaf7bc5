// A row's scores against a chunk of points, and which of them lie within a limit.
#if defined(FUSEFIT_CPU_PAIR_CHUNK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_CHUNK_INL
#undef FUSEFIT_CPU_PAIR_CHUNK_INL
#else
#define FUSEFIT_CPU_PAIR_CHUNK_INL
#endif

#include <algorithm>
#include <bit>

#include "cpu/pair_layout.hpp"
#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// Some of a chunk's points.
struct ChunkBits {
  static constexpr int word_bits = 64, word_count = PointLayout::most_chunk_points / word_bits;

  std::uint64_t words[word_count] = {};

  HWY_INLINE int count() const {
    int sum = 0;
    for (const std::uint64_t word : words) sum += std::popcount(word);
    return sum;
  }

  HWY_INLINE ChunkBits without(ChunkBits others) const {
    for (int w = 0; w < word_count; ++w) others.words[w] = words[w] & ~others.words[w];
    return others;
  }

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (int w = 0; w < word_count; ++w) {
      for (std::uint64_t rest = words[w]; rest != 0; rest &= rest - 1)
        visit(w * word_bits + std::countr_zero(rest));
    }
  }
};

struct ChunkScores {
  static constexpr int run = PointLayout::run_points;
  /// They are aligned, and padded with inf to a multiple of this.
  static constexpr int group = std::max(2 * lanes<float>, run);

  const PointLayout::Chunk& chunk;
  const float* scores;
  double error = 0;               ///< the largest of the points'
  const float* errors = nullptr;  ///< each point's, if they differ

  HWY_INLINE double error_of(int j) const { return errors != nullptr ? errors[j] : error; }

  HWY_INLINE Vector<float> lane_minima() const {
    const hn::ScalableTag<float> d;
    Vector<float> even = hn::Load(d, scores), odd = hn::Load(d, scores + lanes<float>);
    for (int j = 2 * lanes<float>; j < chunk.count; j += 2 * lanes<float>) {
      even = hn::Min(even, hn::Load(d, scores + j));
      odd = hn::Min(odd, hn::Load(d, scores + j + lanes<float>));
    }
    return hn::Min(even, odd);
  }

  /// A bit for each score of the run from `first` that is at most `highest`, which may be padding.
  HWY_INLINE unsigned run_within(int first, float highest) const {
    const hn::ScalableTag<float> d;
    unsigned bits = 0;
    for (int j = 0; j < run; j += lanes<float>) {
      std::uint8_t bytes[8] = {};
      hn::StoreMaskBits(d, hn::Le(hn::Load(d, scores + first + j), hn::Set(d, highest)), bytes);
      bits |= static_cast<unsigned>(bytes[0] | bytes[1] << 8) << j;
    }
    return bits;
  }

  HWY_INLINE ChunkBits within(float highest) const {
    constexpr int word_bits = ChunkBits::word_bits;
    ChunkBits bits;
    for (int first = 0; first < chunk.count; first += word_bits) {
      const int length = std::min(word_bits, chunk.count - first);
      std::uint64_t word = 0;
      for (int j = 0; j < length; j += run) word |= std::uint64_t{run_within(first + j, highest)} << j;
      bits.words[first / word_bits] = word & ~std::uint64_t{0} >> (word_bits - length);
    }
    return bits;
  }

  /// The points with the `wanted` least scores, and seldom many more. Those lie from `low` to `high`.
  HWY_INLINE ChunkBits least(int wanted, float low, float high) const {
    if (high == HUGE_VALF) high = *std::max_element(scores, scores + chunk.count);
    for (int halving = 0; halving < 10; ++halving) {
      const float middle = low + (high - low) / 2;
      const ChunkBits bits = within(middle);
      if (bits.count() >= wanted && 4 * bits.count() <= 5 * wanted) return bits;
      (bits.count() >= wanted ? high : low) = middle;
    }
    return within(high);
  }
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
