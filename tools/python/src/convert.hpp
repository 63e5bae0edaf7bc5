// Values between Python and C++. A struct is the dataclass of its name in fusefit.records, or on the way in a
// dict of some of its fields; an enumeration is a word; a vector of numbers is a NumPy array.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <span>
#include <tuple>

#include "fusefit/view.hpp"

namespace fusefit::python {

namespace nb = nanobind;

/// Specialised by FUSEFIT_RECORD and FUSEFIT_WORDS.
template <class T>
struct Fields;
template <class T>
struct Words;

template <class... Text>
constexpr auto words(Text... text) {
  return std::array{std::string_view(text)...};
}

/// Raises "NAME: expected WANTED, not VALUE" as a TypeError.
[[noreturn]] void refuse_type(std::string_view name, std::string_view wanted, nb::handle given);
/// The position of a word among the known ones.
int position_of(nb::handle word, std::span<const std::string_view> known, std::string_view name);
/// "a, b" gives ("a", "b").
nb::handle split_names(const char* list);
/// A value for each name, or a null object where a dict has none. A dict may have no other key.
std::vector<nb::object> values_of(nb::handle record, nb::handle names, std::string_view name);

// Each of these overwrites its second argument, and names the third in a refusal.
void read(nb::handle from, bool& to, std::string_view name);
void read(nb::handle from, char& to, std::string_view name);
void read(nb::handle from, int& to, std::string_view name);
void read(nb::handle from, Index& to, std::string_view name);
void read(nb::handle from, std::uint64_t& to, std::string_view name);
void read(nb::handle from, double& to, std::string_view name);
void read(nb::handle from, std::string& to, std::string_view name);
void read(nb::handle from, std::vector<double>& to, std::string_view name);
void read(nb::handle from, std::vector<Index>& to, std::string_view name);

template <class T>
concept Record = requires {
  Fields<T>::python_names;
};

template <Record T>
void read(nb::handle from, T& to, std::string_view name);

template <class T>
std::enable_if_t<std::is_enum_v<T>> read(nb::handle from, T& to, std::string_view name) {
  to = static_cast<T>(position_of(from, Words<T>::all, name));
}

template <class T>
void read(nb::handle from, std::optional<T>& to, std::string_view name) {
  if (from.is_none()) return to.reset();
  read(from, to.emplace(), name);
}

template <class T>
void read(nb::handle from, std::vector<T>& to, std::string_view name) {
  if (!nb::isinstance<nb::list>(from) && !nb::isinstance<nb::tuple>(from)) refuse_type(name, "a list", from);
  to.clear();
  for (const nb::handle item : from) read(item, to.emplace_back(), name);
}

// The GIL guards this static and those below. An initialiser would hold a lock of its own while it ran
// Python, and could deadlock with a thread that has the GIL.
template <Record T>
nb::handle field_names() {
  static PyObject* names = nullptr;
  if (names == nullptr) names = split_names(Fields<T>::python_names).ptr();
  return names;
}

template <Record T>
void read(nb::handle from, T& to, std::string_view name) {
  const nb::handle names = field_names<T>();
  const std::vector<nb::object> values = values_of(from, names, name);
  Fields<T> fields{std::move(to)};
  std::size_t next = 0;
  const auto read_next = [&](auto& field) {
    if (values[next].is_valid()) read(values[next], field, nb::cast<std::string_view>(names[next]));
    ++next;
  };
  std::apply([&](auto&... field) { (read_next(field), ...); }, fields.tie());
  to = std::move(fields);
}

template <class T>
T read(nb::handle from, std::string_view name) {
  T value{};
  read(from, value, name);
  return value;
}

nb::handle record_type(const char* name);
/// An instance of the dataclass, with a value for each name.
nb::object make_record(nb::handle type, nb::handle names, std::span<const nb::object> values);

/// A NumPy array on the memory of a buffer, of one dimension or in rows of `columns`.
nb::object numpy_array(nb::handle buffer, nb::handle type, Index size, std::optional<Index> columns);
/// The dtype of its elements.
nb::handle numpy_type(nb::handle buffer);

template <class T>
nb::object to_numpy(std::vector<T> values, std::optional<Index> columns = {}) {
  auto* owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  const nb::object buffer = nb::cast(nb::ndarray<nb::array_api, T>(owned->data(), {owned->size()}, owner));
  static PyObject* type = nullptr;
  if (type == nullptr) type = numpy_type(buffer).ptr();
  return numpy_array(buffer, type, std::ssize(*owned), columns);
}

template <class T>
nb::object to_python(T value) {
  if constexpr (std::is_enum_v<T>) {
    return nb::cast(Words<T>::all.at(static_cast<std::size_t>(value)));
  } else if constexpr (Record<T>) {
    Fields<T> fields{std::move(value)};
    const auto values =
        std::apply([](auto&... field) { return std::array{nb::cast(std::move(field))...}; }, fields.tie());
    static PyObject* type = nullptr;
    if (type == nullptr) type = record_type(Fields<T>::python_type).ptr();
    return make_record(type, field_names<T>(), values);
  } else {
    return to_numpy(std::move(value));
  }
}

/// Lets nanobind return what to_python() takes.
template <class T>
struct ResultCaster {
  using Value = T;

  static nb::handle from_cpp(T value, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
    try {
      return to_python(std::move(value)).release();
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return {};
  }
};

}  // namespace fusefit::python

// The macros are for the global namespace.
#define FUSEFIT_RESULT(Type, annotation)                                             \
  template <>                                                                        \
  struct nanobind::detail::type_caster<Type> : fusefit::python::ResultCaster<Type> { \
    static constexpr auto Name = const_name(annotation);                             \
  }

/// The fields that Python sees. Any others keep their defaults on the way in.
#define FUSEFIT_FIELDS(Type, name, ...)                                            \
  template <>                                                                      \
  struct fusefit::python::Fields<fusefit::Type> : fusefit::Type {                  \
    static constexpr const char *python_type = name, *python_names = #__VA_ARGS__; \
    auto tie() { return std::tie(__VA_ARGS__); }                                   \
  }

/// A struct that only goes in.
#define FUSEFIT_OPTIONS(Type, ...) FUSEFIT_FIELDS(Type, "", __VA_ARGS__)

#define FUSEFIT_RECORD(Type, ...)           \
  FUSEFIT_FIELDS(Type, #Type, __VA_ARGS__); \
  FUSEFIT_RESULT(fusefit::Type, "fusefit.records." #Type)

/// The words are in the order of the values.
#define FUSEFIT_WORDS(Type, ...)                 \
  template <>                                    \
  struct fusefit::python::Words<fusefit::Type> { \
    static constexpr auto all = __VA_ARGS__;     \
  };                                             \
  FUSEFIT_RESULT(fusefit::Type, "str")

FUSEFIT_RESULT(std::vector<double>, "numpy.typing.NDArray[numpy.float64]");
FUSEFIT_RESULT(std::vector<fusefit::Index>, "numpy.typing.NDArray[numpy.int64]");
FUSEFIT_RESULT(std::vector<std::int32_t>, "numpy.typing.NDArray[numpy.int32]");
FUSEFIT_RESULT(std::vector<std::uint8_t>, "numpy.typing.NDArray[numpy.uint8]");
