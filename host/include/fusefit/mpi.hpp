// A communicator on MPI. It is compiled into the caller's program, against the caller's own MPI, so the
// library itself loads none. Link fusefit::mpi.
#pragma once

#include <mpi.h>

#include <string>

#include "fusefit/distributed.hpp"
#include "fusefit/error.hpp"

namespace fusefit::distributed {

/// It works on a duplicate, so its messages never meet the caller's. All ranks make it together, after
/// MPI_Init.
class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm communicator = MPI_COMM_WORLD) {
    if (!is_running())
      throw Error(ErrorCode::bad_input, "communicator: MPI is not initialised, or is finalised");
    if (communicator == MPI_COMM_NULL) throw Error(ErrorCode::bad_input, "communicator: it is MPI_COMM_NULL");
    int spans_two_groups = 0;
    check(MPI_Comm_test_inter(communicator, &spans_two_groups));
    if (spans_two_groups != 0) throw Error(ErrorCode::bad_input, "communicator: it is an intercommunicator");
    check(MPI_Comm_rank(communicator, &rank_));
    check(MPI_Comm_size(communicator, &size_));
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine));
    check(MPI_Comm_rank(machine, &local_rank_));
    check(MPI_Comm_size(machine, &local_size_));
    check(MPI_Comm_free(&machine));
    check(MPI_Comm_dup(communicator, &duplicate_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    if (is_running()) MPI_Comm_free(&duplicate_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) override {
    const auto peer = [](int other) { return other == nobody ? MPI_PROC_NULL : other; };
    check(MPI_Sendrecv(out.data(), static_cast<int>(out.size()), MPI_BYTE, peer(to), 0, in.data(),
                       static_cast<int>(in.size()), MPI_BYTE, peer(from), 0, duplicate_, MPI_STATUS_IGNORE));
  }

  /// This rank's own GPU, or its share of the CPU: see local_options().
  ContextOptions context_options() const { return local_options(local_rank_, local_size_); }

 private:
  static bool is_running() {
    int initialised = 0, finalised = 0;
    MPI_Initialized(&initialised);
    MPI_Finalized(&finalised);
    return initialised != 0 && finalised == 0;
  }

  /// MPI returns errors only if the caller has asked it to; by default they end the job.
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(status, text, &length);
    throw Error(ErrorCode::system, std::string(text, length));
  }

  MPI_Comm duplicate_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 0, local_rank_ = 0, local_size_ = 0;
};

}  // namespace fusefit::distributed
