#include "commands.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "fusefit/error.hpp"
#include "fusefit/io/output.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "study/generated.hpp"

namespace fusefit::cli {
namespace {

/// A few whole numbers may be amounts or classes. `auto` takes them as amounts, and says so.
void note_few_integers(io::Dataset& data) {
  constexpr std::size_t few = 30;
  if (data.task != Task::regression || data.y.columns != 1) return;
  std::set<double> distinct;
  for (const double value : data.y.values) {
    distinct.insert(value);
    if (value != std::floor(value) || distinct.size() > few) return;
  }
  if (distinct.size() == 1 || distinct.size() == data.y.values.size()) return;
  data.notes.push_back(
      fmt::format("the target takes only {} whole values; if they are classes, pass --task classification",
                  distinct.size()));
}

/// A data file's name is a slip: a shell pattern, or the hope of getting predictions.
void check_model_output(const Arguments& arguments) {
  io::check_output(arguments.out, arguments.inputs());
  for (const std::string_view ending : {".csv", ".tsv", ".npy", ".arff", ".libsvm", ".svm"}) {
    if (!arguments.out.ends_with(ending)) continue;
    throw Error(ErrorCode::bad_input,
                fmt::format("--out: fit writes a model, as in model.safetensors, and {} is named as data",
                            arguments.out));
  }
}

}  // namespace

FitResult run_fit(const Arguments& arguments) {
  if (!arguments.out.empty()) check_model_output(arguments);
  Job job(arguments);
  ProgressLine line;
  line.show({"reading"});
  io::Dataset data = arguments.demo ? study::sparse_set(arguments.fit.seed)
                                    : io::read_dataset(arguments.data, arguments.read);
  if (data.x.rows < 2)
    throw Error(ErrorCode::bad_input, arguments.data + ": has one row, and a fit needs two or more");
  if (!arguments.read.task) note_few_integers(data);
  job.has_read(data.x, std::move(data.notes));

  FitOptions options = arguments.fit;
  options.task = data.task;
  options.progress = [&](const Progress& progress) { line.show(progress); };
  Fit result = fit(job.context(), data.x.view(), data.y.dense(), options);
  if (result.report.solve) job.computes_in(prediction_precision(job.context(), result.model));
  result.model.feature_names = std::move(data.feature_names);
  result.model.target_names = std::move(data.target_names);
  result.model.class_names = std::move(data.class_names);
  if (!arguments.out.empty()) io::save_model(arguments.out, result.model, data.source);
  return {job.finish(), std::move(result), options.seed};
}

PredictResult run_predict(const Arguments& arguments) {
  const Uncertainty& wanted = arguments.uncertainty;
  if (io::prediction_format(arguments.out) != io::PredictionFormat::csv && wanted.locate) {
    throw Error(ErrorCode::bad_input, "--out: the columns of --interval and --locate need a .csv file");
  }
  io::check_output(arguments.out, arguments.inputs());
  Job job(arguments);
  auto [model, source] = io::load_model(arguments.model_path);
  if (wanted.locate && !model.report) {
    throw Error(
        ErrorCode::bad_input,
        arguments.model_path + ": has no report, which --interval and --locate need; fit with --report");
  }
  job.starts_reading();
  auto [x, notes] = io::read_features(arguments.data, model, source, arguments.read.parse);
  job.has_read(x, std::move(notes));
  job.computes_in(prediction_precision(job.context(), model));
  const std::vector<double> predictions = predict(job.context(), model, x.view());
  Locations locations = model.report ? locate(job.context(), model, x.view()) : Locations{};
  job.has_computed();
  io::write_predictions(
      arguments.out, model, predictions,
      wanted.interval ? conformal_intervals(model, predictions, wanted.coverage) : Intervals{},
      wanted.locate ? locations : Locations{}, job.context().threads());
  return {job.finish(), std::move(model), std::move(locations.reach)};
}

InfoResult run_info(const Arguments& arguments) {
  InfoResult result{devices(), Context(arguments.context).device(), resolved(arguments.context.precision)};
  if (!arguments.model_path.empty()) result.model = io::load_model(arguments.model_path).model;
  return result;
}

}  // namespace fusefit::cli
