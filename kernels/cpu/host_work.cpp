#include "cpu/dense_algebra.hpp"
#include "cpu/team.hpp"

namespace fusefit::kernels::cpu {

void on_threads(int threads, const std::function<void()>& work) {
  if (threads > 1) spread_threads(threads);
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    const AlgebraThreads scope(1);
    work();
  }
}

void with_algebra_threads(int threads, const std::function<void()>& work) {
  const AlgebraThreads scope(threads);
  work();
}

}  // namespace fusefit::kernels::cpu
