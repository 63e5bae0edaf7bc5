// NN-Tt on the caller's own function, which takes the place of the Gaussian one: every step trains on fresh
// points, so there is nothing to overfit, and the only deviation is the network's.
#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "fusefit/fit.hpp"

#pragma GCC visibility push(default)

namespace fusefit {

/// Fills `values`, count x outputs, for `points`, count x inputs. Both are row-major without gaps, on the
/// host. It runs on the calling thread, a few thousand points at a time. What it throws passes through the
/// fit.
using BatchFunction = std::function<void(MatrixView<const double> points, MatrixView<double> values)>;

/// The points with lower[j] <= x[j] <= upper[j]. Equal bounds fix an input.
struct BoxDomain {
  std::vector<double> lower, upper;
};

/// A box, or the surroundings of sample rows on the host: blends of neighbouring rows, with noise, that stay
/// within each column's range. The function is called nowhere else.
using Domain = std::variant<BoxDomain, Table>;

struct SurrogateOptions {
  std::vector<Index> hidden = {50, 50};
  Activation activation = Activation::tanh;  ///< a smooth one has a continuous Jacobian
  Index points = 576'000;                    ///< to train on; each costs one value of the function
  Index batch = 64;
  /// Training stops once the running RMS error on fresh batches, in the function's units, is below it.
  std::optional<double> tolerance;
  Index test_points = 4096;  ///< that the deviations are measured on
  std::uint64_t seed = 0;
  std::function<void(Progress&)> progress;  ///< as for fit(), and cancels in the same way

  int residual = 0;                   ///< as in MlpOptions
  std::optional<double> rate, decay;  ///< of AdamW; unset, they follow from the depth
  ReportOptions report = {};          ///< for the model's deviation report
};

/// Errors are in the function's units, at points that were drawn from the domain apart from all that training
/// saw. Their maximum is no bound; the model's report has bounds and conformal intervals.
struct SurrogateReport {
  Deviation deviation;             ///< over all outputs; also the model's deviation 1
  std::vector<Deviation> outputs;  ///< of each
  Scores test;
  Index steps = 0;
  Stop stop = Stop::step_cap;
  Index evaluations = 0;  ///< the points that the function was asked for, in all
};

struct Surrogate {
  Model model;
  SurrogateReport report;
};

/// Trains a network on a function with this many outputs. A value that is not finite, or that the function
/// leaves unwritten, is refused with its point. Blocks.
Surrogate fit_surrogate(Context& context, const BatchFunction& function, Index outputs, const Domain& domain,
                        const SurrogateOptions& options = {});

}  // namespace fusefit

#pragma GCC visibility pop
