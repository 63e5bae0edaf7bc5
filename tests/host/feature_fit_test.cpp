// fit() with the models elm and rbf, and with more rows than its lists hold.
#include <numeric>

#include "data/split.hpp"
#include "fusefit/fusefit.hpp"
#include "host/refusal.hpp"
#include "model/scores.hpp"
#include "reference/array.hpp"

namespace fusefit::test {
namespace {

using reference::Array;

struct Data {
  Array<double> x, y;

  Data(Index rows, Index columns, double noise)
      : x(reference::Random(3).array<double>(rows, columns)), y{rows, 1} {
    reference::Random random(4);
    for (Index i = 0; i < rows; ++i)
      y(i, 0) = 7 + std::sin(2 * x(i, 0)) * x(i, 1) + noise * random.uniform(-1, 1);
  }
  void make_classes() {
    for (double& value : y.values) value = value > 7.2 ? 2 : value > 7 ? 1 : 0;
  }
};

TEST(FeatureModels, FitAndPredictAlikeInEveryPrecision) {
  const Data data(300, 2, 0.01);
  Context context, narrow({.precision = Precision::bf16});
  for (const FitOptions& options :
       {FitOptions{.model = ModelKind::rbf, .features = {60}},
        FitOptions{.model = ModelKind::elm, .features = {.count = 90, .sampled = true}},
        FitOptions{.model = ModelKind::elm, .activation = Activation::tanh, .features = {60}},
        FitOptions{.model = ModelKind::elm,
        .features = {.count = 60, .kind = FeatureKind::polynomial, .degree = 6}}}) {
    const auto [model, report] = fit(context, data.x.view(), data.y.view(), options);
    EXPECT_GT(*report.test->r2, 0.99);
    // The solve's residual is in standardised targets.
    EXPECT_NEAR(std::pow(report.solve->residual, 2), 1 - *report.train.r2, 1e-6);
    EXPECT_EQ(predict(narrow, model, data.x.view()), predict(context, model, data.x.view()));
  }
}

TEST(FeatureModels, AnF32FitPredictsInF32) {
  const Data data(2000, 20, 0.1);
  Context context({.precision = Precision::bf16});
  const auto [model, report] =
      fit(context, data.x.view(), data.y.view(), {.model = ModelKind::elm, .features = {100}});
  EXPECT_EQ(prediction_precision(context, model), Precision::f32);
  EXPECT_NEAR(std::pow(report.solve->residual, 2), 1 - *report.train.r2, 1e-4);
}

TEST(FeatureModels, FewColumnsStartInF32OnlyWhereTheirRowsFillThem) {
  Context context({.device = "cpu"}), wide({.device = "cpu", .precision = Precision::f64});
  const FitOptions options{.model = ModelKind::elm, .features = {512}};
  Data data(500, 10, 0.1);
  const auto [model, report] = fit(context, data.x.view(), data.y.view(), options);
  const double exact = *fit(wide, data.x.view(), data.y.view(), options).report.test->mse;
  EXPECT_EQ(prediction_precision(context, model), Precision::f32);
  EXPECT_NEAR(*report.test->mse, exact, 1e-3 * exact);

  for (Index i = 0; i < data.x.rows; ++i) {
    for (Index j = 2; j < data.x.columns; ++j) data.x(i, j) = data.x(i, j % 2);
  }
  EXPECT_EQ(fit(context, data.x.view(), data.y.view(), options).report.solve->passes, 1);
}

TEST(FeatureModels, ScoresStreamPastTheListedRows) {
  Context context;
  for (const Task task : {Task::regression, Task::classification}) {
    Data data(70'000, 2, 0.1);
    if (task == Task::classification) data.make_classes();
    const auto [model, report] = fit(context, data.x.view(), data.y.view(),
                                     {.model = ModelKind::elm, .task = task, .holdout = 0, .features = {30}});
    const std::vector<double> predicted = predict(context, model, data.x.view());
    const Scores whole =
        score(task, {predicted.data(), 70'000, std::ssize(model.output_scale)}, data.y.view());
    EXPECT_EQ(report.train.rows, 70'000);
    for (const auto field : {&Scores::mse, &Scores::r2, &Scores::accuracy, &Scores::auc}) {
      EXPECT_NEAR((report.train.*field).value_or(-1), (whole.*field).value_or(-1), 1e-5);
    }
    EXPECT_GT(whole.r2.value_or(whole.auc.value_or(0)), 0.85);
  }
}

TEST(FeatureModels, AStoredTableFitsAsOneInMemoryDoes) {
  struct Stored : StoredTable {
    explicit Stored(const Array<double>& array) : source(array) {}
    Index rows() const override { return source.rows; }
    Index columns() const override { return source.columns; }
    std::span<const double> row(Index i) const override {
      held.assign(source.row(i).begin(), source.row(i).end());
      return held;
    }
    const Array<double>& source;
    mutable std::vector<double> held;
  };
  Data data(300, 3, 0.1);
  Context context;
  for (const ModelKind kind : {ModelKind::elm, ModelKind::rbf, ModelKind::nntt}) {
    FitOptions options{.model = kind};
    if (kind == ModelKind::nntt) {
      options.epochs = 2;
    } else {
      options.features.count = 40;
    }
    const FitReport loaded = fit(context, data.x.view(), data.y.view(), options).report,
                    stored = fit(context, Stored(data.x), Stored(data.y), options).report;
    EXPECT_EQ(stored.test_rows, loaded.test_rows);
    EXPECT_EQ(stored.sparsity, loaded.sparsity);
    EXPECT_NEAR(*stored.test->r2, *loaded.test->r2, 1e-4);
  }
  data.x(211, 2) = NAN;
  EXPECT_THAT([&] { fit(context, Stored(data.x), data.y.view()); },
              is_refused("x: row 211, column 2 is nan"));
}

TEST(FeatureModels, OptionsAreRefusedWithTheirCause) {
  const Data data(20, 2, 0);
  Context context;
  const auto fitting = [&](const FitOptions& options) {
    return [&, options] { fit(context, data.x.view(), data.y.view(), options); };
  };
  EXPECT_THAT(fitting({.model = ModelKind::elm, .features = {512'000}}),
              is_refused("GiB", ErrorCode::out_of_memory));
  EXPECT_THAT(fitting({.model = ModelKind::elm, .features = {0}}), is_refused("features"));
  EXPECT_THAT(fitting({.model = ModelKind::elm, .activation = Activation::leaky_relu}),
              is_refused("activation"));
  EXPECT_THAT(fitting({.model = ModelKind::rbf, .epochs = 3}), is_refused("epochs"));
  EXPECT_THAT(fitting({.features = {10}}), is_refused("only the models elm and rbf"));
}

TEST(FeatureModels, AConstantColumnStandardisesToZero) {
  const Array<double> x{3, 2, {0.1, 1, 0.1, 2, 0.1, 4}}, y{3, 1, {1, 2, 3}};
  Context context;
  const Model model = fit(context, x.view(), y.view(), {.model = ModelKind::elm, .holdout = 0}).model;
  EXPECT_EQ((0.1 - model.preparation.offset[0]) * model.preparation.scale[0], 0);
}

TEST(LongSplits, KeepEachClassesShareAndListSamples) {
  constexpr Index rows = 1'100'000;
  Array<double> y{rows, 1};
  for (Index i = 0; i < 10; ++i) y(i, 0) = 1;
  const Split split = split_rows(y.view(), 2, 0.2, 1, {1000, 500});
  ASSERT_EQ(split.all_test.size(), rows / 5);
  ASSERT_EQ(split.all_train.size(), rows - rows / 5);
  const std::vector<Index> tested = split.all_test.rows(0, rows / 5);
  EXPECT_EQ(std::ranges::count_if(tested, [](Index row) { return row < 10; }), 2);
  EXPECT_EQ(split.all_test.rows(5000, 2), (std::vector{tested[5000], tested[5001]}));
  EXPECT_EQ(split.test.size(), 500U);
  EXPECT_TRUE(std::ranges::includes(tested, split.test));
  ASSERT_EQ(split.train.size(), 1000U);
  EXPECT_NEAR(std::reduce(split.train.begin(), split.train.begin() + 400) / 400.0, rows / 2.0, rows / 15.0);
  for (const Index row : split.train) EXPECT_FALSE(std::ranges::binary_search(tested, row));
}

TEST(LongSplits, ASampleGainsTheRowsThatAloneVaryAColumnAndValidationLeavesThem) {
  Array<double> x{5000, 3};
  for (Index i = 0; i < x.rows; ++i) x(i, 1) = x(i, 2) = 1;
  x(1234, 0) = 5;
  x(4321, 1) = 0;
  const AnyTable table(x.view());
  for (const Index validation_rows : {0, 3}) {
    Split split = split_rows(table, 0, 0, 1, {10, 10});
    const std::vector<Index> taken = settle_training_rows(split, validation_rows, {&table, 1});
    EXPECT_EQ(std::ssize(taken), validation_rows);
    EXPECT_EQ(split.all_train.size(), x.rows - validation_rows);
    EXPECT_THAT(std::span(split.train).subspan(10 - validation_rows), testing::ElementsAre(1234, 4321));
  }
}

}  // namespace
}  // namespace fusefit::test
