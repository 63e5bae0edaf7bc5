#include <algorithm>

#include "csv_layout.hpp"
#include "csv_records.hpp"
#include "plain_number.hpp"
#include "rows.hpp"

namespace fusefit::io {
namespace {

/// Numbers and simple words are read where they stand. From the first cell of a line that is anything else,
/// libcsv takes over.
class CsvRowReader {
 public:
  CsvRowReader(const std::string& path, const CsvLayout& layout)
      : path_(path),
        columns_(layout.columns),
        separator_(layout.separator),
        mark_(layout.decimal_mark),
        records_(std::make_shared<CsvRecords>(path, layout.separator)) {}

  void operator()(std::string_view line, Lines& lines, Rows& rows) const {
    std::vector<double>& values = rows.cells.values;
    const std::size_t first = values.size();
    values.resize(first + columns_);
    const auto [done, whole] = starts_plainly(line) ? read_plain(line, &values[first], rows) : Progress{};
    if (whole || read_rest(line, lines, done, &values[first], rows)) {
      ++rows.cells.rows;
    } else {
      values.resize(first);
    }
  }

 private:
  struct Progress {
    Index cells = 0;
    bool whole = false;
  };

  bool separates(char c) const { return c == separator_ || (separator_ == ' ' && c == '\t'); }
  const char* skip_padding(const char* at, const char* end) const {
    while (at != end && (*at == ' ' || (*at == '\t' && separator_ != '\t'))) ++at;
    return at;
  }

  /// Not so a comment, or what may be a row of empty cells.
  bool starts_plainly(std::string_view line) const {
    const auto first = std::ranges::find_if_not(line, [&](char c) {
      return is_blank(c) || c == separator_ || c == '"' || c == '\xC2' || c == '\xA0';
    });
    return first != line.end() && !has_comment_mark({first, line.end()});
  }

  /// The cell at `at`, which then moves to its end; nothing if it has a quote inside, or goes on after its
  /// own.
  [[gnu::always_inline]] std::optional<std::string_view> take_cell(const char*& at, const char* end) const {
    const bool quoted = at != end && *at == '"';
    const char* const first = at + quoted;
    const char* const last = std::find_if(first, end, [&](char c) {
      return c == '"' || (!quoted && separates(c)) || (c == '\t' && separator_ == ' ');
    });
    at = last + (quoted && last != end);
    if (quoted && (last == end || *last != '"')) return std::nullopt;
    if (at != end && !separates(*at)) return std::nullopt;
    return trim({first, last});
  }

  [[gnu::noinline]] Progress read_plain(std::string_view line, double* values, Rows& rows) const {
    const std::uint8_t known = mark_ == '.' ? Remark::point : Remark::decimal_comma;
    const std::uint8_t* const marks = rows.marks.data();
    const char *at = line.data(), *const end = at + line.size();
    for (Index j = 0;; ++at) {
      if (at != end && *at <= ' ') at = skip_padding(at, end);
      if (at == end) return {j};
      const PlainNumber number = scan_number(at, end, mark_);
      if (number.stop != nullptr && (number.stop == end || separates(*number.stop)) &&
          (!number.has_mark || (marks[j] & known) != 0)) {
        values[j] = number.value;
        at = number.stop;
      } else if (const auto cell = take_cell(at, end)) {
        values[j] = rows.read_either_mark(j, *cell);
      } else {
        return {j};
      }
      if (++j == columns_)
        return {j, std::all_of(at, end, [&](char c) { return is_blank(c) || c == separator_; })};
      if (at == end) return {j};
    }
  }

  /// Reads the cells from `done` on. False if the line holds no row.
  bool read_rest(std::string_view line, Lines& lines, Index done, double* values, Rows& rows) const {
    const Index number = lines.number();
    CsvRecords& record = *records_;
    if (!record.read(line, lines) || record.comment()) return false;
    if (record.size() < columns_ || record.width() > columns_) {
      if (has_comment_mark(trim(line))) return false;
      refuse("{}, line {}: the table has {} columns, but this row has {} (it starts {})", path_, number,
             columns_, record.size() < columns_ ? record.size() : record.width(), quote(record[0]));
    }
    for (Index j = done; j < columns_; ++j) values[j] = rows.read_either_mark(j, record[j]);
    return true;
  }

  const std::string& path_;
  Index columns_;
  char separator_, mark_;
  std::shared_ptr<CsvRecords> records_;
};

}  // namespace

Sheet read_csv(InputFile& file, const Hints& hints) {
  CsvLayout layout = find_layout(file.name(), file.text(), hints);
  const Index columns = layout.columns;
  Sheet sheet{.path = file.name(),
              .format = Format::csv,
              .cells = {.columns = columns},
              .columns = std::vector<Column>(columns, Column{.comma_is_decimal = hints.decimal_mark == ','}),
              .named = !layout.names.empty(),
              .may_be_one_column = layout.may_be_one_column && layout.names.empty(),
              .may_have_header = layout.names.empty() && !hints.header,
              .notes = std::move(layout.notes)};
  if (columns == 0) return sheet;
  for (Index j = 0; j < std::ssize(layout.names); ++j) sheet.columns[j].name = std::move(layout.names[j]);
  read_rows(file, layout.body, hints.threads, sheet, [&] { return CsvRowReader(file.name(), layout); });
  sheet.note_skipped_lines("");
  return sheet;
}

}  // namespace fusefit::io
