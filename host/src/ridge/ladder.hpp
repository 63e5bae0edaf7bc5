// A path of ridges without a reduction to tridiagonal form, which on a GPU waits on memory once for each
// column. A Cholesky factorisation is made of matrix products, and a few of those serve the whole path.
#pragma once

#include <map>

#include "ridge/inverse.hpp"

namespace fusefit::ridge {

/// K = (A + ridge I)^-1 as a product with an inverted factor. A few Lanczos steps on K then give Gauss's rule
/// for x^T f(K) x, and the inverse at a larger ridge is such a function: K (I + rise K)^-1.
class Rung {
 public:
  /// The rule holds to 1% for ridges up to this many times the rung's own.
  static constexpr double reach = 100;

  /// From Cholesky's factor at that ridge.
  Rung(Backend& backend, Matrix<const Any> factor, double ridge);

  /// Each row x becomes K x.
  Block solve(const Block& rows) const;
  /// Of (A + ridge I)^-1. This and the rank are estimated from a few probes.
  double inverse_trace(double ridge) const;
  Index rank(double level) const;
  /// How far the squared residuals grow from the rung's ridge to each of these, outputs x ridges. `weights`
  /// are the solutions at the rung's.
  Block growth(const Block& weights, std::span<const double> ridges) const;

 private:
  /// K in the Krylov space of each row.
  std::vector<Tridiagonal> project(Block rows) const;

  Backend& backend_;
  double ridge_;
  DeviceMatrix root_;  ///< K = root root^T
  std::vector<Tridiagonal> probed_;
};

/// Factorises A for each ridge that it is asked about, and keeps the results.
class Ladder final : public Inverse {
 public:
  /// Of the leading square of `matrix`.
  Ladder(Backend& backend, DeviceMatrix matrix, Index order);

  /// Starts afresh at the least ridge that will be used. False if there is no factor at that ridge.
  bool stand_at(double ridge);
  const Rung& rung(double ridge) const;

  Block solve(const Block& rows, double ridge) const override;
  /// For one ridge.
  Block quadratic_forms(Matrix<Any> rows, std::span<const double> ridges) const override;
  Index rank(double level) const override { return rungs_.begin()->second.rank(level); }

 private:
  /// Empty if there is none.
  DeviceMatrix factor(double ridge) const;
  const Inverse& between_rungs(double ridge) const;

  Backend& backend_;
  DeviceMatrix storage_;
  Matrix<const Any> matrix_;
  mutable std::map<double, Rung> rungs_;
  mutable std::pair<double, std::unique_ptr<Inverse>> between_;  ///< the last one
};

}  // namespace fusefit::ridge
