// What only a GPU does in a pair reduction.
#include "host/refusal.hpp"
#include "support/gpus.hpp"
#include "support/pair_checks.hpp"

namespace fusefit::test {
namespace {

class GpuPairs : public PairChecks {
 protected:
  bool took_rounds() const { return std::ranges::count(context.kernels_used(), "pairs/rounds") > 0; }

  /// Against the farthest of the nearest neighbours, which take no rounds.
  void check_directed(const PointSets& a, const PointSets& b) {
    const std::vector<ExtremePair> found = hausdorff(context, a, b, {.directed = true});
    const Neighbours all = nearest(context, a, b);
    for (std::size_t set = 0; set < found.size(); ++set) {
      const auto first = all.distances.begin() + a.offsets[set];
      const auto farthest = std::max_element(first, all.distances.begin() + a.offsets[set + 1]);
      EXPECT_TRUE(
          same(found[set], {*farthest, farthest - first, all.indices[farthest - all.distances.begin()]}));
    }
  }

  void check_directed(const Numbers& from, const Numbers& to, Form form = {}) {
    const DevicePoints a(backend, from, form), b(backend, to, form);
    const Index rows[] = {0, from.rows}, points[] = {0, to.rows};
    check_directed({a.view, rows}, {b.view, points});
  }
};

// These sizes take rounds on the emulator's three multiprocessors, and the large ones on a real card.
TEST_P(GpuPairs, HausdorffRoundsKeepTheFarthestRow) {
  const DevicePoints a(backend, uniform(1100, 2), {}), b(backend, uniform(2050, 2), {});
  EXPECT_TRUE(same(hausdorff(context, a.view, b.view),
                   reference::hausdorff(reference::all_squares(a.numbers, b.numbers), false)));
  EXPECT_EQ(took_rounds(), context.device().description.ends_with(", 3 multiprocessors"));
}

TEST_P(GpuPairs, HausdorffRoundsKeepTheFirstOfTiesInEachSet) {
  const DevicePoints a(backend, lattice(2400, 2, 40), {}), b(backend, lattice(2100, 2, 39), {});
  const Index rows[] = {0, 2300, 2300 + 100}, points[] = {0, 2000, 2000 + 100};
  check_directed({a.view, rows}, {b.view, points});
}

TEST_P(GpuPairs, LargeHausdorffRounds) {
  check_directed(uniform(90'000, 2), uniform(80'000, 2));
  check_directed(uniform(90'000, 40), uniform(80'000, 40), {Layout::odd, Element::f64});
  check_directed(lattice(90'000, 3, 30), lattice(80'000, 3, 29));
  check_directed(clusters(90'000, 8, 1e-3), clusters(80'000, 8, 1e-3));
  check_directed(uniform(90'000, 60, 0.1), uniform(80'000, 60, 0.1), {Layout::sparse});
  EXPECT_TRUE(took_rounds());
}

TEST_P(GpuPairs, AnOutlierCostsOnlyItsOwnPairs) {
  Numbers points = uniform(200, 20);
  points(101, 4) = 1e30;
  points(103, 7) = -1e12;
  const DevicePoints x(backend, points, {});
  const Numbers squares = reference::all_squares(x.numbers, x.numbers);
  const NearestOptions others{1, Skip::same_index};
  EXPECT_TRUE(same(nearest(context, x.view, x.view, others), reference::nearest(squares, others)));
  EXPECT_LT(pairs_rechecked(context), 200 * 200 / 20);
  check_within(points, uniform(200, 1), {});
}

TEST_P(GpuPairs, CsrInDeviceMemoryIsChecked) {
  const kernels::Buffer<float> values(backend, std::vector<float>(4, 1));
  const kernels::Buffer<Index> offsets(backend, std::vector<Index>{0, 2, 4});
  for (const std::vector<std::int32_t>& wrong :
       {std::vector{0, 1, 3, 2}, {0, 1, 2, 2}, {0, 1, 2, 5}, {0, 1, -1, 2}}) {
    const kernels::Buffer<std::int32_t> indices(backend, wrong);
    const CsrView<float> x{raw(values.data()), raw(indices.data()), raw(offsets.data()), 2, 5,
                           Memory::device};
    EXPECT_THAT([&] { diameter(context, x); }, is_refused("x: the indices of row 1 do not rise"));
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuPairs);
INSTANTIATE_TEST_SUITE_P(, GpuPairs, testing::ValuesIn(gpus()), target_name);

}  // namespace
}  // namespace fusefit::test
