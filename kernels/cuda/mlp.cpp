// The network operations, cut into launches of members and runs of steps.
#include <algorithm>
#include <string>
#include <string_view>

#include "cuda/graph_cache.hpp"
#include "cuda/matrix_products.hpp"
#include "cuda/mlp_pass.hpp"
#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {
namespace {

/// What an operation reports, by where its layers run.
struct Variants {
  std::string_view fused, mixed, layered, tiled, wide, sparse, persistent, wgmma;
};

#define FUSEFIT_VARIANTS(operation)                                                                      \
  Variants {                                                                                             \
    operation "/fused", operation "/mixed", operation "/layered", operation "/tiled", operation "/wide", \
        operation "/sparse", operation "/persistent", operation "/wgmma"                                 \
  }

void report(CudaBackend& backend, const MlpPlan& plan, const Variants& variants) {
  if (plan.persistent)
    return backend.note_kernel(plan.persistent->wgmma ? variants.wgmma : variants.persistent);
  backend.note_kernel(plan.head == 0 ? variants.fused : plan.has_tail() ? variants.mixed : variants.layered);
  if (plan.tiled_outputs.any() || plan.tiled_deltas.any()) backend.note_kernel(variants.tiled);
  if (plan.head == 0 || plan.first == MlpPlan::First::library) return;
  backend.note_kernel(plan.first == MlpPlan::First::wide ? variants.wide : variants.sparse);
}

/// The bytes of all that a sequence of launches depends on.
class Key {
 public:
  template <class... Part>
  explicit Key(std::string& room, const Part&... parts) : bytes_(room) {
    bytes_.clear();
    add_all(parts...);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <class T>
  requires std::is_scalar_v<T>
  void add(T value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T)); }
  template <class T>
  void add(const DevicePtr<T>& pointer) {
    add(raw(pointer));
    if constexpr (requires { pointer.element(); }) add(pointer.element());
  }
  template <class... Part>
  void add_all(const Part&... parts) {
    (add(parts), ...);
  }
  void add(const Matrix<const Any>& matrix) {
    add_all(matrix.data, matrix.rows, matrix.columns, matrix.stride);
  }
  void add(const AnyRows& rows) {
    add_all(rows.values, rows.count, rows.columns, rows.stride, rows.offsets, rows.indices);
  }
  // The bindings stop the build when one of these gains a member.
  void add(const MlpShape& shape) {
    const auto& [layers, width, offset, activation, skip, biased, leak] = shape;
    add_all(layers, width[0], leak);
    for (int l = 0; l < layers; ++l) add_all(width[l + 1], activation[l], skip[l], biased[l]);
  }
  void add(const Objective& objective) {
    const auto& [loss, huber_delta, row_weights, directions, slopes, slope_weight] = objective;
    add_all(loss, huber_delta, row_weights, directions, slopes, slope_weight);
  }
  void add(const MlpTrain& operation) {
    const auto& [shape, parameters, means, squares, state, inputs, targets, batch, losses, scratch, operands,
                 objective, members] = operation;
    add_all(parameters, inputs, shape, means, squares, state, targets, batch, losses, scratch, operands,
            objective, members.count, members.rows_apart);
  }

  std::string& bytes_;
};

/// Some steps of some members, all on batches of one size.
struct StepRun {
  Index first_member, members;
  Index first_step, steps;
  Index batch;
};

void enqueue_run(CudaBackend& backend, const MlpTrain& operation, const MlpPass& pass, const StepRun& run) {
  const Index all_steps = ceil_div(operation.inputs.count, operation.batch);
  const Index parameters = run.first_member * operation.shape.size();
  AdamState* states = raw(operation.state) + run.first_member;
  mlp_schedule(backend, real_for(operation.operands), states, static_cast<int>(run.members),
               static_cast<int>(run.steps), pass.steps());

  const MlpBatch all{operation.parameters + parameters,
                     operation.inputs,
                     operation.objective.directions,
                     {run.members, operation.members.rows_apart}};
  const Goal goal(operation.targets, operation.objective);
  Totals totals{
      .gradient = GradientSink{operation.parameters, operation.means, operation.squares}.from(parameters),
      .states = states,
      .parameters_apart = operation.shape.size(),
      .steps_apart = run.steps,
      .losses_apart = all_steps};
  const Index steps_a_pass = pass.resident() ? run.steps : 1, rows = steps_a_pass * run.batch;
  for (Index step = 0; step < run.steps; step += steps_a_pass) {
    const Index first =
        run.first_member * operation.members.rows_apart + (run.first_step + step) * operation.batch;
    totals.gradient.steps = pass.steps() + step;
    if (operation.losses)
      totals.losses = operation.losses + (run.first_member * all_steps + run.first_step + step);
    pass.backward(all.slice(first, rows), goal.slice(first, rows), totals);
  }
}

}  // namespace

std::size_t CudaBackend::mlp_scratch_bytes(const MlpWork& work) const {
  const MlpPlan plan(*this, work, false);
  // Whoever reserves scratch is promised calls that do not allocate.
  if (plan.uses_library()) matrix_products().open();
  return plan.at.end;
}

void CudaBackend::mlp_forward(const MlpForward& operation) {
  const Index rows = operation.inputs.count;
  const bool directions = static_cast<bool>(operation.directions.data);
  if (rows == 0 || operation.members.count == 0) return;
  const MlpPass pass(*this,
                     {operation.shape, rows, operation.inputs.sparse(), false, operation.operands, directions,
                      false, operation.members.count},
                     false, operation.scratch);
  const MlpPlan& plan = pass.plan();
  plan.rowwise ? note_kernel("mlp_forward/rowwise") : report(*this, plan, FUSEFIT_VARIANTS("mlp_forward"));

  for (Index member = 0; member < operation.members.count; member += plan.members_a_launch) {
    const MlpBatch batch{operation.parameters + member * operation.shape.size(),
                         operation.inputs.slice(member * operation.members.rows_apart, rows),
                         operation.directions,
                         {std::min<Index>(plan.members_a_launch, operation.members.count - member),
                          operation.members.rows_apart}};
    const Matrix<Any> outputs = operation.outputs.slice(member * rows, rows);
    if (plan.rowwise) {
      mlp_rowwise(*this, operation.shape, batch, outputs);
    } else {
      pass.forward(batch, {outputs, directions ? operation.slopes : Matrix<Any>{}});
    }
  }
}

void CudaBackend::mlp_gradient(const MlpGradient& operation) {
  const Objective& objective = operation.objective;
  const MlpPass pass(
      *this,
      {operation.shape, operation.inputs.count, operation.inputs.sparse(), true, operation.operands,
       static_cast<bool>(objective.directions.data), static_cast<bool>(operation.input_gradients.data)},
      false, operation.scratch);
  report(*this, pass.plan(), FUSEFIT_VARIANTS("mlp_gradient"));
  pass.backward({operation.parameters, operation.inputs, objective.directions, {}},
                Goal(operation.targets, objective), {{operation.gradient}, operation.loss},
                operation.input_gradients);
}

void CudaBackend::mlp_train(const MlpTrain& operation) {
  const Index rows = operation.inputs.count, members = operation.members.count;
  // Whole batches, and then a short one with a plan of its own.
  for (Index step = 0; step * operation.batch < rows && members > 0;) {
    const Index left = rows - step * operation.batch, batch = std::min(operation.batch, left);
    const Index end = step + left / batch;
    const MlpPass pass(*this,
                       {operation.shape, batch, operation.inputs.sparse(), true, operation.operands,
                        static_cast<bool>(operation.objective.directions.data), false, members},
                       true, operation.scratch);
    pass.resident() ? note_kernel("mlp_train/resident")
                    : report(*this, pass.plan(), FUSEFIT_VARIANTS("mlp_train"));

    const Index together = pass.plan().members_a_launch;
    for (Index member = 0; member < members; member += together) {
      for (Index first = step; first < end; first += FusedTuning::steps_a_launch) {
        const StepRun run{member, std::min(together, members - member), first,
                          std::min<Index>(FusedTuning::steps_a_launch, end - first), batch};
        const auto enqueue = [&] { enqueue_run(*this, operation, pass, run); };
        if (pass.resident()) {
          enqueue();
        } else {
          graphs_->run(Key(graphs_->room_for_key(), member, first, operation).bytes(), run.steps,
                       std::cref(enqueue));
        }
      }
    }
    step = end;
  }
}

}  // namespace fusefit::kernels::cuda
