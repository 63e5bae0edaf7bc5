#include "fusefit/io/network_file.hpp"
#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

/// Calls use(context, network).
template <class Use>
fusefit_status with(fusefit_network* network, const Use& use) {
  return guarded([&] { use(*at("network", network).context, network->resident); });
}

Mlp download(const fusefit_network* network) { return at("network", network).resident.download(); }

Layer& layer_of(Mlp& network, Index layer) {
  if (layer < 0 || layer >= std::ssize(network.layers))
    refuse("layer",
           std::to_string(layer) + " is not within 0 to " + std::to_string(network.layers.size() - 1));
  return network.layers[layer];
}

void hand_out(const LayerViews& views, fusefit_view* weight, fusefit_view* bias) {
  at("weight", weight) = view_of(views.weight);
  at("bias", bias) = view_of(views.bias);
}

}  // namespace

Objective fusefit::c::objective_of(const fusefit_objective* objective) {
  if (objective == nullptr) return {};
  return {loss_of("loss", objective->loss),
          objective->huber_delta,
          dense("row_weights", objective->row_weights),
          dense("directions", objective->directions),
          dense("slopes", objective->slopes),
          objective->slope_weight};
}

void fusefit_network_options_init(fusefit_network_options* options) {
  const MlpOptions usual;
  if (options == nullptr) return;
  *options = {code(usual.activation), code(usual.output_activation), usual.biases, usual.residual, usual.leak,
              usual.frequency};
}

void fusefit_optimiser_init(fusefit_optimiser* optimiser) {
  const Optimiser usual;
  if (optimiser == nullptr) return;
  *optimiser = {
      code(usual.method), code(usual.schedule.kind), usual.rate, usual.decay, usual.beta1, usual.beta2,
      usual.epsilon};
}

void fusefit_objective_init(fusefit_objective* objective) {
  const Objective usual;
  if (objective != nullptr) *objective = {code(usual.loss), usual.huber_delta, usual.slope_weight};
}

fusefit_status fusefit_network_create(fusefit_context* context, int64_t layers, const int64_t widths[],
                                      const fusefit_network_options* options, fusefit_network** network) {
  return create("network", network, [&] {
    const fusefit_network_options given = or_default(options, fusefit_network_options_init);
    if (layers < 1 || layers > 64) refuse("layers", std::to_string(layers) + " is not within 1 to 64");
    const std::span all = array("widths", widths, layers + 1);
    const MlpOptions wanted{activation_of("activation", given.activation),
                            activation_of("output_activation", given.output_activation),
                            given.biases != 0,
                            given.residual,
                            given.leak,
                            given.frequency};
    return fusefit_network{shared(context),
                           {of(context), random_mlp({all.begin(), all.end()}, given.seed, wanted)}};
  });
}

fusefit_status fusefit_network_load(fusefit_context* context, const char* path, fusefit_network** network) {
  return create("network", network, [&] {
    return fusefit_network{shared(context), {of(context), io::load_network(&at("path", path))}};
  });
}

fusefit_status fusefit_network_save(const fusefit_network* network, const char* path) {
  return guarded([&] { io::save_network(&at("path", path), download(network)); });
}

void fusefit_network_destroy(fusefit_network* network) { delete network; }

fusefit_status fusefit_network_widths(const fusefit_network* network, int64_t* layers, int64_t widths[]) {
  return guarded([&] {
    const Mlp host = download(network);
    std::vector<Index> all = {host.layers.front().inputs};
    for (const Layer& layer : host.layers) all.push_back(layer.outputs);
    at("layers", layers) = std::ssize(host.layers);
    copy_unless_null(all, widths);
  });
}

fusefit_status fusefit_network_set_optimiser(fusefit_network* network, const fusefit_optimiser* optimiser) {
  return with(network, [&](Context&, DeviceMlp& resident) {
    const fusefit_optimiser given = or_default(optimiser, fusefit_optimiser_init);
    Schedule schedule{.warmup_steps = given.warmup_steps};
    if (const auto kind = schedule_of(given.schedule))
      schedule = {given.schedule_steps, *kind, given.warmup_steps, given.final_share};
    resident.set_optimiser({given.rate, given.decay, given.beta1, given.beta2, given.epsilon, schedule,
                            method_of("method", given.method)});
  });
}

fusefit_status fusefit_network_set_precision(fusefit_network* network, int32_t precision) {
  return with(network, [&](Context&, DeviceMlp& resident) {
    resident.set_precision(precision_of("precision", precision));
  });
}

fusefit_status fusefit_network_get_layer(const fusefit_network* network, int64_t layer, fusefit_view weight,
                                         fusefit_view bias) {
  return guarded([&] {
    Mlp host = download(network);
    const Layer& found = layer_of(host, layer);
    write("weight", weight, found.outputs, found.inputs, found.weight);
    if (is_given(bias)) write("bias", bias, 1, std::ssize(found.bias), found.bias);
  });
}

fusefit_status fusefit_network_set_layer(fusefit_network* network, int64_t layer, fusefit_view weight,
                                         fusefit_view bias) {
  return guarded([&] {
    Mlp host = download(network);
    Layer& found = layer_of(host, layer);
    found.weight = read("weight", weight, found.outputs, found.inputs);
    if (is_given(bias)) found.bias = read("bias", bias, 1, std::ssize(found.bias));
    network->resident.upload(host);
  });
}

fusefit_status fusefit_network_parameters(fusefit_network* network, int64_t layer, fusefit_view* weight,
                                          fusefit_view* bias) {
  return guarded([&] { hand_out(at("network", network).resident.parameters(layer), weight, bias); });
}

fusefit_status fusefit_network_gradients(const fusefit_network* network, int64_t layer, fusefit_view* weight,
                                         fusefit_view* bias) {
  return guarded([&] { hand_out(at("network", network).resident.gradients(layer), weight, bias); });
}

fusefit_status fusefit_forward(fusefit_network* network, fusefit_view inputs, fusefit_view outputs) {
  return with(network, [&](Context& context, DeviceMlp& resident) {
    forward(context, resident, points("inputs", inputs), dense("outputs", outputs));
  });
}

fusefit_status fusefit_train(fusefit_network* network, fusefit_view inputs, fusefit_view targets,
                             int64_t batch, const fusefit_objective* objective, fusefit_view losses) {
  return with(network, [&](Context& context, DeviceMlp& resident) {
    train(context, resident, points("inputs", inputs), dense("targets", targets), batch,
          dense("losses", losses), objective_of(objective));
  });
}

fusefit_status fusefit_backward(fusefit_network* network, fusefit_view inputs, fusefit_view targets,
                                const fusefit_objective* objective, fusefit_view input_gradients,
                                fusefit_view loss) {
  return with(network, [&](Context& context, DeviceMlp& resident) {
    backward(context, resident, points("inputs", inputs), dense("targets", targets), objective_of(objective),
             {.inputs = dense("input_gradients", input_gradients), .loss = dense("loss", loss)});
  });
}

fusefit_status fusefit_forward_slopes(fusefit_network* network, fusefit_view inputs, fusefit_view directions,
                                      fusefit_view outputs, fusefit_view slopes) {
  return with(network, [&](Context& context, DeviceMlp& resident) {
    forward_slopes(context, resident, dense("inputs", inputs), dense("directions", directions),
                   dense("outputs", outputs), dense("slopes", slopes));
  });
}

fusefit_status fusefit_jacobian(fusefit_network* network, fusefit_view inputs, fusefit_view jacobians) {
  return with(network, [&](Context& context, DeviceMlp& resident) {
    jacobian(context, resident, points("inputs", inputs), dense("jacobians", jacobians));
  });
}
