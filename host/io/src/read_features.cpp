// Lines up the columns of new data with those that a model was trained on.
#include <algorithm>

#include "columns.hpp"

namespace fusefit::io {
namespace {

Matrix line_up_indices(Sheet& sheet, Index features, const Source& source, std::optional<int> given,
                       Notes& notes) {
  const std::string& path = sheet.path;
  Matrix& cells = sheet.cells;
  const int base = source.index_base ? given.value_or(*source.index_base) : index_base_of(sheet, given);
  const Index last = base + features - 1;
  if (!given && source.index_base && looks_shifted(sheet, base, features)) {
    refuse(
        "{}: seems to count its indices from {}, and the training file from {}; pass --index-base {} if so, "
        "or --index-base {} if an index means the same in both",
        path, 1 - base, base, 1 - base, base);
  }
  if (!source.index_base) {
    if (cells.columns - 1 > last) {
      refuse("{}: has index {}, but the model has {} features", path, cells.columns - 1, features);
    }
    if (!given && base == 1 && cells.columns - 1 < last) {
      notes.push_back(
          fmt::format("{}: index 1 was taken as the first feature, since there is no index 0", path));
    }
  }
  const std::size_t entries = cells.values.size();
  Matrix x = slice_columns(std::move(cells), base, features);
  if (x.values.size() < entries) {
    notes.push_back(
        fmt::format("{}: left out {} value(s) at indices outside {} to {}, which training never saw", path,
                    entries - x.values.size(), base, last));
  }
  return x;
}

Columns by_name(const Sheet& sheet, const Model& model, Notes& notes) {
  Columns features = match_names(sheet, model.feature_names);
  if (const auto absent = std::ranges::find(features, -1); absent != features.end()) {
    refuse("{}: has no column {}; it lacks {} of the model's {} features", sheet.path,
           quote(model.feature_names[absent - features.begin()]), std::ranges::count(features, -1),
           features.size());
  }
  Columns known = match_names(sheet, model.target_names);
  std::erase(known, -1);
  known.insert(known.end(), features.begin(), features.end());
  if (const Columns extra = all_but(sheet.cells.columns, known); !extra.empty()) {
    notes.push_back(fmt::format("{}: left out {} column(s) that the model does not use, from {}", sheet.path,
                                extra.size(), sheet.column_name(extra[0])));
  }
  return features;
}

/// The file may be the features alone, the training file's columns, or those without the targets.
Columns by_position(const Sheet& sheet, Index features, const Source& source, Notes& notes) {
  const Columns& targets = source.target_columns;
  const Index ignored = std::ssize(source.ignored_columns),
              trained = features + ignored + std::ssize(targets);
  Columns present = all_but(sheet.cells.columns, {});
  if (ignored == 0) present = all_but(sheet.cells.columns, find_filler(sheet, {}, notes));
  const Index count = std::ssize(present);
  if (count == features) return present;
  if (features == 1 && sheet.may_be_one_column) {
    notes.push_back(fmt::format(
        "{}: was read as two columns; if its commas mark decimals, pass --decimal-comma", sheet.path));
  }

  if (count != trained && count != features + ignored) {
    refuse("{}: has {} columns, but the model takes {}{}", sheet.path, count, features,
           trained == features ? "" : fmt::format(", or the {} of its training file", trained));
  }
  if (count != trained && ignored == std::ssize(targets)) {
    refuse(
        "{}: has one set of columns besides the {} features, which may be the targets or those left out in "
        "training; give the features alone, or all {} columns",
        sheet.path, features, trained);
  }
  Columns unused = source.ignored_columns;
  unused.insert(unused.end(), targets.begin(), targets.end());
  Columns columns = all_but(trained, unused);
  for (Index& j : columns) {
    j = present[count == trained ? j : j - std::ranges::count_if(targets, [&](Index target) {
                                         return target < j;
                                       })];
  }
  return columns;
}

}  // namespace

Features read_features(const std::string& path, const Model& model, const Source& source,
                       const ParseOptions& options) {
  const Index features = std::ssize(model.preparation.scale);
  Sheet sheet = read_any(path, {options, std::min<Index>(features, 2), model.feature_names,
                                [&](Index columns) { return columns == features; }});
  Notes notes = std::move(sheet.notes);
  if (sheet.format == Format::libsvm)
    return {line_up_indices(sheet, features, source, options.index_base, notes), std::move(notes)};
  const Columns columns = sheet.named && !model.feature_names.empty()
                              ? by_name(sheet, model, notes)
                              : by_position(sheet, features, source, notes);
  read_flags(sheet, columns, notes);
  require_numbers(sheet, columns, "; features must be numbers");
  return {take_columns(sheet, columns), std::move(notes)};
}

}  // namespace fusefit::io
