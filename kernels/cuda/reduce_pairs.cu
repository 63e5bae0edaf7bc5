// Plans the launches of a pair reduction, and owns its lists. Where bands of rows alone would not fill the
// GPU evenly, tasks share out the points, each with lists of its own that are merged at the end.
#include "cuda/pair_device.cuh"
#include "cuda/pair_scan.hpp"

namespace fusefit::kernels::cuda {
namespace {

/// A block a tile, and a thread a row. It adds the other shares' lists to the row's own if it `merges`. If it
/// `refills`, they get copies of what a match must beat, which a later merge passes over.
__global__ void __launch_bounds__(PairTuning::tile, 1)
    spread_lists_kernel(const PairProblem problem, const TiledRows rows, const SharedLists lists, bool merges,
                        bool refills) {
  const int places = problem.places(), number = static_cast<int>(blockIdx.x);
  const PairTile tile = rows.tile(number);
  if (thread_index() >= tile.count) return;
  Match* const own = raw(problem.lists) + rows.index(tile.first + thread_index()) * places;
  const auto list_of = [&](int share) { return lists.of(rows, places, share, number, thread_index()); };
  for (int share = 1; merges && share < lists.shares; ++share) Policy{problem}.merge(own, list_of(share));
  for (int share = 1; refills && share < lists.shares; ++share) {
    for (int place = 0; place < places; ++place) {
      list_of(share)[place] = own[problem.goal == PairGoal::envelopes ? place : places - 1];
    }
  }
}

PairFilter choose_filter(const CudaBackend& backend, const PairReduction& operation) {
  if (operation.problem.points.sparse()) return PairFilter::sparse;
  return backend.variant() == "wgmma" ? PairFilter::wgmma : PairFilter::mma;
}

int band_of(PairFilter filter) { return filter == PairFilter::wgmma ? PairTuning::warp_groups : 1; }

Index window_bytes(const Gpu& gpu) { return PairTuning::window_bytes_a_multiprocessor * gpu.multiprocessors; }

/// Whether the waits for a magnitude and for clusters would be a good part of the time.
bool deserves_a_trial(const PairReduction& operation) {
  const AnyRows& points = operation.problem.points;
  const double pairs = static_cast<double>(operation.problem.rows.count) * static_cast<double>(points.count);
  const double terms = pairs * static_cast<double>(std::max<Index>(points.columns, 64));
  return !points.sparse() && operation.sets.count() == 1 && terms <= PairTuning::most_trial_terms;
}

/// Of the coordinates. It refuses those and values that are not finite.
double measure(CudaBackend& backend, const PairProblem& problem) {
  const Matrix<const double>& values = problem.values;
  const auto finite_magnitude = [&](const AnyRows& rows) {
    const double magnitude = rows.columns > 0 ? backend.magnitude(rows) : 0;
    if (!std::isfinite(magnitude)) throw Error(ErrorCode::bad_input, "a pair reduction needs finite numbers");
    return magnitude;
  };
  finite_magnitude(RowsOf<double>{values.data, values.rows, values.columns, values.stride});
  const double of_rows = problem.triangular() ? 0 : finite_magnitude(problem.rows);
  return std::max({of_rows, finite_magnitude(problem.points), 0x1p-200});
}

/// Returns whether it went through to the end.
bool scan_pairs(CudaBackend& backend, const PairReduction& operation, bool trial) {
  PairScan scan(backend, operation, trial);
  constexpr const char* names[] = {"pairs/sparse", "pairs/f16", "pairs/wgmma"};
  backend.note_kernel(names[static_cast<int>(scan.filter)]);
  operation.problem.goal == PairGoal::hausdorff ? scan_for_hausdorff(scan) : scan.run();
  const PairCounters outcome = scan.outcome();
  backend.rechecked_pairs += static_cast<Index>(outcome.rechecked);
  return outcome.abandoned == 0;
}

}  // namespace

PairScan::PairScan(CudaBackend& on, const PairReduction& reduction, bool trial)
    : backend(on),
      operation(reduction),
      filter(choose_filter(on, reduction)),
      clusters(trial ? Clusters() : Clusters(on, reduction)),
      points(on, reduction.problem.points, reduction.sets.points, reduction.problem.values, clusters,
             band_of(filter)),
      counters_(on, 1) {
  const PairProblem& problem = operation.problem;
  if (!problem.triangular()) {
    own_rows_ = std::make_unique<PairTiles>(backend, problem.rows, operation.sets.rows,
                                            Matrix<const double>{}, clusters, band_of(filter));
  }
  for (const PairGroup& group : points.groups) {
    most_group_tiles_ = std::max(most_group_tiles_, group.end_tile - group.first_tile);
  }
  counters_.zero();
  const auto places = static_cast<float>(std::max(problem.places(), 1));
  plan_ = {.problem = problem,
           .points = points.view,
           .clears = true,
           .delay = std::min(PairTuning::longest_delay, PairTuning::crowd / 3.0F / places),
           .patience = trial ? PairTuning::patience + problem.places() : 0,
           .counters = counters()};
}

/// The number for which the waves of tasks, their starts and the merge take least, in tiles' products.
int PairScan::choose_shares(int resident_blocks, int tiles) {
  const PairProblem& problem = operation.problem;
  const int most = std::clamp(tiles / 2, 1, resident_blocks);
  // Long rows are read again for each tile, and must stay in L2. Each share fills its lists afresh, which
  // long lists cannot afford.
  const Index row_bytes = filter == PairFilter::sparse || problem.places() > 8 ? 0 : 2 * problem.rows.columns;
  const Index resident_bytes = row_bytes * PairTuning::tile * band_of(filter) * resident_blocks;
  const int least = std::max(at_most(most, resident_bytes / window_bytes(backend.gpu())), 1);

  const Index start = Index{PairTuning::start_tiles} * std::max(problem.places() / 2, 1);
  const auto cost = [&](int shares) {
    const Index waves = ceil_div<Index>(Index{rows().view.band_count} * shares, resident_blocks);
    const Index share_tiles = ceil_div(tiles, shares);
    return waves * start + (problem.triangular() ? (waves + 1) * share_tiles / 2 : waves * share_tiles) +
           shares / PairTuning::merges_a_tile;
  };
  int best = least;
  for (int shares = least + 1; shares <= most; ++shares) best = cost(shares) < cost(best) ? shares : best;
  return best;
}

void PairScan::run(int thinning) {
  const TiledRows& tiled = plan_.rows = rows().view;
  if (tiled.tile_count == 0) return;
  const int resident = backend.gpu().multiprocessors * PairTuning::residents / band_of(filter);
  const int shares =
      choose_shares(resident, (clusters.count > 0 ? points.view.tile_count : most_group_tiles_) / thinning);
  blocks_ = at_most(resident, Index{tiled.band_count} * shares);
  const Buffer<Match> lists(
      backend, Index{shares - 1} * tiled.tile_count * tiled.tallest * operation.problem.places());
  const Buffer<Candidate> queues(
      backend, Index{blocks_} * band_of(filter) * PairTuning::tile * PairTuning::queue_length);
  plan_.thinning = thinning;
  plan_.lists = {raw(lists.data()), shares};
  plan_.rehearses = true;
  plan_.met = 0;
  plan_.queues = raw(queues.data());

  if (!plan_.clears) spread_lists(/*merges=*/false, /*refills=*/true);
  (filter == PairFilter::sparse ? scan_sparse_pairs : scan_dense_pairs)(*this);
  spread_lists(/*merges=*/true, /*refills=*/false);
}

void PairScan::for_each_launch(Meeting meeting, Index tile_bytes,
                               const std::function<void(const PairLaunch&)>& start) {
  constexpr int most_window = 1 << 16;  // keeps a slot, and a share times a step, within an int
  const int tiles = meeting == Meeting::own_group ? most_group_tiles_ : points.view.tile_count;
  const Index wanted = std::max(window_bytes(backend.gpu()) / tile_bytes,
                                Index{PairTuning::least_task_tiles} * plan_.lists.shares);
  const int windows = ceil_div(tiles, at_most(most_window, wanted * plan_.thinning));
  plan_.meeting = meeting;
  plan_.window_tiles = ceil_div(tiles, windows);
  // The last window has the highest values, and against the first rows they set a high bar early.
  for (int window = windows - 1; window >= 0; --window) {
    plan_.window = window * plan_.window_tiles;
    start(plan_);
    plan_.clears = plan_.rehearses = false;
    plan_.met += plan_.window_tiles / (plan_.lists.shares * plan_.thinning);
    plan_.earlier_claims += Index{plan_.rows.band_count} * plan_.lists.shares;
  }
}

void PairScan::spread_lists(bool merges, bool refills) {
  if (plan_.lists.data == nullptr) return;
  launch(backend, spread_lists_kernel, dim3(plan_.rows.tile_count), PairTuning::tile, 0, operation.problem,
         plan_.rows, plan_.lists, merges, refills);
}

void CudaBackend::reduce_pairs(const PairReduction& operation) {
  if (deserves_a_trial(operation) && scan_pairs(*this, operation, /*trial=*/true)) return;
  PairReduction measured = operation;
  if (measured.magnitude == 0) measured.magnitude = measure(*this, operation.problem);
  scan_pairs(*this, measured, /*trial=*/false);
}

}  // namespace fusefit::kernels::cuda
