#pragma once

#include <span>
#include <vector>

#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

/// What no sum of ridge functions g(w . x), with each w from a given set of directions, can approximate on
/// [-1, 1]^m. Every such sum integrates to 0 against a signed measure, while this function has the measure's
/// sign at each of its atoms. So every such sum misses the function by 1 or more at some atom.
class RidgeObstacle {
 public:
  /// One direction a row, on the host: at most m (m - 1) / 2 rows of m >= 2 columns.
  explicit RidgeObstacle(MatrixView<const double> directions);

  /// The function, which lies in [-1, 1].
  double operator()(std::span<const double> x) const;
  /// Its Lipschitz constant, sqrt(m - 1).
  double lipschitz() const;

  struct Measure {
    std::vector<double> atoms;  ///< 2^(m - 1) x m, row-major
    std::vector<double> signs;  ///< +1 or -1 an atom
  };
  /// Refused, with its size, if it would not fit in memory.
  Measure measure() const;

 private:
  Index dimension_;
  std::vector<double> half_edges_;  ///< (m - 1) x m: the orthogonal z_k, whose signed sums are the atoms
};

}  // namespace fusefit
#pragma GCC visibility pop
