#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>

#include "fusefit/element.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

using Index = std::int64_t;

/// Where a view's pointers lead. On a CPU context the two are the same memory.
enum class Memory { host, device };

/// A borrowed matrix: element (i, j) is data[i * row_stride + j * column_stride].
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = columns;
  Index column_stride = 1;
  Memory memory = Memory::host;

  T& operator()(Index i, Index j) const { return data[i * row_stride + j * column_stride]; }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  operator MatrixView<U>() const {
    return {data, rows, columns, row_stride, column_stride, memory};
  }
};

/// A borrowed sparse matrix. Row i owns entries offsets[i] to offsets[i + 1]; its indices rise strictly.
template <class T>
struct CsrView {
  const T* values = nullptr;
  const std::int32_t* indices = nullptr;
  const Index* offsets = nullptr;
  Index rows = 0;
  Index columns = 0;
  Memory memory = Memory::host;
};

/// Raw data on the host, one sample a row. f64 keeps its precision until it has been centred and scaled.
using Table =
    std::variant<MatrixView<const float>, MatrixView<const double>, CsrView<float>, CsrView<double>>;

/// A MatrixView of any number type.
template <class Void>
struct AnyView {
  Void* data = nullptr;
  Element element = Element::f32;
  Index rows = 0, columns = 0, row_stride = 0, column_stride = 1;
  Memory memory = Memory::host;

  AnyView() = default;
  template <Number T, class = std::enable_if_t<std::is_convertible_v<T*, Void*>>>
  AnyView(T* first, Index row_count, Index column_count)
      : AnyView(MatrixView<T>{first, row_count, column_count}) {}
  template <Number T, class = std::enable_if_t<std::is_convertible_v<T*, Void*>>>
  AnyView(T* first, Index row_count, Index column_count, Index row_step, Index column_step = 1,
          Memory place = Memory::host)
      : AnyView(MatrixView<T>{first, row_count, column_count, row_step, column_step, place}) {}
  template <Number T, class = std::enable_if_t<std::is_convertible_v<T*, Void*>>>
  AnyView(const MatrixView<T>& view) : AnyView(view, element_of<T>) {}
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Void*>>>
  AnyView(const AnyView<Other>& view) : AnyView(view, view.element) {}

 private:
  template <class View>
  AnyView(const View& view, Element type)
      : data(view.data),
        element(type),
        rows(view.rows),
        columns(view.columns),
        row_stride(view.row_stride),
        column_stride(view.column_stride),
        memory(view.memory) {}
};

using InputView = AnyView<const void>;
using OutputView = AnyView<void>;

/// Points, one a row: a MatrixView or a CsrView of any number type.
struct Points {
  InputView values;  ///< for CSR its strides mean nothing
  bool sparse = false;
  const std::int32_t* indices = nullptr;
  const Index* offsets = nullptr;

  Points(const InputView& view) : values(view) {}
  template <Number T>
  Points(const MatrixView<T>& view) : values(view) {}
  template <Number T>
  Points(const CsrView<T>& view)
      : values(MatrixView<const T>{view.values, view.rows, view.columns, 0, 0, view.memory}),
        sparse(true),
        indices(view.indices),
        offsets(view.offsets) {}
  Points(const Table& table) : Points(std::visit([](const auto& view) { return Points(view); }, table)) {}
};

inline Index row_count(const Points& points) { return points.values.rows; }
inline Index column_count(const Points& points) { return points.values.columns; }

template <class... View>
Index row_count(const std::variant<View...>& matrix) {
  return std::visit([](const auto& view) { return view.rows; }, matrix);
}

template <class... View>
Index column_count(const std::variant<View...>& matrix) {
  return std::visit([](const auto& view) { return view.columns; }, matrix);
}

}  // namespace fusefit
#pragma GCC visibility pop
