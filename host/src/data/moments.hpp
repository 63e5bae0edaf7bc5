#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "fusefit/stored_table.hpp"

namespace fusefit {

/// A value on its column's scale: logarithmic past a positive knee, and unchanged where the knee is 0.
inline double bent(double value, double knee) {
  return knee > 0 ? std::copysign(std::log1p(std::abs(value) / knee), value) : value;
}

struct ColumnMoments {
  Index non_zeros = 0;
  double largest = 0;  ///< in magnitude
  double mean = 0;
  double spread = 0;  ///< the standard deviation; exactly 0 for a constant column
  double skewness = 0;
};

/// Each column's moments over the chosen rows, bent by its knee if any are given. A dense table and its
/// sparse form give the same bits.
std::vector<ColumnMoments> column_moments(const AnyTable& table, std::span<const Index> rows,
                                          std::span<const double> knees = {});

/// Each column's geometric mean of its non-zero magnitudes over the chosen rows; 1 if it has none.
std::vector<double> typical_sizes(const AnyTable& table, std::span<const Index> rows,
                                  std::span<const ColumnMoments> columns);

/// The mean of (sqrt d - |x|_1 / |x|_2) / (sqrt d - 1) over rows. A row of zeros counts as 1, one column as
/// 0.
double hoyer_sparsity(const AnyTable& table);

}  // namespace fusefit
