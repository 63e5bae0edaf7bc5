#pragma once

#include <functional>
#include <vector>

#include "fusefit/view.hpp"

namespace fusefit::io {

/// Hands blocks to threads, and their results on in order.
class Pipeline {
 public:
  using Stage = std::function<void(Index block, Index slot)>;

  /// 0 threads are all that the process may use.
  Pipeline(int threads, Index blocks);

  /// How many blocks may be under way at once.
  Index slots() const { return slots_; }
  /// Calls make for each block on any thread, and then use for one block at a time, in their order. A block
  /// has its slot to itself from the one call to the other, and a slot meets its blocks in rising order.
  void run(const Stage& make, const Stage& use) const;

 private:
  int threads_;
  Index blocks_, slots_;
};

/// Runs a Pipeline whose stages take (block, State&), with a State for each slot.
template <class State, class Make, class Use>
void run_in_order(int threads, Index blocks, const Make& make, const Use& use) {
  struct alignas(128) Slot {  // no two share a cache line
    State state;
  };
  const Pipeline pipeline(threads, blocks);
  std::vector<Slot> slots(pipeline.slots());
  pipeline.run([&](Index block, Index slot) { make(block, slots[slot].state); },
               [&](Index block, Index slot) { use(block, slots[slot].state); });
}

}  // namespace fusefit::io
