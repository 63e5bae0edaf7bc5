// Gives each column of a training file its role: feature, target or left out.
#include <algorithm>

#include "targets.hpp"

namespace fusefit::io {
namespace {

void read_libsvm_dataset(Sheet& sheet, const ReadOptions& options, Dataset& data) {
  const std::string& path = sheet.path;
  if (!options.targets.empty() || !options.ignore.empty()) {
    refuse("{}: is a LIBSVM file, which has no columns for --target or --ignore to choose from", path);
  }
  if (!options.labels.empty()) {
    read_label_file(options, sheet, data);
    if (!sheet.labels.empty())
      data.notes.push_back(fmt::format("{}: --labels replaces the file's own labels", path));
  } else if (!sheet.labels.empty()) {
    read_targets(take_labels(sheet), {0}, options.task, data);
  } else {
    refuse("{}: its rows have no label before the index:value pairs; give the labels with --labels FILE",
           path);
  }
  const int base = index_base_of(sheet, options.parse.index_base);
  const Index columns = sheet.cells.columns - base;
  if (columns <= 0) refuse("{}: has no index:value pairs", path);
  data.source.index_base = base;
  data.x = slice_columns(std::move(sheet.cells), base, columns);
}

bool counts_rows(const Sheet& sheet, Index column) {
  const AnyTable cells = sheet.cells.table();
  if (!sheet.cells.sparse() && cells(1, column) != cells(0, column) + 1) return false;
  const auto value = column_reader(sheet, column);
  double last = value(0);
  for (Index i = 1; i < cells.rows; ++i) {
    if (value(i) != ++last) return false;
  }
  return true;
}

/// A first or "id" column that counts the rows may be a time step, so it stays; but it leaks a sorted target.
void note_row_numbers(const Sheet& sheet, const Columns& features, Notes& notes) {
  constexpr Index fewest_rows = 5;
  if (features.size() < 2 || sheet.cells.rows < fewest_rows) return;
  for (const Index j : features) {
    const std::string& name = sheet.columns[j].name;
    const bool by_name = lower(name) == "id" || (j == 0 && sheet.named && name.empty());
    if (!by_name && (j != features[0] || !counts_rows(sheet, j))) continue;
    notes.push_back(
        fmt::format("{}: {} looks like a row number but is used as a feature; --ignore {} leaves it out",
                    sheet.path, sheet.column_name(j), lower(name) == "id" ? name : std::to_string(j + 1)));
  }
}

void note_nominal_features(const Sheet& sheet, const Columns& features, Notes& notes) {
  const auto nominal = [&](Index j) { return sheet.columns[j].nominal; };
  if (const auto first = std::ranges::find_if(features, nominal); first != features.end()) {
    notes.push_back(
        fmt::format("{}: nominal features whose values are numbers are read as those numbers: {}, from {}",
                    sheet.path, std::ranges::count_if(features, nominal), sheet.column_name(*first)));
  }
}

void read_table_dataset(Sheet& sheet, const ReadOptions& options, Dataset& data) {
  Columns& targets = data.source.target_columns = find_columns(sheet, options.targets, "--target");
  Columns& ignored = data.source.ignored_columns = find_columns(sheet, options.ignore, "--ignore");
  for (const Index j : targets) {
    if (std::ranges::count(ignored, j) > 0) refuse("--ignore: {} is the target", sheet.column_name(j));
  }
  Columns taken = targets;
  taken.insert(taken.end(), ignored.begin(), ignored.end());
  for (const Index j : find_filler(sheet, taken, data.notes)) {
    ignored.push_back(j);
    taken.push_back(j);
  }
  Columns features = all_but(sheet.cells.columns, taken);
  if (targets.empty() && options.labels.empty()) {
    if (sheet.format == Format::npy) {
      refuse("{}: a .npy file holds features only; give the targets with --labels FILE", sheet.path);
    }
    if (!features.empty()) {
      targets = {features.back()};
      features.pop_back();
    }
  }
  if (features.empty()) {
    refuse(
        "{}: has {} column(s), and none is left as a feature; separate columns by commas, semicolons, tabs, "
        "bars or spaces",
        sheet.path, sheet.cells.columns);
  }

  read_flags(sheet, features, data.notes);
  require_numbers(sheet, features,
                  "; features must be numbers, so encode this column, leave it out with --ignore, or make it "
                  "the --target");
  if (options.labels.empty()) {
    read_targets(sheet, targets, options.task, data);
    if (data.task == Task::regression) require_one_decimal_mark(sheet, all_but(sheet.cells.columns, ignored));
  } else {
    read_label_file(options, sheet, data);
  }
  note_row_numbers(sheet, features, data.notes);
  note_nominal_features(sheet, features, data.notes);
  data.feature_names = names_of(sheet, features);
  data.x = take_columns(sheet, features);
}

}  // namespace

Dataset read_dataset(const std::string& path, const ReadOptions& options) {
  if (!options.labels.empty() && !options.targets.empty()) refuse("--labels and --target exclude each other");
  Sheet sheet = read_any(path, {options.parse, options.labels.empty() ? 2 : 1});
  Dataset data{.notes = std::move(sheet.notes)};
  if (sheet.format == Format::libsvm) {
    read_libsvm_dataset(sheet, options, data);
  } else {
    read_table_dataset(sheet, options, data);
  }
  return data;
}

}  // namespace fusefit::io
