#include <algorithm>
#include <cmath>

#include "fusefit/ridge.hpp"
#include "fusefit/ridge_obstacle.hpp"
#include "generated.hpp"
#include "theorems.hpp"

namespace fusefit::study {
namespace {

constexpr Index units = 280;

std::vector<double> cube_points(Index count, Index dimension, std::mt19937_64& engine) {
  std::vector<double> points(count * dimension);
  for (double& part : points) part = 2 * uniform(engine) - 1;
  return points;
}

/// The largest error of the least-squares ELM, at the very points that it was fitted to.
double elm_error(Context& context, const Features& features, MatrixView<const double> x,
                 const std::vector<double>& y) {
  const Readout readout =
      solve_ridge(context, features, {x, {y.data(), x.rows, 1}}, {.ridge = 1e-12}).readout;
  std::vector<double> fitted(y.size());
  evaluate(context, features, readout, x, {fitted.data(), x.rows, 1});
  double largest = 0;
  for (std::size_t i = 0; i < y.size(); ++i) largest = std::max(largest, std::abs(fitted[i] - y[i]));
  return largest;
}

}  // namespace

Section ridge_functions(Context& context, std::uint64_t seed) {
  Listing table{
      "obstacles",
      "ELMs of 280 tanh units, fitted to the obstacle at the atoms of its measure",
      {"dimension", "directions", "atoms", "Lipschitz_constant", "error", "error_with_free_directions"}};
  Plot plot{"An ELM cannot fit the obstacle for its directions",
            {"dimension m"},
            {"largest error"},
            {{"m (m - 1) / 2 directions", 1},
             {"a direction for each unit", 0},
             {"lower bound", 6, Series::Style::dashed}}};
  std::mt19937_64 engine(seed);
  for (Index m = 2; m <= 8; ++m) {
    const Index count = m * (m - 1) / 2;
    const std::vector<double> parts = cube_points(count, m, engine);
    const MatrixView<const double> directions{parts.data(), count, m};
    const RidgeObstacle obstacle(directions);
    const RidgeObstacle::Measure measure = obstacle.measure();
    const MatrixView<const double> atoms{measure.atoms.data(), std::ssize(measure.signs), m};
    std::vector<double> values(atoms.rows);
    for (Index i = 0; i < atoms.rows; ++i) values[i] = obstacle(std::span(measure.atoms).subspan(i * m, m));

    const FeatureOptions options{.kind = FeatureKind::tanh, .count = units, .scale = 3, .seed = seed};
    const double fixed = elm_error(context, directed_features(directions, options), atoms, values);
    const double free = elm_error(context, random_features(m, options), atoms, values);
    table.rows.push_back({real(m), real(count), real(atoms.rows), obstacle.lipschitz(), fixed, free});
    plot.series[0].add(real(m), fixed);
    plot.series[1].add(real(m), free);
    plot.series[2].add(real(m), 1);
  }
  return {"ridge_functions",
          "Ridge functions with fixed directions",
          "For any m (m - 1) / 2 directions in m dimensions there is a function with values in [-1, 1] and "
          "Lipschitz constant sqrt(m - 1) that every sum of ridge functions along them misses by 1 or more, "
          "however many units it has. The same ELM with a direction of its own for each unit has no such "
          "trouble.",
          {table},
          {plot}};
}

}  // namespace fusefit::study
