// Finds a table's header: a line above its rows that has words where they have numbers.
#include <set>

#include "csv_records.hpp"
#include "csv_sample.hpp"
#include "numbers.hpp"

namespace fusefit::io {
namespace {

class HeaderSearch {
 public:
  using Position = Sample::const_iterator;

  HeaderSearch(const Sample& sample, Index width) : sample_(sample), width_(width), numeric_(width) {
    std::vector<Index> numbers(width), words(width);
    for (const Record& record : sample) {
      for (Index j = 0; is_full(record) && j < width; ++j) {
        numbers[j] += record.kinds[j] == Kind::number;
        words[j] += record.kinds[j] == Kind::word;
      }
    }
    for (Index j = 0; j < width; ++j) numeric_[j] = numbers[j] > 0 && numbers[j] >= words[j];
    first_row_ = std::find_if(sample.begin(), sample.end(), [&](const Record& record) {
      return is_full(record) && record.numbers() > 0 && !has_names(record);
    });
  }

  /// The header that the content shows, or the sample's end.
  Position by_content() const {
    if (first_row_ == sample_.end()) return width_ > 1 ? first_full() : sample_.end();
    auto header = sample_.end(), commented = sample_.end();
    // Of adjacent lines, the one with the most names: group titles above it are skipped, and units below it
    // are refused as data.
    for (auto record = first_row_; record != sample_.begin();) {
      --record;
      if (header != sample_.end() && record->line() + 1 != (record + 1)->line()) break;
      if (!has_names(*record) || !spans_table(*record)) continue;
      if (record->comment) {
        if (commented == sample_.end()) commented = record;
      } else if (header == sample_.end() || distinct_names(*record) >= distinct_names(*header)) {
        header = record;
      }
    }
    return header != sample_.end() ? header : commented;
  }

  /// The line right above the rows, where it has names, but too few or too many.
  Position misfit() const {
    if (first_row_ == sample_.begin() || first_row_ == sample_.end()) return sample_.end();
    const auto above = first_row_ - 1;
    if (above->line() + 1 != first_row_->line() || above->comment || has_comment_mark(above->fields[0]))
      return sample_.end();
    const bool one_name = width_ == 2 && is_quoted(*above) && first_row_->from.rest().starts_with("\"1\"");
    return one_name || (above->width() > 1 && has_names(*above)) ? above : sample_.end();
  }

  /// Whether the rows start with names, as R and pandas print them under a header that is one name short:
  /// all different, and quoted, words or counting.
  bool rows_are_named() const {
    std::set<std::string_view> names;
    for (auto record = first_row_; record != sample_.end(); ++record) {
      if (is_full(*record) && !names.insert(record->fields[0]).second) return false;
    }
    const Index first = parse_integer(first_row_->fields[0]).value_or(-1);
    if (!numeric_[0] || (first >= 0 && is_quoted(*first_row_))) return true;
    return (first == 0 || first == 1) && first_row_ + 1 != sample_.end() &&
           first_row_[1].fields[0] == std::to_string(first + 1);
  }

  /// Whether the first row has these names, in their order.
  bool first_row_has(std::span<const std::string> names) const {
    if (first_row_ == sample_.end() || names.size() < 2 || (names.size() == 2 && names[0] == "0"))
      return false;
    std::size_t found = 0;
    for (const std::string& field : first_row_->fields)
      found += found < names.size() && field == names[found];
    return found == names.size();
  }

  /// How far the first row counts 0, 1, 2, as the column names that pandas makes up do; 0 if it has other
  /// numbers.
  Index first_row_count() const {
    if (first_row_ == sample_.end()) return 0;
    Index count = 0;
    for (const std::string& field : first_row_->fields) count += field == std::to_string(count);
    return count == first_row_->numbers() ? count : 0;
  }

  /// Whether the first row has a gap or a word above numbers.
  bool first_row_is_no_data() const {
    for (Index j = 0; j < width_; ++j) {
      if (numeric_[j] && first_row_->kinds[j] != Kind::number && !means_missing(first_row_->fields[j]))
        return true;
    }
    return first_row_->fields[0].empty() && numeric_[0];
  }

  /// The rows after the first, and how many of them have a fraction among their first `columns`.
  std::pair<Index, Index> fractions(Index columns) const {
    Index rows = 0, found = 0;
    for (auto record = first_row_ + 1; record != sample_.end(); ++record) {
      bool any = false;
      for (Index j = 0; is_full(*record) && j < columns && !any; ++j)
        any = record->kinds[j] == Kind::number && !parse_integer(record->fields[j]);
      ++rows;
      found += any;
    }
    return {rows, found};
  }

  Position first_row() const { return first_row_; }

  Position first_full() const {
    return std::find_if(sample_.begin(), sample_.end(),
                        [&](const Record& record) { return is_full(record); });
  }

  /// Without a header, only lines that have neither a number nor the table's width are a title.
  Position first_not_title() const {
    return std::find_if(sample_.begin(), sample_.end(), [&](const Record& record) {
      return is_full(record) || (!record.comment && record.numbers() > 0);
    });
  }

 private:
  bool is_full(const Record& record) const { return !record.comment && record.width() == width_; }
  static bool is_quoted(const Record& record) { return record.from.rest().starts_with('"'); }

  /// Names that are one short of the rows may lie over any of their columns.
  bool has_names(const Record& record) const {
    const Index shift = record.size + 1 == width_ && !numeric_[0];
    Index lead = 0;
    for (Index j = 0; j < std::min(width_, record.width()); ++j) {
      if (numeric_[j + shift]) lead += (record.kinds[j] == Kind::word) - (record.kinds[j] == Kind::number);
    }
    return lead > 0;
  }

  /// The last columns may lack names, or values, as long as their separators are there.
  bool spans_table(const Record& record) const {
    if (record.width() >= width_) return record.width() <= first_row_->size;
    return record.width() > 1 && record.size >= width_;
  }

  static std::size_t distinct_names(const Record& record) {
    std::set<std::string_view> names(record.fields.begin(), record.fields.end());
    names.erase("");
    return names.size();
  }

  const Sample& sample_;
  Index width_;
  std::vector<bool> numeric_;
  Position first_row_;
};

/// Whether a first row of numbers is the header. It is if it counts from 0 where data would hardly do so.
bool counts_columns(const std::string& path, const HeaderSearch& search, Index width, Notes& notes) {
  constexpr Index by_chance = 5, telling_rows = 8;
  const Index count = search.first_row_count();
  if (count == 0) return false;
  const Record& first = *search.first_row();
  if (count < 3) {
    if (search.first_row_is_no_data() && (count == 2 || first.fields[0].empty())) return true;
    const auto [rows, fractions] = search.fractions(1);
    if (count == 2 && rows >= telling_rows && fractions == rows)
      refuse("{}, line {}: 0 and 1 may be column names or data; pass --header yes or no", path, first.line());
    return false;
  }
  const auto [rows, fractions] = search.fractions(width);
  const bool goes_on = rows > 0 && search.first_row()[1].fields[0] == std::to_string(count) &&
                       search.first_row()[1].fields.back() == std::to_string(2 * count - 1);
  const bool names =
      search.first_row_is_no_data() || fractions > 0 || (count > by_chance && rows > 0 && !goes_on);
  notes.push_back(fmt::format("{}, line {} counts 0, 1, 2 and was read as {}; --header {} changes that", path,
                              first.line(), names ? "column names" : "data", names ? "no" : "yes"));
  return names;
}

/// Fills in the names, and returns the header or the sample's end.
Sample::const_iterator read_header(const std::string& path, const Sample& sample, const HeaderSearch& search,
                                   const Hints& hints, CsvLayout& layout) {
  auto header = search.by_content();
  if (header == sample.end() && search.misfit() != sample.end()) {
    header = search.misfit();
    if (header->width() + 1 != layout.columns || !search.rows_are_named()) {
      refuse("{}, line {}: the header has {} names, but the rows have {} values", path, header->line(),
             header->width(), layout.columns);
    }
    layout.names.emplace_back();
  }
  if (header == sample.end() && hints.header == true) header = search.first_full();
  if (header == sample.end() &&
      (search.first_row_has(hints.names) || counts_columns(path, search, layout.columns, layout.notes)))
    header = search.first_row();
  if (header != sample.end()) {
    layout.names.insert(layout.names.end(), header->fields.begin(), header->fields.end());
    layout.columns = std::max(layout.columns, header->width());
    layout.names.resize(layout.columns);
  }
  return header;
}

}  // namespace

void find_header(const std::string& path, const Sample& sample, const Hints& hints, CsvLayout& layout) {
  const HeaderSearch search(sample, layout.columns);
  const auto header = hints.header == false ? sample.end() : read_header(path, sample, search, hints, layout);
  const auto top = header != sample.end() ? header : search.first_not_title();
  layout.body = top == header ? top->after : top->from;
  const auto title = std::find_if(sample.begin(), top, [](const Record& record) { return !record.comment; });
  if (title != top) {
    layout.notes.push_back(fmt::format("{}: skipped the text above line {}, which starts {}", path,
                                       top->line(), quote(title->fields.front())));
  }
}

}  // namespace fusefit::io
