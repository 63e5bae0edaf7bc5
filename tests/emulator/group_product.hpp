// wgmma at its least helpful. Its sums turn to poison at once and land only at the wait. It sees shared
// memory as that was at the last proxy fence, and reads its operands both at the start and at the wait. It
// rounds as mma.sync does.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "emulator/memory.hpp"
#include "fusefit/element.hpp"

namespace fusefit::emulator {

struct SharedOperand {
  std::uint64_t descriptor;
  bool down;

  /// Where an element lies in shared memory.
  std::size_t offset(int line, int term) const;
};

struct GroupProduct {
  Element type;
  float (*sums)[4];
  int octets;
  const std::uint32_t* held_left;  ///< null where `left` names it
  SharedOperand left, right;
  bool adds;  ///< to the sums, which it otherwise replaces
};

void fence_shared_for_groups();
void fence_registers(std::initializer_list<Region> registers);
void start_product(const GroupProduct& product);
void group_commit();
void wait_for_products(int pending, std::initializer_list<Region> sums);
/// At the end of a block.
void finish_products();

}  // namespace fusefit::emulator
