#include "emulator/scheduler.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "emulator/address_sanitizer.hpp"
#include "emulator/async_copy.hpp"
#include "emulator/bulk_copy.hpp"
#include "emulator/census.hpp"
#include "emulator/group_product.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/tracing.hpp"

namespace fusefit::emulator {
namespace {

namespace context = boost::context;

/// Not a power of two, or the tops of all stacks would share a few sets of the host's cache.
constexpr std::size_t stack_bytes = (256 << 10) + 17 * 64;

enum class Stop { instruction, barrier, exit };

/// A CUDA thread, or the scheduler. Each hands over straight to the next, which halves the switches.
struct Fiber {
  context::fiber suspended;
  Fiber* next = nullptr;
  unsigned index = 0;
  Stop stop = Stop::exit;
  WarpInstruction instruction = nullptr;
  void* operands = nullptr;
  int barrier_line = 0;
  const void* stack = nullptr;
  std::size_t stack_size = 0;
};

Fiber scheduler;
Fiber* running = &scheduler;
Fiber* previous = nullptr;
Region stacks;
const Call* running_call = nullptr;

/// The first thing that a fiber does on being resumed.
void take_over(context::fiber&& from, void* fake_stack) {
  previous->suspended = std::move(from);
  if (address_sanitizer())
    __sanitizer_finish_switch_fiber(fake_stack, &previous->stack, &previous->stack_size);
}

[[gnu::always_inline]] inline void hand_over() {
  previous = running;
  running = running->next;
  threadIdx.x = running->index;
  void* fake_stack = nullptr;
  if (address_sanitizer()) __sanitizer_start_switch_fiber(&fake_stack, running->stack, running->stack_size);
  context::fiber from = std::move(running->suspended).resume();
  take_over(std::move(from), fake_stack);
}

struct StackSlot {
  std::byte* bottom;

  context::stack_context allocate() const {
    context::stack_context stack;
    stack.size = stack_bytes;
    stack.sp = bottom + stack_bytes;
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}
};

/// A thread's fiber serves one block after another, for as long as the process lives.
std::span<Fiber> block_threads(unsigned count) {
  static auto* const threads = new Fiber[max_block_threads];
  static unsigned started = 0;
  if (started == 0) stacks = reserve_pages(max_block_threads * stack_bytes);
  for (; started < count; ++started) {
    std::byte* bottom = stacks.start + started * stack_bytes;
    Fiber& thread = threads[started];
    thread.index = started;
    thread.stack = bottom;
    thread.stack_size = stack_bytes;
    thread.suspended = {std::allocator_arg, StackSlot{bottom}, [](context::fiber&& from) -> context::fiber {
                          take_over(std::move(from), nullptr);
                          for (;;) {
                            running_call->run(running_call->closure);
                            running->stop = Stop::exit;
                            hand_over();
                          }
                        }};
  }
  return {threads, count};
}

/// 0 to count - 1, in the machine's order.
std::vector<unsigned> turns(std::size_t count) {
  static std::mt19937 generator;
  static unsigned seed = 0;
  if (std::exchange(seed, machine().seed) != machine().seed) generator.seed(seed);

  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (machine().order == Order::reverse) std::reverse(order.begin(), order.end());
  if (machine().order == Order::random) std::shuffle(order.begin(), order.end(), generator);
  return order;
}

/// Runs the instruction that a warp has reached, if any. False unless that lets the warp go on.
bool run_instruction(std::span<Fiber> lanes) {
  threadIdx.x = lanes[0].index;
  WarpOperands operands;
  int waiting = 0;
  for (const Fiber& lane : lanes) {
    if (lane.stop == Stop::instruction) operands[waiting++] = lane.operands;
  }
  if (waiting == 0) return false;
  const auto agrees = [&](const Fiber& lane) { return lane.instruction == lanes[0].instruction; };
  if (waiting < warp_lanes || !std::all_of(lanes.begin(), lanes.end(), agrees)) {
    fail("the 32 lanes of a warp did not all reach the same warp instruction");
  }
  lanes[0].instruction(operands);
  return !must_wait_longer();
}

/// Runs the lanes that have not exited until each has reached a barrier or has exited, or all wait for a
/// phase.
void run_warp(std::span<Fiber> lanes, const std::vector<unsigned>& order) {
  Fiber* last = &scheduler;
  for (const unsigned lane : order) {
    if (lane < lanes.size() && lanes[lane].stop != Stop::exit) last = last->next = &lanes[lane];
  }
  if (last == &scheduler) return;
  last->next = &scheduler;
  do {
    hand_over();
    if (tracing) end_round();
  } while (run_instruction(lanes));
}

/// Takes every warp to the next barrier of the block. One that waits for a phase lets the others run.
void run_warps(std::span<Fiber> threads) {
  const std::vector<unsigned> lane_order = turns(warp_lanes);
  const std::vector<unsigned> warps = turns((threads.size() + warp_lanes - 1) / warp_lanes);
  const auto lanes_of = [&](unsigned warp) {
    const std::span<Fiber> rest = threads.subspan(warp * warp_lanes);
    return rest.first(std::min<std::size_t>(rest.size(), warp_lanes));
  };
  for (const unsigned warp : warps) run_warp(lanes_of(warp), lane_order);
  while (std::ranges::any_of(warps,
                             [&](unsigned warp) { return lanes_of(warp)[0].stop == Stop::instruction; })) {
    bool moved = false;
    for (const unsigned warp : warps) {
      if (!run_instruction(lanes_of(warp))) continue;
      run_warp(lanes_of(warp), lane_order);
      moved = true;
    }
    if (!moved) fail("a warp waits for a phase that never ends");
  }
}

/// Lets the threads at a barrier go on. False if all have exited.
bool pass_barrier(std::span<Fiber> threads) {
  int line = 0;
  for (const Fiber& thread : threads) {
    if (thread.stop == Stop::exit) continue;
    if (line != 0 && line != thread.barrier_line) {
      fail("threads wait at different barriers, on lines %d and %d", line, thread.barrier_line);
    }
    line = thread.barrier_line;
  }
  if (tracing) order_block();
  return line != 0;
}

void run_block(std::span<Fiber> threads, std::size_t shared_bytes) {
  open_block_memory(shared_bytes);
  if (tracing) start_block();
  for (Fiber& thread : threads) thread.stop = Stop::barrier;
  do {
    run_warps(threads);
  } while (pass_barrier(threads));
  drop_pending_copies();
  finish_bulk_copies();
  finish_products();
  close_block_memory();
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& configuration, const Call& call) {
  gridDim = configuration.gridDim;
  blockDim = configuration.blockDim;
  running_call = &call;
  if (tracing) start_launch();
  const Traffic before = traffic_so_far();
  const std::span<Fiber> threads = block_threads(blockDim.x);
  for (const unsigned block : turns(std::size_t{gridDim.x} * gridDim.y * gridDim.z)) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    run_block(threads, configuration.dynamicSmemBytes);
  }
  running_call = nullptr;
  note_launch(call.kernel, configuration, traffic_so_far() - before);
}

void execute(WarpInstruction instruction, void* operands) {
  running->stop = Stop::instruction;
  running->instruction = instruction;
  running->operands = operands;
  hand_over();
}

void block_barrier(int line) {
  running->stop = Stop::barrier;
  running->barrier_line = line;
  hand_over();
}

bool in_kernel() { return stacks.holds(__builtin_frame_address(0)); }

bool is_local(const void* address) {
  const Region arguments{static_cast<std::byte*>(const_cast<void*>(running_call->closure)),
                         running_call->closure_bytes};
  return stacks.holds(address) || arguments.holds(address);
}

bool in_launch() { return running_call != nullptr; }

}  // namespace fusefit::emulator
