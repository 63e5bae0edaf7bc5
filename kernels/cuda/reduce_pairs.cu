// Plans the launches of a pair reduction, and owns its lists. Where tiles of rows alone would not fill the
// GPU, tasks share out the points, each with lists of its own that are merged at the end.
#include "cuda/pair_sieve.cuh"

namespace fusefit::kernels::cuda {
namespace {

__global__ void __launch_bounds__(StreamTuning::threads) clear_lists_kernel(Match* lists, Index places) {
  for (Index at = grid_thread(); at < places; at += grid_threads()) lists[at] = no_match();
}

/// A block a tile, and a thread a row. It adds the other shares' lists to the row's own if it `merges`, and
/// then fills them with copies of what a match must beat, which a later merge passes over.
__global__ void __launch_bounds__(PairTuning::tile, 1)
    spread_lists_kernel(const PairProblem problem, const TiledRows rows, const SharedLists lists,
                        bool merges) {
  const int places = problem.places(), number = static_cast<int>(blockIdx.x);
  const PairTile tile = rows.tiles[number];
  if (thread_index() >= tile.count) return;
  Match* const own =
      raw(problem.lists) + static_cast<Index>(rows.order[tile.first + thread_index()]) * places;
  const auto list_of = [&](int share) { return lists.of(rows, places, share, number, thread_index()); };
  for (int share = 1; merges && share < lists.shares; ++share) Policy{problem}.merge(own, list_of(share));
  for (int share = 1; share < lists.shares; ++share) {
    for (int place = 0; place < places; ++place) {
      list_of(share)[place] = own[problem.goal == PairGoal::envelopes ? place : places - 1];
    }
  }
}

}  // namespace

PairScan::PairScan(CudaBackend& on, const PairReduction& reduction)
    : backend(on),
      operation(reduction),
      clusters(on, reduction),
      points(on, reduction.problem.points, reduction.sets.points, reduction.problem.values, clusters),
      next_task_(on, 1),
      rechecked_(on, 1) {
  const PairProblem& problem = operation.problem;
  points.enclose(problem.values);
  if (!problem.triangular()) {
    own_rows_ = std::make_unique<PairTiles>(backend, problem.rows, operation.sets.rows,
                                            Matrix<const double>{}, clusters);
  }
  for (const PairGroup& group : points.groups) {
    most_group_tiles_ = std::max(most_group_tiles_, group.end_tile - group.first_tile);
  }
  const Index places = problem.rows.count * problem.places();
  launch_strided(backend, clear_lists_kernel, places, raw(problem.lists), places);
  rechecked_.zero();
}

void PairScan::run(int thinning) {
  const TiledRows& tiled = rows().view;
  if (tiled.tile_count == 0) return;
  const int resident = backend.gpu().multiprocessors * PairTuning::residents;
  const int places = operation.problem.places();
  // Each share fills its lists afresh, which long lists cannot afford.
  const int tasks = resident * (places > 8 ? 1 : PairTuning::waves);
  const int most_tiles = (clusters.count > 0 ? points.view.tile_count : most_group_tiles_) / thinning;
  const int shares = std::max(std::min({tasks / tiled.tile_count, resident, most_tiles / 2}), 1);
  const Buffer<Match> lists(backend, Index{shares - 1} * tiled.tile_count * tiled.tallest * places);
  lists_ = {raw(lists.data()), shares};
  blocks_ = std::min(resident, tiled.tile_count * shares);
  thinning_ = thinning;

  spread_lists(/*merges=*/false);
  (tiled.rows.sparse() ? scan_sparse_pairs : scan_dense_pairs)(*this);
  merge_shares();
}

void PairScan::for_each_launch(Meeting meeting, Index tile_bytes,
                               const std::function<void(const PairLaunch&)>& start) {
  constexpr Index least_window = 32, most_window = 4096;
  const auto window_tiles = static_cast<int>(std::min(
      std::max<Index>({PairTuning::window_bytes / tile_bytes, least_window, 2 * lists_.shares}) * thinning_,
      most_window));
  const int tiles = meeting == Meeting::own_group ? most_group_tiles_ : points.view.tile_count;
  // The last window has the highest values, and against the first rows they set a high bar early.
  for (int window = (tiles - 1) / window_tiles * window_tiles; window >= 0; window -= window_tiles) {
    next_task_.zero();
    start({operation.problem, rows().view, points.view, meeting, window, window_tiles, thinning_, lists_,
           raw(next_task_.data()), raw(rechecked_.data())});
  }
}

void PairScan::spread_lists(bool merges) {
  if (lists_.data == nullptr) return;
  launch(backend, spread_lists_kernel, dim3(rows().view.tile_count), PairTuning::tile, 0, operation.problem,
         rows().view, lists_, merges);
}

void CudaBackend::reduce_pairs(const PairReduction& operation) {
  note_kernel(operation.problem.points.sparse() ? "pairs/sparse" : "pairs/f16");
  PairScan scan(*this, operation);
  operation.problem.goal == PairGoal::hausdorff ? scan_for_hausdorff(scan) : scan.run();
  rechecked_pairs += scan.rechecked();
}

}  // namespace fusefit::kernels::cuda
