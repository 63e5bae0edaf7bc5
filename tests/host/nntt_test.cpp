// NN-Tt's parts against their definitions, and a whole fit on each device against the CPU's.
#include <gmock/gmock.h>

#include <numeric>

#include "data/preparation.hpp"
#include "nntt/teacher.hpp"
#include "reference/array.hpp"
#include "reference/pairs.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using reference::Array;
using testing::DoubleNear;
using testing::FloatNear;
using testing::Pointwise;

using Nntt = OnEveryTarget;
using Kind = Preparation::Kind;

struct Problem {
  RowSet x;
  Targets y;
};

/// Two smooth outputs that depend on the first two columns alone, and only through their sum.
Problem make_problem(Index rows, Index columns, Kind kind) {
  const Array<float> raw = reference::Random(7).array(rows, columns, kind == Kind::standardise ? 1 : 0.4);
  std::vector<Index> all(rows);
  std::iota(all.begin(), all.end(), 0);
  std::vector<double> y;
  for (const Index i : all) y.insert(y.end(), {std::sin(raw(i, 0) + raw(i, 1)), raw(i, 0) + raw(i, 1)});
  const std::vector<double> zeros(columns, 0), ones(columns, 1);
  const Preparation preparation{kind, zeros, ones, zeros};
  const MatrixView<const double> targets{y.data(), rows, 2};
  return {prepare(preparation, Table(raw.view()), all), encode_targets(targets, all, 0)};
}

std::vector<float> dense_row(const RowSet& rows, Index i) {
  std::vector<float> row(rows.columns);
  for (Index k = 0; k < rows.length(i); ++k)
    row[rows.sparse ? rows.indices[rows.begin(i) + k] : k] = rows.row(i)[k];
  return row;
}

/// The function's first output at a row of x, in f64.
double plain_value(const RowSet& centres, const RidgeFit& fit, std::span<const float> point) {
  double sum = 0;
  for (Index j = 0; j < centres.count; ++j) {
    sum += fit.weights[j] * gaussian(fit.profile, reference::squared_distance(point, dense_row(centres, j)));
  }
  return sum;
}

TEST_P(Nntt, LeaveOneOutResidualsAreThoseOfRefitting) {
  constexpr Index rows = 40, centres = 25;
  const auto [x, y] = make_problem(rows, 3, Kind::standardise);
  const RowSet centre_rows = x.slice(0, centres);
  const RidgeFit on_centres = fit_kernel_ridge(backend, centre_rows, y.slice(0, centres), {.ridge = 0.05});
  const RidgeFit on_all = extend_to_all_rows(backend, x, y, centres, on_centres);

  // With every row a centre the two solves are one problem.
  const RidgeFit again = extend_to_all_rows(backend, centre_rows, y.slice(0, centres), centres, on_centres);
  for (Index i = 0; i < centres; ++i) {
    EXPECT_NEAR(plain_value(centre_rows, again, x.row(i)), plain_value(centre_rows, on_centres, x.row(i)),
                3e-3);
  }

  // A row given its own left-out prediction as a target pulls no way, so the fit is the one without it.
  const Index row = centres - 1;
  Targets replaced = y.slice(0, centres);
  replaced.values[row * 2] -= on_centres.residuals[row * 2];
  const RidgeFit neutral = extend_to_all_rows(backend, centre_rows, replaced, centres, on_centres);
  EXPECT_NEAR(plain_value(centre_rows, neutral, x.row(row)), replaced.values[row * 2], 3e-3);
  EXPECT_GT(std::abs(y.values[row * 2] - plain_value(centre_rows, on_centres, x.row(row)) -
                     on_centres.residuals[row * 2]),
            6e-3);

  const RidgeFit without_last =
      extend_to_all_rows(backend, x.slice(0, rows - 1), y.slice(0, rows - 1), centres, on_centres);
  EXPECT_NEAR(on_all.residuals[(rows - 1) * 2],
              y.values[(rows - 1) * 2] - plain_value(centre_rows, without_last, x.row(rows - 1)), 1e-4);
}

TEST_P(Nntt, TheLeverageIsTheShareOfAResidualThatItsRowTakesAway) {
  const auto [x, y] = make_problem(30, 3, Kind::standardise);
  const RidgeFit fit = fit_kernel_ridge(backend, x, y, {.ridge = 0.05});
  double sum = 0;
  for (Index i = 0; i < x.count; ++i)
    sum += 1 - (y.values[i * 2] - plain_value(x, fit, x.row(i))) / fit.residuals[i * 2];
  EXPECT_NEAR(fit.leverage, sum / 30, 1e-3);
}

TEST_P(Nntt, TheSearchLeavesABadStart) {
  const auto [x, y] = make_problem(60, 2, Kind::standardise);
  const RidgeFit fit = fit_kernel_ridge(backend, x, y, {{.width = 5, .ridge = 2}});
  EXPECT_LT(fit.error, 1e-3);
  EXPECT_LT(fit.ridge, 1e-2);
}

TEST_P(Nntt, TheMetricFindsTheDirectionThatMatters) {
  constexpr Index columns = 6;
  for (const Kind kind : {Kind::standardise, Kind::scale}) {
    const auto [x, y] = make_problem(100, columns, kind);
    const RidgeFit fit = fit_kernel_ridge(backend, x, y, {{-2, -6}, true});
    const Metric diagonal = learn_metric(backend, x, {}, fit, Metric::Kind::diagonal);
    const float heavy = std::sqrt(columns / 2.0F + 0.01F);
    EXPECT_THAT(diagonal.factor, Pointwise(FloatNear(0.1F), {heavy, heavy, 0.1F, 0.1F, 0.1F, 0.1F}));

    const Metric full = learn_metric(backend, x, {}, fit, Metric::Kind::full);
    const RowSet steps = full.embed({columns, false, 2, {1, 1, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0}});
    const std::vector<float> origin(columns);
    EXPECT_NEAR(reference::squared_distance(steps.row(0), origin), 2 * columns, 0.3);
    EXPECT_LT(reference::squared_distance(steps.row(1), origin), 0.1);
  }
}

TEST_P(Nntt, DeltaLeavesDuplicatesOut) {
  const RowSet x{1, false, 6, {0, 0, 1, 3, 3, 13}};
  const Neighbourhood found = find_neighbourhood(context, x, 5);
  EXPECT_DOUBLE_EQ(found.median, 1.5);  // of 1, 1, 1, 2, 2, 10
  EXPECT_DOUBLE_EQ(found.delta, 8);
  EXPECT_THAT(std::span(found.neighbours).first(5), testing::ElementsAre(2, 3, 4, 5, 0));
}

TEST_P(Nntt, FreshPointsStayWithinDeltaOfTheirRow) {
  for (const Kind kind : {Kind::standardise, Kind::scale, Kind::log_unit}) {
    const RowSet x = make_problem(50, 20, kind).x;
    Neighbourhood neighbourhood = find_neighbourhood(context, x, Sampler::neighbours_wanted);
    const double delta = neighbourhood.delta *= 0.6;  // so that many points have to be pulled in
    Sampler sampler(x, neighbourhood, kind == Kind::log_unit, 4, 1);
    RowSet points = x.empty_like();
    int unchanged = 0, at_delta = 0;
    for (Index i = 0; i < 800; ++i) {
      const Blend blend = sampler.draw();
      sampler.pool().append(blend, points);
      const std::vector<float> point = dense_row(points, i);
      const double distance = std::sqrt(reference::squared_distance(point, dense_row(x, blend.row[0])));
      ASSERT_LE(distance, delta + 1e-5);
      unchanged += distance < 1e-6 ? 1 : 0;
      at_delta += distance > delta - 1e-5 ? 1 : 0;
      if (kind == Kind::log_unit) {
        ASSERT_NEAR(reference::squared_distance(point, std::vector<float>(20)), 1, 1e-5);
      }
    }
    EXPECT_NEAR(unchanged, 100, 35);
    EXPECT_GT(at_delta, 20);
  }
}

TEST_P(Nntt, FreshPointsKeepUnitLengthAmongOppositeRows) {
  const RowSet x{2, true, 4, {1, -1, 1, -1}, {0, 0, 1, 1}, {0, 1, 2, 3, 4}};
  Sampler sampler(x, find_neighbourhood(context, x, 1), true, 8, 1);
  RowSet points = x.empty_like();
  for (Index i = 0; i < 400; ++i) {
    sampler.pool().append(sampler.draw(), points);
    ASSERT_NEAR(reference::squared_distance(dense_row(points, i), std::vector<float>(2)), 1, 1e-4);
  }
}

TEST_P(Nntt, PooledAndDirectTargetsAreTheFunctionsValues) {
  for (const Kind kind : {Kind::standardise, Kind::log_unit}) {
    const auto [x, y] = make_problem(30, 12, kind);
    const RidgeFit fit = fit_kernel_ridge(backend, x, y, {{0, 0, true}, true, 0.01});
    for (const Metric& metric : {Metric{}, learn_metric(backend, x, {}, fit, Metric::Kind::diagonal),
                                 learn_metric(backend, x, {}, fit, Metric::Kind::full)}) {
      const SmoothFunction function{metric, metric.embed(x), fit};
      for (const bool pooled : {false, true}) {
        Sampler sampler(x, find_neighbourhood(context, x, 3), kind == Kind::log_unit, 2, 1);
        Batches batches{x.empty_like()};
        Teacher(backend, sampler, function, pooled).draw(40, batches);
        const RowSet embedded = metric.embed(batches.inputs);
        for (Index i = 0; i < embedded.count; ++i) {
          ASSERT_NEAR(batches.targets[i * 2], plain_value(function.centres, fit, dense_row(embedded, i)),
                      2e-4);
        }
      }
    }
  }
}

TEST_P(Nntt, ASmallFitAgreesWithTheCpus) {
  Context cpu({.device = "cpu", .threads = 1});
  for (const Task task : {Task::regression, Task::classification}) {
    const bool classes = task == Task::classification;
    const Array<double> x = reference::Random(5).array<double>(80, classes ? 300 : 4, classes ? 0.05 : 1);
    Array<double> y{x.rows, 1};
    for (Index i = 0; i < x.rows; ++i) {
      const double sum = std::accumulate(x.row(i).begin(), x.row(i).end(), 0.0);
      y(i, 0) = classes ? (sum > 0 ? 1 : 0) : std::sin(2 * x(i, 0)) + x(i, 1);
    }
    const FitOptions options{.task = task, .hidden = {24, 24}, .epochs = 30, .batch = 32};
    const Fit here = fit(context, x.view(), y.view(), options), there = fit(cpu, x.view(), y.view(), options);
    const FunctionChoice choice = here.report.function.value();
    const Deviations found = here.model.deviations.value(), expected = there.model.deviations.value();
    EXPECT_EQ(choice.pooled, classes);
    EXPECT_EQ(choice.ridge, there.report.function.value().ridge);
    EXPECT_NEAR(found.delta, expected.delta, 1e-12);
    EXPECT_NEAR(found.function.rms, expected.function.rms, 1e-4);
    EXPECT_NEAR(found.network.rms, expected.network.rms, 2e-3);
    EXPECT_THAT(predict(context, here.model, x.view()),
                Pointwise(DoubleNear(1e-2), predict(cpu, there.model, x.view())));
    const Scores& scores = here.report.train;
    EXPECT_GT(classes ? scores.auc : scores.r2, 0.9);
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(Nntt);

TEST(NnttOnTheCpu, FewCentresServeNoisyTargetsButNotCleanOnesOrFarRows) {
  constexpr Index rows = 500, centres = 160;
  Context context({.device = "cpu"});
  const auto converges = [&](const Problem& problem) {
    const RidgeFit setting{.profile = {0.3}, .ridge = 1e-3};
    return extend_if_converged(context.backend(), problem.x, problem.y, centres, setting).has_value();
  };
  Problem problem = make_problem(rows, 3, Kind::standardise);
  EXPECT_FALSE(converges(problem));
  reference::Random random(2);
  for (double& value : problem.y.values) value += random.uniform(-1, 1);
  EXPECT_TRUE(converges(problem));
  for (Index i = 0; i < rows; i += 25) {
    for (float& value : problem.x.row(i)) value *= 6;
  }
  EXPECT_FALSE(converges(problem));
}

TEST(NnttOnTheCpu, AMetricCanWinBackTheSingleGaussian) {
  const auto [x, y] = make_problem(150, 6, Kind::standardise);
  Context context({.device = "cpu"});
  // Against a selection whose error is unset, the three scales win at first.
  const SmoothFunction function = fit_function(context.backend(), x, y, {}, {});
  EXPECT_NE(function.metric.kind, Metric::Kind::euclidean);
  EXPECT_FALSE(function.fit.profile.three_scales);
}

/// Past 128 rows a walk ranks its settings in f32.
TEST(NnttOnTheCpu, AWalkEndsInAnExactFitWhateverTheThreads) {
  auto [x, y] = make_problem(300, 3, Kind::standardise);
  reference::Random random(2);
  for (double& value : y.values) value += random.uniform(-0.1, 0.1);
  Context one({.device = "cpu", .threads = 1}), three({.device = "cpu", .threads = 3});
  const RidgeFit rough = fit_kernel_ridge(one.backend(), x, y, {.wanted = Wanted::rough_fit});
  const RidgeFit walked = fit_kernel_ridge(one.backend(), x, y, {});
  const RidgeFit exact = fit_kernel_ridge(one.backend(), x, y, {.start = rough.setting, .flops = 0});
  EXPECT_EQ(walked.weights, exact.weights);
  EXPECT_NE(rough.weights, exact.weights);
  EXPECT_NEAR(rough.error, exact.error, 2e-3 * exact.error);
  EXPECT_THAT(rough.residuals, Pointwise(DoubleNear(0.05 * std::sqrt(exact.error)), exact.residuals));
  EXPECT_EQ(fit_kernel_ridge(three.backend(), x, y, {.wanted = Wanted::rough_fit}).weights, rough.weights);
}

/// Past 64 centres the leverages are found in f32, but for those near 1, as of the far row here.
TEST(NnttOnTheCpu, ResidualsOnManyCentresAreThoseOfRefitting) {
  constexpr Index rows = 300, centres = 100;
  Context context({.device = "cpu"});
  const RidgeFit setting{.profile = {0.3}, .ridge = 1e-4};
  for (const float stretch : {1.0F, 4.0F}) {
    auto [x, y] = make_problem(rows, 3, Kind::standardise);
    for (float& value : x.row(rows - 1)) value *= stretch;
    const RidgeFit all = extend_to_all_rows(context.backend(), x, y, centres, setting);
    const RidgeFit rest =
        extend_to_all_rows(context.backend(), x.slice(0, rows - 1), y.slice(0, rows - 1), centres, setting);
    const double miss = y.values[(rows - 1) * 2] - plain_value(x.slice(0, centres), rest, x.row(rows - 1));
    EXPECT_NEAR(all.residuals[(rows - 1) * 2], miss, 1e-4 + 0.01 * std::abs(miss));
  }
}

}  // namespace
}  // namespace fusefit::test
