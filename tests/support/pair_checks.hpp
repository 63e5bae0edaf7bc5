// Runs every pair reduction on the same points, beside the full scans of reference/pairs.hpp.
#pragma once

#include <numeric>

#include "reference/pairs.hpp"
#include "support/devices.hpp"
#include "support/placed.hpp"

namespace fusefit::test {

using Numbers = Array<double>;

template <class Function>
Numbers mapped(Numbers array, Function function) {
  for (double& value : array.values) value = function(value);
  return array;
}

struct Form {
  Layout layout = Layout::packed;
  Element element = Element::f32;
};

/// Points in a device's memory, and the numbers that they hold there.
class DevicePoints {
 public:
  DevicePoints(Backend& backend, const Numbers& points, Form form) : numbers(points) {
    if (form.element == Element::f32)
      numbers = mapped(points, [](double x) { return static_cast<float>(x); });
    Numbers stored = numbers;
    if (form.layout == Layout::sparse) {
      std::vector<std::int32_t> indices(3);  // entries that no row owns
      std::vector<Index> offsets = {3};
      stored.values.assign(3, std::nan(""));
      for (Index at = 0; at < points.rows * points.columns; ++at) {
        if (numbers.values[at] != 0) {
          stored.values.push_back(numbers.values[at]);
          indices.push_back(static_cast<std::int32_t>(at % points.columns));
        }
        if ((at + 1) % points.columns == 0) offsets.push_back(std::ssize(indices));
      }
      stored = {1, std::ssize(indices), stored.values};
      indices_ = {backend, indices};
      offsets_ = {backend, offsets};
    }
    const auto look_at = [&](const auto& placed) {
      view.values = MatrixView{raw(placed.data()),     points.rows, points.columns,
                               placed.matrix().stride, 1,           Memory::device};
    };
    if (form.element == Element::f64) {
      look_at(doubles_ = Placed<double>::input(backend, stored, form.layout));
    } else {
      const Array<float> narrow{stored.rows, stored.columns, {stored.values.begin(), stored.values.end()}};
      look_at(floats_ = Placed<float>::input(backend, narrow, form.layout));
    }
    view.sparse = form.layout == Layout::sparse;
    view.indices = raw(indices_.data());
    view.offsets = raw(offsets_.data());
  }

  Numbers numbers;
  Points view = InputView();

 private:
  Placed<float> floats_;
  Placed<double> doubles_;
  kernels::Buffer<std::int32_t> indices_;
  kernels::Buffer<Index> offsets_;
};

/// Equal but for the order in which f64 squares were added. Differences of numbers may also err by `floor`.
inline testing::AssertionResult same(std::span<const double> actual, std::span<const double> expected,
                                     double floor = 0) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << actual.size() << " numbers";
  for (std::size_t at = 0; at < actual.size(); ++at) {
    const double right = expected[at];
    if (actual[at] == right ||
        (std::isfinite(right) && std::abs(actual[at] - right) <= 1e-13 * std::abs(right) + floor))
      continue;
    return testing::AssertionFailure() << "number " << at << " is " << actual[at] << ", not " << right;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult same(const ExtremePair& actual, const ExtremePair& expected) {
  if (actual.first == expected.first && actual.second == expected.second)
    return same({&actual.value, 1}, {&expected.value, 1});
  return testing::AssertionFailure() << actual.value << " at (" << actual.first << ", " << actual.second
                                     << "), not " << expected.value << " at (" << expected.first << ", "
                                     << expected.second << ")";
}

inline testing::AssertionResult same(const Neighbours& actual, const Neighbours& expected) {
  const auto [got, right] = std::ranges::mismatch(actual.indices, expected.indices);
  if (got == actual.indices.end() || right == expected.indices.end())
    return same(actual.distances, expected.distances);
  return testing::AssertionFailure() << "place " << got - actual.indices.begin() << " has " << *got
                                     << ", not " << *right;
}

inline testing::AssertionResult same(const PointSlopes& actual, const PointSlopes& expected) {
  return same(Neighbours{actual.partners, actual.slopes}, Neighbours{expected.partners, expected.slopes});
}

class PairChecks : public OnEveryTarget {
 protected:
  /// The reductions of two sets.
  void check_between(const Numbers& from, const Numbers& to, Form form, const NearestOptions& options = {}) {
    SCOPED_TRACE(testing::Message() << from.rows << " against " << to.rows << " x " << to.columns << ' '
                                    << form.layout);
    const DevicePoints a(backend, from, form), b(backend, to, form);
    const Numbers squares = reference::all_squares(a.numbers, b.numbers);
    EXPECT_TRUE(same(nearest(context, a.view, b.view, options), reference::nearest(squares, options)));
    EXPECT_TRUE(same(hausdorff(context, a.view, b.view), reference::hausdorff(squares, false)));

    const Numbers y = random.array<double>(to.rows, 1);
    const double constant = 1 / (std::sqrt(squares(0, to.rows / 2)) + 1e-100);
    const Envelopes got = envelopes(context, a.view, b.view, y.view(), constant);
    const Envelopes right = reference::envelopes(squares, y, constant, {});
    EXPECT_TRUE(same(got.lower, right.lower, 1e-13));
    EXPECT_TRUE(same(got.upper, right.upper, 1e-13));
  }

  /// The reductions of one set and its values.
  void check_within(const Numbers& points, const Numbers& y, Form form, const SlopeOptions& options = {}) {
    SCOPED_TRACE(testing::Message() << points.rows << " x " << points.columns << ' ' << form.layout
                                    << " with " << y.columns << " values");
    const DevicePoints x(backend, points, form);
    const Numbers runs = reference::all_squares(x.numbers, x.numbers), rises = reference::all_squares(y, y);
    const Numbers slopes = reference::squared_slopes(runs, rises, options);
    const NearestOptions others{3, Skip::same_index};
    const Neighbours neighbours = reference::nearest(runs, others);
    EXPECT_TRUE(same(nearest(context, x.view, x.view, others), neighbours));
    EXPECT_TRUE(same(diameter(context, x.view), reference::largest_above_diagonal(runs)));
    EXPECT_TRUE(
        same(lipschitz_ratio(context, x.view, y.view(), options), reference::largest_above_diagonal(slopes)));
    EXPECT_TRUE(same(point_slopes(context, x.view, y.view(), options), reference::point_slopes(slopes)));

    std::vector<double> scales = {HUGE_VAL, 0};
    for (const double factor : {1.01, 0.31, 0.73, 2.9}) scales.push_back(factor * neighbours.distances[2]);
    EXPECT_TRUE(same(modulus_of_continuity(context, x.view, y.view(), scales),
                     reference::modulus(runs, rises, scales)));
  }

  void check_all(const Numbers& points, Form form) {
    const Index third = points.rows / 3;
    check_between(points.slice(0, third), points.slice(third, points.rows - third), form);
    check_within(points, random.array<double>(points.rows, 1), form);
  }

  Numbers uniform(Index rows, Index columns, double density = 1) {
    return random.array<double>(rows, columns, density);
  }

  /// Tight groups far apart: within one, the product form keeps no digit of a distance.
  Numbers clusters(Index rows, Index columns, double spread, double density = 1, Index count = 4) {
    const Numbers hubs = uniform(count, columns, density);
    Numbers points{0, columns};
    while (points.rows < rows) {
      points.append(mapped(hubs.slice(random.below(count), 1),
                           [&](double x) { return x * (1 + random.uniform(-spread, spread)); }));
    }
    return points;
  }

  /// Small whole numbers: full of equal distances and repeated points.
  Numbers lattice(Index rows, Index columns, double reach, double shift = 0) {
    return mapped(uniform(rows, columns), [=](double x) { return std::round(reach * x) + shift; });
  }

  reference::Random random{1};
};

/// Of a GPU's variants, only `wgmma` changes anything here.
inline std::vector<Target> pair_targets() {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& target) { return target.device != "cpu" && !target.variant.empty(); });
  for (const DeviceInfo& device : devices()) {
    if (std::ranges::count(device.variants, "wgmma") > 0) all.push_back({device.name, "wgmma"});
  }
  return all;
}

}  // namespace fusefit::test
