// The traffic of whole pair reductions: packing, the filtered scan and its rechecks.
#include "proofs/traffic.hpp"

namespace fusefit::test {
namespace {

class PairTraffic : public TrafficTest {
 protected:
  static constexpr Index count = 512, dimension = 64;

  MatrixView<const float> place(const Array<float>& points) {
    placed_.push_back(Placed<float>::input(backend, points));
    return {raw(placed_.back().data()), points.rows, points.columns, points.columns, 1, Memory::device};
  }
  MatrixView<const float> random_points(Index columns, Index rows = count) {
    return place(random.array(rows, columns));
  }

 private:
  std::vector<Placed<float>> placed_;
};

TEST_F(PairTraffic, Nearest) {
  const auto queries = random_points(dimension), points = random_points(dimension);
  expect_within("nearest, 512 x 512 x 64", {17, 1.05}, 2 * count * dimension,
                [&] { nearest(context, queries, points); });
}

TEST_F(PairTraffic, NearestOnWgmma) {
  const auto queries = random_points(dimension), points = random_points(dimension);
  Context forced({.device = "cuda", .variant = "wgmma"});
  expect_within("nearest on wgmma, 512 x 512 x 64", {15, 1.05}, 2 * count * dimension,
                [&] { nearest(forced, queries, points); });
}

// Few enough keys to rank by counting.
TEST_F(PairTraffic, SmallLipschitzRatio) {
  const auto points = random_points(16, 192), values = random_points(1, 192);
  expect_within("Lipschitz, 192 x 16", {41, 1.05}, 192 * 17,
                [&] { lipschitz_ratio(context, points, values); });
}

TEST_F(PairTraffic, LipschitzRatio) {
  const auto points = random_points(dimension), values = random_points(1);
  expect_within("Lipschitz, 512 x 64", {21, 1.05}, count * (dimension + 1),
                [&] { lipschitz_ratio(context, points, values); });
}

// Passes through shared memory follow the pairs that meet.
TEST_F(PairTraffic, HausdorffRoundsSpareMostPairs) {
  const auto a = random_points(16, 1152), b = random_points(16, 2048);
  const emulator::Traffic rounds =
      expect_within("directed Hausdorff, 1152 x 2048 x 16", {45, 1.05}, (a.rows + b.rows) * 16,
                    [&] { hausdorff(context, a, b, {.directed = true}); });
  const emulator::Traffic one_tile = emulator::count_traffic([&] {
    nearest(context, MatrixView<const float>{a.data, 128, 16, 16, 1, Memory::device}, b);
  });
  EXPECT_LT(rounds.bank_passes, 0.5 * 9 * one_tile.bank_passes);
}

TEST_F(PairTraffic, DiameterOfTwoClusters) {
  Array<float> points = random.array(256, 16);
  for (Index i = 0; i < points.rows; i += 2) points(i, 0) += 1e4;
  const auto x = place(points);
  expect_within("diameter, 256 x 16 in two clusters", {65, 1.05}, 256 * 16, [&] { diameter(context, x); });
}

// A trial is abandoned, and a second scan takes each cluster about its own centre.
TEST_F(PairTraffic, NearestInTwoClusters) {
  Array<float> points = random.array(256, 16);
  for (Index i = 0; i < points.rows; i += 2) points(i, 0) += 1e4;
  const auto x = place(points);
  expect_within("nearest, 256 x 16 in two clusters", {160, 1.05}, 256 * 16, [&] {
    nearest(context, x, x, {1, Skip::same_index});
  });
}

TEST_F(PairTraffic, SparseNearest) {
  const reference::Csr csr(random.array(256, 400, 0.02));
  const CsrView<float> x{csr.values.data(), csr.indices.data(), csr.offsets.data(), 256, 400};
  expect_within("nearest, CSR 256 x 256 x 400", {200, 1.3}, 2 * std::ssize(csr.values) + 2 * 256, [&] {
    nearest(context, x, x, {1, Skip::same_index});
  });
}

TEST_F(PairTraffic, DistanceMatrix) {
  const auto points = Placed<double>::input(backend, random.array<double>(128, 32));
  const auto out = Placed<double>::output(backend, 128, 128);
  const kernels::RowsOf<double> rows{points.data(), 128, 32};
  const Index whole[] = {0, 128};
  expect_within("distance matrix, f64 128 x 128 x 32", {1.7, 1.05}, 2 * 128 * (32 + 128), [&] {
    backend.distance_matrix({rows, rows, {whole, whole}, 1, out.matrix()});
  });
}

}  // namespace
}  // namespace fusefit::test
