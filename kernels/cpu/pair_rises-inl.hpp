// A second filter, for slopes of values with many columns. Their balls are wide, so a chunk's limit lets most
// pairs through, and this gives each pair a limit from an f32 bound on its own rise |y - y'|.
//
// A slope's reach is convex in the rise, and 0 at 0. So a pair with the rise r, in a ball whose largest rise
// is R, matters only within r / R of the ball's reach.
#if defined(FUSEFIT_CPU_PAIR_RISES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_RISES_INL
#undef FUSEFIT_CPU_PAIR_RISES_INL
#else
#define FUSEFIT_CPU_PAIR_RISES_INL
#endif

#include <vector>

#include "common/pair_policy.hpp"
#include "cpu/pair_exact-inl.hpp"
#include "cpu/pair_layout.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

class RiseFilter {
 public:
  RiseFilter(const PairPolicy<PairDevice>& policy, const PointLayout& layout)
      : policy_(policy), layout_(layout), values_(policy.problem.values) {
    const PairGoal goal = policy.problem.goal;
    if ((goal != PairGoal::steepest && goal != PairGoal::slopes) || values_.columns < 2) return;
    panels_.resize(layout.chunks.size());
    for (std::size_t c = 0; c < panels_.size(); ++c) {
      const PointLayout::Chunk& chunk = layout.chunks[c];
      if (chunk.count < Squares::columns || chunk.ball.radius == 0) continue;
      const Index pitch = round_up(chunk.count, Squares::columns);
      panels_[c].resize(values_.columns * pitch);
      for (int j = 0; j < chunk.count; ++j) {
        const double* const value = raw(values_.data) + layout.order[chunk.first + j] * values_.stride;
        for (Index k = 0; k < values_.columns; ++k) panels_[c][k * pitch + j] = scaled(value, k, chunk.ball);
      }
    }
  }

  bool applies(const PointLayout::Chunk& chunk) const { return !panels_.empty() && !panel_of(chunk).empty(); }

  /// Copies a row's `count` scores, with inf for the pairs that cannot matter; or returns false, and leaves
  /// that to the ball. `reach` and `error`, which is the row's and any point's together, are in the scores'
  /// units.
  HWY_NOINLINE bool sharpen(const Seeker& seeker, const PointLayout::Chunk& chunk, double reach, double base,
                            double error, const float* scores, int count, float* sharper) const {
    const double largest = policy_.rise_to(seeker, chunk.ball) / chunk.ball.radius;
    if (largest > farthest || !(reach < 0x1p60)) return false;
    // Every rounding below goes the way that keeps a pair.
    const hn::ScalableTag<float> d;
    const double up = 1 + 0x1p-20, gain = reach / largest * (up + filter_slack(values_.columns));
    const auto slope = hn::Set(d, static_cast<float>(gain));
    const auto blur = hn::Set(d, static_cast<float>((error + gain * rise_error) * up));
    const auto floor = hn::Set(d, static_cast<float>(base - std::abs(base) * 0x1p-22));

    const double* const own =
        raw(policy_.problem.row_values.data) + seeker.row * policy_.problem.row_values.stride;
    const Index pitch = round_up(chunk.count, Squares::columns);
    float* const squares = sharper;
    std::fill_n(squares, pitch, 0.0F);
    for (Index first = 0; first < values_.columns; first += batch_columns) {
      const Index columns = std::min<Index>(batch_columns, values_.columns - first);
      float moved[batch_columns];
      for (Index k = 0; k < columns; ++k) moved[k] = scaled(own, first + k, chunk.ball);
      for (int j = 0; j < pitch; j += Squares::columns)
        add_squares(moved, columns, &panel_of(chunk)[first * pitch + j], pitch, squares + j);
    }
    for (int j = 0; j < count; j += lanes<float>) {
      const auto blurred = hn::MulAdd(hn::Sqrt(hn::Load(d, squares + j)), slope, blur),
                 score = hn::Load(d, scores + j);
      const auto beyond = hn::Gt(score, hn::MulSub(blurred, blurred, floor));
      hn::Store(hn::IfThenElse(beyond, hn::Set(d, HUGE_VALF), score), d, sharper + j);
    }
    return true;
  }

 private:
  using Squares = Tile<float, 1, 4>;

  static constexpr int batch_columns = 64;
  /// In radii of the ball. From farther away the ball is a good enough bound, and nearer rows round by less
  /// than rise_error.
  static constexpr double farthest = 8, rise_error = 0x1p-19;

  static float scaled(const double* value, Index k, const ValueBall& ball) {
    return static_cast<float>((value[k] - ball.centre[k]) * (1 / ball.radius));
  }

  const std::vector<float>& panel_of(const PointLayout::Chunk& chunk) const {
    return panels_[&chunk - layout_.chunks.data()];
  }

  static HWY_INLINE void add_squares(const float* own, Index columns, const float* panel, Index pitch,
                                     float* sums) {
    const hn::ScalableTag<float> d;
    Squares squares;
    for (Index k = 0; k < columns; ++k) {
      const auto value = hn::Set(d, own[k]);
      squares.for_each([&](int, int j, Vector<float>& sum) FUSEFIT_INLINE_LAMBDA {
        const auto step = hn::Sub(value, hn::LoadU(d, panel + k * pitch + j));
        sum = hn::MulAdd(step, step, sum);
      });
    }
    squares.for_each([&](int, int j, Vector<float>& sum) FUSEFIT_INLINE_LAMBDA {
      hn::Store(hn::Add(sum, hn::Load(d, sums + j)), d, sums + j);
    });
  }

  const PairPolicy<PairDevice>& policy_;
  const PointLayout& layout_;
  Matrix<const double> values_;
  /// Of each chunk that has one: its values about the ball's centre, in radii, column by column.
  std::vector<std::vector<float>> panels_;
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
