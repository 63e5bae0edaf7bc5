// Arrays that stay on the disk, and are read through a window of a few megabytes. A mapping would not do: the
// system counts the pages around each one that is touched as the process's own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fusefit/stored_table.hpp"

namespace fusefit::io {

/// The numbers of a .npy file of at least `least_values`, unchecked. Null for any other file, and for a pipe.
std::shared_ptr<const StoredTable> open_stored_npy(const std::string& path, Index least_values);

/// These columns of the file at `path`. Reading a value that is not finite is refused.
std::shared_ptr<const StoredTable> stored_columns(std::shared_ptr<const StoredTable> table, std::string path,
                                                  std::vector<Index> columns);

/// Each value of one column as its position among `labels`, which rise.
std::shared_ptr<const StoredTable> stored_classes(std::shared_ptr<const StoredTable> column,
                                                  std::vector<double> labels);

}  // namespace fusefit::io
