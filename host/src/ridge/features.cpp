// Making features.
#include "fusefit/features.hpp"

#include <algorithm>

#include "random.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace {

/// With zero weights and biases.
Features blank(Index inputs, const FeatureOptions& options) {
  constexpr double most_weights = 0x1p31;
  require(options.kind != FeatureKind::linear, "kind: linear features have no weights; see linear_features");
  require(inputs >= 1, "inputs: there must be at least one");
  require(options.count >= 1, "count: there must be at least one feature, not ", options.count);
  require(options.scale > 0 && std::isfinite(options.scale), "scale: ", options.scale,
          " is not a positive number");
  require(static_cast<double>(inputs) * static_cast<double>(options.count) <= most_weights,
          "count: ", options.count, " features of ", inputs,
          " inputs would need more than 16 GiB for their weights");
  return {options.kind,
          inputs,
          options.count,
          std::vector<double>(inputs * options.count),
          std::vector<double>(options.kind == FeatureKind::gaussian ? 0 : options.count),
          1,
          options.degree};
}

void draw_biases(Features& features, Random& random) {
  for (double& bias : features.biases) {
    bias = features.kind == FeatureKind::fourier ? 2 * std::numbers::pi * random.uniform() : random.normal();
  }
}

/// 1 / the median of the non-zero squared distances among the first centres.
double gamma_for_centres(const Features& features) {
  const Index count = std::min<Index>(features.count, 48);
  std::vector<double> squares(count * count);
  for (Index k = 0; k < features.inputs; ++k) {
    const double* const row = &features.weights[k * features.count];
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < i; ++j) squares[i * count + j] += (row[i] - row[j]) * (row[i] - row[j]);
    }
  }
  std::erase(squares, 0.0);
  if (squares.empty()) return 1;
  const auto middle = squares.begin() + std::ssize(squares) / 2;
  std::nth_element(squares.begin(), middle, squares.end());
  return 1 / *middle;
}

/// x_second - x_first, by its non-zeros, in time that does not depend on the length of sparse rows.
class Difference {
 public:
  explicit Difference(const Table& x) : x_(x), dense_(column_count(x)) {}

  /// Calls use(column, difference) once for each non-zero.
  template <class Use>
  void visit(Index first, Index second, const Use& use) {
    for_each_non_zero(x_, second, [&](Index column, double value) { dense_[column] += value; });
    for_each_non_zero(x_, first, [&](Index column, double value) { dense_[column] -= value; });
    for (const Index row : {first, second}) {
      for_each_non_zero(x_, row, [&](Index column, double) {
        if (dense_[column] != 0) use(column, std::exchange(dense_[column], 0));
      });
    }
  }

 private:
  const Table& x_;
  std::vector<double> dense_;
};

struct Pair {
  Index first, second;
  double squared_distance;
};

/// The pre-activations at the two rows of a pair, so that the function makes its turn between them.
std::pair<double, double> turn_of(FeatureKind kind) {
  constexpr double half = 0.5493061443340549;  // atanh(1 / 2)
  if (kind == FeatureKind::relu || kind == FeatureKind::polynomial) return {0, 1};
  if (kind == FeatureKind::tanh) return {-half, half};
  return kind == FeatureKind::sigmoid ? std::pair(-2 * half, 2 * half) : std::pair(-1.0, 1.0);
}

/// Pairs of distinct rows, drawn without replacement from a few times as many, in proportion to their slopes.
std::vector<Pair> steep_pairs(const Table& x, MatrixView<const double> y, Index count, Random& random) {
  constexpr Index candidates_a_pair = 16;
  Difference difference(x);
  std::vector<std::pair<double, Pair>> candidates;
  for (Index draw = 0; draw < candidates_a_pair * std::max<Index>(count, 64); ++draw) {
    Pair pair{random.below(y.rows), random.below(y.rows), 0};
    difference.visit(pair.first, pair.second,
                     [&](Index, double value) { pair.squared_distance += value * value; });
    double rise = 0;
    for (Index j = 0; j < y.columns; ++j)
      rise = std::max(rise, std::abs(y(pair.first, j) - y(pair.second, j)));
    require(std::isfinite(pair.squared_distance + rise), "x or y: row ", pair.first, " or ", pair.second,
            " is not finite");
    // The first arrivals in a race of exponential times are such a draw. Level pairs come last.
    if (pair.squared_distance > 0)
      candidates.emplace_back(-std::log(random.uniform()) * std::sqrt(pair.squared_distance) / rise, pair);
  }
  require(!candidates.empty(), "x: sampled features need rows that differ");
  std::ranges::stable_sort(candidates, {}, [](const auto& candidate) { return candidate.first; });
  std::vector<Pair> pairs(count);
  for (Index j = 0; j < count; ++j) pairs[j] = candidates[j % std::ssize(candidates)].second;
  return pairs;
}

/// One row from each of `count` equal runs of the rows, in a random order.
std::vector<Index> spread_rows(Index rows, Index count, Random& random) {
  std::vector<Index> chosen = random.permutation(count);
  for (Index& row : chosen) {
    const Index first = row * rows / count;
    row = first + random.below((row + 1) * rows / count - first);
  }
  return chosen;
}

}  // namespace

Features random_features(Index inputs, const FeatureOptions& options) {
  const kernels::TraceRange range("fusefit::random_features");
  Features features = blank(inputs, options);
  Random random(options.seed, Random::Use::features);
  const bool gaussian = options.kind == FeatureKind::gaussian;
  const double spread = gaussian ? 1 : options.scale / std::sqrt(static_cast<double>(inputs));
  for (double& weight : features.weights) weight = spread * random.normal();
  draw_biases(features, random);
  if (gaussian) features.gamma = options.scale * options.scale / static_cast<double>(2 * inputs);
  return features;
}

Features sampled_features(const Table& x, MatrixView<const double> y, const FeatureOptions& options) {
  const kernels::TraceRange range("fusefit::sampled_features");
  check_view("x", x);
  check_view("y", y);
  require(Points(x).values.memory == Memory::host && y.memory == Memory::host,
          "x and y must be in host memory");
  require(row_count(x) >= 1, "x: it has no rows");
  Features features = blank(column_count(x), options);
  Random random(options.seed, Random::Use::features);
  const Index count = features.count;
  if (options.kind == FeatureKind::gaussian) {
    const std::vector<Index> rows = spread_rows(row_count(x), count, random);
    for (Index j = 0; j < count; ++j) {
      for_each_non_zero(x, rows[j], [&](Index k, double value) { features.weights[k * count + j] = value; });
    }
    features.gamma = options.scale * options.scale * gamma_for_centres(features);
    return features;
  }
  require(row_count(x) == y.rows, "x has ", row_count(x), " rows, and y has ", y.rows);
  const std::vector<Pair> pairs = steep_pairs(x, y, count, random);
  const auto [low, high] = turn_of(options.kind);
  Difference difference(x);
  for (Index j = 0; j < count; ++j) {
    const double slope = options.scale * (high - low) / pairs[j].squared_distance;
    difference.visit(pairs[j].first, pairs[j].second,
                     [&](Index k, double value) { features.weights[k * count + j] = slope * value; });
    features.biases[j] = options.scale * low;
    for_each_non_zero(x, pairs[j].first, [&](Index k, double value) {
      features.biases[j] -= features.weights[k * count + j] * value;
    });
  }
  return features;
}

Features directed_features(MatrixView<const double> directions, const FeatureOptions& options) {
  const kernels::TraceRange range("fusefit::directed_features");
  check_finite("directions", directions);
  require(directions.rows >= 1, "directions: there must be at least one");
  const bool gaussian = options.kind == FeatureKind::gaussian;
  FeatureOptions sized = options;
  if (gaussian) sized.count = directions.rows;
  Features features = blank(directions.columns, sized);
  for (Index k = 0; k < features.inputs; ++k) {
    for (Index j = 0; j < features.count; ++j) {
      features.weights[k * features.count + j] =
          (gaussian ? 1 : options.scale) * directions(j % directions.rows, k);
    }
  }
  Random random(options.seed, Random::Use::features);
  draw_biases(features, random);
  if (gaussian) features.gamma = options.scale * options.scale * gamma_for_centres(features);
  return features;
}

Features linear_features(Index inputs) { return {FeatureKind::linear, inputs, inputs}; }

}  // namespace fusefit
