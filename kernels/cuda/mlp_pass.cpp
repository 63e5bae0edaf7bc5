#include "cuda/mlp_pass.hpp"

#include <algorithm>

#include "cuda/matrix_products.hpp"

namespace fusefit::kernels::cuda {
namespace {

using First = MlpPlan::First;

/// cuBLAS chooses its kernel, and so its order of summation, by the alignment of its matrices. Its fast
/// kernels need 16 bytes.
bool suits_library(const Matrix<const Any>& matrix, Element element) {
  const auto address = reinterpret_cast<std::uintptr_t>(raw(matrix.data));
  return matrix.data.element() == element && matrix.stride >= matrix.columns &&
         (address | matrix.stride * element_bytes(element)) % 16 == 0;
}

/// For a piecewise linear activation.
float slope_below_zero(const MlpShape& shape, int l) {
  const Activation activation = shape.activation[l];
  return activation == Activation::relu       ? 0
         : activation == Activation::identity ? 1
                                              : static_cast<float>(shape.leak);
}

}  // namespace

MlpPass::MlpPass(CudaBackend& backend, const MlpWork& work, bool training, DevicePtr<std::byte> scratch)
    : backend_(backend),
      work_(work),
      real_(real_for(work.operands)),
      stored_(stored_for(work.operands)),
      plan_(backend, work, training),
      scratch_(raw(scratch)) {}

void MlpPass::forward(const MlpBatch& batch, const Duals& outputs) const {
  if (plan_.persistent) return mlp_persistent_forward(backend_, *plan_.persistent, batch, outputs.values);
  round_weights(batch.parameters);
  for (Index first = 0; first < batch.inputs.count; first += plan_.chunk_rows) {
    const Chunk chunk = chunk_at(batch, first);
    const Duals results = outputs.slice(first, chunk.inputs.count);
    forward_head(chunk, results);
    if (!plan_.has_tail()) continue;
    mlp_fused_forward(backend_, plan_.tail, plan_.last_blocks(chunk.inputs.count),
                      static_cast<int>(batch.members.count), tail_inputs(chunk), results);
  }
}

void MlpPass::backward(const MlpBatch& batch, const Goal& goal, Totals totals,
                       Matrix<Any> input_gradients) const {
  if (plan_.persistent) return backward_persistent(batch, goal, totals);
  totals.gradient.scale = totals.loss_scale =
      goal.loss == Loss::upstream ? 1 : 1 / static_cast<double>(work_.batch);
  if (resident()) return turn_back({batch}, goal, totals, {});

  round_weights(batch.parameters);
  for (Index first = 0; first < batch.inputs.count; first += plan_.chunk_rows) {
    const Chunk chunk = chunk_at(batch, first);
    const Index rows = chunk.inputs.count;
    const Matrix<Any> by_inputs = input_gradients.data ? input_gradients.slice(first, rows) : input_gradients;
    forward_head(chunk, {});
    turn_back(chunk, goal.slice(first, rows), totals, by_inputs);
    if (totals.gradient.values || by_inputs.data) backward_head(chunk, totals.gradient, by_inputs);
  }
  reduce(totals, static_cast<int>(batch.members.count));
}

void MlpPass::backward_persistent(const MlpBatch& batch, const Goal& goal, Totals totals) const {
  const PersistentPlan& plan = *plan_.persistent;
  const DevicePtr<Any> parts = place(plan_.at.tail_parts, real_);
  auto* loss_parts = reinterpret_cast<double*>(scratch_ + plan_.at.loss_parts);
  totals.gradient.scale = totals.loss_scale = mlp_persistent_gradient(
      backend_, plan, batch, goal, totals.gradient.values ? raw(as<float>(parts)) : nullptr, loss_parts);
  Reduction reduction(backend_, real_, totals, static_cast<int>(batch.members.count));
  for (int l = 0; l < shape_.layers; ++l) {
    reduction.add_weights(shape_, l, parts + shape_.offset[l], shape_.size(), plan.blocks);
    reduction.add_biases(shape_, l, parts + shape_.bias_offset(l), shape_.size(), plan.blocks);
  }
  reduction.finish(loss_parts, plan.blocks);
}

void MlpPass::round_weights(DevicePtr<const Any> parameters) const {
  if (stored_ == real_ || !plan_.uses_library()) return;
  const Index start = plan_.first == First::library || work_.input_gradients ? 0 : shape_.offset[1];
  const Index rows = (shape_.offset[plan_.head] - start) / MlpShape::column_multiple;
  copy(backend_, {parameters + start, rows, MlpShape::column_multiple},
       {place(plan_.at.weights, stored_) + start, rows, MlpShape::column_multiple});
}

MlpPass::Chunk MlpPass::chunk_at(const MlpBatch& batch, Index first) const {
  Chunk chunk{batch.slice(first, std::min(plan_.chunk_rows, batch.inputs.count - first)), {}, first > 0};
  if (plan_.head == 0 || work_.sparse) return chunk;
  chunk.lines = dense_matrix(chunk.inputs);
  if (!work_.directions && (plan_.first == First::wide || suits_library(chunk.lines, stored_))) return chunk;

  const Matrix<Any> staged{place(plan_.at.inputs, stored_), chunk.inputs.count * (work_.directions ? 2 : 1),
                           shape_.inputs(), padded(shape_.inputs())};
  copy(backend_, chunk.lines, duals(staged).values);
  if (work_.directions) copy(backend_, chunk.directions, duals(staged).tangents);
  chunk.lines = staged;
  return chunk;
}

/// The network's own outputs go to `outputs`, if that is given.
void MlpPass::forward_head(const Chunk& chunk, const Duals& outputs) const {
  for (int l = 0; l < plan_.head; ++l) {
    if (plan_.tiled_outputs[l]) {
      mlp_tiled_outputs(backend_,
                        {as<Bfloat16>(inputs_of(l, chunk)), as<Bfloat16>(library_weights(l, chunk)),
                         slope_below_zero(shape_, l), as<Bfloat16>(outputs_of(l, chunk))},
                        raw(as<float>(chunk.parameters)) + shape_.bias_offset(l));
      continue;
    }
    multiply_forward(l, chunk);
    if (l >= plan_.finished_layers()) break;
    LayerFinish layer{duals(sums_of(l, chunk)), chunk.parameters + shape_.bias_offset(l),
                      shape_.activation[l], shape_.leak};
    if (shape_.skip[l] > 0) layer.shortcut = duals(outputs_of(l - shape_.skip[l], chunk));
    layer.outputs = outputs && l + 1 == shape_.layers ? outputs : duals(outputs_of(l, chunk));
    if (work_.backward && keeps_slopes(shape_, l, work_.operands)) {
      layer.slopes = duals(lines_at(plan_.at.slopes[l], stored_, l, chunk));
    }
    mlp_layer_finish(backend_, layer);
  }
}

void MlpPass::multiply_forward(int l, const Chunk& chunk) const {
  const Matrix<Any> sums = sums_of(l, chunk);
  if (l > 0 || plan_.first == First::library) {
    backend_.matrix_products().multiply(work_.operands, {inputs_of(l, chunk)}, {library_weights(l, chunk)},
                                        sums);
  } else if (plan_.first == First::sparse) {
    mlp_sparse_forward(backend_, chunk.inputs, weights_in(chunk.parameters, 0), sums);
  } else {
    mlp_wide_forward(backend_, as<float>(chunk.lines), as<float>(weights_in(chunk.parameters, 0)),
                     as<float>(sums), raw(as<float>(place(plan_.at.slices, real_))));
  }
}

FusedInputs MlpPass::tail_inputs(const Chunk& chunk) const {
  const float* parameters = raw(as<float>(chunk.parameters)) + tail_start();
  if (plan_.head > 0) return {parameters, duals(sums_of(plan_.head - 1, chunk))};
  return {
      parameters, {dense_matrix(chunk.inputs), chunk.directions}, shape_.size(), chunk.members.rows_apart};
}

/// Everything between the head's forward and backward passes.
void MlpPass::turn_back(const Chunk& chunk, const Goal& goal, const Totals& totals,
                        Matrix<Any> input_gradients) const {
  const int head = plan_.head, blocks = plan_.last_blocks(chunk.inputs.count);
  auto* loss_parts = reinterpret_cast<double*>(scratch_ + plan_.at.loss_parts);
  if (!plan_.has_tail()) {
    return mlp_layer_loss(backend_, blocks, duals(outputs_of(head - 1, chunk)), goal,
                          duals(sums_of(head - 1, chunk)), loss_parts, chunk.accumulate);
  }

  const bool wants_gradient = static_cast<bool>(totals.gradient.values);
  FusedBackward work{tail_inputs(chunk),
                     goal,
                     std::min(work_.batch, chunk.inputs.count),
                     {},
                     wants_gradient ? raw(as<float>(place(plan_.at.tail_parts, real_))) : nullptr,
                     loss_parts,
                     chunk.accumulate};
  if (plan_.tail_takes_steps) {
    work.totals = totals;
    work.totals.gradient = totals.gradient.from(tail_start());
  }
  if (head == 0) {
    work.input_deltas = {input_gradients};
    work.input_scale = static_cast<float>(totals.gradient.scale);
  } else if (wants_gradient || input_gradients.data) {
    work.input_deltas = duals(deltas_of(head - 1, chunk));
  }
  mlp_fused_backward(backend_, plan_.tail, blocks, static_cast<int>(chunk.members.count), work);
}

void MlpPass::backward_head(const Chunk& chunk, const GradientSink& gradient,
                            Matrix<Any> input_gradients) const {
  MatrixProducts& products = backend_.matrix_products();
  for (int l = plan_.head - 1; l >= 0; --l) {
    if (l < plan_.finished_layers() && !plan_.tiled_deltas[l]) make_deltas(l, chunk);
    const Matrix<Any> deltas = deltas_of(l, chunk);
    if (l > 0 && plan_.tiled_deltas[l - 1]) {
      make_tiled_deltas(l - 1, chunk);
    } else if (l > 0) {
      Matrix<Any> derivatives = sums_of(l - 1, chunk);
      derivatives.columns = shape_.width[l];
      products.multiply(work_.operands, {deltas}, {library_weights(l, chunk), true}, derivatives);
    } else if (input_gradients.data) {
      products.multiply(work_.operands, {duals(deltas).values}, {library_weights(0, chunk), true},
                        input_gradients, gradient.scale);
    }
    if (gradient.values) multiply_gradient(l, chunk, gradient);
  }
}

void MlpPass::make_deltas(int l, const Chunk& chunk) const {
  const bool kept_slopes = keeps_slopes(shape_, l, work_.operands);
  mlp_layer_deltas(
      backend_, plan_.bias_parts[l],
      {.derivatives = duals(sums_of(l, chunk)),
       .width = shape_.width[l + 1],
       .carry = duals(lines_at(plan_.at.carry, real_, l, chunk)),
       .adds_carry = starts_block(shape_, l + 1),
       .sets_carry = shape_.skip[l] > 0,
       .activation = shape_.activation[l],
       .leak = shape_.leak,
       .kept = duals(kept_slopes ? lines_at(plan_.at.slopes[l], stored_, l, chunk) : outputs_of(l, chunk)),
       .kept_slopes = kept_slopes,
       .deltas = duals(deltas_of(l, chunk)),
       .bias_parts = place(plan_.at.bias_parts[l], real_),
       .accumulate = chunk.accumulate});
}

void MlpPass::make_tiled_deltas(int l, const Chunk& chunk) const {
  mlp_tiled_deltas(backend_,
                   {as<Bfloat16>(deltas_of(l + 1, chunk)), as<Bfloat16>(library_weights(l + 1, chunk)),
                    slope_below_zero(shape_, l), as<Bfloat16>(deltas_of(l, chunk))},
                   as<Bfloat16>(outputs_of(l, chunk)), plan_.bias_parts[l],
                   raw(as<float>(place(plan_.at.bias_parts[l], real_))), chunk.accumulate);
}

void MlpPass::multiply_gradient(int l, const Chunk& chunk, const GradientSink& gradient) const {
  const Matrix<const Any> deltas = deltas_of(l, chunk);
  const DevicePtr<Any> parts = place(plan_.at.weight_parts[l], real_);
  if (l > 0 || plan_.first == First::library) {
    return backend_.matrix_products().multiply(work_.operands, {inputs_of(l, chunk), true}, {deltas},
                                               {parts, shape_.width[l], shape_.stride(l)}, 1,
                                               chunk.accumulate);
  }
  const GradientSink sink =
      plan_.first_parts > 0 ? GradientSink{.values = parts, .accumulate = chunk.accumulate} : gradient;
  const int count = std::max(plan_.first_parts, 1);
  if (plan_.first == First::sparse) {
    mlp_sparse_gradient(backend_, chunk.inputs, deltas, shape_.width[1], count, sink);
  } else {
    mlp_wide_gradient(backend_, as<float>(chunk.lines), as<float>(deltas), shape_.width[1], count, sink);
  }
}

void MlpPass::reduce(const Totals& totals, int members) const {
  Reduction reduction(backend_, real_, totals, members);
  const int blocks = plan_.tail_takes_steps ? 0 : plan_.last_blocks(plan_.chunk_rows);
  const auto tail_parts = [&](Index offset) {
    return place(plan_.at.tail_parts, real_) + (offset - tail_start());
  };
  for (int l = 0; l < shape_.layers; ++l) {
    if (l >= plan_.head) {
      if (blocks > 0) reduction.add_weights(shape_, l, tail_parts(shape_.offset[l]), plan_.tail.size, blocks);
    } else if (const int count = l == 0 ? plan_.first_parts : 1; count > 0) {
      reduction.add_weights(shape_, l, place(plan_.at.weight_parts[l], real_),
                            shape_.bias_offset(l) - shape_.offset[l], count);
    }
    if (l < plan_.finished_layers()) {
      reduction.add_biases(shape_, l, place(plan_.at.bias_parts[l], real_), shape_.stride(l),
                           plan_.bias_parts[l]);
    } else if (blocks > 0) {
      reduction.add_biases(shape_, l, tail_parts(shape_.bias_offset(l)), plan_.tail.size, blocks);
    }
  }
  reduction.finish(reinterpret_cast<const double*>(scratch_ + plan_.at.loss_parts), blocks);
}

Matrix<Any> MlpPass::lines_at(Index offset, Element element, int l, const Chunk& chunk) const {
  return {place(offset, element), chunk.inputs.count * (work_.directions ? 2 : 1), shape_.stride(l)};
}

Matrix<Any> MlpPass::outputs_of(int l, const Chunk& chunk) const {
  return lines_at(plan_.at.outputs[l], l + 1 == shape_.layers ? real_ : stored_, l, chunk);
}

Matrix<const Any> MlpPass::inputs_of(int l, const Chunk& chunk) const {
  if (l == 0) return chunk.lines;
  Matrix<Any> earlier = outputs_of(l - 1, chunk);
  earlier.columns = shape_.width[l];
  return earlier;
}

Duals MlpPass::duals(const Matrix<Any>& lines) const {
  if (!work_.directions) return {lines};
  return {{lines.data, lines.rows / 2, lines.columns, 2 * lines.stride},
          {lines.data + lines.stride, lines.rows / 2, lines.columns, 2 * lines.stride}};
}

Matrix<const Any> MlpPass::weights_in(DevicePtr<const Any> parameters, int l) const {
  return {parameters + shape_.offset[l], shape_.width[l], shape_.stride(l)};
}

Matrix<const Any> MlpPass::library_weights(int l, const Chunk& chunk) const {
  return weights_in(stored_ == real_ ? chunk.parameters : place(plan_.at.weights, stored_), l);
}

}  // namespace fusefit::kernels::cuda
