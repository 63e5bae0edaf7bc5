// Choosing columns of a sheet, and holding them to being numbers.
#pragma once

#include <functional>

#include "sheet.hpp"

namespace fusefit::io {

using Columns = std::vector<Index>;

/// 0 to count - 1, without `excluded`.
Columns all_but(Index count, const Columns& excluded);

/// The columns that an option such as --target names or numbers, singly or in lists with commas.
Columns find_columns(const Sheet& sheet, const std::vector<std::string>& given, std::string_view option);

/// Each name's column, or -1. Repeated names pair off in order; letter case, blanks, Unicode form
/// and a leading comment mark count only where they must.
Columns match_names(const Sheet& sheet, const std::vector<std::string>& names);

/// Unnamed columns that hold no data, outside `taken`: empty ones, and the row labels that pandas and R put
/// first. Each gets a note.
Columns find_filler(const Sheet& sheet, const Columns& taken, Notes& notes);

/// Empty where the sheet has no names.
std::vector<std::string> names_of(const Sheet& sheet, const Columns& columns);

/// One column's values, from a dense or a sparse matrix.
std::vector<double> values_of(const Matrix& cells, Index column);

/// The same by row, which does not load a stored column.
std::function<double(Index)> column_reader(const Sheet& sheet, Index column);

/// Refuses a cell that is no number, naming its place and the likely cause.
[[noreturn]] void refuse_word(const Sheet& sheet, Index column, const Word& word, std::string_view advice);

/// Turns those of the columns that hold TRUE and FALSE into ones and zeros, with a note.
void read_flags(Sheet& sheet, const Columns& columns, Notes& notes);

/// Refuses the first cell of these columns that is no number.
void require_numbers(const Sheet& sheet, const Columns& columns, std::string_view advice_for_text);

/// Refuses columns that mix decimal marks, or whose commas may separate thousands.
void require_one_decimal_mark(const Sheet& sheet, const Columns& columns);

/// The given columns, in that order; dense cells are moved in place.
Matrix select_columns(Matrix cells, const Columns& columns);
/// The same of a sheet, which may be stored, and loses its cells.
Matrix take_columns(Sheet& sheet, const Columns& columns);

/// A sparse matrix's columns from `first` on, as a matrix `count` wide. Entries outside are dropped.
Matrix slice_columns(Matrix cells, Index first, Index count);

}  // namespace fusefit::io
