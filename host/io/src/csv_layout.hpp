#pragma once

#include "sheet.hpp"

namespace fusefit::io {

/// What the first lines of a CSV file say about the whole.
struct CsvLayout {
  char separator = ',';     ///< ' ' stands for any run of spaces and tabs
  char decimal_mark = '.';  ///< the likelier one
  Index columns = 0;
  std::vector<std::string> names;  ///< one a column, or none
  Lines body{""};                  ///< what follows the title and the header
  bool may_be_one_column = false;  ///< every row could as well be one number with a decimal comma
  Notes notes;
};

CsvLayout find_layout(const std::string& path, std::string_view text, const Hints& hints);

}  // namespace fusefit::io
