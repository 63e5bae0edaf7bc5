#include "mlp/cohort.hpp"

#include <cmath>
#include <numeric>

#include "mlp/device_mlp.hpp"

namespace fusefit {

Cohort::Cohort(Context& context, std::span<const TrainingState> starts, Precision precision)
    : context_(context), networks_(context, starts), slots_(starts.size()) {
  networks_.set_precision(precision);
  std::iota(slots_.begin(), slots_.end(), 0);
}

MatrixView<const double> Cohort::train(const Points& inputs, const InputView& targets, Index batch,
                                       const Objective& objective, MemberRows rows) {
  const Index count = std::ssize(slots_),
              share = rows == MemberRows::own ? targets.rows / count : targets.rows;
  const Index steps = kernels::ceil_div(share, std::min(batch, share));
  losses_.resize(steps * count);
  const MatrixView<double> losses{losses_.data(), steps, count};
  fusefit::train(context_, networks_, inputs, targets, batch, losses, objective, rows);
  return losses;
}

double Cohort::loss(Index slot, const Validation& validation, const Objective& objective) {
  double found = 0;
  backward(context_, networks_, validation.inputs, validation.targets,
           {objective.loss, objective.huber_delta, validation.row_weights},
           {.parameters = false, .loss = {&found, 1, 1}, .member = slot});
  return found;
}

bool Cohort::record(Index slot, double loss, Index patience, ValidationRecord& record) {
  record.losses.push_back(loss);
  if (std::isfinite(loss) && (record.best_epoch == 0 || loss < record.losses[record.best_epoch - 1])) {
    record.best_epoch = std::ssize(record.losses);
    record.best = networks_.snapshot(slot).network;
  }
  return std::ssize(record.losses) - record.best_epoch >= patience;
}

TrainingState Cohort::retire(Index slot) {
  TrainingState state = networks_.snapshot(slot);
  networks_.state().remove_member(slot);
  slots_[slot] = slots_.back();
  slots_.pop_back();
  return state;
}

}  // namespace fusefit
