// One row times a matrix of weights, by a whole block. Such a product is bound by the latency of its reads,
// so teams of lanes take turns over the terms, a lane reads four adjacent weights, and the teams' sums meet
// in shared memory. All arithmetic is Real.
#pragma once

#include "cuda/mlp_elements.cuh"
#include "cuda/sparse_rows.cuh"

namespace fusefit::kernels::cuda {

template <class Real, int Threads>
class RowProduct {
 public:
  static constexpr int most_columns = 4 * Threads;
  static constexpr std::size_t shared_bytes = most_columns * sizeof(Real);

  /// `columns` is a multiple of 4. The start of shared memory is taken.
  __device__ __forceinline__ explicit RowProduct(int columns)
      : columns_(columns), teams_(most_columns / columns) {}

  /// Sums term(k) for first <= k < end. A barrier must come before sum().
  template <class Read>
  __device__ __forceinline__ void add(const Real* weights, Index stride, Index first, Index end,
                                      Read term) const {
    const int team = 4 * thread_index() / columns_;
    if (team >= teams_) return;
    weights += 4 * thread_index() % columns_;
    Run<Real, 4> sums = {};
#pragma unroll 4
    for (Index k = first + team; k < end; k += teams_) {
      const Term<Real> x = term(k);
      const Run<Real, 4> row = run_at<4>(weights + x.index * stride);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.at[i] += x.value * row.at[i];
    }
    run_at<4>(shared_memory<Real>() + 4 * thread_index()) = sums;
  }

  __device__ __forceinline__ void add(const Real* weights, Index stride, const AnyRows& sparse,
                                      Index row) const {
    const Index first = raw(sparse.offsets)[row];
    add(weights, stride, first, raw(sparse.offsets)[row + 1],
        [&](Index k) { return term_at(as<Real>(sparse), first, k); });
  }

  __device__ __forceinline__ Real sum(int column) const {
    Real total = 0;
#pragma unroll 8
    for (int team = 0; team < teams_; ++team) total += shared_memory<Real>()[team * columns_ + column];
    return total;
  }

 private:
  int columns_, teams_;
};

}  // namespace fusefit::kernels::cuda
