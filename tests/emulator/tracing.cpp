#include "emulator/tracing.hpp"

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/races.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/traffic.hpp"

// The linker's marks about the program's code and static data.
extern "C" std::byte __executable_start[], _end[];  // NOLINT(bugprone-reserved-identifier)

namespace fusefit::emulator {
namespace {

bool is_static(const void* address) {
  return Region{__executable_start, static_cast<std::size_t>(_end - __executable_start)}.holds(address);
}

void hook(const void* address, std::size_t bytes, std::size_t alignment, Access access, const void* site) {
  if (!in_kernel() || is_local(address) || is_static(address)) return;
  require_aligned(address, alignment, "a load or store");
  trace(address, bytes, access, site);
}

void trace_global(const void* address, std::size_t bytes, Access access, const void* site) {
  count_distinct(check_for_global_race(global_memory().offset(address), bytes, access));
  count_global(address, bytes, access, site);
}

}  // namespace

void trace(const void* address, std::size_t bytes, Access access, const void* site) {
  if (block_memory.holds(address, bytes)) {
    check_for_race(block_memory.offset(address), bytes, access);
    count_shared(block_memory.offset(address), bytes, site);
  } else if (global_memory().holds(address)) {
    require_global(address, bytes, "a load or store");
    trace_global(address, bytes, access, site);
  } else {
    fail("a load or store is in neither global memory nor the block's shared memory");
  }
}

void trace_copy(const void* target, const void* source, int bytes, int valid_bytes, const void* site) {
  trace(target, bytes, Access::write, site);
  mark_in_flight(block_memory.offset(target), bytes);
  trace_global(source, valid_bytes, Access::read, static_cast<const std::byte*>(site) + 1);
}

void trace_landing(const void* target, int bytes) { mark_landed(block_memory.offset(target), bytes); }

}  // namespace fusefit::emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
#define FUSEFIT_HOOKS(kind)                                             \
  FUSEFIT_HOOK(kind, 1)                                                 \
  FUSEFIT_HOOK(kind, 2)                                                 \
  FUSEFIT_HOOK(kind, 4)                                                 \
  FUSEFIT_HOOK(kind, 8)                                                 \
  FUSEFIT_HOOK(kind, 16)                                                \
  void __tsan_##kind##_range(void* address, std::size_t bytes) {        \
    using namespace fusefit::emulator;                                  \
    hook(address, bytes, 1, Access::kind, __builtin_return_address(0)); \
  }
// The compiler calls these only where the type's alignment promises min(bytes, 8). A struct of two doubles
// promises no more, so the alignment of 16-byte vectors is left to the sanitizer build.
#define FUSEFIT_HOOK(kind, bytes)                                                               \
  void __tsan_##kind##bytes(void* address) {                                                    \
    using namespace fusefit::emulator;                                                          \
    hook(address, bytes, (bytes) < 8 ? (bytes) : 8, Access::kind, __builtin_return_address(0)); \
  }

extern "C" {
FUSEFIT_HOOKS(read)
FUSEFIT_HOOKS(write)
/// How kernels watch a number that others raise by atomics.
void __tsan_volatile_read8(void* address) {
  using namespace fusefit::emulator;
  hook(address, 8, 8, Access::atomic, __builtin_return_address(0));
}
void __tsan_init() { fusefit::emulator::tracing = true; }
void __tsan_vptr_update(void** /*slot*/, void* /*table*/) {}
/// The guards of host code's static variables.
char __tsan_atomic8_load(const volatile char* address, int /*order*/) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}
/// The reference counts in host code's shared pointers.
int __tsan_atomic32_fetch_add(volatile int* address, int amount, int /*order*/) {
  return __atomic_fetch_add(address, amount, __ATOMIC_SEQ_CST);
}
int __tsan_atomic32_fetch_sub(volatile int* address, int amount, int /*order*/) {
  return __atomic_fetch_sub(address, amount, __ATOMIC_SEQ_CST);
}
}
// NOLINTEND(bugprone-reserved-identifier)
