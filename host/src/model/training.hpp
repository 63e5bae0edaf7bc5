// The training loop that NN-Tt and the plain network share; they differ in where their batches come from.
#pragma once

#include <functional>
#include <optional>

#include "data/targets.hpp"
#include "fusefit/fit.hpp"
#include "random.hpp"
#include "row_set.hpp"

namespace fusefit {

/// Points drawn and trained on in one call: enough to hide a launch, few enough to stay in cache.
inline constexpr Index points_a_call = 3200;

/// The runs that train at once are as many as keep their parameters, and their points of one call, within
/// this.
inline constexpr Index values_together = Index{1} << 27;

/// Points with their targets, for a run of consecutive steps.
template <class T>
struct BatchesOf {
  RowSetOf<T> inputs;
  std::vector<T> targets;
};

template <class T>
struct CourseOf {
  Optimiser optimiser;  ///< the options may change it, and its schedule is stretched over the course
  Index points;         ///< in all, unless the options give epochs
  /// Fills the empty batches with a run's next `count` points.
  std::function<void(Index run, Index count, BatchesOf<T>& batches)> draw;
  // Both are RMS errors in the targets' units.
  std::optional<double> function_deviation = {};  ///< shown with the progress
  std::optional<double> goal = {};  ///< training stops on reaching it, unless the options give epochs

  /// An epoch draws as many points as there are rows.
  Index length(Index rows, const FitOptions& options) const {
    return options.epochs ? *options.epochs * rows : points;
  }
};

/// Prepared rows with their targets.
template <class T>
struct LessonOf {
  const RowSetOf<T>& x;
  const Targets& y;
  BatchesOf<T> validation;  ///< no rows unless training is to stop early
};

// The Gaussian function's kernels are f32, and so are the points that NN-Tt draws from data.
using Batches = BatchesOf<float>;
using Course = CourseOf<float>;
using Lesson = LessonOf<float>;

struct Training {
  Mlp network;
  Index steps = 0;
  Stop stop = Stop::step_cap;
};

/// Of any widths, without overflow.
double parameter_count(Index inputs, std::span<const Index> hidden, Index outputs);

/// The weights that a run starts from.
Mlp start_of_run(Index inputs, Index outputs, const FitOptions& options, Index run);

/// Each run's own random numbers.
std::vector<Random> streams_of_runs(const FitOptions& options, Random::Use use);

/// One for each of the options' runs, or for those that had begun when the caller cancelled.
template <class T>
std::vector<Training> train_runs(Context& context, const LessonOf<T>& lesson, const CourseOf<T>& course,
                                 const FitOptions& options);

/// Trains on the rows themselves, shuffled anew for each epoch.
template <class T>
std::vector<Training> train_on_data(Context& context, const LessonOf<T>& lesson, const FitOptions& options);

/// wanted - network(x), rows x outputs, in f32 or better.
std::vector<double> residuals(Context& context, const Mlp& network, const Table& x,
                              std::span<const double> wanted);

/// Tells the caller's callback, if any, of a phase that has no steps. Throws if that cancels.
void announce(const FitOptions& options, std::string_view phase);

}  // namespace fusefit
