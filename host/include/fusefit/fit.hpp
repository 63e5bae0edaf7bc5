#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/model.hpp"
#include "fusefit/ridge.hpp"
#include "fusefit/stored_table.hpp"
#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

struct Progress {
  std::string_view phase;  ///< what is running, in words
  Index step = 0;          ///< steps done; 0 of 0 before training starts
  Index steps = 0;
  double network_deviation = 0;  ///< running RMS error on batches before their update; for squared loss
  std::optional<double> function_deviation;  ///< NN-Tt only
  double loss = 0;                           ///< running mean, on prepared targets
  /// Set it to end the fit. During training, the networks are then scored as they stand; in another phase
  /// the call throws ErrorCode::cancelled.
  bool cancel = false;
};

/// For the models elm and rbf.
struct FeatureChoice {
  std::optional<Index> count;       ///< unset, 1024; rbf has at most one a training row
  std::optional<FeatureKind> kind;  ///< of an ELM; unset, FitOptions::activation names it
  bool sampled = false;             ///< an ELM's weights are from sampled_features, not random_features
  double scale = 1;                 ///< as in FeatureOptions
  int degree = 3;
  Route route = Route::automatic;

  bool operator==(const FeatureChoice&) const = default;
};

struct FitOptions {
  ModelKind model = ModelKind::nntt;
  /// For classification the targets are one column of class numbers, counted from 0.
  Task task = Task::regression;
  std::vector<Index> hidden = {50, 50};
  /// Exactly this many passes, of one point a training row each. Unset, the data sets a cap on the steps, and
  /// NN-Tt stops before it once deviation 1 is under a quarter of deviation 2.
  std::optional<Index> epochs;
  Index batch = 64;
  std::optional<double> ridge;  ///< lambda, of the Gaussian function or the read-out; unset, it is chosen
  double holdout = 0.2;         ///< the share of rows kept back for the test scores, by class for classes
  std::uint64_t seed = 0;
  std::function<void(Progress&)> progress;  ///< called at each phase and training step, and in long phases

  /// Networks to train at once, with the seeds from `seed` on. Each equals the fit of its own seed with the
  /// same `split_seed`.
  Index runs = 1;
  /// Of what the runs share: the split, and NN-Tt's pool of rows. Unset, it is `seed`.
  std::optional<std::uint64_t> split_seed;
  std::optional<Preparation> preparation;  ///< unset, leave-one-out chooses it

  Activation activation = Activation::relu;
  int residual = 0;           ///< as in MlpOptions
  Loss loss = Loss::squared;  ///< NN-Tt takes no other; Huber's delta is one standard deviation of a target
  Method method = Method::adamw;
  std::optional<double> rate, decay;  ///< unset, they follow from the data and the depth
  std::optional<Schedule::Kind> schedule = Schedule::Kind::cosine;  ///< unset keeps the rate constant
  Index warmup_steps = 0;
  /// If set, a share `validation` of the training rows is set aside. A run stops after this many epochs
  /// without a new least loss on those, and gives the network that had it.
  std::optional<Index> patience;
  double validation = 0.1;

  FeatureChoice features;
  /// If set, the model gets a deviation report. NN-Tt always does.
  std::optional<ReportOptions> report;

  /// A deep network gets a shallow one's rate and rule for initial weights, as is conventional.
  bool plain_start = false;
  /// Replaces `hidden` by one layer, whose width, within 8 to 512, follows Barron's rule for the Gaussian
  /// function.
  bool auto_width = false;
};

/// Regression fills mse and r2, in the target's units; classification fills accuracy and auc (one against
/// the rest, averaged over classes). A score that the rows do not define is NaN.
struct Scores {
  Index rows = 0;
  std::optional<double> mse, r2, accuracy, auc;
};

/// What leave-one-out chose for the Gaussian function.
struct FunctionChoice {
  enum class Metric { euclidean, diagonal, full };
  double gamma = 0;
  double ridge = 0;
  bool three_scales = false;  ///< a sum of three Gaussians in place of one
  Metric metric = Metric::euclidean;
  int metric_rounds = 0;
  Index centres = 0;
  bool pooled = false;  ///< fresh points took their targets from cached distances
};

enum class Stop { step_cap, epochs, deviation, patience, cancelled };

struct RunReport {
  std::uint64_t seed = 0;
  Scores train;
  std::optional<Scores> test;
  std::vector<double> test_predictions;  ///< as predict() gives them, at FitReport::test_rows
  Index steps = 0;
  Stop stop = Stop::step_cap;
  std::optional<Deviations> deviations;  ///< NN-Tt only
};

/// Scores are means over the runs. The steps and the stop are the first run's, as the model is.
struct FitReport {
  double sparsity = 0;  ///< Hoyer's, as a mean over the raw rows
  Scores train;
  std::optional<Scores> test;    ///< unset where no row was kept back
  std::vector<Index> test_rows;  ///< rising; a sample of at most 2^18, unless the model is mlp
  Index steps = 0;
  Stop stop = Stop::step_cap;
  std::optional<FunctionChoice> function;         ///< NN-Tt only
  std::vector<double> function_test_predictions;  ///< NN-Tt only: those of the Gaussian function itself
  std::vector<RunReport> runs;
  std::optional<RidgeReport>
      solve;  ///< elm and rbf only: the first run's, with its residual in standardised targets
};

struct Fit {
  Model model;
  FitReport report;
};

/// Splits the rows, prepares them, trains a network and scores it. Both views are on the host. Blocks.
Fit fit(Context& context, const Table& x, MatrixView<const double> y, const FitOptions& options = {});
/// The same where x or y is stored. All models but mlp then hold only samples of the rows, and a few bits a
/// row.
Fit fit(Context& context, const AnyTable& x, const AnyTable& y, const FitOptions& options = {});

/// Predictions, as predict() gives them, against targets as fit() takes them. Both views are on the host.
Scores score(Task task, MatrixView<const double> predictions, MatrixView<const double> y);

}  // namespace fusefit
#pragma GCC visibility pop
