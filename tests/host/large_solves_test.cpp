// Ridge solves that are large enough to choose among the routes and precisions.
#include "host/solve_checks.hpp"

namespace fusefit::test {
namespace {

using enum FeatureKind;

/// Too much work to repeat for each variant, so these run on the first device.
class LargeSolves : public testing::Test {
 protected:
  /// The ratio of test errors: the solution's, to that of a route in f64 with a ridge of its own choice.
  double against(Route route, const Features& features, const Data& data, const Data& test,
                 const RidgeSolution& solution) {
    const Readout exact = solve_ridge(context, features, data.samples(), {.route = route}).readout;
    return std::pow(rms_difference(values_at(context, features, solution.readout, test.x), test.y) /
                        rms_difference(values_at(context, features, exact, test.x), test.y),
                    2);
  }

  Context context;
};

TEST_F(LargeSolves, ManyRowsMatchF64) {
  const Data data(24'000, 16), test(4000, 16, 1, 0.1, 2);
  for (const FeatureKind kind : {relu, FeatureKind::tanh}) {
    const Features features = random_features(16, {.kind = kind, .count = kind == relu ? 600 : 300});
    const RidgeSolution solution = solve_ridge(context, features, data.samples());
    if (kind == relu && context.device().name == "cpu") {
      EXPECT_EQ(solution.report.route, Route::iterative);
    }
    EXPECT_NEAR(against(Route::gram, features, data, test, solution), 1, 0.01);
  }
}

TEST_F(LargeSolves, ASketchKeepsAFewFarRows) {
  Data data(40'000, 4);
  for (Index i = 7000; i < 7040; ++i) data.x(i, i % 4) *= 300;
  const Features features = random_features(4, {.count = 300});
  const RidgeSolution solution =
      solve_ridge(context, features, data.samples(), {.ridge = 0.1, .route = Route::iterative});
  const RidgeSolution exact =
      solve_ridge(context, features, data.samples(), {.ridge = 0.1, .route = Route::gram});
  EXPECT_LE(solution.report.passes, 12);
  EXPECT_NEAR(solution.report.residual, exact.report.residual, 1e-3 * exact.report.residual);
}

TEST_F(LargeSolves, GcvDoesNotChaseARowThatOneFeatureIsActiveOn) {
  // The second feature barely reaches the last training row, whose target lies three deviations out.
  const Features features{relu, 1, 2, {1, 1}, {2, -1.7}};
  Data data(4000, 1);
  for (Index i = 0; i < 4000; ++i) data.y(i, 0) = data.x(i, 0) + (i % 2 == 0 ? 0.1 : -0.1);
  data.x(3999, 0) = 1.701;
  data.y(3999, 0) = 2;
  const Readout readout = solve_ridge(context, features, data.samples()).readout;
  EXPECT_NEAR(values_at(context, features, readout, {1, 1, {1.8}})(0, 0), 1.8, 0.1);
}

TEST_F(LargeSolves, NoPrecisionLosesAccuracySilently) {
  const Features features = random_features(3, {.kind = FeatureKind::tanh, .count = 150});
  for (const double noise : {0.1, 1e-4, 0.0}) {
    const Data data(2000, 3, 1, noise), test(2000, 3, 1, noise, 2);
    for (const Precision precision : {Precision::automatic, Precision::f32, Precision::f16}) {
      Context narrow({.precision = precision});
      EXPECT_LT(against(Route::qr, features, data, test, solve_ridge(narrow, features, data.samples())), 1.02)
          << noise;
    }
  }
}

TEST_F(LargeSolves, ExactSmoothDataIsFittedPastTheGramMatrixsReach) {
  const Data data(600, 1, 1, 0);
  const Features features = random_features(1, {.kind = FeatureKind::tanh, .count = 60});
  const RidgeReport report = solve_ridge(context, features, data.samples()).report;
  EXPECT_EQ(report.route, Route::qr);
  EXPECT_LT(report.residual, 1e-12);
  EXPECT_TRUE(
      solve_ridge(context, features, data.samples(), {.route = Route::gram}).report.limited_by_rounding);
  RidgeAccumulator sums(context, features, 1);
  sums.add(data.samples());
  EXPECT_LT(sums.solve().report.residual, 1e-12);
}

TEST_F(LargeSolves, CholeskyServesAGivenRidgeOnEitherSide) {
  for (const Index rows : {140, 500}) {
    const Data data(rows, 20, 2);
    const Features features = random_features(20, {.count = 200});
    const RidgeSolution solution = solve_ridge(context, features, data.samples(), {.ridge = 0.5});
    EXPECT_EQ(solution.readout.element, rows == 140 ? Element::f64 : Element::f32);
    expect_exact(context, features, data, solution, 0.01);
  }
}

TEST_F(LargeSolves, InputsThatF32CannotHoldKeepF64Features) {
  Data data(3000, 16);
  Features features = random_features(16, {.count = 100});
  for (double& x : data.x.values) x += 1e7;
  for (Index at = 0; at < 1600; ++at) features.biases[at % 100] -= 1e7 * features.weights[at];
  const RidgeSolution solution = solve_ridge(context, features, data.samples());
  EXPECT_EQ(solution.readout.element, Element::f64);
  expect_exact(context, features, data, solution, 1e-3);
}

TEST_F(LargeSolves, SampledFeaturesFindAStepThatRandomOnesBlur) {
  Data data(2000, 2);
  for (Index i = 0; i < 2000; ++i) data.y(i, 0) = std::tanh(20 * (data.x(i, 0) - data.x(i, 1)));
  for (const FeatureKind kind : {relu, FeatureKind::tanh}) {
    const FeatureOptions options{.kind = kind, .count = 100};
    const auto residual = [&](const Features& features) {
      return solve_ridge(context, features, data.samples()).report.residual;
    };
    EXPECT_LT(residual(sampled_features(data.x.view(), data.y.view(), options)),
              residual(random_features(2, options)));
  }
}

}  // namespace
}  // namespace fusefit::test
