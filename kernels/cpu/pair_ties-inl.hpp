// Slopes where most pairs tie, as on a line. No limit can rule out a tie, so each pair is worked out in f64;
// this does so a vector of pairs at a time, from a copy of the points in the order of the scan.
//
// Rounding: with fewer columns than lanes, its operations are those of exact_square() and PairPolicy::keep(),
// in the same order. So it can tell exactly which pairs would change a row's match.
#if defined(FUSEFIT_CPU_PAIR_TIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_TIES_INL
#undef FUSEFIT_CPU_PAIR_TIES_INL
#else
#define FUSEFIT_CPU_PAIR_TIES_INL
#endif

#include <memory>
#include <mutex>

#include "common/pair_policy.hpp"
#include "cpu/pair_exact-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

class TiedSlopes {
 public:
  TiedSlopes(const PairProblem& problem, std::span<const Index> order) : problem_(problem), order_(order) {
    const Index columns = problem.points.columns, outputs = problem.values.columns;
    const bool plain = (problem.goal == PairGoal::steepest || problem.goal == PairGoal::slopes) &&
                       problem.order == 1 && problem.noise == 0;
    if (!plain || problem.points.sparse() || std::max(columns, outputs) >= lanes<double>) return;
    // Most scans never fill it, and so never touch its pages.
    copy_ = std::make_unique_for_overwrite<double[]>(order.size() * (columns + outputs));
  }

  bool applies() const { return copy_ != nullptr; }

  /// For a row and the `count` places from `first`, calls recheck(place, count) on short runs that hold every
  /// pair that matters.
  template <class Recheck>
  HWY_NOINLINE void scan(const Seeker& seeker, Index first, int count, const Recheck& recheck) const {
    std::call_once(filled_, [&] { fill(); });
    const hn::ScalableTag<double> d;
    const hn::RebindToSigned<decltype(d)> whole;
    const Index columns = problem_.points.columns, all_columns = columns + problem_.values.columns;
    double own[2 * lanes<double>];
    for (Index k = 0; k < all_columns; ++k)
      own[k] = number(problem_.rows, problem_.row_values, seeker.row, k);
    const auto bar = hn::Set(d, problem_.goal == PairGoal::steepest ? PairDevice::load(seeker.bars) : 0);

    Index place = first;
    for (; place + lanes<double> <= first + count; place += lanes<double>) {
      const auto squares = [&](Index begin, Index end) FUSEFIT_INLINE_LAMBDA {
        auto sum = hn::Zero(d);
        for (Index k = begin; k < end; ++k) {
          const auto step = hn::Sub(hn::Set(d, own[k]), hn::LoadU(d, &copy_[k * order_.size() + place]));
          sum = hn::MulAdd(step, step, sum);
        }
        return sum;
      };
      const auto slopes = hn::Div(squares(columns, all_columns), squares(0, columns));
      const auto best = hn::Set(d, -seeker.list->score);
      const auto earlier =
          hn::RebindMask(d, hn::Lt(hn::LoadU(whole, &order_[place]), hn::Set(whole, seeker.list->index)));
      const auto better = hn::Or(hn::Gt(slopes, best), hn::And(hn::Eq(slopes, best), earlier));
      if (HWY_UNLIKELY(!hn::AllFalse(d, hn::And(better, hn::Ge(slopes, bar))))) recheck(place, lanes<double>);
    }
    if (place < first + count) recheck(place, static_cast<int>(first + count - place));
  }

 private:
  /// A point's coordinates, and then its values.
  static double number(const AnyRows& points, const Matrix<const double>& values, Index point, Index k) {
    if (k < points.columns) return value_at(points, point * points.stride + k);
    return raw(values.data)[point * values.stride + k - points.columns];
  }

  void fill() const {
    double* next = copy_.get();
    for (Index k = 0; k < problem_.points.columns + problem_.values.columns; ++k) {
      for (const Index point : order_) *next++ = number(problem_.points, problem_.values, point, k);
    }
  }

  const PairProblem& problem_;
  std::span<const Index> order_;
  std::unique_ptr<double[]> copy_;  ///< column by column
  mutable std::once_flag filled_;
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
