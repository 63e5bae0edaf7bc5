#pragma once

#include <functional>
#include <span>

#include "fusefit/context.hpp"
#include "fusefit/view.hpp"

// Functions that the caller can evaluate anywhere, and measures of how regular they are. Each measure is a
// supremum, taken here over a grid, so it approaches the truth from below. A grid that would not fit in
// memory is refused, with its size.
#pragma GCC visibility push(default)
namespace fusefit {

using Function = std::function<double(std::span<const double> x)>;

/// [lower, upper]^dimension
struct Cube {
  Index dimension = 1;
  double lower = 0;
  double upper = 1;
};

struct Variation {
  double vitali = 0;        ///< the sum of the sizes of all cells' mixed differences
  double hardy_krause = 0;  ///< that, plus the same on each face that meets the upper corner
};

Variation total_variation(const Function& f, const Cube& cube, Index cells);

/// The largest |f(x) - f(y)| with |x - y| <= distance, among the corners of `cells` cells an axis.
double modulus_of_continuity(Context& context, const Function& f, const Cube& cube, double distance,
                             Index cells);

/// The largest error, over subcubes of this diameter, of the best uniform approximation by polynomials of
/// degree below `order` (1 to 8) in each variable. The subcubes lie half a side apart.
double modulus_of_smoothness(const Function& f, const Cube& cube, int order, double diameter);

}  // namespace fusefit
#pragma GCC visibility pop
