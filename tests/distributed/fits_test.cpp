// Solves and training across ranks agree with one process's to rounding, with the same bits on every rank.
#include "distributed/ranks.hpp"

namespace fusefit::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

std::vector<double> flat(const Mlp& network) {
  std::vector<double> all;
  for (const Layer& layer : network.layers) {
    all.insert(all.end(), layer.weight.begin(), layer.weight.end());
    all.insert(all.end(), layer.bias.begin(), layer.bias.end());
  }
  return all;
}

class DistributedFits : public OnRanks {
 protected:
  DistributedFits() {
    for (Index i = 0; i < x.rows; ++i) {
      y(i, 0) = std::sin(2 * x(i, 0)) + x(i, 1) * x(i, 2) + 0.1 * y(i, 0);
      weights(i, 0) += 1;
    }
  }

  Array<double> x = random.array(150, 3), y = random.array(150, 2), weights = random.array(150, 1);
  Checkpoint start{{random_mlp({3, 12, 2}, 1, {Activation::tanh}), {.rate = 0.02}}, 5};
};

TEST_P(DistributedFits, RidgeSolutionsAgree) {
  const Features features = random_features(3, {FeatureKind::tanh, 12});
  // Each rank centres the targets on its own first row.
  for (Index i = 0; i < x.rows; ++i) y(i, 1) += 1000 + static_cast<double>(i);
  for (const RidgeOptions& options : {RidgeOptions{},
                                      {.ridge = 0.01, .route = Route::gram},
                                      {.ridge = 0, .route = Route::qr, .intercept = false}}) {
    RidgeAccumulator whole(context, features, 2, options);
    whole.add({x.view(), y.view(), weights.view()});
    const RidgeSolution expected = whole.solve();
    on_ranks([&](Rank& rank) {
      const auto own = [&](const Array<double>& all) { return rank.share(all, Deal::unevenly); };
      const auto [readout, report] = solve_ridge(
          rank.context, rank, features, {own(x).view(), own(y).view(), own(weights).view()}, options);
      const double size = std::abs(std::ranges::max(expected.readout.weights));
      EXPECT_THAT(readout.weights, Pointwise(DoubleNear(1e-6 * size), expected.readout.weights));
      EXPECT_THAT(readout.intercepts, Pointwise(DoubleNear(1e-6 * size), expected.readout.intercepts));
      EXPECT_NEAR(report.residual, expected.report.residual, 1e-6);
      EXPECT_EQ(report.path.size(), expected.report.path.size());
      expect_same_everywhere(rank, readout.weights);
    });
  }
}

TEST_P(DistributedFits, MoreRowsMayFollowASolve) {
  const Features features = sampled_features(x.view(), y.view(), {.count = 8});
  const RidgeOptions options{.ridge = 0.1, .tolerance = 1e-13};
  on_ranks([&](Rank& rank) {
    Features own = rank.is_last() ? features : Features();
    broadcast(rank, own, rank.size() - 1);
    distributed::RidgeAccumulator sums(rank.context, rank, own, 2, options);
    RidgeAccumulator whole(rank.context, features, 2, options);
    for (Index first = 0; first < x.rows; first += 50) {
      const Array<double> part_x = x.slice(first, 50), part_y = y.slice(first, 50);
      if ((first / 50 + 1) % rank.size() == rank.rank()) sums.add({part_x.view(), part_y.view()});
      whole.add({part_x.view(), part_y.view()});
      EXPECT_THAT(sums.solve().readout.weights, Pointwise(DoubleNear(1e-9), whole.solve().readout.weights));
    }
  });
}

TEST_P(DistributedFits, StepsAgreeWithOneOnAllTheRows) {
  // It has enough parameters for ranks to halve the sum, and no biases, which must stay 0.
  const Mlp network = random_mlp({3, 70, 70, 2}, 2, {.activation = Activation::tanh, .biases = false});
  x = x.slice(0, 40), y = y.slice(0, 40), weights = weights.slice(0, 40);
  const Optimiser optimiser{.rate = 0.01, .schedule = {.steps = 5}, .method = Method::sgd};
  for (const auto& [precision, loss, tolerance] : {std::tuple(Precision::f64, Loss::upstream, 1e-12),
                                                   {Precision::f32, Loss::huber, 1e-6},
                                                   {Precision::bf16, Loss::squared, 1e-4}}) {
    DeviceMlp whole(context, network, optimiser);
    whole.set_precision(precision);
    const Objective objective{.loss = loss, .row_weights = weights.view()};
    const Gradient first = gradient(context, whole, x.view(), y.view(), objective);
    double losses[2] = {};
    for (double& each : losses) train(context, whole, x.view(), y.view(), x.rows, {&each, 1, 1}, objective);
    const std::vector<double> expected = flat(whole.download());
    on_ranks([&, precision = precision, loss = loss, tolerance = tolerance](Rank& rank) {
      Mlp given = rank.rank() == 0 ? network : Mlp();
      broadcast(rank, given);
      DeviceMlp copy(rank.context, given, optimiser);
      copy.set_precision(precision);
      const Array<double> own_x = rank.share(x, Deal::unevenly), own_y = rank.share(y, Deal::unevenly),
                          own_weights = rank.share(weights, Deal::unevenly);
      const Objective own{.loss = loss, .row_weights = own_weights.view()};
      EXPECT_NEAR(backward(rank.context, rank, copy, own_x.view(), own_y.view(), own), first.loss, tolerance);
      update(rank.context, copy);
      EXPECT_EQ(train_step(rank.context, rank, copy, InputView(), {}, {loss}), 0);
      EXPECT_NEAR(train_step(rank.context, rank, copy, own_x.view(), own_y.view(), own), losses[1],
                  100 * tolerance);
      EXPECT_THAT(flat(copy.download()), Pointwise(DoubleNear(tolerance), expected));
      expect_same_everywhere(rank, flat(copy.download()));
    });
  }
}

TEST_P(DistributedFits, EpochsTakeTheStepsOfOneProcess) {
  const Array<double> held_x = x.slice(0, 20), held_y = y.slice(0, 20);
  for (const bool shuffle : {true, false}) {
    const EpochOptions options{
        .epochs = 2, .batch = 64, .shuffle = shuffle, .validation = Validation{held_x.view(), held_y.view()}};
    const Checkpoint expected = train_epochs(context, start, x.view(), y.view(), options);
    on_ranks([&](Rank& rank) {
      const Array<double> own_x = rank.share(held_x, Deal::all_to_last),
                          own_y = rank.share(held_y, Deal::all_to_last);
      EpochOptions own = options;
      own.validation = {own_x.view(), own_y.view()};
      const Checkpoint done = train_epochs(rank.context, rank, start, rank.share(x, Deal::unevenly).view(),
                                           rank.share(y, Deal::unevenly).view(), own);
      EXPECT_EQ(done.status, Checkpoint::Status::finished);
      EXPECT_EQ(done.state.step, expected.state.step);
      EXPECT_THAT(done.losses, Pointwise(DoubleNear(1e-12), expected.losses));
      EXPECT_THAT(done.validation.losses, Pointwise(DoubleNear(1e-12), expected.validation.losses));
      EXPECT_THAT(flat(done.state.network), Pointwise(DoubleNear(1e-10), flat(expected.state.network)));
      EXPECT_THAT(flat(done.state.squares), Pointwise(DoubleNear(1e-10), flat(expected.state.squares)));
      expect_same_everywhere(rank, flat(done.state.network));
    });
  }
}

TEST_P(DistributedFits, LargeSparseClassesResumeWithTheSameBitsAfterOneRankCancels) {
  const Array<float> inputs = random.array(9000, 3, 0.6);
  Array<float> classes{inputs.rows, 1};
  for (Index i = 0; i < inputs.rows; ++i) classes(i, 0) = inputs(i, 0) > inputs(i, 1) ? 1 : 0;
  const auto run = [&](Rank* rank, const Checkpoint& from, const EpochOptions& options) {
    const Array<float> own = rank ? rank->share(inputs, Deal::evenly) : inputs;
    const reference::Csr csr(own);
    const CsrView<float> view{csr.values.data(), csr.indices.data(), csr.offsets.data(), own.rows, 3};
    if (!rank) return train_epochs(context, from, view, classes.view(), options);
    return train_epochs(rank->context, *rank, from, view, rank->share(classes, Deal::evenly).view(), options);
  };
  const EpochOptions options{.epochs = 2, .batch = 500, .objective = {Loss::cross_entropy}};
  const Checkpoint expected = run(nullptr, start, options);
  on_ranks([&](Rank& rank) {
    const Checkpoint unbroken = run(&rank, start, options);
    EXPECT_THAT(flat(unbroken.state.network), Pointwise(DoubleNear(1e-4), flat(expected.state.network)));
    EpochOptions cancelling = options;
    if (rank.is_last()) cancelling.progress = [](EpochProgress& progress) { progress.cancel = true; };
    const Checkpoint paused = run(&rank, start, cancelling);
    EXPECT_EQ(paused.rows_done, 4500);
    EXPECT_EQ(flat(run(&rank, paused, options).state.network), flat(unbroken.state.network));
  });
}

INSTANTIATE_TEST_SUITE_P(, DistributedFits, testing::ValuesIn(each_device()), target_name);

}  // namespace
}  // namespace fusefit::test
