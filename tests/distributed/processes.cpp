// Ranks as MPI processes: the first few of those that were launched.
#include <numeric>

#include "distributed/ranks.hpp"
#include "fusefit/mpi.hpp"

namespace fusefit::test {

using distributed::MpiCommunicator;

void run_ranks(int size, const std::function<void(Communicator&)>& body) {
  int rank = 0, launched = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &launched);
  if (size > launched) return;
  MPI_Comm first = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank < size ? 0 : MPI_UNDEFINED, rank, &first);
  if (first == MPI_COMM_NULL) return;
  MpiCommunicator communicator(first);
  MPI_Comm_free(&first);
  body(communicator);
}

namespace {

TEST(Mpi, LeavesTheCallersMessagesAlone) {
  MpiCommunicator world;
  ASSERT_GT(world.size(), 1) << "run this under mpiexec";
  int received = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  EXPECT_EQ(distributed::first_row(world, 10), 10 * world.rank());
  const int next = (world.rank() + 1) % world.size();
  MPI_Send(&next, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, world.rank());
  EXPECT_EQ(world.context_options().threads, distributed::local_options(world.rank(), world.size()).threads);
  EXPECT_THAT([] { MpiCommunicator none(MPI_COMM_NULL); }, is_refused("MPI_COMM_NULL"));
}

// It needs 9 GB, so it runs only with --gtest_also_run_disabled_tests.
TEST(Mpi, DISABLED_AMessageMayPassTwoGigabytes) {
  run_ranks(2, [](Communicator& ranks) {
    constexpr Index count = (Index{1} << 28) + 1000;
    Features features;
    features.weights.resize(ranks.rank() == 0 ? count : 0);
    std::iota(features.weights.begin(), features.weights.end(), 0.0);
    distributed::broadcast(ranks, features);
    Index right = 0;
    for (const double weight : features.weights) right += weight == static_cast<double>(right) ? 1 : 0;
    EXPECT_EQ(right, count);
  });
}

}  // namespace
}  // namespace fusefit::test

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
