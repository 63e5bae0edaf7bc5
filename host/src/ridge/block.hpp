// The solver's matrices: small ones on the host, and any in the device's memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "host_matrix.hpp"
#include "staging.hpp"

namespace fusefit::ridge {

using kernels::Matrix;

struct Block : HostMatrix {
  /// The first `count` columns, with zeros past the last.
  Block with_columns(Index count) const {
    Block part{rows, count};
    for (Index i = 0; i < rows; ++i)
      std::copy_n(row(i).begin(), std::min(count, columns), part.row(i).begin());
    return part;
  }
};

inline double total(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }

inline double epsilon(Element element) { return element == Element::f64 ? 0x1p-52 : 0x1p-23; }

/// Numbers that are uniform with variance 1, the same on every call. Products with them estimate norms.
Block probes(Index count, Index length);

template <class T>
Matrix<T> corner(const Matrix<T>& matrix, Index top, Index left, Index rows, Index columns) {
  return {matrix.data + (top * matrix.stride + left), rows, columns, matrix.stride};
}

/// Converts as it copies.
void copy(Backend& backend, Matrix<const Any> source, Matrix<Any> target);
Block download(Backend& backend, Matrix<const Any> source, bool transposed = false);
std::vector<double> diagonal_of(Backend& backend, Matrix<const Any> square);

class DeviceMatrix {
 public:
  DeviceMatrix() = default;
  DeviceMatrix(Backend& backend, Index rows, Index columns, Element element)
      : bytes_(backend, rows * columns * element_bytes(element)),
        view_{{raw(bytes_.data()), element}, rows, columns} {}
  DeviceMatrix(Backend& backend, const Block& block, Element element);
  DeviceMatrix(Backend& backend, Matrix<const Any> source, Element element)
      : DeviceMatrix(backend, source.rows, source.columns, element) {
    copy(backend, source, view_);
  }

  const Matrix<Any>& view() const { return view_; }
  Matrix<double> doubles() const { return kernels::as<double>(view_); }
  void zero() { bytes_.zero(); }

 private:
  Buffer<std::byte> bytes_;
  Matrix<Any> view_;
};

DeviceMatrix identity(Backend& backend, Index order, Element element);

/// a b, or a b^T, in b's number type.
Block times(Backend& backend, const Block& a, Matrix<const Any> b, bool transposed = false);

}  // namespace fusefit::ridge
