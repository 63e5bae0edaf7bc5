// The dense algebra of host_work.hpp, as the ridge operations use it. The build picks one of two files to
// define it: dense_lapack.cpp, or dense_eigen.cpp where there is no LAPACK.
#pragma once

#include <omp.h>

#include <algorithm>

#include "host_work.hpp"

namespace fusefit::kernels::cpu {

// host_work.hpp's functions of these names, in f32.
bool cholesky(Matrix<float> a);
void invert_small_triangle(Matrix<float> l);
void triangle_times(float scale, Matrix<const float> l, Matrix<float> b);
void times_triangle(Matrix<float> b, Matrix<const float> l, Transpose transpose);

/// Sets the threads that this thread's dense algebra may use, until the end of the scope. OpenMP keeps that
/// count for each thread, so no other thread sees it. A BLAS with a thread pool of its own ignores it.
class AlgebraThreads {
 public:
  /// OpenBLAS's tasks wait for each other, so it hangs if it is granted fewer threads than it asks for.
  explicit AlgebraThreads(int threads) {
    omp_set_dynamic(0);
    omp_set_num_threads(omp_get_max_active_levels() > 0 ? std::min(threads, omp_get_thread_limit()) : 1);
  }
  AlgebraThreads(const AlgebraThreads&) = delete;
  AlgebraThreads& operator=(const AlgebraThreads&) = delete;
  ~AlgebraThreads() {
    omp_set_num_threads(before_);
    omp_set_dynamic(dynamic_before_);
  }

 private:
  int before_ = omp_get_max_threads();
  int dynamic_before_ = omp_get_dynamic();
};

}  // namespace fusefit::kernels::cpu
