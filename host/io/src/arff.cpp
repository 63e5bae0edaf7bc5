// Weka's ARFF: @attribute declarations, then after @data one row a line, either dense or as {index value,
// ...}.
#include <algorithm>
#include <set>

#include "numbers.hpp"
#include "plain_number.hpp"
#include "rows.hpp"

namespace fusefit::io {
namespace {

/// The tokens of one line.
class Tokens {
 public:
  Tokens(const std::string& path, std::string_view line, Index number)
      : path_(path), rest_(line), line_(number) {}

  [[noreturn]] void fail(const std::string& cause) const { refuse("{}, line {}: {}", path_, line_, cause); }

  std::string_view rest() const { return rest_; }

  /// Passes over separators, and says whether a token follows.
  bool more() {
    while (!rest_.empty() && (is_blank(rest_.front()) || rest_.front() == ',')) rest_.remove_prefix(1);
    return !rest_.empty() && rest_.front() != '%';
  }

  bool take(char brace) {
    if (!more() || rest_.front() != brace) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// The next name or value, valid until the next call.
  std::string_view token(std::string_view expected) {
    if (more() && (rest_.front() == '\'' || rest_.front() == '"')) return quoted_token();
    const std::string_view result(rest_.begin(), std::find_if(rest_.begin(), rest_.end(), ends_token));
    if (result.empty()) fail(fmt::format("{} is missing", expected));
    rest_.remove_prefix(result.size());
    return result;
  }

  /// Takes the next token only if it is a plain number.
  bool take_number(double& value) {
    const char *const at = rest_.data(), *const end = at + rest_.size();
    const PlainNumber number = scan_number(at, end, '.');
    if (number.stop == nullptr || (number.stop != end && !ends_token(*number.stop))) return false;
    rest_ = {number.stop, end};
    value = number.value;
    return true;
  }

 private:
  static bool ends_token(char c) { return c == ',' || is_blank(c) || c == '{' || c == '}' || c == '%'; }

  std::string_view quoted_token() {
    unquoted_.clear();
    for (std::size_t i = 1; i < rest_.size(); ++i) {
      char c = rest_[i];
      if (c == rest_.front()) {
        rest_.remove_prefix(i + 1);
        return unquoted_;
      }
      if (c == '\\' && i + 1 < rest_.size()) {
        c = rest_[++i];
        c = c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c;
      }
      unquoted_ += c;
    }
    fail("a quote is opened and never closed");
  }

  const std::string& path_;
  std::string_view rest_;
  Index line_;
  std::string unquoted_;
};

struct Attribute {
  std::set<std::string, std::less<>> categories;  // composed; none unless it is nominal
  std::string omitted = "0";                      // what a sparse row means by leaving it out
};

struct Declarations {
  std::vector<Attribute> attributes;
  std::vector<Index> not_zero_if_omitted;
};

void read_attribute(Tokens& line, Sheet& sheet, Declarations& declared) {
  if (sheet.cells.columns == max_table_columns)
    line.fail(fmt::format("the limit is {} columns", max_table_columns));
  Column& column =
      sheet.columns.emplace_back(Column{.name = std::string(line.token("the attribute's name"))});
  Attribute& attribute = declared.attributes.emplace_back();
  column.nominal = line.take('{');
  if (column.nominal) {
    attribute.omitted = line.token("the first category");
    attribute.categories.insert(composed(attribute.omitted));
    while (!line.take('}')) attribute.categories.insert(composed(line.token("the closing }")));
  } else if (const std::string type = lower(line.token("the attribute's type"));
             type == "string" || type == "date") {
    attribute = {.omitted = {'?'}};
  } else if (type != "numeric" && type != "real" && type != "integer") {
    line.fail(
        fmt::format("the type {} is not numeric, real, integer, string, date or a {{list}}", quote(type)));
  }
  if (parse_number(attribute.omitted) != 0.0) declared.not_zero_if_omitted.push_back(sheet.cells.columns);
  ++sheet.cells.columns;
}

/// Leaves `lines` after @data.
Declarations read_declarations(Lines& lines, Sheet& sheet) {
  Declarations declared;
  while (const auto text = lines.next()) {
    Tokens line(sheet.path, *text, lines.number());
    if (!line.more()) continue;
    const std::string keyword = lower(line.token("@attribute or @data"));
    if (keyword == "@data") {
      if (declared.attributes.empty()) line.fail("@data comes before any @attribute");
      return declared;
    }
    if (keyword == "@attribute") {
      read_attribute(line, sheet, declared);
    } else if (keyword != "@relation") {
      line.fail(fmt::format("{} is not @relation, @attribute or @data", quote(*text)));
    }
  }
  refuse("{}, line {}: the file ends before @data", sheet.path, lines.number());
}

/// The first row makes the matrix sparse or dense; either form may follow.
bool starts_sparse(const std::string& path, Lines lines) {
  while (const auto text = lines.next()) {
    if (Tokens line(path, *text, 0); line.more()) return line.take('{');
  }
  return false;
}

class ArffRowReader {
 public:
  ArffRowReader(const Sheet& sheet, const Declarations& declared)
      : sheet_(sheet), declared_(declared), columns_(std::ssize(declared.attributes)) {}

  void operator()(std::string_view text, const Lines& lines, Rows& rows) {
    Tokens line(sheet_.path, text, lines.number());
    if (!line.more()) return;
    Matrix& cells = rows.cells;
    if (!cells.sparse()) cells.values.resize((cells.rows + 1) * columns_);
    if (line.take('{')) {
      read_sparse_row(line, rows);
    } else {
      read_dense_row(line, rows);
    }
    if (line.more())
      line.fail(line.take('{') ? "row weights are not supported"
                               : fmt::format("{} is out of place", quote(line.rest())));
    if (cells.sparse()) {
      end_sparse_row(cells);
    } else {
      ++cells.rows;
    }
  }

 private:
  void store(Index j, double value, Matrix& cells) const {
    if (cells.sparse()) return add_entry(cells, j, value);
    cells.values[cells.rows * columns_ + j] = value;
  }

  double read_word(Tokens& line, Index j, Rows& rows) const {
    const auto& categories = declared_.attributes[j].categories;
    const std::string_view cell = line.token("a value");
    if (!categories.empty() && cell != "?" && !categories.contains(cell) &&
        !categories.contains(composed(cell)))
      line.fail(fmt::format("{} is not among the declared values of {}", quote(cell), sheet_.column_name(j)));
    return rows.read(j, cell);
  }

  [[gnu::always_inline]] void read_cell(Tokens& line, Index j, Rows& rows) const {
    double value = 0;
    if (!declared_.attributes[j].categories.empty() || !line.take_number(value))
      value = read_word(line, j, rows);
    store(j, value, rows.cells);
  }

  void read_dense_row(Tokens& line, Rows& rows) const {
    Index count = 0;
    for (; line.more() && line.rest().front() != '{'; ++count) {
      if (count < columns_) {
        read_cell(line, count, rows);
      } else {
        line.token("a value");
      }
    }
    if (count != columns_)
      line.fail(fmt::format("{} attributes are declared, but this row has {} values", columns_, count));
  }

  void read_sparse_row(Tokens& line, Rows& rows) {
    last_seen_.resize(columns_, -1);
    const Index row = rows.cells.rows;
    while (!line.take('}')) {
      const std::string_view digits = line.token("the closing }");
      const Index j = parse_integer(digits).value_or(-1);
      if (j < 0 || j >= columns_)
        line.fail(fmt::format("{} is not an index from 0 to {}", quote(digits), columns_ - 1));
      if (std::exchange(last_seen_[j], row) == row) line.fail(fmt::format("index {} stands twice", j));
      line.more();
      read_cell(line, j, rows);
    }
    for (const Index j : declared_.not_zero_if_omitted) {
      if (last_seen_[j] != row) store(j, rows.read(j, declared_.attributes[j].omitted), rows.cells);
    }
  }

  const Sheet& sheet_;
  const Declarations& declared_;
  Index columns_;
  std::vector<Index> last_seen_;  // for each column, the last sparse row that named it
};

}  // namespace

bool is_arff(std::string_view text) {
  constexpr int most_tries = 5;
  int tries = 0;
  Lines lines(text);
  while (auto line = lines.next()) {
    const std::string keyword = lower(take_token(*line).substr(0, 16));
    if (keyword == "@relation" || keyword == "@attribute") return true;
    if (!keyword.empty() && keyword.front() != '%' && ++tries == most_tries) break;
  }
  return false;
}

Sheet read_arff(InputFile& file, int threads) {
  Sheet sheet{.path = file.name(), .format = Format::arff, .named = true};
  Lines lines(file.text());
  const Declarations declared = read_declarations(lines, sheet);
  if (starts_sparse(sheet.path, lines)) sheet.cells.offsets = {0};
  read_rows(file, lines, threads, sheet, [&] { return ArffRowReader(sheet, declared); });
  return sheet;
}

}  // namespace fusefit::io
