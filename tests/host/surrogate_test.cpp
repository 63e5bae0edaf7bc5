// Surrogates: training on the caller's function, and a Predictor's values and Jacobians.
#include "host/refusal.hpp"
#include "reference/array.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using reference::Array;
using testing::DoubleNear;
using testing::Pointwise;
using Kind = Preparation::Kind;
using In = MatrixView<const double>;
using Out = MatrixView<double>;

/// Three inputs, with every term of a preparation in use. Degree 0 stands for a network, and -1 for
/// Gaussians.
Model model_of(Kind kind, Task task, int degree, Index outputs) {
  const double offset = kind == Kind::standardise ? 0.3 : 0;
  Model model{.kind = degree == 0 ? ModelKind::mlp : ModelKind::rbf,
              .task = task,
              .preparation = {kind, {offset, 0, -offset}, {0.5, 2, 1.5}, {0, 0.7, 1}},
              .network = random_mlp({3, 6, outputs}, 1, {.activation = Activation::tanh}),
              .output_offset = std::vector<double>(outputs, 10),
              .output_scale = std::vector<double>(outputs, 3)};
  model.output_scale[0] = 0.5;
  if (degree == 0) return model;
  const FeatureKind features = degree < 0 ? FeatureKind::gaussian : FeatureKind::polynomial;
  model.features = random_features(3, {.kind = features, .count = 5, .degree = std::abs(degree)});
  model.network = random_mlp({5, outputs}, 2);
  return model;
}

using Predictors = OnEveryTarget;

TEST_P(Predictors, JacobiansAreTheDifferencesOfTheirValues) {
  Array<double> x = reference::Random(1).array<double>(2, 3);
  x(1, 1) = 0;  // which a sparse row does not hold
  for (const int degree : {0, -1, 1, 3}) {
    for (const auto& [kind, task, outputs] : {std::tuple{Kind::standardise, Task::regression, Index{4}},
                                              {Kind::scale, Task::classification, 2},
                                              {Kind::log_unit, Task::regression, 2}}) {
      SCOPED_TRACE(testing::Message() << "degree " << degree << ", preparation " << static_cast<int>(kind));
      const Model model = model_of(kind, task, degree, outputs);
      Predictor exact(context, model, Precision::f64), quick(context, model);
      constexpr double step = 1e-7;
      Array<double> around{x.rows * 6, 3}, there{around.rows, outputs};
      for (Index at = 0; at < around.rows; ++at) {
        around.set_row(at, x.row(at / 6));
        around(at, at % 6 / 2) += at % 2 == 0 ? step : -step;
      }
      exact.predict(around.view(), {there.values.data(), there.rows, outputs});
      std::vector<double> differences(x.rows * outputs * 3), slopes = differences, values(x.rows * outputs);
      for (Index at = 0; at < std::ssize(differences); ++at) {
        const Index row = at / (outputs * 3) * 6 + at % 3 * 2, k = at / 3 % outputs;
        differences[at] = (there(row, k) - there(row + 1, k)) / (2 * step);
      }
      exact.jacobian(x.view(), {slopes.data(), x.rows, outputs * 3});
      EXPECT_THAT(slopes, Pointwise(DoubleNear(1e-5), differences));
      quick.jacobian(x.view(), {slopes.data(), x.rows, outputs * 3}, {values.data(), x.rows, outputs});
      EXPECT_THAT(slopes, Pointwise(DoubleNear(2e-4), differences));
      EXPECT_EQ(values, predict(context, model, x.view()));
    }
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(Predictors);

TEST(Predictor, KeepsItsOwnModelAndSplitsLongTables) {
  Context context({.device = "cpu"});
  const Array<double> x = reference::Random(2).array<double>(8195, 3);
  for (const int degree : {0, -1}) {
    Predictor predictor(context, model_of(Kind::standardise, Task::regression, degree, 1));
    std::vector<double> all(x.rows * 3), last(3);
    predictor.jacobian(x.view(), {all.data(), x.rows, 3});
    predictor.jacobian(x.slice(x.rows - 1, 1).view(), {last.data(), 1, 3});
    EXPECT_THAT(std::span(all).last(3), Pointwise(DoubleNear(1e-6), last));
  }
}

TEST(Predictor, BadArgumentsAreNamed) {
  Context context;
  Predictor predictor(context, model_of(Kind::log_unit, Task::regression, 0, 1));
  double x[] = {0, 0, 0, NAN}, out[3];
  EXPECT_THAT([&] { predictor.predict(In{x, 1, 2}, {out, 1, 1}); }, is_refused("the model takes 3"));
  EXPECT_THAT(
      [&] {
        predictor.predict(In{x + 1, 1, 3}, {out, 1, 1});
      },
      is_refused("x: row 0, column 2 is nan"));
  EXPECT_THAT([&] { predictor.predict(In{x, 1, 3}, {out, 1, 2}); }, is_refused("values: the shape"));
  EXPECT_THAT([&] { predictor.jacobian(In{x, 1, 3}, {out, 3, 1}); }, is_refused("jacobians: the shape"));
  EXPECT_THAT([&] { predictor.jacobian(In{x, 1, 3}, {out, 1, 3}); }, is_refused("has no derivative"));
  Model broken = model_of(Kind::scale, Task::regression, 2, 1);
  broken.network = random_mlp({4, 1}, 0);
  EXPECT_THAT([&] { Predictor(context, broken); }, is_refused("one linear layer"));
}

class Surrogates : public testing::Test {
 protected:
  /// The outputs differ in size, and the second input is far from 0.
  static void truth(In x, Out y) {
    for (Index i = 0; i < x.rows; ++i) {
      y(i, 0) = std::sin(2 * x(i, 0)) * (x(i, 1) - 1000);
      y(i, 1) = 100 * x(i, 0) * x(i, 0);
    }
  }

  Context context;
  BoxDomain box{{-1, 1000, 5}, {1, 1001, 5}};
  SurrogateOptions options{.hidden = {16, 16}, .points = 64'000, .test_points = 1000};
};

TEST_F(Surrogates, StayInTheBoxAndReportTheErrorOfNewPoints) {
  Index asked = 0;
  bool inside = true;
  const auto watched = [&](In x, Out y) {
    asked += x.rows;
    for (Index at = 0; at < x.rows * 3; ++at)
      inside &= x.data[at] >= box.lower[at % 3] && x.data[at] <= box.upper[at % 3];
    truth(x, y);
  };
  const auto [model, report] = fit_surrogate(context, watched, 2, box, options);
  EXPECT_TRUE(inside);
  EXPECT_EQ(report.evaluations, asked);
  EXPECT_EQ(report.steps, 1000);
  EXPECT_GT(report.test.r2, 0.999);
  EXPECT_EQ(model.deviations->network.rms, report.deviation.rms);

  Array<double> x = reference::Random(3).array<double>(2000, 3), y{x.rows, 2};
  for (Index i = 0; i < x.rows; ++i) x.set_row(i, std::array{x(i, 0), 1000.5 + x(i, 1) / 2, 5.0});
  truth(x.view(), {y.values.data(), y.rows, 2});
  const std::vector<double> predicted = predict(context, model, x.view());
  const Intervals intervals = conformal_intervals(model, predicted);
  for (const Index k : {0, 1}) {
    double squares = 0, covered = 0;
    for (Index at = k; at < 2 * x.rows; at += 2) {
      squares += std::pow(predicted[at] - y.values[at], 2);
      covered += intervals.lower[at] <= y.values[at] && y.values[at] <= intervals.upper[at] ? 1 : 0;
    }
    EXPECT_NEAR(std::sqrt(squares / 2000) / report.outputs[k].rms, 1, 0.2);
    EXPECT_NEAR(covered / 2000, 0.9, 0.04);
  }
}

TEST_F(Surrogates, FollowSampleRowsAndTestOnNoneOfThem) {
  Array<double> rows{200, 3};
  for (Index i = 0; i < rows.rows; ++i)
    rows.set_row(i, std::array{std::cos(i / 32.0), 1000 + std::sin(i / 32.0), 5.0});
  double farthest = 0;
  Index asked = 0, repeats = 0;
  const auto watched = [&](In x, Out y) {
    for (Index i = 0; i < x.rows; ++i) {
      const double off_circle = std::abs(std::hypot(x(i, 0), x(i, 1) - 1000) - 1);
      farthest = std::max(farthest, off_circle + std::abs(x(i, 2) - 5));
      repeats += asked++ < 2000 && off_circle < 1e-7 ? 1 : 0;
    }
    truth(x, y);
  };
  EXPECT_GT(fit_surrogate(context, watched, 2, rows.view(), options).report.test.r2, 0.999);
  EXPECT_LT(farthest, 0.05);
  EXPECT_LT(repeats, 5);
}

TEST_F(Surrogates, SeedsToleranceAndCancelling) {
  options.points = 6400;
  const auto weights = [&] {
    return fit_surrogate(context, truth, 2, box, options).model.network.layers[0].weight;
  };
  const std::vector<double> first = weights();
  EXPECT_EQ(weights(), first);
  options.seed = 1;
  EXPECT_NE(weights(), first);

  options.points = 640'000;
  options.tolerance = 3;
  const SurrogateReport enough = fit_surrogate(context, truth, 2, box, options).report;
  EXPECT_EQ(enough.stop, Stop::deviation);
  EXPECT_LT(enough.evaluations, 64'000);
  EXPECT_LT(enough.deviation.rms, 3);

  options.progress = [](Progress& progress) { progress.cancel = progress.step == 10; };
  const SurrogateReport cancelled = fit_surrogate(context, truth, 2, box, options).report;
  EXPECT_EQ(cancelled.stop, Stop::cancelled);
  EXPECT_EQ(cancelled.steps, 50);
  EXPECT_GT(cancelled.deviation.rms, enough.deviation.rms);
  options.progress = [](Progress& progress) { progress.cancel = true; };
  EXPECT_THAT(weights, is_refused("cancelled", ErrorCode::cancelled));
}

TEST_F(Surrogates, TheFunctionsFaultsAndBadArgumentsAreNamed) {
  const auto fitting = [&](const BatchFunction& function, const Domain& domain, Index outputs = 2) {
    return [=, this] { fit_surrogate(context, function, outputs, domain, options); };
  };
  int calls = 0;
  const auto fails_in_training = [&](In x, Out y) {
    if (++calls == 3) throw std::range_error("its own");
    truth(x, y);
  };
  EXPECT_THROW(fitting(fails_in_training, box)(), std::range_error);
  EXPECT_THAT(fitting(truth, box, 3), is_refused("function: output 2 at ("));
  EXPECT_THAT(fitting([](In, Out y) { y(0, 0) = INFINITY; }, box), is_refused(", 5) is inf"));
  EXPECT_THAT(fitting({}, box), is_refused("function"));
  EXPECT_THAT(fitting(truth, box, 0), is_refused("outputs"));
  EXPECT_THAT(fitting(truth, BoxDomain{{0, 1}, {1, 0}}), is_refused("input 1 has the bounds 1 and 0"));
  EXPECT_THAT(fitting(truth, BoxDomain{{0}, {INFINITY}}), is_refused("no finite interval"));
  EXPECT_THAT(fitting(truth, BoxDomain{{0}, {}}), is_refused("1 lower and 0 upper"));
  EXPECT_THAT(fitting(truth, In{box.lower.data(), 1, 3}), is_refused("2 rows or more"));
  options.hidden = {1 << 24, 1 << 24};
  EXPECT_THAT(fitting(truth, box), is_refused("hidden: a network of those widths", ErrorCode::out_of_memory));
}

}  // namespace
}  // namespace fusefit::test
