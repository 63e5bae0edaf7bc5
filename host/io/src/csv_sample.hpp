// The first records of a CSV file, from which its layout is found.
#pragma once

#include <algorithm>

#include "csv_layout.hpp"

namespace fusefit::io {

enum class Kind { missing, number, word };

struct Record {
  Lines from, after;  ///< the text with this record, and without it
  bool comment = false;
  Index size = 0;                   ///< with the empty fields at the end
  std::vector<std::string> fields;  ///< without them
  std::vector<Kind> kinds;

  Index line() const { return from.number() + 1; }
  Index width() const { return std::ssize(fields); }
  Index numbers() const { return std::count(kinds.begin(), kinds.end(), Kind::number); }
};

using Sample = std::vector<Record>;

/// Sets the layout's names and body, and may widen it. The sample was split at the right separator.
void find_header(const std::string& path, const Sample& sample, const Hints& hints, CsvLayout& layout);

}  // namespace fusefit::io
