#include "model/training.hpp"

#include <algorithm>

#include "common/portable.hpp"
#include "mlp/cohort.hpp"
#include "require.hpp"

namespace fusefit {
namespace {

/// A mean that forgets, over about `memory` steps.
class RunningMean {
 public:
  static constexpr double memory = 100;

  void add(double value) {
    count_ = std::min(count_ + 1, memory);
    mean_ += (value - mean_) / count_;
  }
  double value() const { return mean_; }

 private:
  double mean_ = 0, count_ = 0;
};

template <class T>
Optimiser optimiser_of(const LessonOf<T>& lesson, const CourseOf<T>& course, const FitOptions& options,
                       Index steps) {
  constexpr double sgd_rate = 0.05, sgd_decay = 1e-3, usual_layers = 3;
  Optimiser optimiser = course.optimiser;
  if (options.method == Method::sgd) {
    optimiser = {.rate = sgd_rate, .decay = sgd_decay, .method = Method::sgd};
    // A mean over outputs dilutes the gradient. Only sparse rows are short enough to make that up safely.
    if (lesson.x.sparse && options.loss != Loss::cross_entropy)
      optimiser.rate *= std::min(std::sqrt(lesson.y.outputs), 4.0);
  }
  // The layers' moves add up in the outputs.
  const double layers = options.plain_start ? usual_layers : static_cast<double>(options.hidden.size() + 1);
  optimiser.rate = options.rate.value_or(optimiser.rate * std::min(1.0, usual_layers / layers));
  optimiser.decay = options.decay.value_or(optimiser.decay);
  optimiser.schedule.warmup_steps = options.warmup_steps;
  if (options.schedule) {
    optimiser.schedule = {std::max<Index>(steps - options.warmup_steps, 1), *options.schedule,
                          options.warmup_steps, options.schedule == Schedule::Kind::exponential ? 0.01 : 0};
  }
  return optimiser;
}

/// Epochs follow one another in one stream of points, so only the very last batch can be short. Where calls
/// are cut depends on no run, so that each is trained as it would be alone.
template <class T>
class Trainer {
 public:
  Trainer(Context& context, const LessonOf<T>& lesson, const CourseOf<T>& course, const FitOptions& options)
      : context_(context),
        lesson_(lesson),
        course_(course),
        options_(options),
        points_(course.length(lesson.x.count, options)),
        batch_(std::min(options.batch, points_)),
        steps_(kernels::ceil_div(points_, batch_)),
        call_(kernels::round_up(options.patience ? std::min(points_a_call, lesson.x.count) : points_a_call,
                                batch_)) {}

  std::vector<Training> train_all() {
    const Index values_a_point =
        std::ssize(lesson_.x.values) / lesson_.x.count * (lesson_.x.sparse ? 4 : 1) + lesson_.y.outputs;
    const auto parameters =
        static_cast<Index>(parameter_count(lesson_.x.columns, options_.hidden, lesson_.y.outputs));
    const Index together = std::max<Index>(values_together / std::max(call_ * values_a_point, parameters), 1);
    progress_ = {"training", 0, steps_ * kernels::ceil_div(options_.runs, together), 0,
                 course_.function_deviation};
    for (Index first = 0; first < options_.runs && !progress_.cancel; first += together) {
      progress_.step = first / together * steps_;
      train_group(first, std::min(together, options_.runs - first));
    }
    return std::move(results_);
  }

 private:
  struct Watch {
    RunningMean loss;
    ValidationRecord validation;
  };

  void train_group(Index first, Index runs) {
    std::vector<TrainingState> starts;
    for (Index run = first; run < first + runs; ++run) {
      starts.push_back({start_of_run(lesson_.x.columns, lesson_.y.outputs, options_, run),
                        optimiser_of(lesson_, course_, options_, steps_)});
    }
    Cohort cohort(context_, starts, context_.precision());
    std::vector<Watch> watches(runs);
    results_.resize(first + runs);
    for (Index done = 0; !cohort.slots().empty();) {
      const Index count = std::min(points_ - done, call_);
      draw(cohort.slots(), first, count);
      const MatrixView<const double> losses = cohort.train(
          batches_.inputs.view(), {batches_.targets.data(), batches_.inputs.count, lesson_.y.outputs}, batch_,
          {options_.loss}, MemberRows::own);
      for (Index step = 0; step < losses.rows; ++step)
        follow(cohort.slots(), first, done / batch_ + step, &losses(step, 0), watches);
      const bool ends_epoch =
          (done + count) / lesson_.x.count > done / lesson_.x.count || done + count == points_;
      done += count;
      for (Index slot = losses.columns - 1; slot >= 0; --slot) {
        const Index run = first + cohort.slots()[slot];
        Watch& watch = watches[run - first];
        const bool stale = options_.patience && ends_epoch &&
                           cohort.validate(slot, validation(), {options_.loss}, watch.validation);
        const std::optional<Stop> stop = reason_to_stop(done, stale, watch);
        if (!stop) continue;
        TrainingState state = cohort.retire(slot);
        if (state.diverged_at > 0) fail_diverged(run, state.diverged_at);
        Mlp& best = watch.validation.best;
        results_[run] = {std::move(best.layers.empty() ? state.network : best), state.step, *stop};
      }
    }
  }

  /// One slot's points after another's.
  void draw(std::span<const Index> slots, Index first, Index count) {
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      BatchesOf<T>& drawn = slot == 0 ? batches_ : more_;
      drawn.inputs.clear();
      drawn.targets.clear();
      course_.draw(first + slots[slot], count, drawn);
      if (slot == 0) continue;
      for (Index i = 0; i < count; ++i) batches_.inputs.append(more_.inputs, i);
      batches_.targets.insert(batches_.targets.end(), more_.targets.begin(), more_.targets.end());
    }
  }

  /// Takes in the slots' losses at one step, and shows their mean to the caller.
  void follow(std::span<const Index> slots, Index first, Index step, const double* losses,
              std::vector<Watch>& watches) {
    double sum = 0;
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      if (!std::isfinite(losses[slot])) fail_diverged(first + slots[slot], step + 1);
      watches[slots[slot]].loss.add(losses[slot]);
      sum += watches[slots[slot]].loss.value();
    }
    if (!options_.progress || progress_.cancel) return;
    ++progress_.step;
    progress_.loss = sum / static_cast<double>(slots.size());
    progress_.network_deviation = options_.loss == Loss::squared ? std::sqrt(progress_.loss) * unit_ : NAN;
    Progress shown = progress_;
    options_.progress(shown);
    progress_.cancel = shown.cancel;
  }

  std::optional<Stop> reason_to_stop(Index done, bool stale, const Watch& watch) const {
    if (done == points_) return options_.epochs ? Stop::epochs : Stop::step_cap;
    if (progress_.cancel) return Stop::cancelled;
    if (stale) return Stop::patience;
    if (!options_.epochs && course_.goal && std::sqrt(watch.loss.value()) * unit_ <= *course_.goal) {
      return Stop::deviation;
    }
    return std::nullopt;
  }

  Validation validation() const {
    const BatchesOf<T>& rows = lesson_.validation;
    return {
        rows.inputs.view(), {rows.targets.data(), rows.inputs.count, lesson_.y.outputs}, *options_.patience};
  }

  [[noreturn]] void fail_diverged(Index run, Index step) const {
    fail(ErrorCode::numerical,
         options_.runs > 1 ? "the run of seed " + std::to_string(options_.seed + run) : "training",
         " diverged at step ", step, "; try a lower rate");
  }

  Context& context_;
  const LessonOf<T>& lesson_;
  const CourseOf<T>& course_;
  const FitOptions& options_;
  Index points_, batch_, steps_, call_;
  double unit_ = lesson_.y.unit();
  BatchesOf<T> batches_{lesson_.x.empty_like()}, more_{lesson_.x.empty_like()};
  Progress progress_;
  std::vector<Training> results_;
};

}  // namespace

double parameter_count(Index inputs, std::span<const Index> hidden, Index outputs) {
  double count = 0, before = static_cast<double>(inputs);
  for (const Index given : hidden) {
    const auto width = static_cast<double>(std::max<Index>(given, 0));
    count += (before + 1) * width;
    before = width;
  }
  return count + (before + 1) * static_cast<double>(outputs);
}

Mlp start_of_run(Index inputs, Index outputs, const FitOptions& options, Index run) {
  std::vector<Index> widths = options.hidden;
  widths.insert(widths.begin(), inputs);
  widths.push_back(outputs);
  return random_mlp(
      widths, options.seed + run,
      {.activation = options.activation, .residual = options.residual, .plain_start = options.plain_start});
}

std::vector<Random> streams_of_runs(const FitOptions& options, Random::Use use) {
  std::vector<Random> streams;
  streams.reserve(options.runs);
  for (Index run = 0; run < options.runs; ++run) streams.emplace_back(options.seed + run, use);
  return streams;
}

template <class T>
std::vector<Training> train_runs(Context& context, const LessonOf<T>& lesson, const CourseOf<T>& course,
                                 const FitOptions& options) {
  return Trainer<T>(context, lesson, course, options).train_all();
}

template <class T>
std::vector<Training> train_on_data(Context& context, const LessonOf<T>& lesson, const FitOptions& options) {
  constexpr Index epochs = 100, fewest_steps = 500, most_steps = 60'000;
  const RowSetOf<T>& x = lesson.x;
  const Targets& y = lesson.y;
  std::vector<Random> streams = streams_of_runs(options, Random::Use::order);
  std::vector<std::vector<Index>> orders(options.runs);
  const auto draw = [&](Index run, Index count, BatchesOf<T>& batches) {
    std::vector<Index>& order = orders[run];
    for (Index i = 0; i < count; ++i) {
      if (order.empty()) order = streams[run].permutation(x.count);
      const auto target = y.values.begin() + order.back() * y.outputs;
      batches.inputs.append(x, order.back());
      batches.targets.insert(batches.targets.end(), target, target + y.outputs);
      order.pop_back();
    }
  };
  const Index points = std::clamp(epochs * x.count, fewest_steps * 64, std::max(most_steps * 64, x.count));
  const Optimiser optimiser{.rate = x.sparse ? 3e-3 : 1e-2, .decay = 0.3};
  return train_runs<T>(context, lesson, {optimiser, points, draw}, options);
}

template std::vector<Training> train_runs(Context&, const LessonOf<float>&, const CourseOf<float>&,
                                          const FitOptions&);
template std::vector<Training> train_runs(Context&, const LessonOf<double>&, const CourseOf<double>&,
                                          const FitOptions&);
template std::vector<Training> train_on_data(Context&, const LessonOf<float>&, const FitOptions&);
template std::vector<Training> train_on_data(Context&, const LessonOf<double>&, const FitOptions&);

std::vector<double> residuals(Context& context, const Mlp& network, const Table& x,
                              std::span<const double> wanted) {
  DeviceMlp resident(context, network);
  resident.set_precision(fits_f32(network) ? Precision::f32 : Precision::f64);
  std::vector<double> differences(wanted.size());
  forward(context, resident, x, {differences.data(), row_count(x), network.layers.back().outputs});
  std::transform(wanted.begin(), wanted.end(), differences.begin(), differences.begin(), std::minus<>());
  return differences;
}

void announce(const FitOptions& options, std::string_view phase) {
  Progress progress{phase};
  if (options.progress) options.progress(progress);
  if (progress.cancel) fail(ErrorCode::cancelled, "the fit was cancelled while ", phase);
}

}  // namespace fusefit
