// The general network kernels. cuBLAS is taken to move each of its matrices once.
#include "proofs/traffic.hpp"
#include "support/mlp_checks.hpp"

namespace fusefit::test {
namespace {

class MlpTraffic : public TrafficTest {
 protected:
  /// Of the rows and their targets or outputs.
  static Index words_of(const Case& shape, const Samples& samples) {
    const Index nonzeros =
        std::ranges::count_if(samples.inputs.values, [](double value) { return value != 0; });
    const Index inputs = shape.layout == Layout::sparse ? 2 * (nonzeros + shape.rows) : nonzeros;
    return (inputs + shape.rows * shape.widths.back()) / (shape.narrow == Narrow::both ? 2 : 1);
  }

  void expect_forward_within(const char* name, const Bounds& bounds, const Case& shape) {
    const auto network = reference::random_network(shape.shape(), shape.operands, random);
    const Samples samples = any_samples(shape, random);
    expect_within(name, bounds, words_of(shape, samples) + network.shape.size(),
                  [&] { run_forward(backend, network, samples); });
  }

  /// One call, which reads and writes each member's parameters and both moments. Members have rows of their
  /// own.
  void expect_training_within(const char* name, const Bounds& bounds, const Case& shape, Index batch,
                              Index members = 1) {
    const std::vector networks(members, reference::random_network(shape.shape(), shape.operands, random));
    const Samples samples = any_samples(shape, random);
    TrainingRun run(backend, networks, std::vector(members, defaults));
    expect_within(name, bounds, words_of(shape, samples) + 6 * members * networks[0].shape.size(), [&] {
      run.train(samples, {shape.rows / members, shape.rows / members}, batch);
    });
  }

  static Case in_bf16(std::vector<Index> widths, Index rows) {
    return {.widths = std::move(widths), .rows = rows, .operands = Element::bf16, .narrow = Narrow::both};
  }
};

TEST_F(MlpTraffic, FusedForward) {
  expect_forward_within("forward, 64-64-64-16 x 1536", {1.2, 1.05}, {{64, 64, 64, 16}, 1536});
}

TEST_F(MlpTraffic, OneRow) {
  expect_forward_within("forward, 64-64-64-16 x 1", {1.1, 1.05}, {{64, 64, 64, 16}, 1});
}

TEST_F(MlpTraffic, FusedTrainingOnManyTiles) {
  expect_training_within("step, 64-64-64-16 x 1536", {2.2, 1.05}, {{64, 64, 64, 16}, 1536}, 1536);
}

TEST_F(MlpTraffic, FusedTrainingInOneBlock) {
  expect_training_within("step, 64-64-64-16 x 64", {1.1, 1.05}, {{64, 64, 64, 16}, 64}, 64);
}

TEST_F(MlpTraffic, ManyStepsKeepTheOptimiserOnChip) {
  expect_training_within("8 steps, 32-32-32-8 x 32", {1.2, 1.05}, {{32, 32, 32, 8}, 8 * 32}, 32);
}

TEST_F(MlpTraffic, EnsembleInSixteenBits) {
  expect_training_within("step, 2 of bf16 100-50-50-6 x 256", {1.4, 1.05}, in_bf16({100, 50, 50, 6}, 2 * 256),
                         256, 2);
  // The persistent kernel also writes a gradient, which the optimiser reads.
  expect_training_within("step, 2 of bf16 100-50-50-6 x 768", {1.55, 1.05},
                         in_bf16({100, 50, 50, 6}, 2 * 768), 768, 2);
}

TEST_F(MlpTraffic, TrainingWithAWideDenseLayer) {
  expect_training_within("step, 2048-64-16 x 128", {1.65, 1.05}, {{2048, 64, 16}, 128}, 128);
}

TEST_F(MlpTraffic, TrainingWithAWideSparseLayer) {
  expect_training_within("step, CSR 2048-64-16 x 128", {1.9, 1.05},
                         {{2048, 64, 16}, 128, Layout::sparse, 0.01}, 128);
}

// One multiprocessor of the smallest card: a block of the backward kernel takes two tiles of rows, and a
// second chunk adds to the first one's parts.
TEST_F(MlpTraffic, TiledLayersMoveLessThanLayered) {
  emulator::machine() = {.architectures = {86}, .multiprocessors = 1};
  Case shape = in_bf16({32, 224, 208, 16}, 640);
  shape.activations = {Activation::identity};
  const auto [network, samples] = draw_problem(shape, random);
  const reference::LossGradient expected = reference::loss_gradient(network, samples);
  for (const auto& [variant, bound] : {std::pair{"", 13.5}, {"layered", 21.5}}) {
    Context card({.device = "cuda", .variant = variant});
    expect_within(
        std::string("gradient, bf16 32-224-208-16 x 640, ") + (*variant == 0 ? "tiled" : variant),
        {bound, 1.05}, words_of(shape, samples) + 2 * network.shape.size(), [&] {
          EXPECT_TRUE(agrees(run_gradient(card.backend(), network, samples).gradient, expected.gradient));
        });
  }
}

}  // namespace
}  // namespace fusefit::test
