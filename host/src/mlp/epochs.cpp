// The training loop on one process.
#include <algorithm>

#include "mlp/arguments.hpp"
#include "mlp/batch_source.hpp"
#include "mlp/device_mlp.hpp"
#include "mlp/epoch_loop.hpp"
#include "mlp/layout.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

class LocalLoop : public EpochLoop {
 public:
  LocalLoop(Context& context, std::vector<Checkpoint*> members, const RowBatch& all, BatchSource& source,
            const EpochOptions& options)
      : EpochLoop(context, std::move(members), all.targets.rows,
                  precision_of(operands_of(context.precision(), all.inputs.values.element,
                                           target_type(all.inputs, all.targets, all.objective.loss))),
                  options),
        source_(source),
        in_place_(!options.shuffle &&
                  std::ranges::all_of(members_, [](Checkpoint* member) { return member->rows.empty(); })),
        orders_(members_.size()) {
    // Dense steps do not depend on where calls are cut, so a large ensemble may take fewer rows a call.
    constexpr Index most_bytes = Index{32} << 20;
    if (all.inputs.sparse || in_place_) return;
    rows_a_call_ =
        std::clamp<Index>(most_bytes / (std::ssize(members_) * source.row_bytes()), 1, usual_rows_a_call);
  }

 private:
  /// The rows of a member's present epoch.
  const std::vector<Index>& order_of(Index k) {
    const Checkpoint& member = *members_[k];
    std::vector<Index>& order = orders_[k];
    if (!options_.shuffle && !member.rows.empty()) return member.rows;
    if (!order.empty() && member.rows_done > 0) return order;
    if (options_.shuffle) {
      order = order_source(member).permutation(rows_);
    } else {
      order.resize(rows_);
      std::iota(order.begin(), order.end(), 0);
    }
    if (!member.rows.empty()) {
      for (Index& row : order) row = member.rows[row];
    }
    return order;
  }

  MatrixView<const double> train_on(Index first, Index count) override {
    chosen_.clear();
    for (Index slot = 0; !in_place_ && slot < std::ssize(cohort_.slots()); ++slot) {
      const auto order = order_of(cohort_.slots()[slot]).begin() + first;
      chosen_.insert(chosen_.end(), order, order + count);
    }
    const auto [inputs, targets, objective] =
        in_place_ ? source_.slice(first, count) : source_.gather(chosen_);
    return cohort_.train(inputs, targets, batch_, objective,
                         in_place_ ? MemberRows::shared : MemberRows::own);
  }

  BatchSource& source_;
  bool in_place_;
  std::vector<std::vector<Index>> orders_;
  std::vector<Index> chosen_;
};

}  // namespace

const Mlp& trained_network(const Checkpoint& checkpoint) {
  if (checkpoint.state.diverged_at > 0) throw_diverged(checkpoint.state.diverged_at);
  return checkpoint.validation.best.layers.empty() ? checkpoint.state.network : checkpoint.validation.best;
}

std::vector<Checkpoint> train_ensemble(Context& context, std::vector<Checkpoint> members,
                                       const Points& inputs, const InputView& targets,
                                       const EpochOptions& options) {
  const kernels::TraceRange range("fusefit::train_ensemble");
  require(!members.empty(), "members: there are none");
  check_epoch_options(options, row_count(inputs));
  std::vector<Checkpoint*> active = unfinished(members, row_count(inputs), options.epochs);
  if (!active.empty()) {
    const kernels::MlpShape shape = checked_shape(active.front()->state.network);
    check_inputs("inputs", shape, inputs);
    check_objective(shape, inputs, targets, options.objective);
    if (options.validation)
      check_validation(context.backend(), shape, *options.validation, options.objective.loss);
    const RowBatch all{inputs, targets, options.objective};
    BatchSource source(context.backend(), all, shape.outputs());
    LocalLoop(context, std::move(active), all, source, options).run(members);
  }
  if (std::ranges::all_of(
          members, [](const Checkpoint& member) { return member.status == Checkpoint::Status::diverged; })) {
    throw_diverged(members.front().state.diverged_at);
  }
  return members;
}

Checkpoint train_epochs(Context& context, const Checkpoint& start, const Points& inputs,
                        const InputView& targets, const EpochOptions& options) {
  return std::move(train_ensemble(context, std::vector{start}, inputs, targets, options).front());
}

}  // namespace fusefit
