#include "emulator/async_copy.hpp"

#include <cstring>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/tracing.hpp"

namespace fusefit::emulator {
namespace {

struct Copy {
  void* target;
  const void* source;
  int bytes, valid_bytes;
  int group;
};

struct Queue {
  std::vector<Copy> copies;
  int open_group = 0;
};

std::array<Queue, max_block_threads> queues;

}  // namespace

void start_copy(void* target, const void* source, int bytes, int valid_bytes) {
  if (valid_bytes < 0 || valid_bytes > bytes) fail("cp.async was given a source size outside its copy size");
  require_shared(target, bytes, "the target of cp.async");
  require_aligned(target, bytes, "the target of cp.async");
  require_aligned(source, bytes, "the source of cp.async");
  if (valid_bytes > 0) require_global(source, valid_bytes, "the source of cp.async");
  if (tracing) trace_copy(target, source, bytes, valid_bytes, __builtin_return_address(0));

  std::memset(target, poison, bytes);
  Queue& queue = queues[threadIdx.x];
  queue.copies.push_back({target, source, bytes, valid_bytes, queue.open_group});
}

void commit_copy_group() { ++queues[threadIdx.x].open_group; }

void wait_for_copy_groups(int pending) {
  Queue& queue = queues[threadIdx.x];
  auto copy = queue.copies.begin();
  for (; copy != queue.copies.end() && copy->group < queue.open_group - pending; ++copy) {
    std::memset(copy->target, 0, copy->bytes);
    if (copy->valid_bytes > 0) std::memcpy(copy->target, copy->source, copy->valid_bytes);
    if (tracing) trace_landing(copy->target, copy->bytes);
  }
  queue.copies.erase(queue.copies.begin(), copy);
}

void drop_pending_copies() {
  for (unsigned thread = 0; thread < blockDim.x; ++thread) {
    Queue& queue = queues[thread];
    if (tracing) {
      for (const Copy& copy : queue.copies) trace_landing(copy.target, copy.bytes);
    }
    queue.copies.clear();
    queue.open_group = 0;
  }
}

}  // namespace fusefit::emulator
