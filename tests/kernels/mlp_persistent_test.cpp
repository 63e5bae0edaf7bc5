// The shapes, layouts and scales at which a GPU's persistent kernels change course.
#include <gmock/gmock.h>

#include "support/mlp_checks.hpp"

namespace fusefit::test {
namespace {

using enum Layout;
using enum Element;
using enum Activation;

Samples repeated(Samples samples, Index times) {
  for (Array<double>* array : {&samples.inputs, &samples.targets}) {
    const std::vector<double> round = array->values;
    for (Index k = 1; k < times; ++k) array->values.insert(array->values.end(), round.begin(), round.end());
    array->rows *= times;
  }
  return samples;
}

class MlpPersistent : public MlpChecks {
 protected:
  void check(const Case& shape) {
    SCOPED_TRACE(shape);
    const auto [network, samples] = draw_problem(shape, random);
    expect_forward(network, samples);
    expect_gradient(network, samples);
  }

  /// Each member has `shape.rows` rows, from 7 after the last one's, and takes two steps.
  void expect_solo_bits(const Case& shape, Index members) {
    SCOPED_TRACE(shape);
    const Share share{shape.rows, 7};
    Case all = shape;
    all.rows += (members - 1) * share.apart;
    const Samples samples = any_samples(all, random), last = samples.slice(all.rows - share.rows, share.rows);
    std::vector networks(members, reference::random_network(shape.shape(), shape.operands, random));
    networks.back() = reference::random_network(shape.shape(), shape.operands, random);
    std::vector starts(members, defaults);
    starts.back() = brisk;
    TrainingRun together(backend, networks, starts), alone(backend, networks.back(), brisk);
    const Index batch = shape.rows - 9;
    EXPECT_EQ(together.train(samples, share, batch).slice(2 * (members - 1), 2).values,
              alone.train(last, batch).values);
    EXPECT_TRUE(together.state_bits(members - 1) == alone.state_bits());
    const auto outputs = run_forward(backend, networks, samples, share).outputs;
    EXPECT_EQ(outputs.slice((members - 1) * share.rows, share.rows).values,
              run_forward(backend, networks.back(), last).outputs.values);
  }
};

TEST_P(MlpPersistent, IsReportedWhenForced) {
  check_all_operations({{{6, 20, 3}, 2, packed, 1, bf16}});
  for (const std::string operation : {"mlp_forward/", "mlp_gradient/", "mlp_train/"}) {
    EXPECT_THAT(backend.kernels_used(), testing::Contains(operation + GetParam().variant));
  }
}

// Alone, a batch's tiles go to a block each. Among enough members, one block takes them all.
TEST_P(MlpPersistent, MembersEqualTheirSoloRuns) {
  expect_solo_bits(
      {.widths = {9, 20, 3}, .rows = 280, .operands = f16, .loss = Loss::huber, .weighted = true}, 2);
}

TEST_P(MlpPersistent, LargeEnsemblesEqualTheirSoloRuns) {
  for (const Index members : {5, 600}) {
    expect_solo_bits({{100, 50, 50, 6}, 1009, packed, 1, bf16, Narrow::both}, members);
    expect_solo_bits({{64, 64, 64, 64, 64, 16}, 1009, packed, 1, bf16, Narrow::both}, members);
    expect_solo_bits({{128, 70, 100, 3}, 700, packed, 1, f16}, members);
  }
}

// On three multiprocessors a block takes several tiles, the last of them ragged, through buffers that are
// used in both directions.
TEST_P(MlpPersistent, TakesSeveralTilesAtEachDepth) {
  check({{8, 12, 4}, 1601, packed, 1, bf16, Narrow::both});
  check({{5, 9, 7, 3}, 801, odd, 1, f16, Narrow::both});
  check({{16, 8, 8, 8, 16}, 803, packed, 1, bf16});
}

// The same on a real card. Rows that repeat have the gradient of one round of them.
TEST_P(MlpPersistent, LargeBatchGivesEachBlockSeveralTiles) {
  for (const Case& shape : {Case{{64, 64, 64, 64, 64, 16}, 401, packed, 1, bf16, Narrow::both},
                            {{70, 9, 3}, 401, packed, 1, f16, Narrow::both}}) {
    const auto [network, round] = draw_problem(shape, random);
    const reference::LossGradient expected = reference::loss_gradient(network, round);
    const GradientRun actual = run_gradient(backend, network, repeated(round, 200));
    EXPECT_TRUE(agrees(actual.loss, {1, 1, {expected.loss}})) << shape;
    EXPECT_TRUE(agrees(actual.gradient, expected.gradient)) << shape;
  }
}

TEST_P(MlpPersistent, TheLossAloneHasTheBitsOfAGradientsLoss) {
  for (const Case& shape :
       {Case{{8, 12, 4}, 1601, packed, 1, bf16, Narrow::both}, {{5, 9, 7, 8, 3}, 801, odd, 1, f16}}) {
    const auto network = reference::random_network(shape.shape(), shape.operands, random);
    const Samples samples = any_samples(shape, random);
    EXPECT_EQ(run_gradient(backend, network, samples, By::neither).loss.values,
              run_gradient(backend, network, samples).loss.values);
  }
}

TEST_P(MlpPersistent, FillsItsRegistersAtEachWidth) {
  check({{30, 32, 17, 32, 32, 9, 32, 32, 31, 16}, 40, padded, 1, f16, Narrow::both});
  check({{64, 64, 33, 64, 64, 49, 64, 15}, 33, padded, 1, f16, Narrow::inputs});
  check({{128, 97, 128, 12}, 57, packed, 1, bf16, Narrow::both});
  check({{70, 128, 1}, 1, odd, 1, f16, Narrow::outputs});
  check({{70, 128, 65, 1}, 17, odd, 1, f16});
}

// The rows are aligned to 8, 4 and 2 bytes.
TEST_P(MlpPersistent, TakesLevelsOfSeveralPanels) {
  check({{100, 20, 6}, 790, packed, 1, bf16, Narrow::both});
  check({{134, 40, 3}, 35, packed, 1, f16, Narrow::both});
  check({{63, 50, 70, 33, 5}, 37, packed, 1, bf16, Narrow::both});
}

TEST_P(MlpPersistent, TakesEachActivationAndLoss) {
  const std::vector activations = {Activation::tanh, sigmoid, leaky_relu, identity, identity};
  for (const Loss loss : {Loss::squared, Loss::huber, Loss::cross_entropy, Loss::upstream}) {
    check({.widths = {6, 20, 11, 9, 13, 7},
           .rows = 45,
           .layout = odd,
           .operands = loss == Loss::huber ? bf16 : f16,
           .activations = activations,
           .unbiased = {1},
           .loss = loss,
           .weighted = loss != Loss::squared});
  }
  const auto [network, samples] =
      draw_problem({{3, 40, 40, 2}, 20, packed, 1, f16, Narrow::none, {sine}}, random);
  expect_forward(network, samples);
}

// Upstream gradients of a mean over a large batch lie far below f16's least number. Here they also grow from
// tile to tile, past its greatest.
TEST_P(MlpPersistent, KeepsDeltasOutsideTheRangeOfF16) {
  for (const double growth : {0, 50}) {
    auto [network, samples] =
        draw_problem({.widths = {4, 8, 3}, .rows = 900, .operands = f16, .loss = Loss::upstream}, random);
    Samples plain = samples;
    for (Index i = 0; i < samples.targets.rows; ++i) {
      for (Index j = 0; j < samples.targets.columns; ++j) {
        plain.targets(i, j) = std::ldexp(plain.targets(i, j), static_cast<int>(growth * i / 900));
        samples.targets(i, j) = std::ldexp(plain.targets(i, j), -30);
      }
    }
    Array<reference::Estimate> expected = reference::loss_gradient(network, plain).gradient;
    for (auto& each : expected.values) each = {std::ldexp(each.value, -30), std::ldexp(each.tolerance, -30)};
    EXPECT_TRUE(agrees(run_gradient(backend, network, samples).gradient, expected));
  }
}

TEST_P(MlpPersistent, LargeBatchDoesNotDrift) {
  const auto [network, one] = draw_problem({{2, 4, 1}, 1, packed, 1, bf16, Narrow::both}, random);
  const GradientRun actual = run_gradient(backend, network, repeated(one, 5'000'000)),
                    single = run_gradient(backend, network, one);
  for (std::size_t i = 0; i < single.gradient.values.size(); ++i) {
    EXPECT_NEAR(actual.gradient.values[i], single.gradient.values[i],
                0x1p-15 * std::abs(single.gradient.values[i]));
  }
}

/// Each GPU's persistent variants.
std::vector<Target> persistent_targets() {
  std::vector<Target> chosen;
  for (const DeviceInfo& device : devices()) {
    for (const std::string& variant : device.variants) {
      if (variant == "persistent" || variant == "wgmma") chosen.push_back({device.name, variant});
    }
  }
  return chosen;
}

INSTANTIATE_TEST_SUITE_P(, MlpPersistent, testing::ValuesIn(persistent_targets()), target_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(MlpPersistent);

}  // namespace
}  // namespace fusefit::test
