#include "host/refusal.hpp"
#include "support/pair_checks.hpp"

namespace fusefit::test {
namespace {

using enum Layout;
using testing::ElementsAre;
using testing::FieldsAre;

constexpr Element f64 = Element::f64;

Numbers column(const std::vector<double>& values) { return {std::ssize(values), 1, values}; }

class Pairs : public PairChecks {
 protected:
  /// A set of one of the kinds that defeat a filter, at a random offset and scale.
  Numbers awkward_set(Index rows, Index columns, Element element) {
    const Index kind = random.below(5);
    Numbers points =
        kind == 0   ? clusters(rows, columns, std::pow(10, random.uniform(-7, -1)), 1, 2 + random.below(20))
        : kind == 1 ? lattice(rows, columns, random.uniform(0.6, 4))
                    : uniform(rows, columns, kind == 2 ? 0.3 : 1);
    for (Index i = 0; kind == 3 && i < rows; ++i) {
      const double length = std::pow(10, random.uniform(-3, 3));
      points.set_row(i, mapped(points.slice(i, 1), [=](double x) { return x * length; }).values);
    }
    for (Index copy = random.below(3) * rows / 20; copy > 0; --copy) {
      points.set_row(random.below(rows), points.slice(random.below(rows), 1).values);
    }
    const double offset = random.below(2) == 0 ? 0 : element == f64 ? 1e9 : 1e3;
    const double scale = std::ldexp(1, static_cast<int>(random.below(160)) - 80);
    return mapped(points, [=](double x) { return (x + offset) * scale; });
  }

  void check_awkward_sets(int trials, Index most_rows, Index most_columns) {
    for (int trial = 0; trial < trials && !HasFailure(); ++trial) {
      SCOPED_TRACE(trial);
      const Form form{trial % 4 == 3 ? sparse : odd, trial % 3 == 0 ? f64 : Element::f32};
      const Index rows = 3 + random.below(most_rows), half = rows / 2;
      const Numbers points =
          awkward_set(rows, 1 + random.below(1 + random.below(most_columns)), form.element);
      check_between(points.slice(0, half), points.slice(half, rows - half), form, {1 + trial % 5});
      const Index outputs = 1 + random.below(2) * random.below(4);
      check_within(points, trial % 2 == 0 ? uniform(rows, outputs) : lattice(rows, outputs, 1), form);
    }
  }

  void check_batch(const std::vector<Index>& row_sets, const std::vector<Index>& point_sets, Form form) {
    const double density = form.layout == sparse ? 0.4 : 1;
    const DevicePoints a(backend, uniform(row_sets.back(), 19, density), form);
    const DevicePoints b(backend, uniform(point_sets.back(), 19, density), form);
    const Numbers y = uniform(point_sets.back(), 2);
    const PointSets from{a.view, row_sets}, to{b.view, point_sets};
    const double scales[] = {2.5, 1.5};
    const Neighbours neighbours = nearest(context, from, to, {2, Skip::same_index});
    const auto distances = hausdorff(context, from, to), widths = diameter(context, to);
    const auto constants = lipschitz_ratio(context, to, y.view());
    const PointSlopes slopes = point_slopes(context, to, y.view());
    const std::vector<double> moduli = modulus_of_continuity(context, to, y.view(), scales);
    const Envelopes bounds = envelopes(context, from, to, y.view(), 0.5);
    for (std::size_t set = 0; set + 1 < row_sets.size(); ++set) {
      SCOPED_TRACE(set);
      const auto of = [&](const Numbers& all, const std::vector<Index>& sets) {
        return all.slice(sets[set], sets[set + 1] - sets[set]);
      };
      const auto part = [&](const auto& all, const std::vector<Index>& sets, Index width) {
        return std::vector(all.begin() + sets[set] * width, all.begin() + sets[set + 1] * width);
      };
      const Numbers points = of(b.numbers, point_sets), values = of(y, point_sets);
      const Numbers squares = reference::all_squares(of(a.numbers, row_sets), points);
      const Numbers runs = reference::all_squares(points, points),
                    rises = reference::all_squares(values, values);
      const Numbers ratios = reference::squared_slopes(runs, rises, {});
      EXPECT_TRUE(
          same(Neighbours{part(neighbours.indices, row_sets, 2), part(neighbours.distances, row_sets, 2)},
               reference::nearest(squares, {2, Skip::same_index})));
      EXPECT_TRUE(same(distances[set], reference::hausdorff(squares, false)));
      EXPECT_TRUE(same(widths[set], reference::largest_above_diagonal(runs)));
      EXPECT_TRUE(same(constants[set], reference::largest_above_diagonal(ratios)));
      EXPECT_TRUE(same(PointSlopes{part(slopes.slopes, point_sets, 1), part(slopes.partners, point_sets, 1)},
                       reference::point_slopes(ratios)));
      EXPECT_TRUE(same(std::span(moduli).subspan(2 * set, 2), reference::modulus(runs, rises, scales)));
      EXPECT_TRUE(
          same(part(bounds.upper, row_sets, 2), reference::envelopes(squares, values, 0.5, {}).upper, 1e-13));
    }
  }

  /// The share of all pairs that `reduce` recomputed.
  double share_rechecked(Index pairs, const std::function<void()>& reduce) {
    const Index before = pairs_rechecked(context);
    reduce();
    return static_cast<double>(pairs_rechecked(context) - before) / static_cast<double>(pairs);
  }

  void check_same_bits(const Numbers& points, Form form) {
    const Numbers y = uniform(points.rows, 3);
    const auto run = [&](int threads) {
      ContextOptions threaded = options();
      threaded.threads = threads;
      Context own(threaded);
      const DevicePoints x(own.backend(), points, form);
      const Neighbours found = nearest(own, x.view, x.view, {5, Skip::identical});
      const ExtremePair steepest = lipschitz_ratio(own, x.view, y.view());
      return std::tuple(found.indices, found.distances, steepest.value, steepest.first, steepest.second,
                        modulus_of_continuity(own, x.view, y.view(), std::span(found.distances).first(5)));
    };
    const auto first = run(1);
    for (const int threads : {3, 8}) EXPECT_TRUE(run(threads) == first) << threads << " threads";
  }
};

TEST_P(Pairs, RaggedShapes) {
  check_all(uniform(131, 3), {odd});
  check_all(uniform(35, 150), {padded, f64});
  check_between(uniform(3, 5), uniform(700, 5), {odd}, {4});
  check_between(uniform(200, 1), uniform(3, 1), {packed, f64}, {2});
  check_within(uniform(40, 6), uniform(40, 9), {});
}

TEST_P(Pairs, SparsePoints) {
  check_all(uniform(140, 700, 0.02), {sparse});
  check_all(uniform(50, 30, 0.04), {sparse, f64});  // a third of the rows are empty
  check_all(clusters(30, 300, 1e-5, 0.1), {sparse});
  check_all({5, 4}, {sparse});
}

TEST_P(Pairs, TightClusters) {
  const Numbers points = clusters(260, 5, 1e-5, 1, 2);
  check_between(clusters(9, 5, 1e-5), points, {});
  check_within(points, uniform(points.rows, 1), {});
}

TEST_P(Pairs, AwkwardSets) { check_awkward_sets(8, 50, 120); }

TEST_P(Pairs, RaggedBatches) {
  check_batch({0, 1, 40, 43}, {0, 30, 31, 165}, {odd});
  check_batch({0, 20, 21}, {0, 2, 35}, {sparse, f64});
}

TEST_P(Pairs, EveryCountAndSkip) {
  const Numbers points = lattice(45, 3, 1.4), squares = reference::all_squares(points, points);
  for (const Skip skip : {Skip::none, Skip::same_index, Skip::identical}) {
    for (const int count : {1, 9, 50}) {
      EXPECT_TRUE(same(nearest(context, points.view(), points.view(), {count, skip}),
                       reference::nearest(squares, {count, skip})));
    }
  }
}

TEST_P(Pairs, OrderAndNoise) {
  const Numbers points = uniform(60, 4), queries = uniform(9, 4), y = uniform(60, 2);
  for (const SlopeOptions options : {SlopeOptions{0.5, 0}, {0.03, 0.4}, {1, 9}}) {
    check_within(points, y, {packed, f64}, options);
    const Envelopes got = envelopes(context, queries.view(), points.view(), y.view(), 1.5, options);
    const Envelopes right = reference::envelopes(reference::all_squares(queries, points), y, 1.5, options);
    EXPECT_TRUE(same(got.lower, right.lower, 1e-13));
    EXPECT_TRUE(same(got.upper, right.upper, 1e-13));
  }
  EXPECT_THAT(lipschitz_ratio(context, column({0, 4}).view(), column({0, 7}).view(), {0.5, 0.5}),
              FieldsAre(3, 0, 1));
  EXPECT_THAT(envelopes(context, column({1}).view(), column({0, 4}).view(), column({2, 7}).view(), 0),
              FieldsAre(ElementsAre(7), ElementsAre(2)));
}

TEST_P(Pairs, HausdorffDirectionsAndPercentiles) {
  const Numbers a = column({0, 1, 2}), b = column({1, 7, -5, 2, 4});
  EXPECT_THAT(hausdorff(context, a.view(), b.view()), FieldsAre(5, 0, 2));
  EXPECT_THAT(hausdorff(context, b.view(), a.view()), FieldsAre(5, 1, 2));
  EXPECT_THAT(hausdorff(context, a.view(), b.view(), {.directed = true}), FieldsAre(1, 0, 0));
  // From b the distances are 0, 0, 2, 5, 5.
  EXPECT_THAT(hausdorff(context, a.view(), b.view(), {.percentile = 50}), FieldsAre(2, 2, 4));
  EXPECT_THAT(hausdorff(context, b.view(), a.view(), {true, 62.5}), FieldsAre(3.5, 1, 2));
  EXPECT_THAT(hausdorff(context, b.view(), a.view(), {true, 0}), FieldsAre(0, 0, 1));
}

TEST_P(Pairs, DistanceMatrices) {
  const std::vector<Index> row_sets = {0, 67, 67, 70}, point_sets = {0, 3, 5, 75};
  for (const Form form : {Form{odd}, Form{sparse, f64}}) {
    const DevicePoints a(backend, uniform(70, 21, 0.5), form), b(backend, uniform(75, 21, 0.5), form);
    const Numbers right =
        mapped(reference::all_squares(a.numbers, b.numbers), [](double x) { return std::sqrt(x); });
    const auto out = Placed<double>::output(backend, 70, 75, odd);
    distance_matrix(context, a.view, b.view,
                    MatrixView{raw(out.data()), 70, 75, out.matrix().stride, 1, Memory::device});
    EXPECT_TRUE(same(out.read().values, right.values));

    Array<float> batch{70, 70};
    distance_matrix(context, {a.view, row_sets}, {b.view, point_sets}, {batch.values.data(), 70, 70});
    for (Index at = 0; at < 70 * 70; ++at) {
      const Index i = at / 70, j = at % 70;
      ASSERT_FLOAT_EQ(batch(i, j), i >= 67 ? right(i, 5 + j)
                                   : j < 3 ? right(i, j)
                                           : HUGE_VAL)
          << i << ", " << j;
    }
  }
}

TEST_P(Pairs, PointsAreAtExactlyZeroFromThemselves) {
  const Array<float> points = random.array(26, 64);
  Numbers matrix{26, 26};
  distance_matrix(context, points.view(), points.view(), {matrix.values.data(), 26, 26});
  for (Index i = 0; i < 26; ++i) EXPECT_EQ(matrix(i, i), 0);
  EXPECT_THAT(nearest(context, points.view(), points.view()).distances, testing::Each(0));
}

TEST_P(Pairs, DistancesThatTheProductFormLoses) {
  constexpr Element f32 = Element::f32;
  const std::tuple<double, double, Element> cases[] = {
      {4096, 4097, f32}, {1e8, 1e8 + 1, f64},  {1, 1 + 0x1p-12, f32}, {2e19F, 0, f32},
      {1e-23F, 0, f32},  {1e300, -1e299, f64}, {1e-300, 0, f64}};
  for (const auto& [first, second, element] : cases) {
    for (const auto& [copies, layout] : {std::pair{1, packed}, {26, packed}, {26, sparse}}) {
      const DevicePoints a(backend, column(std::vector(copies, first)), {layout, element});
      const DevicePoints b(backend, column(std::vector(copies, second)), {layout, element});
      const Neighbours found = nearest(context, a.view, b.view);
      EXPECT_EQ(std::pair(found.distances.back(), found.indices.back()),
                std::pair(std::abs(first - second), Index{0}));
      Numbers matrix{copies, copies};
      distance_matrix(context, a.view, b.view, {matrix.values.data(), copies, copies});
      EXPECT_EQ(matrix.values.back(), std::abs(first - second));
    }
  }
  EXPECT_THAT(nearest(context, column({1e9 + 3}).view(), column({1e9, 1e9 + 1, 1e9 + 3}).view()).indices,
              ElementsAre(2));
}

TEST_P(Pairs, ShiftsAndPowersOfTwoChangeNothing) {
  const Numbers points = lattice(40, 5, 9), y = lattice(40, 1, 50);
  const ExtremePair plain = lipschitz_ratio(context, points.view(), y.view());
  const DevicePoints shifted(backend, mapped(points, [](double x) { return x + 1000; }), {});
  EXPECT_THAT(lipschitz_ratio(context, shifted.view, y.view()),
              FieldsAre(plain.value, plain.first, plain.second));

  const double scales[] = {6};
  const double modulus = modulus_of_continuity(context, points.view(), y.view(), scales)[0];
  const double upper = envelopes(context, points.view(), points.view(), y.view(), 2, {0.5, 1}).upper[7];
  for (const auto& [run, rise] : {std::pair{0x1p900, 0x1p700}, {0x1p-1000, 0x1p-600}}) {
    const Numbers x = mapped(points, [&](double value) { return value * run; });
    const Numbers values = mapped(y, [&](double value) { return value * rise; });
    const double scaled[] = {6 * run};
    EXPECT_TRUE(same(lipschitz_ratio(context, x.view(), values.view()),
                     {plain.value * rise / run, plain.first, plain.second}));
    EXPECT_THAT(modulus_of_continuity(context, x.view(), values.view(), scaled), ElementsAre(modulus * rise));
    EXPECT_NEAR(envelopes(context, x.view(), x.view(), values.view(), 2 * rise / std::sqrt(run), {0.5, rise})
                        .upper[7] /
                    rise,
                upper, 1e-12);
  }
}

TEST_P(Pairs, ExtremeScalesOfF32) {
  for (const double scale : {1e-42, 3e38}) {
    for (const auto& [rows, columns] : {std::pair{12, 6}, {70, 50}})
      check_all(mapped(uniform(rows, columns), [=](double x) { return x * scale; }), {});
  }
  Numbers outlier = uniform(70, 50);
  outlier(20, 4) = 1e30;
  for (const Layout layout : {packed, sparse}) {
    const DevicePoints x(backend, outlier, {layout});
    const NearestOptions options{2, Skip::same_index};
    EXPECT_TRUE(same(nearest(context, x.view, x.view, options),
                     reference::nearest(reference::all_squares(x.numbers, x.numbers), options)));
  }
}

TEST_P(Pairs, ASetWhoseSquaresUnderflowTheFilter) {
  const Index sets[] = {0, 2, 4};
  for (const Layout layout : {packed, sparse}) {
    const DevicePoints x(backend, column({1, 0.5, 2.3e-32, 2.4e-32}), {layout});
    EXPECT_TRUE(
        same(diameter(context, PointSets{x.view, sets})[1], {x.numbers(3, 0) - x.numbers(2, 0), 0, 1}));
  }
}

TEST_P(Pairs, RepeatedPointsCountOnlyIfTheirValuesDiffer) {
  const Numbers x = column({1000, 1002, 1002, 1003});
  const auto ratio = [&](const std::vector<double>& y, double noise = 0) {
    return lipschitz_ratio(context, x.slice(0, std::ssize(y)).view(), column(y).view(), {.noise = noise});
  };
  EXPECT_THAT(ratio({0, 1, 1, 4}), FieldsAre(3, 1, 3));
  EXPECT_THAT(ratio({0, 1, std::nextafter(1, 2), 4}), FieldsAre(HUGE_VAL, 1, 2));
  EXPECT_THAT(ratio({0, 1, 2, 4}, 0.5), FieldsAre(2, 1, 3));
  EXPECT_THAT(ratio({5, 5, 5}), FieldsAre(0, 0, 1));
  EXPECT_THAT(ratio({5}), FieldsAre(0, -1, -1));
}

TEST_P(Pairs, TiesGoToTheLowestIndex) {
  Numbers line{140, 1};
  for (Index i = 0; i < line.rows; ++i) line(i, 0) = static_cast<double>(i * 11 % line.rows);
  check_within(line, mapped(line, [](double x) { return 3 * x; }), {});
}

// Slopes are equal, or a last bit apart, so no limit rules out a pair.
TEST_P(Pairs, LargeSetsOnALine) {
  for (const Index columns : {1, 2, 3, 5}) {
    Numbers line{700, columns};
    for (Index at = 0; at < line.rows * columns; ++at) {
      const Index place = at / columns * 39 % 691;
      line.values[at] = static_cast<double>(place * (at % columns + 1));
    }
    Numbers y = line;
    check_within(line, y, {odd});
    y(650, 0) += 0x1p-10;
    check_within(line, y, {odd, f64});
  }
  const Numbers x = uniform(700, 1);
  check_within(x, mapped(x, [](double value) { return 3 * value; }), {packed, f64});
}

TEST_P(Pairs, HostViewsOfMixedTypesAndStrides) {
  const Numbers points = lattice(30, 4, 3), queries = lattice(7, 4, 3);
  std::vector<float> by_column(points.values.size());
  for (Index at = 0; at < 30 * 4; ++at) by_column[at] = static_cast<float>(points(at % 30, at / 30));
  EXPECT_TRUE(
      same(nearest(context, queries.view(), MatrixView<const float>{by_column.data(), 30, 4, 1, 30}, {3}),
           reference::nearest(reference::all_squares(queries, points), {3})));
  EXPECT_TRUE(nearest(context, Numbers{0, 4}.view(), points.view()).indices.empty());
}

TEST_P(Pairs, BadArgumentsAreNamed) {
  const Numbers good = column({0, 1}), spoilt = column({0, std::nan("")}), empty{0, 1}, wide{1, 2};
  const std::vector<Index> whole = {0, 2}, gap = {0, 2, 2}, halves = {0, 1, 2}, short_of_rows = {0, 1};
  const DevicePoints infinite(backend, column({0, 0, -HUGE_VAL}), {sparse});
  const double negative[] = {-1};
  const auto x = good.view();
  const std::pair<std::function<void()>, const char*> refusals[] = {
      {[&] { hausdorff(context, x, spoilt.view()); }, "b: row 1, column 0"},
      {[&] { diameter(context, infinite.view); }, "x: row 2, column 0 is -inf"},
      {[&] { lipschitz_ratio(context, x, spoilt.view()); }, "y: row 1, column 0"},
      {[&] { hausdorff(context, empty.view(), x); }, "a: the set is empty"},
      {[&] {
         diameter(context, PointSets{x, gap});
       },
       "x: set 1 is empty"},
      {[&] {
         diameter(context, PointSets{x, short_of_rows});
       },
       "x: the offsets"},
      {[&] {
         nearest(context, PointSets{x, halves}, PointSets{x, whole});
       },
       "queries: it has 2 sets"},
      {[&] { nearest(context, x, wide.view()); }, "1 and 2 columns"},
      {[&] { nearest(context, x, infinite.view); }, "one is dense"},
      {[&] { nearest(context, x, x, {1025}); }, "count: 1025"},
      {[&] { hausdorff(context, x, x, {.percentile = 101}); }, "percentile: 101"},
      {[&] { distance_matrix(context, x, x, {}); }, "out: it is 0 x 0"},
      {[&] { lipschitz_ratio(context, x, wide.view()); }, "y: it has 1 rows"},
      {[&] { point_slopes(context, x, x, {.order = 0}); }, "order: 0"},
      {[&] { lipschitz_ratio(context, x, x, {.noise = -1}); }, "noise: -1"},
      {[&] { modulus_of_continuity(context, x, x, negative); }, "scales: -1"},
      {[&] { envelopes(context, x, x, x, HUGE_VAL); }, "constant: inf"}};
  for (const auto& [call, words] : refusals) EXPECT_THAT(call, is_refused(words));
}

TEST_P(Pairs, TheFilterSparesNearlyEveryPair) {
  for (const Numbers& points : {uniform(300, 50), clusters(300, 50, 1e-9, 1, 2)}) {
    const auto search = [&] {
      nearest(context, points.slice(0, 32).view(), points.view(), {1, Skip::same_index});
    };
    EXPECT_LT(share_rechecked(32 * 300, search), 0.04);
  }
}

TEST_P(Pairs, LargeSets) {
  check_all(uniform(1100, 2), {});
  check_all(uniform(100, 3000), {odd});
  check_all(clusters(900, 40, 1e-3, 1, 12), {odd});
  check_all(lattice(800, 6, 2, 1000), {padded});
  check_all(uniform(500, 60, 0.1), {sparse});
  check_between(uniform(9, 4), uniform(70000, 4), {odd}, {32});
  check_between(uniform(70000, 4), uniform(9, 4), {odd});
  check_between(uniform(30, 40, 0.2), uniform(10000, 40, 0.083), {sparse}, {3});
  check_batch({0, 300, 301, 700}, {0, 400, 700, 701}, {});
}

TEST_P(Pairs, LargeAwkwardSets) { check_awkward_sets(12, 900, 90); }

// Sizes at which the CPU tries 8-bit products. Equal signs push their sums to the limit; a smooth curve and
// many small clusters are too fine for them.
TEST_P(Pairs, LargeSetsUnderACoarseFilter) {
  check_all(uniform(1600, 18), {odd});
  Numbers curve{2100, 37}, signs{2100, 128};
  for (Index i = 0; i < curve.rows; ++i) {
    const double along = random.uniform(-1, 1);
    for (Index k = 0; k < curve.columns; ++k) curve(i, k) = std::sin(along * static_cast<double>(k));
    for (Index k = 0; k < signs.columns; ++k)
      signs(i, k) = (i % 2 == 0 ? along : -1) + random.uniform(-0.5, 0.5);
  }
  for (const Numbers& points : {curve, signs, clusters(2100, 20, 1e-2, 1, 70)}) {
    check_between(points.slice(0, 40), points.slice(40, 2060), {packed, f64}, {2});
  }
}

// Sizes at which the CPU searches a tree.
TEST_P(Pairs, LargeSetsInFewDimensions) {
  for (int trial = 0; trial < 12 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Form form{odd, trial % 3 == 0 ? f64 : Element::f32};
    const Numbers points = awkward_set(2700, 1 + trial % 4, form.element);
    const NearestOptions options{1 + trial % 5 * 5, static_cast<Skip>(trial / 4 % 3)};
    const DevicePoints a(backend, points.slice(0, 1400), form), b(backend, points.slice(1200, 1500), form);
    const Numbers squares = reference::all_squares(a.numbers, b.numbers);
    EXPECT_TRUE(same(nearest(context, a.view, b.view, options), reference::nearest(squares, options)));
    EXPECT_TRUE(same(hausdorff(context, a.view, b.view), reference::hausdorff(squares, false)));
  }
  EXPECT_EQ(std::ranges::count(context.kernels_used(), "pairs/tree"), options().device == "cpu" ? 1 : 0);

  const Numbers points = uniform(4000, 3);
  const Index sets[] = {0, 1999, 2000, 4000};
  const PointSets batch{points.view(), sets};
  const Neighbours found = nearest(context, batch, batch, {1, Skip::same_index});
  const Numbers last = points.slice(2000, 2000);
  EXPECT_EQ(found.indices[1999], -1);
  EXPECT_THAT(
      std::span(found.indices).last(2000),
      testing::ElementsAreArray(nearest(context, last.view(), last.view(), {1, Skip::same_index}).indices));
}

TEST_P(Pairs, LargeCirclesDefeatATree) {
  Numbers circle{3000, 2};
  for (Index i = 0; i < circle.rows; ++i) circle.set_row(i, std::vector{std::cos(i), std::sin(i)});
  const Numbers centres = mapped(uniform(1500, 2), [](double x) { return 1e-6 * x; });
  EXPECT_TRUE(same(nearest(context, centres.view(), circle.view()),
                   reference::nearest(reference::all_squares(centres, circle))));
  EXPECT_EQ(std::ranges::count(context.kernels_used(), "pairs/tree"), 0);
}

// Sizes at which the CPU bounds each pair's rise. With y close to x, nearly all slopes are close to the
// largest.
TEST_P(Pairs, LargeSetsWithManyOutputs) {
  const Numbers x = uniform(700, 70), runs = reference::all_squares(x, x);
  const auto near_x =
      mapped(x, [&](double value) { return 1e9 + value * (1 + 1e-5 * random.uniform(-1, 1)); });
  for (const Numbers& y : {uniform(700, 31), clusters(700, 5, 1e-6, 1, 3), lattice(700, 9, 1), near_x}) {
    for (const SlopeOptions options : {SlopeOptions{}, {0.5, 0.1}}) {
      const Numbers ratios = reference::squared_slopes(runs, reference::all_squares(y, y), options);
      EXPECT_TRUE(same(lipschitz_ratio(context, x.view(), y.view(), options),
                       reference::largest_above_diagonal(ratios)));
      EXPECT_TRUE(same(point_slopes(context, x.view(), y.view(), options), reference::point_slopes(ratios)));
    }
  }
}

TEST_P(Pairs, LargeRunsGiveTheSameBitsEveryTime) {
  check_same_bits(uniform(3000, 40), {});
  check_same_bits(lattice(2000, 5, 2), {odd});
  check_same_bits(uniform(1000, 300, 0.03), {sparse});
}

INSTANTIATE_TEST_SUITE_P(, Pairs, testing::ValuesIn(pair_targets()), target_name);

}  // namespace
}  // namespace fusefit::test
