// fit() and predict() on the CPU, and the parts around the training: split, preparation and scores.
#include <numeric>

#include "data/moments.hpp"
#include "data/preparation.hpp"
#include "data/split.hpp"
#include "fusefit/fusefit.hpp"
#include "host/refusal.hpp"
#include "model/outputs.hpp"
#include "model/scores.hpp"
#include "reference/array.hpp"

namespace fusefit::test {
namespace {

using reference::Array;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

std::vector<Index> first_rows(Index count) {
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

template <class T, class Function>
Array<double> targets_of(const Array<T>& x, Function function) {
  Array<double> y{x.rows, 1};
  for (Index i = 0; i < x.rows; ++i) y(i, 0) = function(x.row(i));
  return y;
}

TEST(Split, KeepsBackAShareOfEachClassButNeverAllOfOne) {
  Array<double> y{101, 1};
  for (Index i = 0; i < 20; ++i) y(i, 0) = 1;
  y(100, 0) = 2;
  const Split split = split_rows(y.view(), 3, 0.6, 1);
  std::vector<int> tested(3);
  for (const Index row : split.test) ++tested[static_cast<Index>(y(row, 0))];
  EXPECT_THAT(tested, ElementsAre(48, 12, 0));
  std::vector<Index> all = split.train;
  all.insert(all.end(), split.test.begin(), split.test.end());
  EXPECT_THAT(all, testing::UnorderedElementsAreArray(first_rows(101)));
  EXPECT_NE(split_rows(y.view(), 3, 0.6, 2).test, split.test);
}

TEST(Preparation, StandardisesConstantOffsetAndExtremeColumns) {
  const Array<double> x{
      3, 4, {0.1, 1e12 + 1, 1e200, 1e-200, 0.1, 1e12 + 2, 2e200, 2e-200, 0.1, 1e12 + 3, 3e200, 3e-200}};
  const RowSet rows = prepare(candidate_preparations(x.view(), first_rows(3))[0], x.view(), first_rows(3));
  const float z = std::sqrt(1.5F);
  EXPECT_THAT(rows.values,
              Pointwise(FloatNear(1e-3F), std::vector<float>{0, -z, -z, -z, 0, 0, 0, 0, 0, z, z, z}));
}

TEST(Preparation, KeepsWideSparseRowsSparseAndIgnoresColumnsUnseenInTraining) {
  Array<double> x{3, 1000};
  x(0, 1) = x(1, 2) = x(2, 1) = x(2, 999) = 3;
  for (const Preparation& preparation : candidate_preparations(x.view(), first_rows(2))) {
    const RowSet rows = prepare(preparation, x.view(), first_rows(3));
    EXPECT_THAT(rows.indices, ElementsAre(1, 2, 1));
    EXPECT_THAT(rows.values, Each(FloatNear(1, 1e-6F)));
  }
}

TEST(Sparsity, IsHoyers) {
  const Array<double> x{2, 4, {0, -7, 0, 0, 3, 4, 0, 0}};
  EXPECT_DOUBLE_EQ(hoyer_sparsity(x.view()), (1 + (2 - 7.0 / 5)) / 2);
}

TEST(Scores, MatchHandWorkedValues) {
  const Array<double> values{4, 1, {1, 2, 3, 6}}, classes{4, 1, {0, 0, 1, 1}};
  const Scores regression =
      score(Task::regression, std::vector<double>{1, 2, 4, 4}, values.view(), first_rows(4));
  EXPECT_THAT(regression.mse, testing::Optional(DoubleNear(1.25, 1e-12)));
  EXPECT_THAT(regression.r2, testing::Optional(DoubleNear(1 - 5.0 / 14, 1e-12)));
  const std::vector<double> probabilities{0.9, 0.1, 0.6, 0.4, 0.6, 0.4, 0.2, 0.8};
  const Scores classification = score(Task::classification, probabilities, classes.view(), first_rows(4));
  EXPECT_EQ(classification.accuracy, 0.75);
  EXPECT_EQ(classification.auc, 0.875);
  EXPECT_THAT(score(Task::regression, std::vector<double>{2}, values.view(), first_rows(1)).r2,
              testing::Optional(testing::IsNan()));
}

TEST(Probabilities, AreCalibratedByTheResiduals) {
  // Scores of (1, 0) or (0, 1) that are right four times in five should mean 80%.
  constexpr Index rows = 1000;
  const Array<double> y{rows, 1};
  std::vector<double> residuals;
  for (Index i = 0; i < rows; ++i)
    residuals.insert(residuals.end(), {i % 5 == 0 ? 1.0 : 0, i % 5 == 0 ? -1.0 : 0});
  EXPECT_NEAR(fit_sharpness(encode_targets(y.view(), first_rows(rows), 2), residuals), std::log(4.0), 0.01);
}

class Fitting : public testing::Test {
 protected:
  Context context{{.device = "cpu"}};
  Array<double> x = reference::Random(1).array<double>(300, 3);
  Array<double> y = targets_of(x, [](auto row) { return 500 + 100 * std::sin(3 * row[0]) * row[1]; });
};

TEST_F(Fitting, BothModelsLearnAndReportWhatPredictGives) {
  for (const ModelKind kind : {ModelKind::nntt, ModelKind::mlp}) {
    const auto [model, report] = fit(context, x.view(), y.view(), {.model = kind});
    const std::vector<double> predicted = predict(context, model, x.view());
    double mse = 0;
    for (const Index row : report.test_rows) mse += std::pow(predicted[row] - y(row, 0), 2) / 60;
    EXPECT_EQ(report.test_rows.size(), 60);
    EXPECT_NEAR(report.test.value().mse.value(), mse, 1e-9 * mse);
    EXPECT_GT(report.test.value().r2, 0.97);
    EXPECT_EQ(model.deviations.has_value(), kind == ModelKind::nntt);
  }
}

TEST_F(Fitting, TestRowsHaveNoInfluence) {
  const Fit clean = fit(context, x.view(), y.view(), {.epochs = 2});
  for (const Index row : clean.report.test_rows) x(row, 0) = y(row, 0) = 77;
  EXPECT_EQ(fit(context, x.view(), y.view(), {.epochs = 2}).model.network.layers[0].weight,
            clean.model.network.layers[0].weight);
}

TEST_F(Fitting, WatchesBothDeviationsAtEveryStepAndStopsOnNoisyData) {
  reference::Random random(2);
  for (double& value : y.values) value += random.uniform(-50, 50);
  std::vector<Progress> steps;
  const auto watch = [&](const Progress& progress) {
    if (progress.steps > 0) steps.push_back(progress);
  };
  const auto [model, report] = fit(context, x.view(), y.view(), {.progress = watch});
  const Deviations deviations = model.deviations.value();
  ASSERT_EQ(std::ssize(steps), report.steps);
  EXPECT_EQ(report.stop, Stop::deviation);
  EXPECT_NEAR(steps.back().function_deviation.value(), deviations.function.rms, 1e-9);
  EXPECT_LE(steps.back().network_deviation, 0.25 * deviations.function.rms);
  EXPECT_NEAR(deviations.function.rms, 50 / std::sqrt(3.0), 5);
  EXPECT_THAT(deviations.network.rms,
              testing::AllOf(testing::Gt(1), testing::Lt(0.3 * deviations.function.rms)));
}

TEST_F(Fitting, TheUnitsOfTheTargetsDoNotDecideWhenTrainingStops) {
  const auto fitted = [&](double signal_unit, double noise_unit) {
    reference::Random random(2);
    Array<double> both{x.rows, 2};
    for (Index i = 0; i < x.rows; ++i) {
      both(i, 0) = signal_unit * y(i, 0);
      both(i, 1) = noise_unit * random.uniform(-50, 50);
    }
    return fit(context, x.view(), both.view());
  };
  const Fit plain = fitted(1, 1);
  EXPECT_EQ(fitted(0x1p20, 1).report.steps, plain.report.steps);
  for (const double unit : {0x1p600, 0x1p-600}) {
    const Fit scaled = fitted(unit, unit);
    EXPECT_EQ(scaled.report.steps, plain.report.steps);
    EXPECT_EQ(scaled.model.deviations.value().function.rms / unit,
              plain.model.deviations.value().function.rms);
  }
}

TEST_F(Fitting, EpochsAreExactAndNoHoldoutTrainsOnEveryRow) {
  for (const ModelKind kind : {ModelKind::nntt, ModelKind::mlp}) {
    const FitReport report =
        fit(context, x.view(), y.view(), {.model = kind, .epochs = 15, .batch = 50, .holdout = 0}).report;
    EXPECT_EQ(report.steps, 90);
    EXPECT_EQ(report.stop, Stop::epochs);
    EXPECT_EQ(report.train.rows, 300);
    EXPECT_FALSE(report.test);
  }
}

TEST_F(Fitting, TheFormOfTheTableChangesNoBit) {
  const Array<float> counts = reference::Random(3).array(120, 400, 0.03);
  const Array<double> labels = targets_of(counts, [](auto row) { return row[0] + row[1] > row[2] ? 1 : 0; });
  const reference::Csr csr(counts);
  const CsrView<float> sparse{csr.values.data(), csr.indices.data(), csr.offsets.data(), 120, 400};
  const FitOptions options{.task = Task::classification, .epochs = 5};
  EXPECT_EQ(predict(context, fit(context, counts.view(), labels.view(), options).model, sparse),
            predict(context, fit(context, sparse, labels.view(), options).model, counts.view()));
}

TEST_F(Fitting, KeepsMagnitudesWhereTheTargetIsASparseRowsSum) {
  Array<double> amounts = reference::Random(4).array<double>(500, 300, 0.1);
  for (Index i = 0; i < amounts.rows; ++i) {
    for (Index j = 0; j < amounts.columns; ++j)
      amounts(i, j) = std::abs(amounts(i, j)) * static_cast<double>(1 + i % 4);
  }
  const Array<double> sums =
      targets_of(amounts, [](auto row) { return std::accumulate(row.begin(), row.end(), 0.0); });
  const Fit result = fit(context, amounts.view(), sums.view());
  EXPECT_EQ(result.model.preparation.kind, Preparation::Kind::scale);
  EXPECT_GT(result.report.test.value().r2, 0.95);
}

TEST_F(Fitting, PutsALongTailOnALogScaleOnlyWhereThatFitsBetter) {
  for (Index i = 0; i < x.rows; ++i) x(i, 0) = std::exp(4 * x(i, 0));
  const auto knees = [&](auto function) {
    return fit(context, x.view(), targets_of(x, function).view(), {.epochs = 1}).model.preparation.knee;
  };
  EXPECT_THAT(knees([](auto row) { return std::log(row[0]) + row[1]; }),
              ElementsAre(DoubleNear(0.25, 0.1), 0, 0));
  EXPECT_THAT(knees([](auto row) { return row[0] + row[1]; }), Each(0));
}

TEST_F(Fitting, CopesWithConstantTargetsIdenticalRowsAndTwoRows) {
  const FitOptions options{.epochs = 200, .holdout = 0};
  const auto fitted = [&](const Array<double>& inputs, const Array<double>& targets) {
    return predict(context, fit(context, inputs.view(), targets.view(), options).model, inputs.view());
  };
  EXPECT_THAT(fitted(x.slice(0, 3), {3, 1, {0.1, 0.1, 0.1}}), Each(0.1));
  EXPECT_THAT(fitted({3, 2}, {3, 1, {1, 2, 3}}), Each(DoubleNear(2, 0.1)));
  EXPECT_THAT(fitted(x.slice(0, 2), {2, 1, {1, 3}}), Each(DoubleNear(2, 1.1)));
}

TEST_F(Fitting, AnF64ContextTrainsOnTheLastDigits) {
  Context wide({.device = "cpu", .precision = Precision::f64});
  const Array<double> linear = targets_of(x, [](auto row) { return row[0] / 3 - row[1]; });
  const FitOptions options{.model = ModelKind::mlp,
                           .hidden = {},
                           .epochs = 200,
                           .preparation = {{Preparation::Kind::standardise, {0, 0, 0}, {1, 1, 1}, {0, 0, 0}}},
                           .method = Method::sgd,
                           .decay = 0};
  EXPECT_LT(fit(wide, x.view(), linear.view(), options).report.test->mse, 1e-26);
}

TEST_F(Fitting, AChosenWidthGoesThroughEachPhaseOnce) {
  std::vector<std::string_view> phases;
  const auto watch = [&](Progress& progress) {
    if (progress.steps == 0) phases.push_back(progress.phase);
  };
  const Fit found = fit(context, x.view(), y.view(),
                        {.model = ModelKind::mlp, .epochs = 1, .progress = watch, .auto_width = true});
  EXPECT_THAT(phases, ElementsAre("choosing the preparation"));
  EXPECT_EQ(found.model.network.layers.size(), 2);
}

TEST_F(Fitting, WhatCannotFitInMemoryIsRefusedBeforeAnyWork) {
  const auto fitting = [&](const Table& table, MatrixView<const double> targets, FitOptions options) {
    options.progress = [](Progress& progress) { progress.cancel = true; };
    return [=, this] { fit(context, table, targets, options); };
  };
  const auto needs = [](const char* words) { return is_refused(words, ErrorCode::out_of_memory); };
  EXPECT_THAT(fitting(x.view(), y.view(), {.hidden = {1 << 20, 1 << 20}}),
              needs("hidden: a network of those widths would need 49152."));
  EXPECT_THAT(fitting(x.view(), y.view(), {.hidden = {5000, 5000}, .runs = 100'000}),
              needs("runs: that many"));

  constexpr Index rows = 1 << 20, columns = 1 << 21;
  const std::vector<Index> offsets(rows + 1);
  const std::vector<double> zeros(columns);
  const FitOptions dense{.model = ModelKind::mlp,
                         .preparation = {{Preparation::Kind::standardise, zeros, zeros, zeros}}};
  EXPECT_THAT(fitting(CsrView<float>{nullptr, nullptr, offsets.data(), rows, columns},
                      {zeros.data(), rows, 1}, dense),
              needs("x: its rows, made dense, would need 65"));
}

TEST_F(Fitting, BadArgumentsAreNamed) {
  const auto fitting = [&](const FitOptions& options) {
    return [this, options] { fit(context, x.view(), y.view(), options); };
  };
  EXPECT_THAT(fitting({.holdout = 1}), is_refused("holdout"));
  EXPECT_THAT(fitting({.holdout = 0.999}), is_refused("fewer than 2 training rows"));
  EXPECT_THAT(fitting({.epochs = 0}), is_refused("epochs"));
  EXPECT_THAT(fitting({.ridge = -1}), is_refused("ridge"));
  EXPECT_THAT(fitting({.hidden = {0}}), is_refused("width"));
  EXPECT_THAT(fitting({.task = Task::classification}), is_refused("not a class number"));
  const Model model = fit(context, x.view(), y.view(), {.epochs = 1}).model;
  EXPECT_THAT([&] { predict(context, model, y.view()); }, is_refused("the model takes 3"));
  x(7, 2) = 1e300;
  EXPECT_THAT([&] { predict(context, model, x.view()); }, is_refused("row 7, column 2 is too far"));
  x(7, 2) = std::nan("");
  EXPECT_THAT(fitting({}), is_refused("x: row 7, column 2 is nan"));
}

}  // namespace
}  // namespace fusefit::test
