// Exceptions between the library and Python.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

namespace fusefit::python {

/// nanobind's translator for Error. One that was caused by a callback's exception raises that again.
void translate_error(const std::exception_ptr& thrown, void* payload);

/// Calls a Python function, and throws what it raises as an Error. If that came from the library, it is the
/// very same one, which is how together() knows a failure that the ranks have already shared.
void call_for_library(nanobind::handle work);

}  // namespace fusefit::python
