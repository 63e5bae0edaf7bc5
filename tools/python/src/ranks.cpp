#include "calls.hpp"
#include "errors.hpp"

namespace fusefit::python {
namespace {

/// A transport whose exchange(out, to, in, from) is a Python function of memoryviews.
class CallbackCommunicator final : public distributed::Communicator {
 public:
  CallbackCommunicator(int rank, int size, nb::object exchange)
      : rank_(rank), size_(size), exchange_(std::move(exchange)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) override {
    const nb::gil_scoped_acquire acquire;
    exchange_(memory_view(out, PyBUF_READ), to, memory_view(in, PyBUF_WRITE), from);
  }

 private:
  static nb::object memory_view(std::span<const std::byte> bytes, int access) {
    static char nothing;  // a memoryview must point somewhere
    char* data = bytes.empty() ? &nothing : reinterpret_cast<char*>(const_cast<std::byte*>(bytes.data()));
    return nb::steal(PyMemoryView_FromMemory(data, std::ssize(bytes), access));
  }

  int rank_, size_;
  nb::object exchange_;
};

void run_together(CallbackCommunicator& communicator, Argument work) {
  const nb::gil_scoped_release release;
  together(communicator, [&] {
    const nb::gil_scoped_acquire acquire;
    call_for_library(work);
  });
}

std::pair<std::string, int> share_of_machine(int rank, int size) {
  const ContextOptions options = distributed::local_options(rank, size);
  return {options.device, options.threads};
}

}  // namespace

distributed::Communicator* communicator_in(Argument object) {
  return nb::isinstance<CallbackCommunicator>(object) ? nb::cast<CallbackCommunicator*>(object) : nullptr;
}

void bind_ranks(nb::module_& module) {
  nb::class_<CallbackCommunicator>(module, "Communicator").def(nb::init<int, int, nb::object>());
  define(module, "together", run_together);
  define(module, "local_options", share_of_machine);
}

}  // namespace fusefit::python
