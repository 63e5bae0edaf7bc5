#pragma once

#include "columns.hpp"

namespace fusefit::io {

/// Fills in the task, y, and the target and class names from these columns.
void read_targets(const Sheet& sheet, const Columns& columns, std::optional<Task> task, Dataset& data);

/// The same from a file of labels, which must have one row for each row of `features`.
void read_label_file(const ReadOptions& options, const Sheet& features, Dataset& data);

}  // namespace fusefit::io
