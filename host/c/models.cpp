// The calls that use a model.
#include "fusefit/bounds.hpp"
#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

template <class Function>
void bracket_of(Context& context, const Function& function, const fusefit_bracket_options* options,
                fusefit_bracket& bracket, double* point, double* direction) {
  const fusefit_bracket_options given = or_default(options, fusefit_bracket_options_init);
  BracketOptions wanted{.steps = unless_auto(given.steps), .seed = given.seed};
  if (is_given(given.points)) wanted.points = table("points", given.points);
  const LipschitzBracket found = lipschitz(context, function, wanted);
  bracket = {found.lower, found.upper, found.baseline, found.prepared_inputs, found.within_ranges};
  copy_unless_null(found.witness.point, point);
  copy_unless_null(found.witness.direction, direction);
}

fusefit_term term_of(const Term& term) {
  static_assert(code(Standing::estimated) == FUSEFIT_ESTIMATED);
  return {term.value, code(term.standing)};
}

Intervals intervals_of(const Model& model, Task task, const fusefit_view& predictions, double coverage) {
  if (model.task != task)
    refuse("model", task == Task::regression ? "classes have sets, not intervals" : "only classes have sets");
  return conformal_intervals(
      model, read("predictions", predictions, predictions.rows, std::ssize(model.output_scale)),
      unless_auto(coverage));
}

}  // namespace

fusefit_status fusefit_model_load(const char* path, fusefit_model** model) {
  return create("model", model, [&] { return fusefit_model{io::load_model(&at("path", path))}; });
}

fusefit_status fusefit_model_save(const fusefit_model* model, const char* path) {
  return guarded([&] {
    const io::SavedModel& saved = at("model", model).saved;
    io::save_model(&at("path", path), saved.model, saved.source);
  });
}

void fusefit_model_destroy(fusefit_model* model) { delete model; }

fusefit_status fusefit_model_describe(const fusefit_model* model, fusefit_model_info* info) {
  return guarded([&] {
    const Model& given = of(model);
    const auto [network, function, delta] =
        given.deviations.value_or(Deviations{{NAN, NAN}, {NAN, NAN}, NAN});
    at("info", info) = {std::ssize(given.preparation.scale),
                        std::ssize(given.output_scale),
                        code(given.kind),
                        code(given.task),
                        {network.rms, network.max},
                        {function.rms, function.max},
                        delta};
  });
}

fusefit_status fusefit_model_name(const fusefit_model* model, int32_t list, int64_t index,
                                  const char** name) {
  return guarded([&] {
    constexpr std::vector<std::string> Model::*lists[] = {&Model::feature_names, &Model::target_names,
                                                          &Model::class_names};
    const std::vector<std::string>& names = of(model).*lists[choice<2, FUSEFIT_CLASS_NAMES>("list", list)];
    if (index < 0) refuse("index", std::to_string(index) + " is negative");
    at("name", name) = index < std::ssize(names) ? names[index].c_str() : nullptr;
  });
}

fusefit_status fusefit_predict(fusefit_context* context, const fusefit_model* model, fusefit_view x,
                               fusefit_view values) {
  return guarded([&] { Predictor(of(context), of(model)).predict(points("x", x), dense("values", values)); });
}

fusefit_status fusefit_predictor_create(fusefit_context* context, const fusefit_model* model,
                                        int32_t precision, fusefit_predictor** predictor) {
  return create("predictor", predictor, [&] {
    return fusefit_predictor{shared(context), {of(context), of(model), precision_of("precision", precision)}};
  });
}

void fusefit_predictor_destroy(fusefit_predictor* predictor) { delete predictor; }

fusefit_status fusefit_predictor_predict(fusefit_predictor* predictor, fusefit_view x, fusefit_view values) {
  return guarded(
      [&] { at("predictor", predictor).resident.predict(points("x", x), dense("values", values)); });
}

fusefit_status fusefit_predictor_jacobian(fusefit_predictor* predictor, fusefit_view x,
                                          fusefit_view jacobians, fusefit_view values) {
  return guarded([&] {
    at("predictor", predictor)
        .resident.jacobian(points("x", x), dense("jacobians", jacobians), dense("values", values));
  });
}

void fusefit_bracket_options_init(fusefit_bracket_options* options) {
  if (options != nullptr) *options = {.steps = FUSEFIT_AUTO};
}

fusefit_status fusefit_model_lipschitz(fusefit_context* context, const fusefit_model* model,
                                       const fusefit_bracket_options* options, fusefit_bracket* bracket,
                                       double point[], double direction[]) {
  return guarded(
      [&] { bracket_of(of(context), of(model), options, at("bracket", bracket), point, direction); });
}

fusefit_status fusefit_network_lipschitz(const fusefit_network* network,
                                         const fusefit_bracket_options* options, fusefit_bracket* bracket,
                                         double point[], double direction[]) {
  return guarded([&] {
    const fusefit_network& given = at("network", network);
    bracket_of(*given.context, given.resident.download(), options, at("bracket", bracket), point, direction);
  });
}

fusefit_status fusefit_model_report(const fusefit_model* model, fusefit_deviation_report* report) {
  return guarded([&] {
    if (!of(model).report) refuse("model", "it has no deviation report");
    const DeviationReport& found = *of(model).report;
    at("report", report) = {found.training_rows,
                            found.rows,
                            found.calibration.rows,
                            {found.data.rms, found.data.max},
                            term_of(found.delta),
                            term_of(found.truth_constant),
                            term_of(found.noise),
                            found.model_constant,
                            found.raw_model_constant.value_or(NAN),
                            found.order,
                            found.coverage,
                            found.bound()};
  });
}

fusefit_status fusefit_locate(fusefit_context* context, const fusefit_model* model, fusefit_view x,
                              int32_t reach[], double distances[], double bounds[]) {
  static_assert(code(Reach::unknown) == FUSEFIT_UNKNOWN);
  return guarded([&] {
    Locations found = locate(of(context), of(model), table("x", x));
    if (reach != nullptr) std::ranges::transform(found.reach, reach, code<Reach>);
    found.distances.resize(x.rows, NAN);
    found.bounds.resize(x.rows, NAN);
    copy_unless_null(found.distances, distances);
    copy_unless_null(found.bounds, bounds);
  });
}

fusefit_status fusefit_conformal_intervals(const fusefit_model* model, fusefit_view predictions,
                                           double coverage, fusefit_view lower, fusefit_view upper) {
  return guarded([&] {
    const Intervals found = intervals_of(of(model), Task::regression, predictions, coverage);
    write("lower", lower, predictions.rows, predictions.columns, found.lower);
    write("upper", upper, predictions.rows, predictions.columns, found.upper);
  });
}

fusefit_status fusefit_conformal_sets(const fusefit_model* model, fusefit_view predictions, double coverage,
                                      fusefit_view in_set) {
  return guarded([&] {
    const Intervals found = intervals_of(of(model), Task::classification, predictions, coverage);
    write("in_set", in_set, predictions.rows, predictions.columns,
          std::vector<double>(found.in_set.begin(), found.in_set.end()));
  });
}
