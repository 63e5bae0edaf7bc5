// What only a GPU does in a pair reduction.
#include "host/refusal.hpp"
#include "support/pair_checks.hpp"

namespace fusefit::test {
namespace {

class GpuPairs : public PairChecks {
 protected:
  bool ran(std::string_view kernel) const { return std::ranges::count(context.kernels_used(), kernel) > 0; }
  bool took_rounds() const { return ran("pairs/rounds"); }
  bool on_emulator() const { return context.device().description.ends_with(", 3 multiprocessors"); }

  /// Against the farthest of the nearest neighbours, which take no rounds, and that row against f64.
  void check_directed(const Numbers& from, const Numbers& to, Form form = {}) {
    const DevicePoints a(backend, from, form), b(backend, to, form);
    const Neighbours all = nearest(context, a.view, b.view);
    const Index row = std::ranges::max_element(all.distances) - all.distances.begin();
    const Neighbours right = reference::nearest(reference::all_squares(a.numbers.slice(row, 1), b.numbers));
    EXPECT_TRUE(same(hausdorff(context, a.view, b.view, {.directed = true}),
                     {right.distances[0], row, right.indices[0]}));
  }

  /// Checks one row in `every` against f64.
  void check_nearest(const Numbers& from, const Numbers& to, const NearestOptions& options, Index every) {
    SCOPED_TRACE(testing::Message() << from.rows << " against " << to.rows << " x " << to.columns);
    const DevicePoints a(backend, from, {}), b(backend, to, {});
    const Neighbours all = nearest(context, a.view, b.view, options);
    for (Index row = from.rows - 1; row >= 0 && !HasFailure(); row -= every) {
      const auto own = [&](const auto& list) {
        return std::vector(list.begin() + row * options.count, list.begin() + (row + 1) * options.count);
      };
      EXPECT_TRUE(
          same(Neighbours{own(all.indices), own(all.distances)},
               reference::nearest(reference::all_squares(a.numbers.slice(row, 1), b.numbers), options)))
          << "row " << row;
    }
  }
};

// Every length of a slab has products of its own, and longer rows take several slabs.
TEST_P(GpuPairs, EveryNumberOfSteps) {
  for (const Index columns : {16, 17, 40, 64, 70, 81, 100, 128, 270}) {
    check_nearest(uniform(columns < 128 ? 20 : 140, columns), uniform(130, columns), {}, 1);
  }
  EXPECT_TRUE(ran(GetParam().variant == "wgmma" ? "pairs/wgmma" : "pairs/f16"));
}

// Blocks take several tasks, and stages come round again. Sorted points crowd the queues.
TEST_P(GpuPairs, LongWalks) {
  Numbers line{1700, 1};
  std::iota(line.values.begin(), line.values.end(), 0);
  check_nearest(mapped(uniform(900, 1), [](double x) { return 900 * x + 850; }), line, {2}, 1);
  const DevicePoints x(backend, uniform(1100, 3), {});
  const Numbers y = uniform(1100, 1), runs = reference::all_squares(x.numbers, x.numbers);
  EXPECT_TRUE(same(point_slopes(context, x.view, y.view()), reference::point_slopes(reference::squared_slopes(
                                                                runs, reference::all_squares(y, y), {}))));
}

// On the emulator the first set takes two windows, and the others have no tile in the first launch.
TEST_P(GpuPairs, SetsOfUnequalWindows) {
  const std::vector<Index> rows = {0, 9, 10, 11, 12, 13, 14},
                           points = {0, 8400, 8401, 8402, 8403, 8404, 8410};
  const DevicePoints a(backend, uniform(14, 50), {}), b(backend, uniform(8410, 50), {});
  const Neighbours found = nearest(context, PointSets{a.view, rows}, PointSets{b.view, points});
  for (Index row = 0; row < 14; ++row) {
    const Index set = std::max<Index>(row - 8, 0);
    const Numbers own = b.numbers.slice(points[set], points[set + 1] - points[set]);
    EXPECT_TRUE(same(Neighbours{{found.indices[row]}, {found.distances[row]}},
                     reference::nearest(reference::all_squares(a.numbers.slice(row, 1), own))));
  }
}

// On a real card these take several windows of points, and several waves of tasks.
TEST_P(GpuPairs, LargeWindows) {
  check_nearest(uniform(70'000, 128), uniform(150'000, 128), {}, 2111);
  check_nearest(uniform(20'000, 300), uniform(60'000, 300), {3}, 701);
  check_nearest(uniform(70'000, 3), uniform(1'000'000, 3), {10}, 2111);

  // One pair is far steeper than the rest.
  Numbers points = uniform(150'000, 128), y = uniform(150'000, 1);
  for (Index k = 0; k < points.columns; ++k) points(149'001, k) = points(77, k) + (k == 5 ? 0.5 : 0);
  y(77, 0) = -0.3, y(149'001, 0) = 0.2;
  const DevicePoints x(backend, points, {});
  EXPECT_TRUE(same(lipschitz_ratio(context, x.view, y.view()),
                   {0.5 / (x.numbers(149'001, 5) - x.numbers(77, 5)), 77, 149'001}));
}

// Dense f32 is checked within the scan, by a trial for one set and ahead of the scan for a batch.
TEST_P(GpuPairs, NumbersThatAreNotFiniteAreNamed) {
  const Index halves[] = {0, 70, 140};
  for (const double wrong : {std::nan(""), HUGE_VAL}) {
    Numbers spoilt = uniform(140, 6);
    spoilt(133, 5) = wrong;
    const DevicePoints good(backend, uniform(140, 6), {}), bad(backend, spoilt, {});
    const std::pair<std::function<void()>, std::string> refusals[] = {
        {[&] { nearest(context, bad.view, good.view); }, "queries"},
        {[&] { hausdorff(context, good.view, bad.view); }, "b"},
        {[&] {
           nearest(context, Array<float>{0, 6}.view(), bad.view);
         },
         "points"},
        {[&] { diameter(context, PointSets(bad.view, halves)); }, "x"},
        {[&] { lipschitz_ratio(context, good.view, bad.view.values); }, "y"},
        {[&] { envelopes(context, good.view, good.view, bad.view.values, 1); }, "y"},
        {[&] { modulus_of_continuity(context, bad.view, good.view.values, {}); }, "x"}};
    for (const auto& [call, name] : refusals)
      EXPECT_THAT(call, is_refused((name + ": row 133, column 5").c_str()));
  }
}

// These sizes take rounds on the emulator's three multiprocessors, and the large ones on a real card.
TEST_P(GpuPairs, HausdorffRoundsKeepTheFarthestRow) {
  const DevicePoints a(backend, uniform(1100, 2), {}), b(backend, uniform(2050, 2), {});
  EXPECT_TRUE(same(hausdorff(context, a.view, b.view),
                   reference::hausdorff(reference::all_squares(a.numbers, b.numbers), false)));
  EXPECT_EQ(took_rounds(), on_emulator());
}

TEST_P(GpuPairs, HausdorffRoundsKeepTheFirstOfTiesInEachSet) {
  const DevicePoints a(backend, lattice(2400, 2, 40), {}), b(backend, lattice(2100, 2, 39), {});
  const Index rows[] = {0, 2300, 2300 + 100}, points[] = {0, 2000, 2000 + 100};
  const std::vector<ExtremePair> found =
      hausdorff(context, PointSets{a.view, rows}, PointSets{b.view, points}, {.directed = true});
  for (int set = 0; set < 2; ++set) {
    const Numbers squares =
        reference::all_squares(a.numbers.slice(rows[set], rows[set + 1] - rows[set]),
                               b.numbers.slice(points[set], points[set + 1] - points[set]));
    EXPECT_TRUE(same(found[set], reference::hausdorff(squares, true))) << "set " << set;
  }
  EXPECT_EQ(took_rounds(), on_emulator());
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

std::vector<Target> gpu_pair_targets() {
  std::vector<Target> all = pair_targets();
  std::erase_if(all, [](const Target& target) { return target.device == "cpu"; });
  return all;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuPairs);
INSTANTIATE_TEST_SUITE_P(, GpuPairs, testing::ValuesIn(gpu_pair_targets()), target_name);

}  // namespace
}  // namespace fusefit::test
