// Choosing the ridge. With leverages l_i, the fit that leaves out row i misses it by residual_i / (1 - l_i).
// GCV puts the mean leverage in place of each row's own, and so needs no pass over the rows.
#include <limits>

#include "fixed_point.hpp"
#include "ridge/routes.hpp"

namespace fusefit::ridge {
namespace {

constexpr int steps_a_decade = 2;
constexpr double infinity = std::numeric_limits<double>::infinity();
/// Nearer to 0 than this, 1 - leverage is mostly rounding.
constexpr double least_freedom = 1e-7;

}  // namespace

Block Means::vectors(const Block& weights) const {
  const Index features = weights.columns;
  Block vectors = weights.with_columns(std::ssize(values));
  for (Index j = 0; j < weights.rows; ++j) {
    vectors(j, features + j) = -1;
    vectors.row(j).back() = values[features + j] - dot(weights.row(j), values);
  }
  return vectors;
}

Block Quadratic::minimiser(const Tridiagonal& form, double ridge) const {
  Block moments = form.times(weights);
  add_scaled(moments.values, 1, descent.values);
  return form.solve(std::move(moments), ridge);
}

// The step is solved for in its own right: as a difference it would cancel.
std::vector<double> Quadratic::squares_at(const Tridiagonal& form, double ridge) const {
  Block step = descent;
  add_scaled(step.values, -ridge, weights.values);
  step = form.solve(std::move(step), ridge);
  return squares_after(step, minimiser(form, ridge), ridge);
}

std::vector<double> Quadratic::squares_after(const Block& step, const Block& end, double ridge) const {
  std::vector<double> result = squares;
  for (Index j = 0; j < step.rows; ++j)
    result[j] -= dot(descent.row(j), step.row(j)) + ridge * dot(end.row(j), step.row(j));
  return result;
}

Path::Path(double lowest, double highest, std::vector<double> spreads) : spreads_(std::move(spreads)) {
  lowest = lowest > 0 ? lowest : 1;  // all features are dead, and any ridge does
  const int first = static_cast<int>(std::ceil(steps_a_decade * std::log10(lowest)));
  for (int step = 0; step <= steps_a_decade || ridges_.back() < 10 * highest; ++step) {
    ridges_.push_back(std::pow(10.0, static_cast<double>(first + step) / steps_a_decade));
  }
  scores_.resize(ridges_.size());
  freedoms_.resize(ridges_.size(), 1);
}

double Path::share(Index output, double squares) const {
  if (!(spreads_[output] > 0)) return 0;
  return (std::isnan(squares) ? infinity : std::abs(squares)) / spreads_[output] /
         static_cast<double>(spreads_.size());
}

void Path::add_gcv(const Request& request, Index rows, Index ridge, double directions,
                   std::span<const double> squares) {
  const double freedom = 1 - (directions + (request.intercept ? 1 : 0)) / static_cast<double>(rows);
  for (Index j = 0; j < request.outputs; ++j)
    add(ridge, j, freedom > least_freedom ? squares[j] / (freedom * freedom) : infinity);
}

void Path::score_by_gcv(const Request& request, Index rows, const Tridiagonal& form,
                        const Quadratic& quadratic) {
  allow_for_gcv(rows);
  for (Index l = 0; l < std::ssize(ridges_); ++l) {
    const double fitted = static_cast<double>(form.order()) - ridges_[l] * form.inverse_trace(ridges_[l]);
    add_gcv(request, rows, l, fitted, quadratic.squares_at(form, ridges_[l]));
  }
}

void Path::score_by_gcv(const Request& request, Index rows, const Ladder& ladder,
                        const Quadratic& quadratic) {
  allow_for_gcv(rows);
  const Index a_rung = 1 + std::lround(steps_a_decade * std::log10(Rung::reach));
  for (Index first = 0; first < std::ssize(ridges_); first += a_rung) {
    const Index end = std::min(first + a_rung, std::ssize(ridges_));
    const double ridge = ridges_[first];
    const Rung& rung = ladder.rung(ridge);
    Block step = quadratic.descent, weights = quadratic.weights;
    add_scaled(step.values, -ridge, weights.values);
    step = rung.solve(step);
    add_scaled(weights.values, 1, step.values);
    const std::vector<double> at_rung = quadratic.squares_after(step, weights, ridge);
    const Block growth = rung.growth(weights, std::span(ridges_).subspan(first, end - first));
    std::vector<double> squares(request.outputs);
    for (Index l = first; l < end; ++l) {
      for (Index j = 0; j < request.outputs; ++j) squares[j] = at_rung[j] + growth(j, l - first);
      const double fitted =
          static_cast<double>(request.features) - ridges_[l] * rung.inverse_trace(ridges_[l]);
      add_gcv(request, rows, l, fitted, squares);
    }
    // The squares only grow from here, and no score is below its squares.
    double later = 0;
    for (Index j = 0; j < request.outputs; ++j) later += share(j, squares[j]);
    if (later > (1 + margin_) * *std::min_element(scores_.begin(), scores_.begin() + end)) {
      for (std::vector<double>* values : {&ridges_, &scores_, &freedoms_}) values->resize(end);
    }
  }
}

void Path::score_by_leaving_out(const Request& request, const Means& means, const Spectrum& spectrum,
                                const Quadratic& quadratic) {
  Backend& backend = request.backend;
  const Index count = std::ssize(ridges_), outputs = request.outputs;
  Block rotated{0, spectrum.form().order()};
  for (const double ridge : ridges_) {
    const Block weights = quadratic.minimiser(spectrum.form(), ridge);
    rotated.values.insert(rotated.values.end(), weights.values.begin(), weights.values.end());
    rotated.rows += outputs;
  }
  // The panels are centred, so the vectors need no intercept.
  Block vectors = spectrum.from_basis(rotated).with_columns(request.order());
  for (Index r = 0; r < vectors.rows; ++r) vectors(r, request.features + r % outputs) = -1;
  const Element element = request.problem->element();
  const DeviceMatrix placed_vectors(backend, vectors, element),
      placed_means(backend, Block{1, request.order(), means.values}, element);

  constexpr Index panel_rows = 2048;
  DeviceMatrix basis, rotated_rows;
  if (request.fixed_point()) {
    basis = spectrum.basis_vectors();
    rotated_rows = {backend, std::min(panel_rows, request.problem->source().rows), request.features, element};
  }
  const auto leverages_of = [&](Matrix<Any> rows) {
    if (!request.fixed_point()) return spectrum.quadratic_forms(rows, ridges_);
    const Matrix<Any> in_basis = rotated_rows.view().slice(0, rows.rows);
    kernels::fixed_point_multiply(backend, {rows, false, basis.view(), true, in_basis},
                                  *request.problem->scratch());
    return spectrum.form().quadratic_forms(backend, in_basis, true, ridges_);
  };
  request.problem->for_each_panel(panel_rows, [&](Matrix<Any> panel, Index) {
    const DeviceMatrix roots(backend, corner(panel, 0, request.order() - 1, panel.rows, 1), element);
    const DeviceMatrix misses(backend, panel.rows, vectors.rows, element);
    backend.multiply({roots.view(), false, placed_means.view(), false, panel, -1, 1});
    backend.multiply({panel, false, placed_vectors.view(), true, misses.view()});
    const Block residuals = download(backend, misses.view()), root = download(backend, roots.view());
    const Block leverages = leverages_of(corner(panel, 0, 0, panel.rows, request.features));
    for (Index i = 0; i < panel.rows; ++i) {
      const double of_intercept = request.intercept ? root(i, 0) * root(i, 0) / means.total_weight : 0;
      for (Index l = 0; l < count; ++l) {
        const double freedom = 1 - of_intercept - leverages(i, l);
        freedoms_[l] = std::min(freedoms_[l], freedom);
        for (Index j = 0; j < outputs; ++j) {
          const double miss = residuals(i, l * outputs + j) / freedom;
          add(l, j, freedom > least_freedom ? miss * miss : infinity);
        }
      }
    }
  });
}

Index Path::lowest_index() const { return std::ranges::min_element(scores_) - scores_.begin(); }

double Path::best() const {
  const double enough = (1 + margin_) * scores_[lowest_index()];
  Index l = std::ssize(scores_) - 1;
  while (scores_[l] > enough) --l;
  return ridges_[l];
}

double Path::freedom_near_best() const {
  const Index at = std::ranges::lower_bound(ridges_, best()) - ridges_.begin();
  return freedoms_[std::max<Index>(std::min(at, lowest_index()) - 1, 0)];
}

bool Path::accepts(double ridge) const { return gain_over(ridge) <= margin_ && ridge > 0.09 * best(); }

double Path::gain_over(double ridge) const {
  const Index at =
      std::min(std::ranges::lower_bound(ridges_, ridge) - ridges_.begin(), std::ssize(ridges_) - 1);
  return scores_[at] > scores_[lowest_index()] ? 1 - scores_[lowest_index()] / scores_[at] : 0;
}

bool Path::falls_at_floor(Element element) const {
  return lowest_index() == 0 && gain_over(ridges_[steps_a_decade]) > (element == Element::f64 ? 1e-2 : 5e-3);
}

std::vector<PathPoint> Path::points() const {
  std::vector<PathPoint> points(ridges_.size());
  for (std::size_t l = 0; l < points.size(); ++l) points[l] = {ridges_[l], scores_[l]};
  return points;
}

}  // namespace fusefit::ridge
