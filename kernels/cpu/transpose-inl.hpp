// The step of every transposition on the CPU: a square whose rows are 16 bytes long, turned in registers.
#if defined(FUSEFIT_CPU_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_TRANSPOSE_INL
#undef FUSEFIT_CPU_TRANSPOSE_INL
#else
#define FUSEFIT_CPU_TRANSPOSE_INL
#endif

#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

template <class T>
inline constexpr int square_side = 16 / sizeof(T);

/// Takes each row(i) as a vector of Full128<T>, and writes column j at target + j * stride.
template <class T, class Row>
HWY_INLINE void transpose_square(const Row& row, T* target, Index stride) {
  const hn::Full128<T> d;
  const auto store = [&](int j, auto even, auto odd) FUSEFIT_INLINE_LAMBDA {
    hn::StoreU(hn::InterleaveLower(d, even, odd), d, target + j * stride);
    hn::StoreU(hn::InterleaveUpper(d, even, odd), d, target + (j + 1) * stride);
  };
  const auto first = row(0), second = row(1);
  if constexpr (square_side<T> == 2) {
    store(0, first, second);
  } else {
    const auto third = row(2), fourth = row(3);
    store(0, hn::InterleaveLower(d, first, third), hn::InterleaveLower(d, second, fourth));
    store(2, hn::InterleaveUpper(d, first, third), hn::InterleaveUpper(d, second, fourth));
  }
}

/// target[k * stride + i] = rows[i][k], for each of the square_side rows and each k below `count`.
template <class T>
HWY_INLINE void transpose_rows(const T* const (&rows)[square_side<T>], Index count, T* target, Index stride) {
  constexpr int side = square_side<T>;
  Index k = 0;
  for (; k + side <= count; k += side) {
    transpose_square([&](int i) FUSEFIT_INLINE_LAMBDA { return hn::LoadU(hn::Full128<T>(), rows[i] + k); },
                     target + k * stride, stride);
  }
  for (; k < count; ++k) {
    for (int i = 0; i < side; ++i) target[k * stride + i] = rows[i][k];
  }
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
