// For each system, in f64: U^T U = A + ridge I by cuSOLVER, so that L = U^T. Row i of L^-1 is U^-1 e_i, and a
// solution is U^-1 U^-T b, by cuBLAS's triangular solves. The inverse's diagonal is the squared column norms
// of L^-1, summed in a fixed order.
//
// The systems take turns in one order x order workspace. The host never waits: a failed factorisation is
// noted on the device, the solves run on its remains, and the last kernel replaces their results by NaN.
#include <limits>

#include "buffer.hpp"
#include "cuda/dense_algebra.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int warps = 16, block_threads = warps * warp_size;

/// One system's part of a RidgeSolve.
struct System {
  Index order, outputs;
  double ridge;
  double* matrix;
  const double* right;
  double* solutions;
  double* inverse_diagonal;
};

/// Moves A + ridge I to the upper triangle of `factor`, which is the faster one for cuSOLVER, and leaves the
/// solves their right-hand sides: I in A's place, and b in the solutions'. A block takes a row.
__global__ void __launch_bounds__(block_threads) ridge_set_up_kernel(const System system, double* factor) {
  const Index row = blockIdx.x, order = system.order;
  for (Index column = thread_index(); column < order; column += block_threads) {
    const Index at = row * order + column;
    if (row < order) {
      factor[column * order + row] =
          column > row ? 0 : system.matrix[at] + (column == row ? system.ridge : 0);
      system.matrix[at] = column == row ? 1 : 0;
    }
    if (row < system.outputs) system.solutions[at] = system.right[at];
  }
}

/// A block takes 32 columns, and its warps take the rows in turn. Shared memory: one partial sum a thread.
__global__ void __launch_bounds__(block_threads)
    ridge_finish_kernel(const System system, const int* failure) {
  const int warp = warp_index(), lane = lane_index();
  const Index first_column = Index{blockIdx.x} * warp_size, column = first_column + lane,
              order = system.order;

  double sum = 0;
  for (Index row = first_column + warp; row < order; row += warps) {
    const double element = column <= row ? system.matrix[row * order + column] : 0;
    sum += element * element;
  }
  double* partial_sums = shared_memory<double>();
  partial_sums[thread_index()] = sum;
  __syncthreads();
  if (warp > 0 || column >= order) return;

  for (int other = 1; other < warps; ++other) sum += partial_sums[other * warp_size + lane];
  if (*failure != 0) {
    sum = std::numeric_limits<double>::quiet_NaN();
    for (Index output = 0; output < system.outputs; ++output) system.solutions[output * order + column] = sum;
  }
  system.inverse_diagonal[column] = sum;
}

}  // namespace

void CudaBackend::ridge_solve(const RidgeSolve& operation) {
  const Index order = operation.order, outputs = operation.outputs;
  if (order == 0) return;
  note_kernel("ridge_solve/cusolver");
  DenseAlgebra& algebra = dense_algebra();
  const Buffer<double> factor(*this, order * order);
  const Matrix<double> upper = factor.matrix(order, order);
  const Buffer<int> failure(*this, 1);

  for (Index s = 0; s < operation.count; ++s) {
    const Matrix<double> matrix{operation.matrices + s * order * order, order, order};
    const Matrix<double> solutions{operation.solutions + s * outputs * order, outputs, order};
    const System system{order,
                        outputs,
                        operation.ridges[s],
                        raw(matrix.data),
                        raw(operation.right),
                        raw(solutions.data),
                        raw(operation.inverse_diagonals + s * order)};

    launch(*this, ridge_set_up_kernel, std::max(order, outputs), block_threads, 0, system,
           raw(factor.data()));
    algebra.factor(upper, failure.data());
    algebra.solve_rows(upper, Triangle::upper, /*transposed=*/false, matrix);
    if (outputs > 0) {
      algebra.solve_rows(upper, Triangle::upper, /*transposed=*/true, solutions);
      algebra.solve_rows(upper, Triangle::upper, /*transposed=*/false, solutions);
    }
    launch(*this, ridge_finish_kernel, ceil_div<Index>(order, warp_size), block_threads,
           block_threads * sizeof(double), system, raw(failure.data()));
  }
}

}  // namespace fusefit::kernels::cuda
