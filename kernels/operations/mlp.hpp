// Networks. These operations only enqueue: they neither allocate nor wait. Parameter arrays are 64-byte
// aligned, scratch 256-byte; scratch holds Backend::mlp_scratch_bytes and carries nothing from call to call.
//
// `operands` is what products round their factors to. "Real" is f64 for f64 operands, and otherwise f32: it
// is the type of sums, parameters, moments, gradients, row weights and losses. Dense inputs, targets and
// outputs are each Real or, for 16-bit operands, that 16-bit type; all other matrices, and CSR values, are
// Real. A NaN input reaches the outputs and the loss.
#pragma once

#include <cstddef>

#include "common/adamw.hpp"
#include "common/device_ptr.hpp"
#include "common/loss.hpp"
#include "common/mlp_shape.hpp"

namespace fusefit::kernels {

/// What a call's scratch depends on.
struct MlpWork {
  MlpShape shape;
  Index batch;  ///< rows a step; for forward and gradient, all rows. Scratch stays bounded as it grows.
  bool sparse;
  bool backward;
  Element operands = Element::f32;
  bool directions = false;
  bool input_gradients = false;
  Index members = 1;
};

/// Independent networks of one shape, shape.size() parameters apart. An operation's matrices describe member
/// 0's rows; member m reads those that lie m * rows_apart rows further on, so 0 shares them. A member's
/// results never depend on the others, and are those of a call of its own.
struct Members {
  Index count = 1;
  Index rows_apart = 0;
};

/// What is minimised over a batch of n rows with k outputs y, whose Jacobian by the inputs is J:
///   (1 / n) sum over rows of row_weight (loss(y, target) + slope_weight |J direction - slope|^2 / k)
/// or, for Loss::upstream, the plain sum of row_weight (target . y + slope . J direction).
struct Objective {
  Loss loss = Loss::squared;
  double huber_delta = 1;
  DevicePtr<const Any> row_weights = {};  ///< null stands for ones
  Matrix<const Any> directions = {};  ///< rows x inputs; null leaves the second term out. Dense inputs only.
  Matrix<const Any> slopes = {};      ///< rows x outputs
  double slope_weight = 1;
};

struct MlpForward {
  MlpShape shape;
  DevicePtr<const Any> parameters;
  AnyRows inputs;
  Matrix<Any> outputs;  ///< member m's follow member m - 1's
  DevicePtr<std::byte> scratch;
  Element operands = Element::f32;
  Members members = {};
  /// If given, slopes = J direction for each row. Dense inputs and one member only. The stride may be 0.
  Matrix<const Any> directions = {};
  Matrix<Any> slopes = {};
};

struct MlpGradient {
  MlpShape shape;
  DevicePtr<const Any> parameters;
  AnyRows inputs;             ///< at least one
  Matrix<const Any> targets;  ///< the stride may be 0
  DevicePtr<Any>
      gradient;  ///< all of it is written, padding and absent biases as zeros; null skips that work
  DevicePtr<Any> loss;
  DevicePtr<std::byte> scratch;
  Element operands = Element::f32;
  Objective objective = {};
  Matrix<Any> input_gradients =
      {};  ///< if given, the objective's derivative by each input; dense, even for CSR
};

/// One optimiser step for each `batch` consecutive rows; the last batch may be short. Advances each state's
/// step, and sets its diverged_at. Absent biases stay 0.
struct MlpTrain {
  MlpShape shape;
  DevicePtr<Any> parameters, means, squares;
  DevicePtr<AdamState> state;  ///< one a member
  AnyRows inputs;
  Matrix<const Any> targets;
  Index batch;
  DevicePtr<Any> losses;  ///< members x steps, each taken before its update; may be null
  DevicePtr<std::byte> scratch;
  Element operands = Element::f32;
  Objective objective = {};
  Members members = {};
};

/// One optimiser step on a gradient that is given. Advances the state's step. Absent biases stay 0.
struct MlpUpdate {
  static constexpr Index scratch_bytes = 256;

  const MlpShape& shape;
  DevicePtr<Any> parameters, means, squares;
  DevicePtr<AdamState> state;
  DevicePtr<const Any> gradient;
  DevicePtr<std::byte> scratch;
};

}  // namespace fusefit::kernels
