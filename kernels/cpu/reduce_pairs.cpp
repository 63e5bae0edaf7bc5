// Pair reductions on the CPU. Three filters feed the one sieve: integer products for dense points, the f32
// product form for sparse ones, and direct differences where there are too few pairs to repay packing. In
// few dimensions, a tree finds nearest points.
#define FUSEFIT_PAIRED_PRODUCTS

#if defined(__GNUC__) && !defined(__clang__)
// This pass keeps each integer sum in two types, and so in two registers, which makes the tiles spill.
#pragma GCC optimize("no-tree-pre")
#endif

#include <optional>

#include "buffer.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/team.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/reduce_pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pair_blocks-inl.hpp"
#include "cpu/pair_direct-inl.hpp"
#include "cpu/pair_sparse-inl.hpp"
#include "cpu/pair_tree-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

double count_pairs(const PairSets& sets) {
  double pairs = 0;
  for (Index set = 0; set < sets.count(); ++set)
    pairs += static_cast<double>(sets.rows_in(set)) * sets.points_in(set);
  return pairs;
}

/// Blocks of about equal size within a frame, and enough of them for the threads to share evenly.
std::vector<RowBlock> cut_blocks(const PointLayout& rows, int threads) {
  constexpr Index tile = IntegerTile::rows;
  const Index wanted = std::clamp<Index>(std::ssize(rows.order) / (4 * threads), tile, RowBlock::most_rows);
  std::vector<RowBlock> blocks;
  for (Index f = 0; f < std::ssize(rows.frames); ++f) {
    const PointLayout::Frame& frame = rows.frames[f];
    if (frame.count == 0) continue;
    const Index size = round_up(ceil_div(frame.count, ceil_div(frame.count, wanted)), tile);
    for (Index done = 0; done < frame.count; done += size) {
      const Index first = frame.first + done;
      blocks.push_back(
          {frame.set, f, first, std::span(rows.order).subspan(first, std::min(size, frame.count - done))});
    }
  }
  return blocks;
}

/// Scans the blocks that are not done. With bytes it stops, and returns false, as soon as one block's
/// rechecks have cost more than 16-bit products would have added.
bool scan_blocks(CpuBackend& backend, const Sieve& sieve, std::span<RowBlock> blocks, bool bytes,
                 int threads) {
  backend.note_kernel(bytes ? "pairs/int8" : "pairs/int16");
  const Index columns = sieve.policy.problem.points.columns;
  const Rounder rounder(columns, sieve.unit, bytes);
  const Panels panels(backend, sieve, rounder);
  Index most_rows = 0;
  for (const RowBlock& block : blocks) most_rows = std::max(most_rows, std::ssize(block.rows));
  std::vector<BlockScanner> scanners;
  scanners.reserve(threads);
  while (std::ssize(scanners) < threads) scanners.emplace_back(backend, sieve, rounder, panels, most_rows);

  const double saved_a_pair = static_cast<double>(columns) / 64, recheck_cost = 0.6 * columns + 60;
  std::atomic<bool> sharp_enough = true;
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (threads > 1)
  for (RowBlock& block : blocks) {
    if (block.done || !sharp_enough) continue;
    const double pairs = static_cast<double>(block.rows.size()) * sieve.sets.points_in(block.set);
    const double budget = bytes ? pairs * saved_a_pair / recheck_cost + 8.0 * block.rows.size() : 0x1p62;
    block.done = scanners[omp_get_thread_num()].scan(block, static_cast<Index>(budget));
    if (!block.done) sharp_enough = false;
  }
  for (const BlockScanner& scanner : scanners) backend.rechecked_pairs += scanner.rechecked;
  return sharp_enough;
}

void scan_dense(CpuBackend& backend, const PairReduction& operation, double pairs) {
  const PairProblem& problem = operation.problem;
  const PairSets& sets = operation.sets;
  const Index columns = problem.points.columns, set_points = problem.points.count / sets.count();
  const double unit = Sieve::unit_for(operation);
  // Short chunks have narrow balls and leave less of a triangle's other half; long ones cost fewer limits.
  const bool short_chunks =
      set_points < 512 || (set_points < 2048 && (problem.values.columns > 0 || columns > 256));
  const PointLayout layout(
      problem.points, sets.points,
      {problem.values, unit, short_chunks ? 64 : PointLayout::most_chunk_points, backend.threads()});
  const Sieve sieve(operation, layout);

  const bool same = raw(problem.rows.values) == raw(problem.points.values) &&
                    problem.rows.stride == problem.points.stride &&
                    std::ranges::equal(sets.rows, sets.points);
  std::optional<PointLayout> row_layout;
  if (!same) {
    row_layout.emplace(problem.rows, sets.rows,
                       PointLayout::Options{.unit = unit, .threads = backend.threads(), .guide = &layout});
  }
  const double cycles = pairs * (static_cast<double>(columns) / 32 + 0.5) + 300.0 * problem.rows.count;
  const int threads = cycles > least_shared_cycles ? backend.threads() : 1;
  std::vector<RowBlock> blocks = cut_blocks(same ? layout : *row_layout, threads);

  const Index least_points = std::max<Index>(16 * columns, 1024 * std::max(problem.places(), 1));
  const bool try_bytes = has_byte_products && columns > 4 && columns <= 1024 && set_points >= least_points;
  if (!try_bytes || !scan_blocks(backend, sieve, blocks, true, threads))
    scan_blocks(backend, sieve, blocks, false, threads);
}

}  // namespace

void reduce_pairs(CpuBackend& backend, const PairReduction& operation) {
  const PairProblem& problem = operation.problem;
  const double pairs = count_pairs(operation.sets);
  // In about cycles.
  const double direct = pairs * direct_cycles(problem);
  const double packing =
      static_cast<double>(problem.rows.count + problem.points.count) * (300 + 1.5 * problem.points.columns);
  if (direct + 200.0 * problem.rows.count > least_shared_cycles) spread_threads(backend.threads());
  if (problem.points.sparse()) {
    backend.note_kernel("pairs/sparse");
    scan_sparse(backend, operation);
  } else if (direct < packing) {
    backend.note_kernel("pairs/direct");
    scan_directly(backend, operation, direct);
  } else if (suits_tree(problem, operation.sets) && search_tree(backend, operation)) {
    backend.note_kernel("pairs/tree");
  } else {
    scan_dense(backend, operation, pairs);
  }
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusefit::kernels::cpu {

void CpuBackend::reduce_pairs(const PairReduction& operation) {
  FUSEFIT_DISPATCH(target(), reduce_pairs)(*this, operation);
}

}  // namespace fusefit::kernels::cpu
#endif
