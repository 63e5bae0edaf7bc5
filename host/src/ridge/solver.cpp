// Tries routes in turn. What each measures of its own rounding decides where to stop.
#include "require.hpp"
#include "ridge/routes.hpp"

namespace fusefit::ridge {
namespace {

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
    for (const GramPlan& plan : gram_plans(request, options.route, precision)) {
      if (settled() || (few_rows && plan.operands != plan.element)) continue;
      // What fails in fixed point mostly fails in f32 too.
      if (problem.fixed_point() && plan.element == Element::f32 && !(attempt && attempt->wants_f32)) continue;
      attempt.reset();
      problem.set_element(plan.element);
      problem.set_fixed_point(plan.fixed_point);
      if (plan.element == Element::f64) request.feature_error = 0;
      attempt = few_rows ? solve_by_rows(request, problem.matrix(), false)
                         : solve_normal_equations(request, problem.gram(plan.operands, plan.fold, plan.rough),
                                                  plan);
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
