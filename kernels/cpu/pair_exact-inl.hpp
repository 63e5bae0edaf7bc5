// The f64 arithmetic that decides a pair reduction.
#if defined(FUSEFIT_CPU_PAIR_EXACT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_EXACT_INL
#undef FUSEFIT_CPU_PAIR_EXACT_INL
#else
#define FUSEFIT_CPU_PAIR_EXACT_INL
#endif

#include <atomic>
#include <cmath>

#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// |a - b|^2 by direct differences in f64. With fewer columns than a vector has lanes, it adds them in order.
template <class T>
HWY_INLINE double exact_square(const T* a, const T* b, Index count) {
  using Squares = Tile<double, 1, 4>;
  const hn::ScalableTag<double> wide;
  const auto difference = [&](Index k) FUSEFIT_INLINE_LAMBDA {
    if constexpr (std::is_same_v<T, double>) {
      return hn::Sub(hn::LoadU(wide, a + k), hn::LoadU(wide, b + k));
    } else {
      const hn::Rebind<float, decltype(wide)> narrow;
      return hn::Sub(hn::PromoteTo(wide, hn::LoadU(narrow, a + k)),
                     hn::PromoteTo(wide, hn::LoadU(narrow, b + k)));
    }
  };
  double total = 0;
  Index k = 0;
  if (count >= lanes<double>) {
    Squares squares;
    for (; k + Squares::columns <= count; k += Squares::columns) {
      squares.for_each([&](int, int j, Vector<double>& sum) FUSEFIT_INLINE_LAMBDA {
        const Vector<double> step = difference(k + j);
        sum = hn::MulAdd(step, step, sum);
      });
    }
    const auto& parts = squares.sums[0];
    Vector<double> sum = hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3]));
    for (; k + lanes<double> <= count; k += lanes<double>) {
      const Vector<double> step = difference(k);
      sum = hn::MulAdd(step, step, sum);
    }
    total = hn::ReduceSum(wide, sum);
  }
  for (int rest = 1; rest < lanes<double> && k < count; ++rest, ++k) {
    const double step = static_cast<double>(a[k]) - b[k];
    total = HWY_NATIVE_FMA ? std::fma(step, step, total) : step * step + total;
  }
  return total;
}

/// What PairPolicy needs of a device. The distance is not inlined, so that every caller gets the same bits.
struct PairDevice {
  static double load(double* bar) { return std::atomic_ref(*bar).load(std::memory_order_relaxed); }

  static void raise(double* bar, double value) {
    for (double seen = load(bar); seen < value;) {
      if (std::atomic_ref(*bar).compare_exchange_weak(seen, value, std::memory_order_relaxed)) return;
    }
  }

  template <class T>
  static HWY_NOINLINE double squared_distance(const T* a, const T* b, Index count) {
    return exact_square(a, b, count);
  }
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
