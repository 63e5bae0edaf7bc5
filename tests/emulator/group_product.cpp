// Each warp makes its own 16 rows, so the warps of a group need not meet. That they did the same is checked
// at the end of the block.
#include "emulator/group_product.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "emulator/bulk_copy.hpp"
#include "emulator/machine.hpp"
#include "emulator/races.hpp"
#include "emulator/scheduler.hpp"
#include "emulator/tensor_core.hpp"
#include "emulator/warp.hpp"

namespace fusefit::emulator {
namespace {

constexpr unsigned group_threads = 4 * warp_lanes;
constexpr int most_octets = 16;

/// A lane's share of both operands.
struct Operands {
  std::uint32_t left[4] = {}, right[most_octets][2] = {};

  bool operator==(const Operands&) const = default;
};

struct Started {
  GroupProduct product;
  Operands operands;
  int batch;
};

struct Sums {
  float (*registers)[4];
  int octets, products;
  float values[most_octets][4];
};

struct Thread {
  std::vector<Region> fenced;
  std::vector<std::byte> fenced_values;
  std::vector<Started> started;
  std::vector<Sums> in_flight;
  int open_batch = 0;
  std::uint64_t history = 0;  ///< a hash of what the whole group must agree on

  auto find(const void* registers) {
    return std::ranges::find_if(in_flight, [&](const Sums& sums) { return sums.registers == registers; });
  }
};

std::array<Thread, max_block_threads> threads;
/// Shared memory at the last proxy fence.
std::vector<std::byte> visible;
bool used = false;

Thread& join(std::uint64_t instruction) {
  if (!on_hopper()) fail("a kernel trapped: wgmma needs sm_90a");
  used = true;
  Thread& thread = threads[threadIdx.x];
  thread.history = (thread.history ^ instruction) * 0x100000001B3U + 1;
  return thread;
}

void require_fenced(const Thread& thread, const void* registers, std::size_t bytes) {
  const std::byte* values = thread.fenced_values.data();
  for (const Region& region : thread.fenced) {
    if (region.holds(registers, bytes)) {
      if (std::memcmp(registers, values + region.offset(registers), bytes) == 0) return;
      fail("a register of wgmma was written after its fence");
    }
    values += region.bytes;
  }
  fail("wgmma uses registers that no fence has handed over");
}

std::uint32_t read_pair(const SharedOperand& operand, int line, int term, bool starting) {
  std::uint32_t pair = 0;
  for (int half = 0; half < 2; ++half) {
    const std::size_t offset = operand.offset(line, term + half);
    const std::byte* place = block_memory.start + offset;
    if (starting) {
      require_shared(place, 2, "an operand of wgmma");
      const bool fenced = !visible.empty() && std::memcmp(place, &visible[offset], 2) == 0;
      if (!fenced && !holds_bulk_copy(offset, 2)) {
        fail("wgmma reads byte %zu of shared memory, and no proxy fence followed its last write", offset);
      }
    }
    if (tracing) check_for_race(offset, 2, Access::read);
    std::memcpy(reinterpret_cast<std::byte*>(&pair) + 2 * half, place, 2);
  }
  return pair;
}

Operands read_operands(const GroupProduct& product, bool starting) {
  const int line = threadIdx.x % warp_lanes / 4, term = threadIdx.x % 4 * 2;
  const int first_row = threadIdx.x % group_threads / warp_lanes * 16;
  Operands operands;
  for (int i = 0; i < 4; ++i) {
    operands.left[i] = product.held_left != nullptr ? product.held_left[i]
                                                    : read_pair(product.left, first_row + line + i % 2 * 8,
                                                                term + i / 2 * 8, starting);
  }
  for (int i = 0; i < 2 * product.octets; ++i) {
    operands.right[i / 2][i % 2] = read_pair(product.right, i / 2 * 8 + line, term + i % 2 * 8, starting);
  }
  return operands;
}

void land(Thread& thread, const Started& started, std::initializer_list<Region> taken_back) {
  const auto& [product, operands, batch] = started;
  if (read_operands(product, false) != operands) fail("an operand of wgmma was written before the wait");
  const auto sums = thread.find(product.sums);
  if (!product.adds) std::memset(sums->values, 0, sizeof sums->values);
  for (int j = 0; j < product.octets; ++j)
    mma_16(product.type, sums->values[j], operands.left, operands.right[j]);
  if (--sums->products > 0) return;

  const std::size_t bytes = product.octets * sizeof sums->values[0];
  const auto* held = reinterpret_cast<const unsigned char*>(product.sums);
  if (std::any_of(held, held + bytes, [](int byte) { return byte != poison; })) {
    fail("the sums of wgmma were written before the wait");
  }
  if (std::ranges::none_of(taken_back, [&](const Region& region) { return region.holds(held, bytes); })) {
    fail("a wait for wgmma does not take back its sums");
  }
  std::memcpy(product.sums, sums->values, bytes);
  thread.in_flight.erase(sums);
}

}  // namespace

std::size_t SharedOperand::offset(int line, int term) const {
  const auto field = [&](int bit) { return (descriptor >> bit & 0x3FFF) << 4; };
  const std::size_t mode = descriptor >> 62, row_bytes = 256 >> mode;
  if (mode == 0 || (descriptor >> 49 & 7) != 0)
    fail("only swizzled wgmma operands with no base offset are emulated");
  const int row = down ? term : line, column_byte = 2 * (down ? line : term);
  const std::size_t plain = field(0) + row / 8 * field(32) + row % 8 * row_bytes +
                            (column_byte >> (8 - mode)) * field(16) + (column_byte & (row_bytes - 1));
  return plain ^ (plain >> 3 & (row_bytes - 16));
}

void fence_shared_for_groups() {
  if (!on_hopper()) fail("a kernel trapped: the proxy fence needs sm_90a");
  used = true;
  execute(
      [](const WarpOperands& /*lanes*/) {
        visible.assign(block_memory.start, block_memory.start + block_memory.bytes);
      },
      nullptr);
}

void fence_registers(std::initializer_list<Region> registers) {
  Thread& thread = join(1);
  thread.fenced = registers;
  thread.fenced_values.clear();
  for (const Region& region : registers) {
    thread.fenced_values.insert(thread.fenced_values.end(), region.start, region.start + region.bytes);
  }
}

void start_product(const GroupProduct& product) {
  join(product.left.descriptor + product.adds);
  Thread& thread = join(product.right.descriptor + product.octets);
  if (product.held_left != nullptr) require_fenced(thread, product.held_left, 4 * sizeof(std::uint32_t));
  auto sums = thread.find(product.sums);
  if (sums == thread.in_flight.end()) {
    const std::size_t bytes = product.octets * sizeof sums->values[0];
    require_fenced(thread, product.sums, bytes);
    sums = thread.in_flight.insert(sums, {product.sums, product.octets, 0, {}});
    std::memcpy(sums->values, product.sums, bytes);
    std::memset(product.sums, poison, bytes);
  }
  if (sums->octets != product.octets) fail("wgmma of two shapes are in flight on the same sums");
  ++sums->products;
  thread.started.push_back({product, read_operands(product, true), thread.open_batch});
}

void group_commit() { ++join(2).open_batch; }

void wait_for_products(int pending, std::initializer_list<Region> sums) {
  Thread& thread = join(3);
  auto next = thread.started.begin();
  for (; next != thread.started.end() && next->batch < thread.open_batch - pending; ++next)
    land(thread, *next, sums);
  thread.started.erase(thread.started.begin(), next);
  thread.fenced.clear();
}

void finish_products() {
  if (!used) return;
  for (unsigned i = 0; i < max_block_threads; ++i) {
    if (!threads[i].started.empty()) fail("a block ended with wgmma in flight");
    if (threads[i].history != threads[i - i % group_threads].history) {
      fail("the 128 threads of a group did not all run the same wgmma instructions");
    }
  }
  std::fill_n(threads.begin(), blockDim.x, Thread{});
  visible.clear();
  used = false;
}

}  // namespace fusefit::emulator
