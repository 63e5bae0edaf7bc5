#include "classes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "columns.hpp"
#include "numbers.hpp"
#include "stored_rows.hpp"

namespace fusefit::io {
namespace {

/// Numbers sort first, and 1, +1 and 1.0 are one label. A code has both a number and a text.
template <class Text>
using Label = std::tuple<bool, double, Text>;  // whether it is a word; its number; its text

struct Class {
  std::string name;  // as it was first written
  Index first_row = 0;
  Index rows = 0;
  Index position = 0;
};

/// By composed text, since spellings that differ only in Unicode form are the same text.
using Classes = std::map<Label<std::string>, Class>;

/// Returns each row's class, unless the sheet is stored.
std::vector<const Class*> gather(const Sheet& sheet, Index j, const std::string& where, Classes& classes) {
  const Column& column = sheet.columns[j];
  const auto value_at = column_reader(sheet, j);
  std::map<Label<std::string_view>, Class*> spellings;
  std::vector<const Class*> of_row(sheet.cells.stored ? 0 : sheet.cells.rows);
  auto word = column.words.begin(), code = column.codes.begin();
  for (Index i = 0; i < sheet.cells.rows; ++i) {
    const double value = value_at(i);
    if (sheet.cells.stored && std::abs(value) >= 0x1p53)
      refuse("{}: the labels of a large file must be below 2^53, or two might be read as one",
             sheet.place(i, j));
    const bool is_word = word != column.words.end() && word->row == i;
    std::string_view text;
    if (is_word) text = word++->text;
    if (code != column.codes.end() && code->row == i) text = code++->text;
    Class*& found = spellings[{is_word, value, text}];
    if (found == nullptr) {
      // Adding 0 turns -0 into 0.
      const std::string name = is_word || !text.empty() ? std::string(text) : fmt::format("{}", value + 0.0);
      found = &classes.try_emplace({is_word, value, composed(text)}, Class{name, i}).first->second;
      if (std::ssize(classes) > max_classes)
        refuse("{}: has more than {} different values, the limit on classes", where, max_classes);
    }
    ++found->rows;
    if (!of_row.empty()) of_row[i] = found;
  }
  return of_row;
}

/// Prices, percentages, dates and remarks are text too.
void require_plausible(const Classes& classes, Index rows, const std::string& where) {
  constexpr Index always_plausible = 20;
  const Index count = std::ssize(classes);
  const auto all_are = [&](const auto& test) {
    return std::ranges::all_of(classes, [&](const auto& one) { return test(one.second.name); });
  };
  const bool amounts =
      (count > 2 && all_are(is_dressed_number)) ||
      (count > always_plausible && all_are([](const std::string& name) { return is_digit(name[0]); }));
  if (!amounts && count <= std::max(always_plausible, rows / 2)) return;
  refuse(
      "{}: {} rows hold {} different words, such as {}; write plain numbers, choose another --target, or "
      "pass --task classification",
      where, rows, count, quote(classes.begin()->second.name));
}

/// Names that differ only in letter case, blanks, leading zeros or a closing full stop may be one class or
/// two.
void require_distinct_spellings(const Sheet& sheet, Index j, const Classes& classes) {
  std::map<std::string, std::string> spellings;
  for (const auto& [label, one] : classes) {
    std::string plain = folded(one.name);
    if (plain.ends_with('.')) plain.pop_back();
    if (is_digits(plain)) plain.erase(0, plain.find_first_not_of('0'));
    if (const auto [other, is_new] = spellings.emplace(plain, one.name); !is_new) {
      refuse(
          "{}: {} and {} look like one class; spell them alike, or pass --task classification to keep both",
          sheet.place(one.first_row, j), quote(one.name), quote(other->second));
    }
  }
}

/// A class of one row is often a slip of the pen; in the first line, it may be a name above columns whose
/// names are numbers.
void doubt_lone_classes(const Sheet& sheet, Index j, const Classes& classes, Notes& notes) {
  constexpr Index most_notes = 3, telling_rows = 8;
  const auto is_lone = [](const auto& one) { return one.second.rows == 1; };
  const bool only_one = std::ranges::count_if(classes, is_lone) == 1;
  const std::size_t limit = notes.size() + most_notes;
  for (const auto& [label, one] : classes) {
    if (one.rows > 1) continue;
    if (sheet.may_have_header && one.first_row == 0 && std::get<bool>(label) && only_one &&
        sheet.cells.rows >= telling_rows) {
      refuse("{}: {} stands only in this line, which may be the header; pass --header yes or no",
             sheet.place(0, j), quote(one.name));
    }
    if (notes.size() == limit) continue;
    notes.push_back(
        fmt::format("{}: the class {} has only this row", sheet.place(one.first_row, j), quote(one.name)));
  }
}

}  // namespace

void read_classes(const Sheet& sheet, Index column, bool asked_for, Dataset& data) {
  const std::string where = fmt::format("{}, {}", sheet.path, sheet.column_name(column));
  Classes classes;
  const std::vector<const Class*> of_row = gather(sheet, column, where, classes);
  if (classes.size() == 1)
    refuse("{}: every row has the class {}; two are needed", where, quote(classes.begin()->second.name));
  if (!asked_for && !sheet.columns[column].nominal) {
    require_plausible(classes, sheet.cells.rows, where);
    require_distinct_spellings(sheet, column, classes);
  }
  doubt_lone_classes(sheet, column, classes, data.notes);
  std::vector<double> numbers;
  for (auto& [label, one] : classes) {
    numbers.push_back(std::get<double>(label));
    one.position = std::ssize(data.class_names);
    data.class_names.push_back(one.name);
  }
  if (data.y.stored) data.y.stored = stored_classes(data.y.stored, std::move(numbers));
  for (Index i = 0; i < std::ssize(of_row); ++i) data.y.values[i] = static_cast<double>(of_row[i]->position);
}

}  // namespace fusefit::io
