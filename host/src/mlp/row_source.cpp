#include "mlp/row_source.hpp"

#include "mlp/arguments.hpp"

namespace fusefit {
namespace {

template <class T>
void copy_rows(const MatrixView<const T>& view, std::span<const Index> rows, RowSetOf<T>& copy) {
  copy.count = std::ssize(rows);
  copy.values.resize(copy.count * view.columns);
  T* next = copy.values.data();
  for (const Index row : rows) {
    if (view.column_stride == 1) {
      next = std::copy_n(&view(row, 0), view.columns, next);
    } else {
      for (Index j = 0; j < view.columns; ++j) *next++ = view(row, j);
    }
  }
}

template <class T>
void copy_rows(const CsrView<T>& view, std::span<const Index> rows, RowSetOf<T>& copy) {
  copy.clear();
  for (const Index row : rows) {
    copy.values.insert(copy.values.end(), view.values + view.offsets[row],
                       view.values + view.offsets[row + 1]);
    copy.indices.insert(copy.indices.end(), view.indices + view.offsets[row],
                        view.indices + view.offsets[row + 1]);
    copy.end_row();
  }
}

}  // namespace

RowSource::RowSource(Backend& backend, const Points& points)
    : points_(points),
      host_(backend, points),
      floats_{column_count(points), points.sparse},
      doubles_{column_count(points), points.sparse} {}

Points RowSource::slice(Index first, Index count) const {
  Points part = points_;
  if (!is_given(part.values)) return part;
  InputView& view = part.values;
  view.rows = count;
  if (part.sparse) {
    part.offsets += first;
  } else {
    view.data =
        static_cast<const std::byte*>(view.data) + first * view.row_stride * element_bytes(view.element);
  }
  return part;
}

Points RowSource::gather(std::span<const Index> rows) {
  if (!is_given(points_.values)) return points_;
  return std::visit(
      [&](const auto& view) {
        if constexpr (requires { copy_rows(view, rows, floats_); }) {
          copy_rows(view, rows, floats_);
          return floats_.view();
        } else {
          copy_rows(view, rows, doubles_);
          return doubles_.view();
        }
      },
      host_.table());
}

Index RowSource::row_bytes() const {
  return std::visit(
      [](const auto& view) -> Index {
        if constexpr (requires { view.offsets; }) {
          return (view.offsets[view.rows] - view.offsets[0]) * (sizeof *view.values + sizeof *view.indices) /
                 view.rows;
        } else {
          return view.columns * sizeof *view.data;
        }
      },
      host_.table());
}

}  // namespace fusefit
