// Views of matrices in global memory, for kernels and the code that launches them.
#pragma once

#include "backend.hpp"

namespace fusefit::kernels::cuda {

/// The part of a matrix from one of its elements on.
template <class T>
FUSEFIT_PORTABLE Matrix<T> from(const Matrix<T>& matrix, Index row, Index column) {
  return {matrix.data + (row * matrix.stride + column), matrix.rows - row, matrix.columns - column,
          matrix.stride};
}

/// Its first rows and columns.
template <class T>
Matrix<T> corner(const Matrix<T>& matrix, Index rows, Index columns) {
  return {matrix.data, rows, columns, matrix.stride};
}

template <class T>
FUSEFIT_PORTABLE Matrix<const T> dense_matrix(const RowsOf<T>& rows) {
  return {rows.values, rows.count, rows.columns, rows.stride};
}

inline void copy(Backend& backend, const Matrix<const Any>& source, const Matrix<Any>& target) {
  backend.pack({source.rows, source.columns, source.data, source.stride, 1, target.data, target.stride, 1});
}

inline void transpose(Backend& backend, const Matrix<const Any>& source, const Matrix<Any>& target) {
  backend.pack({source.rows, source.columns, source.data, source.stride, 1, target.data, 1, target.stride});
}

}  // namespace fusefit::kernels::cuda
