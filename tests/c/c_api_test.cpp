// Each call of the C API gives the bits of the C++ call behind it, and turns every failure into a status.
#include <fusefit/fusefit.h>

#include <fusefit/fusefit.hpp>
#include <thread>

#include "io/scratch.hpp"
#include "reference/array.hpp"

namespace fusefit::test {
namespace {

using reference::Array;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

#define ASSERT_OK(call) ASSERT_EQ(call, FUSEFIT_OK) << fusefit_last_error()

MATCHER_P2(Fails, status, words, "") {
  *result_listener << fusefit_last_error();
  return arg == status && std::string_view(fusefit_last_error()).find(words) != std::string_view::npos;
}
auto is_refused(const char* words) { return Fails(FUSEFIT_BAD_INPUT, words); }

fusefit_view view(const Array<double>& array) {
  return fusefit_row_major(array.values.data(), FUSEFIT_F64, array.rows, array.columns);
}
OutputView place(Array<double>& array) { return {array.values.data(), array.rows, array.columns}; }

template <class Options>
Options usual(void (*init)(Options*)) {
  Options options;
  init(&options);
  return options;
}

/// Destroys the handle with the test, and after the context's.
template <class T, void (*destroy)(T*)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  ~Handle() { destroy(pointer); }
  operator T*() const { return pointer; }
  T** out() { return &pointer; }

  T* pointer = nullptr;
};

class CApi : public Scratch {
 protected:
  CApi() {
    const fusefit_context_options options{.device = "cpu"};
    EXPECT_EQ(fusefit_context_create(&options, c.out()), FUSEFIT_OK);
    for (Index i = 0; i < x.rows; ++i) y.set_row(i, std::array{x(i, 0) * x(i, 1), std::sin(x(i, 2))});
  }

  Context context{{.device = "cpu"}};
  Array<double> x = reference::Random(1).array<double>(60, 3, 0.8), y{60, 2}, found{60, 2}, expected{60, 2};
  const fusefit_view none = fusefit_no_view();
  Handle<fusefit_model, fusefit_model_destroy> model, other_model;
  Handle<fusefit_predictor, fusefit_predictor_destroy> predictor;
  Handle<fusefit_network, fusefit_network_destroy> network, other_network;
  Handle<fusefit_features, fusefit_features_destroy> features;
  Handle<fusefit_readout, fusefit_readout_destroy> readout, other_readout;
  Handle<fusefit_accumulator, fusefit_accumulator_destroy> sums, other_sums;
  Handle<fusefit_context, fusefit_context_destroy> c;
};

TEST_F(CApi, AFitIsSavedLoadedReportedAndBounded) {
  auto options = usual(fusefit_fit_options_init);
  options.epochs = 20;
  options.seed = 3;
  options.report.keep_rows = 1;
  fusefit_summary summary;
  ASSERT_OK(fusefit_fit(c, view(x), view(y), &options, other_model.out(), &summary));
  const auto [twin, report] =
      fit(context, x.view(), y.view(), {.epochs = 20, .seed = 3, .report = {{.keep_rows = true}}});
  EXPECT_EQ(summary.test.r2, report.test->r2);
  EXPECT_TRUE(std::isnan(summary.train.accuracy));
  EXPECT_EQ(summary.stop, FUSEFIT_STOP_EPOCHS);

  ASSERT_OK(fusefit_model_save(other_model, path("model").c_str()));
  ASSERT_OK(fusefit_model_load(path("model").c_str(), model.out()));
  ASSERT_OK(fusefit_predict(c, model, view(x), view(found)));
  EXPECT_EQ(found.values, predict(context, twin, x.view()));
  fusefit_scores scores;
  ASSERT_OK(fusefit_score(FUSEFIT_REGRESSION, view(found), view(y), &scores));
  EXPECT_EQ(scores.mse, score(Task::regression, found.view(), y.view()).mse);

  fusefit_model_info info;
  fusefit_deviation_report deviations;
  ASSERT_OK(fusefit_model_describe(model, &info));
  ASSERT_OK(fusefit_model_report(model, &deviations));
  EXPECT_THAT(
      (Numbers{1.0 * info.inputs, 1.0 * info.outputs, info.function_deviation.max, deviations.bound,
               deviations.noise.value}),
      ElementsAre(3, 2, twin.deviations->function.max, twin.report->bound(), twin.report->noise.value));
  Array<double> upper{60, 2};
  ASSERT_OK(fusefit_conformal_intervals(model, view(found), 0.8, view(expected), view(upper)));
  EXPECT_EQ(upper.values, conformal_intervals(twin, found.values, 0.8).upper);
  Numbers bounds(60), point(3);
  ASSERT_OK(fusefit_locate(c, model, view(x), nullptr, nullptr, bounds.data()));
  EXPECT_EQ(bounds, locate(context, twin, x.view()).bounds);

  auto brief = usual(fusefit_bracket_options_init);
  brief.steps = 2;
  brief.points = view(x);
  fusefit_bracket bracket;
  ASSERT_OK(fusefit_model_lipschitz(c, model, &brief, &bracket, point.data(), nullptr));
  const LipschitzBracket twins = lipschitz(context, twin, {x.view(), 2});
  EXPECT_EQ(bracket.upper, twins.upper);
  EXPECT_EQ(point, twins.witness.point);
}

TEST_F(CApi, ClassesFromSparseAndColumnMajorRows) {
  const Array<float> narrow{60, 3, {x.values.begin(), x.values.end()}};
  const reference::Csr csr(narrow, 2);
  Array<double> classes{60, 1};
  std::vector<float> by_column(180);
  for (Index at = 0; at < 180; ++at) by_column[at] = narrow(at % 60, at / 60);
  for (Index i = 0; i < 60; ++i) classes(i, 0) = x(i, 0) > 0 ? 1 : 0;
  auto options = usual(fusefit_fit_options_init);
  options.model = FUSEFIT_MODEL_ELM;
  options.task = FUSEFIT_CLASSIFICATION;
  options.features = 12;
  options.feature_kind = FUSEFIT_FEATURES_POLYNOMIAL;
  options.with_report = 1;
  ASSERT_OK(fusefit_fit(
      c, fusefit_csr(csr.values.data(), FUSEFIT_F32, csr.indices.data(), csr.offsets.data(), 60, 3),
      view(classes), &options, model.out(), nullptr));
  const Model twin = fit(context, narrow.view(), classes.view(),
                         {.model = ModelKind::elm,
                          .task = Task::classification,
                          .features = {12, FeatureKind::polynomial},
                          .report = ReportOptions{}})
                         .model;
  ASSERT_OK(fusefit_predictor_create(c, model, FUSEFIT_PRECISION_AUTO, predictor.out()));
  ASSERT_OK(fusefit_predictor_predict(predictor, fusefit_column_major(by_column.data(), FUSEFIT_F32, 60, 3),
                                      view(found)));
  EXPECT_EQ(found.values, predict(context, twin, narrow.view()));
  ASSERT_OK(fusefit_conformal_sets(model, view(found), FUSEFIT_AUTO, view(expected)));
  EXPECT_THAT(expected.values, testing::ElementsAreArray(conformal_intervals(twin, found.values).in_set));
  EXPECT_THAT(fusefit_conformal_intervals(model, view(found), 0.9, none, none),
              is_refused("classes have sets"));
  const char* name = "";
  ASSERT_OK(fusefit_model_name(model, FUSEFIT_CLASS_NAMES, 0, &name));
  EXPECT_EQ(name, nullptr);
}

TEST_F(CApi, CallbacksTrainCancelAndFail) {
  const fusefit_function sum = [](void* user, int64_t count, const double points[], double values[]) {
    for (Index i = 0; i < count; ++i) values[i] = points[3 * i] + points[3 * i + 1];
    return *static_cast<int32_t*>(user);
  };
  int32_t answer = 0;
  auto options = usual(fusefit_surrogate_options_init);
  options.hidden_layers = 1;
  options.points = 640;
  fusefit_summary summary;
  ASSERT_OK(fusefit_fit_near_rows(c, sum, &answer, view(x), 1, &options, model.out(), &summary));
  const auto twin = [&](MatrixView<const double> in, MatrixView<double> out) {
    sum(&answer, in.rows, in.data, out.data);
  };
  const SurrogateReport report =
      fit_surrogate(context, twin, 1, x.view(), {.hidden = {50}, .points = 640}).report;
  EXPECT_EQ(summary.test.mse, report.test.mse);
  EXPECT_EQ(summary.evaluations, report.evaluations);

  const double lower[] = {0, 0, 0}, upper[] = {1, 1, 1};
  const auto in_box = [&] {
    return fusefit_fit_in_box(c, sum, &answer, 3, 1, lower, upper, &options, other_model.out(), nullptr);
  };
  answer = 7;
  EXPECT_THAT(in_box(), Fails(FUSEFIT_CALLBACK_FAILED, "it returned 7"));
  options.progress = [](void*, const fusefit_progress* shown) -> int32_t {
    return shown->phase == std::string("sampling the function");
  };
  EXPECT_THAT(in_box(), Fails(FUSEFIT_CANCELLED, "cancelled while sampling"));
  options.progress = [](void*, const fusefit_progress*) -> int32_t { throw 1; };
  EXPECT_THAT(in_box(), Fails(FUSEFIT_CALLBACK_FAILED, "threw"));
  EXPECT_EQ(other_model.pointer, nullptr);
}

TEST_F(CApi, NetworksTrainAndDifferentiate) {
  const int64_t widths[] = {3, 5, 2};
  auto options = usual(fusefit_network_options_init);
  options.activation = FUSEFIT_TANH;
  options.seed = 4;
  auto optimiser = usual(fusefit_optimiser_init);
  optimiser.schedule_steps = 9;
  auto objective = usual(fusefit_objective_init);
  objective.loss = FUSEFIT_LOSS_HUBER;
  objective.huber_delta = 0.1;
  ASSERT_OK(fusefit_network_create(c, 2, widths, &options, network.out()));
  ASSERT_OK(fusefit_network_set_optimiser(network, &optimiser));
  ASSERT_OK(fusefit_network_set_precision(network, FUSEFIT_PRECISION_F32));
  DeviceMlp twin(context, random_mlp({3, 5, 2}, 4, {.activation = Activation::tanh}), {.schedule = {9}});
  twin.set_precision(Precision::f32);
  ASSERT_OK(fusefit_train(network, view(x), view(y), 8, &objective, none));
  train(context, twin, x.view(), y.view(), 8, {}, {Loss::huber, 0.1});
  ASSERT_OK(fusefit_forward(network, view(x), view(found)));
  forward(context, twin, x.view(), place(expected));
  EXPECT_EQ(found.values, expected.values);

  Array<double> spare{60, 2}, loss{1, 1}, slopes{60, 6}, twin_slopes{60, 6};
  ASSERT_OK(fusefit_forward_slopes(network, view(x), view(x), view(spare), view(found)));
  forward_slopes(context, twin, x.view(), x.view(), place(spare), place(expected));
  EXPECT_EQ(found.values, expected.values);
  ASSERT_OK(fusefit_jacobian(network, view(x), view(slopes)));
  jacobian(context, twin, x.view(), place(twin_slopes));
  EXPECT_EQ(slopes.values, twin_slopes.values);
  fusefit_view weight, bias;
  ASSERT_OK(fusefit_backward(network, view(x), view(y), nullptr, none, view(loss)));
  ASSERT_OK(fusefit_network_gradients(network, 1, &weight, &bias));
  const Gradient exact = gradient(context, twin, x.view(), y.view());
  EXPECT_EQ(loss(0, 0), exact.loss);
  EXPECT_EQ(static_cast<float*>(weight.data)[weight.row_stride + 2 * weight.column_stride],
            exact.parameters.layers[1].weight[7]);

  Array<double> layer{2, 5}, biases{1, 2, {0.5, 4}};
  ASSERT_OK(fusefit_network_get_layer(network, 1, view(layer), none));
  EXPECT_EQ(layer.values, twin.download().layers[1].weight);
  ASSERT_OK(fusefit_network_set_layer(network, 1, view(layer), view(biases)));
  ASSERT_OK(fusefit_network_save(network, path("network").c_str()));
  ASSERT_OK(fusefit_network_load(c, path("network").c_str(), other_network.out()));
  ASSERT_OK(fusefit_network_parameters(other_network, 1, &weight, &bias));
  EXPECT_EQ(static_cast<float*>(bias.data)[1], 4);
  int64_t layers = 0, read[65];
  ASSERT_OK(fusefit_network_widths(other_network, &layers, read));
  EXPECT_THAT(std::span(read, layers + 1), ElementsAre(3, 5, 2));
  fusefit_bracket bracket;
  ASSERT_OK(fusefit_network_lipschitz(network, nullptr, &bracket, nullptr, nullptr));
  EXPECT_EQ(bracket.upper, lipschitz(context, twin.download()).upper);
  EXPECT_THAT(fusefit_network_get_layer(network, 2, view(layer), none),
              is_refused("layer: 2 is not within 0 to 1"));
  EXPECT_THAT(fusefit_network_get_layer(network, 0, view(layer), none), is_refused("should be 5 x 3"));
}

TEST_F(CApi, RidgeSolvesAndAccumulators) {
  auto wanted = usual(fusefit_feature_options_init);
  wanted.kind = FUSEFIT_FEATURES_TANH;
  wanted.count = 7;
  const auto options = usual(fusefit_ridge_options_init);
  ASSERT_OK(fusefit_sampled_features(view(x), view(y), &wanted, features.out()));
  const Features twin = sampled_features(x.view(), y.view(), {FeatureKind::tanh, 7});
  ASSERT_OK(fusefit_solve_ridge(c, features, view(x), view(y), none, &options, readout.out()));
  const RidgeSolution solution = solve_ridge(context, twin, {x.view(), y.view()});
  fusefit_ridge_report report;
  ASSERT_OK(fusefit_readout_report(readout, &report));
  EXPECT_EQ(report.ridge, solution.report.ridge);
  EXPECT_EQ(report.rank, solution.report.rank);

  Array<double> laplacian{1, 5, {0, 0, 0, 0, 1}}, rows{60, 7}, twin_rows{60, 7}, weights{2, 7};
  ASSERT_OK(fusefit_operator_rows(c, features, view(x), view(laplacian), view(rows)));
  operator_rows(context, twin, x.view(), laplacian.view(), place(twin_rows));
  EXPECT_EQ(rows.values, twin_rows.values);

  ASSERT_OK(fusefit_accumulator_create(c, features, 2, nullptr, sums.out()));
  ASSERT_OK(fusefit_accumulator_create(c, features, 2, nullptr, other_sums.out()));
  fusefit_features_destroy(std::exchange(features.pointer, nullptr));
  ASSERT_OK(fusefit_accumulator_add(other_sums, view(x), view(y), none));
  ASSERT_OK(fusefit_accumulator_merge(sums, other_sums));
  ASSERT_OK(fusefit_accumulator_solve(sums, other_readout.out()));
  ASSERT_OK(fusefit_readout_get(other_readout, view(weights), none));
  RidgeAccumulator twin_sums(context, twin, 2);
  twin_sums.add({x.view(), y.view()});
  EXPECT_THAT(weights.values,
              testing::Pointwise(testing::DoubleNear(1e-8), twin_sums.solve().readout.weights));
  ASSERT_OK(fusefit_evaluate(c, readout, view(x), view(found)));
  evaluate(context, twin, solution.readout, x.view(), place(expected));
  EXPECT_EQ(found.values, expected.values);
}

TEST_F(CApi, PairReductions) {
  const Array<double> few = reference::Random(2).array<double>(2, 3);
  std::vector<Index> indices(120);
  ASSERT_OK(fusefit_nearest(c, view(x), view(x), 2, FUSEFIT_SKIP_SAME_INDEX, indices.data(), nullptr));
  EXPECT_EQ(indices, nearest(context, x.view(), x.view(), {2, Skip::same_index}).indices);
  fusefit_pair pair;
  const auto equals = [&](const ExtremePair& twin) {
    return std::tie(pair.value, pair.first, pair.second) == std::tie(twin.value, twin.first, twin.second);
  };
  ASSERT_OK(fusefit_hausdorff(c, view(x), view(few), 1, 90, &pair));
  EXPECT_TRUE(equals(hausdorff(context, x.view(), few.view(), {true, 90})));
  ASSERT_OK(fusefit_diameter(c, view(x), &pair));
  EXPECT_TRUE(equals(diameter(context, x.view())));
  ASSERT_OK(fusefit_lipschitz_ratio(c, view(x), view(y), 0.5, 0.1, &pair));
  EXPECT_TRUE(equals(lipschitz_ratio(context, x.view(), y.view(), {0.5, 0.1})));
  ASSERT_OK(fusefit_distance_matrix(c, view(x), view(few), view(found)));
  distance_matrix(context, x.view(), few.view(), place(expected));
  EXPECT_EQ(found.values, expected.values);

  Numbers slopes(60), scales = {0.3, 1}, moduli(2);
  ASSERT_OK(fusefit_point_slopes(c, view(x), view(y), 1, 0, slopes.data(), nullptr));
  EXPECT_EQ(slopes, point_slopes(context, x.view(), y.view()).slopes);
  ASSERT_OK(fusefit_modulus_of_continuity(c, view(x), view(y), 2, scales.data(), moduli.data()));
  EXPECT_EQ(moduli, modulus_of_continuity(context, x.view(), y.view(), scales));
  Array<double> lower{2, 2}, upper{2, 2};
  ASSERT_OK(fusefit_envelopes(c, view(few), view(x), view(y), 2, 1, 0.1, view(lower), view(upper)));
  EXPECT_EQ(lower.values, envelopes(context, few.view(), x.view(), y.view(), 2, {1, 0.1}).lower);
}

TEST_F(CApi, TheCallersAllocatorServesUntilTheLastHandleGoes) {
  Index held = 0;
  fusefit_context_options options{.device = "cpu", .threads = 3, .user = &held};
  options.allocate = [](void* user, size_t bytes) {
    *static_cast<Index*>(user) += static_cast<Index>(bytes);
    return std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  };
  fusefit_context* lending = c;
  EXPECT_THAT(fusefit_context_create(&options, &lending), is_refused("both or neither"));
  EXPECT_EQ(lending, nullptr);
  options.release = [](void* user, void* block, size_t bytes) {
    *static_cast<Index*>(user) -= static_cast<Index>(bytes);
    std::free(block);
  };
  const int64_t widths[] = {3, 2};
  fusefit_device_info info;
  const char* kernels = nullptr;
  ASSERT_OK(fusefit_context_create(&options, &lending));
  ASSERT_OK(fusefit_context_device(lending, &info));
  EXPECT_THAT(info.description, HasSubstr("3 threads"));
  ASSERT_OK(fusefit_network_create(lending, 1, widths, nullptr, network.out()));
  ASSERT_OK(fusefit_forward(network, view(x), view(found)));
  ASSERT_OK(fusefit_synchronize(lending));
  ASSERT_OK(fusefit_kernels_used(lending, &kernels));
  EXPECT_STREQ(kernels, "mlp_forward/dense");
  fusefit_context_destroy(lending);
  ASSERT_OK(fusefit_forward(network, view(x), view(found)));
  EXPECT_GT(held, 0);
  fusefit_network_destroy(std::exchange(network.pointer, nullptr));
  EXPECT_EQ(held, 0);
}

TEST_F(CApi, FailuresHaveAStatusAndAMessageOfTheirThread) {
  const fusefit_context_options absent{.device = "cuda:99"};
  fusefit_context* never = nullptr;
  EXPECT_THAT(fusefit_context_create(&absent, &never), Fails(FUSEFIT_UNAVAILABLE, ""));
  int64_t count = 0;
  fusefit_device_info info;
  ASSERT_OK(fusefit_device_count(&count));
  ASSERT_OK(fusefit_device(count - 1, &info));
  EXPECT_STREQ(info.name, "cpu");
  EXPECT_THAT(fusefit_device(count, &info), is_refused("index"));

  auto options = usual(fusefit_fit_options_init);
  const auto fitting = [&](fusefit_view rows) {
    return fusefit_fit(c, rows, view(y), &options, model.out(), nullptr);
  };
  EXPECT_THAT(fitting(fusefit_row_major(nullptr, FUSEFIT_F64, 60, 3)),
              is_refused("x: the data pointer is null"));
  EXPECT_THAT(fitting(fusefit_row_major(&x, 9, 60, 3)), is_refused("x: its element, 9"));
  EXPECT_THAT(fitting(fusefit_row_major(&x, FUSEFIT_F16, 60, 3)), is_refused("x: it must hold f32 or f64"));
  options.hidden[0] = options.hidden[1] = 1 << 22;
  EXPECT_THAT(fitting(view(x)), Fails(FUSEFIT_OUT_OF_MEMORY, "hidden"));
  options.hidden_layers = 64;
  EXPECT_THAT(fitting(view(x)), is_refused("hidden_layers: 64"));
  options.activation = -2;
  EXPECT_THAT(fitting(view(x)), is_refused("activation: -2"));

  EXPECT_THAT(fusefit_model_load(nullptr, model.out()), is_refused("path: it is null"));
  EXPECT_THAT(fusefit_model_load(put("cut", "12345").c_str(), model.out()), is_refused("cut"));
  EXPECT_THAT(fusefit_linear_features(3, nullptr), is_refused("features: it is null"));
  EXPECT_THAT(fusefit_predict(c, nullptr, view(x), view(y)), is_refused("model: it is null"));
  EXPECT_THAT(fusefit_forward(nullptr, view(x), view(y)), is_refused("network: it is null"));
  EXPECT_THAT(fusefit_diameter(c, view(x), nullptr), is_refused("pair: it is null"));
  std::thread([] {
    EXPECT_STREQ(fusefit_last_error(), "");
    EXPECT_THAT(fusefit_synchronize(nullptr), is_refused("context: it is null"));
  }).join();
  EXPECT_THAT(fusefit_last_error(), HasSubstr("pair"));
}

}  // namespace
}  // namespace fusefit::test
