// Panels of the sketch B: B(r, :) = sum over turns of factor(i) [h(x_i), y_i - shift, 1], with i = point(r,
// turn).
//
// design_features_kernel: a block owns 128 rows by 64 features, and takes X W on tensor cores through 54 KB
// of shared memory, rounding as in fragment.cuh. Bias, function, factor and fold follow in registers.
//
// design_entries_kernel: a warp owns 2 rows by 128 columns, without shared memory. It serves what is no dense
// product: CSR points, which cost only their non-zeros, the points' own columns, and the targets after them.
//
// design_targets_kernel: a thread owns an entry. After a dense product only the targets and the ones are
// left, which are too few columns for a warp.
#include "cuda/block_product.cuh"
#include "cuda/design_entries.cuh"

namespace fusefit::kernels::cuda {
namespace {

template <class Real>
using FeatureProduct = BlockProduct<FeatureTile<Real>, Real>;

/// x . w + b, and |x|^2 for radial features, for the tile's features and the points from `first_point`.
template <class Real, int Count>
__device__ __forceinline__ void preactivate(const FeatureProduct<Real>& tile, const Design& design,
                                            Index first_point, Real (&z)[Count]) {
  using Product = FeatureProduct<Real>;
  using Sums = typename Product::Sums;
  using Slab = typename Product::Slab;
  constexpr int terms = FeatureTile<Real>::slab;
  const Matrix<const Real> points = dense_matrix(as<Real>(design.points));

  Sums sums;
  Real squares[Sums::lane_rows] = {};
  tile.add(sums, DenseOperand<Depth::across, Real>{from(points, first_point, 0)},
           DenseOperand<Depth::down, Real>{from(as<Real>(design.map.weights), 0, tile.first_column)},
           points.columns, [&](Slab weights) {
             if (!is_radial(design.map.function)) return;
             const Slab own = Slab(weights.data - Product::a_words, terms).from(tile.row_in_block(), 0);
             WarpTile<FeatureTile<Real>::warp_rows, terms, Real>::for_each_pair([&](int r, int p) {
               const PairOf<Real> x = load_pair(own.from(8 * r, 8 * p).at(lane_row(), lane_column()));
               squares[r] += x.x * x.x + x.y * x.y;
             });
           });
  if (!tile.warp_inside()) return;

  const Real* biases = raw(as<Real>(design.map.biases)) + tile.warp_column();
  unrolled<Sums::lane_rows>([&](int r) {
    const Real square = warp_sum<1, 4>(squares[r]);
    unrolled<2 * Sums::lane_pairs>([&](int c) {
      const Real bias = value_or_last(biases, Sums::column(c / 2) + c % 2, tile.warp_columns());
      z[r * 2 * Sums::lane_pairs + c] = sums.at(r, c / 2, c % 2) + (bias + square);
    });
  });
}

template <class Real>
__global__ void __launch_bounds__(FeatureTile<Real>::threads, FeatureTile<Real>::residents)
    design_features_kernel(const DesignPart part, const Matrix<Any> panel) {
  using Sums = typename FeatureProduct<Real>::Sums;
  constexpr int row_length = 2 * Sums::lane_pairs;
  const auto tile = FeatureProduct<Real>::of_block(panel.rows, panel.columns);
  const Index points = part.design.points.count;

  Sums folded;
  const Index end = std::min(points, part.point(tile.first_row, part.sketch.fold));
  for (Index first = part.point(tile.first_row, 0); first < end; first += Sketch::band) {
    Real h[Sums::lane_rows * row_length];
    preactivate(tile, part.design, first, h);
    if (!tile.warp_inside()) continue;
    evaluate_in_groups<32 / sizeof(Real)>(part.design.map.function, h);
    unrolled<Sums::lane_rows>([&](int r) {
      const Index point = first + tile.row_in_block() + Sums::row(r);
      if (point >= points) return;
      const auto factor = static_cast<Real>(part.factor(point));
      unrolled<row_length>([&](int c) { folded.at(r, c / 2, c % 2) += factor * h[r * row_length + c]; });
    });
  }
  if (tile.warp_inside())
    with_panel_type<Real>(panel, [&](auto typed) { folded.store(tile.warp_part(typed)); });
}

constexpr int patch_rows = 2;

template <class T>
__device__ __forceinline__ void store_entry(const Matrix<T>& panel, Index row, Index column, SumOf<T> entry) {
  if (row < panel.rows && column < panel.columns)
    raw(panel.data)[row * panel.stride + column] = converted<T>(entry);
}

template <class Real>
__global__ void __launch_bounds__(StreamTuning::threads, 2)
    design_entries_kernel(const DesignPart part, Index first_column, const Matrix<Any> panel) {
  using Entries = EntryPatch<Real, patch_rows>;
  const auto across = static_cast<unsigned>(ceil_div<Index>(panel.columns, Entries::columns));
  const Index row =
      (Index{blockIdx.x / across} * (StreamTuning::threads / warp_size) + warp_index()) * patch_rows;
  const Index column = Index{blockIdx.x % across} * Entries::columns;

  Real folded[patch_rows][Entries::lane_columns] = {};
  const Index end = std::min(part.design.points.count, part.point(row, part.sketch.fold));
  for (Index first = part.point(row, 0); first < end; first += Sketch::band) {
    Entries entries(part, first, end, first_column + column);
    Entries::for_each([&](int r, int c) { folded[r][c] += entries.at(r, c); });
  }
  with_panel_type<Real>(panel, [&](auto typed) {
    Entries::for_each(
        [&](int r, int c) { store_entry(typed, row + r, column + Entries::column(c), folded[r][c]); });
  });
}

template <class Real>
__global__ void __launch_bounds__(StreamTuning::threads)
    design_targets_kernel(const DesignPart part, const Matrix<Any> panel) {
  for (Index item = grid_thread(); item < panel.rows * panel.columns; item += grid_threads()) {
    const Index row = item / panel.columns, column = item % panel.columns;
    const Index end = std::min(part.design.points.count, part.point(row, part.sketch.fold));
    Real folded = 0;
#pragma unroll 4
    for (Index point = part.point(row, 0); point < end; point += Sketch::band)
      folded += static_cast<Real>(part.factor(point)) * target_entry<Real>(part.design, point, column);
    with_panel_type<Real>(panel, [&](auto typed) { store_entry(typed, row, column, folded); });
  }
}

}  // namespace

void write_features(CudaBackend& backend, const DesignPart& part, Matrix<Any> panel) {
  with_real(part.design.points.values.element(), [&](auto zero) {
    using Real = decltype(zero);
    launch(backend, design_features_kernel<Real>,
           dim3(FeatureProduct<Real>::tiles(panel.rows, panel.columns)), FeatureTile<Real>::threads,
           FeatureProduct<Real>::shared_bytes, part, panel);
  });
}

void write_entries(CudaBackend& backend, const DesignPart& part, Index first_column, Matrix<Any> panel) {
  with_real(part.design.points.values.element(), [&](auto zero) {
    using Real = decltype(zero);
    if (first_column == part.design.features())
      return launch_strided(backend, design_targets_kernel<Real>, panel.rows * panel.columns, part, panel);
    const Index blocks = ceil_div<Index>(panel.rows, StreamTuning::threads / warp_size * patch_rows) *
                         ceil_div<Index>(panel.columns, EntryPatch<Real, patch_rows>::columns);
    launch(backend, design_entries_kernel<Real>, dim3(blocks), StreamTuning::threads, 0, part, first_column,
           panel);
  });
}

}  // namespace fusefit::kernels::cuda
