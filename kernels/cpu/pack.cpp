// Copies between layouts and number types. Memory sets their pace, so they are built for the baseline alone.
#include <algorithm>
#include <cstring>

#include "common/convert.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/team.hpp"
#include "cpu/transpose-inl.hpp"

namespace fusefit::kernels {
namespace {

/// A transposition uses whole cache lines on both sides only if it goes block by block.
constexpr Index block = 32;

/// target[k * target_stride + i] = source[i * source_stride + k], for i below `lines` and k below `count`.
/// Both are at most `block`.
template <class T>
void transpose_block(Index lines, Index count, const T* source, Index source_stride, T* target,
                     Index target_stride) {
  constexpr int side = cpu::HWY_NAMESPACE::square_side<T>;
  // Lines a power of two apart share a few sets of the cache, so each of the target's is written in one go.
  T turned[block * block];
  // The last square goes over some lines again.
  for (Index done = 0; done < lines; done += side) {
    const Index first = std::min(done, lines - side);
    const T* from[side];
    for (int i = 0; i < side; ++i) from[i] = source + (first + i) * source_stride;
    cpu::HWY_NAMESPACE::transpose_rows(from, count, turned + first, block);
  }
  for (Index k = 0; k < count; ++k) {
    if (lines == block) {
      std::memcpy(target + k * target_stride, turned + k * block, block * sizeof(T));
    } else {
      std::copy_n(turned + k * block, lines, target + k * target_stride);
    }
  }
}

template <class From, class To>
void pack_block(const Pack& pack, Index rows, Index columns, const From* source, To* target) {
  const Index source_column = pack.source_column_stride, target_column = pack.target_column_stride;
  if constexpr (std::is_same_v<From, To> && std::is_floating_point_v<To>) {
    constexpr int side = cpu::HWY_NAMESPACE::square_side<To>;
    if (source_column == 1 && target_column != 1 && pack.target_row_stride == 1 && rows >= side)
      return transpose_block(rows, columns, source, pack.source_row_stride, target, target_column);
    if (target_column == 1 && source_column != 1 && pack.source_row_stride == 1 && columns >= side)
      return transpose_block(columns, rows, source, source_column, target, pack.target_row_stride);
  }
  for (Index i = 0; i < rows; ++i) {
    const From* from = source + i * pack.source_row_stride;
    To* to = target + i * pack.target_row_stride;
    for (Index j = 0; j < columns; ++j) to[j * target_column] = convert<To>(from[j * source_column]);
  }
}

template <class From, class To>
void pack_rows(const Pack& pack, Index first, Index end, const From* source, To* target) {
  const Index width = pack.source_column_stride == 1 && pack.target_column_stride == 1 ? pack.columns : block;
  for (Index top = first; top < end; top += block) {
    for (Index left = 0; left < pack.columns; left += width) {
      pack_block(pack, std::min(block, end - top), std::min(width, pack.columns - left),
                 source + top * pack.source_row_stride + left * pack.source_column_stride,
                 target + top * pack.target_row_stride + left * pack.target_column_stride);
    }
  }
}

void pack_rows(const Pack& pack, Index first, Index end) {
  with_type(pack.source.element(), [&]<class From>(From) {
    with_type(pack.target.element(), [&]<class To>(To) {
      pack_rows(pack, first, end, raw(as<From>(pack.source)), raw(as<To>(pack.target)));
    });
  });
}

}  // namespace

void pack_on_host(const Pack& pack) { pack_rows(pack, 0, pack.rows); }

void cpu::CpuBackend::pack(const Pack& operation) {
  constexpr Index least_a_thread = 1 << 16;
  const Index rows = operation.rows;
  const auto shares = static_cast<int>(
      std::clamp<Index>(std::min(rows * operation.columns / least_a_thread, rows / block), 1, threads()));
  run_shares(shares,
             [&](int share) { pack_rows(operation, rows * share / shares, rows * (share + 1) / shares); });
}

}  // namespace fusefit::kernels
