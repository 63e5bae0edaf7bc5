// How a warp's rows move between global memory and the persistent kernels, whatever their type and alignment.
#pragma once

#include "cuda/swizzled_tile.cuh"

namespace fusefit::kernels::cuda {

/// The rows from `first`, of which `count` exist. Reads take the last row that exists for all later ones,
/// which are then finite where it is, and need no test.
struct RowRange {
  Index first;
  int count;  ///< may be negative

  /// A function that gives the place of a column in row i.
  template <class T>
  __device__ __forceinline__ auto places(T* column, Index stride) const {
    const auto start = reinterpret_cast<const char*>(column + (first + std::min(count - 1, 0)) * stride);
    const std::uint64_t step = stride * sizeof(T);
    const unsigned last = std::max(count - 1, 0);
    return [=](unsigned i) { return reinterpret_cast<T*>(start + std::min(i, last) * step); };
  }
};

/// lane_index(), in a form that the compiler cannot take out of a loop. It would otherwise keep the offsets
/// for every type and alignment in registers throughout.
__device__ __forceinline__ int fresh_lane() {
  return __shfl_sync(all_lanes, lane_index(), lane_index()) & (warp_size - 1);
}

/// Whether four adjacent elements from a multiple of 4 can move as one.
template <class T>
__device__ __forceinline__ bool in_quads(const Matrix<T>& matrix) {
  return matrix.columns % 4 == 0 && rows_aligned<4>(matrix);
}

template <class Stored, int Count>
__device__ __forceinline__ void load_stored_quads(float4 (&quads)[Count], const Matrix<const Stored>& matrix,
                                                  RowRange rows, int row, int step, int column) {
  const int inside = static_cast<int>(matrix.columns) - column;
  const auto in_row = rows.places(raw(matrix.data) + column, matrix.stride);
  const auto place = [&](int i) { return in_row(row + i * step); };
  if (inside <= 0) return;
  if (in_quads(matrix)) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if constexpr (sizeof(Stored) == 4) {
        quads[i] = __ldg(reinterpret_cast<const float4*>(place(i)));
      } else {
        const uint2 words = __ldg(reinterpret_cast<const uint2*>(place(i)));
        const float2 near = unpack_pair<Stored>(words.x), far = unpack_pair<Stored>(words.y);
        quads[i] = make_float4(near.x, near.y, far.x, far.y);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const auto element = [&](int j) { return converted<float>(j < inside ? place(i)[j] : Stored{}); };
      quads[i] = make_float4(element(0), element(1), element(2), element(3));
    }
  }
}

/// Four elements from `column` of the rows `row + i step`, with zeros past the matrix's columns.
template <class T, int Count>
__device__ __forceinline__ void load_quads(float4 (&quads)[Count], const Matrix<const Any>& matrix,
                                           RowRange rows, int row, int step, int column) {
#pragma unroll
  for (float4& quad : quads) quad = make_float4(0, 0, 0, 0);
  if (matrix.data.element() == Element::f32) {
    load_stored_quads(quads, as<float>(matrix), rows, row, step, column);
  } else {
    load_stored_quads(quads, as<T>(matrix), rows, row, step, column);
  }
}

/// Each lane asks the L2 cache for one row.
__device__ __forceinline__ void prefetch_rows(const Matrix<const Any>& matrix, RowRange rows) {
  constexpr int line_bytes = 128;
  const int bytes = matrix.data.element() == Element::f32 ? 4 : 2;
  const char* row =
      rows.places(static_cast<const char*>(raw(matrix.data)), matrix.stride * bytes)(fresh_lane());
#pragma unroll 1
  for (int byte = 0; byte < static_cast<int>(matrix.columns) * bytes; byte += line_bytes)
    prefetch(row + byte);
}

/// Brings Rows rows into a warp's own part of each panel p, which is tiles(p), with zeros past their columns.
/// 16-bit rows that are aligned to 4 bytes go there in the background; others go as far as the L2 cache.
template <class T, int Rows, int Panel>
struct InputRows {
  const Matrix<const Any>& inputs;

  __device__ __forceinline__ bool in_background() const {
    return inputs.data.element() != Element::f32 && rows_aligned<2>(as<T>(inputs));
  }

  template <class Tiles>
  __device__ __forceinline__ void start(Tiles tiles, RowRange rows) const {
    if (!in_background()) return prefetch_rows(inputs, rows);
#pragma unroll 1
    for (int p = 0; p * Panel < static_cast<int>(inputs.columns); ++p) {
      if (rows_aligned<8>(as<T>(inputs))) {
        copy<8>(tiles(p), p * Panel, rows);
      } else if (rows_aligned<4>(as<T>(inputs))) {
        copy<4>(tiles(p), p * Panel, rows);
      } else {
        copy<2>(tiles(p), p * Panel, rows);
      }
    }
    commit_copies();
  }

  /// A barrier of the warp must follow.
  template <class Tiles>
  __device__ __forceinline__ void finish(Tiles tiles, RowRange rows) const {
    wait_copies<0>();
    if (in_background()) return;
    constexpr int lanes_across = Panel / 4, step = warp_size / lanes_across, in_flight = 8;
    const int lane = fresh_lane(), column = lane % lanes_across * 4;
#pragma unroll 1
    for (int p = 0; p * Panel < static_cast<int>(inputs.columns); ++p) {
#pragma unroll 1
      for (int row = lane / lanes_across; row < Rows; row += in_flight * step) {
        float4 quads[in_flight];
        load_quads<T>(quads, inputs, rows, row, step, p * Panel + column);
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          tiles(p).template at<uint2>(row + i * step, column) =
              make_uint2(pack_pair<T>(quads[i].x, quads[i].y), pack_pair<T>(quads[i].z, quads[i].w));
        }
      }
    }
  }

 private:
  /// The panel from column `first`, Count elements at a time.
  template <int Count>
  __device__ __forceinline__ void copy(SwizzledTile<T, Panel> tile, int first, RowRange rows) const {
    constexpr int lanes_across = std::min(Panel / Count, warp_size);
    const int lane = fresh_lane();
#pragma unroll
    for (int left = 0; left < Panel; left += lanes_across * Count) {
      const int column = left + lane % lanes_across * Count;
      const int count = std::max(0, std::min(Count, static_cast<int>(inputs.columns) - first - column));
      const auto source =
          rows.places(raw(as<T>(inputs.data)) + (count > 0 ? first + column : 0), inputs.stride);
#pragma unroll 4
      for (int top = 0; top < Rows; top += warp_size / lanes_across) {
        const int row = top + lane / lanes_across;
        copy_async<2 * Count>(&tile.template at<T>(row, column), source(row), 2 * count);
      }
    }
  }
};

}  // namespace fusefit::kernels::cuda
