// The public ridge solves, against least squares in long double.
#include "fixed_point.hpp"
#include "host/refusal.hpp"
#include "reference/least_squares.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using enum FeatureKind;
using testing::DoubleNear;
using testing::Each;
using testing::Pointwise;
using Dense = reference::Array<double>;

struct Data {
  Dense x, y;

  /// Inputs of variance 1 that f32 holds exactly, and smooth targets with noise.
  Data(Index rows, Index inputs, Index outputs = 1, double noise = 0.1, std::uint64_t seed = 1)
      : x{rows, inputs}, y{rows, outputs} {
    reference::Random random(seed);
    for (double& value : x.values) value = static_cast<float>(random.uniform(-1.7, 1.7));
    for (Index i = 0; i < rows; ++i) {
      for (Index c = 0; c < outputs; ++c) {
        y(i, c) = std::sin(x(i, c % inputs)) + x(i, 0) * x(i, inputs - 1) / 4 + 3 +
                  noise * random.uniform(-1.7, 1.7);
      }
    }
  }
  Samples samples() const { return {x.view(), y.view()}; }
};

Dense values_at(Context& context, const Features& features, const Readout& readout, const Dense& x) {
  Dense values{x.rows, readout.outputs};
  evaluate(context, features, readout, x.view(), {values.values.data(), values.rows, values.columns});
  return values;
}

/// Expects predictions within `share` of the residuals from the exact ones, and the residual to be reported.
void expect_exact(Context& context, const Features& features, const Data& data, const RidgeSolution& solution,
                  double share, bool intercept = true) {
  const Dense h = reference::features_at(features, data.x);
  const Dense exact = read_out(ridge_regression(h, data.y, solution.report.ridge, intercept), h);
  const Dense values = values_at(context, features, solution.readout, data.x);
  const double residual = rms_difference(exact, data.y);
  EXPECT_LE(rms_difference(values, exact), share * residual);
  EXPECT_NEAR(solution.report.residual, residual, std::max(share, 1e-6) * residual);
  EXPECT_FALSE(solution.report.limited_by_rounding);
}

class Solves : public OnEveryTarget {};

TEST_P(Solves, EveryRouteGivesTheExactReadOut) {
  for (const Index rows : {12, 90}) {
    const Data data(rows, 3, 2);
    const Features features = random_features(3, {.kind = FeatureKind::tanh, .count = 17});
    for (const Route route : {Route::iterative, Route::gram, Route::qr}) {
      for (const bool intercept : {true, false}) {
        SCOPED_TRACE(testing::Message()
                     << rows << " rows, route " << static_cast<int>(route) << ", intercept " << intercept);
        const RidgeSolution solution = solve_ridge(context, features, data.samples(),
                                                   {.ridge = 1e-3, .route = route, .intercept = intercept});
        EXPECT_EQ(solution.report.route, route);
        EXPECT_EQ(solution.report.rank, std::min<Index>(17, rows - (intercept ? 1 : 0)));
        expect_exact(context, features, data, solution, 1e-6, intercept);
      }
    }
  }
}

TEST_P(Solves, EveryKindOfFeatureFitsAsDenseAndSparseRows) {
  Data data(60, 4);
  for (std::size_t at = 0; at < data.x.values.size(); at += 3) data.x.values[at] = 0;
  const reference::Csr csr({60, 4, {data.x.values.begin(), data.x.values.end()}});
  const CsrView<float> sparse{csr.values.data(), csr.indices.data(), csr.offsets.data(), 60, 4};
  for (const FeatureKind kind :
       {relu, FeatureKind::tanh, sigmoid, sine, fourier, polynomial, gaussian, linear}) {
    const Features features =
        kind == linear ? linear_features(4) : random_features(4, {.kind = kind, .count = 9});
    expect_exact(context, features, data, solve_ridge(context, features, data.samples(), {.ridge = 0.01}),
                 1e-7);
    expect_exact(context, features, data,
                 solve_ridge(context, features, {sparse, data.y.view()}, {.ridge = 0.01}), 1e-7);
  }
}

TEST_P(Solves, RowWeightsCountAndFarTargetsLoseNothing) {
  for (const Index rows : {10, 50}) {
    Data data(rows, 2);
    const Features features = random_features(2, {.count = 14});
    const Dense h = reference::features_at(features, data.x);
    Dense weights{rows, 2};
    std::vector<double> column(rows);
    for (Index i = 0; i < rows; ++i) column[i] = weights(i, 0) = static_cast<double>(i % 4);
    const Readout exact = ridge_regression(h, data.y, 0.1, true, column);
    for (double& y : data.y.values) y += 0x1p30;
    for (const Route route : {Route::automatic, Route::qr}) {
      const Samples samples{data.x.view(), data.y.view(),
                            MatrixView<const double>{weights.values.data(), rows, 1, 2}};
      const Readout readout = solve_ridge(context, features, samples, {.ridge = 0.1, .route = route}).readout;
      EXPECT_THAT(readout.weights, Pointwise(DoubleNear(1e-5), exact.weights));
      EXPECT_NEAR(readout.intercepts[0] - 0x1p30, exact.intercepts[0], 1e-5);
    }
  }
}

TEST_P(Solves, PathsMatchRefitsThatLeaveEachRowOut) {
  const Features features = random_features(2, {.kind = sine, .count = 10});
  for (const Index rows : {8, 24}) {
    const Data data(rows, 2);
    const Dense h = reference::features_at(features, data.x);
    const double spread = std::pow(rms_difference(read_out(ridge_regression(h, data.y, 1e30), h), data.y), 2);
    for (const Route route : {Route::gram, Route::qr}) {
      for (const Criterion criterion : {Criterion::leave_one_out, Criterion::gcv}) {
        const RidgeReport report =
            solve_ridge(context, features, data.samples(), {.criterion = criterion, .route = route}).report;
        const PathPoint point =
            *std::ranges::find_if(report.path, [](const PathPoint& p) { return p.ridge > 0.02; });
        const Dense fitted = read_out(ridge_regression(h, data.y, point.ridge), h);
        double left_out = 0, freedom = 0;
        for (Index i = 0; i < rows; ++i) {
          std::vector<double> others(rows, 1);
          others[i] = 0;
          const double miss =
              read_out(ridge_regression(h, data.y, point.ridge, true, others), h)(i, 0) - data.y(i, 0);
          left_out += miss * miss / static_cast<double>(rows);
          freedom += (fitted(i, 0) - data.y(i, 0)) / miss / static_cast<double>(rows);
        }
        const double expected =
            criterion == Criterion::gcv ? std::pow(rms_difference(fitted, data.y) / freedom, 2) : left_out;
        EXPECT_NEAR(point.score, expected / spread, 1e-8)
            << rows << " rows, route " << static_cast<int>(route);
        const auto chosen = std::ranges::find(report.path, report.ridge, &PathPoint::ridge);
        EXPECT_LE(chosen->score, (criterion == Criterion::gcv ? 1.003 : 1) *
                                     std::ranges::min(report.path, {}, &PathPoint::score).score);
      }
    }
  }
}

TEST_P(Solves, DependentColumnsGetTheLeastNorm) {
  const Dense x{3, 2, {1, 1, 2, 2, 3, 3}}, y{3, 1, {1, 2, 3}};
  for (const bool intercept : {false, true}) {
    const RidgeSolution solution =
        solve_ridge(context, linear_features(2), {x.view(), y.view()}, {.ridge = 0, .intercept = intercept});
    EXPECT_THAT(solution.readout.weights, Each(DoubleNear(0.5, 1e-14)));
    EXPECT_EQ(solution.report.rank, 1);
  }
}

TEST_P(Solves, AnIdentityWithARowOfZerosHasRankFour) {
  for (Index zeroed = 0; zeroed < 5; ++zeroed) {
    Dense x{5, 5}, y{5, 1, {1, 2, 3, 4, 5}};
    for (Index i = 0; i < 5; ++i) x(i, i) = i == zeroed ? 0 : 1;
    const auto [readout, report] =
        solve_ridge(context, linear_features(5), {x.view(), y.view()}, {.ridge = 0, .intercept = false});
    EXPECT_EQ(report.rank, 4);
    EXPECT_EQ(report.dead_features, 1);
    y(zeroed, 0) = 0;
    EXPECT_THAT(readout.weights, Pointwise(DoubleNear(1e-14), y.values));
  }
}

TEST_P(Solves, ARidgeBelowTheRoundingOfF32DataSolves) {
  const reference::Array<float> x{4, 2, std::vector<float>(8, 1)}, y{4, 1, {1, 1, 1, 1}};
  for (const Precision precision : {Precision::automatic, Precision::f32, Precision::bf16}) {
    ContextOptions narrow = options();
    narrow.precision = precision;
    Context own(narrow);
    const RidgeSolution solution =
        solve_ridge(own, linear_features(2), {x.view(), y.view()}, {.ridge = 1e-7, .intercept = false});
    EXPECT_THAT(solution.readout.weights, Each(DoubleNear(4 / (8 + 1e-7), 1e-7)));
  }
}

TEST_P(Solves, IdenticalCentresShareTheWeight) {
  const Dense centres{3, 1, {0.5, 0.5, 0.5}};
  const Features features = directed_features(centres.view(), {.kind = gaussian});
  Data data(20, 1);
  for (Index i = 0; i < 20; ++i) data.y(i, 0) = 6 * reference::features_at(features, data.x)(i, 0);
  for (const std::optional<double> ridge : {std::optional(0.0), std::optional<double>()}) {
    const RidgeSolution solution = solve_ridge(context, features, data.samples(), {.ridge = ridge});
    EXPECT_THAT(solution.readout.weights, Each(DoubleNear(2, 1e-9)));
    EXPECT_EQ(solution.report.rank, 1);
  }
}

TEST_P(Solves, DegenerateProblemsPredictTheMean) {
  const Features features = random_features(2, {.count = 5});
  for (const Index rows : {1, 2, 30}) {
    Data same_x(rows, 2), same_y(rows, 2);
    std::ranges::fill(same_x.x.values, 0.1);
    std::ranges::fill(same_y.y.values, 0.1);
    for (const Data& data : {same_x, same_y}) {
      const Readout readout = solve_ridge(context, features, data.samples()).readout;
      const double mean = std::reduce(data.y.values.begin(), data.y.values.end()) / static_cast<double>(rows);
      EXPECT_THAT(values_at(context, features, readout, Data(3, 2).x).values, Each(DoubleNear(mean, 1e-9)))
          << rows << " rows";
    }
  }
}

TEST_P(Solves, AColumnFarFromItsOriginIsNoConstant) {
  Data data(40, 2);
  for (Index i = 0; i < 40; ++i) {
    data.y(i, 0) += 5 * data.x(i, 1);
    data.x(i, 1) += 0x1p28;
  }
  const RidgeSolution solution = solve_ridge(context, linear_features(2), data.samples());
  EXPECT_NEAR(solution.readout.weights[1], 5, 0.3);
  EXPECT_EQ(solution.report.dead_features, 0);
}

TEST_P(Solves, AccumulatorsAddMergeAndSolveAtAnyTime) {
  const Data data(150, 3, 2);
  const Features features = random_features(3, {.kind = FeatureKind::tanh, .count = 8});
  const auto part = [&](Index first, Index count) {
    return Samples{MatrixView<const double>{&data.x(first, 0), count, 3},
                   MatrixView<const double>{&data.y(first, 0), count, 2}};
  };
  for (const auto& [one, other] : {std::pair{Route::gram, Route::gram},
                                   {Route::qr, Route::qr},
                                   {Route::gram, Route::qr},
                                   {Route::automatic, Route::gram}}) {
    RidgeAccumulator first(context, features, 2, {.ridge = 0.01, .route = one}),
        second(context, features, 2, {.route = other});
    first.add(part(0, 0));
    first.add(part(0, 20));
    EXPECT_EQ(first.solve().report.rank, 8);
    second.add(part(20, 70));
    first.merge(second.state());
    first.add(part(90, 60));
    EXPECT_EQ(first.state().rows, 150);
    expect_exact(context, features, data, first.solve(), 1e-7);
  }
  RidgeAccumulator sums(context, features, 2);
  sums.add(data.samples());
  EXPECT_EQ(sums.state().route, Route::gram);
  EXPECT_EQ(sums.solve().report.ridge, solve_ridge(context, features, data.samples()).report.ridge);
}

TEST_P(Solves, ABatchGivesEachProblemItsOwnSolution) {
  const Data data(100, 2);
  const Features features = random_features(2, {.kind = FeatureKind::tanh, .count = 9});
  const std::vector<Index> bounds = {3, 40, 45, 100};
  const auto solutions = solve_ridge_batch(context, features, data.samples(), bounds, {.ridge = 1e-3});
  ASSERT_EQ(solutions.size(), 3U);
  for (Index p = 0; p < 3; ++p) {
    Data part = data;
    part.x = data.x.slice(bounds[p], bounds[p + 1] - bounds[p]);
    part.y = data.y.slice(bounds[p], part.x.rows);
    expect_exact(context, features, part, solutions[p], 1e-6);
  }
}

TEST_P(Solves, OperatorRowsDifferentiateTheFeatures) {
  const Features features = directed_features(Dense{1, 2, {3, 4}}.view(), {.kind = sine, .count = 2});
  const Dense x{1, 2, {0.5, 0.25}}, coefficients{1, 4, {2, 1, -1, 0.5}};
  Dense rows{1, 2};
  operator_rows(context, features, x.view(), coefficients.view(), {rows.values.data(), 1, 2});
  for (Index j = 0; j < 2; ++j) {
    const double z = 2.5 + features.biases[j];
    EXPECT_NEAR(rows(0, j), (2 - 12.5) * std::sin(z) - std::cos(z), 1e-13);
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(Solves);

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
    if (kind == relu) {
      EXPECT_EQ(solution.report.route, Route::iterative);
    }
    EXPECT_NEAR(against(Route::gram, features, data, test, solution), 1, 0.01);
  }
}

TEST_F(LargeSolves, ASketchKeepsAFewFarRows) {
  Data data(40'000, 4);
  for (Index i = 7000; i < 7040; ++i) data.x(i, i % 4) *= 300;
  const Features features = random_features(4, {.count = 300});
  const RidgeSolution solution = solve_ridge(context, features, data.samples(), {.ridge = 0.1});
  const RidgeSolution exact =
      solve_ridge(context, features, data.samples(), {.ridge = 0.1, .route = Route::gram});
  EXPECT_EQ(solution.report.route, Route::iterative);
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

/// Asking for 16 bits brings fixed point to problems that are too small to take it by default.
class FixedPointSolves : public testing::Test {
 protected:
  void SetUp() override {
    if (!kernels::gains_from_fixed_point(context.backend())) GTEST_SKIP() << "this CPU keeps f32";
  }

  /// Also expects predictions on `test` within 1% of their errors from those of f64 at the same ridge.
  RidgeReport solve(const Features& features, const Samples& samples, const Data& test,
                    RidgeOptions options = {}) {
    const RidgeSolution solution = solve_ridge(context, features, samples, options);
    const RidgeSolution exact = solve_ridge(wide, features, samples, {.ridge = options.ridge});
    const Dense values = values_at(wide, features, exact.readout, test.x);
    EXPECT_EQ(solution.report.ridge, exact.report.ridge);
    EXPECT_LE(rms_difference(values_at(wide, features, solution.readout, test.x), values),
              0.01 * rms_difference(values, test.y));
    EXPECT_NEAR(solution.report.residual, exact.report.residual, 0.01 * exact.report.residual);
    return solution.report;
  }

  bool rounded_features() const {
    return std::ranges::count(context.kernels_used(), "features/fixed_point") > 0;
  }

  Context context{{.device = "cpu", .precision = Precision::f16}};
  Context wide{{.device = "cpu", .precision = Precision::f64}};
};

TEST_F(FixedPointSolves, MatchF64OnEitherSideWithAnyRidge) {
  const Features features = random_features(24, {.count = 300});
  for (const Index rows : {250, 800, 1500}) {
    const Data data(rows, 24, 2), test(300, 24, 2, 0.1, 2);
    for (const std::optional<double> ridge : {std::optional(0.3), std::optional<double>()}) {
      const RidgeReport report = solve(features, data.samples(), test, {.ridge = ridge});
      EXPECT_EQ(report.operands, Element::f16) << rows;
      EXPECT_EQ(report.route, Route::gram) << rows;
    }
  }
  for (const Precision precision : {Precision::automatic, Precision::f32}) {
    Context own({.device = "cpu", .precision = precision});
    const RidgeReport report =
        solve_ridge(own, random_features(24, {.count = 700}), Data(2000, 24).samples(), {.ridge = 1}).report;
    EXPECT_EQ(report.operands, precision == Precision::f32 ? Element::f32 : Element::f16);
  }
}

TEST_F(FixedPointSolves, FewRowsKeepTheToleranceOnTheirSmallResiduals) {
  const Data data(150, 100);
  const Features features = random_features(100, {.count = 900});
  Context single({.device = "cpu", .precision = Precision::f32});
  for (const double ridge : {0.3, 3e-3, 1e-5}) {
    const auto [exact, report] = solve_ridge(wide, features, data.samples(), {.ridge = ridge});
    for (Context* narrow : {&context, &single}) {
      RidgeSolution found = solve_ridge(*narrow, features, data.samples(), {.ridge = ridge});
      found.readout.element = Element::f64;
      EXPECT_LE(rms_difference(values_at(wide, features, found.readout, data.x),
                               values_at(wide, features, exact, data.x)),
                0.01 * report.residual)
          << ridge;
      EXPECT_NEAR(found.report.residual, report.residual, 0.01 * report.residual) << ridge;
      EXPECT_TRUE(ridge < 0.1 || found.report.operands != Element::f64);
    }
  }
}

TEST_F(FixedPointSolves, ResidualsNearTheRoundingAreFinishedOnTheRows) {
  const Features features = random_features(24, {.count = 200});
  Data data(1500, 24, 1, 1e-3), test(300, 24, 1, 1e-3, 2);
  for (Data* part : {&data, &test}) {
    const Dense h = reference::features_at(features, part->x);
    const Data plain(part->x.rows, 24, 1, 0, part == &data ? 1 : 2);
    for (Index i = 0; i < h.rows; ++i) part->y(i, 0) += h(i, 0) - h(i, 1) - plain.y(i, 0);
  }
  const RidgeReport report = solve(features, data.samples(), test, {.ridge = 1e-3});
  EXPECT_EQ(report.operands, Element::f16);
  EXPECT_EQ(report.route, Route::iterative);
}

TEST_F(FixedPointSolves, LeavingOutAFarRowTakesMoreDigits) {
  Data data(500, 24);
  for (Index k = 0; k < 24; ++k) data.x(77, k) *= 64;
  EXPECT_NE(solve(random_features(24, {.count = 200}), data.samples(), Data(300, 24, 1, 0.1, 2)).operands,
            Element::f16);
}

TEST_F(FixedPointSolves, ManyInputsAreRoundedOnlyWhereThatIsHarmless) {
  Data data(900, 300);
  const Data test(300, 300, 1, 0.1, 2);
  Features features = random_features(300, {.kind = FeatureKind::tanh, .count = 200});
  Dense positive = reference::Random(1).array<double>(900, 1);
  for (double& weight : positive.values) weight = std::abs(weight);
  EXPECT_EQ(solve(features, {data.x.view(), data.y.view(), positive.view()}, test, {.ridge = 1}).route,
            Route::gram);
  EXPECT_TRUE(rounded_features());
  // Past the rows of the trial, an input that no feature heeds drowns the others.
  std::fill_n(features.weights.begin(), features.count, 0);
  for (Index i = 200; i < 900; i += 3) data.x(i, 0) = 3e3;
  EXPECT_EQ(solve(features, data.samples(), test, {.ridge = 1}).operands, Element::f32);
}

TEST(Accumulator, AddsDeviceRowsWithoutAllocating) {
  struct Counting : Allocator {
    void* allocate(std::size_t bytes) override {
      ++calls;
      return std::aligned_alloc(256, kernels::round_up<std::size_t>(bytes, 256));
    }
    void release(void* block, std::size_t) noexcept override { std::free(block); }
    int calls = 0;
  } allocator;
  Context context({.device = "cpu", .allocator = &allocator});
  const reference::Array<float> x = reference::Random(1).array(50, 3);
  const MatrixView<const float> rows{x.values.data(), 50, 3, 3, 1, Memory::device};
  RidgeAccumulator sums(context, random_features(3, {.count = 20}), 3, {.route = Route::gram});
  sums.add({rows, rows});
  const int calls = allocator.calls;
  sums.add({rows, rows});
  EXPECT_EQ(allocator.calls, calls);
  EXPECT_EQ(sums.state().rows, 100);
}

TEST(SolveArguments, AreRefusedWithTheirCause) {
  Context context({.device = "cpu"});
  Data data(100, 2);
  const Features features = random_features(2, {.count = 70});
  const auto solve = [&](const Features& chosen, const RidgeOptions& options = {}) {
    return [&, options] { solve_ridge(context, chosen, data.samples(), options); };
  };
  const Features too_many = random_features(2, {.count = 512'000}), too_wide = linear_features(3);
  EXPECT_THAT(solve(too_many), is_refused("512000 would need 3906 GiB", ErrorCode::out_of_memory));
  const Features too_far = directed_features(Dense{2, 2, {1e9, 0, 1e9, 1}}.view(), {.kind = gaussian});
  EXPECT_THAT(solve(too_far), is_refused("subtract the mean"));
  EXPECT_THAT(solve(too_wide), is_refused("x: it has 2 columns"));
  EXPECT_THAT(solve(features, {.ridge = -1}), is_refused("ridge"));
  EXPECT_THAT(
      [&] {
        solve_ridge(context, features, {data.x.view(), data.y.view(), data.x.view()});
      },
      is_refused("weights"));
  EXPECT_THAT([&] { RidgeAccumulator(context, features, 1, {.route = Route::iterative}); },
              is_refused("route"));
  data.x(17, 1) = std::numeric_limits<double>::infinity();
  const Features saturating = random_features(2, {.kind = FeatureKind::tanh, .count = 70});
  EXPECT_THAT(solve(features), is_refused("x: row 17, column 1 is inf"));
  EXPECT_THAT(solve(saturating), is_refused("x: row 17, column 1 is inf"));
  RidgeAccumulator sums(context, features, 1);
  EXPECT_THAT([&] { sums.add(data.samples()); }, is_refused("x: row 17"));
  EXPECT_THAT([&] { sums.solve(); }, is_refused("no rows"));
}

}  // namespace
}  // namespace fusefit::test
