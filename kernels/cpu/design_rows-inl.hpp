// Blocks of a design matrix's rows [h(x), y - shift, 1], made in cache and not yet weighted.
//
// A block is cut into strips three vectors wide, each stored row after row, which is the form that register
// tiles load. Dense points meet packed strips of the weights 256 inputs at a time, so that a strip stays in
// L1; a sparse point adds up rows of the weights in place. Each pre-activation is one sum in T, in the order
// of the inputs, so a feature has the same bits in every operation and wherever its row falls.
#if defined(FUSEFIT_CPU_DESIGN_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_DESIGN_ROWS_INL
#undef FUSEFIT_CPU_DESIGN_ROWS_INL
#else
#define FUSEFIT_CPU_DESIGN_ROWS_INL
#endif

#include <algorithm>
#include <bit>

#include "cpu/activation-inl.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/gaussian-inl.hpp"
#include "cpu/job_plan.hpp"
#include "cpu/team.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

template <class T>
class DesignRows {
  // The Gram matrix takes a strip's columns a group at a time, so a group must divide the strip's width.
  using Product = Tile<T, std::min(static_cast<int>(std::bit_floor(unsigned{tile_rows(3)})), lanes<T>), 3>;
  static constexpr Index slab = 256;

 public:
  static constexpr int width = Product::columns;
  static constexpr int row_group = Product::rows;
  static constexpr Index max_rows = 128;

  /// Some strips of some rows. Up to a whole row_group, the rows past the last are overwritten.
  struct Block {
    Index first_row, rows, first_strip, end_strip;
    T* start;
    Index strip_size;

    T* strip(Index s) const { return start + (s - first_strip) * strip_size; }
  };

  DesignRows(const Design& design, ScratchLayout& layout, int workers)
      : design_(design),
        points_(as<T>(design.points)),
        weights_(as<T>(design.map.weights)),
        features_(design.features()),
        feature_strips_(ceil_div<Index>(features_, width)),
        packs_(weights_.data && !points_.sparse()),
        packed_(layout.take<T>(packs_ ? feature_strips_ : 0, points_.columns * width)),
        biases_(layout.take<T>(1, feature_strips_ * width)),
        slabs_(layout.take<T>(packs_ ? workers : 0, max_rows * std::min(slab, points_.columns))) {}

  Index strips() const { return ceil_div<Index>(design_.order(), width); }
  /// About what one row costs, in multiplications.
  static double row_cost(const Design& design) {
    const Index depth = design.map.weights.data && !design.points.sparse() ? design.points.columns : 0;
    return static_cast<double>(design.order() * (depth + 16));
  }
  double weight(Index row) const { return design_.row_weights ? raw(design_.row_weights)[row] : 1; }

  /// The team's first phase.
  void pack_weights(Worker& worker) const {
    constexpr Index group = 16;
    worker.phase(weights_.data ? ceil_div(feature_strips_, group) : 0, [&](Index task) HWY_ATTR {
      const Index first = task * group, end = std::min(first + group, feature_strips_);
      for (Index s = first; s < end; ++s)
        copy_strip(raw(as<T>(design_.map.biases)), s, biases_[0] + s * width);
      for (Index k = 0; packs_ && k < weights_.rows; ++k) {
        const T* const row = raw(weights_.data) + k * weights_.stride;
        for (Index s = first; s < end; ++s) copy_strip(row, s, packed_[s] + k * width);
      }
    });
  }

  /// At most max_rows rows. Columns past the design's order are zeros.
  HWY_NOINLINE void fill(int worker, const Block& block) const {
    Block features = block;
    features.end_strip = std::min(block.end_strip, feature_strips_);
    if (features.first_strip < features.end_strip) {
      weights_.data ? make_features(worker, features) : copy_points(features);
    }
    for (Index s = std::max(block.first_strip, features_ / width); s < block.end_strip; ++s)
      fill_tail(block, s);
  }

 private:
  using Tag = hn::ScalableTag<T>;

  /// Columns j and on of a row of `features_`, with zeros past its end.
  HWY_INLINE Vector<T> load(const T* row, Index j) const {
    if (j + lanes<T> <= features_) return hn::LoadU(Tag(), row + j);
    return j < features_ ? hn::LoadN(Tag(), row + j, features_ - j) : hn::Zero(Tag());
  }

  HWY_INLINE void copy_strip(const T* row, Index s, T* target) const {
    for (int j = 0; j < width; j += lanes<T>) hn::Store(load(row, s * width + j), Tag(), target + j);
  }

  void copy_points(const Block& block) const {
    const T* const values = raw(points_.values);
    for (Index i = 0; i < block.rows; ++i) {
      const Index row = block.first_row + i;
      if (!points_.sparse()) {
        for (Index s = block.first_strip; s < block.end_strip; ++s)
          copy_strip(values + row * points_.stride, s, block.strip(s) + i * width);
        continue;
      }
      for (Index s = block.first_strip; s < block.end_strip; ++s)
        std::fill_n(block.strip(s) + i * width, width, 0);
      for (Index at = raw(points_.offsets)[row]; at < raw(points_.offsets)[row + 1]; ++at) {
        const Index column = raw(points_.indices)[at], s = column / width;
        if (s >= block.first_strip && s < block.end_strip)
          block.strip(s)[i * width + column % width] = values[at];
      }
    }
  }

  void fill_tail(const Block& block, Index s) const {
    const Matrix<const double>& targets = design_.targets;
    // Column j of the strip is target j + left.
    const Index left = s * width - features_, first = std::max<Index>(-left, 0),
                end = std::clamp<Index>(targets.columns - left, first, width);
    T* const out = block.strip(s);
    const double* const shift = raw(design_.shift);
    for (Index i = 0; first < end && i < block.rows; ++i) {
      const double* const y = raw(targets.data) + (block.first_row + i) * targets.stride;
      for (Index j = first; j < end; ++j)
        out[i * width + j] = static_cast<T>(y[j + left] - (shift != nullptr ? shift[j + left] : 0));
    }
    for (Index j = end; j < width; ++j) {
      for (Index i = 0; i < block.rows; ++i) out[i * width + j] = j + left == targets.columns ? 1 : 0;
    }
  }

  void make_features(int worker, const Block& block) const {
    T squares[max_rows] = {};
    const bool radial = design_.map.function.kind == FeatureFunction::Kind::radial;
    for (Index i = 0; radial && i < block.rows; ++i) squares[i] = squared_length(block.first_row + i);
    points_.sparse() ? sparse_features(block, squares) : dense_features(slabs_[worker], block, squares);
    for (Index i = 0; radial && i < block.rows; ++i) {
      if (!std::isnan(squares[i])) continue;  // the profile's clamp would hide it
      for (Index s = block.first_strip; s < block.end_strip; ++s)
        std::fill_n(block.strip(s) + i * width, width, squares[i]);
    }
  }

  T squared_length(Index row) const {
    const Index begin = points_.sparse() ? raw(points_.offsets)[row] : row * points_.stride;
    const Index count = points_.sparse() ? raw(points_.offsets)[row + 1] - begin : points_.columns;
    Vector<T> sum = hn::Zero(Tag());
    for (Index k = 0; k < count; k += lanes<T>) {
      const Vector<T> x = hn::LoadN(Tag(), raw(points_.values) + begin + k, count - k);
      sum = hn::MulAdd(x, x, sum);
    }
    return hn::ReduceSum(Tag(), sum);
  }

  void dense_features(T* rows, const Block& block, const T* squares) const {
    const Tag d;
    const FeatureFunction& function = design_.map.function;
    const bool relu =
        function.kind == FeatureFunction::Kind::activation && function.activation == Activation::relu;
    const bool radial = function.kind == FeatureFunction::Kind::radial;
    for (Index k = 0; k < points_.columns; k += slab) {
      const Index depth = std::min(slab, points_.columns - k);
      const bool last = k + depth == points_.columns;
      for (Index i = 0; i < round_up<Index>(block.rows, row_group); ++i) {
        const T* const point =
            raw(points_.values) + (block.first_row + std::min(i, block.rows - 1)) * points_.stride;
        std::copy_n(point + k, depth, rows + i * depth);
      }
      for (Index s = block.first_strip; s < block.end_strip; ++s) {
        const T *const biases = biases_[0] + s * width, *const weights = packed_[s] + k * width;
        T* out = block.strip(s);
        for (Index top = 0; top < block.rows; top += row_group, out += row_group * width) {
          const T* const start = k == 0 ? biases : out;
          const Index start_stride = k == 0 ? 0 : width;
          Product tile;
          tile.for_each([&](int i, int j, Vector<T>& z)
                            FUSEFIT_INLINE_LAMBDA { z = hn::Load(d, start + i * start_stride + j); });
          tile.add_product(rows + top * depth, depth, 1, weights, width, depth);
          if (last && relu) {
            tile.for_each([&](int i, int j, Vector<T>& z) FUSEFIT_INLINE_LAMBDA {
              hn::Store(activate_lanes<Activation::relu>(z).value, d, out + i * width + j);
            });
          } else {
            tile.for_each([&](int i, int j, Vector<T>& z)
                              FUSEFIT_INLINE_LAMBDA { hn::Store(z, d, out + i * width + j); });
          }
        }
        if (last && !relu) apply_function(block.strip(s), block.rows, radial ? squares : nullptr);
      }
    }
  }

  void sparse_features(const Block& block, const T* squares) const {
    const Tag d;
    for (Index i = 0; i < block.rows; ++i) {
      const Index begin = raw(points_.offsets)[block.first_row + i],
                  end = raw(points_.offsets)[block.first_row + i + 1];
      for (Index s = block.first_strip; s < block.end_strip; ++s) {
        Tile<T, 1, 3> tile;
        tile.for_each([&](int, int j, Vector<T>& z)
                          FUSEFIT_INLINE_LAMBDA { z = hn::Load(d, biases_[0] + s * width + j); });
        for (Index at = begin; at < end; ++at) {
          const T* const row = raw(weights_.data) + raw(points_.indices)[at] * weights_.stride;
          const Vector<T> x = hn::Set(d, raw(points_.values)[at]);
          tile.for_each([&](int, int j, Vector<T>& z)
                            FUSEFIT_INLINE_LAMBDA { z = hn::MulAdd(x, load(row, s * width + j), z); });
        }
        tile.for_each([&](int, int j, Vector<T>& z)
                          FUSEFIT_INLINE_LAMBDA { hn::Store(z, d, block.strip(s) + i * width + j); });
      }
    }
    for (Index s = block.first_strip; s < block.end_strip; ++s)
      apply_function(block.strip(s), block.rows, squares);
  }

  /// Only radial features read `squares`.
  HWY_NOINLINE void apply_function(T* strip, Index rows, const T* squares) const {
    const Tag d;
    const FeatureFunction& function = design_.map.function;
    const auto map = [&](const auto& value) FUSEFIT_INLINE_LAMBDA {
      for (T* row = strip; row < strip + rows * width; row += width) {
        Tile<T, 1, 3> tile;
        tile.for_each([&](int, int j, Vector<T>& h)
                          FUSEFIT_INLINE_LAMBDA { h = value(hn::Load(d, row + j)); });
        tile.for_each([&](int, int j, Vector<T>& h) FUSEFIT_INLINE_LAMBDA { hn::Store(h, d, row + j); });
      }
    };
    if (function.kind == FeatureFunction::Kind::radial) {
      Gaussian<T>(function.profile).fill(strip, rows * width, [&](Index j, Index) FUSEFIT_INLINE_LAMBDA {
        return hn::Load(d, strip + j) + hn::Set(d, squares[j / width]);
      });
    } else if (function.kind == FeatureFunction::Kind::power) {
      map([&](Vector<T> z) FUSEFIT_INLINE_LAMBDA {
        Vector<T> power = z;
        for (int i = 1; i < function.degree; ++i) power = power * z;
        return power;
      });
    } else {
      with_activation(function.activation, [&](auto kind) FUSEFIT_INLINE_LAMBDA {
        map([&](Vector<T> z)
                FUSEFIT_INLINE_LAMBDA { return activate_lanes<decltype(kind)::value>(z).value; });
      });
    }
  }

  const Design& design_;
  RowsOf<T> points_;
  Matrix<const T> weights_;
  Index features_, feature_strips_;
  bool packs_;
  ScratchLayout::Arrays<T> packed_, biases_, slabs_;
};

/// target[0, lanes) += sum, in f64.
template <class V>
HWY_INLINE void add_widened(V sum, double* target) {
  const hn::ScalableTag<double> d;
  if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
    hn::StoreU(hn::LoadU(d, target) + sum, d, target);
  } else {
    add_widened(hn::PromoteLowerTo(d, sum), target);
    add_widened(hn::PromoteUpperTo(d, sum), target + lanes<double>);
  }
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
