// The training loop: epochs of shuffled rows, early stopping, cancelling and resuming.
#pragma once

#include <functional>
#include <optional>

#include "fusefit/mlp.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

/// The losses on validation rows, one an epoch, and the network that had the least.
struct ValidationRecord {
  std::vector<double> losses;
  Index best_epoch = 0;  ///< counted from 1
  Mlp best;
};

/// One network's way through the loop. `{{network, optimiser}, seed}` is a fresh start, and what the loop
/// returns can be passed to it again.
struct Checkpoint {
  enum class Status { unfinished, finished, stopped_early, diverged };

  TrainingState state;
  std::uint64_t seed = 0;  ///< of the order of the rows
  /// The rows to train on, which may repeat; empty takes all. Members of an ensemble take equally many.
  std::vector<Index> rows = {};

  Status status = Status::unfinished;
  std::vector<double> losses = {};  ///< the mean over each finished epoch
  Index rows_done = 0;              ///< of the epoch after those
  double loss_sum = 0;              ///< over those rows
  ValidationRecord validation = {};
};

/// The best network on the validation rows if there were any, or else the last. Throws
/// ErrorCode::numerical, naming the step, if it diverged.
const Mlp& trained_network(const Checkpoint& checkpoint);

struct Validation {
  Points inputs;
  InputView targets;
  Index patience = 10;  ///< a network stops after this many epochs without a new least loss
  InputView row_weights = {};
};

struct EpochProgress {
  Index epoch = 0;  ///< counted from 1
  Index rows_done = 0, rows = 0;
  /// Only their losses, validation and status are up to date.
  std::span<const Checkpoint> members;
  bool cancel = false;  ///< set it to end the call, with checkpoints that can be resumed
};

struct EpochOptions {
  Index epochs = 100;  ///< in all, with those of earlier calls
  Index batch = 64;
  bool shuffle = true;
  /// A schedule without steps falls over all the epochs. If false, it keeps the rate constant.
  bool stretch_schedule = true;
  Objective objective = {};
  std::optional<Validation> validation = {};  ///< its loss leaves out the term on slopes
  /// Called at the end of each epoch, and every few thousand rows within it.
  std::function<void(EpochProgress&)> progress = {};
};

/// Trains an ensemble. A member that stops or diverges leaves the others as they would be alone; the call
/// throws only if all diverge. A run that is cancelled and resumed ends with the bits of an unbroken one.
/// Blocks.
std::vector<Checkpoint> train_ensemble(Context& context, std::vector<Checkpoint> members,
                                       const Points& inputs, const InputView& targets,
                                       const EpochOptions& options = {});

/// The same for one network.
Checkpoint train_epochs(Context& context, const Checkpoint& start, const Points& inputs,
                        const InputView& targets, const EpochOptions& options = {});

}  // namespace fusefit
#pragma GCC visibility pop
