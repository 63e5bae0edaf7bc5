// Ridge solves whose products a CPU takes in 16-bit whole numbers, against those in f64.
#include "fixed_point.hpp"
#include "host/solve_checks.hpp"

namespace fusefit::test {
namespace {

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

}  // namespace
}  // namespace fusefit::test
