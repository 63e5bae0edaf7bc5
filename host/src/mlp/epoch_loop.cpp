#include "mlp/epoch_loop.hpp"

#include <algorithm>

#include "mlp/arguments.hpp"
#include "staging.hpp"

namespace fusefit {
namespace {

using Status = Checkpoint::Status;

Index rows_of(const Checkpoint& member, Index all) {
  return member.rows.empty() ? all : std::ssize(member.rows);
}

/// The states to start from, with their schedules stretched.
std::vector<TrainingState> starts_of(const std::vector<Checkpoint*>& members, Index rows,
                                     const EpochOptions& options) {
  const Checkpoint& first = *members.front();
  const Index batch = std::min(options.batch, rows);
  const Index steps_left =
      (options.epochs - std::ssize(first.losses)) * kernels::ceil_div(rows, batch) - first.rows_done / batch;
  std::vector<TrainingState> starts;
  for (Checkpoint* member : members) {
    TrainingState& state = starts.emplace_back(std::move(member->state));
    Schedule& schedule = state.optimiser.schedule;
    if (options.stretch_schedule && schedule.steps == 0) {
      schedule.steps = std::max<Index>(state.step + steps_left - schedule.warmup_steps, 1);
    }
  }
  return starts;
}

}  // namespace

void check_epoch_options(const EpochOptions& options, Index all_rows) {
  constexpr Index max_epochs = 1'000'000'000;
  require(options.epochs >= 0 && options.epochs <= max_epochs, "epochs: ", options.epochs,
          " is not within 0 to ", max_epochs);
  require(options.batch >= 1, "batch: ", options.batch, " is less than 1");
  require(options.objective.loss != Loss::upstream,
          "loss: upstream gradients hold for one step only; use train()");
  require(all_rows >= 1, "inputs: there are no rows");
}

void check_validation(Backend& backend, const kernels::MlpShape& shape, const Validation& validation,
                      Loss loss) try {
  check_inputs("inputs", shape, validation.inputs);
  check_objective(shape, validation.inputs, validation.targets,
                  {.loss = loss, .row_weights = validation.row_weights});
  require(validation.targets.rows > 0, "inputs: there are no rows");
  require(validation.patience >= 1, "patience: ", validation.patience, " is less than 1");
  check_finite("inputs", HostPoints(backend, validation.inputs).table());
  const HostPoints targets(backend, validation.targets);
  check_finite("targets", targets.table());
  if (are_classes(validation.targets, loss)) checked_classes(targets.table(), shape.outputs());
} catch (const Error& error) {
  throw Error(error.code(), std::string("validation ") + error.what());
}

std::vector<Checkpoint*> unfinished(std::span<Checkpoint> members, Index all_rows, Index epochs) {
  std::vector<Checkpoint*> found;
  for (Checkpoint& member : members) {
    if (member.status == Status::stopped_early || member.status == Status::diverged) continue;
    member.status = std::ssize(member.losses) < epochs ? Status::unfinished : Status::finished;
    if (member.status == Status::finished) continue;
    found.push_back(&member);
    const Checkpoint& first = *found.front();
    const Index count = rows_of(member, all_rows);
    require(count == rows_of(first, all_rows), "members: one has ", count, " rows, and another ",
            rows_of(first, all_rows));
    require(member.losses.size() == first.losses.size() && member.rows_done == first.rows_done,
            "members: they have not all come equally far");
    require(member.rows_done >= 0 && member.rows_done < count, "checkpoint: it has done ", member.rows_done,
            " rows of an epoch, and there are ", count);
    require(member.validation.best_epoch >= 0 &&
                member.validation.best_epoch <= std::ssize(member.validation.losses),
            "checkpoint: its best epoch has no validation loss");
    for (const Index row : member.rows) {
      require(row >= 0 && row < all_rows, "rows: ", row, " is not within 0 to ", all_rows - 1);
    }
  }
  return found;
}

EpochLoop::EpochLoop(Context& context, std::vector<Checkpoint*> members, Index all_rows, Precision precision,
                     const EpochOptions& options)
    : options_(options),
      members_(std::move(members)),
      rows_(rows_of(*members_.front(), all_rows)),
      batch_(std::min(options.batch, rows_)),
      cohort_(context, starts_of(members_, rows_, options), precision) {}

void EpochLoop::run(std::span<const Checkpoint> all) {
  for (bool cancelled = false; !cancelled && !cohort_.slots().empty();) {
    EpochProgress progress{std::ssize(member(0).losses) + 1, member(0).rows_done, rows_, all};
    // A short batch has a call of its own, so that its bits do not depend on the cuts before it.
    const Index left = rows_ - progress.rows_done;
    const Index count =
        left < batch_ ? left : std::min(kernels::round_up(rows_a_call_, batch_), left - left % batch_);
    const MatrixView<const double> losses = train_on(progress.rows_done, count);
    for (Index slot = losses.columns - 1; slot >= 0; --slot) account(slot, losses, count);
    progress.rows_done += count;
    if (options_.progress) options_.progress(progress);
    cancelled = progress.cancel;
  }
  while (!cohort_.slots().empty()) retire(std::ssize(cohort_.slots()) - 1, Status::unfinished);
}

double EpochLoop::validation_loss(Index slot) {
  return cohort_.loss(slot, *options_.validation, options_.objective);
}

void EpochLoop::account(Index slot, MatrixView<const double> losses, Index count) {
  Checkpoint& own = member(slot);
  for (Index step = 0; step < losses.rows; ++step) {
    if (!std::isfinite(losses(step, slot))) return retire(slot, Status::diverged);
    own.loss_sum += losses(step, slot) * static_cast<double>(std::min(batch_, count - step * batch_));
  }
  own.rows_done += count;
  if (own.rows_done < rows_) return;
  own.losses.push_back(std::exchange(own.loss_sum, 0) / static_cast<double>(std::exchange(own.rows_done, 0)));
  if (options_.validation &&
      cohort_.record(slot, validation_loss(slot), options_.validation->patience, own.validation)) {
    retire(slot, Status::stopped_early);
  } else if (std::ssize(own.losses) == options_.epochs) {
    retire(slot, Status::finished);
  }
}

void EpochLoop::retire(Index slot, Status status) {
  Checkpoint& own = member(slot);
  own.state = cohort_.retire(slot);
  own.status = own.state.diverged_at > 0 ? Status::diverged : status;
}

}  // namespace fusefit
