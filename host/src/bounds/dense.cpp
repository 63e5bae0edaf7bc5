#include "bounds/dense.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host_work.hpp"

namespace fusefit::bounds {
namespace {

namespace cpu = kernels::cpu;

kernels::Matrix<double> view(Dense& a) { return {kernels::DevicePtr(a.values.data()), a.rows, a.columns}; }

kernels::Matrix<const double> view(const Dense& a) {
  return {kernels::DevicePtr(a.values.data()), a.rows, a.columns};
}

Dense mirrored(Dense lower) {
  for (Index i = 0; i < lower.rows; ++i) {
    for (Index j = 0; j < i; ++j) lower(j, i) = lower(i, j);
  }
  return lower;
}

}  // namespace

Dense Dense::block(Index first_row, Index row_count, Index first_column, Index column_count) const {
  Dense part{row_count, column_count};
  for (Index i = 0; i < row_count; ++i) {
    std::copy_n(row(first_row + i).begin() + first_column, column_count, &part(i, 0));
  }
  return part;
}

double length(std::span<const double> values) {
  if (const double squares = dot(values, values); std::isnormal(squares)) return std::sqrt(squares);
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return value == 0 ? sum : std::hypot(sum, value); });
}

double trace(const Dense& a) {
  double sum = 0;
  for (Index i = 0; i < a.rows; ++i) sum += a(i, i);
  return sum;
}

void scale(Dense& a, double factor) {
  for (double& value : a.values) value *= factor;
}

Dense with_rows_scaled(Dense a, std::span<const double> factors) {
  for (Index i = 0; i < a.rows; ++i) {
    for (double& value : a.row(i)) value *= factors[i];
  }
  return a;
}

void add_to_diagonal(Dense& a, double value) {
  for (Index i = 0; i < a.rows; ++i) a(i, i) += value;
}

int normalise(Dense& a) {
  double largest = 0;
  for (const double value : a.values) largest = std::max(largest, std::abs(value));
  if (largest == 0) return 0;
  const int exponent = std::clamp(std::ilogb(largest), -1022, 1022);
  scale(a, std::ldexp(1.0, -exponent));
  return exponent;
}

std::vector<double> column_lengths(const Dense& a) {
  std::vector<double> lengths(a.columns);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index p = 0; p < a.columns; ++p) lengths[p] += a(i, p) * a(i, p);
  }
  for (double& value : lengths) value = std::sqrt(value);
  return lengths;
}

std::vector<double> make_unit(Dense& a) {
  std::vector<double> lengths = column_lengths(a);
  for (double& value : lengths) value = std::isfinite(value) ? value : 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index p = 0; p < a.columns; ++p) a(i, p) = lengths[p] > 0 ? a(i, p) / lengths[p] : 0;
  }
  return lengths;
}

std::vector<double> column(const Dense& a, Index p) { return a.block(0, a.rows, p, 1).values; }

Dense transposed(const Dense& a) {
  constexpr Index cache_line = 8;
  Dense result{a.columns, a.rows};
  for (Index first = 0; first < a.rows; first += cache_line) {
    const Index end = std::min(first + cache_line, a.rows);
    for (Index j = 0; j < a.columns; ++j) {
      for (Index i = first; i < end; ++i) result(j, i) = a(i, j);
    }
  }
  return result;
}

Dense product(const Dense& a, const Dense& b) { return transposed_product(transposed(a), b); }

Dense transposed_product(const Dense& a, const Dense& b) {
  Dense result{a.columns, b.columns};
  cpu::add_transposed_product(view(a), view(b), view(result));
  return result;
}

Dense column_gram(const Dense& a) {
  Dense gram{a.columns, a.columns};
  cpu::add_gram(view(a), view(gram));
  return mirrored(std::move(gram));
}

Dense row_gram(const Dense& a) {
  constexpr Index panel = 512;
  Dense gram{a.rows, a.rows};
  for (Index first = 0; first < a.columns; first += panel) {
    const Dense part = transposed(a.block(0, a.rows, first, std::min(panel, a.columns - first)));
    cpu::add_gram(view(part), view(gram));
  }
  return mirrored(std::move(gram));
}

std::optional<Dense> cholesky(Dense a) {
  // Some LAPACKs take a NaN pivot for a positive one.
  if (!cpu::cholesky(view(a)) || !std::isfinite(trace(a))) return std::nullopt;
  for (Index i = 0; i < a.rows; ++i) std::fill_n(&a(i, i) + 1, a.columns - i - 1, 0.0);
  return a;
}

Dense triangle_inverse(Dense l) {
  cpu::invert_small_triangle(view(l));
  return l;
}

Dense triangle_times(const Dense& l, Dense b) {
  cpu::triangle_times(1, view(l), view(b));
  return b;
}

Dense times_triangle(Dense b, const Dense& l) {
  cpu::times_triangle(view(b), view(l), cpu::Transpose::no);
  return b;
}

Dense times_triangle_transposed(Dense b, const Dense& l) {
  cpu::times_triangle(view(b), view(l), cpu::Transpose::yes);
  return b;
}

}  // namespace fusefit::bounds
