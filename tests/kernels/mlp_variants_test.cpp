// The routes that a GPU takes through a network: which is chosen, that each can be forced, and the seams
// between them.
#include <gmock/gmock.h>

#include "common/activation.hpp"
#include "support/gpus.hpp"
#include "support/mlp_checks.hpp"

namespace fusefit::test {
namespace {

using enum Activation;
using enum Element;
using enum Layout;
using testing::IsSupersetOf;

class MlpVariants : public MlpChecks {
 protected:
  /// What the three operations report. Their results are checked as well.
  std::vector<std::string> route_of(const Case& shape, const std::string& variant = {}) {
    SCOPED_TRACE(testing::Message() << shape << ' ' << variant);
    Context fresh({.device = GetParam().device, .variant = variant});
    const auto [network, samples] = draw_problem(shape, random);
    EXPECT_TRUE(agrees(run_forward(fresh.backend(), network, samples).outputs,
                       reference::forward(network, samples.inputs, samples.output_type(shape.operands))));
    reference::Training expected{network, defaults};
    const reference::LossGradient exact = reference::loss_gradient(network, samples, false);
    EXPECT_TRUE(agrees(run_gradient(fresh.backend(), network, samples).gradient, exact.gradient));
    expected.step(exact);
    TrainingRun actual(fresh.backend(), network, defaults);
    EXPECT_TRUE(agrees(actual.train(samples, shape.rows), expected.losses));
    expect_state(actual, expected, 1);
    return fresh.kernels_used();
  }
};

TEST_P(MlpVariants, EachShapeGetsItsRoute) {
  EXPECT_THAT(route_of({{6, 20, 3}, 1}), IsSupersetOf({"mlp_forward/rowwise", "mlp_train/resident"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 100}),
              IsSupersetOf({"mlp_forward/fused", "mlp_gradient/fused", "mlp_train/fused"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 257, packed, 1, bf16}),
              IsSupersetOf({"mlp_forward/persistent", "mlp_train/persistent"}));
  EXPECT_THAT(route_of({{1000, 50, 3}, 9}), IsSupersetOf({"mlp_train/mixed", "mlp_train/wide"}));
  EXPECT_THAT(route_of({{90, 20, 3}, 9, sparse, 0.1}), IsSupersetOf({"mlp_train/mixed", "mlp_train/sparse"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 9, packed, 1, f64}), IsSupersetOf({"mlp_train/layered"}));
}

// A tanh rounds to 1 in bf16 long before its slope is negligible.
TEST_P(MlpVariants, LayersWhoseSlopesRoundAwayTrainOnTheGeneralKernels) {
  for (const Activation activation : {Activation::tanh, sigmoid}) {
    EXPECT_THAT(route_of({{6, 20, 3}, 257, packed, 1, bf16, Narrow::none, {activation}}),
                IsSupersetOf({"mlp_forward/persistent", "mlp_gradient/fused", "mlp_train/fused"}));
  }
}

TEST_P(MlpVariants, EachCanBeForced) {
  EXPECT_THAT(route_of({{6, 20, 3}, 2}, "fused"), IsSupersetOf({"mlp_forward/fused", "mlp_train/fused"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 900}, "resident"), IsSupersetOf({"mlp_train/resident"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 20}, "rowwise"), IsSupersetOf({"mlp_forward/rowwise"}));
  EXPECT_THAT(route_of({{6, 20, 3}, 2}, "layered"),
              IsSupersetOf({"mlp_forward/layered", "mlp_train/layered"}));
}

// No card has room to fuse a layer of 340 x 330.
TEST_P(MlpVariants, TiledLayersTakeShallowProductsInBf16) {
  EXPECT_THAT(route_of({{20, 340, 330, 3}, 3, odd, 1, bf16, Narrow::inputs}),
              IsSupersetOf({"mlp_gradient/tiled", "mlp_train/tiled"}));
  EXPECT_THAT(route_of({{20, 340, 330, 3}, 3, odd, 1, bf16}, "layered"),
              testing::Not(testing::Contains("mlp_train/tiled")));
  check_all_operations({{.widths = {7, 130, 9, 9, 5, 340, 330, 2},
                         .rows = 11,
                         .operands = bf16,
                         .activations = {leaky_relu, relu, identity, relu, identity, relu, identity},
                         .skips = {0, 0, 1},
                         .unbiased = {0},
                         .by = By::both}});
}

TEST_P(MlpVariants, CsrIndicesOutOfOrderGiveNaN) {
  const auto network = reference::random_network(Case{{40, 9, 2}}.shape(), f32, random);
  const kernels::Buffer<float> values(backend, std::vector<float>(8, 1));
  const kernels::Buffer<Index> offsets(backend, std::vector<Index>{0, 2, 8});
  const auto targets = Placed<float>::input(backend, {2, 2});
  for (const std::vector<std::int32_t>& wrong : {std::vector{1, 2, 30, 35, 3, 36, 4, 37},
                                                 {1, 2, 3, 3, 3, 3, 3, 3},
                                                 {1, 2, 3, 4, 5, 6, 7, 1 << 30},
                                                 {1, 2, -(1 << 30), 4, 5, 6, 7, 8}}) {
    const kernels::Buffer<std::int32_t> indices(backend, wrong);
    const kernels::Rows rows{values.data(), 2, 40, 40, offsets.data(), indices.data()};
    const TrainingRun run(backend, network, defaults);
    const auto outputs = Placed<float>::output(backend, 2, 2);
    const auto scratch = place_scratch(backend, {run.shape, 2, true, true});
    backend.mlp_forward({run.shape, run.parameters.data(), rows, outputs.matrix(), scratch.data()});
    EXPECT_TRUE(std::isfinite(outputs.read()(0, 1)) && all_nan(outputs.read().slice(1, 1)));
    backend.mlp_train({run.shape,
                       run.parameters.data(),
                       run.means.data(),
                       run.squares.data(),
                       run.state.data(),
                       rows,
                       targets.matrix(),
                       2,
                       {},
                       scratch.data()});
    EXPECT_EQ(run.state.read()(0, 0).diverged_at, 1);
  }
}

TEST_P(MlpVariants, FusedLayersTakeOverBeforeAResidualBlock) {
  for (const Element operands : {f32, bf16}) {
    check_all_operations({{.widths = {2000, 50, 50, 50, 2},
                           .rows = 10,
                           .layout = odd,
                           .operands = operands,
                           .activations = {sine},
                           .skips = {0, 0, 2},
                           .unbiased = {0},
                           .directed = true,
                           .by = By::both}});
  }
}

/// Alone, a batch's tiles go to a block each. Among enough members, one block takes them all.
TEST_P(MlpVariants, OneBlockMakesTheSumsOfMany) {
  for (const auto& [operands, batch] : {std::pair{f32, 150}, {bf16, 200}}) {
    const Case shape{.widths = {5, 18, 2}, .rows = 2 * batch + 9, .operands = operands};
    const auto network = reference::random_network(shape.shape(), operands, random);
    const Samples samples = any_samples(shape, random);
    Context resident({.device = GetParam().device, .variant = "resident"});
    TrainingRun spread(backend, network, brisk), alone(resident.backend(), network, brisk);
    EXPECT_TRUE(bits(spread.train(samples, batch)) == bits(alone.train(samples, batch)));
    EXPECT_TRUE(spread.state_bits() == alone.state_bits());
  }
  EXPECT_THAT(context.kernels_used(), testing::Contains("mlp_train/fused"));
}

TEST_P(MlpVariants, FewerRowsOrMembersNeedNoMoreScratch) {
  for (const Case& shape : {Case{{100, 50, 50, 6}},
                            {{64, 64, 64, 16}, 0, packed, 1, bf16},
                            {{256, 128, 16}, 0, packed, 1, bf16},
                            {{5000, 50, 6}},
                            {{5000, 50, 6}, 0, sparse},
                            {{30, 512, 512, 3}, 0, packed, 1, f16},
                            {{30, 512, 512, 3}, 0, packed, 1, bf16}}) {
    for (const bool backward : {false, true}) {
      const auto bytes = [&](Index rows, Index members) {
        return backend.mlp_scratch_bytes(
            {shape.shape(), rows, shape.layout == sparse, backward, shape.operands, false, false, members});
      };
      for (Index rows = 1; rows < 1 << 24; rows += 1 + rows / 8) {
        ASSERT_LE(bytes(rows, 1), bytes(rows + 1 + rows / 8, 1)) << shape << rows;
        ASSERT_LE(bytes(rows, 1), bytes(rows, 7)) << shape << rows;
        ASSERT_LE(bytes(rows, 7), bytes(rows + 1 + rows / 8, 500)) << shape << rows;
      }
      EXPECT_EQ(bytes(1000, 1 << 20), bytes(1000, 1 << 16)) << shape;
    }
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(MlpVariants);
INSTANTIATE_TEST_SUITE_P(, MlpVariants, testing::ValuesIn(gpus()), target_name);

/// Only a GPU's sine goes this way.
TEST(HalfTurns, KeepTheSineOfLargeArguments) {
  for (int power = 0; power < 2220; ++power) {
    const double size = 1e-3 * std::pow(-1.01, power);  // up to 4e6
    const auto z = static_cast<float>(size);
    EXPECT_NEAR(std::sin(M_PI * kernels::half_turns(z)), std::sin(double{z}), 6e-7) << z;
    EXPECT_NEAR(std::sin(M_PI * kernels::half_turns(size)), std::sin(size), 2e-15) << size;
  }
}

}  // namespace
}  // namespace fusefit::test
