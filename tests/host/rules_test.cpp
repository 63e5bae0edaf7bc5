// The rules of the public API that hold on any device, each on every call. proofs/stream_rules_test.cpp has
// those that take the emulator to see.
#include <map>
#include <thread>

#include "host/refusal.hpp"
#include "support/devices.hpp"
#include "support/public_calls.hpp"

namespace fusefit::test {
namespace {

using enum PublicCall::Trait;
using testing::DoubleNear;
using testing::Pointwise;

/// Lends another back end's memory, up to a number of blocks.
struct Lender : Allocator {
  explicit Lender(kernels::Backend& source) : source(source) {}

  void* allocate(std::size_t bytes) override {
    if (lent++ >= limit) return nullptr;
    void* block = raw(source.allocate(bytes));
    source.synchronize();  // the block is ordered on the source's stream, and will be used on another
    blocks[block] = bytes;
    return block;
  }
  void release(void* block, std::size_t bytes) noexcept override {
    EXPECT_EQ(blocks[block], bytes);
    blocks.erase(block);
    borrower->synchronize();
    source.release(kernels::DevicePtr(static_cast<std::byte*>(block)), bytes);
  }

  kernels::Backend& source;
  Context* borrower = nullptr;
  std::map<void*, std::size_t> blocks;
  int lent = 0, limit = 1 << 30;
};

class Rules : public OnEveryTarget {
 protected:
  void SetUp() override {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
  }
  /// Every test also shows that the library does not print. Its own failures appear here.
  void TearDown() override {
    const std::string printed =
        testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
    EXPECT_TRUE(printed.empty()) << printed;
  }

  const std::vector<PublicCall> calls = public_calls();
};

TEST_P(Rules, TheFormOfAViewChangesNoBitAndItsGapsNeverShow) {
  for (const PublicCall& call : calls) {
    SCOPED_TRACE(call.name);
    const std::vector<double> expected = call.run(context);
    EXPECT_THAT(expected, testing::Contains(testing::Ne(0)));
    for (const Form form : {Form::padded, Form::column_major, Form::reversed}) {
      EXPECT_EQ(call.run(context, {form}), expected);
      if (call.has(host_views)) continue;
      EXPECT_EQ(call.run(context, {form, Memory::device}), expected);
    }
  }
}

TEST_P(Rules, NoRowsAndOneRowWorkWhereTheyMeanAnything) {
  for (const PublicCall& call : calls) {
    for (const Index rows : {0, 1}) {
      SCOPED_TRACE(call.name + " on " + std::to_string(rows));
      const auto run = [&] { return call.run(context, {.rows = rows}); };
      if (rows < call.fewest_rows) {
        EXPECT_THAT(run, is_refused(": "));
        continue;
      }
      const std::vector<double> found = run();
      EXPECT_THAT(found, testing::Each(testing::Not(testing::IsNan())));
      EXPECT_EQ(call.run(context, {Form::column_major, Memory::device, rows}), found);
      if (!call.has(row_by_row)) continue;
      ASSERT_EQ(found.empty(), rows == 0);
      if (rows == 0) continue;
      EXPECT_NEAR(found[0], call.run(context, {.rows = 2})[0], 1e-5);
    }
  }
}

TEST_P(Rules, TheCallersAllocatorGetsAllBackEvenWhenItRunsOut) {
  Lender lender(backend);
  ContextOptions borrowing = options();
  borrowing.allocator = &lender;
  int refusals = 0;
  for (const PublicCall& call : calls) {
    SCOPED_TRACE(call.name);
    for (const bool runs_out : {false, true}) {
      lender.limit = runs_out ? std::exchange(lender.lent, 0) / 2 : 1 << 30;
      if (lender.limit == 0) continue;
      Context borrower(borrowing);
      lender.borrower = &borrower;
      if (!runs_out) {
        call.run(borrower);
        continue;
      }
      EXPECT_THAT([&] { call.run(borrower); }, is_refused("alloc", ErrorCode::out_of_memory));
      ++refusals;
    }
    lender.lent = 0;
    EXPECT_TRUE(lender.blocks.empty());
  }
  EXPECT_GT(refusals, 15);
}

TEST_P(Rules, ContextsOnSeveralThreadsGiveTheBitsOfOneAlone) {
  const auto run_all = [&](int threads) {
    ContextOptions threaded = options();
    threaded.threads = threads;
    Context own(threaded);
    std::vector<std::vector<double>> results(calls.size());
    std::ranges::transform(calls, results.begin(), [&](const PublicCall& call) { return call.run(own); });
    return results;
  };
  std::vector<std::vector<double>> first, second;
  {
    const std::jthread one([&] { first = run_all(1); }), other([&] { second = run_all(3); });
  }
  const auto alone = run_all(2);
  for (std::size_t k = 0; k < calls.size(); ++k) {
    EXPECT_EQ(first[k], alone[k]) << calls[k].name;
    EXPECT_EQ(second[k], alone[k]) << calls[k].name;
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(Rules);

/// Enough rows that the threads do share the work.
TEST(Threads, TheirNumberChangesNoBitOutsideLapack) {
  Context one({.device = "cpu", .threads = 1}), three({.device = "cpu", .threads = 3});
  for (const PublicCall& call : public_calls()) {
    const std::vector<double> expected = call.run(one, {.rows = 700}), found = call.run(three, {.rows = 700});
    EXPECT_THAT(found, Pointwise(DoubleNear(call.has(uses_lapack) ? 1e-4 : 0), expected)) << call.name;
  }
}

}  // namespace
}  // namespace fusefit::test
