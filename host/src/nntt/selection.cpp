#include "nntt/selection.hpp"

#include <algorithm>
#include <cmath>

#include "data/preparation.hpp"
#include "model/training.hpp"
#include "nntt/gaussian_function.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

constexpr Index choice_rows = 1000;  ///< the rows that choices are made on
constexpr Index ranking_rows = 500;  ///< the same, where the function only ranks the preparations
constexpr Index metric_rows = 2000;  ///< the rows that the chosen kind of metric is learnt on
constexpr Index full_solve_rows = 7000;
constexpr double required_gain = 0.95;  ///< a less plain choice must cut the error to this share

struct Sample {
  RowSet x;
  Targets y;
};

Sample sample_of(const RowSet& x, const Targets& y, Index first, Index count) {
  count = std::min(count, x.count - first);
  return {x.slice(first, count), y.slice(first, count)};
}

/// Whether `metric_rows` centres may span all that matters of a function with this leverage. With many
/// columns a low one may only mean a weak signal, of which every further row holds a little more; and narrow
/// scales gain from every centre.
bool is_smooth(const RowSet& x, const Setting& setting, double leverage) {
  return !x.sparse && !setting.three_scales && x.columns <= 32 && leverage < 1.0 / 6;
}

/// All rows while a full solve is quick; then as many as keep the passes over all rows at about 10^12 flops.
Index centre_count(Index rows) {
  if (rows <= full_solve_rows) return rows;
  return std::clamp<Index>(std::llround(std::sqrt(4e11 / static_cast<double>(rows))), 1024, 4096);
}

SmoothFunction fitted(Backend& backend, const Sample& sample, Metric metric, const Search& search) {
  RowSet centres = metric.embed(sample.x);
  RidgeFit fit = fit_kernel_ridge(backend, centres, sample.y, search);
  return {std::move(metric), std::move(centres), std::move(fit)};
}

Search starting_at(const Setting& start, Search search) {
  search.start = start;
  return search;
}

/// For a setting that was chosen on these rows or on others like them.
Search staying_at(const Setting& start, Search search) {
  search.flops = 0;
  return starting_at(start, std::move(search));
}

SmoothFunction next_round(Backend& backend, const Sample& sample, const SmoothFunction& function,
                          Metric::Kind kind, const Search& search) {
  return fitted(backend, sample, learn_metric(backend, sample.x, function.metric, function.fit, kind),
                search);
}

double held_out_error(Backend& backend, const SmoothFunction& function, const Sample& held_out) {
  const std::vector<float> values =
      GaussianFunction(backend, function.centres, function.fit.profile, function.fit.weights)
          .at(function.metric.embed(held_out.x));
  std::vector<double> errors(values.size());
  std::transform(values.begin(), values.end(), held_out.y.values.begin(), errors.begin(), std::minus<>());
  return mean_square(errors);
}

/// By Cauchy and Schwarz, C_f^2 <= 2 gamma d a^T K a, and K a = y - lambda a. The squared radius is half the
/// median squared distance, which gamma is relative to. Outputs share the hidden units, so their mean counts.
double barron_constant(const RidgeFit& fit, const Targets& y, Index dimension) {
  double squared_norm = 0;
  for (Index k = 0; k < y.outputs; ++k) {
    for (Index i = 0; i < y.rows(); ++i) {
      const double a = fit.weights[k * y.rows() + i];
      squared_norm += a * (y.values[i * y.outputs + k] - fit.ridge * a) / static_cast<double>(y.outputs);
    }
  }
  return std::sqrt(
      std::ldexp(std::max(squared_norm, 0.0) * static_cast<double>(dimension), fit.setting.width));
}

struct MetricPlan {
  Metric::Kind kind = Metric::Kind::euclidean;
  int rounds = 0;
  std::optional<Setting> plain_profile = {};  ///< where one Gaussian beats three scales under this metric
};

/// A metric has seen the rows that it was learnt on, so leave-one-out flatters it; a hold-out judges instead.
MetricPlan plan_metric(Backend& backend, const RowSet& x, const Targets& y, const Search& search) {
  constexpr Index fewest_rows = 50;
  constexpr int most_rounds = 3;
  if (x.count < fewest_rows || x.columns < 2) return {};
  const Index kept = std::min(x.count, choice_rows) * 4 / 5;
  const Sample sample = sample_of(x, y, 0, kept), held_out = sample_of(x, y, kept, choice_rows);
  const SmoothFunction plain = fitted(backend, sample, {}, search);
  const double plain_error = held_out_error(backend, plain, held_out);
  MetricPlan plan;
  SmoothFunction chosen;
  double best = plain_error;
  for (const Metric::Kind kind : {Metric::Kind::diagonal, Metric::Kind::full}) {
    if (kind == Metric::Kind::full && x.columns > Metric::max_full_columns) continue;
    SmoothFunction function = plain;
    double previous = plain_error;
    for (int round = 1; round <= most_rounds; ++round) {
      function = next_round(backend, sample, function, kind, starting_at(function.fit.setting, search));
      const double error = held_out_error(backend, function, held_out);
      if (error < required_gain * best) {
        best = error;
        plan = {kind, round};
        chosen = function;
      }
      if (error >= previous) break;
      previous = error;
    }
  }
  // The narrow scales may only have made up for the metric that was missing.
  if (const Setting setting = chosen.fit.setting; setting.three_scales) {
    Search wide = starting_at({setting.width + 1, setting.ridge}, search);
    wide.near = false;
    const SmoothFunction single = fitted(backend, sample, chosen.metric, wide);
    if (single.fit.error < chosen.fit.error && held_out_error(backend, single, held_out) < best)
      plan.plain_profile = single.fit.setting;
  }
  return plan;
}

SmoothFunction with_metric(Backend& backend, const Sample& sample, const MetricPlan& plan,
                           const Search& search) {
  SmoothFunction function = fitted(backend, sample, {}, staying_at(search.start, search));
  for (int round = 1; round <= plan.rounds; ++round) {
    const Setting start =
        round == plan.rounds ? plan.plain_profile.value_or(function.fit.setting) : function.fit.setting;
    function = next_round(backend, sample, function, plan.kind, starting_at(start, search));
  }
  return function;
}

}  // namespace

Selection select_preparation(Backend& backend, const AnyTable& x, std::span<const Index> rows,
                             const Targets& y, const SelectionOptions& options) {
  const kernels::TraceRange range("preparation");
  std::vector<Preparation> candidates =
      options.preparation ? std::vector{*options.preparation} : candidate_preparations(x, rows);
  if (!options.uses_function && candidates.size() == 1) return {std::move(candidates[0])};
  const Index count = std::min(std::ssize(rows), options.uses_function ? choice_rows : ranking_rows);
  const Targets targets = y.slice(0, count);
  Selection best;
  for (Preparation& candidate : candidates) {
    const bool has_rival = !best.preparation.scale.empty();
    const RidgeFit fit = fit_kernel_ridge(
        backend, prepare(candidate, x, rows.first(count)), targets,
        {.start = best.setting, .near = has_rival, .ridge = options.ridge, .wanted = Wanted::rough_fit});
    if (fit.error < best.error)
      best = {std::move(candidate), fit.setting, fit.error, barron_constant(fit, targets, x.columns),
              fit.leverage};
  }
  return best;
}

SmoothFunction fit_function(Backend& backend, const RowSet& x, const Targets& y, const Selection& selection,
                            const FitOptions& options, const TrainingRows* all) {
  const Setting start = selection.setting;
  // Each step of a long phase announces it again, which is where the caller can cancel.
  std::string_view phase = "learning a metric";
  const auto go_on = [&] { announce(options, phase); };
  Search search{.start = start,
                .near = true,
                .ridge = options.ridge,
                .before_step = go_on,
                .wanted = Wanted::rough_fit};
  SmoothFunction function;
  double leverage = selection.leverage;
  if (options.task == Task::regression || !x.sparse) {
    go_on();
    const Sample sample = sample_of(x, y, 0, choice_rows);
    const RidgeFit three = fit_kernel_ridge(
        backend, sample.x, sample.y,
        {.start = {start.width - 1, start.ridge, true}, .ridge = options.ridge, .wanted = Wanted::rough_fit});
    if (three.error < selection.error)
      std::tie(search.start, leverage) = std::pair(three.setting, three.leverage);
    if (const MetricPlan plan = plan_metric(backend, x, y, search); plan.rounds > 0) {
      function = with_metric(backend, sample_of(x, y, 0, metric_rows), plan, search);
      std::tie(search.start, leverage) = std::pair(function.fit.setting, function.fit.leverage);
    }
  }
  phase = "fitting the Gaussian function";
  const Index centres = centre_count(all != nullptr ? all->size() : x.count);
  search.wanted = Wanted::setting;
  if (all == nullptr && centres >= 2 * metric_rows && is_smooth(x, search.start, leverage)) {
    SmoothFunction small =
        fitted(backend, sample_of(x, y, 0, metric_rows), function.metric, staying_at(search.start, search));
    if (std::optional<RidgeFit> fit =
            extend_if_converged(backend, small.metric.embed(x), y, metric_rows, small.fit))
      return {std::move(small.metric), std::move(small.centres), std::move(*fit)};
  }
  const Index walked_rows =
      function.centres.count > 0 ? function.centres.count : std::min(x.count, choice_rows);
  if (centres == walked_rows) search = staying_at(search.start, search);
  if (centres >= x.count) search.wanted = Wanted::fit;
  function = fitted(backend, sample_of(x, y, 0, centres), std::move(function.metric), search);
  if (centres < x.count) {
    const auto read = [&](Index first, Index count) {
      go_on();
      auto [rows, targets] = all->read<float>(first, count);
      return std::pair(function.metric.embed(std::move(rows)), std::move(targets));
    };
    function.fit = extend_to_all_rows(backend, function.metric.embed(x), y, centres, std::move(function.fit),
                                      all != nullptr ? MoreRows{all->size(), read} : MoreRows{});
  }
  return function;
}

}  // namespace fusefit
