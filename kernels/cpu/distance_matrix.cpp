// |a_i - b_j| for every pair, by direct differences in f64 that are summed in the order of the columns; and
// the largest size among a set's numbers. A task is a block of rows against some panels of b, each of which
// interleaves as many points as a register tile is wide.
#include <algorithm>
#include <bit>

#include "buffer.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/team.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/distance_matrix.cpp"
#include <hwy/foreach_target.h>

#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

using Squares = Tile<double, vector_registers / 4, 2>;
constexpr Index block_rows = 48, block_columns = 512, least_shared_numbers = Index{1} << 16;

struct Task {
  Index set, row, rows, column;
};

void store(const DistanceMatrix& operation, Index row, Index column, const double* values, Index count) {
  const auto out = operation.distances.data + (row * operation.distances.stride + column);
  if (out.element() == Element::f64) {
    std::copy_n(values, count, raw(as<double>(out)));
  } else {
    std::copy_n(values, count, raw(as<float>(out)));
  }
}

/// Up to Squares::rows rows from `first` against one panel.
HWY_INLINE void measure_tile(const DistanceMatrix& operation, Index first, Index rows, const double* panel,
                             double* out) {
  const hn::ScalableTag<double> d;
  const double* own[Squares::rows];
  for (int i = 0; i < Squares::rows; ++i) {
    own[i] = raw(operation.a.values) + (first + std::min<Index>(i, rows - 1)) * operation.a.stride;
  }
  Squares squares;
  for (Index k = 0; k < operation.a.columns; ++k) {
    squares.for_each([&](int i, int j, Vector<double>& sum) FUSEFIT_INLINE_LAMBDA {
      const auto step = hn::Sub(hn::Set(d, own[i][k]), hn::Load(d, panel + k * Squares::columns + j));
      sum = hn::MulAdd(step, step, sum);
    });
  }
  squares.for_each([&](int i, int j, Vector<double>& sum) FUSEFIT_INLINE_LAMBDA {
    hn::StoreU(hn::Mul(hn::Sqrt(sum), hn::Set(d, operation.factor)), d, out + i * block_columns + j);
  });
}

/// `panels` are the set's.
void run(const DistanceMatrix& operation, const Task& task, const double* panels) {
  const Index width = std::min(block_columns, operation.distances.columns - task.column);
  const Index points = std::clamp<Index>(operation.sets.points_in(task.set) - task.column, 0, width);
  double strip[Squares::rows * block_columns];
  for (Index row = task.row; row < task.row + task.rows; row += Squares::rows) {
    const Index rows = std::min<Index>(Squares::rows, task.row + task.rows - row);
    for (Index j = 0; j < points && !operation.b.sparse(); j += Squares::columns) {
      measure_tile(operation, row, rows, panels + (task.column + j) * operation.b.columns, strip + j);
    }
    for (Index i = 0; i < rows; ++i) {
      double* const out = strip + i * block_columns;
      for (Index j = 0; j < points && operation.b.sparse(); ++j) {
        const Index point = operation.sets.points[task.set] + task.column + j;
        out[j] =
            operation.factor * std::sqrt(sparse_squared_distance(operation.a, row + i, operation.b, point));
      }
      std::fill(out + points, out + width, endless);
      store(operation, row + i, task.column, out, width);
    }
  }
}

/// Sizes are ordered as their bits are, with NaN above infinity.
template <class T, class Bits>
double largest_size(CpuBackend& backend, const RowsOf<T>& rows) {
  // Rows without gaps between them are taken in long pieces.
  constexpr Index piece = 4096;
  const bool whole = rows.sparse() || rows.stride == rows.columns;
  const Index first = rows.sparse() ? raw(rows.offsets)[0] : 0;
  const Index total = rows.sparse() ? raw(rows.offsets)[rows.count] - first : rows.count * rows.columns;
  const Index runs = whole ? ceil_div(total, piece) : rows.count;
  const int threads = total > least_shared_numbers ? backend.threads() : 1;
  spread_threads(threads);
  std::atomic<Bits> overall = 0;
  run_shares(threads, [&](int share) HWY_ATTR {
    Bits largest = 0;
    for (Index run = runs * share / threads; run < runs * (share + 1) / threads; ++run) {
      const T* const values = raw(rows.values) + first + run * (whole ? piece : rows.stride);
      const Index count = whole ? std::min(piece, total - run * piece) : rows.columns;
      for (Index k = 0; k < count; ++k) largest = std::max(largest, std::bit_cast<Bits>(std::abs(values[k])));
    }
    for (Bits seen = overall; seen < largest && !overall.compare_exchange_weak(seen, largest);) continue;
  });
  return std::bit_cast<T>(overall.load());
}

}  // namespace

void distance_matrix(CpuBackend& backend, const DistanceMatrix& operation) {
  const PairSets& sets = operation.sets;
  const RowsOf<double>& b = operation.b;
  std::vector<Task> tasks;
  std::vector<Index> slots = {0};
  for (Index set = 0; set < sets.count(); ++set) {
    slots.push_back(slots.back() + (b.sparse() ? 0 : round_up<Index>(sets.points_in(set), Squares::columns)));
    for (Index column = 0; column < operation.distances.columns; column += block_columns) {
      for (Index row = sets.rows[set]; row < sets.rows[set + 1]; row += block_rows) {
        tasks.push_back({set, row, std::min(block_rows, sets.rows[set + 1] - row), column});
      }
    }
  }
  const Buffer<double> panels(backend, slots.back() * b.columns);
  const int threads = tasks.size() > 1 ? backend.threads() : 1;
  spread_threads(threads);
#pragma omp parallel num_threads(threads)
  {
#pragma omp for
    for (Index slot = 0; slot < slots.back(); slot += Squares::columns) {
      const Index set = std::ranges::upper_bound(slots, slot) - slots.begin() - 1;
      double* const panel = raw(panels.data()) + slot * b.columns;
      for (Index j = 0; j < Squares::columns; ++j) {
        const Index point = std::min(sets.points[set] + slot - slots[set] + j, sets.points[set + 1] - 1);
        for (Index k = 0; k < b.columns; ++k)
          panel[k * Squares::columns + j] = raw(b.values)[point * b.stride + k];
      }
    }
#pragma omp for schedule(dynamic)
    for (const Task& task : tasks) run(operation, task, raw(panels.data()) + slots[task.set] * b.columns);
  }
}

double magnitude(CpuBackend& backend, const AnyRows& rows) {
  if (rows.values.element() == Element::f64)
    return largest_size<double, std::int64_t>(backend, as<double>(rows));
  return largest_size<float, std::int32_t>(backend, as<float>(rows));
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusefit::kernels::cpu {

void CpuBackend::distance_matrix(const DistanceMatrix& operation) {
  note_kernel(operation.b.sparse() ? "distance_matrix/sparse" : "distance_matrix/dense");
  FUSEFIT_DISPATCH(target(), distance_matrix)(*this, operation);
}

double CpuBackend::magnitude(const AnyRows& rows) {
  return FUSEFIT_DISPATCH(target(), magnitude)(*this, rows);
}

}  // namespace fusefit::kernels::cpu
#endif
