// Rounds the operands of a fixed-point product, a sheet at a time: one run of each of up to 96 lines.
//
// A run v becomes step q, with whole numbers |q_k| <= 32767 and |q| <= 46340. So by Cauchy-Schwarz no dot
// product of two runs leaves 32 bits, though its sums may wrap on the way. The run's largest entry is a
// multiple of the step, which keeps constants and indicators exact.
#if defined(FUSEFIT_CPU_FIXED_POINT_SHEET_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_FIXED_POINT_SHEET_INL
#undef FUSEFIT_CPU_FIXED_POINT_SHEET_INL
#else
#define FUSEFIT_CPU_FIXED_POINT_SHEET_INL
#endif

#include <algorithm>

#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// Vectors that enter dot products: the rows or the columns of a matrix.
struct Lines {
  const float* data;
  Index count, depth, stride;
  bool are_rows;

  Lines part(Index first, Index most, Index from, Index most_depth) const {
    return {data + (are_rows ? first * stride + from : from * stride + first), std::min(most, count - first),
            std::min(most_depth, depth - from), stride, are_rows};
  }
};

struct alignas(64) Sheet {
  static constexpr Index lines = 96, run = 256, pairs = run / 2, strip = 2 * lanes<float>;
  /// At least |q|, with room for rounding, which lengthens it by at most 1/2 a term.
  static constexpr float longest = 46200;

  /// A left operand has its lines one after another. A right one has strips of them, stored pair by pair.
  enum class Side { left, right };
  static constexpr Index at(Side side, Index line, Index pair) {
    return side == Side::left ? line * pairs + pair : (line / strip * pairs + pair) * strip + line % strip;
  }

  Int16Pair words[lines * pairs];
  float steps[lines];

  /// `spare` is overwritten.
  void round(const Lines& source, Side side, Sheet& spare) {
    const bool direct = source.are_rows == (side == Side::left);
    Sheet& first = direct ? *this : spare;
    source.are_rows ? first.round_rows(source) : first.round_columns(source);
    if (direct) return;
    side == Side::left ? turn<Side::left>(spare, source) : turn<Side::right>(spare, source);
  }

  /// Takes `source` from a sheet that holds it for the other side.
  template <Side To>
  HWY_NOINLINE void turn(const Sheet& other, const Lines& source) {
    constexpr Side from = To == Side::left ? Side::right : Side::left;
    const hn::FixedTag<std::uint32_t, 4> d;
    const hn::FixedTag<std::uint64_t, 2> halves;
    constexpr Index read_step = from == Side::left ? pairs : strip,
                    write_step = To == Side::left ? pairs : strip;
    std::copy_n(other.steps, lines, steps);
    for (Index line = 0; line < source.count; line += 4) {
      for (Index pair = 0; 2 * pair < source.depth; pair += 4) {
        const auto read = [&](int i) FUSEFIT_INLINE_LAMBDA {
          return hn::Load(d, &other.words[at(from, line, pair) + i * read_step].bits);
        };
        const auto write = [&](int i, auto upper, auto lower) FUSEFIT_INLINE_LAMBDA {
          const auto a = hn::BitCast(halves, upper), b = hn::BitCast(halves, lower);
          Int16Pair* const to = words + at(To, line, pair) + i * write_step;
          hn::Store(hn::BitCast(d, hn::InterleaveLower(halves, a, b)), d, &to[0].bits);
          hn::Store(hn::BitCast(d, hn::InterleaveUpper(halves, a, b)), d, &to[write_step].bits);
        };
        const auto a = read(0), b = read(1), c = read(2), e = read(3);
        write(0, hn::InterleaveLower(d, a, b), hn::InterleaveLower(d, c, e));
        write(2, hn::InterleaveUpper(d, a, b), hn::InterleaveUpper(d, c, e));
      }
    }
  }

 private:
  using Floats = Vector<float>;
  using Tag = hn::ScalableTag<float>;

  /// Entries j and on of `count`, with zeros past their end.
  static HWY_INLINE Floats load(const float* values, Index j, Index count) {
    if (HWY_LIKELY(j + lanes<float> <= count)) return hn::LoadU(Tag(), values + j);
    return j < count ? hn::LoadN(Tag(), values + j, count - j) : hn::Zero(Tag());
  }

  static HWY_INLINE Vector<std::int32_t> whole(Floats value) {
    // A sum with 1.5 2^23 has the nearest whole number in its low bits.
    const hn::ScalableTag<std::int32_t> d;
    const Floats shift = hn::Set(Tag(), 0x1.8p23F);
    return hn::BitCast(d, value + shift) - hn::BitCast(d, shift);
  }

  HWY_NOINLINE void round_rows(const Lines& source) {
    const Tag d;
    const hn::ScalableTag<std::int16_t> halves;
    const Index depth = source.depth;
    HWY_ALIGN float largest[lines] = {}, squares[lines] = {}, factors[lines];
    for (Index i = 0; i < source.count; ++i) {
      const float* const row = source.data + i * source.stride;
      Floats most = hn::Zero(d), even = most, odd = most;
      for (Index k = 0; k < depth; k += strip) {
        const Floats a = load(row, k, depth), b = load(row, k + lanes<float>, depth);
        most = hn::Max(most, hn::Max(hn::Abs(a), hn::Abs(b)));
        even = hn::MulAdd(a, a, even);
        odd = hn::MulAdd(b, b, odd);
      }
      largest[i] = hn::ReduceMax(d, most);
      squares[i] = hn::ReduceSum(d, even + odd);
    }
    choose_steps(largest, squares, factors);
    for (Index i = 0; i < source.count; ++i) {
      const float* const row = source.data + i * source.stride;
      const Floats factor = hn::Set(d, factors[i]);
      for (Index k = 0; k < depth; k += strip) {
        const auto both = hn::OrderedDemote2To(halves, whole(factor * load(row, k, depth)),
                                               whole(factor * load(row, k + lanes<float>, depth)));
        hn::Store(hn::BitCast(hn::ScalableTag<std::uint32_t>(), both), hn::ScalableTag<std::uint32_t>(),
                  &words[at(Side::left, i, k / 2)].bits);
      }
    }
  }

  HWY_NOINLINE void round_columns(const Lines& source) {
    const Tag d;
    const hn::ScalableTag<std::uint32_t> bits;
    const Index count = source.count, depth = source.depth;
    HWY_ALIGN float largest[lines] = {}, squares[lines] = {}, factors[lines];
    const auto for_each_pair = [&](const auto& use) FUSEFIT_INLINE_LAMBDA {
      for (Index k = 0; k < depth; k += 2) {
        const float* const row = source.data + k * source.stride;
        for (Index j = 0; j < count; j += lanes<float>)
          use(k / 2, j, load(row, j, count),
              k + 1 < depth ? load(row + source.stride, j, count) : hn::Zero(d));
      }
    };
    for_each_pair([&](Index, Index j, Floats a, Floats b) FUSEFIT_INLINE_LAMBDA {
      hn::Store(hn::Max(hn::Load(d, largest + j), hn::Max(hn::Abs(a), hn::Abs(b))), d, largest + j);
      hn::Store(hn::Load(d, squares + j) + hn::MulAdd(a, a, b * b), d, squares + j);
    });
    choose_steps(largest, squares, factors);
    for_each_pair([&](Index pair, Index j, Floats a, Floats b) FUSEFIT_INLINE_LAMBDA {
      const Floats factor = hn::Load(d, factors + j);
      const PairVector first = hn::BitCast(bits, whole(factor * a)),
                       second = hn::BitCast(bits, whole(factor * b));
      hn::Store(hn::OrAnd(hn::ShiftLeft<16>(second), first, hn::Set(bits, 0xFFFF)), bits,
                &words[at(Side::right, j, pair)].bits);
    });
  }

  /// Also gives the factors that lead to whole numbers.
  void choose_steps(const float* largest, const float* squares, float* factors) {
    const Tag d;
    for (Index j = 0; j < lines; j += lanes<float>) {
      // The floor lies far enough above the entries whose squares underflow.
      const Floats most = hn::Max(hn::Load(d, largest + j), hn::Set(d, 0x1p-54F)),
                   sum = hn::Load(d, squares + j);
      const Floats share = most / hn::Max(hn::Sqrt(sum), most);
      const Floats levels = hn::Floor(hn::Min(hn::Set(d, longest) * share, hn::Set(d, 32767)));
      hn::Store(levels / most, d, factors + j);
      hn::Store(hn::MulAdd(sum, hn::Zero(d), most / levels), d, steps + j);  // NaN, unless the sum is finite
    }
  }
};

/// sums(i, j) += the dot product of lines i and column + j, for a strip of j and at least the i from
/// `first_line` to `end_line`.
///
/// Tile::add_product would do, but GCC 12 spills its integer sums on AVX2: it makes all of a step's products
/// before it adds any, and keeps each sum in two vector types. Hence a plain vector type, and the asm.
static HWY_NOINLINE void add_products(const Sheet& left, Index first_line, Index end_line, const Sheet& right,
                                      Index column, Index pairs, float* sums) {
  using Sums = Vector<std::int32_t>;
  using Plain = std::int32_t __attribute__((vector_size(sizeof(Sums))));
  constexpr int rows = vector_registers == 32 ? 8 : 6, width = lanes<float>;
  const hn::ScalableTag<float> d;
  const auto wrapped = [](Plain plain) FUSEFIT_INLINE_LAMBDA {
    Sums vector;
    hwy::CopySameSize(&plain, &vector.raw);
    return vector;
  };
  for (Index line = first_line / rows * rows; line < end_line; line += rows) {
    const Int16Pair *a = left.words + Sheet::at(Sheet::Side::left, line, 0),
                    *b = right.words + Sheet::at(Sheet::Side::right, column, 0);
    Plain dots[2 * rows] = {};
#pragma GCC unroll 4
    for (const Int16Pair* const end = a + pairs; a != end; ++a, b += Sheet::strip) {
      const PairVector first = load_pairs(b), second = load_pairs(b + width);
      FUSEFIT_UNROLL
      for (int t = 0; t < 2 * rows; t += 2) {
        const PairVector own = hn::Set(hn::ScalableTag<std::uint32_t>(), a[t / 2 * Sheet::pairs].bits);
#if HWY_TARGET == HWY_AVX2
        const Sums zero = hn::Zero(hn::ScalableTag<std::int32_t>());
        asm volatile("vpaddd %2, %0, %0; vpaddd %3, %1, %1"
                     : "+&x"(dots[t]), "+x"(dots[t + 1])
                     : "x"(add_pair_products(own, first, zero).raw),
                       "x"(add_pair_products(own, second, zero).raw));
#else
        const Sums both[] = {add_pair_products(own, first, wrapped(dots[t])),
                             add_pair_products(own, second, wrapped(dots[t + 1]))};
        hwy::CopySameSize(&both[0].raw, &dots[t]);
        hwy::CopySameSize(&both[1].raw, &dots[t + 1]);
#endif
      }
    }
    FUSEFIT_UNROLL
    for (int t = 0; t < 2 * rows; ++t) {
      const Index i = line + t / 2, j = Index{t % 2} * width;
      const Vector<float> scaled = hn::ConvertTo(d, wrapped(dots[t])) * hn::Load(d, right.steps + column + j);
      float* const sum = sums + i * Sheet::strip + j;
      hn::Store(hn::MulAdd(scaled, hn::Set(d, left.steps[i]), hn::Load(d, sum)), d, sum);
    }
  }
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
