#include "csv_records.hpp"

#include <algorithm>
#include <new>

namespace fusefit::io {
namespace {

// An empty unquoted field arrives as null, which tells a run of spaces from "".
constexpr unsigned char lenient = CSV_EMPTY_IS_NULL;

}  // namespace

CsvRecords::CsvRecords(std::string path, char separator, bool one_line_each)
    : path_(std::move(path)), separator_(separator), one_line_each_(one_line_each) {
  csv_init(&parser_, lenient);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 1 << 16);
}

bool CsvRecords::read(std::string_view line, Lines& lines) {
  const std::string_view content = trim(line);
  comment_ = has_comment_mark(content) && (content.size() == 1 || content[1] == ' ');
  bytes_.clear();
  starts_.assign(1, 0);
  complete_ = false;
  const std::string_view fields = comment_ ? trim(content.substr(1)) : content;
  if (fields.empty()) return false;
  feed(comment_ ? fields : line);
  if (!complete_ && (one_line_each_ || comment_)) {
    csv_fini(&parser_, on_field, on_record, this);
  } else if (!complete_) {
    // Strict from here on, or a stray quote would swallow the rows up to the next one.
    csv_set_opts(&parser_, lenient | CSV_STRICT);
    for (const Index first = lines.number(); !complete_;) {
      const auto more = lines.next();
      if (!more || !feed(*more)) refuse("{}, line {}: a quote is opened and never closed", path_, first);
    }
    csv_set_opts(&parser_, lenient);
  }
  return width() > 0;
}

Index CsvRecords::width() const {
  Index width = size();
  while (width > 0 && (*this)[width - 1].empty()) --width;
  return width;
}

bool CsvRecords::feed(std::string_view line) {
  std::string spaced;
  if (separator_ == ' ' && line.find('\t') != std::string_view::npos) {
    spaced = line;
    std::replace(spaced.begin(), spaced.end(), '\t', ' ');
    line = spaced;
  }
  const auto parse = [&](std::string_view text) {
    return csv_parse(&parser_, text.data(), text.size(), on_field, on_record, this) == text.size();
  };
  if (parse(line) && parse("\n")) return true;
  if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
  return false;
}

void CsvRecords::on_field(void* data, std::size_t size, void* records) {
  auto& self = *static_cast<CsvRecords*>(records);
  if (data == nullptr && self.separator_ == ' ') return;
  self.bytes_ += trim({static_cast<const char*>(data), size});
  self.starts_.push_back(self.bytes_.size());
}

void CsvRecords::on_record(int, void* records) { static_cast<CsvRecords*>(records)->complete_ = true; }

}  // namespace fusefit::io
