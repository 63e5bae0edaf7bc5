// The seam's other half: the threads and the f64 dense algebra that the CPU lends to host code, whatever the
// context's device.
#pragma once

#include <functional>

#include "common/device_ptr.hpp"

namespace fusefit::kernels::cpu {

/// Calls work(), which must not throw, once on each of up to `threads` threads. The dense
/// algebra of each stays on that thread.
void on_threads(int threads, const std::function<void()>& work);

/// Calls work() on this thread, whose dense algebra may meanwhile use `threads`.
void with_algebra_threads(int threads, const std::function<void()>& work);

// Matrices are row-major, in the host's memory, and have no empty side. Only the lower triangle of a
// triangular or symmetric matrix is read or written.

/// a = L, where L L^T = a. False if a is not positive definite.
bool cholesky(Matrix<double> a);

/// l = l^-1, for a small l.
void invert_small_triangle(Matrix<double> l);

/// b = scale l b
void triangle_times(double scale, Matrix<const double> l, Matrix<double> b);

enum class Transpose { no, yes };

/// b = b l, or b l^T
void times_triangle(Matrix<double> b, Matrix<const double> l, Transpose transpose);

/// gram += h^T h
void add_gram(Matrix<const double> h, Matrix<double> gram);

/// sum += a^T b
void add_transposed_product(Matrix<const double> a, Matrix<const double> b, Matrix<double> sum);

}  // namespace fusefit::kernels::cpu
