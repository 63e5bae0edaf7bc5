#pragma once

#include <span>
#include <vector>

#include "fusefit/function.hpp"

// Networks that are written down from samples of a function, with no training. Their units are products of
// one-dimensional ones on a grid, so their number is exponential in the dimension.
#pragma GCC visibility push(default)
namespace fusefit {

struct GridNetwork {
  /// The one-dimensional units that are not 0 at a point, which follow one another from `first` on.
  struct Active {
    Index first = 0;
    std::vector<double> values;
  };

  Index dimension = 0;
  Index units_an_axis = 0;
  std::vector<double> weights;  ///< units_an_axis^dimension, the last axis fastest
  std::function<Active(double)> units;

  double operator()(std::span<const double> x) const;
};

/// A kernel k of period 2 pi and integral 1. With s = sin(t / 2) and sharpness n, k(t) is proportional to:
struct ConvolutionKernel {
  enum class Kind {
    fejer,         ///< (sin(n t / 2) / s)^2
    dirichlet,     ///< sin((n + 1/2) t) / s, which goes negative
    jackson,       ///< (sin(n t / 2) / s)^4
    abel_poisson,  ///< 1 / ((1 - r)^2 + 4 r s^2), with r = 1 - 1 / n
    weierstrass,   ///< exp(-n t^2) on [-pi, pi]
    landau,        ///< (1 - t^2 / pi^2)^n on [-pi, pi]
  };
  Kind kind = Kind::jackson;
  int sharpness = 8;

  double operator()(double t) const;
};

/// Extends a function on [0, 1]^d to one of period 2 pi, by reflection: the result is f(x) at pi x. Without
/// an extension, a convolution stays wrong at the cube's faces however sharp the kernel is.
Function reflect(Function f);

/// The Riemann sum of the convolution of f, of period 2 pi, with a product of kernels, on `points` points an
/// axis of [-pi, pi]^dimension.
GridNetwork kernel_network(const Function& f, Index dimension, const ConvolutionKernel& kernel, Index points);

/// The two terms of a bound on |f - kernel_network|. Each rests on suprema that are taken over grids.
struct KernelNetworkBound {
  /// Of |f - f * k|: (1 + d) L^d omega(f, mu / L), where L is the integral of |k| and mu that of |t k|.
  double convolution = 0;
  /// Of the sum against the integral: (2 pi)^d (d / points) V, where V is the largest Hardy-Krause variation
  /// of t -> f(t) k(x - t) over x.
  double quadrature = 0;
};

KernelNetworkBound kernel_network_bound(Context& context, const Function& f, Index dimension,
                                        const ConvolutionKernel& kernel, Index points);

/// Mhaskar's network on [0, 1]^dimension: a quasi-interpolant of f by cardinal B-splines of this order (1 to
/// 8) on `intervals` intervals an axis. For a smooth f its error falls as intervals^-order.
GridNetwork spline_network(const Function& f, Index dimension, int order, Index intervals);

/// A bound on |f - spline_network|: the modulus of smoothness over `order` intervals, times a constant that
/// depends only on the order and the dimension.
double spline_network_bound(const Function& f, Index dimension, int order, Index intervals);

}  // namespace fusefit
#pragma GCC visibility pop
