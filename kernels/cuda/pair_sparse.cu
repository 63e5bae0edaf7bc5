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

struct Shared {
  float scores[tile][pitch];
  PairSieve<tile>::Shared sieve;
};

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
  const PairTile own = points.tile(blockIdx.x);
  double term = endless;
  if (thread_index() < own.count) {
    const Extent row = extent_of(points.rows, points.index(own.first + thread_index()));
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

/// The scores of one row against a tile.
__device__ __forceinline__ void score_row(const PairProblem& problem, const Entries& entries,
                                          const Extent& row, int point_tile, float* scores) {
  const auto* const terms = reinterpret_cast<const float4*>(entries.terms + Index{point_tile} * tile);
#pragma unroll 8
  for (int quad = 0; quad < tile / 4; ++quad) reinterpret_cast<float4*>(scores)[quad] = terms[quad];
  Index entry = entries.tile_starts[point_tile];
  const Index end = entries.tile_starts[point_tile + 1];
  for (Index at = row.first; at < row.first + row.count && entry < end; ++at) {
    const std::uint64_t key =
        static_cast<std::uint64_t>(point_tile) << 32 | static_cast<unsigned>(raw(problem.rows.indices)[at]);
    const float factor = scaled(problem.rows, at, -2 * problem.sign() * entries.unit);
    for (entry = first_from(entries.keys, entry, end, key); entry < end && entries.keys[entry] == key;
         ++entry) {
      const std::uint64_t value = entries.values[entry];
      scores[value >> 32] = fmaf(factor, __uint_as_float(static_cast<unsigned>(value)), scores[value >> 32]);
    }
  }
}

/// Queues the scores within the limit, and returns whether there is one. A rehearsal takes only the least of
/// each run, and the turn after it only the others.
__device__ __forceinline__ bool queue_survivors(const PairSieve<tile>& sieve, const float* scores,
                                                float limit, bool rehearsing, bool rehearsed) {
  constexpr int run = 32;
  bool added = false;
#pragma unroll 1
  for (int first = 0; first < tile; first += run) {
    float held[run], least = HUGE_VALF;
#pragma unroll
    for (int j = 0; j < run; j += 4) {
      const float4 quad = *reinterpret_cast<const float4*>(scores + first + j);
      held[j] = quad.x, held[j + 1] = quad.y, held[j + 2] = quad.z, held[j + 3] = quad.w;
      least = fminf(least, fminf(fminf(quad.x, quad.y), fminf(quad.z, quad.w)));
    }
    if (least > limit) continue;
    added = true;
    const float floor = rehearsed ? least : -HUGE_VALF, ceiling = rehearsing ? least : limit;
#pragma unroll
    for (int j = 0; j < run; ++j) {
      if (held[j] > floor && held[j] <= ceiling) sieve.add(thread_index(), held[j], first + j);
    }
  }
  return added;
}

__global__ void __launch_bounds__(tile, PairTuning::residents)
    sparse_pairs_kernel(const __grid_constant__ PairLaunch launch, const Entries entries) {
  constexpr double underflow = 0x1p-45;  // above all that it can take from a distance
  const PairProblem& problem = launch.problem;
  Shared& shared = *shared_memory<Shared>();
  float* const scores = shared.scores[thread_index()];
  PairTask task;
  PairSieve<tile> sieve(launch, task, shared.sieve);
  while (task.claim(launch, &shared.sieve.mailbox)) {
    const Extent row = extent_of(problem.rows, task.seeker.row);
    sieve.start({term_of(problem.rows, row, entries.unit, problem.sign()), underflow}, entries.unit);
    for (bool scored = false; task.walk.more();) {
      sieve.approach_tile();
      const float limit = sieve.limit(summary_of(launch.points, problem.values, task.walk.tile(), 0));
      const bool due = limit > -HUGE_VALF;
      if (due && !scored) score_row(problem, entries, row, task.walk.tile(), scores);
      scored = due && task.walk.rehearsing();
      const bool added =
          due && queue_survivors(sieve, scores, limit, task.walk.rehearsing(), task.rehearsed(launch));
      sieve.leave_tile(__any_sync(all_lanes, added), [](int, int) { return 0.0F; });
    }
  }
  sieve.report();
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
        launch(backend, sparse_pairs_kernel, dim3(scan.blocks()), tile, sizeof(Shared), plan, entries());
      });
}

}  // namespace fusefit::kernels::cuda
