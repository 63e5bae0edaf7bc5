// The outputs of networks. Each worker takes tiles of rows through all layers in two or three buffers of its
// own; see mlp_tile.hpp. A row's bits do not depend on the tile that it falls in.
#include <algorithm>

#include "common/convert.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/mlp_tile.hpp"
#include "cpu/team.hpp"
#include "kept_products.hpp"

namespace fusefit::kernels {
namespace cpu {
namespace {

void run_forward(CpuBackend& backend, const MlpForward& operation, Matrix<Any> kept) {
  const Samples samples{operation.inputs, {}, {.directions = operation.directions}};
  const Index rows = samples.count(), members = operation.members.count;
  if (rows == 0 || members == 0) return;
  backend.note_kernel(samples.inputs.sparse() ? "mlp_forward/sparse" : "mlp_forward/dense");
  const MlpWork work{operation.shape,         rows,
                     samples.inputs.sparse(), false,
                     operation.operands,      static_cast<bool>(operation.directions.data)};
  const MlpPlan plan(work, backend.target(), backend.threads(), operation.scratch);
  const int team_size = plan.team_size(samples.inputs, members);
  // Enough tasks to even out the workers' speeds, in whole tiles where there are that many rows.
  const Index task_rows =
      std::min(round_up(ceil_div<Index>(rows * members, 16 * team_size), plan.tile_rows()),
               ceil_div<Index>(rows * members, team_size));
  const Index member_tasks = ceil_div(rows, task_rows);

  with_real(work.operands, [&]<class Real>(Real) {
    run_team(team_size, [&](Worker& worker) {
      worker.phase(members * member_tasks, [&](Index task) {
        const Index member = task / member_tasks, start = task % member_tasks * task_rows;
        const Index end = std::min(start + task_rows, rows);
        const MlpTile<Real> tile(plan, raw(as<Real>(operation.parameters)) + member * work.shape.size(), rows,
                                 worker.number());
        for (Index first = start; first < end; first += plan.tile_rows()) {
          const Index count = std::min(plan.tile_rows(), end - first);
          Samples part = samples.slice(member * operation.members.rows_apart + first, count);
          if (kept.data) part.to_keep = kept.slice(member * rows + first, count);
          const Planes<Real> results = tile.forward(part);
          write_rows(results[0], operation.outputs.slice(member * rows + first, count));
          if (work.directions) write_rows(results[1], operation.slopes.slice(first, count));
        }
      });
    });
  });
}

}  // namespace

void CpuBackend::mlp_forward(const MlpForward& operation) { run_forward(*this, operation, {}); }

}  // namespace cpu

Index kept_columns(const Backend& backend, const MlpShape& shape) {
  if (dynamic_cast<const cpu::CpuBackend*>(&backend) == nullptr) return 0;
  Index columns = 0;
  for (int l = 0; l < shape.layers; ++l) columns += cpu::kept_columns(shape, l);
  return columns;
}

void mlp_forward(Backend& backend, const MlpForward& operation, Matrix<Any> kept) {
  if (!kept.data) return backend.mlp_forward(operation);
  cpu::run_forward(dynamic_cast<cpu::CpuBackend&>(backend), operation, kept);
}

}  // namespace fusefit::kernels
