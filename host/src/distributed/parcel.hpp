// Points and their values on the way from one rank's device to another's.
#pragma once

#include "distributed/message.hpp"
#include "pairs/operands.hpp"

namespace fusefit::distributed {

Message pack_side(Backend& backend, const PairSide& side);
/// The rows of one packed side, and then those of another.
Message join_sides(const Message& first, const Message& second);

/// What another rank packed, on this rank's device.
class Parcel {
 public:
  /// Frees the message.
  Parcel(Backend& backend, Message&& message);

  const PairSide& side() const { return side_; }

 private:
  Buffer<std::byte> bytes_;
  PairSide side_;
};

}  // namespace fusefit::distributed
