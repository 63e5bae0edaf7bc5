#include "ridge/inverse.hpp"

#include <array>
#include <limits>

#include "jobs.hpp"

namespace fusefit::ridge {
namespace {

/// D, in T + ridge I = L D L^T.
std::vector<double> pivots_of(const Tridiagonal& t, double ridge) {
  std::vector<double> pivots(t.order());
  double last = 1;
  for (Index i = 0; i < t.order(); ++i) {
    last = t.diagonal[i] + ridge - t.beside[i] * (t.beside[i] / last);
    if (last == 0) last = -std::numeric_limits<double>::min();
    pivots[i] = last;
  }
  return pivots;
}

/// x^T L^-T D^-1 L^-1 x for `Count` interleaved vectors, given the entries below L's diagonal and those of
/// D^-1.
template <Index Count>
std::array<double, Count> weighed_squares(const double* x, std::span<const double> ratios,
                                          std::span<const double> reciprocals) {
  std::array<double, Count> solved = {}, sums = {};
  for (std::size_t i = 0; i < ratios.size(); ++i, x += Count) {
    for (Index r = 0; r < Count; ++r) {
      solved[r] = x[r] - ratios[i] * solved[r];
      sums[r] += solved[r] * solved[r] * reciprocals[i];
    }
  }
  return sums;
}

class CholeskyInverse final : public Inverse {
 public:
  CholeskyInverse(Backend& backend, DeviceMatrix storage, Index order, double ridge)
      : backend_(backend),
        storage_(std::move(storage)),
        factor_(corner(storage_.view(), 0, 0, order, order)),
        ridge_(ridge) {}

  Block solve(const Block& rows, double /*ridge*/) const override {
    const DeviceMatrix placed(backend_, rows, factor_.data.element());
    for (const bool transposed : {false, true})
      backend_.triangular_solve({factor_, transposed, placed.view()});
    return download(backend_, placed.view());
  }

  Block quadratic_forms(Matrix<Any> rows, std::span<const double> /*ridges*/) const override {
    backend_.triangular_solve({factor_, false, rows});
    const Block solved = download(backend_, rows);
    Block forms{rows.rows, 1};
    for (Index i = 0; i < rows.rows; ++i) forms(i, 0) = dot(solved.row(i), solved.row(i));
    return forms;
  }

  /// A feature that repeats another leaves a squared pivot of twice the ridge.
  Index rank(double level) const override {
    return std::ranges::count_if(diagonal_of(backend_, factor_),
                                 [&](double pivot) { return pivot * pivot > 3 * ridge_ + level; });
  }

  std::unique_ptr<Inverse> rounded() const override {
    return std::make_unique<CholeskyInverse>(backend_, DeviceMatrix(backend_, factor_, Element::f32),
                                             factor_.rows, ridge_);
  }

 private:
  Backend& backend_;
  DeviceMatrix storage_;
  Matrix<Any> factor_;
  double ridge_;
};

}  // namespace

double Tridiagonal::bound() const {
  double largest = 0;
  for (Index i = 0; i < order(); ++i) {
    largest = std::max(largest, std::abs(diagonal[i]) + std::abs(beside[i]) +
                                    (i + 1 < order() ? std::abs(beside[i + 1]) : 0));
  }
  return largest;
}

// Sylvester's law of inertia.
Index Tridiagonal::eigenvalues_above(double level) const {
  return std::ranges::count_if(pivots_of(*this, -level), [](double pivot) { return pivot > 0; });
}

// It is the derivative by the ridge of the log determinant, which is the sum of the pivots' logs.
double Tridiagonal::inverse_trace(double ridge) const {
  const std::vector<double> pivots = pivots_of(*this, ridge);
  double trace = 0, slope = 0;
  for (Index i = 0; i < order(); ++i) {
    const double ratio = i > 0 ? beside[i] / pivots[i - 1] : 0;
    slope = 1 + ratio * ratio * slope;
    trace += slope / pivots[i];
  }
  return trace;
}

Block Tridiagonal::solve(Block rows, double ridge) const {
  const std::vector<double> pivots = pivots_of(*this, ridge);
  for (Index r = 0; r < rows.rows && order() > 0; ++r) {
    const std::span<double> x = rows.row(r);
    for (Index i = 1; i < order(); ++i) x[i] -= beside[i] / pivots[i - 1] * x[i - 1];
    x.back() /= pivots.back();
    for (Index i = order() - 2; i >= 0; --i) x[i] = x[i] / pivots[i] - beside[i + 1] / pivots[i] * x[i + 1];
  }
  return rows;
}

// The recurrences of a few vectors run side by side, which vectorises.
Block Tridiagonal::quadratic_forms(Backend& backend, Matrix<const Any> vectors, bool are_rows,
                                   std::span<const double> ridges) const {
  constexpr Index group = 8, groups_a_job = 8;
  const Index count = are_rows ? vectors.rows : vectors.columns;
  Block ratios{std::ssize(ridges), order()}, reciprocals = ratios, forms{count, ratios.rows}, on_host;
  for (Index l = 0; l < ratios.rows; ++l) {
    const std::vector<double> pivots = pivots_of(*this, ridges[l]);
    for (Index i = 0; i < order(); ++i) {
      ratios(l, i) = i > 0 ? beside[i] / pivots[i - 1] : 0;
      reciprocals(l, i) = 1 / pivots[i];
    }
  }
  if (!backend.shares_host_memory()) {
    on_host = download(backend, vectors);
    vectors = {kernels::DevicePtr(on_host.values.data()), on_host.rows, on_host.columns};
  }
  const Index vector_stride = are_rows ? vectors.stride : 1, entry_stride = are_rows ? 1 : vectors.stride;
  const auto threads =
      static_cast<int>(std::clamp<Index>(count * order() * ratios.rows >> 17, 1, backend.threads()));
  run_jobs(threads, kernels::ceil_div(count, group * groups_a_job), [&](Index job) {
    std::vector<double> entries(order() * group);
    for (Index first = job * groups_a_job * group; first < std::min(count, (job + 1) * groups_a_job * group);
         first += group) {
      const Index size = std::min(group, count - first);
      kernels::pack_on_host({size, order(), vectors.data + first * vector_stride, vector_stride, entry_stride,
                             kernels::DevicePtr(entries.data()), 1, group});
      for (Index l = 0; l < ratios.rows; ++l) {
        const auto sums = weighed_squares<group>(entries.data(), ratios.row(l), reciprocals.row(l));
        for (Index r = 0; r < size; ++r) forms(first + r, l) = sums[r];
      }
    }
  });
  return forms;
}

Block Tridiagonal::times(const Block& rows) const {
  Block product{rows.rows, order()};
  for (Index r = 0; r < rows.rows; ++r) {
    for (Index i = 0; i < order(); ++i) {
      product(r, i) += diagonal[i] * rows(r, i);
      if (i == 0) continue;
      product(r, i) += beside[i] * rows(r, i - 1);
      product(r, i - 1) += beside[i] * rows(r, i);
    }
  }
  return product;
}

bool factorise(Backend& backend, Matrix<Any> matrix, double ridge) {
  const Buffer<int> failed(backend, 1);
  backend.cholesky({matrix, ridge, failed.data()});
  return failed.download()[0] == 0;
}

std::unique_ptr<Inverse> cholesky_inverse(Backend& backend, DeviceMatrix matrix, Index order, double ridge) {
  if (!factorise(backend, corner(matrix.view(), 0, 0, order, order), ridge)) return nullptr;
  return std::make_unique<CholeskyInverse>(backend, std::move(matrix), order, ridge);
}

Spectrum::Spectrum(Backend& backend, DeviceMatrix matrix, Index order)
    : backend_(backend),
      storage_(std::move(matrix)),
      scales_(backend, 1, order, storage_.view().data.element()),
      basis_(corner(storage_.view(), 0, 0, order, order)) {
  DeviceMatrix bands(backend, 2, order, basis_.data.element());
  bands.zero();
  backend.tridiagonalise({basis_, scales_.view().data, bands.view().data, bands.view().data + order});
  const std::vector<double> both = download(backend, bands.view()).values;
  form_ = {{both.begin(), both.begin() + order}, {both.begin() + order - 1, both.end() - 1}};
  form_.beside[0] = 0;
}

Spectrum::Spectrum(Backend& backend, DeviceMatrix vectors, std::vector<double> eigenvalues)
    : backend_(backend),
      storage_(std::move(vectors)),
      basis_(storage_.view().slice(0, std::ssize(eigenvalues))) {
  form_.beside.resize(eigenvalues.size());
  form_.diagonal = std::move(eigenvalues);
}

Block Spectrum::change_basis(const Block& rows, bool inward) const {
  if (!scales_.view().data) return times(backend_, rows, basis_, inward);
  const DeviceMatrix placed(backend_, rows, basis_.data.element());
  backend_.rotate({basis_, scales_.view().data, inward, placed.view()});
  return download(backend_, placed.view());
}

DeviceMatrix Spectrum::basis_vectors() const {
  const Element element = basis_.data.element();
  if (!scales_.view().data) return {backend_, basis_, element};
  DeviceMatrix vectors = identity(backend_, basis_.rows, element);
  backend_.rotate({basis_, scales_.view().data, false, vectors.view()});
  return vectors;
}

Block Spectrum::quadratic_forms(Matrix<Any> rows, std::span<const double> ridges) const {
  if (scales_.view().data) {
    backend_.rotate({basis_, scales_.view().data, true, rows});
    return form_.quadratic_forms(backend_, rows, true, ridges);
  }
  if (form_.order() == 0) return {rows.rows, std::ssize(ridges)};
  const DeviceMatrix rotated(backend_, rows.rows, form_.order(), basis_.data.element());
  backend_.multiply({rows, false, basis_, true, rotated.view()});
  return form_.quadratic_forms(backend_, rotated.view(), true, ridges);
}

Sensitivity::Sensitivity(const Inverse& inverse, double ridge, std::span<const double> sizes, double unit) {
  constexpr Index count = 3;
  Block right = probes(count, std::ssize(sizes));
  for (Index at = 0; at < std::ssize(right.values); ++at)
    right.values[at] *= std::sqrt(sizes[at % right.columns]);
  const Block solved = inverse.solve(right, ridge);
  double squares = 0;
  for (Index at = 0; at < std::ssize(right.values); ++at)
    squares += sizes[at % right.columns] * solved.values[at] * solved.values[at];
  trace = std::abs(dot(right.values, solved.values)) / count;
  distortion = 2 * unit * std::sqrt(squares / count);
}

double rounding_level(std::span<const double> sizes, double unit) {
  return 2 * unit * std::sqrt(*std::ranges::max_element(sizes)) * std::sqrt(total(sizes));
}

}  // namespace fusefit::ridge
