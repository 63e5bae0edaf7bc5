// The largest size among a set's values, and NaN if its CSR indices are not in order. Sizes are ordered as
// their bits are, with NaN above infinity.
#include <climits>

#include "buffer.hpp"
#include "common/pair_scores.hpp"
#include "cuda/sparse_rows.cuh"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {
namespace {

__global__ void __launch_bounds__(StreamTuning::threads)
    magnitude_kernel(const AnyRows rows, double* result) {
  long long largest = 0;
  const auto meet = [&](double value) {
    largest = std::max(largest, __double_as_longlong(value) & LLONG_MAX);
  };
  if (rows.sparse()) {
    for (Index row = grid_thread() / warp_size; row < rows.count; row += grid_threads() / warp_size) {
      const auto [first, count] = extent_of(rows, row);
      if (first < 0 || count < 0) meet(NAN);
      for (Index k = first + lane_index(); first >= 0 && k < first + count; k += warp_size) {
        meet(is_well_placed(rows, first, k) ? value_at(rows, k) : NAN);
      }
    }
  } else {
    const bool gaps = rows.stride != rows.columns;
#pragma unroll 4
    for (Index at = grid_thread(); at < rows.count * rows.columns; at += grid_threads()) {
      meet(value_at(rows, gaps ? at / rows.columns * rows.stride + at % rows.columns : at));
    }
  }
  largest = warp_reduce(largest, [](long long a, long long b) { return std::max(a, b); });
  if (lane_index() == 0) raise_to(result, __longlong_as_double(largest));
}

}  // namespace

double CudaBackend::magnitude(const AnyRows& rows) {
  Buffer<double> result(*this, 1);
  result.zero();
  launch_strided(*this, magnitude_kernel, rows.count * (rows.sparse() ? warp_size : rows.columns), rows,
                 raw(result.data()));
  return result.download()[0];
}

}  // namespace fusefit::kernels::cuda
