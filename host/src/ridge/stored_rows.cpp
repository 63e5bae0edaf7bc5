// The routes that hold a matrix with A's Gram matrix: A itself where it has few rows, or the R of its QR
// factorisation. Either is centred by projecting out its last column u, which is the intercept's.
//
// With few rows, b = H^T a for (H H^T + ridge I) a = y, and leaving out row i misses it by a_i over entry
// (i, i) of that matrix's inverse. A multiple of u joins the features, so that centring leaves no
// singularity.
#include "fixed_point.hpp"
#include "ridge/routes.hpp"

namespace fusefit::ridge {
namespace {

struct Centred {
  Means means;
  Block intercept;  ///< u, as one row
  Block targets;    ///< outputs x rows
  std::vector<double> spreads;
  std::vector<double> sizes;  ///< an estimate of each feature's squares before centring
  Index dead_features = 0;
  double feature_squares = 0;  ///< an estimate of their sum
  double mean_squares = 0;     ///< what centring took from that sum
  bool finite = false;
};

Centred centre(const Request& request, Matrix<Any> rows) {
  constexpr Index probe_count = 2;
  Backend& backend = request.backend;
  const Element element = rows.data.element();
  Centred centred{{std::vector<double>(rows.columns)},
                  download(backend, corner(rows, 0, rows.columns - 1, rows.rows, 1), true)};
  Means& means = centred.means;
  means.total_weight = dot(centred.intercept.values, centred.intercept.values);
  if (request.intercept) {
    add_scaled(means.values, 1 / means.total_weight, times(backend, centred.intercept, rows).values);
    backend.multiply({DeviceMatrix(backend, centred.intercept, element).view(), true,
                      DeviceMatrix(backend, Block{1, rows.columns, means.values}, element).view(), false,
                      rows, -1, 1});
  }
  centred.targets = download(backend, corner(rows, 0, request.features, rows.rows, request.outputs), true);
  for (Index j = 0; j < request.outputs; ++j)
    centred.spreads.push_back(dot(centred.targets.row(j), centred.targets.row(j)));
  const Block probed = times(backend, probes(probe_count, rows.rows), rows);
  for (Index j = 0; j < request.features; ++j) {
    double squares = 0;
    for (Index p = 0; p < probe_count; ++p) squares += probed(p, j) * probed(p, j) / probe_count;
    const double of_mean = means.total_weight * means.values[j] * means.values[j];
    centred.dead_features += squares <= std::pow(64 * epsilon(element), 2) * of_mean ? 1 : 0;
    centred.sizes.push_back(squares + of_mean);
    centred.feature_squares += squares;
    centred.mean_squares += of_mean;
  }
  centred.finite = std::isfinite(centred.feature_squares + centred.mean_squares + total(centred.spreads));
  return centred;
}

/// The singular value decomposition of centred features, and their least-squares solution in its basis.
struct Decomposition {
  DeviceMatrix left, right;
  std::vector<double> eigenvalues;  ///< the squared singular values
  double level;                     ///< eigenvalues up to this are rounding
  Quadratic solution;               ///< on the directions above that level

  Decomposition(const Request& request, const Centred& centred, Matrix<Any> features) {
    Backend& backend = request.backend;
    const Index order = std::min(features.rows, features.columns);
    left = {backend, features.rows, order, Element::f64};
    right = {backend, order, features.columns, Element::f64};
    const Buffer<double> values(backend, order);
    backend.singular_values({kernels::as<double>(features), left.doubles(), values.data(), right.doubles()});
    eigenvalues = values.download();
    for (double& value : eigenvalues) value *= value;
    const double unit = epsilon(Element::f64) * std::max(4.0, std::log2(static_cast<double>(request.rows)));
    level = unit * unit * (eigenvalues[0] + centred.mean_squares);
    const Index rank = std::ranges::count_if(eigenvalues, [&](double value) { return value > level; });

    const Matrix<Any> span = corner(left.view(), 0, 0, features.rows, rank);
    solution = {times(backend, centred.targets, span), {request.outputs, rank}};
    Block residuals = times(backend, solution.weights, span, true);
    add_scaled(residuals.values, -1, centred.targets.values);
    for (Index j = 0; j < request.outputs; ++j) {
      solution.squares.push_back(dot(residuals.row(j), residuals.row(j)));
      for (Index i = 0; i < rank; ++i) solution.weights(j, i) /= std::sqrt(eigenvalues[i]);
    }
  }

  /// Of the features' Gram matrix. It takes `right`.
  std::unique_ptr<Spectrum> spectrum(Backend& backend) {
    return std::make_unique<Spectrum>(
        backend, std::move(right),
        std::vector(eigenvalues.begin(), eigenvalues.begin() + solution.weights.columns));
  }
};

double root_mean(double squares, const Request& request, const Centred& centred) {
  return std::sqrt(squares / centred.means.total_weight / static_cast<double>(request.outputs));
}

Solution finish(const Request& request, const Centred& centred, const Decomposition& parts,
                const Spectrum& spectrum, RidgeReport report) {
  report.route = Route::qr;
  report.rank += spectrum.form().order();
  report.residual =
      root_mean(total(parts.solution.squares_at(spectrum.form(), report.ridge)), request, centred);
  const Block weights = spectrum.from_basis(parts.solution.minimiser(spectrum.form(), report.ridge));
  return {centred.means.vectors(weights.with_columns(request.features)), std::move(report)};
}

/// `spectrum` is of the rows' Gram matrix, in which u has the eigenvalue `of_intercept`.
Path path_by_rows(const Request& request, const Centred& centred, const Spectrum& spectrum, double level,
                  double of_intercept) {
  const Tridiagonal& form = spectrum.form();
  const Index rows = form.order(), outputs = request.outputs;
  Path path(level, form.bound(), centred.spreads);
  const std::span<const double> ridges = path.ridges();
  const auto taken = [&](Index l) { return request.intercept ? 1 / (of_intercept + ridges[l]) : 0; };
  const Block targets = spectrum.to_basis(centred.targets);
  Block solved{std::ssize(ridges) * outputs, rows, {}};
  for (const double ridge : ridges) {
    const Block more = form.solve(targets, ridge);
    solved.values.insert(solved.values.end(), more.values.begin(), more.values.end());
  }
  if (request.criterion == Criterion::gcv) {
    for (Index r = 0; r < solved.rows; ++r) {
      const Index l = r / outputs;
      const double trace =
          form.inverse_trace(ridges[l]) - taken(l) - static_cast<double>(rows - request.rows) / ridges[l];
      path.add(l, r % outputs,
               dot(solved.row(r), solved.row(r)) * std::pow(static_cast<double>(request.rows) / trace, 2));
    }
    return path;
  }
  const DeviceMatrix basis = spectrum.basis_vectors();
  solved = times(request.backend, solved, basis.view());
  // Those of the inverses, rows x ridges.
  const Block diagonals = form.quadratic_forms(request.backend, basis.view(), false, ridges);
  for (Index r = 0; r < solved.rows; ++r) {
    const Index l = r / outputs;
    double squares = 0;
    for (Index i = 0; i < rows; ++i) {
      const double root = centred.intercept(0, i);
      const double miss =
          solved(r, i) / (diagonals(i, l) - root * root / centred.means.total_weight * taken(l));
      squares += miss * miss;
    }
    path.add(l, r % outputs, squares);
  }
  return path;
}

void take_choice(RidgeReport& report, const Request& request, const Path& path) {
  report.ridge = path.best();
  report.criterion = request.criterion;
  report.path = path.points();
}

/// The solution a of (H H^T + ridge I) a = y, with its weights H^T a, refined against H itself. For the
/// misfit g = y - H H^T a - ridge a, the objective exceeds its minimum by at most |g|^2.
class Duals {
 public:
  /// `unit` is the relative error of a product with H.
  Duals(const Request& request, const Centred& centred, Matrix<const Any> features, double unit)
      : request_(request),
        centred_(centred),
        features_(features),
        unit_(unit),
        weights_{request.outputs, features.columns},
        residuals_(centred.targets) {}

  /// False if the inverse is too rough to bring the misfit within the tolerance, or down to rounding.
  bool solve(const Inverse& inverse, double ridge) {
    constexpr int most_steps = 6;
    Block duals{residuals_.rows, residuals_.columns}, misfit = residuals_;
    for (int step = 0; step < most_steps; ++step) {
      const Block change = inverse.solve(misfit, ridge),
                  of_weights = times(request_.backend, change, features_);
      add_scaled(duals.values, 1, change.values);
      add_scaled(weights_.values, 1, of_weights.values);
      add_scaled(residuals_.values, -1, times(request_.backend, of_weights, features_, true).values);
      misfit = residuals_;
      add_scaled(misfit.values, -ridge, duals.values);
      bool converged = true;
      for (Index j = 0; j < misfit.rows; ++j)
        converged &= dot(misfit.row(j), misfit.row(j)) <= std::max(allowance(j), rounding(j));
      if (converged) return true;
    }
    return false;
  }

  /// Whether the rounding of H and of its products, which the misfit cannot show, is within the tolerance.
  bool is_resolved() const {
    bool resolved = true;
    for (Index j = 0; j < weights_.rows; ++j) resolved &= rounding(j) <= allowance(j);
    return resolved;
  }

  const Block& weights() const { return weights_; }
  double residual_squares() const { return dot(residuals_.values, residuals_.values); }

 private:
  /// Half for the misfit, and half for rounding.
  double allowance(Index output) const {
    return request_.tolerance / 2 * dot(residuals_.row(output), residuals_.row(output));
  }

  double rounding(Index output) const {
    const double mean = centred_.means.values[request_.features + output];
    double terms = centred_.spreads[output] + centred_.means.total_weight * mean * mean;
    for (Index j = 0; j < weights_.columns; ++j)
      terms += centred_.sizes[j] * weights_(output, j) * weights_(output, j);
    return unit_ * unit_ * terms;
  }

  const Request& request_;
  const Centred& centred_;
  Matrix<const Any> features_;
  double unit_;
  Block weights_, residuals_;
};

Attempt solve_by_row_gram(const Request& request, const Centred& centred, Matrix<Any> features,
                          double of_intercept, RidgeReport report) {
  Backend& backend = request.backend;
  const Element element = features.data.element();
  const Index rows = features.rows, extra = request.intercept ? 1 : 0;
  const double unit = 1.5 * epsilon(element);
  if (element != Element::f64 &&
      std::min(*std::ranges::min_element(centred.spreads), centred.feature_squares) < 1e-20)
    return {};
  DeviceMatrix gram(backend, rows, rows, element);
  const kernels::Multiply product{features, false, {}, false, gram.view()};
  request.fixed_point() ? kernels::fixed_point_multiply(backend, product, *request.problem->scratch())
                        : backend.multiply(product);
  std::vector<double> sizes = diagonal_of(backend, gram.view());
  if (!std::isfinite(total(sizes))) return {};
  // Centring leaves the features' own rounding, which is in proportion to their means.
  double level = rounding_level(sizes, unit) + unit * unit * centred.mean_squares;

  std::unique_ptr<Inverse> inverse;
  if (request.ridge && rows > always_spectral) {
    inverse = cholesky_inverse(backend, std::move(gram), rows, report.ridge);
    if (!inverse) return {};
  } else {
    auto spectrum = std::make_unique<Spectrum>(backend, std::move(gram), rows);
    const double norm = spectrum->form().bound();
    level += unit * norm;
    for (double& size : sizes) size += norm / std::sqrt(4.0 * static_cast<double>(rows));
    if (request.ridge) {
      if (spectrum->rank(-report.ridge) < rows) return {};
    } else {
      if (hides_directions(element, request.rows, spectrum->rank(level))) return {};
      const Path path = path_by_rows(request, centred, *spectrum, level, of_intercept);
      take_choice(report, request, path);
      report.limited_by_rounding = path.falls_at_floor(element);
    }
    inverse = std::move(spectrum);
  }
  // The predictions move by about `distortion` / 2 times their error on new rows.
  const double distortion = Sensitivity(*inverse, report.ridge, sizes, unit).distortion;
  report.limited_by_rounding |= !(distortion * distortion <= 16 * request.tolerance);
  report.rank += inverse->rank(level);
  report.route = Route::gram;
  report.operands = request.fixed_point() ? Element::f16 : element;

  features.columns -= extra;
  Duals duals(request, centred, features, std::max(2 * unit, request.feature_error));
  const bool converged = duals.solve(*inverse, report.ridge);
  const bool wants_f32 = request.fixed_point() && !converged && !report.limited_by_rounding;
  report.limited_by_rounding |= !converged || (element != Element::f64 && !duals.is_resolved());
  report.residual = root_mean(duals.residual_squares(), request, centred);
  return Solution{centred.means.vectors(duals.weights()), std::move(report), element, nullptr, wants_f32};
}

}  // namespace

Attempt solve_by_rows(const Request& request, DeviceMatrix rows, bool singular_values) {
  Backend& backend = request.backend;
  const Centred centred = centre(request, rows.view());
  if (!centred.finite) return {};
  const Index count = rows.view().rows, extra = request.intercept ? 1 : 0;
  const Matrix<Any> features = corner(rows.view(), 0, 0, count, request.features + extra);
  const double of_intercept =
      centred.feature_squares > 0 ? centred.feature_squares / static_cast<double>(count) : 1;
  if (request.intercept) {
    Block column{count, 1};
    add_scaled(column.values, std::sqrt(of_intercept / centred.means.total_weight), centred.intercept.values);
    copy(backend, DeviceMatrix(backend, column, Element::f64).view(),
         corner(features, 0, request.features, count, 1));
  }
  RidgeReport report{
      .ridge = request.ridge.value_or(0), .rank = -extra, .dead_features = centred.dead_features};
  if (!singular_values) return solve_by_row_gram(request, centred, features, of_intercept, std::move(report));

  Decomposition parts(request, centred, features);
  if (!request.ridge) {
    DeviceMatrix vectors(backend, count, count, Element::f64);
    backend.pack({count, count, parts.left.view().data, 1, count, vectors.view().data, count, 1});
    const Spectrum spectrum(backend, std::move(vectors), parts.eigenvalues);
    take_choice(report, request, path_by_rows(request, centred, spectrum, parts.level, of_intercept));
  }
  return finish(request, centred, parts, *parts.spectrum(backend), std::move(report));
}

Attempt solve_by_triangle(const Request& request, DeviceMatrix triangle) {
  const Centred centred = centre(request, triangle.view());
  if (!centred.finite) return {};
  Decomposition parts(request, centred, corner(triangle.view(), 0, 0, request.order(), request.features));
  const std::unique_ptr<Spectrum> spectrum = parts.spectrum(request.backend);
  RidgeReport report{.ridge = request.ridge.value_or(0), .dead_features = centred.dead_features};
  if (!request.ridge) {
    Path path(parts.level, parts.eigenvalues[0], centred.spreads);
    if (request.criterion == Criterion::gcv) {
      path.score_by_gcv(request, request.rows, spectrum->form(), parts.solution);
    } else {
      path.score_by_leaving_out(request, centred.means, *spectrum, parts.solution);
    }
    take_choice(report, request, path);
  }
  return finish(request, centred, parts, *spectrum, std::move(report));
}

}  // namespace fusefit::ridge
