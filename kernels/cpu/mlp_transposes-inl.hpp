// The two ways to multiply by transposed weights: transpose them first, or, for few rows, take dot products
// with the weights as they lie.
#if defined(FUSEFIT_CPU_MLP_TRANSPOSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_MLP_TRANSPOSES_INL
#undef FUSEFIT_CPU_MLP_TRANSPOSES_INL
#else
#define FUSEFIT_CPU_MLP_TRANSPOSES_INL
#endif

#include <algorithm>

#include "cpu/mlp_strips-inl.hpp"
#include "cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class Real>
void transpose(Strided<const Real> source, Index rows, Index columns, Strided<Real> target) {
  constexpr int side = square_side<Real>;
  // The target's lines for this many columns stay in L1 until they are full.
  constexpr Index panel = 144;
  for (Index left = 0; left < columns; left += panel) {
    const Index count = std::min(panel, columns - left);
    for (Index i = 0; i < round_up<Index>(rows, lanes<Real>); i += side) {
      // The last row fills the padding, where stale bytes could be slow subnormals.
      const Real* from[side];
      for (int k = 0; k < side; ++k) {
        from[k] = source.row(std::min(i + k, rows - 1)) + left;
        if (i + k + 2 * side < rows) prefetch(from[k] + 2 * side * source.stride, count);
      }
      transpose_rows(from, count, target.row(left) + i, target.stride);
    }
  }
}

/// Adds a vector's parts of Tag's size.
template <class Tag, class V>
HWY_INLINE hn::Vec<Tag> fold(Tag part, V whole) {
  if constexpr (std::is_same_v<V, hn::Vec<Tag>>) {
    return whole;
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return fold(part, hn::LowerHalf(half, whole) + hn::UpperHalf(half, whole));
  }
}

/// Lane i is the sum of the lanes of vectors[i].
template <int Count, class Tag, class V>
HWY_INLINE hn::Vec<Tag> sum_each(Tag part, const V* vectors) {
  if constexpr (Count == 1) {
    return fold(part, vectors[0]);
  } else {
    const auto low = sum_each<Count / 2>(part, vectors),
               high = sum_each<Count / 2>(part, vectors + Count / 2);
    return hn::ConcatEven(part, high, low) + hn::ConcatOdd(part, high, low);
  }
}

constexpr int dot_columns = 4;

/// RowCount rows and dot_columns columns, whose rows of b are given. Each lane of a sum takes its own share
/// of the depth.
template <int RowCount, class Real>
HWY_INLINE void add_dots(const Product<Real>& product, const Real* const* b, Index top, Index left) {
  const hn::ScalableTag<Real> d;
  const Index whole = product.depth / lanes<Real> * lanes<Real>;
  const auto tail = hn::FirstN(d, product.depth - whole);
  Tile<Real, RowCount, dot_columns> tile;
  const auto add_terms = [&](Index k, const auto& keep) FUSEFIT_INLINE_LAMBDA {
    tile.for_each([&](int i, int j, Vector<Real>& sum) FUSEFIT_INLINE_LAMBDA {
      sum =
          hn::MulAdd(keep(hn::Load(d, product.a.row(top + i) + k)), hn::Load(d, b[j / lanes<Real>] + k), sum);
    });
  };
  for (Index k = 0; k < whole; k += lanes<Real>)
    add_terms(k, [](Vector<Real> a) FUSEFIT_INLINE_LAMBDA { return a; });
  if (whole < product.depth)
    add_terms(whole, [&](Vector<Real> a) FUSEFIT_INLINE_LAMBDA { return hn::IfThenElseZero(tail, a); });

  const hn::CappedTag<Real, dot_columns> part;
  constexpr int part_lanes = hn::MaxLanes(part);
  FUSEFIT_UNROLL
  for (int i = 0; i < RowCount; ++i) {
    FUSEFIT_UNROLL
    for (int j = 0; j < dot_columns; j += part_lanes) {
      auto sums = sum_each<part_lanes>(part, &tile.sums[i][j]);
      const auto at = [&](auto matrix) { return matrix.row(top + i) + left + j; };
      if (product.addend.data) sums = sums + hn::Load(part, at(product.addend));
      if (product.gate.data)
        sums = hn::IfThenZeroElse(hn::Le(hn::Load(part, at(product.gate)), hn::Zero(part)), sums);
      hn::Store(sums, part, at(product.c));
    }
  }
}

template <class Real>
void multiply_transposed(const Product<Real>& operation) {
  const Product<Real> product = operation;  // a copy, which the stores cannot alias
  for (Index left = 0; left < round_up<Index>(product.columns, lanes<Real>); left += dot_columns) {
    // As in transpose(), the last row fills the padding.
    const Real* b[dot_columns];
    for (int j = 0; j < dot_columns; ++j) b[j] = product.b.row(std::min(left + j, product.columns - 1));
    Index top = 0;
    for (; top + 2 <= product.rows; top += 2) add_dots<2>(product, b, top, left);
    if (top < product.rows) add_dots<1>(product, b, top, left);
  }
}

}  // namespace
}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
