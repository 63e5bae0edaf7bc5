// Routes 1 and 2. The Gram matrix G of the centred features is factorised once, and gives a solution. Where
// its rounding, or its being a sketch's, could leave that solution short of the tolerance, the factorisation
// goes on to precondition conjugate gradients on the rows themselves: a pass costs N M d, and G cost N M^2.
//
// A sketch of s rows has eigenvalues within about (1 +- sqrt(M / s))^2 of G's, so each pass cuts the excess
// of the objective by M / s. It also serves the path: about a converged solution, the exact residuals and
// their gradient with the sketch's curvature give the residuals at every other ridge.
//
// On a GPU the sketch and the first passes may take rough features. They only bring the solution near: a pass
// with the true features always follows, and it alone decides whether the tolerance is met.
//
// A Gram matrix in fixed point is the exact one of rows A + E, for a noise E. Its solution v misses the true
// one by the fit of E v, and by that of the moments E^T r of the residuals; both are known in size.
#include "fixed_point.hpp"
#include "ridge/routes.hpp"
#include "rough_features.hpp"

namespace fusefit::ridge {
namespace {

using Iteration = GramPlan::Iteration;

constexpr double noise_share = kernels::fixed_point_rounding * kernels::fixed_point_rounding;

class NormalEquations {
 public:
  NormalEquations(const Request& request, const GramPlan& plan)
      : request_(request),
        backend_(request.backend),
        plan_(plan),
        features_(request.features),
        unit_(1.5 * epsilon(plan.element)) {
    report_.operands = plan.fixed_point ? Element::f16 : plan.operands;
  }

  Attempt solve(DeviceMatrix gram) {
    if (!centre(gram.view()) || !factorise(std::move(gram))) return {};
    const bool approximate = plan_.fold > 1 || plan_.operands != plan_.element;
    report_.rank = inverse_->rank(level_);
    if (!request_.ridge && hides_directions(plan_.element, live_, report_.rank)) return {};
    first_solution();
    const Sensitivity sensitivity(*inverse_, report_.ridge, sizes_, unit_);
    bool accurate = !approximate && sensitivity.distortion < 0.3 &&
                    within_tolerance(unit_ * unit_ * sensitivity.trace) && squares_are_resolved() &&
                    (!plan_.fixed_point || noise_is_harmless(sensitivity));
    if (plan_.iteration == Iteration::always ||
        (!accurate && plan_.iteration == Iteration::if_needed && sensitivity.distortion < 2)) {
      const double noise = std::max(request_.feature_error, epsilon(plan_.element) / 2);
      accurate = iterate() && sensitivity.distortion < 2 && operands_hide_nothing(sensitivity) &&
                 (plan_.element == Element::f64 || within_tolerance(noise * noise / 10));
    }
    if (path_) {
      accurate = accurate && !path_->falls_at_floor(plan_.element);
      report_.path = path_->points();
    }
    // A feature that seems constant may vary by less than the Gram matrix can show. Among many random ones a
    // few are no loss.
    const Index constants = report_.dead_features - (features_ - live_);
    // In fixed point a leverage is right to about 3e-4, and rounded features may be far noisier than that.
    const bool wants_f32 = plan_.fixed_point && ((path_ && path_->freedom_near_best() < 1e-2) ||
                                                 (!accurate && !request_.problem->feature_noise().empty()));
    report_.limited_by_rounding =
        !accurate || wants_f32 || constants > (request_.linear ? 0 : features_ / 32);
    const double weight = plan_.fold > 1 ? request_.problem->source().total_weight : means_.total_weight;
    report_.residual =
        std::sqrt(std::max(total(squares_), 0.0) / weight / static_cast<double>(request_.outputs));
    return Solution{std::move(vectors_), std::move(report_), plan_.element, std::move(inverse_), wants_f32};
  }

 private:
  /// Takes the intercept out of the Gram matrix, and reads off the targets' rows.
  bool centre(Matrix<Any> gram) {
    const Index order = request_.order();
    sizes_ = diagonal_of(backend_, gram);
    means_ = {std::vector<double>(order), sizes_.back()};
    if (!std::isfinite(total(sizes_)) || !(means_.total_weight > 0)) return false;
    if (request_.intercept) {
      const DeviceMatrix sums(backend_, gram.slice(order - 1, 1), gram.data.element());
      backend_.multiply({sums.view(), true, {}, false, gram, -1 / means_.total_weight, 1});
      add_scaled(means_.values, 1 / means_.total_weight, download(backend_, sums.view()).values);
    }
    const std::vector<double> centred = diagonal_of(backend_, gram);
    for (Index j = 0; j < features_; ++j)
      report_.dead_features += centred[j] <= 8 * unit_ * sizes_[j] ? 1 : 0;
    live_ = features_ - std::count(sizes_.begin(), sizes_.begin() + features_, 0.0);
    spreads_.assign(centred.begin() + features_, centred.end() - 1);
    target_sizes_.assign(sizes_.begin() + features_, sizes_.end() - 1);
    sizes_.resize(features_);
    moments_ = download(backend_, corner(gram, features_, 0, request_.outputs, features_));
    // Squares this small may have lost their terms to underflow.
    return plan_.element == Element::f64 ||
           std::min(*std::ranges::min_element(target_sizes_), *std::ranges::max_element(sizes_)) > 1e-20;
  }

  bool factorise(DeviceMatrix gram) {
    if (plan_.element != gram.view().data.element())
      gram = {backend_, corner(gram.view(), 0, 0, features_, features_), plan_.element};
    if (plan_.fixed_point) add_scaled(sizes_, 1 / noise_share, request_.problem->feature_noise());
    level_ = rounding_level(sizes_, unit_);
    level_ += 3 * operand_noise() * *std::ranges::max_element(sizes_);
    if (request_.ridge && features_ > always_spectral) {
      inverse_ = cholesky_inverse(backend_, std::move(gram), features_, *request_.ridge);
      return inverse_ != nullptr;
    }
    if (plan_.ladder) return set_up_ladder(std::move(gram));
    auto spectrum = std::make_unique<Spectrum>(backend_, std::move(gram), features_);
    spectrum_ = spectrum.get();
    inverse_ = std::move(spectrum);
    // Unlike Cholesky's, this factorisation's errors are in proportion to the whole matrix.
    const double norm = spectrum_->form().bound();
    level_ += unit_ * norm;
    for (double& size : sizes_) size += norm / std::sqrt(4.0 * static_cast<double>(features_));
    return std::isfinite(norm) && (!request_.ridge || inverse_->rank(-*request_.ridge) == features_);
  }

  /// The largest feature sets the rounding level, but Cholesky's errors keep to each feature's own size. So
  /// the path starts as much lower as the mean one is smaller, up to a decade, wherever the factor there is
  /// sound.
  bool set_up_ladder(DeviceMatrix gram) {
    auto ladder = std::make_unique<Ladder>(backend_, std::move(gram), features_);
    const double mean_share =
        total(sizes_) / static_cast<double>(features_) / *std::ranges::max_element(sizes_);
    for (const double lowest : {level_ * std::max(0.1, mean_share), level_}) {
      floor_ = lowest;
      const double ridge = empty_path().ridges().front();
      if (!ladder->stand_at(ridge) || !(Sensitivity(*ladder, ridge, sizes_, unit_).distortion < 1)) continue;
      ladder_ = ladder.get();
      inverse_ = std::move(ladder);
      return true;
    }
    return false;
  }

  double rough_error() const {
    return plan_.rough ? kernels::rough_feature_errors * request_.feature_error : 0;
  }

  /// Rounding the features to 16 bits adds their errors' squares to the diagonal: about this share of it.
  double operand_noise() const {
    if (plan_.operands == plan_.element) return 0;
    return ((plan_.operands == Element::bf16 ? 0x1p-17 : 0x1p-23) + rough_error() * rough_error()) / 3;
  }

  /// Where that noise outweighs both the ridge and a direction's own curvature, the iteration would take the
  /// direction for settled.
  bool operands_hide_nothing(const Sensitivity& sensitivity) const {
    return operand_noise() * *std::ranges::max_element(sizes_) <= 4 * report_.ridge ||
           operand_noise() * sensitivity.distortion / (2 * unit_) < 0.3;
  }

  void first_solution() {
    report_.ridge = request_.ridge ? *request_.ridge : choose_ridge();
    const Block weights = inverse_->solve(moments_, report_.ridge);
    vectors_ = means_.vectors(weights);
    for (Index j = 0; j < request_.outputs; ++j) {
      squares_.push_back(spreads_[j] - dot(moments_.row(j), weights.row(j)) -
                         report_.ridge * dot(weights.row(j), weights.row(j)));
    }
    if (!path_ || plan_.fold == 1) return;
    // A sketch's rows are `fold` times noisier than the rows, which want that much less of a ridge.
    const auto ridges = path_->ridges();
    report_.ridge = *std::ranges::lower_bound(ridges, report_.ridge / static_cast<double>(plan_.fold));
  }

  double choose_ridge() {
    report_.criterion = request_.criterion;
    // A sketch's own path is only a hint, which is not worth a climb of the ladder.
    if (ladder_ != nullptr && plan_.fold > 1) return empty_path().ridges().front();
    if (request_.criterion == Criterion::leave_one_out) {
      path_ = empty_path();
      path_->score_by_leaving_out(request_, means_, *spectrum_,
                                  {{request_.outputs, features_}, spectrum_->to_basis(moments_), spreads_});
    } else {
      score_by_gcv(request_.rows / plan_.fold, {{request_.outputs, features_}, moments_, spreads_});
    }
    return path_->best();
  }

  Path empty_path() const {
    return spectrum_ != nullptr ? Path(level_, spectrum_->form().bound(), spreads_)
                                : Path(floor_, total(sizes_), spreads_);
  }

  /// The quadratic is in the features' own basis.
  void score_by_gcv(Index rows, const Quadratic& quadratic) {
    path_ = empty_path();
    if (ladder_ != nullptr) return path_->score_by_gcv(request_, rows, *ladder_, quadratic);
    const bool at_zero = vectors_.rows == 0;
    path_->score_by_gcv(request_, rows, spectrum_->form(),
                        {at_zero ? quadratic.weights : spectrum_->to_basis(quadratic.weights),
                         spectrum_->to_basis(quadratic.descent), quadratic.squares});
  }

  /// The squares of the terms that make up an output's residuals, to which rounding is in proportion.
  double term_squares(Index output) const {
    double sum = target_sizes_[output];
    for (Index j = 0; j < features_; ++j) sum += sizes_[j] * vectors_(output, j) * vectors_(output, j);
    return sum;
  }

  bool within_tolerance(double share_of_terms) const {
    for (Index j = 0; j < request_.outputs; ++j) {
      if (!(share_of_terms * term_squares(j) <= request_.tolerance * squares_[j])) return false;
    }
    return true;
  }

  bool noise_is_harmless(const Sensitivity& sensitivity) const {
    const double of_moments = noise_share * sensitivity.trace / static_cast<double>(request_.rows);
    for (Index j = 0; j < request_.outputs; ++j) {
      const double intercept = vectors_.row(j).back();
      const double of_values = noise_share * (term_squares(j) + intercept * intercept * means_.total_weight);
      if (!(of_values <= (request_.tolerance - of_moments) * squares_[j])) return false;
    }
    return true;
  }

  /// Whether the squared residuals, as a difference of the Gram matrix's entries, are right to 1%.
  bool squares_are_resolved() const { return within_tolerance(100 * unit_ * request_.tolerance); }

  /// Minus half the gradient of the squared residuals by the weights, with the intercept kept at its best.
  Block descent() const {
    Block result{request_.outputs, features_};
    for (Index j = 0; j < request_.outputs; ++j) {
      for (Index i = 0; i < features_; ++i)
        result(j, i) = means_.values[i] * products_.row(j).back() - products_(j, i);
    }
    return result;
  }

  /// The steps that the factorisation proposes, and in `excess` what each would save if it were exact.
  Block precondition(std::vector<double>& excess) const {
    Block right = descent();
    add_scaled(right.values, -report_.ridge, vectors_.with_columns(features_).values);
    const Block weights = inverse_->solve(right, report_.ridge);
    Block steps = weights.with_columns(request_.order());
    for (Index j = 0; j < request_.outputs; ++j) {
      const double level = request_.intercept ? -products_.row(j).back() / means_.total_weight : 0;
      steps.row(j).back() = level - dot(weights.row(j), means_.values);
      excess[j] = dot(right.row(j), weights.row(j)) + level * level * means_.total_weight;
    }
    return steps;
  }

  /// What a pass should leave of the excess.
  double sketch_rate() const {
    return std::min(static_cast<double>(features_ * plan_.fold) / static_cast<double>(request_.rows), 1.0);
  }

  /// Conjugate gradients at the present ridge, for each output on its own. Rough ones stop a step short.
  bool converge(bool rough) {
    constexpr int most_passes = 40;
    const Index outputs = request_.outputs;
    const double rounding = rough ? rough_error() : unit_;
    std::vector<double> excess(outputs), last_excess(outputs);
    Block directions{outputs, request_.order()};
    for (int pass = 0; pass <= most_passes; ++pass) {
      steps_ = precondition(excess);
      bool converged = true;
      for (Index j = 0; j < outputs; ++j) {
        squares_[j] = dot(vectors_.row(j), products_.row(j));
        const double rate = last_excess[j] > 0 ? excess[j] / last_excess[j] : 0;
        const double left =
            rough ? std::min(1.5 * std::max(rate, sketch_rate()), 1.0) * excess[j] : excess[j];
        // The squares of an exact fit may come out below 0, and steps on from there would only diverge.
        const double allowed =
            request_.tolerance * std::max(squares_[j], 0.0) + rounding * rounding * term_squares(j);
        converged &= left <= allowed && std::isfinite(allowed);
        if (rate > 0) add_scaled(steps_.row(j), rate, directions.row(j));
      }
      if (converged || !std::isfinite(total(excess)) || pass == most_passes) return converged;
      directions = steps_;
      last_excess = excess;
      path_is_current_ = false;
      const Block products = request_.problem->product(directions, rough);
      for (Index j = 0; j < outputs; ++j) {
        const auto weights = directions.row(j).first(features_);
        const double curvature =
            dot(directions.row(j), products.row(j)) + report_.ridge * dot(weights, weights);
        if (!(curvature > 0)) continue;
        add_scaled(vectors_.row(j), excess[j] / curvature, directions.row(j));
        add_scaled(products_.row(j), excess[j] / curvature, products.row(j));
      }
    }
    return false;
  }

  /// Converges, and moves the ridge until the path accepts it.
  bool settle(bool rough) {
    constexpr int most_changes = 3;
    products_ = request_.problem->product(vectors_, rough);
    for (int changes = 0; converge(rough); ++changes) {
      if (report_.criterion != Criterion::gcv) return true;
      if (!std::exchange(path_is_current_, true))
        score_by_gcv(request_.rows, {vectors_.with_columns(features_), descent(), squares_});
      if (path_->accepts(report_.ridge)) return true;
      if (changes == most_changes) break;
      report_.ridge = path_->best();
      path_is_current_ = rough;
    }
    return false;
  }

  bool iterate() {
    report_.route = Route::iterative;
    // The last rough step needs no pass to measure its length: with a sketch's spectrum, this one is best.
    if (plan_.rough && settle(/*rough=*/true))
      add_scaled(vectors_.values, (1 - sketch_rate()) * (1 - sketch_rate()), steps_.values);
    path_is_current_ = false;  // the reported path comes from true features
    return settle(/*rough=*/false);
  }

  const Request& request_;
  Backend& backend_;
  GramPlan plan_;
  Index features_;
  Index live_ = 0;    ///< features that are not 0 on every row
  double unit_;       ///< the relative error of an entry of the Gram matrix
  double level_ = 0;  ///< eigenvalues below this are rounding
  double floor_ = 0;  ///< where a ladder's path starts
  Means means_;
  std::vector<double> sizes_, target_sizes_;  ///< squares of the columns of A
  std::vector<double> spreads_;               ///< the same of the centred targets
  Block moments_;
  std::unique_ptr<Inverse> inverse_;
  const Spectrum* spectrum_ = nullptr;
  const Ladder* ladder_ = nullptr;
  std::optional<Path> path_;
  bool path_is_current_ = false;  ///< no pass has moved the solution since the path was scored about it
  Block vectors_, products_;      ///< the solution so far, and that times A^T A
  Block steps_;                   ///< the direction that the iteration would take next
  std::vector<double> squares_;
  RidgeReport report_{.route = Route::gram};
};

}  // namespace

Attempt solve_normal_equations(const Request& request, DeviceMatrix gram, const GramPlan& plan) {
  return NormalEquations(request, plan).solve(std::move(gram));
}

}  // namespace fusefit::ridge
