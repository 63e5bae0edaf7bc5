// An ensemble in a training loop, which its members leave one by one.
#pragma once

#include "fusefit/training.hpp"

namespace fusefit {

class Cohort {
 public:
  Cohort(Context& context, std::span<const TrainingState> starts, Precision precision);

  /// Which of the starts each slot of the ensemble holds.
  const std::vector<Index>& slots() const { return slots_; }
  DeviceMlp& networks() { return networks_; }

  /// Trains every slot, and returns the losses as steps x slots. They hold until the next call.
  MatrixView<const double> train(const Points& inputs, const InputView& targets, Index batch,
                                 const Objective& objective, MemberRows rows);

  double loss(Index slot, const Validation& validation, const Objective& objective);
  /// Adds a slot's loss to its record, and returns whether its patience has run out.
  bool record(Index slot, double loss, Index patience, ValidationRecord& record);
  bool validate(Index slot, const Validation& validation, const Objective& objective,
                ValidationRecord& losses) {
    return record(slot, loss(slot, validation, objective), validation.patience, losses);
  }

  /// The last slot takes its place, so a loop that retires goes from the last to the first.
  TrainingState retire(Index slot);

 private:
  Context& context_;
  DeviceMlp networks_;
  std::vector<Index> slots_;
  std::vector<double> losses_;
};

}  // namespace fusefit
