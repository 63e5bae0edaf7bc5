#include "bounds/ellipsoid.hpp"

#include <algorithm>
#include <cmath>

#include "bounds/spectrum.hpp"
#include "require.hpp"

namespace fusefit::bounds {
namespace {

/// Keeps the axes near 1 through any number of layers.
void rescale(Ellipsoid& ellipsoid) {
  const int exponent = normalise(ellipsoid.axes);
  ellipsoid.slack = std::ldexp(ellipsoid.slack, -exponent);
  ellipsoid.exponent += exponent;
}

/// Under the map, with each unit at its central slope. Slopes are at most 1, so the slack grows only by the
/// map.
Ellipsoid central_image(const Ellipsoid& before, const Stage& stage, double later_gain) {
  Dense centred = before.axes;
  const double centre = stage.centre();
  for (Index at = 0; at < stage.units * centred.columns; ++at) centred.values[at] *= centre;
  const double rounding = margin(centred.rows + centred.columns) * length(centred.values) * later_gain;
  const double gain = length(stage.map.values) * (1 + margin(std::ssize(stage.map.values)));
  return {transposed_product(stage.map, centred), gain * (before.slack + rounding), before.exponent};
}

}  // namespace

Ellipsoid Ellipsoid::around(Dense map) {
  Ellipsoid ellipsoid{std::move(map)};
  rescale(ellipsoid);
  ellipsoid.slack = margin(1) * length(ellipsoid.axes.values);
  return ellipsoid;
}

// For any t > 0, the sum of an ellipsoid with Gram matrix K and a ball of radius e lies in the ellipsoid of
// (1 + t) K + (1 + 1 / t) e^2 I. Here t = e / |axes|.
void Ellipsoid::compress(Dense* rotation) {
  rescale(*this);
  if (axes.rows > axes.columns || is_point()) return;
  const double size = length(axes.values);
  Dense gram = row_gram(axes);
  if (size > 0) scale(gram, 1 + slack / size);
  add_to_diagonal(gram, slack * (slack + size));
  add_to_diagonal(gram, margin(axes.columns + 2 * axes.rows) * trace(gram));
  std::optional<Dense> factor = cholesky(std::move(gram));
  if (!factor) fail(ErrorCode::numerical, "the Gram matrix of a layer could not be factorised");
  if (rotation != nullptr) *rotation = triangle_times(triangle_inverse(*factor), std::move(axes));
  axes = std::move(*factor);
  slack = 0;
}

double Ellipsoid::certified_radius() const {
  if (is_point()) return 0;
  const Dense gram = column_gram(axes);
  const double radius = std::sqrt(eigenvalue_ceiling(gram) + margin(axes.rows) * trace(gram)) + slack;
  return std::max(std::ldexp(radius * (1 + margin(0)), exponent), std::numeric_limits<double>::min());
}

Multipliers::Multipliers(const Ellipsoid& before, std::vector<double> unit_roots)
    : roots(std::move(unit_roots)) {
  gram =
      column_gram(with_rows_scaled(before.axes.block(0, std::ssize(roots), 0, before.axes.columns), roots));
  add_to_diagonal(gram, 1e-60 * dot(roots, roots));
}

std::optional<Crossing> cross(const Ellipsoid& before, const Stage& stage, const Multipliers& multipliers) {
  const Index order = before.axes.columns;
  // Neither term of N has a trace over `order`, so this margin covers their rounding: L L^T <= N.
  Dense room = multipliers.gram;
  scale(room, -multipliers.factor);
  add_to_diagonal(room, 1 - margin(stage.units + order) * static_cast<double>(order));
  const std::optional<Dense> factor = cholesky(std::move(room));
  if (!factor) return std::nullopt;

  // With |V L - I| <= d for the computed inverse V, L^-T L^-1 <= V^T V / (1 - d)^2.
  Dense inverse = triangle_inverse(*factor), residual = triangle_times(inverse, *factor);
  add_to_diagonal(residual, -1);
  const double inverse_size = length(inverse.values);
  const double defect = 2 * length(residual.values) + margin(order) * inverse_size * length(factor->values);
  if (!(defect < 0.5)) return std::nullopt;

  Ellipsoid after = central_image(before, stage, 2 * inverse_size);
  const Dense central = times_triangle_transposed(std::move(after.axes), inverse);
  std::vector<double> reach(stage.units);
  const double radius = stage.radius() / std::sqrt(multipliers.factor);
  for (Index i = 0; i < stage.units; ++i) reach[i] = radius / multipliers.roots[i];
  after.axes = {central.rows, order + stage.units};
  for (Index signal = 0; signal < central.rows; ++signal) {
    for (Index j = 0; j < order; ++j) after.axes(signal, j) = central(signal, j) / (1 - defect);
    for (Index i = 0; i < stage.units; ++i) after.axes(signal, order + i) = stage.map(i, signal) * reach[i];
  }
  after.slack += margin(0) * length(after.axes.values);
  return Crossing{std::move(after), std::move(inverse)};
}

Ellipsoid cross_linear(const Ellipsoid& before, const Stage& stage) {
  return central_image(before, stage, 1);
}

}  // namespace fusefit::bounds
