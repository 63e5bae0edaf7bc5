// The plans that a GPU takes for many rows: rough features, and a path from Cholesky factors. They are forced
// here, on problems that are too small to choose them.
#include "host/refusal.hpp"
#include "host/solve_checks.hpp"
#include "ridge/routes.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using enum Element;
using ridge::GramPlan;
constexpr auto if_needed = GramPlan::Iteration::if_needed;

class GpuPlans : public OnEveryTarget {
 protected:
  RidgeSolution solve(const Features& features, const Data& data, const GramPlan& plan,
                      const RidgeOptions& options = {}) {
    ridge::Problem problem(backend, features, ridge::source_of(features, data.samples()));
    ridge::Request request = request_for(backend, features, problem.source(), options, Precision::automatic);
    request.problem = &problem;
    request.feature_error = 1e-7;
    problem.set_element(plan.element);
    ridge::Attempt attempt =
        solve_normal_equations(request, problem.gram(plan.operands, plan.fold, plan.rough), plan);
    attempt.value().report.passes = problem.passes();
    return publish(attempt.value(), problem.shift());
  }

  /// The score in f64 at a ridge, as a share of the least.
  static double regret(const Features& features, const Data& data, double ridge) {
    const std::vector<PathPoint> path = exact_report(features, data).path;
    return std::ranges::find(path, ridge, &PathPoint::ridge)->score /
           std::ranges::min(path, {}, &PathPoint::score).score;
  }

  static RidgeReport exact_report(const Features& features, const Data& data) {
    Context cpu({.device = "cpu"});
    return solve_ridge(cpu, features, data.samples(), {.route = Route::gram}).report;
  }

  static void expect_within_tolerance(const Features& features, const Data& data,
                                      const RidgeSolution& solution) {
    Context cpu({.device = "cpu"});
    expect_exact(cpu, features, data, solution, 0.01);
  }

  bool on_gpu() const { return !backend.shares_host_memory(); }
};

TEST_P(GpuPlans, ALadderScoresThePathAsASpectrumDoes) {
  Features features = random_features(8, {.count = 70});
  features.biases[0] = -100;
  for (const double noise : {0.1, 100.0}) {
    const Data data(800, 8, 2, noise);
    const RidgeSolution solution =
        solve(features, data, {.element = f32, .iteration = if_needed, .ladder = true});
    const RidgeReport exact = exact_report(features, data);
    for (const PathPoint& point : solution.report.path) {
      const auto same = std::ranges::find(exact.path, point.ridge, &PathPoint::ridge);
      const double score = (same == exact.path.end() ? exact.path.back() : *same).score;
      EXPECT_NEAR(point.score, score, 0.01 * score) << point.ridge;
    }
    // Only where no ridge fits anything does it climb to the top.
    EXPECT_EQ(solution.report.path.back().ridge >= exact.path.back().ridge, noise > 1);
    EXPECT_LT(regret(features, data, std::min(solution.report.ridge, exact.path.back().ridge)), 1.006);
    EXPECT_NEAR(solution.report.rank, exact.rank, 2);
    expect_within_tolerance(features, data, solution);
  }
}

TEST_P(GpuPlans, ALadderCountsRepeatedFeaturesOnce) {
  const Data data(120, 40);
  const ridge::Block half{120, 40, data.x.values};
  ridge::DeviceMatrix gram(backend, 120, 120, f32);
  backend.multiply({ridge::DeviceMatrix(backend, half, f32).view(), false, {}, false, gram.view()});
  ridge::Ladder ladder(backend, std::move(gram), 120);
  EXPECT_FALSE(ladder.stand_at(-1));
  ASSERT_TRUE(ladder.stand_at(0.01));
  EXPECT_NEAR(ladder.rank(0.05), 40, 6);
}

TEST_P(GpuPlans, RoughPassesEndWithATrueOne) {
  const Data data(2048, 8);
  for (const FeatureKind kind : {FeatureKind::relu, FeatureKind::tanh}) {
    const Features features = random_features(8, {.kind = kind, .count = 14});
    const GramPlan plan{.element = f32,
                        .operands = on_gpu() ? bf16 : f32,
                        .fold = 2,
                        .iteration = if_needed,
                        .rough = true,
                        .ladder = kind == FeatureKind::relu};
    const RidgeSolution solution = solve(features, data, plan);
    EXPECT_LE(solution.report.passes, 5);
    EXPECT_LT(regret(features, data, solution.report.ridge), 1.004);
    expect_within_tolerance(features, data, solution);
  }
  for (const std::string kernel : {"design_gram/rough", "design_product/rough", "design_product/split"})
    EXPECT_EQ(std::ranges::count(context.kernels_used(), kernel), on_gpu() ? 1 : 0) << kernel;
}

TEST_P(GpuPlans, ResidualsBelowTheRoughErrorKeepTheTolerance) {
  const Features features = random_features(4, {.kind = FeatureKind::sine, .count = 8});
  Data data(2048, 4);
  const Dense h = reference::features_at(features, data.x);
  for (Index i = 0; i < h.rows; ++i) data.y(i, 0) = h(i, 0) - h(i, 5) + (i % 2 == 0 ? 3e-4 : -3e-4);
  expect_within_tolerance(
      features, data,
      solve(features, data, {.element = f32, .fold = 2, .iteration = if_needed, .rough = true},
            {.ridge = 1e-3}));
}

TEST_P(GpuPlans, RoundedOperandsMayNotHideADirection) {
  if (!on_gpu()) return;
  // Two features differ by less than bf16 shows, and that difference is the target.
  const Features features{FeatureKind::tanh, 2, 2, {1, 1, 0, 3e-4}, {0, 0}};
  Data data(300, 2);
  for (Index i = 0; i < 300; ++i) data.y(i, 0) += data.x(i, 1) / 20;
  EXPECT_TRUE(solve(features, data, {f32, bf16, 1, if_needed}, {.ridge = 1e-7}).report.limited_by_rounding);
}

TEST_P(GpuPlans, AreChosenForManyRowsWithoutAFarOrigin) {
  const auto first_plan = [&](Index rows, double origin) {
    Data data(64, 16);
    Features features = random_features(16, {.count = 1000});
    for (double& x : data.x.values) x += origin;
    for (Index at = 0; at < 16'000; ++at) features.biases[at % 1000] -= origin * features.weights[at];
    ridge::Problem problem(backend, features, {rows, 1, [&](Index, Index count) {
                                                 return ridge::slice(data.samples(), 0, count);
                                               }});
    ridge::Request request = request_for(backend, features, problem.source(), {}, Precision::automatic);
    request.problem = &problem;
    return gram_plans(request, Route::automatic, Precision::automatic).front();
  };
  const GramPlan many = first_plan(4'000'000, 0), far = first_plan(4'000'000, 30), few = first_plan(5000, 0);
  EXPECT_GT(many.fold, 8);
  EXPECT_EQ(std::tuple(many.operands, many.rough, many.ladder),
            std::tuple(on_gpu() ? bf16 : f32, on_gpu(), on_gpu()));
  EXPECT_FALSE(far.rough || few.rough || few.ladder);
}

TEST_P(GpuPlans, CsrIndicesOutOfPlaceAreRefused) {
  const kernels::Buffer<float> values(backend, std::vector<float>(8, 1));
  const kernels::Buffer<Index> offsets(backend, std::vector<Index>{0, 2, 4, 8});
  const Dense y{3, 1, {1, 2, 3}};
  for (const std::vector<std::int32_t>& wrong : {std::vector{1, 2, 0, 5, 3, 7, 4, 8},
                                                 {1, 2, 0, 5, 3, 3, 4, 5},
                                                 {1, 2, 0, 5, 3, 4, 5, 1 << 30},
                                                 {1, 2, 0, 5, -(1 << 30), 4, 5, 6}}) {
    const kernels::Buffer<std::int32_t> indices(backend, wrong);
    const CsrView<float> x{raw(values.data()),
                           raw(indices.data()),
                           raw(offsets.data()),
                           3,
                           9,
                           on_gpu() ? Memory::device : Memory::host};
    for (const Features& features :
         {random_features(9, {.count = 2}), random_features(9, {.kind = FeatureKind::tanh, .count = 5}),
          linear_features(9)}) {
      EXPECT_THAT([&] { solve_ridge(context, features, {x, y.view()}); }, is_refused("indices of row 2"));
      if (!on_gpu()) continue;
      const Readout readout{1, std::vector<double>(features.count, 1), {0}, f32};
      Dense found{3, 1};
      evaluate(context, features, readout, x, {found.values.data(), 3, 1});
      EXPECT_TRUE(std::isfinite(found(0, 0) + found(1, 0)) && std::isnan(found(2, 0)));
    }
  }
}

TEST_P(GpuPlans, LargeProblemsMatchF64InAFewPasses) {
  if (!on_gpu()) return;
  const Data data(1'000'000, 32), test(4000, 32, 1, 0.1, 2);
  for (const FeatureKind kind : {FeatureKind::relu, FeatureKind::tanh}) {
    const Features features = random_features(32, {.kind = kind, .count = 2048});
    const RidgeSolution solution = solve_ridge(context, features, data.samples());
    const RidgeSolution exact = solve_ridge(context, features, data.samples(),
                                            {.ridge = solution.report.ridge, .route = Route::gram});
    EXPECT_EQ(solution.report.operands, bf16);
    EXPECT_LE(solution.report.passes, 6);
    const Dense values = values_at(context, features, exact.readout, test.x);
    EXPECT_LE(rms_difference(values_at(context, features, solution.readout, test.x), values),
              0.012 * exact.report.residual);
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(GpuPlans);

}  // namespace
}  // namespace fusefit::test
