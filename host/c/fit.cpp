// The calls that make a model.
#include "fusefit/surrogate.hpp"
#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

template <class Options>
void set_hidden(Options& options, const std::vector<Index>& hidden) {
  options.hidden_layers = std::ssize(hidden);
  std::ranges::copy(hidden, options.hidden);
}

template <class Options>
std::vector<Index> hidden_of(const Options& options) {
  const Index count = options.hidden_layers, most = std::ssize(options.hidden);
  if (count < 0 || count > most)
    refuse("hidden_layers", std::to_string(count) + " is not within 0 to " + std::to_string(most));
  return {options.hidden, options.hidden + count};
}

fusefit_report_options usual_report() {
  const ReportOptions usual;
  return {FUSEFIT_AUTO, FUSEFIT_AUTO, usual.order, usual.coverage, usual.keep_rows};
}

ReportOptions report_of(const fusefit_report_options& given) {
  return {unless_auto(given.truth_constant), given.order, unless_auto(given.noise), given.coverage,
          given.keep_rows != 0};
}

std::function<void(Progress&)> progress_of(fusefit_watch watch, void* user) {
  if (watch == nullptr) return {};
  return [=, phase = std::string()](Progress& progress) mutable {
    phase = progress.phase;  // which has no terminating 0
    const fusefit_progress shown{phase.c_str(),
                                 progress.step,
                                 progress.steps,
                                 progress.loss,
                                 progress.network_deviation,
                                 progress.function_deviation.value_or(NAN)};
    progress.cancel = watch(user, &shown) != 0;
  };
}

FitOptions options_of(const fusefit_fit_options& given) {
  FitOptions options{.model = choice<ModelKind::rbf, FUSEFIT_MODEL_RBF>("model", given.model),
                     .task = task_of("task", given.task),
                     .epochs = unless_auto(given.epochs),
                     .batch = given.batch,
                     .ridge = unless_auto(given.ridge),
                     .holdout = given.holdout,
                     .seed = given.seed,
                     .progress = progress_of(given.progress, given.user),
                     .runs = given.runs,
                     .activation = activation_of("activation", given.activation),
                     .residual = given.residual,
                     .loss = loss_of("loss", given.loss),
                     .method = method_of("method", given.method),
                     .rate = unless_auto(given.rate),
                     .decay = unless_auto(given.decay),
                     .schedule = schedule_of(given.schedule),
                     .warmup_steps = given.warmup_steps,
                     .validation = given.validation,
                     .features = {unless_auto(given.features),
                                  {},
                                  given.sampled != 0,
                                  given.feature_scale,
                                  given.degree,
                                  route_of("route", given.route)},
                     .auto_width = given.hidden_layers == FUSEFIT_AUTO};
  if (!options.auto_width) options.hidden = hidden_of(given);
  if (given.patience != 0) options.patience = given.patience;
  if (given.feature_kind != FUSEFIT_AUTO)
    options.features.kind = feature_kind_of("feature_kind", given.feature_kind);
  if (given.with_report != 0 || options.model == ModelKind::nntt) options.report = report_of(given.report);
  return options;
}

SurrogateOptions options_of(const fusefit_surrogate_options& given) {
  return {.hidden = hidden_of(given),
          .activation = activation_of("activation", given.activation),
          .points = given.points,
          .batch = given.batch,
          .tolerance = given.tolerance != 0 ? std::optional(given.tolerance) : std::nullopt,
          .test_points = given.test_points,
          .seed = given.seed,
          .progress = progress_of(given.progress, given.user),
          .residual = given.residual,
          .rate = unless_auto(given.rate),
          .decay = unless_auto(given.decay),
          .report = report_of(given.report)};
}

fusefit_scores scores_of(const Scores& scores) {
  return {scores.rows, scores.mse.value_or(NAN), scores.r2.value_or(NAN), scores.accuracy.value_or(NAN),
          scores.auc.value_or(NAN)};
}

fusefit_model surrogate_on(const Domain& domain, fusefit_context* context, fusefit_function callback,
                           void* user, Index outputs, const fusefit_surrogate_options* options,
                           fusefit_summary* summary) {
  if (callback == nullptr) refuse("callback", "it is null");
  const auto function = [=](MatrixView<const double> points, MatrixView<double> values) {
    if (const int32_t status = callback(user, points.rows, points.data, values.data))
      throw CallbackFailure(status);
  };
  auto [model, report] = fit_surrogate(of(context), function, outputs, domain,
                                       options_of(or_default(options, fusefit_surrogate_options_init)));
  if (summary != nullptr)
    *summary = {scores_of({}), scores_of(report.test), report.steps, report.evaluations, code(report.stop)};
  return {{std::move(model)}};
}

}  // namespace

void fusefit_fit_options_init(fusefit_fit_options* options) {
  if (options == nullptr) return;
  const FitOptions usual;
  *options = {.model = code(usual.model),
              .task = code(usual.task),
              .activation = code(usual.activation),
              .loss = code(usual.loss),
              .method = code(usual.method),
              .schedule = code(*usual.schedule),
              .epochs = FUSEFIT_AUTO,
              .ridge = FUSEFIT_AUTO,
              .rate = FUSEFIT_AUTO,
              .decay = FUSEFIT_AUTO,
              .batch = usual.batch,
              .runs = usual.runs,
              .holdout = usual.holdout,
              .validation = usual.validation,
              .features = FUSEFIT_AUTO,
              .feature_kind = FUSEFIT_AUTO,
              .degree = usual.features.degree,
              .feature_scale = usual.features.scale,
              .report = usual_report()};
  set_hidden(*options, usual.hidden);
}

void fusefit_surrogate_options_init(fusefit_surrogate_options* options) {
  if (options == nullptr) return;
  const SurrogateOptions usual;
  *options = {.activation = code(usual.activation),
              .points = usual.points,
              .batch = usual.batch,
              .test_points = usual.test_points,
              .rate = FUSEFIT_AUTO,
              .decay = FUSEFIT_AUTO,
              .report = usual_report()};
  set_hidden(*options, usual.hidden);
}

fusefit_status fusefit_fit(fusefit_context* context, fusefit_view x, fusefit_view y,
                           const fusefit_fit_options* options, fusefit_model** model,
                           fusefit_summary* summary) {
  static_assert(code(Stop::cancelled) == FUSEFIT_STOP_CANCELLED);
  return create("model", model, [&] {
    auto [found, report] = fit(of(context), table("x", x), doubles("y", y),
                               options_of(or_default(options, fusefit_fit_options_init)));
    if (summary != nullptr)
      *summary = {scores_of(report.train), scores_of(report.test.value_or(Scores{})), report.steps, 0,
                  code(report.stop)};
    return fusefit_model{{std::move(found)}};
  });
}

fusefit_status fusefit_fit_in_box(fusefit_context* context, fusefit_function callback, void* user,
                                  int64_t inputs, int64_t outputs, const double lower[], const double upper[],
                                  const fusefit_surrogate_options* options, fusefit_model** model,
                                  fusefit_summary* summary) {
  return create("model", model, [&] {
    const std::span low = array("lower", lower, inputs), high = array("upper", upper, inputs);
    return surrogate_on(BoxDomain{{low.begin(), low.end()}, {high.begin(), high.end()}}, context, callback,
                        user, outputs, options, summary);
  });
}

fusefit_status fusefit_fit_near_rows(fusefit_context* context, fusefit_function callback, void* user,
                                     fusefit_view rows, int64_t outputs,
                                     const fusefit_surrogate_options* options, fusefit_model** model,
                                     fusefit_summary* summary) {
  return create("model", model, [&] {
    return surrogate_on(table("rows", rows), context, callback, user, outputs, options, summary);
  });
}

fusefit_status fusefit_score(int32_t task, fusefit_view predictions, fusefit_view y, fusefit_scores* scores) {
  return guarded([&] {
    at("scores", scores) =
        scores_of(score(task_of("task", task), doubles("predictions", predictions), doubles("y", y)));
  });
}
