// The training loop across ranks. All follow the order that one process would draw for all the rows, and each
// takes the rows of a batch that are its own, so no row travels.
#include <algorithm>
#include <unordered_map>

#include "distributed/replica.hpp"
#include "fusefit/distributed.hpp"
#include "mlp/device_mlp.hpp"
#include "mlp/epoch_loop.hpp"
#include "mlp/layout.hpp"
#include "require.hpp"

namespace fusefit::distributed {
namespace {

/// This rank's rows in the order of an epoch, with their rising places in it.
struct Turns {
  std::vector<Index> places, rows;
};

/// The part of random.permutation(all) that holds the `count` rows from `first`. It makes the same swaps, but
/// keeps only a bit for a row of another rank.
Turns shuffled_turns(Random random, Index all, Index first, Index count) {
  std::vector<bool> own(all);
  std::fill_n(own.begin() + first, count, true);
  std::unordered_map<Index, Index> displaced(count / 2);
  const auto take_row_at = [&](Index place) {
    const auto entry = displaced.extract(place);
    return entry ? entry.mapped() : place - first;
  };
  Turns turns{std::vector<Index>(count), std::vector<Index>(count)};
  for (Index place = all - 1; count > 0; --place) {
    const Index other = random.below(place + 1);
    if (own[other]) {
      turns.places[--count] = place;
      turns.rows[count] = take_row_at(other);
    }
    if (other != place && own[place]) displaced.emplace(other, take_row_at(place));
    own[other] = own[place];
  }
  return turns;
}

class SpreadLoop : public EpochLoop {
 public:
  SpreadLoop(Context& context, Group& group, Checkpoint& member, BatchSource& own,
             std::span<const Index> starts, Element operands, const EpochOptions& options)
      : EpochLoop(context, {&member}, starts.back(), precision_of(operands), options),
        group_(group),
        own_(own),
        first_(starts[group.rank]),
        count_(starts[group.rank + 1] - first_),
        replica_(context, group, cohort_.networks(), operands) {}

 private:
  MatrixView<const double> train_on(Index first, Index count) override {
    if (options_.shuffle && (first == 0 || losses_.empty())) {
      turns_ = {};
      turns_ = shuffled_turns(order_source(member(0)), rows_, first_, count_);
    }
    losses_.clear();
    for (Index begin = first; begin < first + count; begin += batch_) {
      const Index end = std::min(begin + batch_, first + count);
      const Index from = turns_before(begin), taken = turns_before(end) - from;
      const RowBatch batch = taken == 0         ? RowBatch{InputView()}
                             : options_.shuffle ? own_.gather(std::span(turns_.rows).subspan(from, taken))
                                                : own_.slice(from, taken);
      losses_.push_back(replica_.step(batch, end - begin));
    }
    return {losses_.data(), std::ssize(losses_), 1};
  }

  double validation_loss(Index slot) override {
    const auto rows = static_cast<double>(options_.validation->targets.rows);
    double sums[] = {rows > 0 ? rows * EpochLoop::validation_loss(slot) : 0, rows};
    group_.all_reduce<std::plus<>>(std::span<double>(sums));
    return sums[0] / sums[1];
  }

  Index turns_before(Index place) const {
    if (!options_.shuffle) return std::clamp<Index>(place - first_, 0, count_);
    return std::ranges::lower_bound(turns_.places, place) - turns_.places.begin();
  }

  Group& group_;
  BatchSource& own_;
  Index first_, count_;
  Replica replica_;
  Turns turns_;
  std::vector<double> losses_;
};

void check_spread_validation(Group& group, Backend& backend, const kernels::MlpShape& shape,
                             const Validation& validation, Loss loss) {
  const bool has_rows = row_count(validation.inputs) != 0 || validation.targets.rows != 0;
  // Where no rank has rows, each gets the refusal that one process would.
  if (!group.combined<Greatest>(has_rows) || has_rows) check_validation(backend, shape, validation, loss);
  group.require_same("validation patience", validation.patience);
}

}  // namespace

Checkpoint train_epochs(Context& context, Communicator& communicator, const Checkpoint& start,
                        const Points& inputs, const InputView& targets, const EpochOptions& options) {
  return collective(communicator, "fusefit::distributed::train_epochs", [&](Group& group) {
    require(start.rows.empty(), "checkpoint: it lists rows; across ranks, pass each rank's rows themselves");
    group.require_same("checkpoint", start);
    group.require_same("options", options.epochs, options.batch, options.shuffle, options.stretch_schedule,
                       options.validation.has_value());
    const std::vector<Index> starts = group.starts(row_count(inputs));
    check_epoch_options(options, starts.back());
    Checkpoint member = start;
    if (!unfinished({&member, 1}, starts.back(), options.epochs).empty()) {
      const kernels::MlpShape shape = checked_shape(member.state.network);
      const RowBatch given{inputs, targets, options.objective};
      const Element operands = common_operands(group, shape, context.precision(), given);
      if (options.validation)
        check_spread_validation(group, context.backend(), shape, *options.validation, options.objective.loss);
      EpochOptions shared = options;
      shared.progress = [&](EpochProgress& progress) {
        if (options.progress) options.progress(progress);
        progress.cancel = group.combined<Greatest>(progress.cancel);
      };
      BatchSource own(context.backend(), given, shape.outputs());
      SpreadLoop(context, group, member, own, starts, operands, shared).run({&member, 1});
    }
    if (member.status == Checkpoint::Status::diverged) throw_diverged(member.state.diverged_at);
    return member;
  });
}

}  // namespace fusefit::distributed
