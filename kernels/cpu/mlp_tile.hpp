// One tile of rows through all layers and back, on one thread. With ' for the derivative along a row's
// direction, f for a layer's activation and s for the input of the residual block that it ends:
//
//   z = h W + b      z' = h' W                      next h = f(z) + s      next h' = f'(z) z' + s'
//   delta = g f'(z) + g' f''(z) z'                  delta' = g' f'(z)
//   dW = h^T delta + h'^T delta'                    db = the column sums of delta
//
// g and g' are the objective's derivatives by the layer's outputs: the next layer's delta W^T and delta' W^T,
// plus those of the end of a block that starts there. Without directions, all that has a ' is left out.
#pragma once

#include "cpu/mlp_kernels.hpp"
#include "cpu/mlp_plan.hpp"

namespace fusefit::kernels::cpu {

/// A layer's part of kept_products.hpp's columns. Storing and loading a sum costs as much as some 50 terms.
inline Index kept_columns(const MlpShape& shape, int layer) {
  return shape.width[layer] >= 128 ? shape.width[layer + 1] : 0;
}

/// Some rows, with all that the caller gives for them.
struct Samples {
  AnyRows inputs;
  Matrix<const Any> targets = {};
  Objective objective = {};
  Matrix<Any> input_gradients = {};
  Matrix<Any> to_keep = {};
  Matrix<const Any> kept = {};

  Index count() const { return inputs.count; }
  Samples slice(Index first, Index length) const;
};

/// In all calls, `row` is the place of the samples' first row in the round.
template <class Real>
class MlpTile {
 public:
  MlpTile(const MlpPlan& plan, const Real* parameters, Index batch_rows, int worker)
      : kernels_(mlp_kernels<Real>(plan.target())),
        plan_(plan),
        shape_(plan.work().shape),
        parameters_(parameters),
        batch_rows_(batch_rows),
        worker_(worker) {}

  /// Returns the outputs.
  Planes<Real> forward(const Samples& tile, Index row = 0) const;
  /// After forward(): makes the last layer's deltas, and returns the tile's part of the batch's objective.
  double compare(const Samples& tile, Index row) const;
  /// Makes the deltas of the layer before `layer`, which may replace that layer's activations. For the first
  /// layer, it writes the input gradients, if they are wanted.
  void pass_back(int layer, const Samples& tile, Index row) const;
  /// `gradient` is the block's own. The rows may be a whole round's, if the layer is wide.
  void add_gradient(const Block& block, const Samples& samples, Index row, Real* gradient,
                    bool accumulate) const;
  /// Brings the block's part of the transposed weights up to date.
  void transpose(const Block& block) const;

  const MlpKernels<Real>& kernels() const { return kernels_; }
  Planes<Real> deltas(int layer, Index row) const { return plan_.deltas<Real>(layer, worker_, row); }

 private:
  Planes<Real> activations(int layer, Index row) const {
    return plan_.activations<Real>(layer, worker_, row);
  }
  /// Where the derivatives by a layer's outputs go.
  Planes<Real> upstream(int layer, Index row) const {
    return plan_.fused(layer) ? deltas(layer, row) : plan_.upstream<Real>(layer, worker_);
  }
  Strided<const Real> weights(int layer) const {
    return {parameters_ + shape_.offset[layer], shape_.stride(layer)};
  }
  /// Whether about half of a layer's outputs and deltas are zero.
  bool gated(int layer) const { return layer >= 0 && shape_.activation[layer] == Activation::relu; }
  bool gated_inputs(int layer) const { return gated(layer - 1) && shape_.skip[layer - 1] == 0; }

  Matrix<const Any> layer_inputs(int layer, int plane, const Samples& samples, Index row) const;
  void multiply(DevicePtr<const Any> a, Product<Real> product) const;
  void multiply_forward(int layer, int plane, const Samples& tile, Index row) const;
  void multiply_back(int layer, Index first_input, Product<Real> product) const;
  void make_deltas(int layer, Index rows, Index row) const;
  void write_input_gradients(const Samples& tile, Index row) const;

  const MlpKernels<Real>& kernels_;
  const MlpPlan& plan_;
  const MlpShape& shape_;
  const Real* parameters_;
  Index batch_rows_;
  int worker_;
};

/// Copies a tile's results to the caller's matrix, in its number type.
template <class Real>
void write_rows(Strided<Real> source, const Matrix<Any>& target);

}  // namespace fusefit::kernels::cpu
