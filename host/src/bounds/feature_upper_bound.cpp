#include <algorithm>
#include <cmath>
#include <numbers>

#include "bounds/feature_bounds.hpp"

#include "bounds/spectrum.hpp"

namespace fusefit::bounds {
namespace {

/// With K the kernel matrix of the centres and A the read-out, a unit combination of the outputs has a norm
/// of at most sqrt(eigmax(A K A^T)) in the kernel's Hilbert space, and a slope of at most sqrt(2 gamma) times
/// that. One Gaussian alone has the slope sqrt(2 gamma / e), which is the better bound for very few.
double gaussian_constant(const ScaledFeatures& function) {
  constexpr Index panel = 256;
  const Features& features = function.features;
  const Dense centres{features.inputs, features.count, features.weights};
  const std::vector<double> norms = column_lengths(centres);
  Dense weights = transposed(function.readout), form{weights.columns, weights.columns};
  const int exponent = normalise(weights);
  for (Index first = 0; first < features.count; first += panel) {
    const Index count = std::min(panel, features.count - first);
    Dense kernel = transposed_product(centres, centres.block(0, centres.rows, first, count));
    for (Index i = 0; i < kernel.rows; ++i) {
      for (Index j = 0; j < count; ++j) {
        const double squared_distance =
            norms[i] * norms[i] + norms[first + j] * norms[first + j] - 2 * kernel(i, j);
        kernel(i, j) = std::exp(-features.gamma * std::max(squared_distance, 0.0));
      }
    }
    const Dense part = transposed_product(transposed_product(kernel, weights),
                                          weights.block(first, count, 0, weights.columns));
    add_scaled(form.values, 1, part.values);
  }
  double sum = 0;
  for (Index j = 0; j < weights.rows; ++j) sum += length(weights.row(j));
  const double farthest = std::ranges::max(norms);
  const double rounding =
      2 * features.gamma * farthest * farthest * margin(features.inputs) + margin(2 * features.count);
  const double norm =
      std::min(std::sqrt(eigenvalue_ceiling(form) + rounding * sum * sum), sum / std::sqrt(std::numbers::e));
  double stretch = 0;
  for (const double scale : function.input_scale) stretch = std::max(stretch, std::abs(scale));
  return std::ldexp(
      norm * std::sqrt(2 * features.gamma) * stretch * (1 + margin(features.count + weights.columns)),
      exponent);
}

/// Over the domain, (w.x + b)^p has slopes of at most m = p max |w.x + b|^(p - 1), and for odd p none below
/// 0. So it has the slopes of m times a sine or a ReLU, and the bound of that network holds for it.
Mlp polynomial_stand_in(const ScaledFeatures& function) {
  const Features& features = function.features;
  const int degree = features.degree;
  Layer hidden{features.inputs, features.count,
               transposed({features.inputs, features.count, features.weights}).values};
  hidden.activation = degree == 1       ? Activation::identity
                      : degree % 2 == 1 ? Activation::relu
                                        : Activation::sine;
  Dense readout = function.readout;
  for (Index j = 0; degree > 1 && j < features.count; ++j) {
    double low = features.biases[j], high = low, size = std::abs(low);
    for (Index k = 0; k < features.inputs; ++k) {
      const double weight = hidden.weight[j * features.inputs + k];
      const double a = weight * function.domain->low[k], b = weight * function.domain->high[k];
      low += std::min(a, b);
      high += std::max(a, b);
      size += std::max(std::abs(a), std::abs(b));
    }
    const double steepest =
        degree * std::pow(std::max(-low, high) + margin(features.inputs) * size, degree - 1);
    for (Index output = 0; output < readout.rows; ++output) readout(output, j) *= steepest;
  }
  return {{std::move(hidden), {features.count, readout.rows, std::move(readout.values)}}};
}

}  // namespace

bool needs_domain(const Features& features) {
  return features.kind == FeatureKind::polynomial && features.degree > 1;
}

UpperBound upper_bound(const ScaledFeatures& function, std::optional<int> steps) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (function.features.kind == FeatureKind::gaussian) {
    const double constant = gaussian_constant(function);
    return {constant, constant};
  }
  if (needs_domain(function.features) && !function.domain) return {infinity, infinity};
  const Mlp network = polynomial_stand_in(function);
  if (!std::isfinite(length(network.layers.back().weight))) return {infinity, infinity};
  return upper_bound(ScaledNetwork{network, function.input_scale}, steps);
}

}  // namespace fusefit::bounds
