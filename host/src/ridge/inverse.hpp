// (A + ridge I)^-1 for a symmetric A with no negative eigenvalue, from one factorisation on the device.
#pragma once

#include <memory>

#include "ridge/block.hpp"

namespace fusefit::ridge {

/// With T + ridge I = L D L^T, all that a path needs costs a few operations an entry and a ridge.
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;  ///< entry i lies between rows i - 1 and i; the first is 0

  Index order() const { return std::ssize(diagonal); }
  /// At least the largest eigenvalue, and at most three times that.
  double bound() const;
  Index eigenvalues_above(double level) const;
  /// Of (T + ridge I)^-1, which must exist for this and the next two.
  double inverse_trace(double ridge) const;
  /// Each row x becomes (T + ridge I)^-1 x.
  Block solve(Block rows, double ridge) const;
  /// x^T (T + ridge I)^-1 x for the rows x of a matrix, or for its columns: vectors x ridges.
  Block quadratic_forms(Backend& backend, Matrix<const Any> vectors, bool are_rows,
                        std::span<const double> ridges) const;
  Block times(const Block& rows) const;
};

class Inverse {
 public:
  virtual ~Inverse() = default;
  /// Each row x becomes (A + ridge I)^-1 x.
  virtual Block solve(const Block& rows, double ridge) const = 0;
  /// x^T (A + ridge I)^-1 x, rows x ridges. The rows have the factor's number type, and are overwritten.
  virtual Block quadratic_forms(Matrix<Any> rows, std::span<const double> ridges) const = 0;
  /// The directions in which A exceeds `level`.
  virtual Index rank(double level) const = 0;
  /// The same with its factor rounded to f32, if it is Cholesky's.
  virtual std::unique_ptr<Inverse> rounded() const { return nullptr; }
};

/// Replaces A by Cholesky's factor of A + ridge I, and says whether there is one.
bool factorise(Backend& backend, Matrix<Any> matrix, double ridge);
/// Cholesky's factor of the leading square of `matrix`, which serves this one ridge. Null if there is none.
std::unique_ptr<Inverse> cholesky_inverse(Backend& backend, DeviceMatrix matrix, Index order, double ridge);

/// A = Q T Q^T, which serves every ridge. Reducing A to tridiagonal form takes a third of the time that
/// finding its eigenvectors would.
class Spectrum final : public Inverse {
 public:
  /// Of the leading square of `matrix`.
  Spectrum(Backend& backend, DeviceMatrix matrix, Index order);
  /// The first rows of `vectors` are eigenvectors. A is taken to act on their span alone.
  Spectrum(Backend& backend, DeviceMatrix vectors, std::vector<double> eigenvalues);

  const Tridiagonal& form() const { return form_; }
  /// Each row x becomes Q^T x, or Q x.
  Block to_basis(const Block& rows) const { return change_basis(rows, true); }
  Block from_basis(const Block& rows) const { return change_basis(rows, false); }
  /// Q^T.
  DeviceMatrix basis_vectors() const;

  Block solve(const Block& rows, double ridge) const override {
    return from_basis(form_.solve(to_basis(rows), ridge));
  }
  Block quadratic_forms(Matrix<Any> rows, std::span<const double> ridges) const override;
  Index rank(double level) const override { return form_.eigenvalues_above(level); }

 private:
  Block change_basis(const Block& rows, bool inward) const;

  Backend& backend_;
  DeviceMatrix storage_, scales_;  ///< no scales go with eigenvectors
  Matrix<Any> basis_;
  Tridiagonal form_;
};

/// How far rounding moves a solve. An entry (i, j) of A is taken to be off by `unit` sqrt(d_i d_j), at
/// random, for a diagonal D of sizes. Both figures are estimated from solves with a few probes.
struct Sensitivity {
  double trace;       ///< of D (A + ridge I)^-1
  double distortion;  ///< the error's norm, relative to A + ridge I; a solve is meaningless near 1

  Sensitivity(const Inverse& inverse, double ridge, std::span<const double> sizes, double unit);
};

/// The norm of that error, below which no eigenvalue can be told from 0.
double rounding_level(std::span<const double> sizes, double unit);

}  // namespace fusefit::ridge
