// The public ridge solves, against least squares in long double.
#include "host/refusal.hpp"
#include "host/solve_checks.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using enum FeatureKind;
using testing::DoubleNear;
using testing::Each;
using testing::Pointwise;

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
  // The fit is exact, so its squared residuals are rounding, of either sign.
  for (const Index rows : {20, 21, 22, 23}) {
    Data data(rows, 1);
    for (Index i = 0; i < rows; ++i) data.y(i, 0) = 6 * reference::features_at(features, data.x)(i, 0);
    for (const std::optional<double> ridge : {std::optional(0.0), std::optional<double>()}) {
      const RidgeSolution solution = solve_ridge(context, features, data.samples(), {.ridge = ridge});
      EXPECT_THAT(solution.readout.weights, Each(DoubleNear(2, 1e-9)));
      EXPECT_EQ(solution.report.rank, 1);
    }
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
