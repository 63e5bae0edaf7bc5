// What every call of the C API does: turn C's arguments into C++'s, and exceptions into a status.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusefit/error.hpp"
#include "fusefit/fusefit.h"
#include "fusefit/view.hpp"

namespace fusefit::c {

/// The caller's function returned `code`, which is not 0.
struct CallbackFailure : std::runtime_error {
  explicit CallbackFailure(std::int32_t code)
      : runtime_error("callback: it returned " + std::to_string(code)) {}
};

/// Within a handler: keeps the exception's message for this thread, and gives its status.
fusefit_status current_status() noexcept;

template <class Body>
fusefit_status guarded(const Body& body) noexcept {
  try {
    body();
    return FUSEFIT_OK;
  } catch (...) {
    return current_status();
  }
}

[[noreturn]] void refuse(const char* name, const std::string& cause);

template <class T>
T& at(const char* name, T* pointer) {
  if (pointer == nullptr) refuse(name, "it is null");
  return *pointer;
}

/// guarded(), for a body that returns what a new handle holds.
template <class Handle, class Body>
fusefit_status create(const char* name, Handle** place, const Body& body) {
  return guarded([&] {
    at(name, place) = nullptr;
    *place = new Handle(body());
  });
}

/// The struct that `init` fills, where the pointer is null.
template <class Options>
Options or_default(const Options* given, void (*init)(Options*)) {
  if (given != nullptr) return *given;
  Options options;
  init(&options);
  return options;
}

template <class T>
std::span<T> array(const char* name, T* first, Index count) {
  if (count < 0) refuse(name, "their count, " + std::to_string(count) + ", is negative");
  if (count == 0) return {};
  return {&at(name, first), static_cast<std::size_t>(count)};
}

template <class T>
void copy_unless_null(const std::vector<T>& values, T* target) {
  if (target != nullptr) std::ranges::copy(values, target);
}

template <class Enum>
constexpr std::int32_t code(Enum value) {
  return static_cast<std::int32_t>(value);
}

/// The enumerator that a C constant stands for. Both lists have one order, and end at the two that are named.
template <auto last, auto last_constant>
auto choice(const char* name, std::int32_t constant) {
  static_assert(code(last) == last_constant);
  if (constant < 0 || constant > last_constant)
    refuse(name, std::to_string(constant) + " is none of its constants");
  return static_cast<decltype(last)>(constant);
}

template <class T>
std::optional<T> unless_auto(T value) {
  return value == static_cast<T>(FUSEFIT_AUTO) ? std::nullopt : std::optional(value);
}

inline bool is_given(const fusefit_view& view) {
  return view.data != nullptr || view.rows != 0 || view.columns != 0;
}

/// Serves as an input too.
OutputView dense(const char* name, const fusefit_view& view);
Points points(const char* name, const fusefit_view& view);
Table table(const char* name, const fusefit_view& view);
/// For a view that must be dense f64 on the host.
MatrixView<double> doubles(const char* name, const fusefit_view& view);
fusefit_view view_of(const OutputView& view);

/// Between such a view, which must have this shape, and a row-major array.
std::vector<double> read(const char* name, const fusefit_view& view, Index rows, Index columns);
void write(const char* name, const fusefit_view& view, Index rows, Index columns,
           std::span<const double> values);

}  // namespace fusefit::c
