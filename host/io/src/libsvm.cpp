// LIBSVM text: on each line an optional label, an optional qid:N, index:value pairs, and an optional #
// comment.
#include <algorithm>

#include "numbers.hpp"
#include "plain_number.hpp"
#include "rows.hpp"

namespace fusefit::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

std::string_view without_comment(std::string_view line) { return trim(line.substr(0, line.find('#'))); }

bool looks_like_pair(std::string_view token) {
  const std::size_t colon = token.find(':');
  return colon != none && (is_digits(token.substr(0, colon)) || token.starts_with("qid:"));
}

/// Pairs and nothing else after the first token. A lone pair may be a table's time of day, so it must be
/// clean.
bool looks_like_row(std::string_view line) {
  const std::string_view first = take_token(line);
  std::string_view last = first;
  Index pairs = looks_like_pair(first);
  for (auto token = take_token(line); !token.empty(); token = take_token(line), ++pairs) {
    if (!looks_like_pair(token)) return false;
    last = token;
  }
  return pairs > 1 ||
         (pairs == 1 && first.find_first_of(",;|") == none && parse_number(last.substr(last.find(':') + 1)));
}

bool is_label(std::string_view token) { return token.find(':') == none; }

class LibsvmRowReader {
 public:
  /// The file's first row says whether all have labels.
  explicit LibsvmRowReader(const InputFile& file) : path_(file.name()) {
    Lines lines(file.text());
    std::string_view row;
    while (row.empty() && !lines.rest().empty()) row = without_comment(*lines.next());
    first_line_ = lines.number();
    labelled_ = is_label(take_token(row));
  }

  bool labelled() const { return labelled_; }

  void operator()(std::string_view line, const Lines& lines, Rows& rows) {
    line_ = lines.number();
    std::string_view rest = without_comment(line);
    if (rest.empty()) return;
    read_label(rest, rows);
    if (std::string_view after = rest; take_token(after).starts_with("qid:")) rest = after;
    read_pairs(rest, rows);
    if (const auto twice = end_sparse_row(rows.cells)) fail(fmt::format("index {} stands twice", *twice));
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { refuse("{}, line {}: {}", path_, line_, cause); }

  void read_label(std::string_view& rest, Rows& rows) const {
    std::string_view after = rest;
    const std::string_view token = take_token(after);
    if (is_label(token) != labelled_)
      fail(fmt::format("starts with {}, but line {} has {} label", quote(token), first_line_,
                       labelled_ ? "a" : "no"));
    if (!labelled_) return;
    if (token.find(',') != none)
      fail(fmt::format("the label {} has a comma; a row takes one label", quote(token)));
    rows.labels.push_back(rows.read(0, token));
    rest = after;
  }

  void read_pairs(std::string_view pairs, Rows& rows) const {
    Index least = max_libsvm_index, largest = -1;
    for (const char *at = pairs.data(), *const end = at + pairs.size(); at != end;) {
      if (is_blank(*at)) {
        ++at;
        continue;
      }
      Index index = 0;
      const char* colon = at;
      for (; colon != end && is_digit(*colon) && index <= max_libsvm_index; ++colon)
        index = 10 * index + (*colon - '0');
      const bool is_index = colon != at && colon != end && *colon == ':' && index <= max_libsvm_index;
      PlainNumber number = is_index ? scan_number(colon + 1, end, '.') : PlainNumber{};
      if (number.stop == nullptr || (number.stop != end && !is_blank(*number.stop))) {
        number.stop = std::find_if(at, end, is_blank);
        number.value = unusual_value({at, number.stop}, is_index);
      }
      add_entry(rows.cells, index, number.value);
      least = std::min(least, index);
      largest = std::max(largest, index);
      at = number.stop;
    }
    rows.has_index_0 |= least == 0;
    rows.cells.columns = std::max(rows.cells.columns, largest + 1);
  }

  double unusual_value(std::string_view token, bool is_index) const {
    const std::size_t colon = token.find(':');
    const std::string_view digits = token.substr(0, colon);
    if (colon == none || !is_digits(digits))
      fail(fmt::format("{} is not a LIBSVM index:value pair", quote(token)));
    if (!is_index) fail(fmt::format("index {} is past the limit of {}", quote(digits), max_libsvm_index));
    const auto value = parse_number(token.substr(colon + 1));
    if (!value)
      fail(fmt::format("index {} has the value {}, not a finite number", digits,
                       quote(token.substr(colon + 1))));
    return *value;
  }

  const std::string& path_;
  bool labelled_ = false;
  Index first_line_ = 0, line_ = 0;
};

}  // namespace

bool is_libsvm(std::string_view text) {
  // A row of zeros is a bare label, which says nothing either way.
  constexpr int most_tries = 20;
  constexpr Index most_lines = 100'000;
  int tries = 0;
  Lines lines(text);
  while (const auto line = lines.next()) {
    const std::string_view row = without_comment(*line);
    if (row.find(':') != none && looks_like_row(row)) return true;
    if (row.find_first_of(" \t,;|") != none && ++tries == most_tries) break;
    if (lines.number() == most_lines) break;
  }
  return false;
}

Sheet read_libsvm(InputFile& file, int threads) {
  Sheet sheet{
      .path = file.name(), .format = Format::libsvm, .cells = {.offsets = {0}}, .columns = {Column{}}};
  const LibsvmRowReader reader(file);
  read_rows(file, Lines(file.text()), threads, sheet, [&] { return reader; });
  if (!reader.labelled()) sheet.note_skipped_lines("; write a row of zeros as 1:0");
  return sheet;
}

Sheet take_labels(Sheet& libsvm) {
  return {.path = libsvm.path,
          .format = Format::libsvm,
          .cells = {libsvm.cells.rows, 1, std::move(libsvm.labels)},
          .columns = std::move(libsvm.columns),
          .lines = std::move(libsvm.lines)};
}

int index_base_of(const Sheet& libsvm, std::optional<int> given) {
  if (given && *given != 0 && *given != 1) refuse("index_base: {} is not 0 or 1", *given);
  if (given == 1 && libsvm.has_index_0) refuse("{}: has an index 0, but --index-base is 1", libsvm.path);
  return given.value_or(libsvm.has_index_0 ? 0 : 1);
}

bool looks_shifted(const Sheet& libsvm, int base, Index features) {
  const Index largest = libsvm.cells.columns - 1;
  return base == 1 ? libsvm.has_index_0 && largest < features : !libsvm.has_index_0 && largest == features;
}

}  // namespace fusefit::io
