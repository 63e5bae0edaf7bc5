#include "commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "fusefit/error.hpp"
#include "fusefit/io/output.hpp"
#include "fusefit/predictor.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "study/generated.hpp"

namespace fusefit::cli {
namespace {

/// A .npy file of this many numbers stays on the disk. `predict` maps a smaller one, which is cheaper than
/// the f64 copy that `fit` makes.
constexpr Index stored_for_fit = Index{1} << 22, stored_for_predict = Index{1} << 24;

/// Calls use(rows) on all of x: at once, or for a stored table a bounded run at a time.
template <class Use>
void for_each_run(const io::Matrix& x, Index outputs, const Use& use) {
  if (!x.stored) return use(x.view());
  const Index run = std::max<Index>((Index{1} << 20) / std::max(x.columns, outputs), 256);
  std::vector<double> values;
  for (Index first = 0; first < x.rows; first += run) {
    const Index count = std::min(run, x.rows - first);
    values.resize(count * x.columns);
    for (Index i = 0; i < count; ++i) std::ranges::copy(x.stored->row(first + i), &values[i * x.columns]);
    try {
      use(MatrixView<const double>{values.data(), count, x.columns});
    } catch (const Error& error) {
      if (first == 0 || error.code() == ErrorCode::system) throw;
      throw Error(error.code(), fmt::format("counting from row {}: {}", first, error.what()));
    }
  }
}

/// A few whole numbers may be amounts or classes. `auto` takes them as amounts, and says so.
void note_few_integers(io::Dataset& data) {
  constexpr std::size_t few = 30;
  if (data.task != Task::regression || data.y.columns != 1) return;
  std::set<double> distinct;
  const AnyTable y = data.y.table();
  for (Index i = 0; i < y.rows; ++i) {
    const double value = y(i, 0);
    distinct.insert(value);
    if (value != std::floor(value) || distinct.size() > few) return;
  }
  if (distinct.size() == 1 || std::ssize(distinct) == y.rows) return;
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
  io::ReadOptions read = arguments.read;
  read.parse.stored_values = stored_for_fit;
  io::Dataset data =
      arguments.demo ? study::sparse_set(arguments.fit.seed) : io::read_dataset(arguments.data, read);
  if (data.x.rows < 2)
    throw Error(ErrorCode::bad_input, arguments.data + ": has one row, and a fit needs two or more");
  if (!arguments.read.task) note_few_integers(data);
  job.has_read(data.x, std::move(data.notes));

  FitOptions options = arguments.fit;
  options.task = data.task;
  options.progress = [&](const Progress& progress) { line.show(progress); };
  Fit result = fit(job.context(), data.x.table(), data.y.table(), options);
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
  io::ParseOptions parse = arguments.read.parse;
  parse.stored_values = stored_for_predict;
  auto [x, notes] = io::read_features(arguments.data, model, source, parse);
  job.has_read(x, std::move(notes));
  job.computes_in(prediction_precision(job.context(), model));
  Predictor predictor(job.context(), model);
  io::PredictionWriter writer(arguments.out, model, x.rows, job.context().threads());
  std::vector<double> predictions;
  Index far_rows = 0;
  for_each_run(x, predictor.outputs(), [&](const Table& rows) {
    predictions.resize(row_count(rows) * predictor.outputs());
    predictor.predict(rows, {predictions.data(), row_count(rows), predictor.outputs()});
    const Locations locations = model.report ? locate(job.context(), model, rows) : Locations{};
    far_rows += std::ranges::count(locations.reach, Reach::far);
    const Intervals intervals =
        wanted.interval ? conformal_intervals(model, predictions, wanted.coverage) : Intervals{};
    job.writes([&] { writer.append(predictions, intervals, wanted.locate ? locations : Locations{}); });
  });
  job.writes([&] { writer.finish(); });
  return {job.finish(), std::move(model), far_rows};
}

InfoResult run_info(const Arguments& arguments) {
  InfoResult result{devices(), Context(arguments.context).device(), resolved(arguments.context.precision)};
  if (!arguments.model_path.empty()) result.model = io::load_model(arguments.model_path).model;
  return result;
}

}  // namespace fusefit::cli
