// The filtered scan of CSR points: score = term_j - 2 sign a_i.b_j in f32, with term_j = (sign - slack)
// |b_j|^2.
//
// The points' entries are sorted by tile and column. A thread owns a row, and its 128 scores against a tile
// in shared memory (66 KB a block). For each of the row's entries it finds that column in the tile and
// scatters the products, so the work follows the non-zeros and not the width. A score takes one rounding for
// each product, and a pair has no more of those than either point has entries: filter_slack() of each covers
// them.
#include <bit>

#include "cuda/pair_sieve.cuh"
#include "cuda/sort.hpp"
#include "cuda/sparse_rows.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int tile = PairTuning::tile, pitch = tile + 4;
constexpr std::size_t shared_bytes = (tile * pitch + 1) * sizeof(float);

/// A key is an entry's tile and column, 32 bits each; a value is its slot in the tile and its number.
struct Entries {
  std::uint64_t *keys, *values;
  Index* tile_starts;
  float* terms;  ///< of each slot
  Index count;
  double unit;
};

__device__ __forceinline__ float scaled(const AnyRows& rows, Index place, double unit) {
  return static_cast<float>(value_at(rows, place) * unit);
}

__device__ __forceinline__ double term_of(const AnyRows& rows, const Extent& row, double unit, double sign) {
  double square = 0;
  for (Index at = row.first; at < row.first + row.count; ++at) {
    const double value = scaled(rows, at, unit);
    square += value * value;
  }
  return (sign - filter_slack(row.count)) * square;
}

__global__ void __launch_bounds__(tile)
    list_entries_kernel(const TiledRows points, double sign, const Entries entries) {
  const PairTile own = points.tiles[blockIdx.x];
  double term = endless;
  if (thread_index() < own.count) {
    const Extent row = extent_of(points.rows, static_cast<Index>(points.order[own.first + thread_index()]));
    const Index origin = raw(points.rows.offsets)[0];
    for (Index at = row.first; at < row.first + row.count; ++at) {
      entries.keys[at - origin] =
          std::uint64_t{blockIdx.x} << 32 | static_cast<unsigned>(raw(points.rows.indices)[at]);
      entries.values[at - origin] =
          std::uint64_t{threadIdx.x} << 32 | __float_as_uint(scaled(points.rows, at, entries.unit));
    }
    term = term_of(points.rows, row, entries.unit, sign);
  }
  entries.terms[grid_thread()] = static_cast<float>(term);
}

__global__ void __launch_bounds__(StreamTuning::threads)
    tile_starts_kernel(const Entries entries, int tiles) {
  for (Index at = grid_thread(); at <= tiles; at += grid_threads()) {
    entries.tile_starts[at] =
        first_from(entries.keys, 0, entries.count, static_cast<std::uint64_t>(at) << 32);
  }
}

__global__ void __launch_bounds__(tile, PairTuning::residents)
    sparse_pairs_kernel(const PairLaunch launch, const Entries entries) {
  constexpr double underflow = 0x1p-45;  // above all that it can take from a distance
  const AnyRows& rows = launch.problem.rows;
  float* const scores = shared_memory<float>() + thread_index() * pitch;
  PairTask task;
  while (task.claim(launch, shared_memory<int>() + tile * pitch)) {
    const Extent row = extent_of(rows, task.seeker.row);
    task.bound = {term_of(rows, row, entries.unit, launch.problem.sign()), underflow};
    task.unit = entries.unit;
    for (int turn = 0; turn < task.turns; ++turn) {
      const int point_tile = task.point_tile(launch, turn);
      const float limit = task.limit(launch, point_tile, 0);
      const bool due = limit > -__builtin_huge_valf();
      if (due) {
        const auto* const terms = reinterpret_cast<const float4*>(entries.terms + Index{point_tile} * tile);
#pragma unroll 8
        for (int quad = 0; quad < tile / 4; ++quad) reinterpret_cast<float4*>(scores)[quad] = terms[quad];
        Index entry = entries.tile_starts[point_tile];
        const Index end = entries.tile_starts[point_tile + 1];
        for (Index at = row.first; at < row.first + row.count && entry < end; ++at) {
          const std::uint64_t key =
              static_cast<std::uint64_t>(point_tile) << 32 | static_cast<unsigned>(raw(rows.indices)[at]);
          const float factor = scaled(rows, at, -2 * launch.problem.sign() * entries.unit);
          for (entry = first_from(entries.keys, entry, end, key); entry < end && entries.keys[entry] == key;
               ++entry) {
            const std::uint64_t value = entries.values[entry];
            scores[value >> 32] =
                fmaf(factor, __uint_as_float(static_cast<unsigned>(value)), scores[value >> 32]);
          }
        }
      }
      task.sift(launch, point_tile, due, scores, limit, nullptr);
    }
  }
  task.report(launch);
}

}  // namespace

void scan_sparse_pairs(PairScan& scan) {
  CudaBackend& backend = scan.backend;
  const TiledRows& points = scan.points.view;
  Index begin = 0, end = 0;
  backend.download(&begin, points.rows.offsets, sizeof begin);
  backend.download(&end, points.rows.offsets + points.rows.count, sizeof end);
  Buffer<std::uint64_t> keys(backend, end - begin), values(backend, end - begin);
  const Buffer<Index> tile_starts(backend, points.tile_count + 1);
  const Buffer<float> terms(backend, Index{points.tile_count} * tile);
  const auto entries = [&] {
    return Entries{raw(keys.data()),  raw(values.data()), raw(tile_starts.data()),
                   raw(terms.data()), end - begin,        f32_unit(scan.operation.magnitude)};
  };
  launch(backend, list_entries_kernel, dim3(points.tile_count), tile, 0, points,
         scan.operation.problem.sign(), entries());
  sort_by_key(backend, keys, values,
              32 + static_cast<int>(std::bit_width(static_cast<unsigned>(points.tile_count))));
  launch_strided(backend, tile_starts_kernel, points.tile_count + 1, entries(), points.tile_count);
  scan.for_each_launch(
      Meeting::own_group, 16 * (end - begin) / points.tile_count + 4 * tile, [&](const PairLaunch& plan) {
        launch(backend, sparse_pairs_kernel, dim3(scan.blocks()), tile, shared_bytes, plan, entries());
      });
}

}  // namespace fusefit::kernels::cuda
