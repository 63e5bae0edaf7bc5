#include <csv.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "bytes.hpp"
#include "fusefit/io/output.hpp"
#include "fusefit/io/printable.hpp"
#include "in_order.hpp"
#include "npy.hpp"
#include "numbers.hpp"
#include "output_file.hpp"

namespace fusefit::io {
namespace {

using Rows = MatrixView<const double>;

Index likeliest(const Rows& rows, Index i) {
  return std::max_element(&rows(i, 0), &rows(i, 0) + rows.columns) - &rows(i, 0);
}

/// A model made through the library may have no class names; its classes are then their numbers.
std::vector<std::string> class_names(const Model& model) {
  std::vector<std::string> names = model.class_names;
  while (names.size() < model.output_scale.size()) names.push_back(std::to_string(names.size()));
  return names;
}

/// One CSV field that a spreadsheet shows as it is. An apostrophe keeps it from being run as a formula.
std::string csv_field(std::string text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula =
      first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string::npos;
  if (formula && !parse_number(text)) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\t\r\n\"") == std::string::npos) return text;
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), 0);
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

std::vector<std::string> output_names(const Model& model) {
  if (model.task == Task::classification) return class_names(model);
  std::vector<std::string> names = model.target_names;
  names.resize(model.output_scale.size());
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (names[j].empty()) names[j] = names.size() == 1 ? "prediction" : fmt::format("prediction_{}", j + 1);
  }
  return names;
}

std::vector<std::string> csv_header(const Model& model, const Intervals& intervals,
                                    const Locations& locations) {
  const bool classes = model.task == Task::classification;
  std::vector<std::string> header(classes ? 1 : 0, "class");
  const auto add = [&](std::string_view before, std::string_view after) {
    for (const std::string& name : output_names(model))
      header.push_back(csv_field(fmt::format("{}{}{}", before, name, after)));
  };
  add(classes ? "p_" : "", "");
  if (!intervals.in_set.empty()) add("in_", "");
  if (!intervals.lower.empty()) add("", "_lower");
  if (!intervals.upper.empty()) add("", "_upper");
  if (!locations.reach.empty()) header.emplace_back("far");
  if (!locations.distances.empty()) header.emplace_back("nearest_distance");
  if (!locations.bounds.empty()) header.emplace_back("error_bound");
  return header;
}

/// Adds a row of a row-major matrix of `rows` rows, each number with the fewest digits that keep all its bits
/// and with a comma after it.
template <class Values>
void add_fields(std::string& text, const Values& values, Index rows, Index row) {
  constexpr Index longest_field = 32;
  const Index width = std::ssize(values) / rows;
  const std::size_t before = text.size();
  text.resize(before + width * longest_field);
  char* end = &text[before];
  for (Index k = row * width; k < (row + 1) * width; ++k) {
    end = fmt::format_to(end, FMT_COMPILE("{}"), values[k]);
    *end++ = ',';
  }
  text.resize(end - text.data());
}

void append_csv(Draft& draft, bool with_header, const Model& model, const Rows& rows,
                const Intervals& intervals, const Locations& locations, int threads) {
  constexpr std::string_view is_far[] = {"no,", "yes,", "unknown,"};
  std::vector<std::string> labels;
  if (model.task == Task::classification) labels = class_names(model);
  for (std::string& label : labels) label = csv_field(label) + ',';
  const std::vector<std::string> header = csv_header(model, intervals, locations);
  const Index block_rows = 1 + 8192 / std::ssize(header);
  const auto format = [&](Index block, std::string& text) {
    text.clear();
    for (Index i = block * block_rows; i < std::min((block + 1) * block_rows, rows.rows); ++i) {
      const auto add = [&](const auto&... values) {
        ((values.empty() ? void() : add_fields(text, values, rows.rows, i)), ...);
      };
      if (!labels.empty()) text += labels[likeliest(rows, i)];
      add(std::span(rows.data, rows.rows * rows.columns), intervals.in_set, intervals.lower, intervals.upper);
      if (!locations.reach.empty()) text += is_far[static_cast<int>(locations.reach.at(i))];
      add(locations.distances, locations.bounds);
      text.back() = '\n';
    }
  };
  if (with_header) draft.append(fmt::format("{}\n", fmt::join(header, ",")));
  run_in_order<std::string>(threads, (rows.rows + block_rows - 1) / block_rows, format,
                            [&](Index, const std::string& text) { draft.append(text); });
}

/// One element of a NumPy type for each class.
struct Labels {
  std::string type, elements;

  std::string of(const Rows& rows) const {
    const std::size_t size = elements.size() / rows.columns;
    std::string chosen;
    chosen.reserve(rows.rows * size);
    for (Index i = 0; i < rows.rows; ++i) chosen.append(elements, likeliest(rows, i) * size, size);
    return chosen;
  }
};

/// The labels take the type that NumPy would give the user's own: integers, reals or strings.
Labels npy_labels(const Model& model) {
  std::vector<Index> integers;
  std::vector<double> reals;
  std::vector<std::u32string> strings;
  std::size_t longest = 1;
  for (const std::string& name : class_names(model)) {
    if (const auto integer = parse_integer(name); integer && std::to_string(*integer) == name)
      integers.push_back(*integer);
    if (const auto real = parse_number(name); real && !is_code(name)) reals.push_back(*real);
    longest = std::max(longest, strings.emplace_back(from_utf8(printable(name))).size());
  }
  if (integers.size() == strings.size()) return {"<i8", std::string(bytes_of(integers))};
  if (reals.size() == strings.size()) return {"<f8", std::string(bytes_of(reals))};
  std::u32string padded;
  for (const std::u32string& string : strings) padded.append(string).append(longest - string.size(), 0);
  return {fmt::format("<U{}", longest), std::string(bytes_of(padded))};
}

}  // namespace

PredictionFormat prediction_format(const std::string& path) {
  if (lower(path).ends_with(".npy")) return PredictionFormat::npy;
  if (lower(path).ends_with(".csv")) return PredictionFormat::csv;
  refuse("{}: predictions are written to a name that ends in .npy or .csv", path);
}

struct PredictionWriter::State {
  const Model& model;
  PredictionFormat format;
  Draft draft;
  Index rows_left;
  int threads;
  std::optional<Labels> labels = {};
  bool started = false;
};

PredictionWriter::PredictionWriter(const std::string& path, const Model& model, Index rows, int threads)
    : state_(new State{model, prediction_format(path), Draft(path), rows, threads}) {
  if (model.output_scale.empty()) refuse("model: it has no outputs");
  if (state_->format == PredictionFormat::csv) return;
  if (model.task == Task::classification) state_->labels = npy_labels(model);
  state_->draft.append(state_->labels ? npy_header(state_->labels->type, rows, 1)
                                      : npy_header("<f8", rows, std::ssize(model.output_scale)));
}

PredictionWriter::~PredictionWriter() = default;

void PredictionWriter::append(std::span<const double> predictions, const Intervals& intervals,
                              const Locations& locations) {
  State& state = *state_;
  const Index outputs = std::ssize(state.model.output_scale);
  const Rows rows{predictions.data(), std::ssize(predictions) / outputs, outputs};
  if (std::ssize(predictions) % outputs != 0)
    refuse("predictions: {} values are not rows of {}", predictions.size(), outputs);
  state.rows_left -= rows.rows;
  if (state.format == PredictionFormat::csv) {
    append_csv(state.draft, !std::exchange(state.started, true), state.model, rows, intervals, locations,
               state.threads);
  } else if (state.labels) {
    state.draft.append(state.labels->of(rows));
  } else {
    state.draft.append(bytes_of(predictions));
  }
}

void PredictionWriter::finish() {
  if (state_->rows_left != 0) refuse("predictions: their rows are not as many as were promised");
  state_->draft.commit();
}

void write_predictions(const std::string& path, const Model& model, std::span<const double> predictions,
                       const Intervals& intervals, const Locations& locations, int threads) {
  PredictionWriter writer(
      path, model, std::ssize(predictions) / std::max<Index>(std::ssize(model.output_scale), 1), threads);
  writer.append(predictions, intervals, locations);
  writer.finish();
}

}  // namespace fusefit::io
