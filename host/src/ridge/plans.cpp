// The order in which Gram matrices are tried. Costs decide only where to start, and never what is accepted.
#include "fixed_point.hpp"
#include "ridge/routes.hpp"
#include "rough_features.hpp"

namespace fusefit::ridge {
namespace {

/// Past this share of features to rows, a sketch preconditions too poorly.
constexpr double worst_rate = 0.34;

Index next_fold(Index fold) { return fold + 1 + fold / 8; }

/// A CPU's, in multiplications at the speed of a matrix product.
class Costs {
 public:
  Costs(Problem& problem, double depth)
      : rows_(static_cast<double>(problem.source().rows)),
        features_(static_cast<double>(problem.features().count)) {
    const FeatureKind kind = problem.features().kind;
    const bool sparse = depth < static_cast<double>(problem.features().inputs);
    const double of_function = kind == FeatureKind::relu || kind == FeatureKind::polynomial ? 4 : 28;
    const double of_feature = kind == FeatureKind::linear ? 16 : (sparse ? 8 : 1) * depth + of_function;
    rounded_inputs_ = !sparse && problem.may_round_features() ? depth : 0;
    pass_ = rows_ * features_ * (of_feature + 6 + 2.5 * static_cast<double>(problem.source().outputs));
  }

  double gram() const { return pass_ + rows_ * features_ * std::min(rows_, features_) / 2; }

  /// Its products cost two thirds as much. Against that stand the rounding, panels that leave a core's cache
  /// where the fused kernel's would not, and the first touch of its buffers.
  bool gains_from_fixed_point(bool leaves_rows_out) const {
    const bool by_rows = rows_ <= features_;
    const double products = by_rows ? rows_ / 2 : features_ * (leaves_rows_out ? 1.5 : 0.5) + rounded_inputs_;
    return rows_ * features_ * (0.36 * products - (by_rows ? 24 : 72)) > 6e7;
  }

  /// The fold that makes route 1 cheapest, which is 1 if the whole Gram matrix is cheaper still.
  Index best_fold(Index largest, double tolerance) const {
    Index best = 1;
    double least = 0.9 * gram();
    for (Index fold = 2; fold <= largest; fold = next_fold(fold)) {
      const double sketched = rows_ / static_cast<double>(fold), rate = features_ / sketched;
      if (rate > worst_rate) break;
      const double passes = 2.3 + std::log(tolerance) / std::log(rate);
      const double cost = passes * pass_ + sketched * features_ * features_ / 2;
      if (cost < least) std::tie(least, best) = std::pair(cost, fold);
    }
    return best;
  }

 private:
  double rows_, features_, pass_, rounded_inputs_;
};

/// A GPU's, in 16-bit multiplications of a Gram matrix. The prices are counts of instructions and bytes.
class GpuCosts {
 public:
  GpuCosts(const Request& request, double depth, Index largest_fold)
      : rows_(static_cast<double>(request.problem->source().rows)),
        features_(static_cast<double>(request.features)),
        depth_(depth),
        tolerance_(request.tolerance),
        largest_fold_(largest_fold) {
    const Features& features = request.problem->features();
    in_registers_ = features.kind != FeatureKind::linear && depth == static_cast<double>(features.inputs) &&
                    kernels::has_rough_features(request.backend, features.inputs);
    if (features.kind == FeatureKind::linear) depth_ = 0;
    of_function_ = features.kind == FeatureKind::relu ? 0 : 80;
  }

  bool in_registers() const { return in_registers_; }

  /// Gives the plan the fold that makes it cheapest, and returns that cost. Only a sketch stays rough.
  double choose_fold(GramPlan& plan) const {
    const double of_term = plan.element == Element::f64 ? 10 : plan.operands == Element::f32 ? 8 : 1;
    const double gram = of_term * rows_ * features_ * features_ / 2, exact = pass(plan.element, false);
    const double early = pass(plan.element, plan.rough);
    double least = gram + exact * (plan.operands == plan.element ? 0.5 : 2.5);
    for (Index fold = 2; fold <= largest_fold_; fold = next_fold(fold)) {
      const double rate = features_ * static_cast<double>(fold) / rows_;
      if (rate > worst_rate) break;
      // The sketch's own solution leaves `rate` of the squares, and so does each step of what is left.
      const double steps = std::max(std::ceil(std::log(tolerance_ / 2.5) / std::log(rate)) - 1, 1.0);
      const double cost = gram / static_cast<double>(fold) + (steps + 0.5) * early + exact;
      if (cost < least) std::tie(least, plan.fold) = std::pair(cost, fold);
    }
    plan.rough &= plan.fold > 1;
    return least;
  }

 private:
  double pass(Element element, bool rough) const {
    constexpr double of_launches = 4e10;
    const double by_panels = element == Element::f64 ? 1200 + 10 * depth_ : 600 + 8 * depth_;
    const double by_registers = rough ? 26 + depth_ : 28 + 3 * depth_ + of_function_;
    return of_launches +
           rows_ * features_ * (in_registers_ && element == Element::f32 ? by_registers : by_panels);
  }

  double rows_, features_, depth_, tolerance_, of_function_;
  Index largest_fold_;
  bool in_registers_;
};

/// Whether the spectrum of ReLU features is likely to stay above f32's rounding. It falls by a power, which
/// is the steeper the fewer dimensions the rows fill, and shows in what each of a few rows adds to the span
/// of those before it. The constants are measured, on orders of 400 to 2048 and on 5 to 14 inputs.
bool spectrum_falls_slowly(Problem& problem) {
  constexpr Index sample = 96, least_order = 384;
  Backend& backend = problem.backend();
  const Index rows = problem.source().rows, features = problem.features().count,
              order = std::min(rows, features);
  if (problem.features().kind != FeatureKind::relu || order < least_order || !backend.shares_host_memory())
    return false;
  DeviceMatrix gram(backend, sample, sample, Element::f32);
  backend.multiply({problem.first_features(sample).view(), false, {}, false, gram.view()});
  const double size = total(diagonal_of(backend, gram.view())) / sample;
  // The least eigenvalues of a matrix that is nearly square lie lower still.
  const bool square = 6 * rows > 5 * features && rows < 3 * features;
  const double level = (square ? 12e-6 : 4e-6) * static_cast<double>(order) * size;
  const auto inverse = cholesky_inverse(backend, std::move(gram), sample, 1e-5 * size);
  return inverse && !hides_directions(Element::f32, sample, inverse->rank(level));
}

class Planner {
 public:
  Planner(Request& request, Route route, Precision precision)
      : request_(request),
        problem_(*request.problem),
        route_(route),
        precision_(precision),
        depth_(problem_.depth()),
        costs_(problem_, depth_) {}

  std::vector<GramPlan> plans() {
    if (worth_trying_f32() && (route_ != Route::gram || precision_ != Precision::automatic))
      add(Element::f32);
    add(Element::f64);
    return std::move(plans_);
  }

 private:
  /// Whether f32 is likely to pass its checks, and to save enough to be worth the try.
  bool worth_trying_f32() {
    constexpr double cheap = 4e6, most_feature_error = 1e-5;
    constexpr Index many_inputs = 16;  // with fewer, the spectrum mostly falls below f32's rounding
    const bool asked = precision_ != Precision::automatic;
    if (precision_ == Precision::f64 ||
        (!asked && (request_.tolerance < 1e-7 || costs_.gram() < cheap || request_.ridge == 0)))
      return false;
    std::tie(request_.feature_error, mean_square_) = problem_.measure_f32();
    const bool damped = request_.ridge.value_or(0) > 3e-6 * mean_square_ * problem_.source().total_weight;
    const FeatureKind kind = problem_.features().kind;
    const bool independent = problem_.features().inputs >= many_inputs && kind != FeatureKind::gaussian;
    return request_.feature_error < most_feature_error &&
           (asked || damped || independent || (!request_.ridge && spectrum_falls_slowly(problem_)));
  }

  void add(Element element) {
    using Iteration = GramPlan::Iteration;
    problem_.set_element(element);
    const GramPlan plain{element, element, 1,
                         route_ == Route::gram        ? Iteration::never
                         : route_ == Route::iterative ? Iteration::always
                                                      : Iteration::if_needed};
    const bool may_sketch = route_ != Route::gram && (request_.ridge || request_.criterion == Criterion::gcv);
    const Index largest_fold = may_sketch ? problem_.part_rows() / kernels::Sketch::band : 1;
    const bool may_round = element == Element::f32 && route_ != Route::gram && precision_ != Precision::f32;
    if (request_.backend.shares_host_memory()) return add_for_cpu(plain, largest_fold, may_round);
    add_for_gpu(plain, largest_fold, may_round && (may_sketch || precision_ != Precision::automatic));
  }

  void add_for_cpu(GramPlan plain, Index largest_fold, bool may_round) {
    plain.fold = costs_.best_fold(largest_fold, request_.tolerance);
    const bool wanted =
        precision_ != Precision::automatic ||
        costs_.gains_from_fixed_point(!request_.ridge && request_.criterion == Criterion::leave_one_out);
    if (may_round && wanted && plain.fold == 1 && !problem_.has_penalty() &&
        kernels::gains_from_fixed_point(request_.backend)) {
      plans_.emplace_back(plain).fixed_point = true;
    }
    plans_.push_back(plain);
  }

  void add_for_gpu(GramPlan plain, Index largest_fold, bool may_round) {
    const GpuCosts costs(request_, depth_, largest_fold);
    plain.ladder = plain.element == Element::f32 && gains_from_ladder();
    GramPlan rounded = plain;
    const double plain_cost = costs.choose_fold(plain);
    if (may_round) {
      rounded.operands = precision_ == Precision::f16 ? Element::f16 : Element::bf16;
      rounded.rough = costs.in_registers() && rough_features_would_serve();
      if (costs.choose_fold(rounded) < plain_cost || precision_ != Precision::automatic)
        plans_.push_back(rounded);
    }
    plans_.push_back(plain);
  }

  /// A ladder estimates GCV's trace, whose error must be small beside the rows; and the rank, which matters
  /// where the features are the caller's columns.
  bool gains_from_ladder() const {
    constexpr Index least_features = 256, least_rows = 8192;
    return !request_.ridge && request_.criterion == Criterion::gcv && !request_.linear &&
           request_.features >= least_features &&
           request_.rows >= std::max(least_rows, 8 * request_.features);
  }

  /// They need terms of z that do not cancel, and that lie well within f16's range.
  bool rough_features_would_serve() const {
    return problem_.features().kind != FeatureKind::gaussian && mean_square_ > 1e-4 && mean_square_ < 1e6 &&
           kernels::rough_feature_errors * request_.feature_error < 2e-3;
  }

  Request& request_;
  Problem& problem_;
  Route route_;
  Precision precision_;
  double depth_, mean_square_ = 0;
  Costs costs_;
  std::vector<GramPlan> plans_;
};

}  // namespace

std::vector<GramPlan> gram_plans(Request& request, Route route, Precision precision) {
  return Planner(request, route, precision).plans();
}

}  // namespace fusefit::ridge
