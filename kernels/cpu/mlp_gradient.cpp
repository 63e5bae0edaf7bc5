// A network's objective and gradient, summed straight into the caller's array; see mlp_pass.hpp.
#include <algorithm>

#include "common/convert.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/mlp_pass.hpp"
#include "kept_products.hpp"

namespace fusefit::kernels {
namespace cpu {
namespace {

void run_gradient(CpuBackend& backend, const MlpGradient& operation, Matrix<const Any> kept) {
  const MlpShape& shape = operation.shape;
  const Samples samples{
      operation.inputs, operation.targets, operation.objective, operation.input_gradients, {}, kept};
  backend.note_kernel(samples.inputs.sparse() ? "mlp_gradient/sparse" : "mlp_gradient/dense");
  const MlpWork work{shape,
                     samples.count(),
                     samples.inputs.sparse(),
                     true,
                     operation.operands,
                     static_cast<bool>(operation.objective.directions.data),
                     static_cast<bool>(operation.input_gradients.data)};
  const MlpPlan plan(work, backend.target(), backend.threads(), operation.scratch);

  with_real(work.operands, [&]<class Real>(Real) {
    Real* const gradient = raw(as<Real>(operation.gradient));
    for (int l = 0; l < shape.layers && gradient; ++l) {
      if (!shape.biased[l]) std::fill_n(gradient + shape.bias_offset(l), shape.stride(l), Real{0});
    }
    run_team(plan.team_size(samples.inputs), [&](Worker& worker) {
      const MlpPass<Real> pass(plan, raw(as<Real>(operation.parameters)), samples,
                               {gradient, raw(as<Real>(operation.loss))}, worker);
      const auto zero_columns = [&](const Block& block, int first) {
        const Strided<Real> rows{gradient + plan.offset(block), shape.stride(block.layer)};
        for (Index i = 0; i < block.count; ++i) std::fill(rows.row(i) + first, rows.row(i + 1), Real{0});
      };
      const auto clear = [&](int number) { zero_columns(plan.block(number), 0); };
      const auto clear_padding = [&](int number, const Real*) {
        const Block block = plan.block(number);
        zero_columns(block, shape.width[block.layer + 1]);
      };
      pass.run([](int) {}, clear, clear_padding);
    });
  });
}

}  // namespace

void CpuBackend::mlp_gradient(const MlpGradient& operation) { run_gradient(*this, operation, {}); }

}  // namespace cpu

void mlp_gradient(Backend& backend, const MlpGradient& operation, Matrix<const Any> kept) {
  if (!kept.data) return backend.mlp_gradient(operation);
  cpu::run_gradient(dynamic_cast<cpu::CpuBackend&>(backend), operation, kept);
}

}  // namespace fusefit::kernels
