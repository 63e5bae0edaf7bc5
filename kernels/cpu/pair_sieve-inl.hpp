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
#include "cpu/pair_chunk-inl.hpp"
#include "cpu/pair_rises-inl.hpp"
#include "cpu/pair_ties-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// Work, in about cycles, under which starting threads costs more than it saves.
inline constexpr Index least_shared_cycles = 40'000;

/// In the filter's units, above all that underflow in f32 can take from a distance.
inline constexpr double least_error = 0x1p-45;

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
    const Vector<float> least = row.lane_minima();
    if (HWY_LIKELY(hn::AllFalse(d, hn::Le(least, hn::Set(d, limit(reach, bound, row.error)))))) return 0;
    if (rises_.applies(row.chunk)) return sift_by_rises(seeker, bound, row, reach);
    if (long_lists_ && reach > 0) return sift_in_batches(seeker, bound, row, reach, hn::ReduceMin(d, least));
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

  /// The second filter costs about as much as the own limits of a twelfth of a chunk's pairs.
  HWY_NOINLINE Index sift_by_rises(const Seeker& seeker, const RowBound& bound, ChunkScores row,
                                   double reach) const {
    const float highest = limit(reach, bound, row.error);
    int survivors = 0;
    for (int first = 0; first < row.chunk.count; first += run)
      survivors += std::popcount(row.run_within(first, highest));
    HWY_ALIGN float sharper[PointLayout::most_chunk_points];
    if (12 * survivors > row.chunk.count &&
        rises_.sharpen(seeker, row.chunk, reach * unit, bound.base, bound.error + row.error + least_error,
                       row.scores, round_up(row.chunk.count, ChunkScores::group), sharper)) {
      row.scores = sharper;
    }
    const float least = hn::ReduceMin(hn::ScalableTag<float>(), row.lane_minima());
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
          if (row.scores[first + j] > limit(own, bound, row.error_of(first + j))) continue;
        }
        rechecked += std::popcount(taken);
        if (!(this->*exact_.recheck)(seeker, order, taken)) continue;
        reach = policy.reach(seeker, chunk.ball);
        highest = limit(reach, bound, row.error);
      }
    };
    int lowest = 0;
    while (row.run_within(lowest, least) == 0) lowest += run;
    const unsigned lowest_bit = 1U << std::countr_zero(row.run_within(lowest, least));
    consider(lowest, lowest_bit);
    for (int first = 0; first < chunk.count; first += run) {
      unsigned bits = row.run_within(first, highest) & ~(first == lowest ? lowest_bit : 0);
      bits &= (1U << std::min(run, chunk.count - first)) - 1;
      if (chunk.runs != nullptr && (bits & (bits - 1)) != 0) {
        bits &= row.run_within(first, limit(policy.reach(seeker, chunk.runs[first / run]), bound, row.error));
      }
      if (bits == 0) continue;
      if (std::popcount(bits) >= run - 1 && ties_.applies()) {
        ties_.scan(seeker, chunk.first + first, chunk.count - first, [&](Index place, int count) {
          (this->*exact_.recheck)(seeker, &points.order[place], (1U << count) - 1);
        });
        return rechecked + chunk.count - first - (lowest >= first ? 1 : 0);  // that one counts once
      }
      consider(first, bits);
    }
    return rechecked;
  }

  /// For lists of several places, whose reach one pair hardly shortens. Survivors are worked out together,
  /// but where they are many, a list's worth of the least go first.
  HWY_NOINLINE Index sift_in_batches(const Seeker& seeker, const RowBound& bound, const ChunkScores& row,
                                     double reach, float least) const {
    const int places = policy.problem.count + 1;  // one may be the row itself
    const float highest = limit(reach, bound, row.error);
    const ChunkBits survivors = row.within(highest);
    if (survivors.count() <= 3 * places / 2) return recheck_batch(seeker, bound, row, reach, survivors);
    const ChunkBits first = row.least(places, least, highest);
    const Index rechecked = recheck_batch(seeker, bound, row, reach, first);
    reach = policy.reach(seeker, row.chunk.ball);
    const ChunkBits rest = row.within(limit(reach, bound, row.error)).without(first);
    return rechecked + recheck_batch(seeker, bound, row, reach, rest);
  }

  HWY_INLINE Index recheck_batch(const Seeker& seeker, const RowBound& bound, const ChunkScores& row,
                                 double reach, const ChunkBits& survivors) const {
    Match batch[PointLayout::most_chunk_points];
    int count = 0;
    survivors.for_each([&](int j) FUSEFIT_INLINE_LAMBDA {
      batch[count] = {endless, points.order[row.chunk.first + j]};
      count += row.scores[j] <= limit(reach, bound, row.error_of(j)) ? 1 : 0;
    });
    if (count > 0) (this->*exact_.merge)(seeker, {batch, batch + count});
    return count;
  }

  /// Every pair of a reduction passes through this code, so equal pairs get equal bits.
  template <class T, bool Sparse>
  static HWY_INLINE double square_of(const PairProblem& problem, Index row, Index point) {
    const RowsOf<T> a = as<T>(problem.rows), b = as<T>(problem.points);
    if constexpr (Sparse) return sparse_squared_distance(a, row, b, point);
    return exact_square(raw(a.values) + row * a.stride, raw(b.values) + point * b.stride, a.columns);
  }

  /// Works out the pairs with a batch's indices, and moves each of the list's matches at most once.
  template <class T, bool Sparse>
  HWY_FLATTEN void merge_batch(const Seeker& seeker, std::span<Match> batch) const {
    const PairProblem& problem = policy.problem;
    Match* const list = seeker.list;
    // The policy decides what is skipped: each pair is offered to a list of the last match alone.
    PairProblem single = problem;
    single.count = 1;
    int count = 0;
    for (const Match given : batch) {
      batch[count] = list[problem.count - 1];
      const Seeker one{seeker.row, seeker.twin, &batch[count], seeker.bars};
      const double square = square_of<T, Sparse>(single, seeker.row, given.index);
      count += PairPolicy<PairDevice>{single}.keep(one, given.index, square) ? 1 : 0;
    }
    std::sort(batch.begin(), batch.begin() + count,
              [](const Match& a, const Match& b) { return better(a, b); });
    // From the end, where a match that has k of the batch before it moves k places on.
    for (int last = problem.count - 1; count > 0; --count) {
      const Match found = batch[count - 1];
      for (; last >= 0 && better(found, list[last]); --last) {
        if (last + count < problem.count) list[last + count] = list[last];
      }
      if (last + count < problem.count) list[last + count] = found;
    }
  }

  /// Works out the pairs with order[j], for each bit j.
  template <class T, bool Sparse>
  HWY_FLATTEN bool recheck(const Seeker& seeker, const Index* order, unsigned bits) const {
    // Copies, which no store to a list can alias.
    const PairProblem problem = policy.problem;
    const Seeker own = seeker;
    bool changed = false;
    for (; bits != 0; bits &= bits - 1) {
      const Index point = order[std::countr_zero(bits)];
      changed |=
          PairPolicy<PairDevice>{problem}.keep(own, point, square_of<T, Sparse>(problem, own.row, point));
    }
    return changed;
  }

  /// The two for one kind of rows.
  struct Exact {
    bool (Sieve::*recheck)(const Seeker&, const Index*, unsigned) const;
    void (Sieve::*merge)(const Seeker&, std::span<Match>) const;
  };

  template <class T, bool Sparse>
  static Exact exact_for() {
    return {&Sieve::recheck<T, Sparse>, &Sieve::merge_batch<T, Sparse>};
  }

  static Exact exact_for(const AnyRows& rows) {
    const bool wide = rows.values.element() == Element::f64;
    if (rows.sparse()) return wide ? exact_for<double, true>() : exact_for<float, true>();
    return wide ? exact_for<double, false>() : exact_for<float, false>();
  }

  const RiseFilter rises_{policy, points};
  const TiedSlopes ties_{policy.problem, points.order};
  const Exact exact_ = exact_for(policy.problem.rows);
  const bool long_lists_ = policy.problem.goal == PairGoal::nearest && policy.problem.count > 3;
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
