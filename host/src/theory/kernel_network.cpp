// Kernel basis networks. The kernels are multiplied across the axes, since the radial form of the
// trigonometric ones does not concentrate in higher dimensions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "fusefit/grid_network.hpp"
#include "require.hpp"
#include "theory/grid.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

using std::numbers::pi;

Cube period(Index dimension) { return {dimension, -pi, pi}; }

/// sin(n t / 2) / sin(t / 2), for |t| <= pi.
double sine_ratio(double n, double t) {
  return std::abs(t) < 1e-100 ? n : std::sin(n * t / 2) / std::sin(t / 2);
}

struct Spread {
  double mass = 0;   ///< the integral of |k|
  double reach = 0;  ///< the mean of |t| under |k|
};

Spread spread_of(const ConvolutionKernel& kernel) {
  const Index cells = Index{256} * kernel.sharpness;
  const double width = pi / static_cast<double>(cells);
  double mass = 0, moment = 0;
  for (Index i = 0; i < cells; ++i) {
    const double t = (static_cast<double>(i) + 0.5) * width, part = 2 * width * std::abs(kernel(t));
    mass += part;
    moment += t * part;
  }
  return {mass, moment / mass};
}

/// The largest Hardy-Krause variation of t -> f(t) k(x - t), over a grid of x.
double integrand_variation(const Function& f, Index dimension, const ConvolutionKernel& kernel, Index cells) {
  const Index places = dimension == 1 ? 64 : dimension == 2 ? 8 : 4;
  double largest = 0;
  for_each_point(even_nodes(period(1), places, places), dimension, [&](std::span<const double> x) {
    const auto integrand = [&](std::span<const double> t) {
      double product = f(t);
      for (Index axis = 0; axis < dimension; ++axis) product *= kernel(x[axis] - t[axis]);
      return product;
    };
    largest = std::max(largest, total_variation(integrand, period(dimension), cells).hardy_krause);
  });
  return largest;
}

}  // namespace

double ConvolutionKernel::operator()(double t) const {
  require(sharpness >= 1, "sharpness: ", sharpness, " is less than 1");
  const double n = sharpness;
  t = std::remainder(t, 2 * pi);
  switch (kind) {
    case Kind::fejer:
      return std::pow(sine_ratio(n, t), 2) / (2 * pi * n);
    case Kind::dirichlet:
      return sine_ratio(2 * n + 1, t) / (2 * pi);
    case Kind::jackson:
      return std::pow(sine_ratio(n, t) / n, 4) * 3 * n * n * n / (2 * pi * (2 * n * n + 1));
    case Kind::abel_poisson: {
      const double r = 1 - 1 / n, s = std::sin(t / 2);
      return (1 - r * r) / (2 * pi * ((1 - r) * (1 - r) + 4 * r * s * s));
    }
    case Kind::weierstrass:
      return std::exp(-n * t * t) * std::sqrt(n / pi) / std::erf(pi * std::sqrt(n));
    case Kind::landau:
      return std::pow(1 - t * t / (pi * pi), n) / (pi * std::beta(0.5, n + 1));
  }
  fail(ErrorCode::bad_input, "kernel: its kind is unknown");
}

Function reflect(Function f) {
  return [f = std::move(f)](std::span<const double> t) {
    std::vector<double> x(t.size());
    std::ranges::transform(t, x.begin(),
                           [](double angle) { return std::abs(std::remainder(angle, 2 * pi)) / pi; });
    return f(x);
  };
}

GridNetwork kernel_network(const Function& f, Index dimension, const ConvolutionKernel& kernel,
                           Index points) {
  require(kernel.sharpness >= 1, "sharpness: ", kernel.sharpness, " is less than 1");
  grid_size("points", static_cast<double>(points), dimension, sizeof(double));
  const std::vector<double> centres = even_nodes(period(1), points, points);
  // Each axis brings its share of the cell's volume, (2 pi / points)^dimension.
  const auto units = [kernel, centres, width = 2 * pi / static_cast<double>(points)](double x) {
    GridNetwork::Active active{0, centres};
    for (double& value : active.values) value = width * kernel(x - value);
    return active;
  };
  return {dimension, points, sample(f, centres, dimension), units};
}

KernelNetworkBound kernel_network_bound(Context& context, const Function& f, Index dimension,
                                        const ConvolutionKernel& kernel, Index points) {
  const kernels::TraceRange range("fusefit::kernel_network_bound");
  require(kernel.sharpness >= 1, "sharpness: ", kernel.sharpness, " is less than 1");
  require(points >= 1, "points: ", points, " is less than 1");
  const auto d = static_cast<double>(dimension);
  const auto [mass, reach] = spread_of(kernel);
  // A whole number of cells spans the reach, and the cube is widened by it, for the pairs that wrap around.
  const double cell = reach / (dimension == 1 ? 16 : 3), cells = std::ceil((2 * pi + reach) / cell);
  const double modulus = modulus_of_continuity(context, f, {dimension, -pi, cells * cell - pi}, reach,
                                               static_cast<Index>(cells));
  // The kernel turns at most twice for each degree; the star discrepancy of the grid is at most d / points.
  const Index variation_cells = Index{dimension == 1 ? 64 : 8} * std::max(kernel.sharpness, 8);
  return {(1 + d) * std::pow(mass, d) * modulus,
          std::pow(2 * pi, d) * d / static_cast<double>(points) *
              integrand_variation(f, dimension, kernel, variation_cells)};
}

}  // namespace fusefit
