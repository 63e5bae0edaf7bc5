// max over rows of min over points of the distance, without most of the pairs.
//
// A row's least distance to a sample of the points bounds its own from above, and any row's finished search
// bounds the answer from below. So a round takes the rows through a sample, finishes the tile of them that
// looks farthest, and drops every row whose bound is then below the bar. The rest meet all points at the end.
// In the kernels a block owns a tile, and a thread one of its rows.
#include "cuda/pair_device.cuh"
#include "cuda/pair_scan.hpp"

namespace fusefit::kernels::cuda {
namespace {

constexpr int tile = PairTuning::tile;

/// Calls visit(place in the order, group, seeker) if the thread has a row.
template <class Visit>
__device__ __forceinline__ void with_own_row(const PairProblem& problem, const TiledRows& rows, Visit visit) {
  const PairTile own = rows.tile(blockIdx.x);
  if (thread_index() >= own.count) return;
  const Index place = own.first + thread_index(), row = rows.index(place);
  visit(place, own.group,
        Seeker{row, row, raw(problem.lists) + row, raw(problem.bars) + rows.group(own.group).set});
}

/// A key is the row's group, then as much as fits of its falling bound.
__global__ void __launch_bounds__(tile)
    rank_rows_kernel(const PairProblem problem, const TiledRows rows, int group_bits, std::uint64_t* keys,
                     std::uint64_t* indices) {
  with_own_row(problem, rows, [&](Index place, std::uint64_t group, const Seeker& seeker) {
    const auto bound = static_cast<std::uint64_t>(__double_as_longlong(seeker.list->score));
    keys[place] = group << (64 - group_bits) | ~bound >> group_bits;
    indices[place] = seeker.row;
  });
}

/// For rows that have met all points, unless the scan was abandoned.
__global__ void __launch_bounds__(tile)
    raise_bars_kernel(const PairProblem problem, const TiledRows rows, const PairCounters* counters) {
  if (counters->abandoned != 0) return;
  with_own_row(problem, rows, [&](Index, int, const Seeker& seeker) {
    if (!Policy{problem}.retired(seeker)) Policy{problem}.finish(seeker);
  });
}

/// ends[group] = the place after its last row that may still be the farthest.
__global__ void __launch_bounds__(tile)
    find_contenders_kernel(const PairProblem problem, const TiledRows rows, unsigned long long* ends) {
  with_own_row(problem, rows, [&](Index place, int group, const Seeker& seeker) {
    if (!Policy{problem}.retired(seeker)) atomicMax(ends + group, static_cast<unsigned long long>(place) + 1);
  });
}

template <class Kernel, class... Argument>
void for_each_row(PairScan& scan, Kernel kernel, const Argument&... arguments) {
  const TiledRows& rows = scan.rows().view;
  launch(scan.backend, kernel, dim3(rows.tile_count), tile, 0, scan.operation.problem, rows, arguments...);
}

void finish_rows(PairScan& scan) {
  scan.run();
  for_each_row(scan, raise_bars_kernel, scan.counters());
}

/// One round. It leaves tiles on the rows that remain.
void drop_rows(PairScan& scan, int thinning) {
  PairTiles& rows = scan.rows();
  scan.run(thinning);

  const std::vector<Extent> wholes = rows.wholes();
  rows.cover(wholes);
  Buffer<std::uint64_t> keys(scan.backend, rows.view.rows.count), indices(scan.backend, keys.size());
  for_each_row(scan, rank_rows_kernel, rows.group_bits(), raw(keys.data()), raw(indices.data()));
  rows.sort(std::move(keys), std::move(indices), 64);

  std::vector<Extent> leaders = wholes;
  for (Extent& run : leaders) run.count = at_most(tile, run.count);
  rows.cover(leaders);
  finish_rows(scan);

  rows.cover(wholes);
  Buffer<unsigned long long> ends(scan.backend, std::ssize(wholes));
  ends.zero();
  for_each_row(scan, find_contenders_kernel, raw(ends.data()));
  std::vector<Extent> rest;
  for (const unsigned long long end : ends.download()) {
    const Index first = wholes[rest.size()].first + tile;
    rest.push_back({first, static_cast<Index>(end) - first});
  }
  rows.cover(rest);
}

/// A round costs some dozen launches and a wait, and a whole search for a tile of each group.
bool repays_a_round(PairScan& scan, int thinning) {
  const Index row_tiles = scan.rows().view.tile_count, groups = std::ssize(scan.rows().groups);
  const Index point_tiles = scan.points.view.tile_count / scan.operation.sets.count();
  const Index side = 2 * scan.backend.gpu().multiprocessors * PairTuning::residents;
  return row_tiles >= 4 * groups && 2 * point_tiles >= thinning && row_tiles * point_tiles >= side * side;
}

}  // namespace

void scan_for_hausdorff(PairScan& scan) {
  for (const int thinning : PairTuning::thinnings) {
    if (!repays_a_round(scan, thinning)) continue;
    scan.backend.note_kernel("pairs/rounds");
    const int before = scan.rows().view.tile_count;
    drop_rows(scan, thinning);
    // Where the rows tie, as those of equal sets do, a larger sample would drop no more of them.
    if (scan.rows().view.tile_count > before - before / 16) break;
  }
  finish_rows(scan);
}

}  // namespace fusefit::kernels::cuda
