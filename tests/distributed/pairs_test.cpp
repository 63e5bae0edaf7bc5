// Pair reductions across ranks have the bits and the indices of one process's.
#include "distributed/ranks.hpp"
#include "support/pair_checks.hpp"

namespace fusefit::test {
namespace {

void expect_same(const ExtremePair& actual, const ExtremePair& expected) {
  EXPECT_EQ(std::tuple(actual.value, actual.first, actual.second),
            std::tuple(expected.value, expected.first, expected.second));
}

/// In the device's memory, laid out awkwardly; or no view at all, where there are no rows.
class Share {
 public:
  Share(Context& context, const Array<double>& points, bool sparse)
      : placed_(context.backend(), points, sparse ? Form{Layout::sparse} : Form{Layout::odd, Element::f64}) {}

  operator Points() const { return placed_.numbers.rows > 0 ? placed_.view : InputView(); }

 private:
  DevicePoints placed_;
};

class DistributedPairs : public OnRanks {
 protected:
  /// Every reduction of `a` against `b`, and of `b` with its values `y`.
  void check(const Array<double>& a, const Array<double>& b, const Array<double>& y, Deal deal_a, Deal deal_b,
             bool sparse = false, double noise = 0) {
    const Share all_a(context, a, sparse), all_b(context, b, sparse);
    const NearestOptions searches[] = {{}, {3, Skip::same_index}, {2, Skip::identical}};
    const HausdorffOptions distances[] = {{}, {.directed = true}, {.percentile = 77}};
    const SlopeOptions slopes{noise > 0 ? 0.5 : 1, noise};
    std::vector<Neighbours> neighbours;
    for (const NearestOptions& search : searches)
      neighbours.push_back(nearest(context, all_a, all_b, search));
    std::vector<ExtremePair> extremes;
    for (const HausdorffOptions& each : distances) extremes.push_back(hausdorff(context, all_a, all_b, each));
    const ExtremePair widest = diameter(context, all_b),
                      steepest = lipschitz_ratio(context, all_b, y.view(), slopes);
    const PointSlopes each_slope = point_slopes(context, all_b, y.view(), slopes);
    const double scales[] = {widest.value / 2, 0, widest.value / 5};
    const std::vector<double> moduli = modulus_of_continuity(context, all_b, y.view(), scales);
    const Envelopes bounds = envelopes(context, all_a, all_b, y.view(), 2, slopes);

    on_ranks([&](Rank& rank) {
      Context& own = rank.context;
      const Share own_a(own, rank.share(a, deal_a), sparse), own_b(own, rank.share(b, deal_b), sparse);
      const Array<double> own_y = rank.share(y, deal_b);
      for (int k = 0; k < 3; ++k) {
        const Neighbours found = nearest(own, rank, own_a, own_b, searches[k]);
        EXPECT_EQ(found.indices, rank.share(neighbours[k].indices, deal_a, searches[k].count)) << k;
        EXPECT_EQ(found.distances, rank.share(neighbours[k].distances, deal_a, searches[k].count)) << k;
        expect_same(hausdorff(own, rank, own_a, own_b, distances[k]), extremes[k]);
      }
      expect_same(diameter(own, rank, own_b), widest);
      expect_same(lipschitz_ratio(own, rank, own_b, own_y.view(), slopes), steepest);
      const PointSlopes own_slopes = point_slopes(own, rank, own_b, own_y.view(), slopes);
      EXPECT_EQ(own_slopes.slopes, rank.share(each_slope.slopes, deal_b));
      EXPECT_EQ(own_slopes.partners, rank.share(each_slope.partners, deal_b));
      EXPECT_EQ(modulus_of_continuity(own, rank, own_b, own_y.view(), scales), moduli);
      const Envelopes own_bounds = envelopes(own, rank, own_a, own_b, own_y.view(), 2, slopes);
      EXPECT_EQ(own_bounds.lower, rank.share(bounds.lower, deal_a, y.columns));
      EXPECT_EQ(own_bounds.upper, rank.share(bounds.upper, deal_a, y.columns));
    });
  }

  Array<double> draw(Index rows, Index columns, double density = 1) {
    return random.array(rows, columns, density);
  }
  Array<double> lattice(Index rows, Index columns, int reach) {
    Array<double> points = draw(rows, columns);
    for (double& value : points.values) value = std::round(value * reach);
    return points;
  }
};

TEST_P(DistributedPairs, AgreeWithOneProcess) {
  check(draw(31, 5), draw(44, 5), draw(44, 2), Deal::unevenly, Deal::evenly);
  check(lattice(20, 2, 2), lattice(16, 2, 2), lattice(16, 1, 1), Deal::evenly, Deal::evenly);
}

TEST_P(DistributedPairs, AgreeOnSparsePoints) {
  check(draw(25, 30, 0.1), draw(20, 30, 0.1), draw(20, 1), Deal::evenly, Deal::unevenly, true, 0.1);
}

TEST_P(DistributedPairs, LargeMessagesCarryAWholeSet) {
  most_bytes = 1 << 20;
  for (const bool sparse : {false, true}) {
    check(draw(40, 9, 0.3), draw(25, 9, 0.3), draw(25, 2), Deal::evenly, Deal::unevenly, sparse);
    check(draw(25, 9, 0.3), draw(40, 9, 0.3), draw(40, 1), Deal::unevenly, Deal::evenly, sparse);
  }
}

TEST_P(DistributedPairs, LargeSetsAgreeWhoeverHoldsThem) {
  most_bytes = 30000;
  const Array<double> a = draw(700, 12), b = draw(1500, 12), y = draw(1500, 1);
  check(a, b, y, Deal::all_to_last, Deal::evenly);
  check(a, b, y, Deal::evenly, Deal::all_to_last, false, 0.1);
  check(b, b, y, Deal::evenly, Deal::unevenly);
}

TEST_P(DistributedPairs, LargeNumbersOfTiesGoToTheLowestIndex) {
  for (const Deal deal : {Deal::evenly, Deal::unevenly}) {
    check(lattice(150, 3, 3), lattice(90, 3, 2), lattice(90, 1, 1), Deal::evenly, deal);
    const Array<double> line = lattice(200, 1, 1000);
    check(line, line, line, deal, Deal::evenly);
  }
}

TEST_P(DistributedPairs, LargeAndSmallNumbersGetTheUnitsOfAllRanks) {
  for (const double scale : {1e-300, 1e290}) {
    Array<double> a = draw(20, 2), b = draw(30, 2), y = draw(30, 1);
    for (Array<double>* array : {&a, &b, &y}) {
      for (double& value : array->values) value *= scale;
    }
    b(29, 0) *= 1e9;
    y(0, 0) *= 1e9;
    check(a, b, y, Deal::evenly, Deal::evenly);
  }
}

TEST_P(DistributedPairs, LargeGroupsOfRanksMayShareFewOrEqualPoints) {
  check(draw(1, 2), draw(1, 2), draw(1, 1), Deal::evenly, Deal::evenly);
  check(draw(2, 2), draw(2, 2), draw(2, 1), Deal::unevenly, Deal::evenly);
  Array<double> same{9, 2};
  check(same, same, {9, 1}, Deal::evenly, Deal::evenly);
  same(7, 1) = 1;
  check(same, same, {9, 1}, Deal::evenly, Deal::unevenly);
}

// Where all pairs tie, all are rechecked, which counts the work.
TEST(DistributedWork, DividesAmongTheRanks) {
  constexpr Index count = 2000;
  Array<double> line{count, 1};
  for (Index i = 0; i < count; ++i) line(i, 0) = static_cast<double>(i * 7 % count);
  const Array<double> far{count, 1, std::vector<double>(count, -1)};
  run_ranks(3, [&](Communicator& world) {
    Rank rank(world, {.device = "cpu", .threads = 1}, 30000);
    auto check_work = [&, before = Index{0}](double pairs) mutable {
      const Index done = pairs_rechecked(rank.context) - std::exchange(before, pairs_rechecked(rank.context));
      EXPECT_NEAR(static_cast<double>(done) * rank.size() / pairs, 1, 0.2);
    };
    const Array<double> own = rank.share(line, Deal::evenly);
    lipschitz_ratio(rank.context, rank, own.view(), own.view());
    check_work(count * count / 2.0);
    nearest(rank.context, rank, rank.share(line, Deal::all_to_last).view(),
            rank.share(far, Deal::evenly).view());
    check_work(count * count);
    nearest(rank.context, rank, own.view(), rank.share(far, Deal::all_to_last).view());
    check_work(count * count);
  });
}

INSTANTIATE_TEST_SUITE_P(, DistributedPairs, testing::ValuesIn(each_device()), target_name);

}  // namespace
}  // namespace fusefit::test
