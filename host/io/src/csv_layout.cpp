// Finds a table's separator and decimal mark from a sample of its first records. The separator is the one
// that turns the most text into numbers, in rows of one width.
#include <map>

#include "csv_records.hpp"
#include "csv_sample.hpp"
#include "numbers.hpp"

namespace fusefit::io {
namespace {

Kind kind_of(std::string_view field) {
  if (parse_number(field) || parse_comma_number(field)) return Kind::number;
  return means_missing(field) ? Kind::missing : Kind::word;
}

Sample take_sample(const std::string& path, Lines lines, char separator, bool one_line_each) {
  constexpr Index most_rows = 200, fewest_rows = 8, most_bytes = 1 << 15;
  constexpr Index longest_line = 32 * max_table_columns;
  CsvRecords records(path, separator, one_line_each);
  Sample sample;
  Index rows = 0, bytes = 0;
  while (rows < most_rows && (rows < fewest_rows || bytes < most_bytes)) {
    const Lines from = lines;
    const auto line = lines.next();
    if (!line) break;
    if (std::ssize(*line) > longest_line)
      refuse("{}, line {}: has {} bytes; the limit is {}", path, lines.number(), line->size(), longest_line);
    if (!records.read(*line, lines)) continue;
    const Index width = records.width();
    if (width > max_table_columns)
      refuse("{}, line {}: has {} columns; the limit is {}", path, from.number() + 1, width,
             max_table_columns);
    // Of a run of comments only the last can be a header.
    if (records.comment() && !sample.empty() && sample.back().comment) sample.pop_back();
    Record& record = sample.emplace_back(Record{from, lines, records.comment(), records.size()});
    record.fields.reserve(width);
    for (Index field = 0; field < width; ++field) {
      record.fields.emplace_back(records[field]);
      record.kinds.push_back(kind_of(records[field]));
    }
    bytes += record.comment ? 0 : std::ssize(*line);
    rows += !record.comment;
  }
  return sample;
}

/// The records of one width.
struct Body {
  Index width = 0;
  std::pair<Index, Index> evidence;  // characters in their numbers; then their count
};

Body find_body(const Sample& sample, char separator) {
  std::map<Index, std::pair<Index, Index>> by_width;
  for (const Record& record : sample) {
    if (record.comment) continue;
    auto& [characters, count] = by_width[record.width()];
    ++count;
    // The number in a label such as "class 1" is no sign of a column.
    if (separator == ' ' && record.kinds.front() != Kind::number && record.numbers() < 2) continue;
    for (Index j = 0; j < record.width(); ++j) {
      if (record.kinds[j] == Kind::number) characters += std::ssize(record.fields[j]) + 1;
    }
  }
  Body best;
  for (const auto& [width, evidence] : by_width) {
    if (evidence >= best.evidence) best = {width, evidence};
  }
  return best;
}

std::string_view text_of(const Sample& sample) {
  const std::string_view all = sample.front().from.rest();
  return all.substr(0, all.size() - sample.back().after.rest().size());
}

/// Returns the sample that the chosen separator gave, with each line taken as a record.
Sample choose_separator(const std::string& path, const Lines& lines, const Hints& hints, CsvLayout& layout) {
  Body best;
  Sample chosen;
  // Every separator that the sample lacks gives the same one column, so at most one of them is tried.
  bool tried_one_column = hints.fewest_columns > 1;
  for (const char separator : std::string_view(hints.decimal_mark == ',' ? ";\t|, " : ",;\t| ")) {
    const auto has = [&](char c) { return text_of(chosen).find(c) != std::string_view::npos; };
    const bool absent = !chosen.empty() && !has(separator) && (separator != ' ' || !has('\t'));
    if (absent && (std::exchange(tried_one_column, true) || (best.width > 2 && best.evidence.first > 0)))
      continue;
    Sample sample = take_sample(path, lines, separator, true);
    Body body = find_body(sample, separator);
    if (body.width < hints.fewest_columns) body.evidence.first = 0;
    // Spaces also stand inside cells, so they need more to show; but commas stand inside numbers.
    if (separator == ' ' && layout.separator != ',') body.evidence.first /= 2;
    if (body.evidence > best.evidence) {
      best = body;
      layout = {.separator = separator};
      chosen = std::move(sample);
    } else if (body.evidence == best.evidence && best.evidence.first > 0 && body.width == 1 &&
               best.width == 2) {
      layout.may_be_one_column = hints.decimal_mark != '.';
    }
  }
  return chosen;
}

/// Excel's own way to name the separator is a first line such as "sep=;".
std::optional<char> take_declared_separator(Lines& lines) {
  Lines rest = lines;
  const std::string_view line = rest.next().value_or("");
  if (line.size() != 5 || !line.starts_with("sep=") || line.find_first_of(",;\t| ") != 4) return std::nullopt;
  lines = rest;
  return line.back();
}

/// Semicolons come from countries that write a thousand as 1.000, so there a point must show what it is.
char find_decimal_mark(const std::string& path, const Sample& sample, const Hints& hints,
                       const CsvLayout& layout) {
  std::optional<Word> doubtful;
  for (const Record& record : sample) {
    for (Index j = 0; !record.comment && record.line() > layout.body.number() && j < record.width(); ++j) {
      const std::string& field = record.fields[j];
      if (record.kinds[j] != Kind::number) continue;
      if (field.find(',') != std::string::npos) return layout.separator == ',' ? '.' : ',';
      if (field.find('.') == std::string::npos) continue;
      if (!may_be_thousands(field)) return '.';
      if (!doubtful) doubtful = {record.line(), field};
    }
  }
  if (doubtful && hints.decimal_mark.value_or(layout.separator == ';' ? ',' : '.') == ',') {
    refuse(
        "{}, line {}: the point in {} may mark decimals or thousands; pass --decimal-point, or write numbers "
        "without thousands separators",
        path, doubtful->row, quote(doubtful->text));
  }
  return '.';
}

}  // namespace

CsvLayout find_layout(const std::string& path, std::string_view text, const Hints& hints) {
  CsvLayout layout;
  Lines lines(text);
  Sample sample;
  if (const auto declared = take_declared_separator(lines)) {
    layout.separator = *declared;
  } else {
    sample = choose_separator(path, lines, hints, layout);
  }
  if (sample.empty() || text_of(sample).find('"') != std::string_view::npos)
    sample = take_sample(path, lines, layout.separator, false);
  layout.columns = find_body(sample, layout.separator).width;
  if (layout.columns == 0) return layout;
  find_header(path, sample, hints, layout);
  layout.decimal_mark = find_decimal_mark(path, sample, hints, layout);
  return layout;
}

}  // namespace fusefit::io
