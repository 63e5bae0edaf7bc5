// Each rank finds the gradient of its own rows. The weighted sum has the same bits on every rank, so each
// takes the same optimiser step, and the copies never part.
#include "distributed/replica.hpp"

#include "fusefit/distributed.hpp"
#include "mlp/arguments.hpp"
#include "mlp/device_mlp.hpp"

namespace fusefit::distributed {
namespace {

using Pass = double (Replica::*)(const RowBatch&, Index);

double run_pass(Context& context, Group& group, DeviceMlp& network, const RowBatch& own, Pass pass) {
  const DeviceMlp::State& state = state_on(context, network);
  Replica replica(context, group, network, common_operands(group, state.shape, state.precision, own));
  return (replica.*pass)(own, group.combined<std::plus<>>(own.targets.rows));
}

}  // namespace

Element common_operands(Group& group, const kernels::MlpShape& shape, Precision precision,
                        const RowBatch& own) {
  const auto& [inputs, targets, objective] = own;
  std::optional<Index> operands;
  if (row_count(inputs) != 0 || targets.rows != 0) {
    check_inputs("inputs", shape, inputs);
    check_objective(shape, inputs, targets, objective);
    operands = static_cast<Index>(
        operands_of(precision, inputs.values.element, target_type(inputs, targets, objective.loss)));
  }
  group.require_same("objective", objective.loss, objective.huber_delta, objective.slope_weight);
  operands = group.common("inputs, targets", "number types or precisions", operands);
  return operands ? static_cast<Element>(*operands) : operands_of(precision, Element::f32, Element::f32);
}

Replica::Replica(Context& context, Group& group, DeviceMlp& network, Element operands)
    : context_(context), group_(group), network_(network), real_(real_of(operands)) {
  DeviceMlp::State& state = network.state();
  require(state.members == 1, "network: it is an ensemble, and ranks train one network");
  const kernels::AdamState optimiser = state.optimiser(0);
  if (optimiser.diverged_at > 0) throw_diverged(optimiser.diverged_at);
  const kernels::MlpShape& shape = state.shape;
  Message parameters(shape.size() * element_bytes(state.kept));
  state.backend.download(parameters.data(), state.parameters.in(state.kept), parameters.size());
  // A CPU and a GPU round an optimiser step differently.
  group.require_same("the kind of device", state.backend.shares_host_memory());
  group.require_same("network", shape.width, shape.activation, shape.skip, shape.biased, shape.leak,
                     parameters);
  group.require_same("optimiser", static_cast<const Optimiser&>(optimiser), optimiser.step);
}

template <class Real>
double Replica::add_up(std::vector<Real>& sums, double weight, double loss) {
  DeviceMlp::State& state = network_.state();
  const Index size = state.shape.size();
  const kernels::DevicePtr<Any> gradient = state.gradient.in(real_);
  sums.resize(size + 1);
  if (weight == 0) {
    std::ranges::fill(sums, 0);
  } else {
    state.backend.download(sums.data(), gradient, size * sizeof(Real));
    sums.back() = static_cast<Real>(loss);
    for (Real& sum : sums) sum *= static_cast<Real>(weight);
  }
  group_.all_reduce<std::plus<>>(std::span(sums));
  state.backend.upload(gradient, sums.data(), size * sizeof(Real));
  state.gradient_type = real_;
  return sums.back();
}

double Replica::backward(const RowBatch& own, Index all_rows) {
  double loss = 0, weight = 0;
  if (own.targets.rows > 0) {
    fusefit::backward(context_, network_, own.inputs, own.targets, own.objective, {.loss = {&loss, 1, 1}});
    const bool mean = own.objective.loss != Loss::upstream;
    weight = mean ? static_cast<double>(own.targets.rows) / static_cast<double>(all_rows) : 1;
  }
  return real_ == Element::f64 ? add_up(doubles_, weight, loss) : add_up(floats_, weight, loss);
}

double Replica::step(const RowBatch& own, Index all_rows) {
  if (all_rows == 0) return 0;
  const double loss = backward(own, all_rows);
  update(context_, network_);
  if (!std::isfinite(loss)) network_.state().mark_diverged(0);
  return loss;
}

double backward(Context& context, Communicator& communicator, DeviceMlp& network, const Points& inputs,
                const InputView& targets, const Objective& objective) {
  return collective(communicator, "fusefit::distributed::backward", [&](Group& group) {
    return run_pass(context, group, network, {inputs, targets, objective}, &Replica::backward);
  });
}

double train_step(Context& context, Communicator& communicator, DeviceMlp& network, const Points& inputs,
                  const InputView& targets, const Objective& objective) {
  return collective(communicator, "fusefit::distributed::train_step", [&](Group& group) {
    return run_pass(context, group, network, {inputs, targets, objective}, &Replica::step);
  });
}

}  // namespace fusefit::distributed
