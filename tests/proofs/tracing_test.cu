// Bugs that the tracing build must expose, and access patterns whose traffic is known.
#include "emulator/traffic.hpp"
#include "proofs/emulated_gpu.hpp"

namespace fusefit::kernels::cuda {
namespace {

using Races = EmulatedGpu;
using TrafficCounts = EmulatedGpu;

enum class Step { read, write, atomic, copy, copy_and_wait, load_matrices };
enum class Barrier { none, warp, block };

__device__ void take_step(Step step, bool active, float* data) {
  float* shared = shared_memory<float>();
  if (step == Step::load_matrices) {
    std::uint32_t loaded[4];
    load_matrices(loaded, shared + (active ? 0 : 4));
  }
  if (!active) return;
  if (step == Step::read) data[blockIdx.x * blockDim.x + threadIdx.x + 1] = *shared;
  if (step == Step::write) *shared = 1;
  if (step == Step::atomic) atomicAdd(shared_memory<int>(), 1);
  if (step == Step::copy || step == Step::copy_and_wait) copy_async<4>(shared, data, 4);
  commit_copies();
  if (step == Step::copy_and_wait) wait_copies<0>();
}

/// Thread 0 and then thread `other` take a step on one word.
__global__ void two_steps(float* data, Step first, Barrier barrier, Step second, unsigned other) {
  take_step(first, threadIdx.x == 0, data);
  if (barrier == Barrier::warp) __syncwarp();
  if (barrier == Barrier::block) __syncthreads();
  take_step(second, threadIdx.x == other, data);
}

constexpr unsigned same_thread = 0, same_warp = 1, other_warp = 32;

TEST_F(Races, ConflictingAccessesNeedABarrierOfTheRightScope) {
  using enum Step;
  const std::array<Step, 2> conflicts[] = {
      {write, read}, {read, write},         {write, write},         {atomic, read},        {write, atomic},
      {read, copy},  {copy_and_wait, read}, {write, load_matrices}, {load_matrices, write}};
  for (const Order order : {Order::forward, Order::reverse}) {
    machine().order = order;
    for (const auto [first, second] : conflicts) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(first) << " then " << static_cast<int>(second));
      run(two_steps, 2, 64, first, Barrier::none, second, same_thread);
      run(two_steps, 2, 64, first, Barrier::warp, second, same_warp);
      run(two_steps, 2, 64, first, Barrier::block, second, other_warp);
      EXPECT_DEATH(run(two_steps, 1, 64, first, Barrier::none, second, same_warp), "race: ");
      EXPECT_DEATH(run(two_steps, 1, 64, first, Barrier::warp, second, other_warp), "race: ");
    }
  }
}

TEST_F(Races, ReadsAndAtomicsMayShareAWord) {
  for (const Step step : {Step::read, Step::atomic}) {
    EXPECT_NO_THROW(run(two_steps, 1, 64, step, Barrier::none, step, other_warp));
  }
}

TEST_F(Races, NoBarrierStandsInForWaitingOnACopy) {
  EXPECT_DEATH(run(two_steps, 1, 64, Step::copy, Barrier::block, Step::read, same_thread), "in flight");
}

/// The writer's own read must not hide those that came before it.
__global__ void all_read_then_last_writes(float* data, bool warp_barrier) {
  data[threadIdx.x] = *shared_memory<float>();
  if (warp_barrier) __syncwarp();
  if (threadIdx.x == blockDim.x - 1) *shared_memory<float>() = 1;
}

TEST_F(Races, EveryEarlierReaderCounts) {
  run(all_read_then_last_writes, 1, 32, true);
  EXPECT_DEATH(run(all_read_then_last_writes, 1, 32, false), "write after read");
  EXPECT_DEATH(run(all_read_then_last_writes, 1, 64, true), "write after read");
}

/// Thread 0 of block 0 takes a step on one word, and then so does thread `other` of the grid.
__global__ void two_global_steps(float* data, Step first, Barrier barrier, Step second, unsigned other) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
  const auto take = [&](Step step) {
    if (step == Step::read) data[own + 1] = *data;
    if (step == Step::write) *data = 1;
    if (step == Step::atomic) atomicAdd(reinterpret_cast<int*>(data), 1);
    if (step == Step::copy) copy_async<4>(shared_memory<float>(), data, 4);
  };
  if (own == 0) take(first);
  if (barrier == Barrier::block) __syncthreads();
  if (own == other) take(second);
}

TEST_F(Races, NothingOrdersTheBlocksOfALaunch) {
  using enum Step;
  constexpr unsigned other_block = 64;
  for (const auto [first, second] :
       {std::array{write, read}, {read, write}, {write, write}, {atomic, read}, {write, copy}}) {
    run(two_global_steps, 2, 64, first, Barrier::block, second, other_warp);
    EXPECT_DEATH(run(two_global_steps, 2, 64, first, Barrier::none, second, other_warp),
                 "race: .* global memory");
    EXPECT_DEATH(run(two_global_steps, 2, 64, first, Barrier::block, second, other_block),
                 "race: .* global memory");
  }
  for (const Step step : {read, atomic}) run(two_global_steps, 2, 64, step, Barrier::none, step, other_block);
}

__global__ void read_from(float* data, const float* source) { *data = *source; }

TEST_F(Races, KernelsCannotReadTheHostsMemory) {
  const std::vector<float> host(1);
  EXPECT_DEATH(run(read_from, 1, 1, host.data()), "neither global memory nor");
}

template <class T>
__global__ void gather_shared(float* data, int stride) {
  reinterpret_cast<T*>(data)[threadIdx.x] = shared_memory<T>()[threadIdx.x * stride];
}

__global__ void gather_rows(float* /*data*/, int stride) {
  std::uint32_t loaded[4];
  load_matrices(loaded, shared_memory<float>() + threadIdx.x * stride);
}

TEST_F(TrafficCounts, BankConflicts) {
  const auto passes = [&](void (*kernel)(float*, int), int stride) {
    const emulator::Traffic traffic = emulator::count_traffic([&] { run(kernel, 1, 32, stride); });
    return std::array{traffic.bank_passes, traffic.least_bank_passes};
  };
  using Passes = std::array<std::int64_t, 2>;
  EXPECT_EQ(passes(gather_shared<float>, 0), (Passes{1, 1}));
  EXPECT_EQ(passes(gather_shared<float>, 3), (Passes{1, 1}));
  EXPECT_EQ(passes(gather_shared<float>, 2), (Passes{2, 1}));
  EXPECT_EQ(passes(gather_shared<float>, 32), (Passes{32, 1}));
  EXPECT_EQ(passes(gather_shared<float2>, 1), (Passes{2, 2}));
  EXPECT_EQ(passes(gather_shared<float4>, 1), (Passes{4, 4}));
  EXPECT_EQ(passes(gather_shared<float4>, 2), (Passes{8, 4}));
  EXPECT_EQ(passes(gather_rows, 32), (Passes{32, 4}));
  EXPECT_EQ(passes(gather_rows, 28), (Passes{4, 4}));
}

__global__ void gather_global(float* data, int stride) {
  const float value = data[threadIdx.x * stride];
  __syncwarp();
  reinterpret_cast<float2*>(data)[threadIdx.x] = float2{value, -value};
}

TEST_F(TrafficCounts, GlobalMemoryMovesInSectors) {
  for (const auto [stride, bytes, used] : {std::array{0, 32, 4}, {1, 128, 128}, {16, 1024, 128}}) {
    const emulator::Traffic traffic =
        emulator::count_traffic([this, step = stride] { run(gather_global, 1, 32, step); });
    EXPECT_EQ(traffic.bytes_read, bytes);
    EXPECT_EQ(traffic.bytes_written, 256);
    EXPECT_EQ(traffic.distinct_bytes, used + 256);
  }
}

}  // namespace
}  // namespace fusefit::kernels::cuda
