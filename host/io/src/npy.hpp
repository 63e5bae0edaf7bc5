// NumPy's .npy: the magic string, a version, a header's length, the header (a Python dict of descr,
// fortran_order and shape), and the elements.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fusefit/io/data.hpp"

namespace fusefit::io {

/// Where a file holds its numbers.
struct NpyLayout {
  Index rows, columns, item_bytes, offset;
  bool fortran_order, big_endian;
  /// Reads elements that lie `step` bytes apart.
  void (*convert)(const char* items, Index step, bool big_endian, std::span<double> values);
};

/// From the start of a file of `file_bytes`. Nothing, for an array of strings.
std::optional<NpyLayout> layout_of_numbers(const std::string& path, std::string_view head, Index file_bytes);

/// What comes before the elements that write_npy takes.
std::string npy_header(std::string_view type, Index rows, Index columns);

/// Writes row-major elements of a NumPy type such as "<f8". One column becomes a vector.
void write_npy(const std::string& path, std::string_view type, Index rows, Index columns,
               std::string_view elements);

}  // namespace fusefit::io
