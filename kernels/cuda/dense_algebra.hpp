// f32 and f64 dense algebra on cuBLAS and cuSOLVER, in the row-major terms of the seam.
#pragma once

#include <memory>

#include "cuda/cuda_backend.hpp"

namespace fusefit::kernels::cuda {

enum class Triangle { lower, upper };

/// Every call enqueues on the back end's stream. No matrix may be empty.
class DenseAlgebra {
 public:
  explicit DenseAlgebra(CudaBackend& backend);
  ~DenseAlgebra();

  void multiply(const Multiply& operation);
  /// Replaces each row x by T^-1 x, or by T^-T x, for one triangle T of `matrix`.
  void solve_rows(Matrix<const Any> matrix, Triangle triangle, bool transposed, Matrix<Any> rows);

  /// Replaces the upper triangle of A by U, where U^T U = A. `failure` becomes nonzero if a pivot is 0 or
  /// less.
  void factor(Matrix<Any> upper, DevicePtr<int> failure);
  /// As the operation does, from the upper triangle and for an order of 2 or more. The matrix becomes Q^T.
  void tridiagonalise(const Tridiagonalise& operation);
  /// For a matrix no taller than wide: replaces the lower triangle by L, where A = L Q with orthonormal rows
  /// in Q, and spoils the rest.
  void lq_factor(Matrix<double> matrix);
  /// For a matrix no taller than wide. It waits, to learn whether the iteration converged.
  void singular_values(const SingularValues& operation);

 private:
  struct Libraries;

  /// The much faster way, by a polar decomposition. It leaves the matrix alone, and says whether it served.
  bool try_polar_factors(const SingularValues& operation);

  CudaBackend& backend_;
  std::unique_ptr<Libraries> libraries_;
};

}  // namespace fusefit::kernels::cuda
