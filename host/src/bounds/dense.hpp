// The f64 matrices that certificates are computed on. They stay on the host whatever the device: they are
// small, and each product waits for a decision about the one before.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "host_matrix.hpp"

namespace fusefit::bounds {

/// It has no empty side.
struct Dense : HostMatrix {
  Dense block(Index first_row, Index row_count, Index first_column, Index column_count) const;
};

/// Four times the relative rounding error of a sum of `terms` products, in any order, and of a few more
/// operations around it.
inline double margin(Index terms) {
  return 2 * static_cast<double>(terms + 8) * std::numeric_limits<double>::epsilon();
}

/// Euclidean; for a matrix's values, Frobenius.
double length(std::span<const double> values);
double trace(const Dense& a);
void scale(Dense& a, double factor);
Dense with_rows_scaled(Dense a, std::span<const double> factors);
void add_to_diagonal(Dense& a, double value);
/// Divides exactly by the power of two that brings the largest entry near 1, and returns its exponent.
int normalise(Dense& a);

std::vector<double> column(const Dense& a, Index p);
std::vector<double> column_lengths(const Dense& a);
/// Scales each column to length 1, and returns the lengths. Columns of zeros stay, and NaN counts as 0.
std::vector<double> make_unit(Dense& a);

Dense transposed(const Dense& a);
/// a b
Dense product(const Dense& a, const Dense& b);
/// a^T b
Dense transposed_product(const Dense& a, const Dense& b);
/// a^T a
Dense column_gram(const Dense& a);
/// a a^T
Dense row_gram(const Dense& a);

// Triangles are lower ones, with zeros above the diagonal.

/// l with l l^T = a; unset if a is not positive definite.
std::optional<Dense> cholesky(Dense a);
Dense triangle_inverse(Dense l);
/// l b
Dense triangle_times(const Dense& l, Dense b);
/// b l
Dense times_triangle(Dense b, const Dense& l);
/// b l^T
Dense times_triangle_transposed(Dense b, const Dense& l);

}  // namespace fusefit::bounds
