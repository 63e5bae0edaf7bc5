// The emulated wgmma: its layouts and descriptors against CuTe's, and the bugs that it must expose.
#include "cuda/swizzled_tile.cuh"
#include "proofs/cute_layouts.hpp"
#include "proofs/emulated_gpu.hpp"

namespace fusefit::kernels::cuda {
namespace {

constexpr int side = 64, terms = 16, group_threads = 128;

template <int Columns, Depth Way>
void expect_cutes_tile() {
  constexpr bool down = Way == Depth::down;
  SCOPED_TRACE(testing::Message() << Columns << " columns, " << (down ? "down" : "across"));
  testing::internal::CaptureStdout();
  const auto [offsets, descriptors] = test::cute_swizzled(Columns, down);
  testing::internal::GetCapturedStdout();

  const SwizzledTile<Bfloat16, Columns> tile{shared_memory<std::byte>()};
  for (std::size_t step = 0; step < descriptors.size(); ++step) {
    EXPECT_EQ(tile.template descriptor<Way>(terms * step), descriptors[step]);
  }
  for (int i = 0; i < side * Columns; ++i) {
    const int row = i / Columns, column = i % Columns, line = down ? column : row, term = down ? row : column;
    ASSERT_EQ(tile.offset(row, column), offsets[i]);
    ASSERT_EQ((emulator::SharedOperand{descriptors[term / terms], down}.offset(line, term % terms)),
              offsets[i]);
  }
}

TEST(WgmmaLayouts, TilesDescriptorsAndTheirReadingAgreeWithCute) {
  expect_cutes_tile<16, Depth::across>();
  expect_cutes_tile<16, Depth::down>();
  expect_cutes_tile<32, Depth::across>();
  expect_cutes_tile<32, Depth::down>();
  expect_cutes_tile<64, Depth::across>();
  expect_cutes_tile<64, Depth::down>();
}

enum class Bug {
  none,
  swapped_registers,
  second_replaces_first,
  no_proxy_fence,
  no_barrier,
  no_fence,
  fence_forgets_left,
  writes_sums_after_fence,
  writes_sums_in_flight,
  writes_left_in_flight,
  writes_tile_in_flight,
  writes_tile_after_own_wait,
  no_commit,
  no_wait,
  reads_before_wait,
  wait_forgets_sums,
  one_warp_differs
};

float left_at(int row, int term) { return (row * 7 + term * term) % 23 - 11; }
float right_at(int term, int column) { return (column * 5 + term * 3) % 19 - 9; }

/// Adds left right twice, with `left` in registers and then in shared memory. CuTe places the registers.
__global__ void multiply(float* result, test::MmaLayouts layouts, Bug bug) {
  const int thread = thread_index();
  const SwizzledTile<Bfloat16, side> right{shared_memory<std::byte>()};
  const SwizzledTile<Bfloat16, terms> left{right.from(terms).data};
  for (int i = thread; i < side * terms; i += group_threads) {
    right.at<Bfloat16>(i / side, i % side) = converted<Bfloat16>(right_at(i / side, i % side));
    left.at<Bfloat16>(i / terms, i % terms) = converted<Bfloat16>(left_at(i / terms, i % terms));
  }
  if (bug != Bug::no_proxy_fence) fence_shared_for_groups();
  if (bug != Bug::no_barrier) __syncthreads();

  float sums[side / 8][4] = {};
  std::uint32_t held[4];
  for (int i = 0; i < 4; ++i) {
    const int first = layouts.a(thread, 2 * i), second = layouts.a(thread, 2 * i + 1);
    held[i] = pack_pair<Bfloat16>(left_at(first % side, first / side), left_at(second % side, second / side));
  }
  if (bug == Bug::swapped_registers) std::swap(held[1], held[2]);
  const auto store = [&] {
    for (int i = 0; i < side / 2; ++i) result[layouts.c(thread, i)] = sums[i / 4][i % 4];
  };

  if (bug == Bug::fence_forgets_left) group_fence(sums);
  if (bug != Bug::fence_forgets_left && bug != Bug::no_fence) group_fence(sums, held);
  if (bug == Bug::writes_sums_after_fence) sums[3][1] = 1;
  group_mma<Bfloat16, true>(sums, held, right.descriptor<Depth::down>(0));
  if (bug != Bug::one_warp_differs || warp_index() != 2) {
    group_mma_shared<Bfloat16, false, true>(sums, left.descriptor<Depth::across>(0),
                                            right.descriptor<Depth::down>(0),
                                            bug != Bug::second_replaces_first);
  }
  if (bug != Bug::no_commit) group_commit();
  if (bug == Bug::writes_sums_in_flight) sums[3][1] = 1;
  if (bug == Bug::writes_left_in_flight) held[2] ^= 1;
  if (bug == Bug::writes_tile_in_flight && thread == 0) right.at<Bfloat16>(0, 0) = {1};
  if (bug == Bug::reads_before_wait) store();
  if (bug == Bug::wait_forgets_sums) group_wait<0>();
  if (bug != Bug::no_wait) group_wait<0>(sums);
  if (bug == Bug::writes_tile_after_own_wait && thread == group_threads - 1) right.at<Bfloat16>(0, 0) = {1};
  if (bug != Bug::reads_before_wait) store();
}

class Wgmma : public EmulatedGpu {
 protected:
  std::vector<float> product(Bug bug) {
    const Buffer<float> result(backend, side * side);
    launch(backend, multiply, 1, group_threads, 4096, raw(result.data()), test::cute_wgmma(), bug);
    return result.download();
  }
};

TEST_F(Wgmma, RegistersAgreeWithCute) {
  std::vector<float> expected(side * side);
  for (int i = 0; i < side * side; ++i) {
    for (int k = 0; k < terms; ++k) expected[i] += 2 * left_at(i % side, k) * right_at(k, i / side);
  }
  EXPECT_EQ(product(Bug::none), expected);
  EXPECT_NE(product(Bug::swapped_registers), expected);
  for (float& sum : expected) sum /= 2;
  EXPECT_EQ(product(Bug::second_replaces_first), expected);
}

TEST_F(Wgmma, SumsLandOnlyAtTheWait) {
  for (const float sum : product(Bug::reads_before_wait)) ASSERT_TRUE(std::isnan(sum));
  EXPECT_DEATH(product(Bug::no_commit), "ended with wgmma in flight");
  EXPECT_DEATH(product(Bug::no_wait), "ended with wgmma in flight");
  EXPECT_DEATH(product(Bug::wait_forgets_sums), "does not take back its sums");
}

TEST_F(Wgmma, RegistersNeedAFenceAndThenRest) {
  EXPECT_DEATH(product(Bug::no_fence), "no fence has handed over");
  EXPECT_DEATH(product(Bug::fence_forgets_left), "no fence has handed over");
  EXPECT_DEATH(product(Bug::writes_sums_after_fence), "written after its fence");
  EXPECT_DEATH(product(Bug::writes_sums_in_flight), "sums of wgmma were written before the wait");
  EXPECT_DEATH(product(Bug::writes_left_in_flight), "operand of wgmma was written before the wait");
}

TEST_F(Wgmma, SharedOperandsNeedAProxyFenceAndBarriers) {
  EXPECT_DEATH(product(Bug::no_proxy_fence), "no proxy fence");
  EXPECT_DEATH(product(Bug::no_barrier), "race");
  EXPECT_DEATH(product(Bug::writes_tile_in_flight), "operand of wgmma was written before the wait|race");
  EXPECT_DEATH(product(Bug::writes_tile_after_own_wait), "race: write after read");
}

TEST_F(Wgmma, NeedsAWholeGroupAndHopper) {
  EXPECT_DEATH(product(Bug::one_warp_differs), "did not all run the same wgmma");
  machine().architectures = {80};
  EXPECT_DEATH(product(Bug::none), "trapped");
}

}  // namespace
}  // namespace fusefit::kernels::cuda
