// The persistent kernels on the network that they are designed for. The emulated card has 3 multiprocessors,
// and for the whole step each takes the rows that one of an H100's 132 has of a batch of 2^20.
#include "proofs/traffic.hpp"
#include "support/mlp_checks.hpp"

namespace fusefit::test {
namespace {

class PersistentTraffic : public TrafficTest {
 protected:
  static constexpr Index blocks = 3, words_a_row = (64 + 16) / 2;

  static Case network_on(Index rows) {
    return {{64, 64, 64, 64, 64, 16}, rows, Layout::packed, 1, Element::bf16, Narrow::both};
  }

  reference::Network network = reference::random_network(network_on(0).shape(), Element::bf16, random);
};

TEST_F(PersistentTraffic, TrainingStep) {
  constexpr Index rows = blocks * (1 << 20) / 132;
  const Samples samples = any_samples(network_on(rows), random);
  TrainingRun run(backend, network, defaults);
  expect_within("step, bf16 64-64-64-64-64-16 x 23831", {1.25, 1.01},
                rows * words_a_row + blocks * network.shape.size(), [&] { run.train(samples, rows); });
  EXPECT_EQ(context.kernels_used(), std::vector<std::string>{"mlp_train/persistent"});
}

// Each block must read the weights. The race detector sees wgmma only here: the suites' traced build emulates
// an older card.
TEST_F(PersistentTraffic, EachVariantReadsRowsAndWeightsOnce) {
  constexpr Index rows = blocks * 640;
  const Samples samples = any_samples(network_on(rows), random);
  const Index least = rows * words_a_row + blocks * network.shape.size();
  for (const std::string variant : {"persistent", "wgmma"}) {
    Context forced({.device = "cuda", .variant = variant});
    expect_within("forward, bf16 64-64-64-64-64-16 x 1920, " + variant, {1.01, 1.01}, least,
                  [&] { run_forward(forced.backend(), network, samples); });
    // The parts are written and read, and their sum is written.
    expect_within("gradient, bf16 64-64-64-64-64-16 x 1920, " + variant, {1.02, 1.02},
                  least + (2 * blocks + 1) * network.shape.size(),
                  [&] { run_gradient(forced.backend(), network, samples); });
  }
}

TEST_F(PersistentTraffic, TheLossAloneWritesNoParts) {
  constexpr Index rows = blocks * 640;
  const Samples samples = any_samples(network_on(rows), random);
  expect_within("loss, bf16 64-64-64-64-64-16 x 1920", {1.01, 1.02},
                rows * words_a_row + blocks * network.shape.size(),
                [&] { run_gradient(backend, network, samples, By::neither); });
}

}  // namespace
}  // namespace fusefit::test
