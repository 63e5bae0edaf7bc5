// What a program needs around the calls that compute.
#include <algorithm>
#include <thread>

#include "backend.hpp"
#include "distributed/group.hpp"
#include "fusefit/distributed.hpp"
#include "require.hpp"

namespace fusefit::distributed {
namespace {

template <class T>
void broadcast_value(Communicator& communicator, const char* call, T& value, int root) {
  std::optional<T> arrival = collective(communicator, call, [&](Group& group) {
    require(root >= 0 && root < group.size, "root: ", root, " is not within 0 to ", group.size - 1);
    group.require_same("root", root);
    Message message = group.rank == root ? pack(value) : Message();
    group.broadcast(message, root);
    return group.rank == root ? std::nullopt : std::optional(unpack<T>(std::move(message)));
  });
  if (arrival) value = std::move(*arrival);
}

}  // namespace

void together(Communicator& communicator, const std::function<void()>& work) {
  collective(communicator, "fusefit::distributed::together", [&](Group&) { work(); });
}

ContextOptions local_options(int local_rank, int local_size) {
  require(local_rank >= 0 && local_rank < local_size, "local_rank: ", local_rank, " is not within 0 to ",
          local_size - 1);
  const std::vector<DeviceInfo> gpus = kernels::cuda_devices();
  // A launcher that binds ranks to cores has shared them out already.
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / local_size, 1);
  return {.device = gpus.empty() ? "cpu" : gpus[local_rank % gpus.size()].name,
          .threads = std::min(kernels::cpu_threads({}), share)};
}

Index first_row(Communicator& communicator, Index rows) {
  return collective(communicator, "fusefit::distributed::first_row", [&](Group& group) {
    require(rows >= 0, "rows: ", rows, " is negative");
    return group.starts(rows)[group.rank];
  });
}

void broadcast(Communicator& communicator, Features& features, int root) {
  broadcast_value(communicator, "fusefit::distributed::broadcast(Features)", features, root);
}

void broadcast(Communicator& communicator, Mlp& network, int root) {
  broadcast_value(communicator, "fusefit::distributed::broadcast(Mlp)", network, root);
}

}  // namespace fusefit::distributed
