// What every reader produces: a file's cells as they stand, before any column has a role. Readers refuse only
// what breaks their format. A cell that is no number is kept aside, since it may be a class name or lie in a
// column that is left out.
#pragma once

#include <functional>
#include <span>
#include <utility>

#include "fusefit/io/data.hpp"
#include "input_file.hpp"
#include "text.hpp"

namespace fusefit::io {

/// A cell as it was written.
struct Word {
  Index row = 0;
  std::string text;
};

struct Column {
  std::string name;
  bool nominal = false;     ///< the file declares it as a set of categories
  std::vector<Word> words;  ///< its cells that are no finite numbers, by row; their value is 0
  std::vector<Word> codes;  ///< its numbers whose spelling counts if they are classes; see is_code
  // The first number with each decimal mark, and whether any comma cannot be a thousands separator.
  std::optional<Word> point, comma;
  bool comma_is_decimal = false;
};

enum class Format { csv, npy, libsvm, arff };

struct Sheet {
  std::string path;
  Format format = Format::csv;
  Matrix cells;
  /// One for each column of `cells`; but LIBSVM has only that of its labels.
  std::vector<Column> columns;
  bool named = false;
  std::vector<Index> lines;    ///< each row's line; none for .npy
  std::vector<Index> skipped;  ///< the lines below the header that are empty or comments
  // CSV only:
  bool may_be_one_column = false;  ///< every row could as well be one number with a decimal comma
  bool may_have_header = false;    ///< none was found, and the user did not say that there is none
  // LIBSVM only, whose indices stand in `cells` as they were written:
  std::vector<double> labels;
  bool has_index_0 = false;
  Notes notes;

  /// "column 3 ('age')".
  std::string column_name(Index column) const;
  /// "data.csv, line 7, column 3 ('age')".
  std::string place(Index row, Index column) const;
  /// Notes the skipped lines between rows, which may have been meant as rows.
  void note_skipped_lines(std::string_view advice);
};

/// The user's options, and what the caller knows of the file.
struct Hints : ParseOptions {
  Index fewest_columns = 1;  ///< that the caller can use; past 1, "1,5" is two values and not one
  std::span<const std::string> names = {};  ///< a line that has these is the header, even if they are numbers
  /// Whether it would take a table of so many columns whole, and through Matrix::view() alone.
  std::function<bool(Index)> takes_whole = {};
};

/// Reads a file of any format. It has at least one row.
Sheet read_any(InputFile& file, const Hints& hints);
Sheet read_any(const std::string& path, const Hints& hints);

bool is_npy(std::string_view bytes);
bool is_arff(std::string_view text);
bool is_libsvm(std::string_view text);
Sheet read_npy(InputFile& file, const Hints& hints);
Sheet read_arff(InputFile& file, int threads);
Sheet read_libsvm(InputFile& file, int threads);
Sheet read_csv(InputFile& file, const Hints& hints);

/// The labels of a LIBSVM sheet, as a sheet of one column.
Sheet take_labels(Sheet& libsvm);

/// The index of its first feature: the given one, or else 1 unless it has an index 0.
int index_base_of(const Sheet& libsvm, std::optional<int> given);

/// Whether a LIBSVM file's indices look shifted by one against those of `features` columns from `base`.
bool looks_shifted(const Sheet& libsvm, int base, Index features);

/// Adds an entry to a CSR matrix's next row.
inline void add_entry(Matrix& matrix, Index column, double value) {
  matrix.indices.push_back(static_cast<std::int32_t>(column));
  matrix.values.push_back(value);
}

/// Ends that row, sorted and without its zeros. Returns an index that stood twice, if any.
std::optional<Index> end_sparse_row(Matrix& matrix);

}  // namespace fusefit::io
