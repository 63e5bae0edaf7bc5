#include "nntt/nntt.hpp"

#include <algorithm>
#include <cmath>

#include "nntt/teacher.hpp"

namespace fusefit {
namespace {

struct PoolPlan {
  Index copies;
  bool cached;
};

/// Caching pays unless points have so few dimensions that a direct distance is as cheap as a mix, or fewer
/// points are drawn than the pool has rows. To fit its memory the pool first loses copies.
PoolPlan plan_pool(const Backend& backend, const RowSet& x, const RowSet& centres, Index points) {
  constexpr Index most_copies = 8, fewest_cached_copies = 3, enough_extra_rows = 65'536, direct_columns = 24;
  const Index budget = std::min<Index>(Index{1} << 30, static_cast<Index>(backend.info().memory_bytes / 4));
  const Index copies = std::clamp<Index>(enough_extra_rows / x.count, 1, most_copies);
  const Index affordable = std::min(copies, budget / (x.count * centres.count * Index{sizeof(float)}) - 1);
  const bool cached = (centres.sparse || centres.columns > direct_columns) &&
                      affordable >= fewest_cached_copies && points > (1 + affordable) * x.count;
  return {cached ? affordable : copies, cached};
}

}  // namespace

NnTt train_nntt(Context& context, const Lesson& lesson, const RowSet& test, const Selection& selection,
                const FitOptions& options, const TrainingRows* all) {
  const RowSet& x = lesson.x;
  const Targets& y = lesson.y;
  Backend& backend = context.backend();
  SmoothFunction function = fit_function(backend, x, y, selection, options, all);
  const RidgeFit& fit = function.fit;
  Deviations deviations{.function = y.deviation(fit.residuals)};

  announce(options, "finding neighbours");
  Neighbourhood neighbourhood = find_neighbourhood(context, x, x.sparse ? 1 : Sampler::neighbours_wanted);
  deviations.delta = neighbourhood.delta;

  announce(options, "filling the pool");
  Course course = x.sparse ? Course{{.rate = 3e-3, .decay = 0.3}, 3000 * 64}
                           : Course{{.rate = 1e-2, .decay = 0.01}, 9000 * 64};
  course.points = std::max(course.points, std::min<Index>(40 * x.count, 60'000 * 64));
  const PoolPlan plan = plan_pool(backend, x, function.centres, course.length(x.count, options));
  Sampler sampler(x, std::move(neighbourhood), selection.preparation.kind == Preparation::Kind::log_unit,
                  plan.copies, options.split_seed.value_or(options.seed));
  Teacher teacher(backend, sampler, function, plan.cached);
  std::vector<Random> streams = streams_of_runs(options, Random::Use::points);
  course.draw = [&](Index run, Index count, Batches& batches) {
    sampler.stream() = streams[run];
    teacher.draw(count, batches);
    streams[run] = sampler.stream();
  };
  // Outputs weigh alike, as in the loss that this is compared with, whatever their units.
  course.function_deviation = std::sqrt(fit.error) * y.unit();
  course.goal = *course.function_deviation / 4;
  NnTt result{train_runs(context, lesson, course, options)};

  GaussianFunction smooth(backend, function.centres, fit.profile, fit.weights);
  const auto values_at = [&](const RowSet& rows) {
    const std::vector<float> values = smooth.at(function.metric.embed(rows));
    return std::vector<double>(values.begin(), values.end());
  };
  const std::vector<double> values = values_at(x);
  for (const Training& run : result.runs) {
    deviations.network = y.deviation(residuals(context, run.network, x.view(), values));
    result.deviations.push_back(deviations);
  }
  if (test.count > 0) result.test_values = values_at(test);
  result.choice = {fit.profile.gamma,
                   fit.ridge,
                   fit.profile.three_scales,
                   function.metric.kind,
                   function.metric.rounds,
                   function.centres.count,
                   plan.cached};
  result.left_out_residuals = std::move(function.fit.residuals);
  return result;
}

}  // namespace fusefit
