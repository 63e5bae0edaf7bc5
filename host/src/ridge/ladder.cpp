#include "ridge/ladder.hpp"

#include <complex>

#include "require.hpp"

namespace fusefit::ridge {
namespace {

/// Gauss's rule errs by about exp(-4 steps / sqrt(reach)). A trace errs by less than sqrt(order / probes).
constexpr Index lanczos_steps = 12, probe_count = 7;

/// (I + rise T)^-1 times the first unit vector.
Block damped_start(const Tridiagonal& form, double rise) {
  Block start{1, form.order()};
  start(0, 0) = rise > 0 ? 1 / rise : 1;
  return rise > 0 ? form.solve(std::move(start), 1 / rise) : start;
}

/// Returns the length that the vector had. One of zeros stays so.
double normalise(std::span<double> vector) {
  const double length = std::sqrt(dot(vector, vector)), scale = length > 0 ? 1 / length : 0;
  for (double& entry : vector) entry *= scale;
  return length;
}

/// A factor at a lower ridge was found, so this takes a matrix of garbage.
[[noreturn]] void fail_to_factorise(double ridge) {
  fail(ErrorCode::numerical, "the Gram matrix has no factor at the ridge ", ridge);
}

}  // namespace

Rung::Rung(Backend& backend, Matrix<const Any> factor, double ridge)
    : backend_(backend), ridge_(ridge), root_(identity(backend, factor.rows, factor.data.element())) {
  backend.triangular_solve({factor, false, root_.view()});
  probed_ = project(probes(probe_count, factor.rows));
}

Block Rung::solve(const Block& rows) const {
  const Element element = root_.view().data.element();
  const DeviceMatrix placed(backend_, rows, element), halfway(backend_, rows.rows, rows.columns, element);
  backend_.multiply({placed.view(), false, root_.view(), false, halfway.view()});
  backend_.multiply({halfway.view(), false, root_.view(), true, placed.view()});
  return download(backend_, placed.view());
}

// The vectors may lose their orthogonality, which Gauss's rule does not need.
std::vector<Tridiagonal> Rung::project(Block rows) const {
  std::vector<Tridiagonal> forms(rows.rows);
  Block earlier{rows.rows, rows.columns};
  for (Index step = 0; step < std::min(lanczos_steps, rows.columns); ++step) {
    for (Index r = 0; r < rows.rows; ++r) {
      const double length = normalise(rows.row(r));
      forms[r].beside.push_back(step > 0 ? length : 0);
    }
    Block next = solve(rows);
    for (Index r = 0; r < rows.rows; ++r) {
      add_scaled(next.row(r), -forms[r].beside.back(), earlier.row(r));
      forms[r].diagonal.push_back(dot(next.row(r), rows.row(r)));
      add_scaled(next.row(r), -forms[r].diagonal.back(), rows.row(r));
    }
    earlier = std::exchange(rows, std::move(next));
  }
  return forms;
}

double Rung::inverse_trace(double ridge) const {
  double sum = 0;
  for (const Tridiagonal& form : probed_) sum += form.times(damped_start(form, ridge - ridge_))(0, 0);
  return sum / probe_count * static_cast<double>(root_.view().rows);
}

// An eigenvalue a of A is hidden to the degree 1 / (1 + (a / level)^2), a step that the rule can follow. That
// is the real part of 1 / (1 + i a / level), and for K's eigenvalue k of (1 - pole / (k + pole)) / slope.
Index Rung::rank(double level) const {
  const std::complex<double> slope(1, -ridge_ / level), pole = std::complex<double>(0, 1 / level) / slope;
  double hidden = 0;
  for (const Tridiagonal& form : probed_) {
    std::complex<double> pivot = form.diagonal.back() + pole;
    for (Index i = form.order() - 1; i > 0; --i)
      pivot = form.diagonal[i - 1] + pole - form.beside[i] * (form.beside[i] / pivot);
    hidden += std::real((1.0 - pole / pivot) / slope) / probe_count;
  }
  return std::lround((1 - std::clamp(hidden, 0.0, 1.0)) * static_cast<double>(root_.view().rows));
}

// The solution c loses d = c - u, with u = (I + rise K)^-1 c. The squares' slope at c is -2 ridge c, and
// A d = rise u - ridge d, so they grow by 2 ridge c . d + d . (rise u - ridge d), in which nothing cancels.
Block Rung::growth(const Block& weights, std::span<const double> ridges) const {
  const std::vector<Tridiagonal> forms = project(weights);
  Block result{weights.rows, std::ssize(ridges)};
  for (Index j = 0; j < result.rows; ++j) {
    const double square = dot(weights.row(j), weights.row(j));
    for (Index l = 0; l < result.columns; ++l) {
      const double rise = ridges[l] - ridge_;
      const std::vector<double> kept = damped_start(forms[j], rise).values;
      std::vector<double> lost(kept.size());
      lost[0] = 1;
      add_scaled(lost, -1, kept);
      result(j, l) = square * (ridge_ * (2 * lost[0] - dot(lost, lost)) + rise * dot(lost, kept));
    }
  }
  return result;
}

Ladder::Ladder(Backend& backend, DeviceMatrix matrix, Index order)
    : backend_(backend), storage_(std::move(matrix)), matrix_(corner(storage_.view(), 0, 0, order, order)) {}

DeviceMatrix Ladder::factor(double ridge) const {
  DeviceMatrix result(backend_, matrix_, matrix_.data.element());
  return factorise(backend_, result.view(), ridge) ? std::move(result) : DeviceMatrix();
}

bool Ladder::stand_at(double ridge) {
  rungs_.clear();
  const DeviceMatrix lower = factor(ridge);
  if (lower.view().data) rungs_.try_emplace(ridge, backend_, lower.view(), ridge);
  return !rungs_.empty();
}

const Rung& Ladder::rung(double ridge) const {
  if (rungs_.contains(ridge)) return rungs_.at(ridge);
  const DeviceMatrix lower = factor(ridge);
  if (!lower.view().data) fail_to_factorise(ridge);
  return rungs_.try_emplace(ridge, backend_, lower.view(), ridge).first->second;
}

const Inverse& Ladder::between_rungs(double ridge) const {
  auto& [own_ridge, inverse] = between_;
  if (inverse && own_ridge == ridge) return *inverse;
  inverse.reset();
  between_ = {ridge,
              cholesky_inverse(backend_, {backend_, matrix_, matrix_.data.element()}, matrix_.rows, ridge)};
  if (!inverse) fail_to_factorise(ridge);
  return *inverse;
}

Block Ladder::solve(const Block& rows, double ridge) const {
  return rungs_.contains(ridge) ? rung(ridge).solve(rows) : between_rungs(ridge).solve(rows, ridge);
}

Block Ladder::quadratic_forms(Matrix<Any> rows, std::span<const double> ridges) const {
  return between_rungs(ridges[0]).quadratic_forms(rows, ridges);
}

}  // namespace fusefit::ridge
