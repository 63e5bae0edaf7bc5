// The training loop, less the steps themselves. An epoch is cut into calls at fixed places and its order
// follows from the seed and its number, so a resumed run makes the same calls as an unbroken one.
#pragma once

#include "backend.hpp"
#include "mlp/cohort.hpp"
#include "random.hpp"

namespace fusefit {

void check_epoch_options(const EpochOptions& options, Index all_rows);
void check_validation(kernels::Backend& backend, const kernels::MlpShape& shape, const Validation& validation,
                      Loss loss);

/// The members that have training left. They must stand at the same place.
std::vector<Checkpoint*> unfinished(std::span<Checkpoint> members, Index all_rows, Index epochs);

class EpochLoop {
 public:
  /// `precision` is what the caller's views ask for, which copies of them must not change.
  EpochLoop(Context& context, std::vector<Checkpoint*> members, Index all_rows, Precision precision,
            const EpochOptions& options);
  virtual ~EpochLoop() = default;

  /// `all` is what progress callbacks see.
  void run(std::span<const Checkpoint> all);

 protected:
  static constexpr Index usual_rows_a_call = 4096;

  /// Trains every slot on `count` rows from place `first` of its epoch. Returns the losses as steps x slots.
  virtual MatrixView<const double> train_on(Index first, Index count) = 0;
  virtual double validation_loss(Index slot);

  Checkpoint& member(Index slot) { return *members_[cohort_.slots()[slot]]; }
  /// Of the member's present epoch.
  static Random order_source(const Checkpoint& member) {
    return {member.seed, Random::Use::order, static_cast<std::uint32_t>(member.losses.size())};
  }

  const EpochOptions& options_;
  const std::vector<Checkpoint*> members_;
  const Index rows_, batch_;
  Index rows_a_call_ = usual_rows_a_call;  ///< before it is rounded up to whole batches
  Cohort cohort_;

 private:
  void account(Index slot, MatrixView<const double> losses, Index count);
  void retire(Index slot, Checkpoint::Status status);
};

}  // namespace fusefit
