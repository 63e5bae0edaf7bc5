#include "arguments.hpp"

#include <cstdio>

namespace fusefit::c {
namespace {

/// An array, since keeping a message must not fail.
thread_local char last_error[2048] = "";

fusefit_status failure(fusefit_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

OutputView values_of(const char* name, const fusefit_view& view) {
  if (view.element < FUSEFIT_F64 || view.element > FUSEFIT_F16)
    refuse(name, "its element, " + std::to_string(view.element) + ", is no number type");
  if (view.memory != FUSEFIT_HOST && view.memory != FUSEFIT_ON_DEVICE)
    refuse(name, "its memory, " + std::to_string(view.memory) + ", is neither the host's nor the device's");
  static_assert(code(Element::f16) == FUSEFIT_F16 && code(Memory::device) == FUSEFIT_ON_DEVICE);
  OutputView values(static_cast<float*>(view.data), view.rows, view.columns, view.row_stride,
                    view.column_stride, static_cast<Memory>(view.memory));
  values.element = static_cast<Element>(view.element);
  return values;
}

template <class T>
MatrixView<T> typed(const OutputView& view) {
  return {static_cast<T*>(view.data), view.rows,  view.columns, view.row_stride,
          view.column_stride,         view.memory};
}

template <class T>
Table table_of(const fusefit_view& view, const OutputView& values) {
  if (view.offsets == nullptr) return typed<const T>(values);
  return CsrView<T>{
      static_cast<const T*>(view.data), view.indices, view.offsets, view.rows, view.columns, values.memory};
}

MatrixView<double> shaped(const char* name, const fusefit_view& view, Index rows, Index columns) {
  const auto shape = [](Index m, Index n) { return std::to_string(m) + " x " + std::to_string(n); };
  if (view.rows != rows || view.columns != columns)
    refuse(name,
           "the shape is " + shape(view.rows, view.columns) + ", and should be " + shape(rows, columns));
  if (rows < 0 || columns < 0) refuse(name, "the shape " + shape(rows, columns) + " is negative");
  if (view.data == nullptr && rows > 0 && columns > 0) refuse(name, "the data pointer is null");
  return doubles(name, view);
}

}  // namespace

fusefit_status current_status() noexcept {
  static_assert(FUSEFIT_BAD_INPUT + code(ErrorCode::cancelled) == FUSEFIT_CANCELLED);
  try {
    throw;
  } catch (const Error& error) {
    return failure(FUSEFIT_BAD_INPUT + code(error.code()), error.what());
  } catch (const CallbackFailure& error) {
    return failure(FUSEFIT_CALLBACK_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    return failure(FUSEFIT_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::length_error&) {
    return failure(FUSEFIT_OUT_OF_MEMORY, "an array would be larger than any memory");
  } catch (const std::exception& error) {
    return failure(FUSEFIT_SYSTEM, error.what());
  } catch (...) {
    return failure(FUSEFIT_CALLBACK_FAILED, "callback: it threw an exception");
  }
}

void refuse(const char* name, const std::string& cause) {
  throw Error(ErrorCode::bad_input, name + (": " + cause));
}

OutputView dense(const char* name, const fusefit_view& view) {
  if (view.offsets != nullptr) refuse(name, "it must be dense");
  return values_of(name, view);
}

Points points(const char* name, const fusefit_view& view) {
  if (view.offsets == nullptr && view.indices != nullptr) refuse(name, "the offsets pointer is null");
  Points found{InputView(values_of(name, view))};
  found.sparse = view.offsets != nullptr;
  found.indices = view.indices;
  found.offsets = view.offsets;
  return found;
}

Table table(const char* name, const fusefit_view& view) {
  const Element element = points(name, view).values.element;
  if (element != Element::f32 && element != Element::f64) refuse(name, "it must hold f32 or f64");
  return (element == Element::f32 ? table_of<float> : table_of<double>)(view, values_of(name, view));
}

MatrixView<double> doubles(const char* name, const fusefit_view& view) {
  if (view.element != FUSEFIT_F64 || view.memory != FUSEFIT_HOST)
    refuse(name, "it must hold f64, on the host");
  return typed<double>(dense(name, view));
}

fusefit_view view_of(const OutputView& view) {
  return {view.data, view.rows, view.columns,       view.row_stride,  view.column_stride,
          nullptr,   nullptr,   code(view.element), code(view.memory)};
}

std::vector<double> read(const char* name, const fusefit_view& view, Index rows, Index columns) {
  const MatrixView<double> source = shaped(name, view, rows, columns);
  std::vector<double> values(rows * columns);
  for (Index k = 0; k < rows * columns; ++k) values[k] = source(k / columns, k % columns);
  return values;
}

void write(const char* name, const fusefit_view& view, Index rows, Index columns,
           std::span<const double> values) {
  const MatrixView<double> target = shaped(name, view, rows, columns);
  for (Index k = 0; k < rows * columns; ++k) target(k / columns, k % columns) = values[k];
}

}  // namespace fusefit::c

const char* fusefit_last_error() { return fusefit::c::last_error; }

fusefit_view fusefit_row_major(const void* data, int32_t element, int64_t rows, int64_t columns) {
  return {const_cast<void*>(data), rows, columns, columns, 1, nullptr, nullptr, element, FUSEFIT_HOST};
}

fusefit_view fusefit_column_major(const void* data, int32_t element, int64_t rows, int64_t columns) {
  return {const_cast<void*>(data), rows, columns, 1, rows, nullptr, nullptr, element, FUSEFIT_HOST};
}

fusefit_view fusefit_csr(const void* values, int32_t element, const int32_t* indices, const int64_t* offsets,
                         int64_t rows, int64_t columns) {
  return {const_cast<void*>(values), rows, columns, 0, 0, indices, offsets, element, FUSEFIT_HOST};
}

fusefit_view fusefit_no_view() { return {}; }
