// Strips of squared distances between dense points: (|a|^2 + |b|^2) + (-2 a).b in register tiles.
//
// Points are transposed into panels as wide as a tile. That is one copy of the set, or with few
// rows one chunk a thread. Rows are copied a block at a time. Norms are summed in the order of the products,
// so equal points are at exactly 0 and a set's distances to itself are symmetric.
#if defined(FUSEFIT_CPU_DENSE_STRIPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_DENSE_STRIPS_INL
#undef FUSEFIT_CPU_DENSE_STRIPS_INL
#else
#define FUSEFIT_CPU_DENSE_STRIPS_INL
#endif

#include <algorithm>

#include "buffer.hpp"
#include "cpu/pair_scan.hpp"
#include "cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

class DenseStrips {
  using Product = Tile<float, Strip::row_group>;
  static constexpr Index panel_points = Product::columns;

 public:
  /// A block and a chunk share a 512 KiB L2 cache, and a strip takes 12 KiB of L1.
  static Blocking largest_blocking(const PairScan& scan) {
    constexpr Index block_floats = 48 << 10, chunk_floats = 32 << 10;
    const Index depth = std::max<Index>(scan.points.columns, 1);
    const Index groups = std::clamp<Index>(chunk_floats / depth / Strip::point_group, 1, 8);
    return {.block_rows = std::clamp<Index>(block_floats / depth, 96, 384),
            .strip_rows = Strip::row_group,
            .chunk_points = groups * Strip::point_group};
  }

  DenseStrips(CpuBackend& backend, const PairScan& scan, const Blocking& blocking)
      : scan_(scan),
        depth_(scan.points.columns),
        blocking_(blocking),
        chunk_size_(blocking.chunk_points * (depth_ + 1)),
        block_size_(round_up<Index>(blocking.block_rows * (depth_ + 1), line_floats)),
        packed_once_(scan.rows.count > 2 * blocking.block_rows),
        blocks_(backend, backend.threads() * block_size_) {
    const Index chunks = ceil_div(scan.points.count, blocking.chunk_points);
    chunks_ = Buffer<float>(backend, (packed_once_ ? chunks : backend.threads()) * chunk_size_);
    if (!packed_once_) return;
#pragma omp parallel for num_threads(backend.threads()) if (chunks > 1)
    for (Index chunk = 0; chunk < chunks; ++chunk) pack(chunk, raw(chunks_.data()) + chunk * chunk_size_);
  }

  /// One worker's rows.
  class Block {
   public:
    Block(const DenseStrips& strips, int worker, Index first, Index count)
        : strips_(strips),
          first_(first),
          rows_(raw(strips.blocks_.data()) + worker * strips.block_size_),
          norms_(rows_ + strips.blocking_.block_rows * strips.depth_) {
      const Rows& source = strips.scan_.rows;
      const Index depth = strips.depth_;
      const hn::CappedTag<float, 1> one;
      for (Index i = 0; i < round_up(count, Strip::row_group); ++i) {
        const float* const row = raw(source.values) + (first + std::min(i, count - 1)) * source.stride;
        auto norm = hn::Zero(one);
        for (Index k = 0; k < depth; ++k) {
          const float value = row[k];
          norm = hn::MulAdd(hn::Set(one, value), hn::Set(one, value), norm);
          rows_[i * depth + k] = -2 * value;
        }
        norms_[i] = hn::GetLane(norm);
      }
    }

    void fill(const Strip& strip) {
      const hn::ScalableTag<float> d;
      const Index depth = strips_.depth_, chunk_points = strips_.blocking_.chunk_points;
      const float* const rows = rows_ + (strip.first_row - first_) * depth;
      const float* const row_norms = norms_ + (strip.first_row - first_);
      const float* panel = packed(strip.first_point / chunk_points, strip.worker) +
                           strip.first_point % chunk_points * (depth + 1);
      const Index stride = strip.stride;
      float* const end = strip.distances + round_up(strip.points, Strip::point_group);
      for (float* out = strip.distances; out < end; out += panel_points) {
        Product product;
        product.add_product(rows, depth, 1, panel, panel_points, depth);
        const float* const norms = panel + depth * panel_points;
        product.for_each([&](int i, int j, Vector<float>& sum) FUSEFIT_INLINE_LAMBDA {
          const Vector<float> both = hn::Add(hn::Set(d, row_norms[i]), hn::Load(d, norms + j));
          hn::Store(hn::Add(both, sum), d, out + i * stride + j);
        });
        panel = norms + panel_points;
      }
    }

   private:
    const float* packed(Index chunk, int worker) {
      float* const place =
          raw(strips_.chunks_.data()) + (strips_.packed_once_ ? chunk : worker) * strips_.chunk_size_;
      if (!strips_.packed_once_ && chunk != chunk_) strips_.pack(chunk, place);
      chunk_ = chunk;
      return place;
    }

    const DenseStrips& strips_;
    Index first_;
    float* rows_;
    float* norms_;
    Index chunk_ = -1;
  };

 private:
  /// Copies of the last point stand in for those past it.
  void transpose_four(Index first, float* columns) const {
    constexpr Index ahead = 16;
    const Index depth = depth_;
    const auto point = [&](Index j) {
      return raw(scan_.points.values) + std::min(j, scan_.points.count - 1) * scan_.points.stride;
    };
    const float* points[4];
    for (int j = 0; j < 4; ++j) {
      points[j] = point(first + j);
      // Four rows read side by side defeat the hardware's prefetcher.
      for (Index k = 0; k < depth; k += line_floats) __builtin_prefetch(point(first + j + ahead) + k);
    }
    transpose_rows(points, depth, columns, panel_points);
  }

  /// A panel is depth rows of coordinates and then one of norms.
  void pack(Index chunk, float* panel) const {
    const hn::ScalableTag<float> d;
    const Index begin = chunk * blocking_.chunk_points;
    const Index end =
        std::min(begin + blocking_.chunk_points, round_up(scan_.points.count, Strip::point_group));
    for (Index first = begin; first < end; first += panel_points, panel += (depth_ + 1) * panel_points) {
      for (Index j = 0; j < panel_points; j += 4) transpose_four(first + j, panel + j);
      Tile<float, 1> squares;
      for (Index k = 0; k < depth_; ++k) {
        squares.for_each([&](int, int j, Vector<float>& sum) FUSEFIT_INLINE_LAMBDA {
          const Vector<float> value = hn::Load(d, panel + k * panel_points + j);
          sum = hn::MulAdd(value, value, sum);
        });
      }
      float* const norms = panel + depth_ * panel_points;
      squares.for_each([&](int, int j, Vector<float>& sum)
                           FUSEFIT_INLINE_LAMBDA { hn::Store(sum, d, norms + j); });
    }
  }

  const PairScan& scan_;
  Index depth_;
  Blocking blocking_;
  Index chunk_size_, block_size_;
  bool packed_once_;  ///< or else each block packs each chunk as it comes to it
  Buffer<float> blocks_, chunks_;
};

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
