#include "fusefit/io/points.hpp"

#include <algorithm>

#include "bytes.hpp"
#include "columns.hpp"
#include "fusefit/io/output.hpp"
#include "memory.hpp"
#include "npy.hpp"
#include "numbers.hpp"
#include "views.hpp"

namespace fusefit::io {
namespace {

Matrix without_zeros(const Matrix& dense) {
  Matrix sparse{.columns = dense.columns};
  const Table table = dense.view();
  for (Index i = 0; i < dense.rows; ++i) {
    for_each_non_zero(table, i, [&](Index j, double value) { add_entry(sparse, j, value); });
    end_sparse_row(sparse);
  }
  return sparse;
}

/// `names` are those of an earlier file, and become this one's if there were none.
Matrix coordinates_of(Sheet& sheet, const std::vector<std::string>& ignore, std::vector<std::string>& names,
                      Notes& notes) {
  Columns unused = find_columns(sheet, ignore, "--ignore");
  for (const Index j : find_filler(sheet, unused, notes)) unused.push_back(j);
  Columns columns = all_but(sheet.cells.columns, unused);
  read_flags(sheet, columns, notes);
  if (columns.empty()) refuse("{}: holds no coordinates", sheet.path);
  require_numbers(sheet, columns, "; coordinates must be numbers, so leave this column out with --ignore");
  if (names.empty()) {
    names = names_of(sheet, columns);
  } else if (sheet.named && names.size() == columns.size()) {
    const Columns matched = match_names(sheet, names);
    Columns sorted = matched;
    std::ranges::sort(sorted);
    if (sorted == columns) {
      columns = matched;
    } else {
      notes.push_back(
          fmt::format("{}: its columns have other names, and were taken in their order", sheet.path));
    }
  }
  return select_columns(std::move(sheet.cells), columns);
}

/// An index means the same in every LIBSVM file.
int shared_index_base(const std::vector<Sheet>& files, std::optional<int> given) {
  const auto from_0 = std::ranges::find_if(files, &Sheet::has_index_0);
  if (from_0 == files.end()) return index_base_of(files.front(), given);
  for (const Sheet& other : files) {
    if (given || other.format != Format::libsvm || !looks_shifted(other, 0, from_0->cells.columns)) continue;
    refuse(
        "{}: seems to count its indices from 1, and {} from 0; write both alike, or pass --index-base 0 if "
        "an index means the same in both",
        other.path, from_0->path);
  }
  return index_base_of(*from_0, given);
}

}  // namespace

PointFiles read_points(const std::vector<std::string>& paths, const ParseOptions& options,
                       const std::vector<std::string>& ignore) {
  if (paths.empty()) return {};
  std::vector<Sheet> files;
  PointFiles result{std::vector<Matrix>(paths.size())};
  std::vector<std::string> names;
  const Sheet* table = nullptr;  // the first file that states its width
  Index width = 0, indices = 0;
  files.reserve(paths.size());
  for (const std::string& path : paths) {
    InputFile file(path);
    Sheet& sheet =
        files.emplace_back(read_any(file, {options, 1, {}, [&](Index) { return ignore.empty(); }}));
    result.notes.insert(result.notes.end(), sheet.notes.begin(), sheet.notes.end());
    if (sheet.format == Format::libsvm) {
      if (!ignore.empty()) refuse("{}: is a LIBSVM file, which has no columns for --ignore", sheet.path);
      if (!sheet.labels.empty())
        result.notes.push_back(fmt::format("{}: its labels were left out", sheet.path));
      indices = std::max(indices, sheet.cells.columns);
      continue;
    }
    const Matrix& set = result.sets[files.size() - 1] = coordinates_of(sheet, ignore, names, result.notes);
    if (table != nullptr && set.columns != width) {
      refuse("{}: has {} column(s), and {} has {}", sheet.path, set.columns, table->path, width);
    }
    table = &sheet;
    width = set.columns;
  }

  const int base = shared_index_base(files, options.index_base);
  if (table == nullptr) width = std::max<Index>(indices - base, 1);
  for (std::size_t k = 0; k < files.size(); ++k) {
    Sheet& sheet = files[k];
    if (sheet.format != Format::libsvm) continue;
    if (table != nullptr && sheet.cells.columns - base > width) {
      refuse("{}: has index {}, but {} has {} column(s)", sheet.path, sheet.cells.columns - 1, table->path,
             width);
    }
    result.sets[k] = slice_columns(std::move(sheet.cells), base, width);
  }
  if (std::ranges::any_of(result.sets, &Matrix::sparse)) {
    for (Matrix& set : result.sets) {
      if (!set.sparse()) set = without_zeros(set);
    }
  }
  return result;
}

Dataset read_samples(const std::string& path, const ReadOptions& options) {
  ReadOptions whole = options;
  whole.parse.stored_values.reset();
  Dataset data = read_dataset(path, whole);
  if (data.task == Task::regression) return data;
  std::vector<double> numbers;
  for (const std::string& name : data.class_names) {
    if (const auto number = parse_number(name)) numbers.push_back(*number);
  }
  const Index classes = std::ssize(data.class_names);
  if (!options.task && std::ssize(numbers) == classes) {
    for (double& value : data.y.values) value = numbers[static_cast<Index>(value)];
    std::erase_if(data.notes, [](const std::string& note) { return note.ends_with("has only this row"); });
    return data;
  }
  require_memory(path, static_cast<double>(data.y.rows * classes * sizeof(double)));
  Matrix one_hot{data.y.rows, classes, std::vector<double>(data.y.rows * classes)};
  for (Index i = 0; i < data.y.rows; ++i)
    one_hot.values[i * classes + static_cast<Index>(data.y.values[i])] = 1;
  data.y = std::move(one_hot);
  data.notes.push_back(
      fmt::format("{}: its {} classes are taken one-hot, so any two are sqrt(2) apart", path, classes));
  return data;
}

void check_array_output(const std::string& path, const std::vector<std::string>& inputs) {
  if (!lower(path).ends_with(".npy")) refuse("{}: arrays are written to a name that ends in .npy", path);
  check_output(path, inputs);
}

void write_array(const std::string& path, const std::vector<Index>& values, Index columns) {
  write_npy(path, "<i8", std::ssize(values) / columns, columns, bytes_of(values));
}

void write_array(const std::string& path, const std::vector<double>& values, Index columns) {
  write_npy(path, "<f8", std::ssize(values) / columns, columns, bytes_of(values));
}

}  // namespace fusefit::io
