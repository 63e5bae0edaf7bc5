#include <algorithm>

#include "calls.hpp"

namespace fusefit::python {
namespace {

void require(bool condition, std::string_view name, const char* cause) {
  if (!condition) throw Error(ErrorCode::bad_input, std::string(name) + ": " + cause);
}

Element element_of_type(nb::dlpack::dtype type, std::string_view name) {
  const auto is = [&](nb::dlpack::dtype_code code) { return type.code == static_cast<std::uint8_t>(code); };
  if (is(nb::dlpack::dtype_code::Bfloat)) return Element::bf16;
  require(is(nb::dlpack::dtype_code::Float) && type.bits <= 64, name,
          "its type is not f64, f32, bf16 or f16");
  return type.bits == 64 ? Element::f64 : type.bits == 32 ? Element::f32 : Element::f16;
}

template <class View, class Array>
View view_of(const Array& array, std::string_view name) {
  require(array.ndim() == 1 || array.ndim() == 2, name, "it must have 1 or 2 dimensions");
  const bool matrix = array.ndim() == 2;
  View view;
  view.data = array.data();
  view.element = element_of_type(array.dtype(), name);
  view.rows = static_cast<Index>(array.shape(0));
  view.columns = matrix ? static_cast<Index>(array.shape(1)) : 1;
  // The stride of a dimension of 1 is arbitrary, and could make a packed array look as if it needed a copy.
  view.row_stride = view.rows > 1 ? array.stride(0) : view.columns;
  view.column_stride = view.columns > 1 ? array.stride(1) : 1;
  view.memory = array.device_type() == nb::device::cuda::value ? Memory::device : Memory::host;
  return view;
}

template <class T>
Table table_of(const Points& points) {
  const InputView& view = points.values;
  const auto* data = static_cast<const T*>(view.data);
  if (points.sparse)
    return CsrView<T>{data, points.indices, points.offsets, view.rows, view.columns, view.memory};
  return MatrixView<const T>{data, view.rows, view.columns, view.row_stride, view.column_stride, view.memory};
}

}  // namespace

template <class... Constraint>
nb::ndarray<Constraint...> Views::hold(Argument array, std::string_view name, const char* wanted) {
  nb::ndarray<Constraint...> imported;
  if (array.is_none() || !nb::try_cast(array, imported, false)) refuse_type(name, wanted, array);
  held_.emplace_back(imported);
  return imported;
}

InputView Views::input(Argument array, std::string_view name) {
  if (array.is_none()) return {};
  return view_of<InputView>(hold<nb::ro>(array, name, "a dense array"), name);
}

OutputView Views::output(Argument array, std::string_view name) {
  if (array.is_none()) return {};
  return view_of<OutputView>(hold<>(array, name, "a dense array that can be written"), name);
}

Points Views::points(Argument array, std::string_view name) {
  if (!nb::isinstance<nb::tuple>(array))
    return view_of<InputView>(hold<nb::ro>(array, name, "an array"), name);
  const auto values = hold<nb::ro, nb::ndim<1>, nb::c_contig>(array[0], name, "CSR values");
  const auto indices = hold<const std::int32_t, nb::ndim<1>, nb::c_contig>(array[1], name, "CSR indices");
  const auto offsets = hold<const Index, nb::ndim<1>, nb::c_contig>(array[2], name, "CSR offsets");
  require(offsets.size() > 0 && indices.size() == values.size(), name, "its CSR arrays do not fit together");

  Points points(view_of<InputView>(values, name));
  points.sparse = true;
  points.indices = indices.data();
  points.offsets = offsets.data();
  points.values.rows = static_cast<Index>(offsets.size()) - 1;
  points.values.columns = read<Index>(array[3], name);
  // A view does not say how long its arrays are, so the library cannot check this.
  const auto within = [&](Index offset) { return offset <= static_cast<Index>(values.size()); };
  require(points.values.memory == Memory::device ||
              std::all_of(offsets.data(), offsets.data() + offsets.size(), within),
          name, "its CSR offsets run past its values");
  return points;
}

Table Views::table(Argument array, std::string_view name) {
  const Points given = points(array, name);
  require(element_bytes(given.values.element) >= 4, name, "its type is not f32 or f64");
  return given.values.element == Element::f64 ? table_of<double>(given) : table_of<float>(given);
}

MatrixView<const double> Views::doubles(Argument array, std::string_view name) {
  const Table given = table(array, name);
  require(std::holds_alternative<MatrixView<const double>>(given), name, "it is not a dense array of f64");
  return std::get<MatrixView<const double>>(given);
}

}  // namespace fusefit::python
