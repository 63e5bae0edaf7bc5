// Reading CSR rows. The host cannot check those in device memory without waiting, so kernels do.
#pragma once

#include "common/device_ptr.hpp"
#include "cuda/simt.cuh"

namespace fusefit::kernels::cuda {

/// One of a row's values, and its column.
template <class Real>
struct Term {
  Real value;
  Index index;
};

/// Whether entry k, of the row whose entries start at `first`, names a column that exists and that follows
/// the one before.
template <class T>
__device__ __forceinline__ bool is_well_placed(const RowsOf<T>& rows, Index first, Index k) {
  const std::int32_t index = raw(rows.indices)[k];
  return index >= 0 && index < rows.columns && (k == first || raw(rows.indices)[k - 1] < index);
}

/// That entry. One that is not well placed reads as NaN in column 0, which spoils the row's results.
template <class Real>
__device__ __forceinline__ Term<Real> term_at(const RowsOf<Real>& rows, Index first, Index k) {
  const Term<Real> term{raw(rows.values)[k], raw(rows.indices)[k]};
  return is_well_placed(rows, first, k) ? term : Term<Real>{NAN, 0};
}

/// The first place from `begin` to `end` whose key is at least `least`, among rising keys.
template <class Key>
__device__ __forceinline__ Index first_from(const Key* keys, Index begin, Index end, Key least) {
  while (begin < end) {
    const Index middle = (begin + end) / 2;
    if (keys[middle] < least) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace fusefit::kernels::cuda
