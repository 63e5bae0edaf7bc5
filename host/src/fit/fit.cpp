#include "fusefit/fit.hpp"

#include "bounds/report.hpp"
#include "data/any_table.hpp"
#include "data/moments.hpp"
#include "data/preparation.hpp"
#include "data/split.hpp"
#include "fit/feature_model.hpp"
#include "fit/memory.hpp"
#include "fit/options.hpp"
#include "fusefit/barron.hpp"
#include "model/form.hpp"
#include "model/outputs.hpp"
#include "model/predict.hpp"
#include "model/scores.hpp"
#include "model/training.hpp"
#include "nntt/nntt.hpp"
#include "nntt/selection.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

/// Class scores become logits by the sharpness that suits the residuals; values get their units back.
void set_output_units(Model& model, const Targets& targets, std::span<const double> residuals) {
  model.output_offset = targets.offset;
  model.output_scale = targets.scale;
  if (model.task != Task::classification) return;
  const double beta = fit_sharpness(targets, residuals);
  for (double& offset : model.output_offset) offset *= beta;
  for (double& scale : model.output_scale) scale *= beta;
}

/// How many of the training rows go to early stopping.
Index validation_count(Index rows, const FitOptions& options) {
  if (!options.patience) return 0;
  const Index count = std::max<Index>(std::llround(options.validation * static_cast<double>(rows)), 1);
  require(rows - count >= 2, "validation: ", options.validation, " leaves fewer than 2 training rows");
  return count;
}

/// What every kind of model is fitted to and scored on.
struct Job {
  Context& context;
  const AnyTable& x;
  const AnyTable& y;
  FitOptions options;
  Split split;
  std::vector<Index> validation_rows;
  Index classes;
  Targets targets;  ///< of the training rows

  template <class T>
  LessonOf<T> lesson(const Preparation& preparation, const RowSetOf<T>& rows, const Targets& wanted) const {
    const std::vector<double> values = encode_like(wanted, y, validation_rows, classes).values;
    return {rows, wanted, {prepare<T>(preparation, x, validation_rows), {values.begin(), values.end()}}};
  }

  TrainingRows all_rows(const Preparation& preparation) const {
    return {x, y, split.all_train, preparation, targets, classes};
  }
  /// Whether the split lists only a sample of the training rows.
  bool is_sampled() const { return std::ssize(split.train) < split.all_train.size(); }

  /// Scores a run's model. The first one becomes the fit's.
  void add_run(const Model& model, Index steps, Stop stop, Fit& fit) const {
    if (fit.report.runs.empty()) fit.model = model;
    RunReport run{.seed = options.seed + fit.report.runs.size(),
                  .steps = steps,
                  .stop = stop,
                  .deviations = model.deviations};
    run.train = is_sampled()
                    ? streamed_scores(context, model, x, y, split.all_train)
                    : score(options.task, predict_rows(context, model, x, split.train), y, split.train);
    if (!split.test.empty()) {
      run.test_predictions = predict_rows(context, model, x, split.test);
      run.test = std::ssize(split.test) < split.all_test.size()
                     ? streamed_scores(context, model, x, y, split.all_test)
                     : score(options.task, run.test_predictions, y, split.test);
    }
    fit.report.runs.push_back(std::move(run));
  }
};

/// Chooses the preparation, and from it the width if that is left open.
Selection select(Job& job) {
  FitOptions& options = job.options;
  const Index columns = job.x.columns;
  const bool solved = has_features(options.model);
  // A network that cannot be made is refused before any work is spent.
  if (!solved && !options.auto_width) start_of_run(columns, job.targets.outputs, options, 0);
  announce(options, "choosing the preparation");
  // A solved model's ridge is its read-out's, and not that of the function which chooses.
  const SelectionOptions choosing{
      options.preparation, solved ? std::nullopt : options.ridge,
      options.model == ModelKind::nntt || has_gaussian_features(options) || options.auto_width};
  Selection selection =
      select_preparation(job.context.backend(), job.x, job.split.train, job.targets, choosing);
  if (std::exchange(options.auto_width, false)) {
    const Index width = barron_width(std::fmax(selection.barron_constant, 1e-9), columns, job.targets.rows());
    options.hidden = {std::clamp<Index>(width, 8, 512)};
  }
  return selection;
}

void fit_nntt(const Job& job, const Selection& selection, Fit& fit) {
  Model model{job.options.model, job.options.task, selection.preparation};
  const RowSet rows = prepare(model.preparation, job.x, job.split.train);
  const TrainingRows all = job.all_rows(model.preparation);
  NnTt result = train_nntt(job.context, job.lesson(model.preparation, rows, job.targets),
                           prepare(model.preparation, job.x, job.split.test), selection, job.options,
                           job.is_sampled() ? &all : nullptr);
  set_output_units(model, job.targets, result.left_out_residuals);
  for (std::size_t k = 0; k < result.runs.size(); ++k) {
    model.network = std::move(result.runs[k].network);
    model.deviations = result.deviations[k];
    job.add_run(model, result.runs[k].steps, result.runs[k].stop, fit);
  }
  outputs_to_predictions(model, job.split.test, result.test_values);
  fit.report.function = result.choice;
  fit.report.function_test_predictions = std::move(result.test_values);
}

template <class T>
void fit_mlp(const Job& job, const Selection& selection, Fit& fit) {
  Model model{job.options.model, job.options.task, selection.preparation};
  const RowSetOf<T> rows = prepare<T>(model.preparation, job.x, job.split.train);
  // Cross-entropy takes plain one-hot rows, and makes logits of the outputs itself.
  const bool logits = job.options.loss == Loss::cross_entropy;
  const Targets targets = logits ? plain_targets(job.y, job.split.train, job.classes) : job.targets;
  model.output_offset = targets.offset;
  model.output_scale = targets.scale;
  for (Training& run :
       train_on_data(job.context, job.lesson(model.preparation, rows, targets), job.options)) {
    if (!logits)
      set_output_units(model, targets, residuals(job.context, run.network, rows.view(), targets.values));
    model.network = std::move(run.network);
    job.add_run(model, run.steps, run.stop, fit);
  }
}

void fit_feature_model(const Job& job, const Selection& selection, Fit& fit) {
  for (Index run = 0; run < job.options.runs; ++run) {
    announce(job.options, "solving for the read-out");
    FeatureFit found = fit_features(job.context, job.all_rows(selection.preparation), job.split.train,
                                    selection, job.options, job.options.seed + run);
    Model model{job.options.model, job.options.task, selection.preparation, std::move(found.network)};
    model.features = std::move(found.features);
    set_output_units(model, job.targets, found.residuals);
    if (run == 0) fit.report.solve = std::move(found.report);
    job.add_run(model, 0, Stop::step_cap, fit);
  }
}

/// All models but mlp read every training row only in ridge solves, which stream. For their choices, and for
/// the points that NN-Tt draws, a sample serves.
Split split_for(const AnyTable& x, const AnyTable& y, Index classes, const FitOptions& options) {
  // The samples are held as dense rows, so those of a wide table that is not in memory are shorter.
  const Index most = x.stored != nullptr ? std::max<Index>((Index{1} << 25) / x.columns, 8192) : x.rows;
  const ListLimits limits = options.model == ModelKind::mlp
                                ? ListLimits{}
                                : ListLimits{std::min(Index{1} << 16, most), std::min(Index{1} << 18, most)};
  return split_rows(y, classes, options.holdout, options.split_seed.value_or(options.seed), limits);
}

void summarise_runs(FitReport& report) {
  std::vector<Scores> train, test;
  for (const RunReport& run : report.runs) {
    train.push_back(run.train);
    if (run.test) test.push_back(*run.test);
  }
  report.train = mean_scores(train);
  if (!test.empty()) report.test = mean_scores(test);
  report.steps = report.runs.front().steps;
  report.stop = report.runs.front().stop;
}

}  // namespace

Fit fit(Context& context, const Table& x, MatrixView<const double> y, const FitOptions& options) {
  return fit(context, AnyTable(x), AnyTable(y), options);
}

Fit fit(Context& context, const AnyTable& x, const AnyTable& y, const FitOptions& options) {
  const kernels::TraceRange range("fusefit::fit");
  check_feature_options(context.backend(), options);
  check_options(options);
  check_data(x, y, options);
  const Index classes = options.task == Task::classification ? count_classes(y) : 0;
  Split split = split_for(x, y, classes, options);
  require(split.train.size() >= 2, "holdout: ", options.holdout, " leaves fewer than 2 training rows");
  const std::vector<Index> validation_rows =
      settle_training_rows(split, validation_count(std::ssize(split.train), options),
                           classes == 0 ? std::vector{x, y} : std::vector{x});
  const auto size_with = [&, train = std::ssize(split.train),
                          test = std::ssize(split.test)](const std::optional<Preparation>& preparation) {
    return FitSize{train, test, x.columns, classes > 0 ? classes : y.columns,
                   preparation && preparation->kind == Preparation::Kind::standardise};
  };
  check_fit_memory(context, size_with(options.preparation), options);
  Targets targets = encode_targets(y, split.train, classes);
  Job job{context, x, y, options, std::move(split), validation_rows, classes, std::move(targets)};
  const Selection selection = select(job);
  check_fit_memory(context, size_with(selection.preparation), job.options);

  Fit result{.report = {.sparsity = hoyer_sparsity(x), .test_rows = job.split.test}};
  (has_features(options.model)             ? fit_feature_model
   : options.model == ModelKind::nntt      ? fit_nntt
   : context.precision() == Precision::f64 ? fit_mlp<double>
                                           : fit_mlp<float>)(job, selection, result);
  summarise_runs(result.report);
  if ((options.report || options.model == ModelKind::nntt) && result.report.stop != Stop::cancelled) {
    result.model.report = bounds::report_on(context, result.model, x, y,
                                            {job.split.train, job.split.test, job.split.all_train.size()},
                                            options.report.value_or(ReportOptions{}));
  }
  return result;
}

}  // namespace fusefit
