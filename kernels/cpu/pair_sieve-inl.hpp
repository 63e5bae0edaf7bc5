// The exact half of a pair reduction. Whatever filter gave a row its scores against a chunk, the sieve passes
// them through the chunk's limit, then through each pair's own, and works out what is left in f64.
#if defined(FUSEFIT_CPU_PAIR_SIEVE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_SIEVE_INL
#undef FUSEFIT_CPU_PAIR_SIEVE_INL
#else
#define FUSEFIT_CPU_PAIR_SIEVE_INL
#endif

#include <bit>

#include "buffer.hpp"
#include "common/pair_policy.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/pair_layout.hpp"
#include "cpu/pair_rises-inl.hpp"
#include "cpu/pair_ties-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// Work, in about cycles, under which starting threads costs more than it saves.
inline constexpr Index least_shared_cycles = 40'000;

/// In the filter's units, above all that underflow in f32 can take from a distance.
inline constexpr double least_error = 0x1p-45;

/// A row's scores against a chunk.
struct ChunkScores {
  /// They are aligned, and padded with inf to a multiple of this.
  static constexpr int group = std::max(2 * lanes<float>, PointLayout::run_points);

  const PointLayout::Chunk& chunk;
  const float* scores;
  double error = 0;               ///< the largest of the points'
  const float* errors = nullptr;  ///< each point's, if they differ
};

/// `lists` are the operation's own, or as many elsewhere.
inline Seeker seeker_for(const PairProblem& problem, const PairSets& sets, Index set, Index row,
                         Match* lists) {
  return {row, row - sets.rows[set] + sets.points[set], lists + row * problem.places(),
          raw(problem.bars) + set * problem.bar_count()};
}

class Sieve {
 public:
  Sieve(const PairReduction& operation, const PointLayout& layout)
      : policy{operation.problem}, sets(operation.sets), points(layout), unit(unit_for(operation)) {}

  /// The power of two that brings the largest coordinate to about 2^30: far from both ends of f32, squared.
  static double unit_for(const PairReduction& operation) {
    const int exponent = 30 - std::ilogb(operation.magnitude);
    const bool narrow = operation.problem.points.values.element() == Element::f32;
    return std::ldexp(1.0, narrow ? std::min(exponent, 126) : exponent);
  }

  Seeker seeker(Index set, Index row, Match* lists) const {
    return seeker_for(policy.problem, sets, set, row, lists);
  }

  /// Returns how many pairs it rechecked.
  HWY_INLINE HWY_FLATTEN Index sift(const Seeker& seeker, const RowBound& bound,
                                    const ChunkScores& row) const {
    const hn::ScalableTag<float> d;
    const double reach = policy.reach(seeker, row.chunk.ball);
    const Vector<float> least = least_of(row);
    if (HWY_LIKELY(hn::AllFalse(d, hn::Le(least, hn::Set(d, limit(reach, bound, row.error)))))) return 0;
    if (rises_.applies(row.chunk)) return sift_by_rises(seeker, bound, row, reach);
    return sift_survivors(seeker, bound, row, reach, hn::ReduceMin(d, least));
  }

  const PairPolicy<PairDevice> policy;
  const PairSets sets;
  const PointLayout& points;
  const double unit;

 private:
  static constexpr int run = PointLayout::run_points;

  HWY_INLINE float limit(double reach, const RowBound& bound, double error) const {
    return score_limit(reach * unit, policy.sign(), bound, error);
  }

  static HWY_INLINE Vector<float> least_of(const ChunkScores& row) {
    const hn::ScalableTag<float> d;
    Vector<float> even = hn::Load(d, row.scores), odd = hn::Load(d, row.scores + lanes<float>);
    for (int j = 2 * lanes<float>; j < row.chunk.count; j += 2 * lanes<float>) {
      even = hn::Min(even, hn::Load(d, row.scores + j));
      odd = hn::Min(odd, hn::Load(d, row.scores + j + lanes<float>));
    }
    return hn::Min(even, odd);
  }

  /// A bit for each score of a run that is at most `highest`.
  static HWY_INLINE unsigned within(const float* scores, float highest) {
    const hn::ScalableTag<float> d;
    unsigned bits = 0;
    for (int j = 0; j < run; j += lanes<float>) {
      std::uint8_t bytes[8] = {};
      hn::StoreMaskBits(d, hn::Le(hn::Load(d, scores + j), hn::Set(d, highest)), bytes);
      bits |= static_cast<unsigned>(bytes[0] | bytes[1] << 8) << j;
    }
    return bits;
  }

  /// The second filter costs about as much as the own limits of a twelfth of a chunk's pairs.
  HWY_NOINLINE Index sift_by_rises(const Seeker& seeker, const RowBound& bound, ChunkScores row,
                                   double reach) const {
    const float highest = limit(reach, bound, row.error);
    int survivors = 0;
    for (int first = 0; first < row.chunk.count; first += run)
      survivors += std::popcount(within(row.scores + first, highest));
    HWY_ALIGN float sharper[PointLayout::most_chunk_points];
    if (12 * survivors > row.chunk.count &&
        rises_.sharpen(seeker, row.chunk, reach * unit, bound.base, bound.error + row.error + least_error,
                       row.scores, round_up(row.chunk.count, ChunkScores::group), sharper)) {
      row.scores = sharper;
    }
    const float least = hn::ReduceMin(hn::ScalableTag<float>(), least_of(row));
    return least <= highest ? sift_survivors(seeker, bound, row, reach, least) : 0;
  }

  /// The pair with the least score goes first, since it leaves the fewest others standing.
  HWY_NOINLINE Index sift_survivors(const Seeker& seeker, const RowBound& bound, const ChunkScores& row,
                                    double reach, float least) const {
    const PointLayout::Chunk& chunk = row.chunk;
    const bool valued = policy.problem.values.columns > 0;
    float highest = limit(reach, bound, row.error);
    Index rechecked = 0;
    const auto consider = [&](int first, unsigned bits) FUSEFIT_INLINE_LAMBDA {
      const Index* const order = &points.order[chunk.first + first];
      // Among many short rows, a pair's own limit costs more than its distance.
      const bool together = cheap_pairs_ && std::popcount(bits) >= 4;
      while (bits != 0) {
        const unsigned taken = together ? bits : bits & -bits;
        bits ^= taken;
        if (!together) {
          const int j = std::countr_zero(taken);
          const double own = valued || reach == 0 ? policy.reach(seeker, policy.ball_of(order[j])) : reach;
          if (row.scores[first + j] >
              limit(own, bound, row.errors != nullptr ? row.errors[first + j] : row.error))
            continue;
        }
        rechecked += std::popcount(taken);
        if (!(this->*recheck_)(seeker, order, taken)) continue;
        reach = policy.reach(seeker, chunk.ball);
        highest = limit(reach, bound, row.error);
      }
    };
    int lowest = 0;
    while (within(row.scores + lowest, least) == 0) lowest += run;
    const unsigned lowest_bit = 1U << std::countr_zero(within(row.scores + lowest, least));
    consider(lowest, lowest_bit);
    for (int first = 0; first < chunk.count; first += run) {
      unsigned bits = within(row.scores + first, highest) & ~(first == lowest ? lowest_bit : 0);
      bits &= (1U << std::min(run, chunk.count - first)) - 1;
      if (chunk.runs != nullptr && (bits & (bits - 1)) != 0) {
        bits &= within(row.scores + first,
                       limit(policy.reach(seeker, chunk.runs[first / run]), bound, row.error));
      }
      if (bits == 0) continue;
      if (std::popcount(bits) >= run - 1 && ties_.applies()) {
        ties_.scan(seeker, chunk.first + first, chunk.count - first, [&](Index place, int count) {
          (this->*recheck_)(seeker, &points.order[place], (1U << count) - 1);
        });
        return rechecked + chunk.count - first - (lowest >= first ? 1 : 0);  // that one counts once
      }
      consider(first, bits);
    }
    return rechecked;
  }

  /// Works out the pairs with order[j], for each bit j. Every pair of a reduction passes through this one
  /// copy of the code, so equal pairs get equal bits.
  template <class T, bool Sparse>
  HWY_FLATTEN bool recheck(const Seeker& seeker, const Index* order, unsigned bits) const {
    // Copies, which no store to a list can alias.
    const PairProblem problem = policy.problem;
    const Seeker own = seeker;
    const RowsOf<T> a = as<T>(problem.rows), b = as<T>(problem.points);
    bool changed = false;
    for (; bits != 0; bits &= bits - 1) {
      const Index point = order[std::countr_zero(bits)];
      changed |= PairPolicy<PairDevice>{problem}.keep(
          own, point,
          Sparse ? sparse_squared_distance(a, own.row, b, point)
                 : exact_square(raw(a.values) + own.row * a.stride, raw(b.values) + point * b.stride,
                                a.columns));
    }
    return changed;
  }

  using Recheck = bool (Sieve::*)(const Seeker&, const Index*, unsigned) const;

  static Recheck recheck_for(const AnyRows& rows) {
    const bool wide = rows.values.element() == Element::f64;
    if (rows.sparse()) return wide ? &Sieve::recheck<double, true> : &Sieve::recheck<float, true>;
    return wide ? &Sieve::recheck<double, false> : &Sieve::recheck<float, false>;
  }

  const RiseFilter rises_{policy, points};
  const TiedSlopes ties_{policy.problem, points.order};
  const Recheck recheck_ = recheck_for(policy.problem.rows);
  const bool cheap_pairs_ = policy.problem.values.columns > 0 && policy.problem.rows.columns <= 32;
};

/// Lists for threads that share out the points of the same rows.
class PartLists {
 public:
  PartLists(CpuBackend& backend, const Sieve& sieve, int parts)
      : policy_(sieve.policy),
        parts_(parts),
        size_(policy_.problem.rows.count * policy_.problem.places()),
        others_(backend, (parts - 1) * size_) {
    for (int part = 0; part < parts; ++part) std::fill_n((*this)[part], size_, no_match());
  }

  Match* operator[](int part) const {
    return part == 0 ? raw(policy_.problem.lists) : raw(others_.data()) + (part - 1) * size_;
  }

  void merge() const {
    for (int part = 1; part < parts_; ++part) {
      for (Index at = 0; at < size_; at += policy_.problem.places())
        policy_.merge((*this)[0] + at, (*this)[part] + at);
    }
  }

 private:
  const PairPolicy<PairDevice>& policy_;
  int parts_;
  Index size_;
  Buffer<Match> others_;
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
