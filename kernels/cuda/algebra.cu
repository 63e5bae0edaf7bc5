// The seam's dense algebra: cuBLAS and cuSOLVER, and the moves between their layouts and the seam's.
#include "buffer.hpp"
#include "common/convert.hpp"
#include "cuda/dense_algebra.hpp"
#include "cuda/matrices.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {
namespace {

/// Copies one triangle of a square source to the other triangle of the target, which may be the same matrix.
struct Mirror {
  Triangle source;
  double ridge = 0;       ///< added to the diagonal
  int* failed = nullptr;  ///< if given, set where the diagonal is not positive
};

constexpr int side = warp_size, mirror_warps = StreamTuning::threads / warp_size;

/// A block turns one 32 x 32 tile over in shared memory.
template <class Real>
__global__ void __launch_bounds__(StreamTuning::threads)
    mirror_kernel(const Matrix<const Real> source, const Matrix<Real> target, const Mirror mirror) {
  const auto taken = [&](Index row, Index column) {
    return std::max(row, column) < source.rows &&
           (mirror.source == Triangle::lower ? column <= row : row <= column);
  };
  const Index top = Index{blockIdx.y} * side, left = Index{blockIdx.x} * side;
  if (!taken(top, left)) return;
  Real* tile = shared_memory<Real>();
  const int lane = lane_index();
  for (int i = warp_index(); i < side; i += mirror_warps) {
    if (taken(top + i, left + lane))
      tile[i * (side + 1) + lane] = raw(source.data)[(top + i) * source.stride + left + lane];
  }
  __syncthreads();
  for (int i = warp_index(); i < side; i += mirror_warps) {
    if (!taken(top + lane, left + i)) continue;
    Real value = tile[lane * (side + 1) + i];
    if (top + lane == left + i) {
      value = static_cast<Real>(value + mirror.ridge);
      if (mirror.failed != nullptr && !(value > 0)) atomicMax(mirror.failed, 1);
    }
    raw(target.data)[(left + i) * target.stride + top + lane] = value;
  }
}

void mirror(CudaBackend& backend, Matrix<const Any> source, Matrix<Any> target, const Mirror& how) {
  const auto tiles = static_cast<unsigned>(ceil_div<Index>(source.rows, side));
  with_real(source.data.element(), [&](auto zero) {
    using Real = decltype(zero);
    launch(backend, mirror_kernel<Real>, dim3(tiles, tiles), StreamTuning::threads,
           side * (side + 1) * sizeof(Real), as<Real>(source), as<Real>(target), how);
  });
}

}  // namespace

void CudaBackend::multiply(const Multiply& operation) {
  note_kernel("multiply/cublas");
  dense_algebra().multiply(operation);
}

void CudaBackend::cholesky(const Cholesky& operation) {
  note_kernel("cholesky/cusolver");
  // The upper triangle is the faster one for cuSOLVER, which may let a NaN pivot pass.
  mirror(*this, operation.matrix, operation.matrix, {Triangle::lower, operation.ridge});
  dense_algebra().factor(operation.matrix, operation.failed);
  mirror(*this, operation.matrix, operation.matrix, {Triangle::upper, 0, raw(operation.failed)});
}

void CudaBackend::triangular_solve(const TriangularSolve& operation) {
  note_kernel("triangular_solve/cublas");
  dense_algebra().solve_rows(operation.factor, Triangle::lower, operation.transposed, operation.rows);
}

// Q is formed once. An iteration rotates one vector at a time, which is then a single product and not a
// chain of reflections.
void CudaBackend::tridiagonalise(const Tridiagonalise& operation) {
  note_kernel("tridiagonalise/cusolver");
  if (operation.matrix.rows == 1) {
    copy(*this, operation.matrix, {operation.diagonal, 1, 1});
    return with_real(operation.matrix.data.element(), [&](auto zero) {
      const auto one = zero + 1;
      upload(operation.matrix.data, &one, sizeof one);
    });
  }
  mirror(*this, operation.matrix, operation.matrix, {Triangle::lower});
  dense_algebra().tridiagonalise(operation);
}

void CudaBackend::rotate(const Rotate& operation) {
  note_kernel("rotate/cublas");
  const Matrix<Any>& rows = operation.rows;
  const Buffer<std::byte> room(*this, rows.rows * rows.columns * element_bytes(rows.data.element()));
  const Matrix<Any> before{{raw(room.data()), rows.data.element()}, rows.rows, rows.columns};
  copy(*this, rows, before);
  dense_algebra().multiply({before, false, operation.matrix, operation.transposed, rows});
}

void CudaBackend::qr_update(const QrUpdate& operation) {
  note_kernel("qr_update/cusolver");
  const Index order = operation.triangle.rows, height = order + operation.rows.rows;
  const Buffer<double> room(*this, order * height);
  const Matrix<double> stack = room.matrix(order, height);
  transpose(*this, operation.triangle, stack);
  transpose(*this, operation.rows, from(stack, 0, order));
  dense_algebra().lq_factor(stack);
  mirror(*this, stack, operation.triangle, {Triangle::lower});
}

void CudaBackend::singular_values(const SingularValues& operation) {
  note_kernel("singular_values/cusolver");
  const Index rows = operation.matrix.rows, columns = operation.matrix.columns;
  if (rows <= columns) return dense_algebra().singular_values(operation);
  const Buffer<double> wide(*this, columns * rows), left(*this, columns * columns),
      right(*this, columns * rows);
  const SingularValues turned{wide.matrix(columns, rows), left.matrix(columns, columns), operation.values,
                              right.matrix(columns, rows)};
  transpose(*this, operation.matrix, turned.matrix);
  dense_algebra().singular_values(turned);
  transpose(*this, turned.left, operation.right);
  transpose(*this, turned.right, operation.left);
}

}  // namespace fusefit::kernels::cuda
