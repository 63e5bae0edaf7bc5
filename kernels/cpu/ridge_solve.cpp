// With L L^T = A + ridge I and W = L^-1: x = W^T W b, and the inverse's diagonal is the squared lengths of
// W's columns. 2/3 order^3 FLOP a system, in f64 and in place. Systems run side by side, one a thread, where
// that keeps more threads busy than a threaded factorisation would; only the latter's last bits depend on the
// thread count. Subnormal results are flushed to zero. A rough solve does the same in f32, in the first half
// of a system's memory.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "cpu/cpu_backend.hpp"
#include "cpu/dense_algebra.hpp"
#include "cpu/flush_subnormals.hpp"
#include "rough_solve.hpp"

namespace fusefit::kernels::cpu {
namespace {

/// A factorisation keeps about one thread busy for this many rows.
constexpr Index rows_a_thread = 256;

/// [A 0; B C]^-1 = [A^-1 0; -C^-1 B A^-1, C^-1]. Halving puts nearly all the work into triangular products,
/// which beats OpenBLAS's own dtrtri, most at low orders; and Eigen has no such routine.
template <class T>
void invert_triangle(Matrix<T> l) {
  constexpr Index small = 32, cache_line = 64 / sizeof(T);
  if (l.rows <= small) return invert_small_triangle(l);
  const Index top = round_up(l.rows / 2, cache_line), bottom = l.rows - top;
  const Matrix<T> a{l.data, top, top, l.stride};
  const Matrix<T> b{l.data + top * l.stride, bottom, top, l.stride};
  const Matrix<T> c{b.data + top, bottom, bottom, l.stride};
  invert_triangle(a);
  invert_triangle(c);
  times_triangle(b, a, Transpose::no);
  triangle_times(T{-1}, c, b);
}

/// `solutions` holds the right-hand sides, and `matrix` has its ridge.
template <class T>
void solve_in_place(Matrix<T> matrix, Matrix<T> solutions, double* diagonal) {
  const Index order = matrix.rows;
  if (!cholesky(matrix)) {
    std::fill_n(raw(solutions.data), solutions.rows * order, std::numeric_limits<T>::quiet_NaN());
    std::fill_n(diagonal, order, std::numeric_limits<double>::quiet_NaN());
    return;
  }
  invert_triangle(matrix);

  std::fill_n(diagonal, order, 0.0);
  for (Index i = 0; i < order; ++i) {
    const T* const row = raw(matrix.data) + i * order;
    for (Index j = 0; j <= i; ++j) diagonal[j] += row[j] * row[j];
  }
  if (solutions.rows == 0) return;
  times_triangle(solutions, matrix, Transpose::yes);
  times_triangle(solutions, matrix, Transpose::no);
}

/// Rounds a lower triangle to f32 within its own memory.
Matrix<float> narrowed(Matrix<double> matrix) {
  constexpr Index run = 256;
  std::array<float, run> rounded = {};
  auto* const target = reinterpret_cast<float*>(raw(matrix.data));
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j <= i; j += run) {
      const Index count = std::min(run, i + 1 - j), at = i * matrix.stride + j;
      std::copy_n(raw(matrix.data) + at, count, rounded.begin());
      std::memcpy(target + at, rounded.data(), count * sizeof(float));
    }
  }
  return {DevicePtr(target), matrix.rows, matrix.columns, matrix.stride};
}

/// In f32 if there is `room` for its solutions in that type.
void solve(const RidgeSolve& operation, Index system, int threads, float* room = nullptr) {
  const AlgebraThreads scope(threads);
  const Index order = operation.order, unknowns = operation.outputs * order;
  const Matrix<double> matrix{operation.matrices + system * order * order, order, order};
  double* const solutions = raw(operation.solutions) + system * unknowns;
  double* const diagonal = raw(operation.inverse_diagonals) + system * order;
  for (Index i = 0; i < order; ++i) raw(matrix.data)[i * order + i] += operation.ridges[system];
  if (room == nullptr) {
    std::copy_n(raw(operation.right), unknowns, solutions);
    return solve_in_place<double>(matrix, {DevicePtr(solutions), operation.outputs, order}, diagonal);
  }
  std::copy_n(raw(operation.right), unknowns, room);
  solve_in_place<float>(narrowed(matrix), {DevicePtr(room), operation.outputs, order}, diagonal);
  std::copy_n(room, unknowns, solutions);
}

void solve_side_by_side(const Backend& backend, const RidgeSolve& operation) {
  const Index unknowns = operation.outputs * operation.order;
  std::vector<float> room(operation.count * unknowns);
#pragma omp parallel for num_threads(backend.threads()) schedule(dynamic)
  for (Index system = 0; system < operation.count; ++system) {
    const FlushSubnormals flush;
    const bool rough = solves_roughly(backend, operation.order, operation.ridges[system]);
    solve(operation, system, 1, rough ? room.data() + system * unknowns : nullptr);
  }
}

}  // namespace

void CpuBackend::ridge_solve(const RidgeSolve& operation) {
  if (operation.order == 0) return;
  note_kernel("ridge_solve/cholesky");
  const FlushSubnormals flush(threads_);
  const int team = std::clamp<Index>(operation.order / rows_a_thread, 1, threads_);
  const Index last_round = operation.count % threads_;
  const Index side_by_side = last_round < team ? operation.count - last_round : operation.count;
#pragma omp parallel for num_threads(threads_) schedule(dynamic)
  for (Index system = 0; system < side_by_side; ++system) solve(operation, system, 1);
  for (Index system = side_by_side; system < operation.count; ++system) solve(operation, system, team);
}

}  // namespace fusefit::kernels::cpu

namespace fusefit::kernels {

bool solves_roughly(const Backend& backend, Index order, double ridge) {
  return order > 128 && ridge >= 3e-4 && dynamic_cast<const cpu::CpuBackend*>(&backend) != nullptr;
}

void rough_ridge_solve(Backend& backend, const RidgeSolve& operation) {
  const double largest = *std::max_element(operation.ridges, operation.ridges + operation.count);
  if (!solves_roughly(backend, operation.order, largest)) return backend.ridge_solve(operation);
  backend.note_kernel("ridge_solve/f32");
  cpu::solve_side_by_side(backend, operation);
}

}  // namespace fusefit::kernels
