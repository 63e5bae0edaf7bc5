// The calls that enqueue work on a DeviceMlp: check, choose the operands, place the views, launch.
#include "fusefit/autograd.hpp"
#include "kept_products.hpp"
#include "mlp/arguments.hpp"
#include "mlp/device_mlp.hpp"
#include "mlp/layout.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

using kernels::DevicePtr;
using kernels::Matrix;
using State = DeviceMlp::State;

State& checked_state(Context& context, DeviceMlp& network, const Points& inputs) {
  State& state = state_on(context, network);
  check_inputs("inputs", state.shape, inputs);
  return state;
}

/// The type in which kernels take dense inputs, targets and outputs that the caller has as `given`.
Element stored_as(Element given, Element operands) { return given == operands ? given : real_of(operands); }

kernels::AnyRows place_inputs(State& state, const Points& inputs, Element operands) {
  return state.inputs.place(inputs,
                            inputs.sparse ? real_of(operands) : stored_as(inputs.values.element, operands));
}

Matrix<const Any> place_targets(State& state, const InputView& targets, Loss loss, Element operands) {
  if (!are_classes(targets, loss)) return state.targets.place(targets, stored_as(targets.element, operands));
  const Index outputs = state.shape.outputs();
  const std::vector<Index> classes = checked_classes(HostPoints(state.backend, targets).table(), outputs);
  state.one_hot.assign(targets.rows * outputs, 0);
  for (Index row = 0; row < targets.rows; ++row) state.one_hot[row * outputs + classes[row]] = 1;
  return state.targets.place({state.one_hot.data(), targets.rows, outputs}, real_of(operands));
}

template <class View>
View transposed(View view) {
  std::swap(view.rows, view.columns);
  std::swap(view.row_stride, view.column_stride);
  if (view.rows == 1) view.row_stride = view.columns;
  return view;
}

/// Its matrices describe the first `rows` rows.
kernels::Objective place_objective(State& state, const Objective& objective, Element real, Index rows) {
  kernels::Objective placed{
      .loss = objective.loss, .huber_delta = objective.huber_delta, .slope_weight = objective.slope_weight};
  if (is_given(objective.row_weights))
    placed.row_weights = state.row_weights.place(transposed(objective.row_weights), real).data;
  if (is_given(objective.directions)) {
    placed.directions = state.directions.place(objective.directions, real).slice(0, rows);
    placed.slopes = state.slopes.place(objective.slopes, real).slice(0, rows);
  }
  return placed;
}

/// The rows that each member reads.
Index share_of(const State& state, Index rows, MemberRows sharing) {
  if (sharing == MemberRows::shared) return rows;
  require(rows % state.members == 0, "inputs: ", rows, " rows do not divide among ", state.members,
          " members");
  return rows / state.members;
}

kernels::Members members_of(const State& state, Index share, MemberRows sharing) {
  return {state.members, sharing == MemberRows::own ? share : 0};
}

struct Pass {
  DevicePtr<const Any> parameters;
  kernels::AnyRows inputs;
  Element operands;
};

void launch_forward(State& state, const Pass& pass, Matrix<Any> outputs, kernels::Members members,
                    Matrix<const Any> directions = {}, Matrix<Any> slopes = {}, Matrix<Any> kept = {}) {
  kernels::MlpForward& operation = state.forward;
  operation.parameters = pass.parameters;
  operation.inputs = pass.inputs;
  operation.outputs = outputs;
  operation.operands = pass.operands;
  operation.members = members;
  operation.directions = directions;
  operation.slopes = slopes;
  operation.scratch = state.scratch({pass.inputs.count, pass.inputs.sparse(), false, pass.operands,
                                     static_cast<bool>(directions.data), false, members.count});
  kernels::mlp_forward(state.backend, operation, kept);
}

/// Leaves the loss in state.loss.
void launch_backward(State& state, const Pass& pass, Matrix<const Any> targets,
                     const kernels::Objective& objective, DevicePtr<Any> gradient,
                     Matrix<Any> input_gradients, Matrix<const Any> kept = {}) {
  kernels::MlpGradient& operation = state.backward;
  operation.parameters = pass.parameters;
  operation.inputs = pass.inputs;
  operation.targets = targets;
  operation.gradient = gradient;
  operation.loss = state.loss.in(real_of(pass.operands));
  operation.operands = pass.operands;
  operation.objective = objective;
  operation.input_gradients = input_gradients;
  operation.scratch = state.scratch({pass.inputs.count, pass.inputs.sparse(), true, pass.operands,
                                     static_cast<bool>(objective.directions.data),
                                     static_cast<bool>(input_gradients.data), 1});
  kernels::mlp_gradient(state.backend, operation, kept);
}

Pass pass_of(State& state, const Points& inputs, Element other_view, Index member) {
  const Element operands = operands_of(state.precision, inputs.values.element, other_view);
  return {state.parameters_in(real_of(operands), member), place_inputs(state, inputs, operands), operands};
}

/// Every row is the k-th unit vector: a window on an array that has a single 1, in its middle.
Matrix<const Any> unit_rows(State& state, Element real, Index rows, Index columns, Index k) {
  const Index middle = std::max(state.shape.inputs(), state.shape.outputs());
  if (!state.units.exists(real)) {
    std::vector<double> values(middle + 1);
    values.back() = 1;
    state.units.upload(real, values);
  }
  return {state.units.in(real) + (middle - k), rows, columns, 0};
}

bool holds_kept(DeviceMlp& network, const InputView& kept, Index rows) {
  if (kept.columns != 0) check_matrix("kept", kept, rows, kept_columns(network));
  return kept.columns != 0;
}

}  // namespace

Index kept_columns(DeviceMlp& network) {
  return kernels::kept_columns(network.state().backend, network.state().shape);
}

void forward(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& outputs,
             MemberRows rows) {
  forward(context, network, inputs, outputs, rows, {});
}

void forward(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& outputs,
             MemberRows rows, const OutputView& kept) {
  const kernels::TraceRange range("fusefit::forward");
  State& state = checked_state(context, network, inputs);
  const Index share = share_of(state, row_count(inputs), rows);
  check_matrix("outputs", outputs, share * state.members, state.shape.outputs());
  const bool keeps = holds_kept(network, kept, outputs.rows);
  if (share == 0) return;
  Pass pass = pass_of(state, inputs, outputs.element, 0);
  pass.inputs.count = share;
  launch_forward(state, pass,
                 state.results.place(outputs, stored_as(outputs.element, pass.operands)).slice(0, share),
                 members_of(state, share, rows), {}, {},
                 keeps ? state.more_results.place(kept, real_of(pass.operands)) : Matrix<Any>());
  state.results.deliver(outputs);
  if (keeps) state.more_results.deliver(kept);
}

void train(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets, Index batch,
           const OutputView& losses, const Objective& objective, MemberRows rows) {
  const kernels::TraceRange range("fusefit::train");
  State& state = checked_state(context, network, inputs);
  check_objective(state.shape, inputs, targets, objective);
  require(batch >= 1, "batch: ", batch, " is less than 1");
  const Index share = share_of(state, targets.rows, rows);
  if (share == 0) return;
  batch = std::min(batch, share);
  if (is_given(losses)) check_matrix("losses", losses, kernels::ceil_div(share, batch), state.members);

  const Element operands =
      operands_of(state.precision, inputs.values.element, target_type(inputs, targets, objective.loss));
  const Element real = real_of(operands);
  kernels::MlpTrain& operation = state.train;
  operation.inputs = place_inputs(state, inputs, operands).slice(0, share);
  operation.targets = place_targets(state, targets, objective.loss, operands).slice(0, share);
  operation.objective = place_objective(state, objective, real, share);
  state.keep_in(real);
  operation.parameters = state.parameters.in(real);
  operation.means = state.means.in(real);
  operation.squares = state.squares.in(real);
  operation.state = state.optimisers.data();
  operation.batch = batch;
  operation.losses =
      is_given(losses) ? state.results.place_packed(transposed(losses), real) : DevicePtr<Any>();
  operation.operands = operands;
  operation.members = members_of(state, share, rows);
  operation.scratch = state.scratch(
      {batch, inputs.sparse, true, operands, is_given(objective.directions), false, state.members});
  state.backend.mlp_train(operation);
  if (is_given(losses)) state.results.deliver(transposed(losses));
}

void backward(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
              const Objective& objective, const Derivatives& wanted) {
  backward(context, network, inputs, targets, objective, wanted, {});
}

void backward(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
              const Objective& objective, const Derivatives& wanted, const InputView& kept) {
  const kernels::TraceRange range("fusefit::backward");
  State& state = checked_state(context, network, inputs);
  check_objective(state.shape, inputs, targets, objective);
  state.check_member(wanted.member);
  const bool by_inputs = is_given(wanted.inputs);
  if (by_inputs) check_matrix("input gradients", wanted.inputs, targets.rows, state.shape.inputs());
  if (is_given(wanted.loss)) check_matrix("loss", wanted.loss, 1, 1);
  const bool reads_kept = holds_kept(network, kept, targets.rows);

  const Element other_view = target_type(inputs, targets, objective.loss);
  const Element real = real_of(operands_of(state.precision, inputs.values.element, other_view));
  const DevicePtr<Any> gradient = wanted.parameters ? state.gradient.in(real) : DevicePtr<Any>(),
                       loss = state.loss.in(real);
  if (targets.rows == 0) {
    state.backend.zero(loss, element_bytes(real));
    if (gradient) state.backend.zero(gradient, state.shape.size() * element_bytes(real));
  } else {
    const Pass pass = pass_of(state, inputs, other_view, wanted.member);
    InputStage stage(state.backend);
    launch_backward(state, pass, place_targets(state, targets, objective.loss, pass.operands),
                    place_objective(state, objective, real, targets.rows), gradient,
                    by_inputs ? state.results.place(wanted.inputs, real) : Matrix<Any>(),
                    reads_kept ? stage.place(kept, real) : Matrix<const Any>());
    if (by_inputs) state.results.deliver(wanted.inputs);
  }
  if (gradient) state.gradient_type = real;
  if (!is_given(wanted.loss)) return;
  state.backend.pack({1, 1, loss, 1, 1, state.more_results.place(wanted.loss, real).data, 1, 1});
  state.more_results.deliver(wanted.loss);
}

void update(Context& context, DeviceMlp& network) {
  const kernels::TraceRange range("fusefit::update");
  State& state = state_on(context, network);
  require(state.members == 1, "network: it is an ensemble, and update() takes one network");
  const DevicePtr<Any> gradient = state.last_gradient();
  const Element real = gradient.element();
  state.keep_in(real);
  state.update_scratch.reserve(state.backend, kernels::MlpUpdate::scratch_bytes);
  state.backend.mlp_update({state.shape, state.parameters.in(real), state.means.in(real),
                            state.squares.in(real), state.optimisers.data(), gradient,
                            state.update_scratch.data()});
}

void forward_slopes(Context& context, DeviceMlp& network, const InputView& inputs,
                    const InputView& directions, const OutputView& outputs, const OutputView& slopes,
                    Index member) {
  const kernels::TraceRange range("fusefit::forward_slopes");
  State& state = checked_state(context, network, inputs);
  state.check_member(member);
  check_matrix("directions", directions, inputs.rows, inputs.columns);
  check_matrix("outputs", outputs, inputs.rows, state.shape.outputs());
  check_matrix("slopes", slopes, inputs.rows, state.shape.outputs());
  if (inputs.rows == 0) return;
  const Pass pass = pass_of(state, inputs, outputs.element, member);
  const Element real = real_of(pass.operands);
  launch_forward(state, pass, state.results.place(outputs, stored_as(outputs.element, pass.operands)), {},
                 state.directions.place(directions, real), state.more_results.place(slopes, real));
  state.results.deliver(outputs);
  state.more_results.deliver(slopes);
}

// A pass gives one row of each Jacobian backwards, or one column forwards, so the shorter side decides.
void jacobian(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& jacobians,
              Index member) {
  const kernels::TraceRange range("fusefit::jacobian");
  State& state = checked_state(context, network, inputs);
  state.check_member(member);
  const Index rows = row_count(inputs), width = state.shape.inputs(), height = state.shape.outputs();
  check_matrix("jacobians", jacobians, rows, height * width);
  if (rows == 0) return;
  const Pass pass = pass_of(state, inputs, jacobians.element, member);
  const Element real = real_of(pass.operands);
  const Matrix<Any> all = state.results.place(jacobians, real);
  if (inputs.sparse || height <= width) {
    for (Index k = 0; k < height; ++k) {
      launch_backward(state, pass, unit_rows(state, real, rows, height, k), {Loss::upstream}, {},
                      {all.data + k * width, rows, width, all.stride});
    }
  } else {
    const Matrix<Any> work = state.more_results.spare(2 * rows, height, real),
                      slopes = work.slice(rows, rows);
    for (Index k = 0; k < width; ++k) {
      launch_forward(state, pass, work.slice(0, rows), {}, unit_rows(state, real, rows, width, k), slopes);
      state.backend.pack({rows, height, slopes.data, height, 1, all.data + k, all.stride, width});
    }
  }
  state.results.deliver(jacobians);
}

Gradient gradient(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
                  const Objective& objective, Index member) {
  const kernels::TraceRange range("fusefit::gradient");
  Gradient found;
  backward(context, network, inputs, targets, objective, {.loss = {&found.loss, 1, 1}, .member = member});
  State& state = network.state();
  found.parameters =
      unpack_parameters(state.shape, state.gradient.download(*state.gradient_type, 0, state.shape.size()));
  return found;
}

}  // namespace fusefit
