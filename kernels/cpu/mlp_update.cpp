// An optimiser step on a given gradient. Threads share out each layer's rows of parameters.
#include <algorithm>

#include "common/convert.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/mlp_kernels.hpp"
#include "cpu/team.hpp"

namespace fusefit::kernels::cpu {

void CpuBackend::mlp_update(const MlpUpdate& operation) {
  constexpr Index least_share = Index{1} << 15;  // of parameters, to repay a thread
  note_kernel("mlp_update");
  const MlpShape& shape = operation.shape;
  AdamState& state = *raw(operation.state);
  const auto shares = static_cast<int>(std::clamp<Index>(shape.size() / least_share, 1, threads_));
  with_real(operation.parameters.element(), [&]<class Real>(Real) {
    const AdamStepOf<Real> step = adam_step<Real>(state, state.step);
    const auto update = [&](Index share) {
      for (int l = 0; l < shape.layers; ++l) {
        const auto of = [&](auto array) { return raw(as<Real>(array)) + shape.offset[l]; };
        const Index rows = shape.width[l] + (shape.biased[l] ? 1 : 0), first = rows * share / shares;
        mlp_kernels<Real>(target_).adam({of(operation.parameters), of(operation.means), of(operation.squares),
                                         shape.stride(l), shape.width[l + 1]},
                                        {first, rows * (share + 1) / shares - first},
                                        of(operation.gradient) + first * shape.stride(l), step);
      }
    };
    run_team(shares, [&](Worker& worker) { worker.phase(shares, update); });
  });
  ++state.step;
}

}  // namespace fusefit::kernels::cpu
