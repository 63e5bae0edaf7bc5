// Works out again, by f32 multiply-adds on the points themselves, the entries of a split product whose sums
// met a point with a unit of NaN.
//
// A thread owns an entry, or a few of a sketch's row; no shared memory. Such entries are NaN, so nearly every
// thread reads one number and ends.
#include "cuda/design_entries.cuh"
#include "cuda/shared_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

/// Radial features refuse no point.
__device__ __forceinline__ float feature_of(const Design& design, Index point, Index feature) {
  const Matrix<const float> weights = as<float>(design.map.weights);
  const float* x = raw(as<float>(design.points.values)) + point * design.points.stride;
  float z = 0;
#pragma unroll 4
  for (Index k = 0; k < weights.rows; ++k) z = fmaf(x[k], raw(weights.data)[k * weights.stride + feature], z);
  return feature_value(design.map.function, z + raw(as<float>(design.map.biases))[feature]);
}

/// Calls visit(line, coefficient) for the streamed lines that a row of the target sums.
template <class Visit>
__device__ __forceinline__ void for_each_term(const SplitProduct& product, Index row, Visit visit) {
  const Index period_rows = product.folds ? SplitLines::group : product.coefficients.rows;
  const Index first = row / period_rows * product.period, place = row % period_rows;
  const Index end = std::min(first + product.period, product.streamed.halves.rows);
  const float* coefficients =
      raw(product.coefficients.data) + (product.folds ? 0 : place * product.coefficients.stride);
  for (Index line = first + (product.folds ? place : 0); line < end;
       line += product.folds ? period_rows : 1) {
    visit(line, coefficients[line]);
  }
}

__device__ __forceinline__ bool met_refused_point(const SplitProduct& product, Index row, Index held) {
  bool met = std::isnan(raw(product.held.terms.data)[held]);
  for_each_term(product, row,
                [&](Index line, float) { met |= std::isnan(raw(product.streamed.terms.data)[line]); });
  return met;
}

__device__ __forceinline__ float entry_of(const SplitProduct& product, const DesignPart& part,
                                          bool holds_points, Index row, Index held) {
  float sum = 0;
  for_each_term(product, row, [&](Index line, float coefficient) {
    const Index point = SplitLines::point(part, static_cast<unsigned>(holds_points ? held : line));
    if (point >= part.design.points.count) return;
    sum = fmaf(coefficient, feature_of(part.design, point, holds_points ? line : held), sum);
  });
  return sum;
}

/// Each of the target's first `rows` has `owners` threads, which look only at the first of their entries.
__global__ void __launch_bounds__(StreamTuning::threads, 2)
    split_repair_kernel(const SplitProduct product, const DesignPart part, bool holds_points, Index rows,
                        Index owners) {
  for (Index item = grid_thread(); item < rows * owners; item += grid_threads()) {
    const Index row = item / owners, first = item % owners, start = row * product.target.stride;
    float found = 0;
    with_panel_type<float>(product.target,
                           [&](auto target) { found = converted<float>(raw(target.data)[start + first]); });
    if (!std::isnan(found) || !met_refused_point(product, row, first)) continue;
    for (Index column = first; column < product.target.columns; column += owners) {
      const float entry = entry_of(product, part, holds_points, row, column);
      with_panel_type<float>(product.target, [&]<class T>(Matrix<T> target) {
        raw(target.data)[start + column] = converted<T>(entry);
      });
    }
  }
}

}  // namespace

void repair_product(CudaBackend& backend, const SplitProduct& product, const DesignPart& part,
                    bool holds_points) {
  if (product.held.rough) return;
  // A point spoils a whole row of a sketch, which is too large to read again.
  constexpr Index sketch_entries_a_thread = 16;
  const Index owners = ceil_div<Index>(product.target.columns, product.folds ? sketch_entries_a_thread : 1);
  const Index rows = product.folds
                         ? product.target.rows
                         : ceil_div(product.streamed.halves.rows, product.period) * product.coefficients.rows;
  launch_strided(backend, split_repair_kernel, rows * owners, product, part, holds_points, rows, owners);
}

}  // namespace fusefit::kernels::cuda
