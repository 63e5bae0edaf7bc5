// The ranks of a job that spans processes. docs/distributed.md is their manual.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "fusefit/context.hpp"

#pragma GCC visibility push(default)
namespace fusefit::distributed {

/// How ranks reach each other: <fusefit/mpi.hpp> has one on MPI. All else is built on exchange(), so sums
/// have the same bits on any transport. One thread uses a communicator at a time.
class Communicator {
 public:
  static constexpr int nobody = -1;

  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Sends `out` to rank `to` while it fills `in` from rank `from`, as MPI_Sendrecv does, and returns when
  /// both may be reused. Either rank may be nobody, and neither is this one. Both ends know a message's size,
  /// which is 1 to max_message_bytes(). Messages between two ranks arrive in order.
  virtual void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) = 0;
  /// The same on every rank. Longer messages go in parts.
  virtual std::size_t max_message_bytes() const { return std::size_t{1} << 30; }
};

/// Runs `work` on every rank. If it throws on any, every rank throws an Error with the code and the message
/// of the lowest such rank. `work` may make calls on the same communicator: ranks that wait in one throw too.
void together(Communicator& communicator, const std::function<void()>& work);

/// Options for one of the `local_size` ranks that share a machine. They take its GPUs in turn, or the CPU if
/// it has none, and equal shares of its threads.
ContextOptions local_options(int local_rank, int local_size);

}  // namespace fusefit::distributed
#pragma GCC visibility pop
