#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "fusefit/view.hpp"

namespace fusefit {

/// A row-major f64 matrix that owns its values, which start as zeros.
struct HostMatrix {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> values = std::vector<double>(rows * columns);

  double& operator()(Index i, Index j) { return values[i * columns + j]; }
  double operator()(Index i, Index j) const { return values[i * columns + j]; }
  std::span<double> row(Index i) { return std::span(values).subspan(i * columns, columns); }
  std::span<const double> row(Index i) const { return std::span(values).subspan(i * columns, columns); }
};

/// Over the length of a.
inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

/// sum += scale * term, over the length of the term.
inline void add_scaled(std::span<double> sum, double scale, std::span<const double> term) {
  for (std::size_t j = 0; j < term.size(); ++j) sum[j] += scale * term[j];
}

}  // namespace fusefit
