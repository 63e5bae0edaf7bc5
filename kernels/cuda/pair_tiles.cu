// Sorts rows by group and value. Half a warp makes a row's sketch, one coordinate a lane.
#include "common/pair_pivots.hpp"
#include "cuda/pair_tiles.hpp"
#include "cuda/sort.hpp"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {
namespace {

__device__ __forceinline__ float sketch_coordinate(const AnyRows& rows, Index row, const AnyRows& origin,
                                                   double unit) {
  double sum = 0;
  for (Index k = lane_index() % sketch_width; k < rows.columns; k += sketch_width) {
    sum += value_at(rows, row * rows.stride + k) - value_at(origin, k);
  }
  return static_cast<float>(sum * unit);
}

__global__ void __launch_bounds__(StreamTuning::threads)
    sample_sketches_kernel(const AnyRows points, double unit, int samples, float* sketches) {
  for (Index at = grid_thread(); at < samples * sketch_width; at += grid_threads()) {
    const Index point = pivot_sample(static_cast<int>(at / sketch_width), points.count);
    sketches[at] = sketch_coordinate(points, point, points, unit);
  }
}

/// Writes each row's cluster, and counts the clusters' rows.
__global__ void __launch_bounds__(StreamTuning::threads)
    join_clusters_kernel(const AnyRows rows, const AnyRows origin, double unit, const float* pivots,
                         int count, std::uint64_t* clusters, unsigned long long* sizes) {
  const int member = lane_index() % sketch_width;
  const Index whole_warps = round_up<Index>(rows.count, warp_size / sketch_width);
  for (Index row = grid_thread() / sketch_width; row < whole_warps; row += grid_threads() / sketch_width) {
    const float own = sketch_coordinate(rows, std::min(row, rows.count - 1), origin, unit);
    float least = __builtin_huge_valf();
    int nearest = 0;
    for (int pivot = 0; pivot < count; ++pivot) {
      const float step = own - pivots[pivot * sketch_width + member];
      const float square = warp_sum<1, sketch_width>(step * step);
      nearest = square < least ? pivot : nearest;
      least = fminf(square, least);
    }
    if (member > 0 || row >= rows.count) continue;
    clusters[row] = nearest;
    atomicAdd(sizes + nearest, 1ULL);
  }
}

/// A key is the row's group, then as much as fits of its value. With `clustered`, the keys hold the groups.
__global__ void __launch_bounds__(StreamTuning::threads)
    pair_keys_kernel(Index rows, const PairGroup* groups, int group_count, bool clustered,
                     const Matrix<const double> values, int value_bits, std::uint64_t* keys,
                     std::uint64_t* order) {
  for (Index row = grid_thread(); row < rows; row += grid_threads()) {
    std::uint64_t group = clustered ? keys[row] : 0;
    for (std::uint64_t end = clustered ? 0 : group_count; group + 1 < end;) {
      const std::uint64_t middle = (group + end) / 2;
      if (groups[middle].first <= row) {
        group = middle;
      } else {
        end = middle;
      }
    }
    const auto bits = static_cast<std::uint64_t>(__double_as_longlong(value_key(values, row)));
    const std::uint64_t rising = bits >> 63 != 0 ? ~bits : bits | 1ULL << 63;
    keys[row] = value_bits == 0 ? group : group << value_bits | rising >> (64 - value_bits);
    order[row] = row;
  }
}

/// A warp a tile. Lanes past its last point repeat that one.
__global__ void __launch_bounds__(StreamTuning::threads)
    enclose_tiles_kernel(const TiledRows rows, const Matrix<const double> values, ValueBall* balls,
                         double* centres) {
  constexpr int lane_points = PairTuning::tile / warp_size;
  const auto extreme = [](const auto(&own)[lane_points], auto choose) {
    return warp_reduce(choose(choose(own[0], own[1]), choose(own[2], own[3])), choose);
  };
  const auto lower = [](auto a, auto b) { return b < a ? b : a; };
  const auto higher = [](auto a, auto b) { return b > a ? b : a; };
  for (Index at = grid_thread() / warp_size; at < rows.tile_count; at += grid_threads() / warp_size) {
    const PairTile tile = rows.tile(at);
    Index points[lane_points];
    for (int i = 0; i < lane_points; ++i) {
      points[i] = rows.index(tile.first + std::min(i * warp_size + lane_index(), tile.count - 1));
    }
    double* const centre = centres + at * values.columns;
    double squares[lane_points] = {};
    bool equal = true;
    for (Index k = 0; k < values.columns; ++k) {
      double own[lane_points];
      for (int i = 0; i < lane_points; ++i) own[i] = raw(values.data)[points[i] * values.stride + k];
      const double low = extreme(own, lower), high = extreme(own, higher), middle = low + (high - low) / 2;
      for (int i = 0; i < lane_points; ++i) squares[i] += (own[i] - middle) * (own[i] - middle);
      equal = equal && low == high;
      if (lane_index() == 0) centre[k] = middle;
    }
    const ValueBall ball = ball_around(centre, equal, extreme(squares, higher), extreme(points, lower));
    if (lane_index() == 0) balls[at] = ball;
  }
}

}  // namespace

Clusters::Clusters(CudaBackend& backend, const PairReduction& operation)
    : origin(operation.problem.points), unit(f32_unit(operation.magnitude)) {
  if (origin.sparse() || operation.sets.count() > 1 || origin.count < PairTuning::least_to_cluster) return;
  const int samples = pivot_samples(origin.count);
  const Buffer<PointSketch> sketches(backend, samples);
  launch_strided(backend, sample_sketches_kernel, samples * sketch_width, origin, unit, samples,
                 reinterpret_cast<float*>(raw(sketches.data())));
  Sketches<most_pivot_samples> sample(origin.columns);
  for (const PointSketch& sketch : sketches.download()) sample.add(sketch);
  const Sketches<most_pivots> chosen = choose_pivots(sample, origin.count, 1);
  if (chosen.count < 2) return;
  std::vector<float> coordinates;
  for (count = 0; count < chosen.count; ++count) {
    for (const float coordinate : chosen[count]) coordinates.push_back(coordinate);
  }
  pivots = Buffer<float>(backend, coordinates);
}

PairTiles::PairTiles(CudaBackend& backend, const AnyRows& rows, std::span<const Index> sets,
                     const Matrix<const double>& values, const Clusters& clusters, int band_tiles)
    : backend_(backend) {
  const bool clustered = clusters.count > 0, sorted = clustered || values.columns > 0;
  Buffer<std::uint64_t> keys(backend, sorted ? rows.count : 0), indices(backend, keys.size());
  std::vector<Index> starts(sets.begin(), sets.end());
  if (clustered) {
    Buffer<unsigned long long> sizes(backend, clusters.count);
    sizes.zero();
    launch_strided(backend, join_clusters_kernel, rows.count * sketch_width, rows, clusters.origin,
                   clusters.unit, raw(clusters.pivots.data()), clusters.count, raw(keys.data()),
                   raw(sizes.data()));
    starts = {0};
    for (const unsigned long long size : sizes.download())
      starts.push_back(starts.back() + static_cast<Index>(size));
  }

  for (int group = 0, tiles = 0; group + 1 < std::ssize(starts); ++group) {
    const Index first = starts[group], count = starts[group + 1] - first;
    const int first_tile = tiles;
    tiles += static_cast<int>(ceil_div<Index>(count, PairTuning::tile));
    groups.push_back({first, count, first_tile, tiles, clustered ? 0 : group, clustered ? 0 : first});
  }
  if (groups.size() > 1) groups_ = Buffer<PairGroup>(backend, groups);
  view = {.rows = rows, .groups = raw(groups_.data()), .only_group = groups[0], .band_tiles = band_tiles};
  cover(wholes());
  if (!sorted) return;

  const int value_bits = values.columns > 0 ? 64 - group_bits() : 0;
  launch_strided(backend, pair_keys_kernel, rows.count, rows.count, view.groups,
                 static_cast<int>(groups.size()), clustered, values, value_bits, raw(keys.data()),
                 raw(indices.data()));
  sort(std::move(keys), std::move(indices), group_bits() + value_bits);
  if (values.columns > 0) enclose(values);
}

void PairTiles::enclose(const Matrix<const double>& values) {
  balls_ = Buffer<ValueBall>(backend_, view.tile_count);
  centres_ = Buffer<double>(backend_, view.tile_count * values.columns);
  view.balls = raw(balls_.data());
  launch_strided(backend_, enclose_tiles_kernel, Index{view.tile_count} * warp_size, view, values,
                 raw(balls_.data()), raw(centres_.data()));
}

std::vector<Extent> PairTiles::wholes() const {
  std::vector<Extent> runs;
  runs.reserve(groups.size());
  for (const PairGroup& group : groups) runs.push_back({group.first, group.count});
  return runs;
}

void PairTiles::cover(std::span<const Extent> runs) {
  std::vector<PairTile> tiles;
  std::vector<int> bands;
  view.tallest = 0;
  for (int group = 0; group < std::ssize(runs); ++group) {
    const auto [first, count] = runs[group];
    for (Index done = 0; done < count; done += PairTuning::tile) {
      if (done / PairTuning::tile % view.band_tiles == 0) bands.push_back(static_cast<int>(tiles.size()));
      tiles.push_back({first + done, at_most(PairTuning::tile, count - done), group});
      view.tallest = std::max(view.tallest, tiles.back().count);
    }
  }
  view.only_run = runs[0];
  view.tile_count = static_cast<int>(tiles.size());
  view.band_count = static_cast<int>(bands.size());
  if (runs.size() == 1) return;
  tiles_ = Buffer<PairTile>(backend_, tiles);
  if (view.band_tiles > 1) bands_ = Buffer<int>(backend_, bands);
  view.tiles = raw(tiles_.data());
  view.bands = raw(bands_.data());
}

void PairTiles::sort(Buffer<std::uint64_t> keys, Buffer<std::uint64_t> indices, int bits) {
  sort_by_key(backend_, keys, indices, bits);
  order_ = std::move(indices);
  view.order = raw(order_.data());
}

}  // namespace fusefit::kernels::cuda
