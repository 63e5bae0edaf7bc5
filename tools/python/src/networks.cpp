#include <algorithm>

#include "calls.hpp"
#include "fusefit/autograd.hpp"

namespace fusefit::python {
namespace {

Mlp draw_network(Argument widths, Argument given_seed, Argument given) {
  const auto sizes = read<std::vector<Index>>(widths, "widths");
  const auto seed = read<std::uint64_t>(given_seed, "seed");
  const auto options = read<MlpOptions>(given, "random_mlp");
  return unlocked([&] { return random_mlp(sizes, seed, options); });
}

void check_network(Argument network) { check_mlp(read<Mlp>(network, "network")); }

DeviceMlp open_network(Context& context, Argument states, Argument precision) {
  const auto members = read<std::vector<TrainingState>>(states, "network");
  DeviceMlp network = unlocked([&] { return DeviceMlp(context, members); });
  network.set_precision(read<Precision>(precision, "precision"));
  return network;
}

Mlp download(DeviceMlp& network, Argument member) {
  return unlocked([&, index = read<Index>(member, "member")] { return network.download(index); });
}

TrainingState snapshot(DeviceMlp& network, Argument member) {
  return unlocked([&, index = read<Index>(member, "member")] { return network.snapshot(index); });
}

void upload(DeviceMlp& network, Argument parameters, Argument member) {
  network.upload(read<Mlp>(parameters, "network"), read<Index>(member, "member"));
}

void set_optimiser(DeviceMlp& network, Argument optimiser, Argument member) {
  network.set_optimiser(read<Optimiser>(optimiser, "optimiser"), read<Index>(member, "member"));
}

/// A DLPack view of a layer's weight or bias, or of its gradient. It keeps the network alive. `ordinal` is
/// the CUDA device's, or negative on the CPU.
nb::object layer_array(DeviceMlp& network, Index layer, bool bias, bool gradient, int ordinal) {
  const LayerViews views = gradient ? network.gradients(layer) : network.parameters(layer);
  const OutputView& view = bias ? views.bias : views.weight;
  const std::array shape = {static_cast<std::size_t>(view.rows), static_cast<std::size_t>(view.columns)};
  const std::array strides = {view.row_stride, view.column_stride};
  const std::size_t first = bias ? 1 : 0;
  return nb::cast(nb::ndarray<nb::array_api>(
      view.data, 2 - first, &shape[first], nb::find(network), &strides[first],
      view.element == Element::f64 ? nb::dtype<double>() : nb::dtype<float>(),
      ordinal < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(ordinal, 0)));
}

/// Each layer's weight, and its bias as a column if it has one, until there are `count`.
template <class OfLayer>
std::vector<OutputView> layer_views(std::size_t count, const OfLayer& of_layer) {
  std::vector<OutputView> views;
  for (Index layer = 0; views.size() < count; ++layer) {
    auto [weight, bias] = of_layer(layer);
    views.push_back(weight);
    if (bias.columns == 0) continue;
    std::swap(bias.rows, bias.columns);
    std::swap(bias.row_stride, bias.column_stride);
    views.push_back(bias);
  }
  if (views.size() != count) throw Error(ErrorCode::bad_input, "parameters: a bias is missing");
  return views;
}

/// From a list of each layer's weight, and its bias if it has one.
void write_parameters(Context& context, Argument arrays, DeviceMlp& network) {
  Views views;
  std::vector<InputView> sources;
  for (const nb::handle array : arrays) sources.push_back(views.input(array, "parameters"));
  const auto targets = layer_views(sources.size(), [&](Index layer) { return network.parameters(layer); });
  unlocked([&] {
    for (std::size_t k = 0; k < sources.size(); ++k) copy(context, sources[k], targets[k]);
  });
}

void forward_keeping(Context& context, Argument x, Argument out, Argument keep, DeviceMlp& network) {
  Views views;
  const Points inputs = views.points(x, "x");
  const OutputView outputs = views.output(out, "out"), kept = views.output(keep, "kept");
  unlocked([&] { forward(context, network, inputs, outputs, MemberRows::shared, kept); });
}

/// `by_parameters` is a list like that of write_parameters. None stands for what is not wanted.
void pass_back(Context& context, Argument x, Argument upstream, Argument keep, Argument by_inputs,
               Argument by_parameters, DeviceMlp& network) {
  Views views;
  const Points inputs = views.points(x, "x");
  const InputView targets = views.input(upstream, "gradient"), kept = views.input(keep, "kept");
  std::vector<OutputView> results;
  for (const nb::handle array : by_parameters) results.push_back(views.output(array, "gradients"));
  const auto is_wanted = [](const OutputView& view) { return view.data != nullptr; };
  const Derivatives wanted{std::ranges::any_of(results, is_wanted), views.output(by_inputs, "inputs")};
  unlocked([&] {
    backward(context, network, inputs, targets, {.loss = Loss::upstream}, wanted, kept);
    if (!wanted.parameters) return;
    const auto found = layer_views(results.size(), [&](Index layer) { return network.gradients(layer); });
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (is_wanted(results[k])) copy(context, found[k], results[k]);
    }
  });
}

Objective objective_of(Views& views, Argument row_weights, Argument directions, Argument slopes,
                       Argument options) {
  auto objective = read<Objective>(options, "objective");
  objective.row_weights = views.input(row_weights, "row_weights");
  objective.directions = views.input(directions, "directions");
  objective.slopes = views.input(slopes, "slopes");
  return objective;
}

MemberRows sharing(bool own_rows) { return own_rows ? MemberRows::own : MemberRows::shared; }

void run_forward(Context& context, Argument x, Argument out, DeviceMlp& network, bool own_rows) {
  Views views;
  const Points inputs = views.points(x, "x");
  const OutputView outputs = views.output(out, "out");
  unlocked([&] { forward(context, network, inputs, outputs, sharing(own_rows)); });
}

void run_slopes(Context& context, Argument x, Argument along, Argument out, Argument out_slopes,
                DeviceMlp& network, Index member) {
  Views views;
  const InputView inputs = views.input(x, "x"), directions = views.input(along, "directions");
  const OutputView outputs = views.output(out, "out"), slopes = views.output(out_slopes, "slopes");
  unlocked([&] { forward_slopes(context, network, inputs, directions, outputs, slopes, member); });
}

void run_jacobian(Context& context, Argument x, Argument out, DeviceMlp& network, Index member) {
  Views views;
  const Points inputs = views.points(x, "x");
  const OutputView jacobians = views.output(out, "out");
  unlocked([&] { jacobian(context, network, inputs, jacobians, member); });
}

void run_train(Context& context, Argument x, Argument y, Argument row_weights, Argument directions,
               Argument slopes, Argument out, DeviceMlp& network, Index batch, bool own_rows,
               Argument options) {
  Views views;
  const Points inputs = views.points(x, "x");
  const InputView targets = views.input(y, "y");
  const OutputView losses = views.output(out, "losses");
  const Objective objective = objective_of(views, row_weights, directions, slopes, options);
  unlocked([&] { train(context, network, inputs, targets, batch, losses, objective, sharing(own_rows)); });
}

void run_backward(Context& context, Argument x, Argument y, Argument row_weights, Argument directions,
                  Argument slopes, Argument by_inputs, Argument loss, DeviceMlp& network, bool by_parameters,
                  Index member, Argument options) {
  Views views;
  const Points inputs = views.points(x, "x");
  const InputView targets = views.input(y, "y");
  const Objective objective = objective_of(views, row_weights, directions, slopes, options);
  const Derivatives wanted{by_parameters, views.output(by_inputs, "inputs"), views.output(loss, "loss"),
                           member};
  unlocked([&] { backward(context, network, inputs, targets, objective, wanted); });
}

Gradient run_gradient(Context& context, Argument x, Argument y, Argument row_weights, Argument directions,
                      Argument slopes, DeviceMlp& network, Index member, Argument options) {
  Views views;
  const Points inputs = views.points(x, "x");
  const InputView targets = views.input(y, "y");
  const Objective objective = objective_of(views, row_weights, directions, slopes, options);
  return unlocked([&] { return gradient(context, network, inputs, targets, objective, member); });
}

std::vector<Checkpoint> run_epochs(Context& context, Argument x, Argument y, Argument row_weights,
                                   Argument directions, Argument slopes, Argument validation_x,
                                   Argument validation_y, Argument starts, Argument patience,
                                   Argument objective, Argument given, Argument progress,
                                   Argument communicator) {
  Views views;
  const Points inputs = views.points(x, "x");
  const InputView targets = views.input(y, "y");
  auto members = read<std::vector<Checkpoint>>(starts, "start");
  auto options = read<EpochOptions>(given, "train_epochs");
  options.objective = objective_of(views, row_weights, directions, slopes, objective);
  options.progress = watcher<EpochProgress>(progress);
  if (!validation_x.is_none()) {
    options.validation = {views.points(validation_x, "validation"), views.input(validation_y, "validation")};
    if (!patience.is_none()) read(patience, options.validation->patience, "patience");
  }
  if (auto* ranks = communicator_in(communicator))
    return {unlocked([&] { return train_epochs(context, *ranks, members.at(0), inputs, targets, options); })};
  return unlocked([&] { return train_ensemble(context, std::move(members), inputs, targets, options); });
}

Mlp best_network(Argument checkpoint) { return trained_network(read<Checkpoint>(checkpoint, "checkpoint")); }

void write_network(Argument path, Argument network, Argument element) {
  unlocked(
      [file = read<std::string>(path, "path"), layers = read<Mlp>(network, "network"),
       type = read<std::optional<Element>>(element, "element")] { io::save_network(file, layers, type); });
}

Mlp read_network(Argument path, Argument given) {
  const auto options = read<io::SequentialOptions>(given, "load_network");
  return unlocked([&, file = read<std::string>(path, "path")] { return io::load_network(file, options); });
}

void write_checkpoints(Argument path, Argument checkpoints) {
  const auto members = read<std::vector<Checkpoint>>(checkpoints, "checkpoints");
  unlocked([&, file = read<std::string>(path, "path")] { io::save_checkpoints(file, members); });
}

std::vector<Checkpoint> read_checkpoints(Argument path) {
  return unlocked([file = read<std::string>(path, "path")] { return io::load_checkpoints(file); });
}

}  // namespace

void bind_networks(nb::module_& module) {
  nb::class_<DeviceMlp>(module, "DeviceMlp");  // NOLINT(bugprone-unused-raii)
  define(module, "open_network", open_network, nb::keep_alive<0, 1>());
  define(module, "download", download);
  define(module, "snapshot", snapshot);
  define(module, "upload", upload);
  define(module, "set_optimiser", set_optimiser);
  define(module, "layer_array", layer_array);
  define(module, "write_parameters", write_parameters);
  define(module, "kept_columns", kept_columns);
  define(module, "forward_keeping", forward_keeping);
  define(module, "pass_back", pass_back);
  define(module, "forward", run_forward);
  define(module, "forward_slopes", run_slopes);
  define(module, "jacobian", run_jacobian);
  define(module, "train", run_train);
  define(module, "backward", run_backward);
  define(module, "gradient", run_gradient);
  define(module, "update", update, nb::call_guard<nb::gil_scoped_release>());

  define(module, "random_mlp", draw_network);
  define(module, "check_mlp", check_network);
  define(module, "train_ensemble", run_epochs);
  define(module, "trained_network", best_network);
  define(module, "save_network", write_network);
  define(module, "load_network", read_network);
  define(module, "save_checkpoints", write_checkpoints);
  define(module, "load_checkpoints", read_checkpoints);
}

}  // namespace fusefit::python
