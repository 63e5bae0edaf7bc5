// What every bound call shares: views of Python's arrays, work without the GIL, and progress.
#pragma once

#include <chrono>

#include "fusefit/context.hpp"
#include "fusefit/error.hpp"
#include "records.hpp"

namespace fusefit::python {

/// Any Python object, None too.
using Argument = nb::handle;

/// Binds a function whose Arguments may be None, which nanobind otherwise refuses.
template <class Result, class... Parameter, class... Extra>
void define(nb::module_& module, const char* name, Result (*function)(Parameter...), const Extra&... extra) {
  const auto parameter = []<class T>(std::type_identity<T>) {
    if constexpr (std::is_same_v<T, Argument>) {
      return nb::arg().none();
    } else {
      return nb::arg();
    }
  };
  module.def(name, function, parameter(std::type_identity<Parameter>())..., extra...);
}

/// Views of a call's arrays, which it keeps alive. An array is whatever DLPack exports, with one or two
/// dimensions; one dimension is a column. A CSR matrix is a tuple (values, indices, offsets, columns).
class Views {
 public:
  Points points(Argument array, std::string_view name);
  /// None gives an empty view.
  InputView input(Argument array, std::string_view name);
  OutputView output(Argument array, std::string_view name);
  /// On the host, in f32 or f64.
  Table table(Argument array, std::string_view name);
  /// On the host, in f64.
  MatrixView<const double> doubles(Argument array, std::string_view name);

 private:
  template <class... Constraint>
  nb::ndarray<Constraint...> hold(Argument array, std::string_view name, const char* wanted);

  std::vector<nb::ndarray<nb::ro>> held_;
};

/// Returns work(), which runs while other Python threads do.
template <class Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

/// A progress callback. It passes each report to `callback`, unless that is None, and cancels if that returns
/// something true. It also runs Python's signal handlers, so KeyboardInterrupt ends the call as any exception
/// of the callback does. Without a callback it takes the GIL only a few times a second.
template <class Report>
auto watcher(Argument callback) {
  using Clock = std::chrono::steady_clock;
  if (!callback.is_none() && PyCallable_Check(callback.ptr()) == 0)
    refuse_type("progress", "a function", callback);
  return [callback, last = Clock::now()](Report& report) mutable {
    if (callback.is_none() && Clock::now() - last < std::chrono::milliseconds(100)) return;
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!callback.is_none()) report.cancel = static_cast<bool>(nb::bool_(callback(Report(report))));
    last = Clock::now();
  };
}

/// Null if the object is not one of bind_ranks()'s communicators.
distributed::Communicator* communicator_in(Argument object);

void bind_models(nb::module_& module);
void bind_networks(nb::module_& module);
void bind_pairs(nb::module_& module);
void bind_ranks(nb::module_& module);
void bind_solves(nb::module_& module);

}  // namespace fusefit::python
