// An optimiser step on a given gradient: the end of a training step, with the gradient as its only part.
#include "cuda/mlp_kernels.hpp"

namespace fusefit::kernels::cuda {

void CudaBackend::mlp_update(const MlpUpdate& operation) {
  static_assert(sizeof(Step) <= MlpUpdate::scratch_bytes);
  note_kernel("mlp_update");
  const MlpShape& shape = operation.shape;
  const Element real = operation.parameters.element();
  Step* const step = reinterpret_cast<Step*>(raw(operation.scratch));
  mlp_schedule(*this, real, raw(operation.state), 1, 1, step);
  Reduction reduction(*this, real, {{operation.parameters, operation.means, operation.squares, step}}, 1);
  for (int l = 0; l < shape.layers; ++l) {
    reduction.add_weights(shape, l, operation.gradient + shape.offset[l], 0, 1);
    reduction.add_biases(shape, l, operation.gradient + shape.bias_offset(l), 0, 1);
  }
  reduction.finish(nullptr, 0);
}

}  // namespace fusefit::kernels::cuda
