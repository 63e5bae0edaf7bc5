#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

FeatureOptions feature_options_of(const fusefit_feature_options* options) {
  if (options == nullptr) return {};
  return {feature_kind_of("kind", options->kind), options->count, options->scale, options->degree,
          options->seed};
}

fusefit_features share(Features features) { return {std::make_shared<const Features>(std::move(features))}; }

Samples samples_of(const fusefit_view& x, const fusefit_view& y, const fusefit_view& weights) {
  if (is_given(weights) && weights.data == nullptr && weights.rows > 0)
    refuse("weights", "the data pointer is null");
  return {points("x", x), dense("y", y), dense("weights", weights)};
}

}  // namespace

RidgeOptions fusefit::c::ridge_options_of(const fusefit_ridge_options* options) {
  if (options == nullptr) return {};
  return {unless_auto(options->ridge),
          choice<Criterion::leave_one_out, FUSEFIT_CRITERION_LEAVE_ONE_OUT>("criterion", options->criterion),
          route_of("route", options->route), options->intercept != 0, unless_auto(options->tolerance)};
}

void fusefit_feature_options_init(fusefit_feature_options* options) {
  const FeatureOptions usual;
  if (options != nullptr) *options = {code(usual.kind), usual.degree, usual.count, usual.scale, usual.seed};
}

void fusefit_ridge_options_init(fusefit_ridge_options* options) {
  const RidgeOptions usual;
  if (options != nullptr)
    *options = {FUSEFIT_AUTO, FUSEFIT_AUTO, code(usual.criterion), code(usual.route), usual.intercept};
}

fusefit_status fusefit_random_features(int64_t inputs, const fusefit_feature_options* options,
                                       fusefit_features** features) {
  return create("features", features,
                [&] { return share(random_features(inputs, feature_options_of(options))); });
}

fusefit_status fusefit_sampled_features(fusefit_view x, fusefit_view y,
                                        const fusefit_feature_options* options, fusefit_features** features) {
  return create("features", features, [&] {
    return share(sampled_features(table("x", x), doubles("y", y), feature_options_of(options)));
  });
}

fusefit_status fusefit_directed_features(fusefit_view directions, const fusefit_feature_options* options,
                                         fusefit_features** features) {
  return create("features", features, [&] {
    return share(directed_features(doubles("directions", directions), feature_options_of(options)));
  });
}

fusefit_status fusefit_linear_features(int64_t inputs, fusefit_features** features) {
  return create("features", features, [&] { return share(linear_features(inputs)); });
}

void fusefit_features_destroy(fusefit_features* features) { delete features; }

fusefit_status fusefit_operator_rows(fusefit_context* context, const fusefit_features* features,
                                     fusefit_view x, fusefit_view operators, fusefit_view rows) {
  return guarded([&] {
    operator_rows(of(context), of(features), dense("x", x), dense("operators", operators),
                  dense("rows", rows));
  });
}

fusefit_status fusefit_solve_ridge(fusefit_context* context, const fusefit_features* features, fusefit_view x,
                                   fusefit_view y, fusefit_view weights, const fusefit_ridge_options* options,
                                   fusefit_readout** readout) {
  return create("readout", readout, [&] {
    return fusefit_readout{
        at("features", features),
        solve_ridge(of(context), of(features), samples_of(x, y, weights), ridge_options_of(options))};
  });
}

void fusefit_readout_destroy(fusefit_readout* readout) { delete readout; }

fusefit_status fusefit_readout_report(const fusefit_readout* readout, fusefit_ridge_report* report) {
  return guarded([&] {
    const RidgeReport& found = at("readout", readout).solution.report;
    at("report", report) = {of(&readout->features).count,
                            readout->solution.readout.outputs,
                            found.ridge,
                            found.residual,
                            found.rank,
                            found.dead_features,
                            found.passes,
                            code(found.route),
                            found.limited_by_rounding};
  });
}

fusefit_status fusefit_readout_get(const fusefit_readout* readout, fusefit_view weights,
                                   fusefit_view intercepts) {
  return guarded([&] {
    const Readout& found = at("readout", readout).solution.readout;
    write("weights", weights, found.outputs, of(&readout->features).count, found.weights);
    if (is_given(intercepts)) write("intercepts", intercepts, 1, found.outputs, found.intercepts);
  });
}

fusefit_status fusefit_evaluate(fusefit_context* context, const fusefit_readout* readout, fusefit_view x,
                                fusefit_view values) {
  return guarded([&] {
    const fusefit_readout& given = at("readout", readout);
    evaluate(of(context), of(&given.features), given.solution.readout, points("x", x),
             dense("values", values));
  });
}

fusefit_status fusefit_accumulator_create(fusefit_context* context, const fusefit_features* features,
                                          int64_t outputs, const fusefit_ridge_options* options,
                                          fusefit_accumulator** accumulator) {
  return create("accumulator", accumulator, [&] {
    return fusefit_accumulator{
        shared(context),
        {},
        at("features", features),
        RidgeAccumulator(of(context), of(features), outputs, ridge_options_of(options))};
  });
}

void fusefit_accumulator_destroy(fusefit_accumulator* accumulator) { delete accumulator; }

fusefit_status fusefit_accumulator_add(fusefit_accumulator* accumulator, fusefit_view x, fusefit_view y,
                                       fusefit_view weights) {
  return guarded([&] {
    const auto& ranks = at("accumulator", accumulator).communicator.shared;
    std::optional<Samples> samples;
    try {
      samples = samples_of(x, y, weights);
    } catch (const Error&) {
      if (ranks) distributed::together(*ranks, [] { throw; });  // or the others would wait for this rank
      throw;
    }
    std::visit([&](auto& sums) { sums.add(*samples); }, accumulator->sums);
  });
}

fusefit_status fusefit_accumulator_merge(fusefit_accumulator* accumulator, const fusefit_accumulator* other) {
  return guarded([&] {
    auto* const own = std::get_if<RidgeAccumulator>(&at("accumulator", accumulator).sums);
    const auto* const more = std::get_if<RidgeAccumulator>(&at("other", other).sums);
    if (own == nullptr || more == nullptr) refuse("accumulator, other", "those that span ranks do not merge");
    own->merge(*more);
  });
}

fusefit_status fusefit_accumulator_solve(const fusefit_accumulator* accumulator, fusefit_readout** readout) {
  return create("readout", readout, [&] {
    return fusefit_readout{at("accumulator", accumulator).features,
                           std::visit([](const auto& sums) { return sums.solve(); }, accumulator->sums)};
  });
}
