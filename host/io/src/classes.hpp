#pragma once

#include "sheet.hpp"

namespace fusefit::io {

/// Fills in the class names, and y with each row's position among them. Unless the classes were `asked_for`,
/// it refuses a column that may mean something else.
void read_classes(const Sheet& sheet, Index column, bool asked_for, Dataset& data);

}  // namespace fusefit::io
