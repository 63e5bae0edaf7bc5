#include <nanobind/stl/tuple.h>

#include "calls.hpp"
#include "fusefit/io/points.hpp"
#include "fusefit/predictor.hpp"

namespace fusefit::python {
namespace {

using Doubles = std::vector<double>;
using Flags = std::vector<std::uint8_t>;
using Names = nb::typed<nb::list, nb::str>;
using io::SavedModel;

Names names_of(const std::vector<std::string>& texts) {
  Names names;
  for (const std::string& text : texts)
    names.append(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape"));
  return names;
}

std::pair<SavedModel, FitReport> run_fit(Context& context, Argument x, Argument y, Argument given,
                                         Argument progress) {
  Views views;
  const Table points = views.table(x, "x");
  const auto targets = views.doubles(y, "y");
  auto options = read<FitOptions>(given, "fit");
  options.progress = watcher<Progress>(progress);
  Fit found = unlocked([&] { return fit(context, points, targets, options); });
  return {SavedModel{std::move(found.model)}, std::move(found.report)};
}

/// `function` takes points, and returns their values in f64. It gets a copy, which it may keep or change.
std::pair<SavedModel, SurrogateReport> run_surrogate(Context& context, Argument rows, Argument box,
                                                     Argument function, Index outputs, Argument given,
                                                     Argument progress) {
  Views views;
  const Domain domain = box.is_none() ? Domain(views.table(rows, "rows")) : read<BoxDomain>(box, "box");
  auto options = read<SurrogateOptions>(given, "fit_surrogate");
  options.progress = watcher<Progress>(progress);
  const auto call = [&](MatrixView<const double> points, MatrixView<double> values) {
    const nb::gil_scoped_acquire acquire;
    const nb::object batch = nb::cast(Doubles(points.data, points.data + points.rows * points.columns));
    const auto found =
        read<Doubles>(function(batch.attr("reshape")(points.rows, points.columns)), "function");
    std::copy_n(found.begin(), std::min<Index>(std::ssize(found), values.rows * values.columns), values.data);
  };
  Surrogate found = unlocked([&] { return fit_surrogate(context, call, outputs, domain, options); });
  return {SavedModel{std::move(found.model)}, std::move(found.report)};
}

void set_names(SavedModel& saved, Argument features, Argument targets, Argument classes, Argument source) {
  read(features, saved.model.feature_names, "feature_names");
  read(targets, saved.model.target_names, "target_names");
  read(classes, saved.model.class_names, "class_names");
  if (!source.is_none()) saved.source = nb::cast<const io::Dataset&>(source).source;
}

Predictor open_predictor(Context& context, const SavedModel& saved) {
  return unlocked([&] { return Predictor(context, saved.model); });
}

/// Without `jacobians`, it only predicts.
void run_predictor(Predictor& predictor, Argument x, Argument out, Argument out_jacobians) {
  Views views;
  const Points points = views.points(x, "x");
  const OutputView values = views.output(out, "out"), jacobians = views.output(out_jacobians, "jacobians");
  unlocked([&, plain = out_jacobians.is_none()] {
    plain ? predictor.predict(points, values) : predictor.jacobian(points, jacobians, values);
  });
}

Scores run_score(Argument task, Argument predictions, Argument y) {
  Views views;
  return unlocked([kind = read<Task>(task, "task"), predicted = views.doubles(predictions, "predictions"),
                   targets = views.doubles(y, "y")] { return score(kind, predicted, targets); });
}

std::tuple<Doubles, Doubles, Flags> find_intervals(const SavedModel& saved, Argument predictions,
                                                   Argument coverage) {
  Intervals found = conformal_intervals(saved.model, read<Doubles>(predictions, "predictions"),
                                        read<std::optional<double>>(coverage, "coverage"));
  return {std::move(found.lower), std::move(found.upper), std::move(found.in_set)};
}

std::tuple<Flags, Doubles, Doubles> find_locations(Context& context, Argument x, const SavedModel& saved) {
  Views views;
  Locations found =
      unlocked([&, points = views.table(x, "x")] { return locate(context, saved.model, points); });
  Flags reach;
  for (const Reach entry : found.reach) reach.push_back(static_cast<std::uint8_t>(entry));
  return {std::move(reach), std::move(found.distances), std::move(found.bounds)};
}

SavedModel with_report(Context& context, Argument x, Argument y, SavedModel saved, Argument held_out,
                       Argument given) {
  Views views;
  const Table points = views.table(x, "x");
  const auto targets = views.doubles(y, "y");
  const auto rows = read<std::vector<Index>>(held_out, "held_out");
  const auto options = read<ReportOptions>(given, "report");
  saved.model.report =
      unlocked([&] { return deviation_report(context, saved.model, points, targets, rows, options); });
  return saved;
}

/// `subject` is a model or a network.
LipschitzBracket find_bracket(Context& context, Argument points, Argument subject, Argument given) {
  Views views;
  auto options = read<BracketOptions>(given, "lipschitz");
  if (!points.is_none()) options.points = views.table(points, "points");
  if (nb::isinstance<SavedModel>(subject)) {
    const Model& model = nb::cast<const SavedModel&>(subject).model;
    return unlocked([&] { return lipschitz(context, model, options); });
  }
  const auto network = read<Mlp>(subject, "network");
  return unlocked([&] { return lipschitz(context, network, options); });
}

void write_model(Argument path, const SavedModel& saved) {
  unlocked([&, file = read<std::string>(path, "path")] { io::save_model(file, saved.model, saved.source); });
}

SavedModel read_model(Argument path) {
  return unlocked([file = read<std::string>(path, "path")] { return io::load_model(file); });
}

nb::bytes to_bytes(const SavedModel& saved) {
  const std::string bytes = unlocked([&] { return io::model_to_bytes(saved.model, saved.source); });
  return nb::bytes(bytes.data(), bytes.size());
}

SavedModel from_bytes(const nb::bytes& bytes) { return io::model_from_bytes({bytes.c_str(), bytes.size()}); }

io::Dataset read_data(Argument path, Argument given) {
  const auto options = read<io::ReadOptions>(given, "read_dataset");
  return unlocked([&, file = read<std::string>(path, "path")] { return io::read_dataset(file, options); });
}

std::pair<io::Matrix, Names> read_inputs(Argument path, const SavedModel& saved, Argument given) {
  const auto options = read<io::ParseOptions>(given, "read_features");
  io::Features found = unlocked([&, file = read<std::string>(path, "path")] {
    return io::read_features(file, saved.model, saved.source, options);
  });
  return {std::move(found.x), names_of(found.notes)};
}

std::pair<std::vector<io::Matrix>, Names> read_sets(Argument paths, Argument ignore, Argument given) {
  const auto files = read<std::vector<std::string>>(paths, "paths");
  const auto options = read<io::ParseOptions>(given, "read_points");
  const auto ignored = read<std::vector<std::string>>(ignore, "ignore");
  io::PointFiles found = unlocked([&] { return io::read_points(files, options, ignored); });
  return {std::move(found.sets), names_of(found.notes)};
}

/// NumPy arrays on the matrix's own memory: one, or the values, indices and offsets of CSR.
std::vector<nb::ndarray<nb::numpy, nb::ro>> arrays_of(const io::Matrix& matrix) {
  const Points points(matrix.view());
  const InputView& view = points.values;
  const nb::object owner = nb::find(matrix);
  const auto type = view.element == Element::f64 ? nb::dtype<double>() : nb::dtype<float>();
  const auto rows = static_cast<std::size_t>(view.rows), columns = static_cast<std::size_t>(view.columns);
  using Array = nb::ndarray<nb::numpy, nb::ro>;
  if (!points.sparse)
    return {Array(view.data, {rows, columns}, owner, {view.row_stride, view.column_stride}, type)};
  const auto entries = static_cast<std::size_t>(points.offsets[rows]);
  return {Array(view.data, {entries}, owner, {}, type),
          Array(points.indices, {entries}, owner, {}, nb::dtype<std::int32_t>()),
          Array(points.offsets, {rows + 1}, owner, {}, nb::dtype<Index>())};
}

template <auto field>
auto of_model(const SavedModel& saved) {
  return saved.model.*field;
}

template <auto field>
Names model_names(const SavedModel& saved) {
  return names_of(saved.model.*field);
}

template <auto field>
Names dataset_names(const io::Dataset& data) {
  return names_of(data.*field);
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<SavedModel>(module, "Model")
      .def_prop_ro("kind", of_model<&Model::kind>)
      .def_prop_ro("task", of_model<&Model::task>)
      .def_prop_ro("preparation", of_model<&Model::preparation>)
      .def_prop_ro("network", of_model<&Model::network>)
      .def_prop_ro("features", of_model<&Model::features>)
      .def_prop_ro("output_offset", of_model<&Model::output_offset>)
      .def_prop_ro("output_scale", of_model<&Model::output_scale>)
      .def_prop_ro("deviations", of_model<&Model::deviations>)
      .def_prop_ro("report", of_model<&Model::report>)
      .def_prop_ro("feature_names", model_names<&Model::feature_names>)
      .def_prop_ro("target_names", model_names<&Model::target_names>)
      .def_prop_ro("class_names", model_names<&Model::class_names>)
      .def_prop_ro("error_bound", [](const SavedModel& saved) {
        return saved.model.report ? std::optional(saved.model.report->bound()) : std::nullopt;
      });
  nb::class_<Predictor>(module, "Predictor");  // NOLINT(bugprone-unused-raii)
  nb::class_<io::Matrix>(module, "Matrix")
      .def_ro("rows", &io::Matrix::rows)
      .def_ro("columns", &io::Matrix::columns)
      .def_prop_ro("mapped", [](const io::Matrix& matrix) { return matrix.mapped != nullptr; })
      .def("arrays", arrays_of);
  nb::class_<io::Dataset>(module, "Dataset")
      .def_ro("x", &io::Dataset::x)
      .def_ro("y", &io::Dataset::y)
      .def_prop_ro("task", [](const io::Dataset& data) { return data.task; })
      .def_prop_ro("feature_names", dataset_names<&io::Dataset::feature_names>)
      .def_prop_ro("target_names", dataset_names<&io::Dataset::target_names>)
      .def_prop_ro("class_names", dataset_names<&io::Dataset::class_names>)
      .def_prop_ro("notes", dataset_names<&io::Dataset::notes>);

  define(module, "fit", run_fit);
  define(module, "fit_surrogate", run_surrogate);
  define(module, "set_names", set_names);
  define(module, "open_predictor", open_predictor, nb::keep_alive<0, 1>());
  define(module, "predict", run_predictor);
  define(module, "score", run_score);
  define(module, "conformal_intervals", find_intervals);
  define(module, "locate", find_locations);
  define(module, "with_report", with_report);
  define(module, "bracket", find_bracket);
  define(module, "save_model", write_model);
  define(module, "load_model", read_model);
  define(module, "model_to_bytes", to_bytes);
  define(module, "model_from_bytes", from_bytes);
  define(module, "read_dataset", read_data);
  define(module, "read_features", read_inputs);
  define(module, "read_points", read_sets);
}

}  // namespace fusefit::python
