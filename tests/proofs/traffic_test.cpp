#include "proofs/traffic.hpp"

namespace fusefit::test {
namespace {

using kernels::Mix;

class Traffic : public TrafficTest {
 protected:
  Placed<float> matrix(Index rows, Index columns) {
    return Placed<float>::input(backend, random.array(rows, columns));
  }

  static constexpr Index count = 512, dimension = 64, outputs = 8;

  PlacedRows points{backend, random.array(count, dimension), Layout::packed};
  PlacedRows others{backend, random.array(count, dimension), Layout::packed};
};

TEST_F(Traffic, SquaredDistances) {
  const auto distances = Placed<float>::output(backend, count, count);
  expect_within("squared distances, 512 x 512 x 64", {2.8, 1.05}, count * (2 * dimension + count), [&] {
    backend.squared_distances({points.rows(), others.rows(), distances.matrix()});
  });
}

TEST_F(Traffic, GaussianProduct) {
  const auto weights = matrix(outputs, count), values = matrix(count, outputs);
  expect_within("Gaussian product, 512 x 512 x 64", {11.7, 1.05}, 2 * count * (dimension + outputs), [&] {
    backend.gaussian_product({points.rows(), others.rows(), {}, weights.matrix(), values.matrix()});
  });
}

TEST_F(Traffic, PooledProduct) {
  // No two points share a row of the pool, so every row must be read.
  constexpr Index mixed = 64;
  std::vector<Mix> mixes;
  for (int row = 0; row < mixed * Mix::terms; row += Mix::terms) {
    mixes.push_back({{row, row + 1, row + 2, row + 3}, {0.25F, 0.25F, 0.25F, 0.25F}, 0});
  }
  const kernels::Buffer<Mix> placed_mixes(backend, mixes);
  const auto pool = matrix(mixed * Mix::terms, count), weights = matrix(outputs, count),
             values = matrix(mixed, outputs);
  expect_within(
      "pooled product, 64 x 512", {3.4, 1.05}, mixed * (Mix::terms * count + outputs) + outputs * count, [&] {
        backend.pooled_product({placed_mixes.data(), pool.matrix(), {}, weights.matrix(), values.matrix()});
      });
}

TEST_F(Traffic, GaussianFeatures) {
  const auto distances = matrix(dimension, count);
  const auto features = Placed<double>::output(backend, dimension, count);
  expect_within("Gaussian features, 64 x 512", {1.05, 1.05}, 3 * dimension * count, [&] {
    backend.gaussian_features({distances.matrix(), {}, features.matrix()});
  });
}

TEST_F(Traffic, FeatureDerivatives) {
  const auto doubles = [&](Index rows, Index columns) {
    return Placed<double>::input(backend, random.array<double>(rows, columns));
  };
  const auto weights = doubles(2, 128), biases = doubles(1, 128), x = doubles(64, 2),
             operators = doubles(64, 4), rows = doubles(64, 128);
  expect_within("feature derivatives, f64 64 x 2 to 128", {4.5, 1.05}, 2 * (3 * 128 + 64 * (6 + 128)), [&] {
    backend.feature_derivatives({{{.activation = Activation::tanh}, weights.matrix(), biases.data()},
                                 x.matrix(),
                                 operators.matrix(),
                                 rows.matrix()});
  });
}

// What cuSOLVER and its triangular solves move is not counted.
TEST_F(Traffic, AroundAFactorisation) {
  constexpr Index order = 64;
  const auto ones = [&](Index rows) {
    return Placed<double>::input(backend, {rows, order, std::vector<double>(rows * order, 1)});
  };
  const auto system = ones(order), other = ones(order), right = ones(1), solution = ones(1),
             diagonal = ones(1);
  const kernels::Buffer<int> failed(backend, 1);
  const double ridge = 1;
  expect_within("around a Cholesky factorisation, f64 64", {2.3, 1.25}, 2 * order * (order + 1), [&] {
    backend.cholesky({other.matrix(), ridge, failed.data()});
  });
  expect_within("around a ridge solve, f64 64", {6, 1.05}, 2 * order * (order + 4), [&] {
    backend.ridge_solve({1, order, 1, &ridge, system.data(), right.data(), solution.data(), diagonal.data()});
  });
}

}  // namespace
}  // namespace fusefit::test
