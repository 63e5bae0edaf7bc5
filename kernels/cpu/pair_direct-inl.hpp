// The scan of too few pairs to repay packing. A score is a squared distance by direct differences, so its
// error is a share of itself, and neither offsets nor clusters matter.
#if defined(FUSEFIT_CPU_PAIR_DIRECT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_DIRECT_INL
#undef FUSEFIT_CPU_PAIR_DIRECT_INL
#else
#define FUSEFIT_CPU_PAIR_DIRECT_INL
#endif

#include "cpu/pair_sieve-inl.hpp"
#include "cpu/team.hpp"
#include "cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// Up to this many columns, a vector holds one coordinate of several points, in their own type.
inline constexpr int most_transposed_columns = 48;

/// Of one pair.
inline double direct_cycles(const PairProblem& problem) {
  const auto columns = static_cast<double>(problem.points.columns);
  if (columns > most_transposed_columns) return columns / 3 + 5;
  return 0.3 + columns * element_bytes(problem.points.values.element()) / 48;
}

template <class T>
class DirectChunk {
 public:
  static constexpr int most_points = 128, row_group = 4;

  DirectChunk(const Sieve& sieve, const PointLayout::Chunk& chunk)
      : rows_(as<T>(sieve.policy.problem.rows)),
        points_(as<T>(sieve.policy.problem.points)),
        order_(&sieve.points.order[chunk.first]),
        count_(chunk.count),
        unit_(static_cast<T>(sieve.unit)),
        factor_(sieve.policy.sign() - filter_slack(most_transposed_columns)) {
    if (points_.columns > most_transposed_columns) return;
    for (int first = 0; first < round_up(count_, Squares::columns); first += square_side<T>) {
      const T* some[square_side<T>];
      for (int j = 0; j < square_side<T>; ++j) some[j] = point(std::min(first + j, count_ - 1));
      transpose_rows(some, points_.columns, panel(first) + first % Squares::columns, Squares::columns);
    }
    const Index size = round_up(count_, Squares::columns) * points_.columns;
    scale(coordinates_, size, coordinates_);
  }

  /// Row i's scores start at scores + i * most_points.
  HWY_INLINE void score(std::span<const Index> rows, float* scores) {
    const auto own = [&](std::size_t i) { return raw(rows_.values) + rows[i] * rows_.stride; };
    if (points_.columns > most_transposed_columns) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        for (int j = 0; j < count_; ++j) {
          scores[i * most_points + j] =
              static_cast<float>(exact_square(own(i), point(j), rows_.columns) * (factor_ * unit_ * unit_));
        }
      }
    } else {
      T scaled[row_group * most_transposed_columns];
      for (std::size_t i = 0; i < row_group; ++i)
        scale(own(std::min(i, rows.size() - 1)), rows_.columns, scaled + i * most_transposed_columns);
      for (int first = 0; first < count_; first += Squares::columns)
        score_panel(scaled, panel(first), scores + first);
    }
    for (std::size_t i = 0; i < rows.size(); ++i, scores += most_points)
      std::fill(scores + count_, scores + round_up(count_, ChunkScores::group), HUGE_VALF);
  }

 private:
  using Squares = Tile<T, row_group, 2>;

  const T* point(int j) const { return raw(points_.values) + order_[j] * points_.stride; }
  /// The one that holds point j: a row of Squares::columns for each coordinate.
  T* panel(int j) { return coordinates_ + j / Squares::columns * Squares::columns * points_.columns; }

  HWY_INLINE void scale(const T* values, Index count, T* scaled) const {
    const T unit = unit_;
    for (Index k = 0; k < count; ++k) scaled[k] = values[k] * unit;
  }

  HWY_INLINE void score_panel(const T* rows, const T* points, float* scores) const {
    const hn::ScalableTag<T> d;
    const hn::Rebind<float, decltype(d)> narrow;
    Squares squares;
    for (Index k = 0; k < points_.columns; ++k, points += Squares::columns) {
      squares.for_each([&](int i, int j, Vector<T>& sum) FUSEFIT_INLINE_LAMBDA {
        const auto step = hn::Sub(hn::Set(d, rows[i * most_transposed_columns + k]), hn::Load(d, points + j));
        sum = hn::MulAdd(step, step, sum);
      });
    }
    squares.for_each([&](int i, int j, Vector<T>& sum) FUSEFIT_INLINE_LAMBDA {
      const auto score = hn::Mul(sum, hn::Set(d, static_cast<T>(factor_)));
      if constexpr (std::is_same_v<T, float>) {
        hn::Store(score, narrow, scores + i * most_points + j);
      } else {
        hn::Store(hn::DemoteTo(narrow, score), narrow, scores + i * most_points + j);
      }
    });
  }

  RowsOf<T> rows_, points_;
  const Index* order_;
  int count_;
  T unit_;
  double factor_;
  HWY_ALIGN T coordinates_[most_transposed_columns * most_points];
};

/// A chunk against those of its set's rows whose places are from `begin` up to `end`.
template <class T>
Index sift_directly(const Sieve& sieve, const PointLayout::Chunk& chunk, Index begin, Index end,
                    Match* lists) {
  const Index set = sieve.points.frames[chunk.frame].set;
  const bool triangular = sieve.policy.problem.triangular();
  begin = std::max(begin, sieve.sets.rows[set]);
  end = std::min(end, triangular ? chunk.first + chunk.count : sieve.sets.rows[set + 1]);
  if (begin >= end) return 0;
  constexpr int group = DirectChunk<T>::row_group, pitch = DirectChunk<T>::most_points;
  DirectChunk<T> points(sieve, chunk);
  HWY_ALIGN float scores[group * pitch];
  Index rechecked = 0;
  for (Index top = begin; top < end; top += group) {
    Index rows[group];
    const auto count = static_cast<int>(std::min<Index>(group, end - top));
    for (int i = 0; i < count; ++i) rows[i] = triangular ? sieve.points.order[top + i] : top + i;
    points.score({rows, rows + count}, scores);
    for (int i = 0; i < count; ++i)
      rechecked +=
          sieve.sift(sieve.seeker(set, rows[i], lists), {0, least_error}, {chunk, scores + i * pitch});
  }
  return rechecked;
}

/// Threads share out the rows, or the chunks where the rows are few.
inline void scan_directly(CpuBackend& backend, const PairReduction& operation, double cycles) {
  const PairProblem& problem = operation.problem;
  const int chunk_points = problem.points.columns > 128 ? 32 : DirectChunk<float>::most_points;
  const PointLayout layout(problem.points, operation.sets.points,
                           {problem.values, 0, chunk_points, backend.threads()});
  const Sieve sieve(operation, layout);
  const Index rows = problem.rows.count;
  const int threads = cycles + 200.0 * rows > least_shared_cycles ? backend.threads() : 1;
  const int parts = rows < std::min<Index>(64 * threads, problem.points.count / 2) ? threads : 1,
            shares = threads / parts;
  const PartLists lists(backend, sieve, parts);
  const auto sift =
      problem.points.values.element() == Element::f64 ? sift_directly<double> : sift_directly<float>;
  std::atomic<Index> rechecked = 0;
  run_shares(threads, [&](int task) HWY_ATTR {
    const int part = task % parts, share = task / parts;
    Index own = 0;
    for (Index c = part; c < std::ssize(layout.chunks); c += parts)
      own += sift(sieve, layout.chunks[c], rows * share / shares, rows * (share + 1) / shares, lists[part]);
    rechecked += own;
  });
  lists.merge();
  backend.rechecked_pairs += rechecked;
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
