#include "columns.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "numbers.hpp"
#include "stored_rows.hpp"

namespace fusefit::io {
namespace {

std::string list_names(const Sheet& sheet) {
  constexpr Index most = 12;
  std::string list = quote(sheet.columns[0].name);
  for (Index j = 1; j < std::min(most, sheet.cells.columns); ++j) list += ", " + quote(sheet.columns[j].name);
  return sheet.cells.columns > most ? list + ", ..." : list;
}

Index find_column(const Sheet& sheet, const std::string& given, std::string_view option) {
  const Index count = sheet.cells.columns;
  if (const Columns found = match_names(sheet, {given, given}); found[0] >= 0) {
    if (found[1] < 0 || sheet.columns[found[1]].name != sheet.columns[found[0]].name) return found[0];
    refuse("{}: columns {} and {} of {} are both named {}; give a number", option, found[0] + 1, found[1] + 1,
           sheet.path, quote(given));
  }
  const auto number = parse_integer(given);
  if (!number) {
    refuse("{}: {} has no column {}; {}", option, sheet.path, quote(given),
           sheet.named ? "it has " + list_names(sheet) : "it has no header, so give a number");
  }
  if (*number == 0 || *number > count || *number < -count) {
    refuse("{}: {} has no column {}; its columns count from 1 to {}", option, sheet.path, *number, count);
  }
  return *number > 0 ? *number - 1 : count + *number;
}

bool is_empty(const Column& column, Index rows) {
  return std::ssize(column.words) == rows &&
         std::ranges::all_of(column.words, [](const Word& word) { return word.text.empty(); });
}

/// A table that pandas has saved, read and saved again has a second such column, named "Unnamed: 0".
bool holds_row_labels(const Sheet& sheet, Index j) {
  const std::string& name = sheet.columns[j].name;
  const bool unnamed = (j == 0 && name.empty()) || name == "Unnamed: 0" || name.starts_with("Unnamed: 0.");
  return sheet.named && sheet.cells.columns > 1 && unnamed &&
         std::ranges::all_of(values_of(sheet.cells, j),
                             [](double value) { return value == std::floor(value); });
}

std::string loose_name(const std::string& name) {
  const std::string key = folded(name);
  return key.substr(key.size() > 1 && (key[0] == '#' || key[0] == '%'));
}

}  // namespace

Columns all_but(Index count, const Columns& excluded) {
  std::vector<bool> out(count);
  for (const Index j : excluded) out[j] = true;
  Columns rest;
  for (Index j = 0; j < count; ++j) {
    if (!out[j]) rest.push_back(j);
  }
  return rest;
}

Columns find_columns(const Sheet& sheet, const std::vector<std::string>& given, std::string_view option) {
  Columns columns;
  for (const std::string& list : given) {
    const bool one_name = match_names(sheet, {list})[0] >= 0;
    for (std::size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
      end = one_name ? list.size() : std::min(list.find(',', start), list.size());
      const Index column = find_column(sheet, std::string(trim(list.substr(start, end - start))), option);
      if (std::ranges::count(columns, column) > 0)
        refuse("{}: {} is given twice", option, sheet.column_name(column));
      columns.push_back(column);
    }
  }
  return columns;
}

Columns match_names(const Sheet& sheet, const std::vector<std::string>& names) {
  Columns found(names.size(), -1);
  std::vector<bool> used(sheet.columns.size());
  for (const bool exact : {true, false}) {
    const auto key = [&](const std::string& name) { return exact ? name : loose_name(name); };
    if (std::ranges::count(found, -1) == 0) break;
    std::multimap<std::string, Index> free;
    for (Index j = 0; sheet.named && j < sheet.cells.columns; ++j) {
      if (!used[j]) free.emplace(key(sheet.columns[j].name), j);
    }
    for (std::size_t k = 0; k < names.size(); ++k) {
      if (found[k] >= 0) continue;
      const auto match = free.lower_bound(key(names[k]));
      if (match == free.end() || match->first != key(names[k])) continue;
      found[k] = match->second;
      used[match->second] = true;
      free.erase(match);
    }
  }
  return found;
}

Columns find_filler(const Sheet& sheet, const Columns& taken, Notes& notes) {
  Columns filler;
  for (const Index j : all_but(sheet.cells.columns, taken)) {
    const bool empty = sheet.columns[j].name.empty() && is_empty(sheet.columns[j], sheet.cells.rows);
    if (!empty && !holds_row_labels(sheet, j)) continue;
    filler.push_back(j);
    notes.push_back(fmt::format("{}: left out column {}, which has no name and {}", sheet.path, j + 1,
                                empty ? "no values" : "labels the rows"));
  }
  return filler;
}

std::vector<std::string> names_of(const Sheet& sheet, const Columns& columns) {
  std::vector<std::string> names;
  if (!sheet.named) return names;
  for (const Index j : columns) names.push_back(sheet.columns[j].name);
  return names;
}

std::vector<double> values_of(const Matrix& cells, Index column) {
  std::vector<double> values(cells.rows);
  for (Index i = 0; i < cells.rows; ++i) {
    if (!cells.sparse()) {
      values[i] = cells.dense()(i, column);
      continue;
    }
    const auto end = cells.indices.begin() + cells.offsets[i + 1];
    const auto entry = std::lower_bound(cells.indices.begin() + cells.offsets[i], end, column);
    if (entry != end && *entry == column) values[i] = cells.values[entry - cells.indices.begin()];
  }
  return values;
}

std::function<double(Index)> column_reader(const Sheet& sheet, Index column) {
  if (!sheet.cells.stored) return [values = values_of(sheet.cells, column)](Index i) { return values[i]; };
  return [table = stored_columns(sheet.cells.stored, sheet.path, {column})](Index i) {
    return table->row(i)[0];
  };
}

void refuse_word(const Sheet& sheet, Index column, const Word& word, std::string_view advice) {
  const std::string place = sheet.place(word.row, column);
  if (means_missing(word.text)) {
    refuse("{}: the value is missing ({}); fill it in or remove the row", place,
           word.text.empty() ? "an empty cell" : quote(word.text));
  }
  if (word.text == sheet.columns[column].name) refuse("{}: repeats the header; delete this line", place);
  if (word.text.starts_with("***"))
    refuse("{}: {} is what Fortran writes for a number too wide for its format", place, quote(word.text));
  if (is_dressed_number(word.text)) {
    refuse(
        "{}: {} is not a plain number; write numbers without thousands separators, brackets, or percent or "
        "currency signs{}",
        place, quote(word.text), advice);
  }
  refuse("{}: {} is not a finite number{}", place, quote(word.text), advice);
}

void read_flags(Sheet& sheet, const Columns& columns, Notes& notes) {
  const auto is = [](const Word& word, std::string_view flag) {
    return word.text.size() == flag.size() && lower(word.text) == flag;
  };
  const auto is_flag = [&](const Word& word) { return is(word, "true") || is(word, "false"); };
  Columns flags;
  for (const Index j : columns) {
    std::vector<Word>& words = sheet.columns[j].words;
    if (sheet.cells.sparse() || std::ssize(words) < sheet.cells.rows) continue;
    if (!std::ranges::all_of(words,
                             [&](const Word& word) { return is_flag(word) || means_missing(word.text); }))
      continue;
    for (const Word& word : words) sheet.cells.values[word.row * sheet.cells.columns + j] = is(word, "true");
    std::erase_if(words, is_flag);
    flags.push_back(j);
  }
  if (flags.empty()) return;
  notes.push_back(fmt::format("{}: read TRUE as 1 and FALSE as 0 in {} column(s), from {}", sheet.path,
                              flags.size(), sheet.column_name(flags[0])));
}

void require_numbers(const Sheet& sheet, const Columns& columns, std::string_view advice_for_text) {
  Index first = -1;
  for (const Index j : columns) {
    const std::vector<Word>& words = sheet.columns[j].words;
    if (!words.empty() && (first < 0 || words[0].row < sheet.columns[first].words[0].row)) first = j;
  }
  if (first < 0) return require_one_decimal_mark(sheet, columns);
  const std::vector<Word>& words = sheet.columns[first].words;
  std::string_view advice = std::ssize(words) * 2 > sheet.cells.rows ? advice_for_text : "";
  const auto starts_with_word = [&](Index j) {
    return !sheet.columns[j].words.empty() && sheet.columns[j].words[0].row == 0;
  };
  if (sheet.format == Format::csv && advice.empty() && words[0].row == 0) {
    if (sheet.may_have_header) {
      advice = "; if this line is the header, pass --header yes";
    } else if (std::ranges::all_of(columns, starts_with_word)) {
      advice = "; if this line continues the header, as units do, delete it";
    }
  } else if (sheet.format == Format::csv && advice.empty() && words[0].row == sheet.cells.rows - 1) {
    advice = "; if this last line is a total or a remark, delete it";
  }
  refuse_word(sheet, first, words[0], advice);
}

void require_one_decimal_mark(const Sheet& sheet, const Columns& columns) {
  const auto first_with = [&](auto Column::*member) {
    return std::ranges::find_if(columns,
                                [&](Index j) { return static_cast<bool>(sheet.columns[j].*member); });
  };
  const auto with_comma = first_with(&Column::comma), with_point = first_with(&Column::point);
  if (with_comma == columns.end()) return;
  const Word& comma = *sheet.columns[*with_comma].comma;
  const std::string place = sheet.place(comma.row, *with_comma);
  if (with_point != columns.end()) {
    const Word& point = *sheet.columns[*with_point].point;
    refuse(
        "{}: {} has a comma, but {} on line {} has a point; use one decimal mark and no thousands separators",
        place, quote(comma.text), quote(point.text), sheet.lines[point.row]);
  }
  if (std::ranges::none_of(sheet.columns, &Column::comma_is_decimal)) {
    refuse(
        "{}: the comma in {} may mark decimals or thousands; pass --decimal-comma, or write numbers without "
        "thousands separators",
        place, quote(comma.text));
  }
}

Matrix select_columns(Matrix cells, const Columns& columns) {
  const Index count = std::ssize(columns);
  if (count == cells.columns && std::ranges::is_sorted(columns)) return cells;
  if (!cells.sparse()) {
    const bool one_run =
        std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end();
    std::vector<double> gathered(count);
    for (Index i = 0; count > 0 && i < cells.rows; ++i) {
      const double* row = &cells.values[i * cells.columns];
      for (Index k = 0; !one_run && k < count; ++k) gathered[k] = row[columns[k]];
      std::memmove(&cells.values[i * count], one_run ? row + columns[0] : gathered.data(),
                   count * sizeof *row);
    }
    cells.columns = count;
    cells.values.resize(cells.rows * count);
    return cells;
  }
  Columns position(cells.columns, -1);
  for (Index k = 0; k < count; ++k) position[columns[k]] = k;
  Matrix selected{.columns = count};
  selected.indices.reserve(cells.indices.size());
  selected.values.reserve(cells.values.size());
  for (Index i = 0; i < cells.rows; ++i) {
    for (Index e = cells.offsets[i]; e < cells.offsets[i + 1]; ++e) {
      if (const Index k = position[cells.indices[e]]; k >= 0) add_entry(selected, k, cells.values[e]);
    }
    end_sparse_row(selected);
  }
  return selected;
}

Matrix take_columns(Sheet& sheet, const Columns& columns) {
  if (!sheet.cells.stored) return select_columns(std::move(sheet.cells), columns);
  return {.rows = sheet.cells.rows,
          .columns = std::ssize(columns),
          .stored = stored_columns(sheet.cells.stored, sheet.path, columns)};
}

Matrix slice_columns(Matrix cells, Index first, Index count) {
  Index kept = 0;
  for (Index i = 0, e = 0; i < cells.rows; ++i) {
    for (; e < cells.offsets[i + 1]; ++e) {
      const Index j = cells.indices[e] - first;
      if (j < 0 || j >= count) continue;
      cells.indices[kept] = static_cast<std::int32_t>(j);
      cells.values[kept++] = cells.values[e];
    }
    cells.offsets[i + 1] = kept;
  }
  cells.columns = count;
  cells.indices.resize(kept);
  cells.values.resize(kept);
  return cells;
}

}  // namespace fusefit::io
