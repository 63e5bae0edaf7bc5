// A plan bound to its scratch: the sequences of kernels that take batches of one size through a network.
#pragma once

#include "cuda/mlp_plan.hpp"

namespace fusefit::kernels::cuda {

class MlpPass {
 public:
  MlpPass(CudaBackend& backend, const MlpWork& work, bool training, DevicePtr<std::byte> scratch);

  const MlpPlan& plan() const { return plan_; }
  /// Whether backward() can be given many batches, and takes a step for each.
  bool resident() const { return plan_.head == 0 && plan_.tail_takes_steps; }
  Step* steps() const { return reinterpret_cast<Step*>(scratch_ + plan_.at.steps); }

  void forward(const MlpBatch& batch, const Duals& outputs) const;
  /// Fills in the scales of `totals`, and sends the gradient and the loss there.
  void backward(const MlpBatch& batch, const Goal& goal, Totals totals,
                Matrix<Any> input_gradients = {}) const;

 private:
  /// A chunk of a batch, with its inputs as the first layer's products take them.
  struct Chunk : MlpBatch {
    Matrix<const Any> lines = {};
    bool accumulate = false;  ///< whether earlier chunks have left their parts
  };

  void backward_persistent(const MlpBatch& batch, const Goal& goal, Totals totals) const;
  void round_weights(DevicePtr<const Any> parameters) const;
  Chunk chunk_at(const MlpBatch& batch, Index first) const;
  void forward_head(const Chunk& chunk, const Duals& outputs) const;
  void multiply_forward(int l, const Chunk& chunk) const;
  FusedInputs tail_inputs(const Chunk& chunk) const;
  void turn_back(const Chunk& chunk, const Goal& goal, const Totals& totals,
                 Matrix<Any> input_gradients) const;
  void backward_head(const Chunk& chunk, const GradientSink& gradient, Matrix<Any> input_gradients) const;
  void make_deltas(int l, const Chunk& chunk) const;
  void make_tiled_deltas(int l, const Chunk& chunk) const;
  void multiply_gradient(int l, const Chunk& chunk, const GradientSink& gradient) const;
  void reduce(const Totals& totals, int members) const;

  DevicePtr<Any> place(Index offset, Element element) const { return {scratch_ + offset, element}; }
  /// A matrix of the scratch with a line for each row and tangent of a chunk, and layer l's padded outputs.
  Matrix<Any> lines_at(Index offset, Element element, int l, const Chunk& chunk) const;
  Matrix<Any> sums_of(int l, const Chunk& chunk) const { return lines_at(plan_.at.sums, real_, l, chunk); }
  Matrix<Any> deltas_of(int l, const Chunk& chunk) const {
    return lines_at(plan_.at.deltas[l % 2], stored_, l, chunk);
  }
  Matrix<Any> outputs_of(int l, const Chunk& chunk) const;
  Matrix<const Any> inputs_of(int l, const Chunk& chunk) const;
  Duals duals(const Matrix<Any>& lines) const;
  Matrix<const Any> weights_in(DevicePtr<const Any> parameters, int l) const;
  Matrix<const Any> library_weights(int l, const Chunk& chunk) const;
  Index tail_start() const { return plan_.head > 0 ? shape_.bias_offset(plan_.head - 1) : 0; }

  CudaBackend& backend_;
  MlpWork work_;
  const MlpShape& shape_ = work_.shape;
  Element real_, stored_;
  MlpPlan plan_;
  std::byte* scratch_;
};

}  // namespace fusefit::kernels::cuda
