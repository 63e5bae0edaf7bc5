// Whatever goes wrong on one rank ends the call on all, with its message, and leaves them in step.
#include "distributed/ranks.hpp"

namespace fusefit::test {
namespace {

/// The CPU's memory, counted, which can be told to run out.
class Meter : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    if (blocks_left-- == 0) return nullptr;
    peak = std::max(peak, held_ += bytes);
    return operator new (bytes, std::align_val_t{256});
  }
  void release(void* block, std::size_t bytes) noexcept override {
    held_ -= bytes;
    operator delete (block, std::align_val_t{256});
  }

  Index blocks_left = -1;
  std::size_t peak = 0;

 private:
  std::size_t held_ = 0;
};

class DistributedFailures : public testing::Test {
 protected:
  void on_three_ranks(const std::function<void(Rank&)>& body) {
    run_ranks(3, [&](Communicator& world) {
      Rank rank(world, {.device = "cpu", .threads = 1});
      body(rank);
      EXPECT_EQ(first_row(rank, 2), 2 * rank.rank());
    });
  }

  reference::Random random{1};
  Array<float> x = random.array(20, 3), y = random.array(20, 1);
  Features features = random_features(3, {.count = 4});
  Checkpoint start{{random_mlp({3, 4, 1}, 1)}};
};

TEST_F(DistributedFailures, BadInputOnOneRankIsRefusedOnAll) {
  on_three_ranks([&](Rank& rank) {
    Context& context = rank.context;
    Array<float> own = x;
    if (rank.rank() == 1) own(4, 2) = NAN;
    const auto names_it = is_refused("row 4, column 2 is nan");
    EXPECT_THAT([&] { diameter(context, rank, own.view()); },
                is_refused("rank 1: x: row 4, column 2 is nan"));
    EXPECT_THAT([&] { hausdorff(context, rank, x.view(), own.view()); }, names_it);
    EXPECT_THAT([&] { solve_ridge(context, rank, features, {own.view(), y.view()}); }, names_it);
    EXPECT_THAT([&] { train_epochs(context, rank, start, own.view(), y.view()); }, names_it);
    DeviceMlp network(context, start.state.network);
    EXPECT_THAT([&] { train_step(context, rank, network, x.view(), (rank.is_last() ? x : y).view()); },
                is_refused("rank 2: targets: the shape is 20 x 3"));
    EXPECT_EQ(network.snapshot().step, 0);
    EXPECT_TRUE(std::isnan(train_step(context, rank, network, own.view(), y.view())));
    EXPECT_THAT([&] { train_step(context, rank, network, x.view(), y.view()); },
                is_refused("diverged at step 1", ErrorCode::numerical));
  });
}

TEST_F(DistributedFailures, RanksThatDisagreeAreNamed) {
  on_three_ranks([&](Rank& rank) {
    Context& context = rank.context;
    const bool odd = rank.is_last();
    EXPECT_THAT([&] { nearest(context, rank, x.view(), x.view(), {.count = odd ? 2 : 1}); },
                is_refused("options: not the same on ranks 0 and 2"));
    EXPECT_THAT(
        [&] { diameter(context, rank, (odd ? y : x).view()); },
        testing::ThrowsMessage<Error>(testing::StrEq("x: ranks 0 and 2 have different numbers of columns")));
    EXPECT_THAT([&] { diameter(context, rank, InputView()); }, is_refused("x: the set is empty"));
    EXPECT_THAT(nearest(context, rank, InputView(), x.view()).indices, testing::IsEmpty());
    EXPECT_THAT(
        [&] { odd ? diameter(context, rank, x.view()) : hausdorff(context, rank, x.view(), x.view()); },
        is_refused("ranks 0 and 2 are not in the same call"));
    const Features own = random_features(3, {.count = 4, .seed = odd ? 1U : 0U});
    EXPECT_THAT(
        [&] {
          solve_ridge(context, rank, own, {x.view(), y.view()});
        },
        is_refused("features: not the same"));
    EXPECT_THAT([&] { solve_ridge(context, rank, features, {InputView(), {}}); }, is_refused("has no rows"));
    DeviceMlp network(context, random_mlp({3, 4, 1}, odd ? 1 : 0));
    EXPECT_THAT([&] { backward(context, rank, network, x.view(), y.view()); },
                is_refused("network: not the same"));
    EXPECT_THAT([&] { broadcast(rank, features, 3); }, is_refused("root: 3 is not within 0 to 2"));
  });
}

TEST_F(DistributedFailures, TheCallersOwnErrorsReachRanksThatWaitInACall) {
  on_three_ranks([&](Rank& rank) {
    const auto program = [&] {
      if (rank.is_last()) throw std::runtime_error("no such file");
      diameter(rank.context, rank, x.view());
      ADD_FAILURE() << "the call returned";
    };
    EXPECT_THAT([&] { together(rank, program); }, is_refused("rank 2: no such file", ErrorCode::system));
    const auto progress = [&](EpochProgress& now) {
      if (rank.rank() == 1 && now.epoch == 2) throw Error(ErrorCode::cancelled, "enough");
    };
    EXPECT_THAT([&] { train_epochs(rank.context, rank, start, x.view(), y.view(), {.progress = progress}); },
                is_refused("rank 1: enough", ErrorCode::cancelled));
  });
}

TEST_F(DistributedFailures, MemoryMayRunOutAtAnyAllocation) {
  const Array<float> many = random.array(400, 3);  // more than a Hausdorff distance's first round samples
  on_three_ranks([&](Rank& rank) {
    Meter meter;
    Context context({.device = "cpu", .threads = 1, .allocator = &meter});
    const std::function<void()> calls[] = {
        [&] { hausdorff(context, rank, x.view(), many.view()); },
        [&] { lipschitz_ratio(context, rank, x.view(), y.view()); },
        [&] {
          solve_ridge(context, rank, features, {x.view(), y.view()}, {.ridge = 1});
        },
        [&] { train_epochs(context, rank, start, x.view(), y.view(), {.epochs = 1}); }};
    for (const auto& call : calls) {
      Index refusals = 0;
      for (bool done = false; !done; ++refusals) {
        meter.blocks_left = rank.rank() == 0 ? refusals : -1;
        try {
          call();
          done = true;
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
          EXPECT_THAT(error.what(), testing::StartsWith("rank 0: cpu: cannot allocate"));
        }
      }
      EXPECT_GT(refusals, 5);
    }
  });
}

TEST_F(DistributedFailures, ARankNeedsLittleMemoryBeyondItsShare) {
  const Array<float> points = random.array(3000, 100), values = random.array(3000, 1);
  on_three_ranks([&](Rank& rank) {
    Meter meter;
    Context context({.device = "cpu", .threads = 1, .allocator = &meter});
    const Array<float> own = rank.share(points, Deal::evenly);
    nearest(context, rank, own.view(), own.view());
    lipschitz_ratio(context, rank, own.view(), rank.share(values, Deal::evenly).view());
    EXPECT_LT(meter.peak, 1.5 * sizeof(float) * own.values.size());
  });
}

TEST_F(DistributedFailures, AnUpdateNeedsOneNetworksGradientAndThenNoMemory) {
  Meter meter;
  Context context({.device = "cpu", .allocator = &meter});
  DeviceMlp network(context, start.state.network), ensemble(context, std::vector(2, start.state));
  EXPECT_THAT([&] { update(context, network); }, is_refused("has not yet left a gradient"));
  EXPECT_THAT([&] { update(context, ensemble); }, is_refused("it is an ensemble"));
  for (int step = 0; step < 2; ++step) {
    backward(context, network, x.view(), y.view());
    update(context, network);
    meter.blocks_left = 0;
  }
  EXPECT_EQ(network.snapshot().step, 2);
}

TEST(LocalOptions, ShareOutAMachine) {
  const ContextOptions alone = distributed::local_options(0, 1);
  EXPECT_EQ(alone.device, devices().front().name);
  EXPECT_EQ(alone.threads, Context({.device = "cpu"}).threads());
  EXPECT_EQ(distributed::local_options(99'999, 100'000).threads, 1);
  EXPECT_THAT([] { distributed::local_options(2, 2); }, is_refused("local_rank: 2"));
}

}  // namespace
}  // namespace fusefit::test
