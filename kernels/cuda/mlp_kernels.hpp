// The kernels that a pass through a network is made of, each in the file of its name. They only enqueue.
//
// A delta is the derivative of the summed loss of the rows by a layer's output before its activation. The
// 1 / n that makes the sum a mean is applied once, to the finished gradient.
#pragma once

#include "common/convert.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/matrices.hpp"

namespace fusefit::kernels::cuda {

FUSEFIT_PORTABLE int padded(int width) { return round_up(width, int{MlpShape::column_multiple}); }

inline Element real_for(Element operands) { return operands == Element::f64 ? operands : Element::f32; }
/// The type in which operands are kept. f16's are f32, which products round to TF32: the same 11 bits, with
/// a range that no activation outgrows.
inline Element stored_for(Element operands) { return operands == Element::f16 ? Element::f32 : operands; }

/// Whether the backward pass needs layer l's slopes, because its stored outputs do not tell them.
inline bool keeps_slopes(const MlpShape& shape, int l, Element operands) {
  using enum Activation;
  const Activation activation = shape.activation[l];
  if (activation == identity) return false;
  const bool blurred = operands == Element::bf16 && (activation == tanh || activation == sigmoid);
  return activation == sine || blurred || shape.skip[l] > 0 || l + 1 == shape.layers;
}

/// Whether layer l is the first of a residual block.
inline bool starts_block(const MlpShape& shape, int l) {
  for (int last = l; last < shape.layers; ++last) {
    if (shape.skip[last] == last - l + 1) return true;
  }
  return false;
}

/// Rows and, where a pass follows directions, their derivatives along those.
template <class T>
struct DualsOf {
  Matrix<T> values = {}, tangents = {};

  FUSEFIT_PORTABLE explicit operator bool() const { return static_cast<bool>(values.data); }
  FUSEFIT_PORTABLE bool dual() const { return static_cast<bool>(tangents.data); }
  DualsOf slice(Index first, Index count) const {
    return {values.data ? values.slice(first, count) : values,
            dual() ? tangents.slice(first, count) : tangents};
  }
  template <class U, class = std::enable_if_t<std::is_same_v<U, const Any> && !std::is_const_v<T>>>
  operator DualsOf<U>() const {
    return {values, tangents};
  }
};

using Duals = DualsOf<Any>;
using ConstDuals = DualsOf<const Any>;

/// The rows of one batch, or of the batches that a resident block takes, with the members that go through
/// them.
struct MlpBatch {
  DevicePtr<const Any> parameters;
  AnyRows inputs;
  Matrix<const Any> directions;
  Members members;

  MlpBatch slice(Index first, Index count) const {
    return {parameters, inputs.slice(first, count),
            directions.data ? directions.slice(first, count) : directions, members};
  }
};

/// What the outputs of some rows are measured against.
struct Goal {
  ConstDuals targets;  ///< the slopes are the tangents
  DevicePtr<const Any> row_weights;
  Loss loss;
  double huber_delta;
  double output_share, slope_share;  ///< 1 / outputs, and the slopes' weight times that

  Goal(Matrix<const Any> wanted, const Objective& objective)
      : targets{wanted, objective.directions.data ? objective.slopes : Matrix<const Any>{}},
        row_weights(objective.row_weights),
        loss(objective.loss),
        huber_delta(objective.huber_delta),
        output_share(1 / static_cast<double>(wanted.columns)),
        slope_share(objective.slope_weight * output_share) {}

  Goal slice(Index first, Index count) const {
    Goal part = *this;
    part.targets = targets.slice(first, count);
    if (row_weights) part.row_weights = row_weights + first;
    return part;
  }
};

/// One optimiser step.
struct Step {
  union {
    AdamStepOf<float> single;
    AdamStepOf<double> wide;
  };
  Index number;  ///< from 1
};

/// Where sums over rows go, in the layout of the parameters.
struct GradientSink {
  /// With steps, the parameters, which the optimiser updates. Without, the gradient, a part of it, or null.
  DevicePtr<Any> values = {};
  DevicePtr<Any> means = {}, squares = {};
  const Step* steps = nullptr;
  double scale = 1;
  bool accumulate = false;  ///< adds to the part that is there

  GradientSink from(Index offset) const {
    GradientSink part = *this;
    for (DevicePtr<Any>* array : {&part.values, &part.means, &part.squares}) {
      if (*array) *array = *array + offset;
    }
    return part;
  }
};

/// Where the totals of a batch go: those of the first member, and of the first of its steps.
struct Totals {
  GradientSink gradient;
  DevicePtr<Any> losses = {};  ///< may be null
  double loss_scale = 1;
  AdamState* states = nullptr;  ///< with steps only
  /// From member to member.
  Index parameters_apart = 0, steps_apart = 0, losses_apart = 0;
};

// ---- A few rows, each through the whole network on a block of its own.

bool rowwise_fits(const MlpShape& shape);
void mlp_rowwise(CudaBackend& backend, const MlpShape& shape, const MlpBatch& batch, Matrix<Any> outputs);

// ---- One layer at a time, with activations in global memory. Matrices of the scratch have padded columns.

/// What follows a layer's product.
struct LayerFinish {
  ConstDuals sums;
  DevicePtr<const Any> biases;
  Activation activation;
  double leak;
  ConstDuals shortcut;  ///< added last, if given
  Duals outputs;
  Duals slopes;  ///< kept, if given
};
void mlp_layer_finish(CudaBackend& backend, const LayerFinish& layer);

/// Writes the derivatives of the loss by the outputs. Each of `blocks` sends its part of the loss.
void mlp_layer_loss(CudaBackend& backend, int blocks, const ConstDuals& outputs, const Goal& goal,
                    const Duals& derivatives, double* loss_parts, bool accumulate);

/// From the derivatives by a layer's outputs to its deltas, and the deltas' column sums.
struct LayerDeltas {
  ConstDuals derivatives;
  int width;
  Duals carry;  ///< the derivatives by a residual block's outputs, on their way to its inputs
  bool adds_carry, sets_carry;
  Activation activation;
  double leak;
  ConstDuals kept;  ///< the layer's outputs, or else its slopes
  bool kept_slopes;
  Duals deltas;
  DevicePtr<Any> bias_parts;
  bool accumulate;
};
int bias_gradient_parts(const Gpu& gpu, Index rows, int width);
void mlp_layer_deltas(CudaBackend& backend, int parts, const LayerDeltas& layer);

/// A bf16 product that makes a layer's outputs, or its deltas from the next layer's, in one kernel.
struct TiledLayer {
  Matrix<const Bfloat16> rows, weights;
  float leak;  ///< the activation's slope below 0
  Matrix<Bfloat16> results;
};
void mlp_tiled_outputs(CudaBackend& backend, const TiledLayer& layer, const float* biases);
int tiled_bias_parts(const Gpu& gpu, Index rows, int width);
void mlp_tiled_deltas(CudaBackend& backend, const TiledLayer& layer, Matrix<const Bfloat16> outputs,
                      int parts, float* bias_parts, bool accumulate);

// ---- First layers with many inputs and few outputs. Their gradients go to a sink that may be the
// optimiser; part p of the rows sends its own p weight matrices further on.

/// The floats of `slices` that mlp_wide_forward needs for so many inputs, whatever the rows.
Index wide_slices_size(const Gpu& gpu, Index inputs);
void mlp_wide_forward(CudaBackend& backend, Matrix<const float> inputs, Matrix<const float> weights,
                      Matrix<float> sums, float* slices);
int wide_gradient_parts(const Gpu& gpu, Index rows, int inputs, int outputs);
void mlp_wide_gradient(CudaBackend& backend, Matrix<const float> inputs, Matrix<const float> deltas,
                       int outputs, int parts, const GradientSink& gradient);

void mlp_sparse_forward(CudaBackend& backend, const AnyRows& inputs, Matrix<const Any> weights,
                        Matrix<Any> sums);
int sparse_gradient_parts(const Gpu& gpu, Index rows, int inputs, int outputs);
void mlp_sparse_gradient(CudaBackend& backend, const AnyRows& inputs, Matrix<const Any> deltas, int outputs,
                         int parts, const GradientSink& gradient);

// ---- The ends of a step.

/// Adds up parts in order, and sends the totals.
class Reduction {
 public:
  /// Consecutive rows of parameters, with `count` parts `apart` elements apart. Each member's follow the
  /// last's.
  struct Segment {
    const void* parts;
    Index apart, offset, size;
    int count, stride;
    int width;  ///< the columns from here on stay 0
  };
  static constexpr int capacity = 24;
  struct Segments {
    Segment at[capacity];
    int count = 0;
  };

  Reduction(CudaBackend& backend, Element real, const Totals& totals, int members)
      : backend_(backend), real_(real), totals_(totals), members_(members) {}

  /// Each takes the first part of its own rows of layer l.
  void add_weights(const MlpShape& shape, int l, DevicePtr<const Any> parts, Index apart, int count);
  void add_biases(const MlpShape& shape, int l, DevicePtr<const Any> parts, Index apart, int count);
  void finish(const double* loss_parts, int count);

 private:
  void add(const Segment& segment);

  CudaBackend& backend_;
  Element real_;
  Totals totals_;
  int members_;
  Segments segments_;
};

/// Writes each member's next `count` <= FusedTuning::steps_a_launch steps, and advances its state.
void mlp_schedule(CudaBackend& backend, Element real, AdamState* states, int members, int count, Step* steps);

}  // namespace fusefit::kernels::cuda
