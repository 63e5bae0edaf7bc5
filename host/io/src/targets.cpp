#include "targets.hpp"

#include <algorithm>
#include <set>

#include "classes.hpp"
#include "stored_rows.hpp"

namespace fusefit::io {
namespace {

bool has_two_values(const Sheet& sheet, Index j) {
  const auto value = column_reader(sheet, j);
  std::set<double> distinct;
  for (Index i = 0; i < sheet.cells.rows && distinct.size() <= 2; ++i) distinct.insert(value(i));
  return distinct.size() == 2;
}

void require_no_gaps(const Sheet& sheet, Index j) {
  const Column& column = sheet.columns[j];
  for (const Word& word : column.words) {
    // A declared category is one whatever its name. An array of numbers has no other words than nan and inf.
    const bool gap = column.nominal ? word.text == "?" : means_missing(word.text);
    if (gap || word.text == "inf" || word.text == "-inf") refuse_word(sheet, j, word, "");
  }
}

Task choose_task(const Sheet& sheet, Index j) {
  const Column& column = sheet.columns[j];
  if (column.nominal || std::ssize(column.words) == sheet.cells.rows) return Task::classification;
  if (column.words.empty()) {
    return has_two_values(sheet, j) ? Task::classification : Task::regression;
  }
  // Words among numbers may be slips or classes; only the user can tell.
  const bool may_be_header = sheet.may_have_header && column.words[0].row == 0;
  refuse_word(
      sheet, j, column.words[0],
      fmt::format(
          ", as {} of this column's {} values are; if these are classes, pass --task classification{}",
          sheet.cells.rows - std::ssize(column.words), sheet.cells.rows,
          may_be_header ? "; if this line is the header, --header yes" : ""));
}

void drop_first_rows(Sheet& sheet, Index count) {
  for (std::vector<Word>* words : {&sheet.columns[0].words, &sheet.columns[0].codes}) {
    std::erase_if(*words, [&](const Word& word) { return word.row < count; });
    for (Word& word : *words) word.row -= count;
  }
  sheet.lines.erase(sheet.lines.begin(), sheet.lines.begin() + count);
  sheet.cells.values.erase(sheet.cells.values.begin(), sheet.cells.values.begin() + count);
  sheet.cells.rows -= count;
}

/// Above one column of words, a title and a header look like more labels. They show by the count, and by
/// standing once. So does the header "0" that pandas writes, if it wrote one above the data too.
void take_header_by_count(Sheet& sheet, const Sheet& data) {
  constexpr Index most_lines = 10;
  const std::vector<Word>& words = sheet.columns[0].words;
  const Index surplus = sheet.cells.rows - data.cells.rows;
  if (!sheet.may_have_header || sheet.cells.columns != 1 || surplus < 1 || surplus > most_lines) return;
  const bool starts_with_word = !words.empty() && words[0].row == 0;
  const bool pandas = surplus == 1 && !starts_with_word && sheet.cells.values[0] == 0 &&
                      (std::ssize(words) == data.cells.rows || (data.named && data.columns[0].name == "0"));
  for (Index i = 0; !pandas && i < surplus; ++i) {
    if (std::ssize(words) <= i || words[i].row != i ||
        std::ranges::count(words, words[i].text, &Word::text) > 1)
      return;
  }
  sheet.named = true;
  sheet.may_have_header = false;
  sheet.columns[0].name = pandas ? "0" : words[surplus - 1].text;
  sheet.notes.clear();
  if (pandas || surplus > 1) {
    sheet.notes.push_back(
        fmt::format("{}: has {} line(s) more than {} has rows, so line {} was read as its header", sheet.path,
                    surplus, data.path, sheet.lines[surplus - 1]));
  }
  drop_first_rows(sheet, surplus);
}

[[noreturn]] void refuse_count(const Sheet& sheet, const Sheet& data) {
  const Index lack = data.cells.rows - sheet.cells.rows;
  std::string cause;
  if (sheet.cells.rows == 1 && sheet.cells.columns == data.cells.rows) {
    cause = "; write them as a column, not a row";
  } else if (lack > 0 && !sheet.skipped.empty() && sheet.skipped[0] < sheet.lines.back()) {
    cause = fmt::format("; line {} holds no label", sheet.skipped[0]);
  } else if (lack == 1 && sheet.named) {
    cause = fmt::format("; {} was read as its header", quote(sheet.columns.back().name));
  } else if (lack == -1) {
    cause = fmt::format("; if the first is a header, give it a name in words{}",
                        data.named && data.format == Format::csv
                            ? "; if the data's first line is none, pass --header no"
                            : "");
  }
  refuse("{}: has {} rows of labels, but {} has {} rows{}", sheet.path, sheet.cells.rows, data.path,
         data.cells.rows, cause);
}

}  // namespace

void read_targets(const Sheet& sheet, const Columns& columns, std::optional<Task> task, Dataset& data) {
  const Index rows = sheet.cells.rows, outputs = std::ssize(columns);
  for (const Index j : columns) require_no_gaps(sheet, j);
  data.task = task ? *task : outputs == 1 ? choose_task(sheet, columns[0]) : Task::regression;
  data.target_names = names_of(sheet, columns);
  data.y = {rows, outputs, std::vector<double>(sheet.cells.stored ? 0 : rows * outputs)};
  if (sheet.cells.stored) data.y.stored = stored_columns(sheet.cells.stored, sheet.path, columns);
  if (data.task == Task::classification) {
    if (outputs > 1) refuse("{}: classification takes one column of labels, not {}", sheet.path, outputs);
    require_one_decimal_mark(sheet, columns);
    read_classes(sheet, columns[0], task.has_value(), data);
    return;
  }
  require_numbers(sheet, columns,
                  outputs > 1 ? "; several targets must all be numbers" : "; regression needs numbers");
  for (Index k = 0; k < outputs && !data.y.stored; ++k) {
    const std::vector<double> values = values_of(sheet.cells, columns[k]);
    for (Index i = 0; i < rows; ++i) data.y.values[i * outputs + k] = values[i];
  }
}

void read_label_file(const ReadOptions& options, const Sheet& features, Dataset& data) {
  Sheet sheet =
      read_any(options.labels, {{.decimal_mark = options.parse.decimal_mark,
                                 .threads = options.parse.threads,
                                 .stored_values = features.cells.stored ? 0 : options.parse.stored_values}});
  if (sheet.format == Format::libsvm) refuse("{}: holds index:value pairs, not labels", sheet.path);
  if (sheet.may_be_one_column) {
    refuse(
        "{}, line {}: the comma may mark decimals or part two targets; pass --decimal-comma, or add a header",
        sheet.path, sheet.lines[0]);
  }
  take_header_by_count(sheet, features);
  if (sheet.cells.rows != features.cells.rows) refuse_count(sheet, features);
  sheet.may_have_header = false;
  data.notes.insert(data.notes.end(), sheet.notes.begin(), sheet.notes.end());
  Columns columns = all_but(sheet.cells.columns, find_filler(sheet, {}, data.notes));
  if (columns.empty()) refuse("{}: holds no labels", sheet.path);
  if (columns.size() > 1 && lower(sheet.columns[columns[0]].name) == "id") {
    data.notes.push_back(fmt::format("{}: left out {}; labels pair with rows by their order", sheet.path,
                                     sheet.column_name(columns[0])));
    columns.erase(columns.begin());
  }
  read_targets(sheet, columns, options.task, data);
}

}  // namespace fusefit::io
