// The order in which routes are tried. Costs decide only where to start; what each route measures of its own
// rounding decides where to stop.
#include "fixed_point.hpp"
#include "require.hpp"
#include "ridge/routes.hpp"

namespace fusefit::ridge {
namespace {

using Iteration = GramPlan::Iteration;

/// In multiplications at the speed of a matrix product.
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
    for (Index fold = 2; fold <= largest; fold += 1 + fold / 8) {
      const double sketched = rows_ / static_cast<double>(fold), rate = features_ / sketched;
      if (rate > 0.34) break;
      const double passes = 2.3 + std::log(tolerance) / std::log(rate);
      const double cost = passes * pass_ + sketched * features_ * features_ / 2;
      if (cost < least) std::tie(least, best) = std::pair(cost, fold);
    }
    return best;
  }

 private:
  double rows_, features_, pass_, rounded_inputs_;
};

/// Whether f32 is likely to pass its checks, and to save enough to be worth the try.
bool worth_trying_f32(Problem& problem, Request& request, Precision precision, const Costs& costs) {
  constexpr double cheap = 4e6, most_feature_error = 1e-5;
  constexpr Index many_inputs = 16;  // with fewer, the spectrum soon falls below f32's rounding
  const bool asked = precision != Precision::automatic;
  if (precision == Precision::f64 ||
      (!asked && (request.tolerance < 1e-7 || costs.gram() < cheap || request.ridge == 0)))
    return false;
  const auto [error, mean_square] = problem.measure_f32();
  request.feature_error = error;
  const bool damped = request.ridge.value_or(0) > 3e-6 * mean_square * problem.source().total_weight;
  const FeatureKind kind = problem.features().kind;
  const bool independent = problem.features().inputs >= many_inputs && kind != FeatureKind::gaussian;
  return error < most_feature_error && (asked || damped || independent);
}

std::vector<GramPlan> gram_plans(Problem& problem, Request& request, Route route, Precision precision) {
  const Costs costs(problem, problem.depth());
  const Iteration iteration = route == Route::gram        ? Iteration::never
                              : route == Route::iterative ? Iteration::always
                                                          : Iteration::if_needed;
  const bool may_sketch = route != Route::gram && (request.ridge || request.criterion == Criterion::gcv);
  std::vector<GramPlan> plans;
  const auto add = [&](Element element) {
    problem.set_element(element);
    const Index fold =
        may_sketch ? costs.best_fold(problem.part_rows() / kernels::Sketch::band, request.tolerance) : 1;
    const bool may_round = element == Element::f32 && route != Route::gram && precision != Precision::f32;
    if (may_round && request.backend.shares_host_memory()) {
      const bool wanted =
          precision != Precision::automatic ||
          costs.gains_from_fixed_point(!request.ridge && request.criterion == Criterion::leave_one_out);
      if (wanted && fold == 1 && !problem.has_penalty() && kernels::gains_from_fixed_point(request.backend))
        plans.push_back({element, element, 1, iteration, true});
    } else if (may_round) {
      // Tensor cores make a 16-bit preconditioner several times cheaper.
      if (precision == Precision::f16) plans.push_back({element, Element::f16, fold, iteration});
      if (precision == Precision::bf16 || (precision == Precision::automatic && fold > 1))
        plans.push_back({element, Element::bf16, fold, iteration});
    }
    plans.push_back({element, element, fold, iteration});
  };
  if (worth_trying_f32(problem, request, precision, costs) &&
      (route != Route::gram || precision != Precision::automatic))
    add(Element::f32);
  add(Element::f64);
  return plans;
}

Attempt solve_by_qr(const Request& request, bool few_rows) {
  Problem& problem = *request.problem;
  problem.set_element(Element::f64);
  if (few_rows) return solve_by_rows(request, problem.matrix(), true);
  check_room(request.backend, request.features, Route::qr);
  DeviceMatrix triangle(request.backend, request.order(), request.order(), Element::f64);
  triangle.zero();
  problem.add_to_triangle(triangle.doubles());
  return solve_by_triangle(request, std::move(triangle));
}

}  // namespace

Request request_for(Backend& backend, const Features& features, const Source& source,
                    const RidgeOptions& options, Precision precision) {
  require(!options.ridge || (*options.ridge >= 0 && std::isfinite(*options.ridge)),
          "ridge: it must be finite and not negative");
  require(!options.tolerance || (*options.tolerance > 0 && *options.tolerance < 1),
          "tolerance: it must lie between 0 and 1");
  require(source.outputs >= 1, "y: it has no columns");
  check_room(backend, features.count);
  const bool linear = features.kind == FeatureKind::linear, exact = linear || precision == Precision::f64;
  const Criterion usual =
      source.counted_rows <= 3 * features.count ? Criterion::leave_one_out : Criterion::gcv;
  return {backend,
          features.count,
          source.outputs,
          source.counted_rows,
          options.ridge,
          options.criterion == Criterion::automatic ? usual : options.criterion,
          options.intercept,
          options.tolerance.value_or(exact ? 1e-12 : 1e-4),
          linear};
}

Solution solve(Problem& problem, const RidgeOptions& options, Precision precision) {
  Request request = request_for(problem.backend(), problem.features(), problem.source(), options, precision);
  require(problem.source().rows >= 1, "x: it has no rows");
  require(request.rows >= 1, "weights: all of them are 0");
  request.problem = &problem;
  if (options.intercept) problem.shift_by_first_row();
  const bool few_rows = problem.source().rows <= request.features && options.route != Route::iterative &&
                        !problem.has_penalty();
  Attempt attempt;
  const auto settled = [&] { return attempt && !attempt->report.limited_by_rounding; };
  if (options.route != Route::qr) {
    for (const GramPlan& plan : gram_plans(problem, request, options.route, precision)) {
      if (settled() || (few_rows && plan.operands != plan.element)) continue;
      // What fails in fixed point mostly fails in f32 too.
      if (problem.fixed_point() && plan.element == Element::f32 && !(attempt && attempt->wants_f32)) continue;
      attempt.reset();
      problem.set_element(plan.element);
      problem.set_fixed_point(plan.fixed_point);
      if (plan.element == Element::f64) request.feature_error = 0;
      attempt = few_rows ? solve_by_rows(request, problem.matrix(), false)
                         : solve_normal_equations(request, problem.gram(plan.operands, plan.fold), plan);
    }
  }
  if (options.route == Route::qr ||
      (options.route == Route::automatic && !settled() && !problem.has_penalty())) {
    attempt.reset();
    attempt = solve_by_qr(request, few_rows);
  }
  if (!attempt) {
    fail(ErrorCode::numerical, options.route == Route::gram || options.route == Route::iterative
                                   ? "route: the Gram matrix is singular at this ridge, or not finite; the "
                                     "QR route solves singular problems"
                                   : "the squares of the features, targets or weights are not finite");
  }
  attempt->report.passes = problem.passes();
  return std::move(*attempt);
}

RidgeSolution publish(const Solution& solution, std::span<const double> shift) {
  const Block& vectors = solution.vectors;
  Readout readout{
      vectors.rows, vectors.with_columns(vectors.columns - vectors.rows - 1).values, {}, solution.element};
  for (Index j = 0; j < vectors.rows; ++j) readout.intercepts.push_back(vectors.row(j).back() + shift[j]);
  return {std::move(readout), solution.report};
}

}  // namespace fusefit::ridge
