// The routes to a solution. Each measures whether its rounding was small enough, and says so.
#pragma once

#include "ridge/ladder.hpp"
#include "ridge/problem.hpp"

namespace fusefit::ridge {

/// What the routes need to know of a problem and its options.
struct Request {
  Backend& backend;
  Index features, outputs;
  Index rows;  ///< of positive weight
  std::optional<double> ridge;
  Criterion criterion;  ///< not automatic
  bool intercept;
  double tolerance;
  bool linear;                 ///< the features are the caller's own columns
  Problem* problem = nullptr;  ///< null where the rows cannot be read again
  double feature_error = 0;    ///< measured, as a share of the features' size

  Index order() const { return features + outputs + 1; }
  bool fixed_point() const { return problem != nullptr && problem->fixed_point(); }
};

Request request_for(Backend& backend, const Features& features, const Source& source,
                    const RidgeOptions& options, Precision precision);

/// A read-out as vectors v = [b, -e, intercept], one an output, so that A v is that output's residuals.
struct Solution {
  Block vectors;
  RidgeReport report;
  Element element = Element::f64;
  std::unique_ptr<Inverse> inverse;  ///< of the centred Gram matrix of the features, if the route had that
  bool wants_f32 = false;            ///< it is limited by a rounding to fixed point that f32 would be spared
};

/// Nothing, if the factorisation failed or the matrix is not finite.
using Attempt = std::optional<Solution>;

/// How a Gram matrix was made, and what may follow.
struct GramPlan {
  Element element = Element::f64;  ///< of the features and the factorisation
  Element operands = element;
  Index fold = 1;
  enum class Iteration { never, if_needed, always } iteration = Iteration::never;
  bool fixed_point = false;
  bool rough = false;   ///< the sketch and all passes but the last ones take rough features
  bool ladder = false;  ///< GCV's path comes from a Ladder, and not from a Spectrum
};

/// The plans to try, in order. It measures the request's `feature_error` if they need that.
std::vector<GramPlan> gram_plans(Request& request, Route route, Precision precision);

/// From the lower triangle of A^T A, or of its sketch's.
Attempt solve_normal_equations(const Request& request, DeviceMatrix gram, const GramPlan& plan);
/// From A itself, for no more rows than features: by the Gram matrix of its rows, or by its singular values.
Attempt solve_by_rows(const Request& request, DeviceMatrix rows, bool singular_values);
/// From the R of A's QR factorisation.
Attempt solve_by_triangle(const Request& request, DeviceMatrix triangle);

/// Tries routes, cheapest first, until one is accurate.
Solution solve(Problem& problem, const RidgeOptions& options, Precision precision);
RidgeSolution publish(const Solution& solution, std::span<const double> shift);

// What the routes share.

/// What an intercept takes from each column of A: its weighted mean. All are 0 without an intercept.
struct Means {
  std::vector<double> values;
  double total_weight = 0;

  /// The vectors for the weights b, outputs x features, each with its best intercept.
  Block vectors(const Block& weights) const;
};

/// The squared residuals near a read-out, one an output, in a spectrum's basis: at weights c they are
/// squares - 2 descent . (c - weights) + (c - weights)^T T (c - weights).
struct Quadratic {
  Block weights, descent;
  std::vector<double> squares;

  Block minimiser(const Tridiagonal& form, double ridge) const;
  std::vector<double> squares_at(const Tridiagonal& form, double ridge) const;
  /// At `end`, which is the minimiser for that ridge and lies `step` from the weights.
  std::vector<double> squares_after(const Block& step, const Block& end, double ridge) const;
};

/// Scores for ridges from the rounding level up to where nothing is fitted.
class Path {
 public:
  /// `spreads` are each output's squares about its mean.
  Path(double lowest, double highest, std::vector<double> spreads);

  std::span<const double> ridges() const { return ridges_; }
  /// GCV cannot see that a feature which is active on a row or two fits those rows at the cost of new ones,
  /// and may gain a trifle from a ridge that is far too small. So such gains are not taken.
  void allow_for_gcv(Index rows) { margin_ = std::min(3e-3, 300 / static_cast<double>(rows)); }
  /// Adds squared errors of an output, at one of the ridges.
  void add(Index ridge, Index output, double squares) { scores_[ridge] += share(output, squares); }
  void score_by_gcv(const Request& request, Index rows, const Tridiagonal& form, const Quadratic& quadratic);
  /// The same for a quadratic in the features' own basis. The path ends where no larger ridge can be best.
  void score_by_gcv(const Request& request, Index rows, const Ladder& ladder, const Quadratic& quadratic);
  /// Reads the rows again.
  void score_by_leaving_out(const Request& request, const Means& means, const Spectrum& spectrum,
                            const Quadratic& quadratic);

  /// The largest ridge whose score is as good as the least.
  double best() const;
  /// Whether `ridge` is near enough to the best one to stand.
  bool accepts(double ridge) const;
  /// Whether the score is still falling where the rounding of `element` ends the path.
  bool falls_at_floor(Element element) const;
  std::vector<PathPoint> points() const;
  /// The least 1 - leverage that leaving out met, from just below the best ridge up.
  double freedom_near_best() const;

 private:
  /// What an output's squared errors add to a score.
  double share(Index output, double squares) const;
  /// For a fit that spends so many `directions` on the features.
  void add_gcv(const Request& request, Index rows, Index ridge, double directions,
               std::span<const double> squares);
  Index lowest_index() const;
  /// The share of the score at `ridge` that the lowest one saves.
  double gain_over(double ridge) const;

  std::vector<double> ridges_, scores_, spreads_;
  std::vector<double> freedoms_;  ///< the least of any row, at each ridge
  double margin_ = 0;             ///< scores within this share of the least are as good
};

/// Up to this order a given ridge also takes a Spectrum, which tells the rank exactly.
constexpr Index always_spectral = 64;

/// Many directions under f32's rounding level mean a spectrum that falls steadily, and any amount of signal
/// may hide there, where no path would show it.
inline bool hides_directions(Element element, Index directions, Index resolved) {
  return element != Element::f64 && directions - resolved > directions / 32;
}

}  // namespace fusefit::ridge
