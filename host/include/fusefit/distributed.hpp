// Solves, training and pair reductions on rows that are spread over ranks, one context each.
//
// A rank passes its own rows, which may be none. The rows of all ranks, in the order of the ranks, are those
// of the call of the same name on one process, and indices count through them. Every rank makes the same
// calls in the same order, with the same options. All calls block. An error on one rank is thrown on all.
#pragma once

#include "fusefit/communicator.hpp"
#include "fusefit/pairs.hpp"
#include "fusefit/ridge.hpp"
#include "fusefit/training.hpp"

#pragma GCC visibility push(default)
namespace fusefit::distributed {

/// The index of this rank's first row, where it has `rows` of them.
Index first_row(Communicator& communicator, Index rows);

/// Gives every rank what rank `root` has.
void broadcast(Communicator& communicator, Features& features, int root = 0);
void broadcast(Communicator& communicator, Mlp& network, int root = 0);

// ---- Ridge regression. Every rank gets the same solution.

/// The context and the communicator must outlive it.
class RidgeAccumulator {
 public:
  RidgeAccumulator(Context& context, Communicator& communicator, const Features& features, Index outputs,
                   const RidgeOptions& options = {});
  RidgeAccumulator(RidgeAccumulator&&) noexcept;
  RidgeAccumulator& operator=(RidgeAccumulator&&) noexcept;
  ~RidgeAccumulator();

  /// A rank adds as many batches as it has, and waits for nobody. If one is refused, the others throw at
  /// their next call that is not add().
  void add(const Samples& samples);
  /// The solution for the rows of all ranks so far; more can follow.
  RidgeSolution solve() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An accumulator's solution for one batch a rank.
RidgeSolution solve_ridge(Context& context, Communicator& communicator, const Features& features,
                          const Samples& samples, const RidgeOptions& options = {});

// ---- Data-parallel training. Every rank starts from the same network, and ends with the same bits.

/// Returns the objective over the rows of all ranks, and leaves its gradient in DeviceMlp::gradients.
double backward(Context& context, Communicator& communicator, DeviceMlp& network, const Points& inputs,
                const InputView& targets, const Objective& objective = {});

/// One optimiser step, whose batch is the rows of all ranks. Returns the loss before the update.
double train_step(Context& context, Communicator& communicator, DeviceMlp& network, const Points& inputs,
                  const InputView& targets, const Objective& objective = {});

/// The steps that one process would take on all the rows: options.batch counts the rows of all ranks. The
/// validation rows are spread too. Any rank's progress callback can cancel. Checkpoint::rows must be empty.
Checkpoint train_epochs(Context& context, Communicator& communicator, const Checkpoint& start,
                        const Points& inputs, const InputView& targets, const EpochOptions& options = {});

// ---- Pair reductions. A rank gets the results for its own queries or rows, and every rank gets an extreme.

Neighbours nearest(Context& context, Communicator& communicator, const Points& queries, const Points& points,
                   const NearestOptions& options = {});

ExtremePair hausdorff(Context& context, Communicator& communicator, const Points& a, const Points& b,
                      const HausdorffOptions& options = {});

ExtremePair diameter(Context& context, Communicator& communicator, const Points& x);

ExtremePair lipschitz_ratio(Context& context, Communicator& communicator, const Points& x, const InputView& y,
                            const SlopeOptions& options = {});

PointSlopes point_slopes(Context& context, Communicator& communicator, const Points& x, const InputView& y,
                         const SlopeOptions& options = {});

std::vector<double> modulus_of_continuity(Context& context, Communicator& communicator, const Points& x,
                                          const InputView& y, std::span<const double> scales);

Envelopes envelopes(Context& context, Communicator& communicator, const Points& queries, const Points& x,
                    const InputView& y, double constant, const SlopeOptions& options = {});

}  // namespace fusefit::distributed
#pragma GCC visibility pop
