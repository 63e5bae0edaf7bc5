// Networks on a device: inference, optimiser steps and derivatives. docs/networks.md is their manual.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/network.hpp"
#include "fusefit/optimiser.hpp"
#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

struct MlpOptions {
  Activation activation = Activation::relu;  ///< of the hidden layers
  Activation output_activation = Activation::identity;
  bool biases = true;
  /// If k > 0, the hidden layers after the first form residual blocks of k. For k > 1, the last layer of a
  /// block has no activation.
  int residual = 0;
  double leak = 0.01;
  /// For sine: the first layer's typical frequency, in radians for a unit of input.
  double frequency = 1;
  /// Starts a deep network as a shallow one starts, by PyTorch's rule, and not as an isometry.
  bool plain_start = false;
};

/// A network of the given widths, inputs first, ready to train at any depth. Its parameters are f32 numbers.
Mlp random_mlp(const std::vector<Index>& widths, std::uint64_t seed, const MlpOptions& options = {});

/// Refuses a network whose layers do not fit together, or that has a parameter that is not finite.
void check_mlp(const Mlp& network);

/// Whether f32 holds every parameter exactly.
bool fits_f32(const Mlp& network);

/// All that an optimiser needs to go on. `{network, optimiser}` is a fresh start.
struct TrainingState {
  Mlp network;
  Optimiser optimiser = {};
  Index step = 0;  ///< steps taken
  /// Running means of each parameter's gradient and of its square; without layers they are 0.
  Mlp means = {}, squares = {};
  /// If positive, the step, counted from 1, at which the loss or a parameter stopped being finite. The three
  /// networks then have no layers.
  Index diverged_at = 0;
};

/// A layer's place in the device's memory: outputs x inputs, and 1 x outputs, or empty if it has no bias.
struct LayerViews {
  OutputView weight, bias;
};

/// A network that lives on a context's device, with its optimiser state and scratch; or an ensemble of
/// networks of one shape, whose members run in one launch and each get the bits that they would get alone.
/// The context must outlive it.
class DeviceMlp {
 public:
  DeviceMlp(Context& context, const Mlp& network, const Optimiser& optimiser = {});
  DeviceMlp(Context& context, std::span<const TrainingState> members);
  DeviceMlp(DeviceMlp&&) noexcept;
  DeviceMlp& operator=(DeviceMlp&&) noexcept;
  ~DeviceMlp();

  Index members() const;
  /// Replaces the context's precision. With `automatic`, a call computes in the type that its inputs and its
  /// outputs or targets share; where they differ, in f64 if either has that type, and otherwise in f32.
  void set_precision(Precision precision);

  // These wait for enqueued work.
  /// Throws ErrorCode::numerical, naming the step, if training has diverged.
  Mlp download(Index member = 0) const;
  TrainingState snapshot(Index member = 0) const;
  // These keep the moments and the count of steps.
  /// Replaces the parameters by those of a network of the same shape.
  void upload(const Mlp& network, Index member = 0);
  void set_optimiser(const Optimiser& optimiser, Index member = 0);

  /// For the caller's own kernels to read or write. They hold f32, or f64 for a network that was given or
  /// trained in f64, and are valid until it is trained in the other of the two.
  LayerViews parameters(Index layer, Index member = 0);
  /// What the last backward() left; every call of one precision writes to the same place.
  LayerViews gradients(Index layer) const;

  struct [[gnu::visibility("hidden")]] State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// What is minimised over a batch of n rows with k outputs y, whose Jacobian by the inputs is J:
///   (1 / n) sum over rows of row_weight (loss(y, target) + slope_weight |J direction - slope|^2 / k)
/// or, for Loss::upstream, the plain sum of row_weight (target . y + slope . J direction).
/// Targets are rows x outputs. For cross-entropy they may be one column of class numbers, counted from 0.
struct Objective {
  Loss loss = Loss::squared;
  double huber_delta = 1;
  InputView row_weights = {};  ///< rows x 1; empty stands for ones
  InputView directions = {};   ///< rows x inputs; empty leaves the second term out. Dense inputs only.
  InputView slopes = {};       ///< rows x outputs
  double slope_weight = 1;
};

/// Whether an ensemble's members all read every row, or the rows are one equal share after another.
enum class MemberRows { shared, own };

// On row-major views in the device's memory, the calls from here to jacobian() only enqueue work: after one
// call of the same shape they neither allocate nor wait, so a CUDA graph can capture them. Other views, and
// class numbers, are staged. Only results in the host's memory are there when a call returns; the rest
// follow in the order of the stream.

/// outputs = network(inputs). An ensemble's outputs are one member's rows after another's.
void forward(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& outputs,
             MemberRows rows = MemberRows::shared);

/// One optimiser step for each `batch` consecutive rows; the last batch may be short. `losses`, unless
/// empty, is steps x members and receives each step's loss, taken before its update.
void train(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets, Index batch,
           const OutputView& losses = {}, const Objective& objective = {},
           MemberRows rows = MemberRows::shared);

/// What backward() is to find. Empty views are left out.
struct Derivatives {
  bool parameters = true;  ///< left in DeviceMlp::gradients
  OutputView inputs = {};  ///< rows x inputs
  OutputView loss = {};    ///< 1 x 1
  Index member = 0;
};

/// The objective over all the rows, and its derivatives. It runs its own forward pass.
void backward(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
              const Objective& objective = {}, const Derivatives& wanted = {});

/// One optimiser step on DeviceMlp::gradients, which the caller may have clipped or summed over devices. Not
/// for an ensemble.
void update(Context& context, DeviceMlp& network);

/// forward(), with slopes = J direction for each row.
void forward_slopes(Context& context, DeviceMlp& network, const InputView& inputs,
                    const InputView& directions, const OutputView& outputs, const OutputView& slopes,
                    Index member = 0);

/// Row i of `jacobians` receives the outputs x inputs matrix of derivatives at input i, row-major.
void jacobian(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& jacobians,
              Index member = 0);

struct Gradient {
  double loss = 0;
  Mlp parameters;  ///< the loss's derivative by each weight and bias
};

/// backward(), with its results brought to the host. Blocks.
Gradient gradient(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
                  const Objective& objective = {}, Index member = 0);

}  // namespace fusefit
#pragma GCC visibility pop
