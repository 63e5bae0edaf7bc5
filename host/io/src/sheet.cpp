#include "sheet.hpp"

#include <algorithm>

#include "stored_rows.hpp"

namespace fusefit::io {
namespace {

Sheet read_text(InputFile& file, const Hints& hints) {
  constexpr std::size_t head = 1 << 16;
  const std::string_view text = file.text();
  require_text(file, text.substr(0, head));
  if (text.starts_with("%%MatrixMarket"))
    refuse("{}: is a Matrix Market file; save it as LIBSVM, .npy or CSV", file.name());
  if (is_arff(text)) return read_arff(file, hints.threads);
  return is_libsvm(text) ? read_libsvm(file, hints.threads) : read_csv(file, hints);
}

void sort_entries(Matrix& matrix, Index first) {
  std::vector<std::pair<std::int32_t, double>> entries;
  for (Index e = first; e < std::ssize(matrix.values); ++e)
    entries.emplace_back(matrix.indices[e], matrix.values[e]);
  std::sort(entries.begin(), entries.end());
  for (const auto& [index, value] : entries) {
    matrix.indices[first] = index;
    matrix.values[first++] = value;
  }
}

}  // namespace

std::string Sheet::column_name(Index column) const {
  if (format == Format::libsvm) return "the label";
  const std::string& name = columns[column].name;
  if (name.empty()) return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(name));
}

std::string Sheet::place(Index row, Index column) const {
  if (format == Format::npy) return fmt::format("{}, element [{}, {}]", path, row, column);
  return fmt::format("{}, line {}, {}", path, lines[row], column_name(column));
}

void Sheet::note_skipped_lines(std::string_view advice) {
  if (lines.empty()) return;
  const auto first = std::ranges::upper_bound(skipped, lines.front());
  const auto count = std::ranges::lower_bound(skipped, lines.back()) - first;
  if (count <= 0) return;
  notes.push_back(fmt::format("{}: skipped {} empty or comment line(s) between its rows, from line {}{}",
                              path, count, *first, advice));
}

Sheet read_any(InputFile& file, const Hints& hints) {
  Sheet sheet = is_npy(file.bytes()) ? read_npy(file, hints) : read_text(file, hints);
  if (sheet.cells.rows == 0)
    refuse("{}: {}", file.name(), file.bytes().empty() ? "the file is empty" : "has no rows of data");
  return sheet;
}

Sheet read_any(const std::string& path, const Hints& hints) {
  if (auto stored = hints.stored_values ? open_stored_npy(path, *hints.stored_values) : nullptr) {
    const Index rows = stored->rows(), columns = stored->columns();
    return {path,
            Format::npy,
            {.rows = rows, .columns = columns, .stored = std::move(stored)},
            std::vector<Column>(columns)};
  }
  InputFile file(path);
  return read_any(file, hints);
}

std::optional<Index> end_sparse_row(Matrix& matrix) {
  if (matrix.offsets.empty()) matrix.offsets.push_back(0);
  const Index first = matrix.offsets.back(), last = std::ssize(matrix.values);
  if (!std::is_sorted(matrix.indices.begin() + first, matrix.indices.end())) sort_entries(matrix, first);
  Index kept = first;
  for (Index e = first, previous = -1; e < last; ++e) {
    if (std::exchange(previous, matrix.indices[e]) == matrix.indices[e]) return previous;
    matrix.indices[kept] = matrix.indices[e];
    matrix.values[kept] = matrix.values[e];
    kept += matrix.values[e] != 0;
  }
  matrix.indices.resize(kept);
  matrix.values.resize(kept);
  matrix.offsets.push_back(kept);
  ++matrix.rows;
  return std::nullopt;
}

}  // namespace fusefit::io
