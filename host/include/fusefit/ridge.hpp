// Ridge regression on features: the read-out b and intercept that minimise
//   sum over rows of weight |h(x) b + intercept - y|^2 + ridge |b|^2
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "fusefit/features.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

enum class Route {
  automatic,  ///< the cheapest one that the measured conditioning allows
  iterative,  ///< conjugate gradients on the rows, preconditioned by a sketched or rounded Gram matrix
  gram,       ///< one factorisation of the Gram matrix of the features, or of the rows where those are fewer
  qr,         ///< streamed QR and a singular value decomposition, which never square the condition number
};

enum class Criterion {
  automatic,  ///< leave-one-out for up to three rows a feature, and GCV beyond
  gcv,
  leave_one_out,
};

struct RidgeOptions {
  std::optional<double> ridge;  ///< unset, the criterion chooses it; 0 gives the solution of least norm
  Criterion criterion = Criterion::automatic;
  Route route = Route::automatic;
  bool intercept = true;
  /// The share of the squared residuals by which the objective may exceed its minimum. Unset, it is 1e-4; or
  /// 1e-12 for linear features and on a context whose precision is f64.
  std::optional<double> tolerance;
};

struct PathPoint {
  double ridge;
  double score;  ///< the criterion's squared error, as a share of the targets' own, averaged over outputs
};

struct RidgeReport {
  Route route = Route::gram;
  Element operands = Element::f64;  ///< of the factorised matrix's products; a CPU's f16 is fixed point
  double ridge = 0;
  /// The independent directions among the features, as far as the route's rounding can tell. A given ridge on
  /// more than 64 features and rows is solved by Cholesky, which counts only the directions that outweigh it.
  Index rank = 0;
  Index dead_features = 0;  ///< those that are 0 on every row, or with an intercept constant
  double residual = 0;      ///< the weighted root mean square over rows and outputs
  Index passes = 0;         ///< over the rows, those of abandoned routes included
  /// Whether another route would have been more accurate. Only a forced route or an accumulator leaves it
  /// set.
  bool limited_by_rounding = false;
  Criterion criterion = Criterion::automatic;  ///< what chose the ridge, if anything did
  std::vector<PathPoint> path;                 ///< by rising ridge; empty if the ridge was given
};

struct RidgeSolution {
  Readout readout;
  RidgeReport report;
};

/// Rows with their targets. Views may hold any number type, in host or device memory.
struct Samples {
  Points x;
  InputView y;
  InputView weights = {};  ///< one column, not negative; empty stands for ones
};

/// Reads the rows a few times over, in memory that does not grow with their number. Blocks.
RidgeSolution solve_ridge(Context& context, const Features& features, const Samples& samples,
                          const RidgeOptions& options = {});

/// Independent problems on the same features, side by side: problem p has rows bounds[p] to bounds[p + 1].
/// The automatic criterion is GCV. Blocks.
std::vector<RidgeSolution> solve_ridge_batch(Context& context, const Features& features,
                                             const Samples& samples, std::span<const Index> bounds,
                                             const RidgeOptions& options = {});

/// All that an accumulator has seen, in a form that can travel between processes. For the matrix A whose rows
/// are sqrt(weight) [h(x), y - shift, 1], it holds the lower triangle of A^T A, or the R of A = Q R.
struct RidgeState {
  Route route = Route::gram;  ///< gram or qr
  Index rows = 0;
  std::vector<double> shift;
  std::vector<double> matrix;  ///< square and row-major, of order features + outputs + 1
};

/// A ridge problem whose rows are each seen once, in f64. With Route::automatic it starts on QR, and moves to
/// the faster Gram matrix once the rows so far show that to be as accurate. The context must outlive it.
class RidgeAccumulator {
 public:
  RidgeAccumulator(Context& context, const Features& features, Index outputs,
                   const RidgeOptions& options = {});
  RidgeAccumulator(RidgeAccumulator&&) noexcept;
  RidgeAccumulator& operator=(RidgeAccumulator&&) noexcept;
  ~RidgeAccumulator();

  /// A batch that is refused leaves no trace. With Route::gram and dense views in the device's memory this
  /// only enqueues work: after one call of the same shape it neither allocates nor waits.
  void add(const Samples& samples);
  /// Adds the rows of an accumulator with the same features, outputs and intercept option.
  void merge(const RidgeState& other);
  void merge(const RidgeAccumulator& other);
  RidgeState state() const;
  /// The solution for the rows so far; more can follow. An unset ridge is chosen by GCV. Blocks.
  RidgeSolution solve() const;

 private:
  class [[gnu::visibility("hidden")]] Sums;
  std::unique_ptr<Sums> sums_;
};

}  // namespace fusefit
#pragma GCC visibility pop
