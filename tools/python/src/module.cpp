// fusefit._core: the public API, call for call. The package around it adds signatures, and sees to it that a
// context serves one thread at a time and that arrays are on its device.
#include <dlfcn.h>
#include <omp.h>

#include <cstdlib>

#include "calls.hpp"
#include "errors.hpp"

namespace fusefit::python {
namespace {

/// `stream` is a cudaStream_t as PyTorch gives it, where 0 is the default stream. To the library that would
/// ask for a new one, so it goes by its other name.
Context* open_context(Argument given, std::uintptr_t stream) {
  constexpr std::uintptr_t cuda_stream_legacy = 1;
  auto options = read<ContextOptions>(given, "context");
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  options.stream = reinterpret_cast<CUstream_st*>(stream == 0 ? cuda_stream_legacy : stream);
  return unlocked([&] { return new Context(options); });
}

// A child of fork() has none of its parent's threads, and OpenMP would wait there for them for ever. GNU's
// runtime can end the calling thread's team beforehand, and LLVM's starts afresh in the child by itself.
// Where neither happens, the child's parallel regions run on one thread.
bool child_has_threads = false;

void before_fork() {
  // The functions are looked up, since the process may have loaded another package's runtime.
  if (dlsym(RTLD_DEFAULT, "kmp_get_blocktime") != nullptr) {
    child_has_threads = std::getenv("KMP_INIT_AT_FORK") == nullptr;  // importing scikit-learn turns it off
    return;
  }
  const auto pause =
      reinterpret_cast<int (*)(omp_pause_resource_t)>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  child_has_threads = pause != nullptr && pause(omp_pause_soft) == 0;
}

void after_fork_in_child() {
  if (!child_has_threads) omp_set_max_active_levels(0);
}

}  // namespace
}  // namespace fusefit::python

NB_MODULE(_core, module) {
  using namespace fusefit;
  using namespace fusefit::python;
  // Objects that daemon threads or other packages hold at exit are no fault of ours, or of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  nb::class_<Context>(module, "Context")
      .def("device", &Context::device)
      .def("kernels_used", &Context::kernels_used)
      .def("synchronize", &Context::synchronize, nb::call_guard<nb::gil_scoped_release>());
  module.def("open_context", open_context);
  module.def("devices", devices, nb::call_guard<nb::gil_scoped_release>());
  module.def("version", version);
  module.def("default_threads", [] { return omp_get_max_threads(); });
  module.def("before_fork", before_fork);
  module.def("after_fork_in_child", after_fork_in_child);
  bind_ranks(module);
  bind_networks(module);
  bind_models(module);
  bind_solves(module);
  bind_pairs(module);
}
