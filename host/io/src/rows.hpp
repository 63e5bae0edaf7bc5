// The body of a text file of any format, read in blocks on all threads.
#pragma once

#include <functional>

#include "sheet.hpp"

namespace fusefit::io {

/// A cell about which its column must know more than its value.
struct Remark {
  enum Kind : std::uint8_t { point = 1, comma = 2, decimal_comma = 4, word = 8, code = 16 };
  Kind kind;
  Index column;
  Word cell;
};

/// The rows of one block.
struct Rows {
  Matrix cells;
  std::vector<double> labels;  ///< LIBSVM's, which are its sheet's only Column
  bool has_index_0 = false;
  std::vector<Remark> remarks;
  /// For each column, the decimal marks that have had their remark, in this block or an earlier one.
  std::vector<std::uint8_t> marks;

  /// The cell's number, or 0 if it is a word.
  double read(Index column, std::string_view cell);
  /// The same, where a decimal comma may stand for the point.
  double read_either_mark(Index column, std::string_view cell);
  /// Hands the remarks to their columns, for a block that starts at `first_row`.
  void pass_remarks(std::vector<Column>& columns, Index first_row);
};

/// Adds the row that starts with `line`, if one does. It may take further lines from `lines`.
using RowReader = std::function<void(std::string_view line, Lines& lines, Rows& rows)>;

/// Reads all of `lines` into a sheet that has its columns and no rows. Each block gets a new reader.
void read_rows(InputFile& file, const Lines& lines, int threads, Sheet& sheet,
               const std::function<RowReader()>& make_reader);

}  // namespace fusefit::io
