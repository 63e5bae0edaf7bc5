#include "errors.hpp"

#include <utility>

#include "fusefit/error.hpp"

namespace fusefit::python {
namespace {

namespace nb = nanobind;

nb::object exception_type(ErrorCode code) {
  switch (code) {
    case ErrorCode::bad_input:
      return nb::borrow(PyExc_ValueError);
    case ErrorCode::out_of_memory:
      return nb::borrow(PyExc_MemoryError);
    case ErrorCode::system:
      return nb::borrow(PyExc_OSError);
    default:
      return nb::module_::import_("fusefit.errors")
          .attr(code == ErrorCode::unavailable ? "UnavailableError"
                : code == ErrorCode::numerical ? "NumericalError"
                                               : "CancelledError");
  }
}

ErrorCode code_of(const nb::python_error& error) {
  for (const ErrorCode code : {ErrorCode::unavailable, ErrorCode::out_of_memory, ErrorCode::numerical,
                               ErrorCode::system, ErrorCode::cancelled}) {
    if (error.matches(exception_type(code))) return code;
  }
  return error.matches(PyExc_KeyboardInterrupt) ? ErrorCode::cancelled : ErrorCode::bad_input;
}

/// The Python exception that is nested in this one, or a null object.
nb::object python_cause(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
    return {};
  } catch (const nb::python_error& cause) {
    return nb::borrow(cause.value());
  } catch (const std::exception& cause) {
    return python_cause(cause);
  }
}

struct Translation {
  std::exception_ptr thrown;
  nb::object raised;
};

/// Where the innermost call_for_library() of this thread wants to know of the latest.
thread_local Translation* latest = nullptr;

}  // namespace

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    nb::object raised = python_cause(error);
    // A message may quote bytes of a file or a path that are not UTF-8.
    if (!raised.is_valid())
      raised =
          exception_type(error.code())(nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace"));
    if (latest != nullptr) *latest = {thrown, raised};
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void call_for_library(nb::handle work) {
  Translation translation;
  Translation* const outer = std::exchange(latest, &translation);
  const nb::object result = nb::steal(PyObject_CallNoArgs(work.ptr()));
  latest = outer;
  if (result.is_valid()) return;
  try {
    throw nb::python_error();
  } catch (const nb::python_error& error) {
    if (error.value().is(translation.raised)) std::rethrow_exception(translation.thrown);
    std::throw_with_nested(Error(code_of(error), nb::str(error.value()).c_str()));
  }
}

}  // namespace fusefit::python
