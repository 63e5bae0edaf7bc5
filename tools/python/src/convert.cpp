#include "convert.hpp"

#include "fusefit/error.hpp"

namespace fusefit::python {
namespace {

std::string shown(nb::handle value) {
  return nb::cast<std::string>(nb::module_::import_("reprlib").attr("repr")(value));
}

[[noreturn]] void refuse_value(std::string_view name, nb::handle given, const std::string& cause) {
  throw Error(ErrorCode::bad_input, std::string(name) + ": " + shown(given) + " " + cause);
}

template <class T>
void read_integer(nb::handle from, T& to, std::string_view name) {
  if (PyIndex_Check(from.ptr()) == 0) refuse_type(name, "an integer", from);
  if (!nb::try_cast(nb::int_(from), to)) refuse_value(name, from, "is out of range");
}

/// In row-major order. `kinds` are the NumPy kinds that convert to T without a change of meaning.
template <class T>
void read_numbers(nb::handle from, std::vector<T>& to, std::string_view name, std::string_view kinds,
                  const char* wanted) {
  nb::ndarray<const T, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(from, array, false)) {
    const nb::object numbers = nb::module_::import_("numpy").attr("asarray")(from);
    const bool suits = kinds.find(nb::cast<char>(numbers.attr("dtype").attr("kind"))) != kinds.npos;
    if (!suits && nb::cast<Index>(numbers.attr("size")) > 0) refuse_type(name, wanted, from);
    array =
        nb::cast<decltype(array)>(numbers.attr("astype")(std::is_integral_v<T> ? "int64" : "float64", "C"));
  }
  to.assign(array.data(), array.data() + array.size());
}

}  // namespace

void refuse_type(std::string_view name, std::string_view wanted, nb::handle given) {
  const std::string message =
      std::string(name) + ": expected " + std::string(wanted) + ", not " + shown(given);
  throw nb::type_error(message.c_str());
}

int position_of(nb::handle word, std::span<const std::string_view> known, std::string_view name) {
  std::string_view text;
  std::string choices;
  const bool is_text = nb::try_cast(word, text);
  for (std::size_t k = 0; k < known.size(); ++k) {
    if (is_text && known[k] == text) return static_cast<int>(k);
  }
  for (const std::string_view choice : known) choices.append(choices.empty() ? "" : ", ").append(choice);
  refuse_value(name, word, "is not one of " + choices);
}

// Python finds interned names among attributes and keywords by their address.
nb::handle split_names(const char* list) {
  const nb::module_ builtins = nb::module_::import_("builtins"), system = nb::module_::import_("sys");
  return nb::tuple(builtins.attr("map")(system.attr("intern"), nb::str(list).attr("split")(", "))).release();
}

std::vector<nb::object> values_of(nb::handle record, nb::handle names, std::string_view name) {
  std::vector<nb::object> values(nb::len(names));
  if (nb::isinstance<nb::dict>(record)) {
    for (const auto& [key, value] : nb::borrow<nb::dict>(record)) {
      const Py_ssize_t position = PySequence_Index(names.ptr(), key.ptr());
      if (position < 0) {
        PyErr_Clear();
        throw nb::type_error((std::string(name) + ": there is no option " + shown(key)).c_str());
      }
      values[position] = nb::borrow(value);
    }
    return values;
  }
  for (std::size_t k = 0; k < values.size(); ++k) {
    const nb::object field = names[k];
    values[k] = nb::getattr(record, field, nb::handle());
    if (!values[k].is_valid()) refuse_type(name, "an object with the field " + shown(field), record);
  }
  return values;
}

void read(nb::handle from, bool& to, std::string_view name) {
  if (!from.equal(nb::bool_(true)) && !from.equal(nb::bool_(false))) refuse_type(name, "True or False", from);
  to = from.equal(nb::bool_(true));
}

void read(nb::handle from, char& to, std::string_view name) {
  const auto text = read<std::string>(from, name);
  if (text.size() != 1) refuse_value(name, from, "is not one character");
  to = text.front();
}

void read(nb::handle from, int& to, std::string_view name) { read_integer(from, to, name); }
void read(nb::handle from, Index& to, std::string_view name) { read_integer(from, to, name); }
void read(nb::handle from, std::uint64_t& to, std::string_view name) { read_integer(from, to, name); }

void read(nb::handle from, double& to, std::string_view name) {
  if (!nb::try_cast(from, to)) refuse_type(name, "a number", from);
}

// A name from a file need not be UTF-8; Python holds its other bytes as lone surrogates, as it does in paths.
void read(nb::handle from, std::string& to, std::string_view name) {
  if (!nb::isinstance<nb::str>(from)) refuse_type(name, "a string", from);
  const nb::bytes bytes(from.attr("encode")("utf-8", "surrogateescape"));
  to.assign(bytes.c_str(), bytes.size());
}

void read(nb::handle from, std::vector<double>& to, std::string_view name) {
  if (from.is_none()) return to.clear();
  read_numbers(from, to, name, "fiub", "real numbers");
}

void read(nb::handle from, std::vector<Index>& to, std::string_view name) {
  if (nb::isinstance<nb::int_>(from)) refuse_type(name, "a list", from);
  read_numbers(from, to, name, "iu", "integers");
}

nb::handle record_type(const char* name) {
  return nb::object(nb::module_::import_("fusefit.records").attr(name)).release();
}

nb::handle numpy_type(nb::handle buffer) {
  return nb::object(nb::module_::import_("numpy").attr("asarray")(buffer).attr("dtype")).release();
}

// nanobind's own way imports NumPy and has it work out the type each time, which is slower.
nb::object numpy_array(nb::handle buffer, nb::handle type, Index size, std::optional<Index> columns) {
  static PyObject* ndarray = nullptr;
  if (ndarray == nullptr) ndarray = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  const nb::tuple shape = columns ? nb::make_tuple(size / *columns, *columns) : nb::make_tuple(size);
  return nb::handle(ndarray)(shape, type, buffer);
}

// As pickle does it, and several times as fast as the __init__ of a frozen dataclass.
nb::object make_record(nb::handle type, nb::handle names, std::span<const nb::object> values) {
  nb::object record = nb::steal(
      PyBaseObject_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), nb::tuple().ptr(), nullptr));
  if (!record.is_valid()) throw nb::python_error();
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (PyObject_GenericSetAttr(record.ptr(), names[k].ptr(), values[k].ptr()) != 0) throw nb::python_error();
  }
  if (nb::hasattr(record, "__post_init__")) record.attr("__post_init__")();
  return record;
}

}  // namespace fusefit::python
