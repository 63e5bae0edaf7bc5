#pragma once

#include <csv.h>

#include <vector>

#include "text.hpp"

namespace fusefit::io {

/// Splits lines into records of fields with libcsv.
class CsvRecords {
 public:
  /// A separator of ' ' stands for any run of spaces and tabs. With `one_line_each`, a quoted field ends with
  /// its line and no text is refused: that suits trying a separator which may be the wrong one.
  CsvRecords(std::string path, char separator, bool one_line_each = false);
  CsvRecords(const CsvRecords&) = delete;
  CsvRecords& operator=(const CsvRecords&) = delete;
  ~CsvRecords() { csv_free(&parser_); }

  /// Reads the record that starts with `line`, the last that `lines` gave. False if it has nothing in it.
  bool read(std::string_view line, Lines& lines);

  /// Whether the line began with "# " or "% "; the fields are then those of the rest.
  bool comment() const { return comment_; }
  /// The number of fields.
  Index size() const { return std::ssize(starts_) - 1; }
  /// The number of fields, less the empty ones at the end.
  Index width() const;
  std::string_view operator[](Index field) const {
    return {bytes_.data() + starts_[field], starts_[field + 1] - starts_[field]};
  }

 private:
  static void on_field(void* data, std::size_t size, void* records);
  static void on_record(int, void* records);
  /// False where the line breaks the quoting rules in force.
  bool feed(std::string_view line);

  std::string path_;
  char separator_;
  bool one_line_each_;
  csv_parser parser_{};
  std::string bytes_;  // the fields, end to end
  std::vector<std::size_t> starts_;
  bool comment_ = false;
  bool complete_ = false;
};

/// Such a line may be a row too: "#N/A" and "#ff0000" are cells. It is a comment if a blank follows the mark,
/// or if it does not fit the table.
inline bool has_comment_mark(std::string_view line) { return line.starts_with('#') || line.starts_with('%'); }

}  // namespace fusefit::io
