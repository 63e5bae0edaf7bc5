// The files of the pair reductions.
#pragma once

#include "fusefit/io/data.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

struct PointFiles {
  std::vector<Matrix> sets;  ///< of one width, and all dense or all sparse
  Notes notes;
};

/// Files whose columns are all coordinates. Named columns line up by name if the files have the same names.
/// `ignore` leaves columns out of each file. A .npy file of f32 or f64 may come back mapped.
PointFiles read_points(const std::vector<std::string>& paths, const ParseOptions& options = {},
                       const std::vector<std::string>& ignore = {});

/// Like read_dataset, but y holds values: numbers as they were written, and other classes one-hot.
Dataset read_samples(const std::string& path, const ReadOptions& options = {});

/// check_output, for a name that must end in .npy.
void check_array_output(const std::string& path, const std::vector<std::string>& inputs);

/// Row-major. One column becomes a vector.
void write_array(const std::string& path, const std::vector<Index>& values, Index columns);
void write_array(const std::string& path, const std::vector<double>& values, Index columns);

}  // namespace fusefit::io
#pragma GCC visibility pop
