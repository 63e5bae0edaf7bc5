// values = A v and products += A^T values, for a design matrix A whose rows are made once and used twice.
//
// A block is 32 rows, or 128 where the weights outgrow L2, and all strips. It gives its values, and then its
// share of the products, summed in T and added in f64. Fixed slices of the rows have products of their own,
// which are added in order, whatever the number of threads.
//
// Many vectors are transposed into panels as wide as a strip, and a tile's lanes run across them. Those that
// would leave a panel mostly empty are taken three at a time, with lanes along the row. Vectors are large and
// of mixed sign, so neither form has one long chain of additions: the first sums about 96 terms at a time,
// and the second sums each lane apart.
#if defined(FUSEFIT_CPU_DESIGN_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_DESIGN_PRODUCT_INL
#undef FUSEFIT_CPU_DESIGN_PRODUCT_INL
#else
#define FUSEFIT_CPU_DESIGN_PRODUCT_INL
#endif

#include "cpu/design_rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

template <class T>
class ProductJob {
  using Rows = DesignRows<T>;
  using Block = typename Rows::Block;
  static constexpr Index width = Rows::width, max_slices = 128, slice_doubles = Index{1} << 23;
  static constexpr int vector_group = 3, strips_a_sum = ceil_div<int>(96, width);
  static_assert(width % vector_group == 0);

 public:
  ProductJob(CpuBackend& backend, const DesignProduct& operation)
      : operation_(operation),
        count_(operation.design.points.count),
        in_panels_((operation.vectors.rows + width / 4) / width * width),
        padded_vectors_(operation.vectors.rows == 1
                            ? 1
                            : std::max(in_panels_, round_up<Index>(operation.vectors.rows, vector_group))),
        block_rows_(operation.design.points.columns * operation.design.order() * sizeof(T) > 1 << 20 ||
                            operation.design.order() < 512
                        ? Rows::max_rows
                        : 32),
        team_(team_for(backend, static_cast<double>(count_) *
                                    (Rows::row_cost(operation.design) +
                                     static_cast<double>(2 * padded_vectors_ * operation.design.order())))),
        rows_(operation.design, layout_, team_),
        length_(rows_.strips() * width),
        blocks_(ceil_div(count_, block_rows_)),
        slices_(
            std::min(blocks_, std::clamp<Index>(slice_doubles / (padded_vectors_ * length_), 4, max_slices))),
        vectors_(layout_.take<T>(1, padded_vectors_ * length_)),
        block_(layout_.take<T>(team_, block_rows_ * length_)),
        values_(layout_.take<T>(team_, block_rows_ * width)),
        sums_(layout_.take<double>(operation.products ? slices_ : 0, padded_vectors_ * length_)) {
    layout_.reserve(backend, *operation.scratch);
  }

  void run() const {
    const Matrix<const double>& vectors = operation_.vectors;
    std::fill_n(vectors_[0], padded_vectors_ * length_, 0);
    for (Index c = 0; c < vectors.rows; ++c) {
      const Index lane = c < in_panels_ ? c % width : 0, step = c < in_panels_ ? width : 1;
      T* const target = vectors_[0] + (c - lane) * length_ + lane;
      const double* const source = raw(vectors.data) + c * vectors.stride;
      for (Index j = 0; j < vectors.columns; ++j) target[j * step] = static_cast<T>(source[j]);
    }
    run_team(team_, [&](Worker& worker) HWY_ATTR {
      rows_.pack_weights(worker);
      worker.phase(slices_, [&](Index slice) HWY_ATTR { run_slice(worker.number(), slice); });
      worker.phase(operation_.products ? vectors.rows : 0, [&](Index c) HWY_ATTR {
        double* const product = raw(operation_.products) + c * vectors.columns;
        for (Index slice = 0; slice < slices_; ++slice) {
          const double* const part = sums_[slice] + c * length_;
          for (Index j = 0; j < vectors.columns; ++j) product[j] += part[j];
        }
      });
    });
  }

 private:
  void run_slice(int worker, Index slice) const {
    if (operation_.products) std::fill_n(sums_[slice], padded_vectors_ * length_, 0.0);
    for (Index b = slice * blocks_ / slices_; b < (slice + 1) * blocks_ / slices_; ++b) {
      const Index first = b * block_rows_;
      const Block block{first,
                        std::min(block_rows_, count_ - first),
                        0,
                        rows_.strips(),
                        block_[worker],
                        block_rows_ * width};
      rows_.fill(worker, block);
      if (padded_vectors_ == 1) {
        use_block<1>(block, 0, values_[worker], slice);
        continue;
      }
      for (Index c = 0; c < in_panels_; c += width) use_block<width>(block, c, values_[worker], slice);
      for (Index c = in_panels_; c < padded_vectors_; c += vector_group)
        use_block<vector_group>(block, c, values_[worker], slice);
    }
  }

  /// For vectors `first` to `first + Count`. `values` has room for block rows x Count.
  template <int Count>
  HWY_NOINLINE void use_block(const Block& block, Index first, T* values, Index slice) const {
    if constexpr (Count == width) {
      multiply_panel(block, vectors_[0] + first * length_, values);
    } else {
      for (Index top = 0; top < block.rows; top += Rows::row_group)
        dots<Count>(block, top, vectors_[0] + first * length_, values + top * Count);
    }
    const Matrix<double>& out = operation_.values;
    for (Index i = 0; out.data && i < block.rows; ++i) {
      const double scale = std::sqrt(rows_.weight(block.first_row + i));
      double* const row = raw(out.data) + (block.first_row + i) * out.stride + first;
      for (Index c = 0; c < std::min<Index>(Count, out.columns - first); ++c)
        row[c] = scale * values[i * Count + c];
    }
    if (!operation_.products) return;
    for (Index at = 0; operation_.design.row_weights && at < block.rows * Count; ++at) {
      values[at] *= static_cast<T>(rows_.weight(block.first_row + at / Count));
    }
    constexpr int group = Count == width ? Rows::row_group : Count;
    for (Index s = 0; s < block.end_strip; ++s) {
      for (int top = 0; top < Count; top += group) {
        double* const sums = sums_[slice] + (first + top) * length_ + s * width;
        Tile<T, group, 3> tile;
        tile.add_product(values + top, 1, Count, block.strip(s), width, block.rows);
        tile.for_each([&](int c, int j, Vector<T>& sum)
                          FUSEFIT_INLINE_LAMBDA { add_widened(sum, sums + c * length_ + j); });
      }
    }
  }

  /// A part of the panel stays in L1 while the block's rows go by.
  HWY_INLINE void multiply_panel(const Block& block, const T* panel, T* values) const {
    const hn::ScalableTag<T> d;
    const Index order = operation_.design.order();
    for (Index first = 0; first < block.end_strip; first += strips_a_sum) {
      for (Index top = 0; top < block.rows; top += Rows::row_group) {
        Tile<T, Rows::row_group, 3> tile;
        for (Index s = first; s < std::min(first + strips_a_sum, block.end_strip); ++s) {
          tile.add_product(block.strip(s) + top * width, width, 1, panel + s * width * width, width,
                           std::min(width, order - s * width));
        }
        tile.for_each([&](int i, int j, Vector<T>& sum) FUSEFIT_INLINE_LAMBDA {
          T* const value = values + (top + i) * width + j;
          hn::Store(first == 0 ? sum : sum + hn::Load(d, value), d, value);
        });
      }
    }
  }

  /// Rows past the block's last hold anything, and give values that nothing reads.
  template <int Count>
  HWY_INLINE void dots(const Block& block, Index top, const T* vectors, T* values) const {
    const hn::ScalableTag<T> d;
    Tile<T, Rows::row_group, Count> tile;
    for (Index s = 0; s < block.end_strip; ++s) {
      const T *const rows = block.strip(s) + top * width, *const strip = vectors + s * width;
      FUSEFIT_UNROLL
      for (int j = 0; j < width; j += lanes<T>) {
        tile.for_each([&](int i, int column, Vector<T>& sum) FUSEFIT_INLINE_LAMBDA {
          sum = hn::MulAdd(hn::Load(d, rows + i * width + j),
                           hn::Load(d, strip + column / lanes<T> * length_ + j), sum);
        });
      }
    }
    tile.for_each([&](int i, int column, Vector<T>& sum) FUSEFIT_INLINE_LAMBDA {
      values[i * Count + column / lanes<T>] = hn::ReduceSum(d, sum);
    });
  }

  const DesignProduct& operation_;
  Index count_, in_panels_, padded_vectors_, block_rows_;
  int team_;
  ScratchLayout layout_;
  Rows rows_;
  Index length_, blocks_, slices_;
  ScratchLayout::Arrays<T> vectors_, block_, values_;
  ScratchLayout::Arrays<double> sums_;
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
