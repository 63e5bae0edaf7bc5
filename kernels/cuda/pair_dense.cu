// The filtered scan of dense points: sum(i, j) = term_j + a'_i.b'_j in f16 on tensor cores, and score = -2
// sum.
//
// A block takes a band of rows through tiles of 128 points; a warp owns 32 of the rows, with 128 sums a lane.
// Sums start from the points' terms and a row has one limit a tile, so the epilogue is one maximum a pair,
// whatever the reduction. The two kinds of products have their own budgets of shared memory, and
// pair_halves.cu accounts for the rounding.
#include "cuda/pair_group_products.cuh"
#include "cuda/pair_sieve.cuh"
#include "cuda/pair_warp_products.cuh"

namespace fusefit::kernels::cuda {
namespace {

template <class Products>
using SieveMemory = typename PairSieve<Products::threads>::Shared;

template <class Products>
__global__ void __launch_bounds__(Products::threads,
                                  PairTuning::residents* PairTuning::tile / Products::threads)
    dense_pairs_kernel(const __grid_constant__ PairLaunch launch, const Frames::View frames,
                       const __grid_constant__ Halves::View halves) {
  if (Products::needs_hopper && !on_hopper()) __trap();
  auto& shared =
      *reinterpret_cast<SieveMemory<Products>*>(shared_memory<std::byte>() + Products::shared_bytes);
  PairTask task;
  Products products(halves, task);
  PairSieve<Products::threads> sieve(launch, task, shared);
  while (task.claim(launch, &shared.mailbox)) {
    if (!task.walk.more()) continue;
    products.start();
    const TileNotes& own = halves.notes(halves.first_row_tile + task.row_tile);
    const int slot = thread_index() % PairTuning::tile;
    sieve.start({-2.0 * own.head.terms[slot], own.errors[slot]}, frames.unit(task.group));
    do {
      sieve.approach_tile();
      PairSums sums;
      const float limit = products.multiply(sums, [&](const TileSummary& tile) { return sieve.limit(tile); });
      const bool added = sums.queue_survivors(sieve, limit, task.walk.rehearsing(), task.rehearsed(launch));
      sieve.leave_tile(added, [&](int tile, int column) { return halves.notes(tile).errors[column]; });
    } while (task.walk.more());
  }
  sieve.report();
}

template <class Products>
void scan_in_frames(PairScan& scan, bool by_group) {
  const Frames frames(scan, by_group);
  const Halves halves(scan, frames);
  const auto meet = [&](Meeting meeting) {
    scan.for_each_launch(meeting, halves.view.tile_bytes, [&](const PairLaunch& plan) {
      launch(scan.backend, dense_pairs_kernel<Products>, dim3(scan.blocks()), Products::threads,
             Products::shared_bytes + sizeof(SieveMemory<Products>), plan, frames.view, halves.view);
    });
  };
  if (by_group) return meet(Meeting::own_group);
  meet(Meeting::later_groups);
  if (!scan.operation.problem.triangular()) meet(Meeting::earlier_groups);
}

}  // namespace

/// A cluster meets itself about its own centre, and then the others about the centre of all.
void scan_dense_pairs(PairScan& scan) {
  const auto scan_in =
      scan.filter == PairFilter::wgmma ? scan_in_frames<PairGroupProducts> : scan_in_frames<PairWarpProducts>;
  scan_in(scan, true);
  if (scan.clusters.count == 0) return;
  scan.pool_shares();
  scan_in(scan, false);
}

}  // namespace fusefit::kernels::cuda
