#include "bounds/lipschitz.hpp"

#include <algorithm>

#include "bounds/feature_bounds.hpp"
#include "bounds/report.hpp"
#include "data/any_table.hpp"
#include "data/preparation.hpp"
#include "jobs.hpp"
#include "model/form.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace bounds {
namespace {

enum class Inputs { prepared, raw };

void check_options(const BracketOptions& options) {
  constexpr int most_steps = 100'000;
  require(options.steps.value_or(0) >= 0 && options.steps.value_or(0) <= most_steps,
          "steps: ", options.steps.value_or(0), " is not within 0 to ", most_steps);
  if (options.points) check_finite("points", *options.points);
}

void check_points(const BracketOptions& options, Index inputs) {
  if (!options.points) return;
  require(column_count(*options.points) == inputs, "points: they have ", column_count(*options.points),
          " columns, and the function takes ", inputs);
}

template <class Function>
LipschitzBracket bracket(const Function& function, const BracketOptions& options) {
  const UpperBound upper = upper_bound(function, options.steps);
  LowerBound lower = lower_bound(function, options.points, options.seed);
  return {lower.value, upper.value, upper.baseline, std::move(lower.witness)};
}

/// Returns use(the model as a ScaledNetwork or as ScaledFeatures).
template <class Use>
auto with_function(const Model& model, Inputs inputs, const std::optional<Box>& domain, const Use& use) {
  std::vector<double> input_scale = model.preparation.scale;
  if (inputs == Inputs::prepared) std::ranges::fill(input_scale, 1);
  if (!model.features) return use(ScaledNetwork{model.network, std::move(input_scale), model.output_scale});
  const Dense readout = first_map({.network = model.network, .output_scale = model.output_scale});
  return use(ScaledFeatures{*model.features, readout, std::move(input_scale), domain});
}

void check_function(const Model& model) {
  check_mlp(model.network);
  check_model(model);
  if (model.features) check_read_out(model);
}

bool has_large_products(const Model& model) {
  return model.features ? model.features->count > 1024 : is_large(model.network);
}

Box ranges_of(const DeviationReport& report, double widening) {
  Box box{report.low, report.high};
  for (double& low : box.low) low -= widening;
  for (double& high : box.high) high += widening;
  return box;
}

/// Of all the points, where the search sees only a sample.
Box prepared_ranges(const Preparation& preparation, const Table& points) {
  constexpr Index rows_a_run = 4096;
  Box all;
  for (Index first = 0; first < row_count(points); first += rows_a_run) {
    const std::vector<Index> rows = run_of(first, std::min(rows_a_run, row_count(points) - first));
    const Box part = box_around(prepare<double>(preparation, points, rows).view());
    if (first == 0) all = part;
    std::ranges::transform(all.low, part.low, all.low.begin(), std::ranges::min);
    std::ranges::transform(all.high, part.high, all.high.begin(), std::ranges::max);
  }
  return all;
}

std::optional<Box> domain_of(const Model& model, const std::optional<Table>& points) {
  if (!needs_domain(model)) return std::nullopt;
  if (points && row_count(*points) > 0) return prepared_ranges(model.preparation, *points);
  return model.report ? std::optional(ranges_of(checked_report(model), 0)) : std::nullopt;
}

/// Spread evenly, and no more than the search would look at.
RowSet prepared_sample(const Preparation& preparation, const Table& points) {
  const Index most =
      preparation.kind == Preparation::Kind::standardise ? (Index{1} << 25) / column_count(points) : 100'000;
  std::vector<Index> rows(std::min(row_count(points), std::max<Index>(most, 1)));
  for (Index k = 0; k < std::ssize(rows); ++k) rows[k] = k * row_count(points) / std::ssize(rows);
  return prepare(preparation, points, rows);
}

}  // namespace

bool is_linear(const Preparation& preparation) {
  return preparation.kind != Preparation::Kind::log_unit &&
         std::ranges::none_of(preparation.knee, [](double knee) { return knee > 0; });
}

bool needs_domain(const Model& model) { return model.features && needs_domain(*model.features); }

Constants certified_constants(Context& context, const Model& model, const DeviationReport& report) {
  check_function(model);
  const Box domain = ranges_of(report, report.delta.value);
  // The Jacobian of the softmax has a norm of at most 1/2.
  const double gain = model.task == Task::classification ? 0.5 : 1;
  std::vector<double> constants(is_linear(model.preparation) ? 2 : 1);
  run_algebra_jobs(context.threads(), std::ssize(constants), has_large_products(model), [&](Index i) {
    constants[i] =
        gain * with_function(model, i == 0 ? Inputs::prepared : Inputs::raw, domain,
                             [](const auto& function) { return upper_bound(function, std::nullopt).value; });
  });
  return {constants[0], constants.size() > 1 ? std::optional(constants[1]) : std::nullopt};
}

}  // namespace bounds

std::vector<LipschitzBracket> lipschitz(Context& context, std::span<const Mlp> networks,
                                        const BracketOptions& options) {
  const kernels::TraceRange range("fusefit::lipschitz");
  bounds::check_options(options);
  for (const Mlp& network : networks) {
    check_mlp(network);
    bounds::check_points(options, network.layers.front().inputs);
  }
  std::vector<LipschitzBracket> brackets(networks.size());
  run_algebra_jobs(
      context.threads(), std::ssize(networks), std::ranges::any_of(networks, bounds::is_large),
      [&](Index i) { brackets[i] = bounds::bracket(bounds::ScaledNetwork{networks[i]}, options); });
  return brackets;
}

LipschitzBracket lipschitz(Context& context, const Mlp& network, const BracketOptions& options) {
  return std::move(lipschitz(context, std::span(&network, 1), options).front());
}

LipschitzBracket lipschitz(Context& context, const Model& model, const BracketOptions& options) {
  using namespace bounds;
  const kernels::TraceRange range("fusefit::lipschitz");
  const Preparation& preparation = model.preparation;
  check_function(model);
  check_options(options);
  check_points(options, std::ssize(preparation.scale));

  const RowSet rows = options.points ? prepared_sample(preparation, *options.points) : RowSet{};
  BracketOptions on_prepared = options;
  if (options.points) on_prepared.points = rows.view();
  const Inputs inputs = is_linear(preparation) ? Inputs::raw : Inputs::prepared;
  LipschitzBracket result;
  const std::optional<Box> domain = domain_of(model, options.points);
  run_algebra_jobs(context.threads(), 1, has_large_products(model), [&](Index) {
    result = with_function(model, inputs, domain,
                           [&](const auto& function) { return bracket(function, on_prepared); });
  });
  result.within_ranges = domain.has_value();
  result.prepared_inputs = inputs == Inputs::prepared;
  for (std::size_t j = 0; inputs == Inputs::raw && j < preparation.scale.size(); ++j) {
    double& value = result.witness.point[j];
    value = preparation.offset[j] + (preparation.scale[j] == 0 ? 0 : value / preparation.scale[j]);
  }
  return result;
}

}  // namespace fusefit
