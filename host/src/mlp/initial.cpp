// Initial weights. PyTorch's rule, uniform in +-1/sqrt(inputs), shrinks a signal at every layer. That
// regularises a shallow network and stops a deep one from learning, so a deep one starts as an isometry.
#include <bit>
#include <tuple>

#include "fusefit/mlp.hpp"
#include "mlp/layout.hpp"
#include "random.hpp"
#include "require.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

constexpr Index most_shallow_layers = 4;

void fill_uniform(std::vector<double>& values, double bound, Random& random) {
  for (double& value : values) value = bound * (2 * random.uniform() - 1);
}

double usual_bound(const Layer& layer) { return 1 / std::sqrt(static_cast<double>(layer.inputs)); }

/// Row-major and orthonormal along its longer side, then scaled so that each row has length 1 on average.
/// Rounds of rotations in random planes cost n^2 log n, where a factorisation would cost n^3.
std::vector<double> isometry(Index rows, Index columns, Random& random) {
  const Index count = std::min(rows, columns), length = std::max(rows, columns);
  const Index along = rows <= columns ? 1 : columns, across = rows <= columns ? columns : 1;
  std::vector<double> matrix(rows * columns);
  for (Index k = 0; k < count; ++k)
    matrix[k * (along + across)] = std::sqrt(static_cast<double>(rows) / count);
  for (int round = 2 * std::bit_width(static_cast<std::uint64_t>(length)); round > 0; --round) {
    const std::vector<Index> order = random.permutation(length);
    for (Index pair = 0; pair + 1 < length; pair += 2) {
      const double angle = 2 * std::numbers::pi * random.uniform(), cosine = std::cos(angle),
                   sine = std::sin(angle);
      for (Index k = 0; k < count; ++k) {
        double &a = matrix[k * across + order[pair] * along],
               &b = matrix[k * across + order[pair + 1] * along];
        std::tie(a, b) = std::pair(cosine * a - sine * b, sine * a + cosine * b);
      }
    }
  }
  return matrix;
}

/// ReLUs come in pairs with opposite sums, and the next layer reads their difference, which is the sum
/// itself. So the network starts linear, and no layer is dead for any input.
void start_isometric(Mlp& network, Index l, Random& random) {
  Layer& layer = network.layers[l];
  const auto paired = [&](Index k) {
    if (k < 0 || k + 1 == std::ssize(network.layers) || network.layers[k].outputs < 2) return false;
    return network.layers[k].activation == Activation::relu ||
           network.layers[k].activation == Activation::leaky_relu;
  };
  const Activation before = l > 0 ? network.layers[l - 1].activation : Activation::identity;
  // A sigmoid is 1/2 + z/4 near 0. Only a bias can take the half away.
  const bool after_sigmoid = before == Activation::sigmoid && !layer.bias.empty();
  const double gain = after_sigmoid ? 4 : before == Activation::leaky_relu ? 1 / (1 + network.leak) : 1;
  const Index rows = paired(l) ? layer.outputs / 2 : layer.outputs,
              columns = paired(l - 1) ? layer.inputs / 2 : layer.inputs;
  const std::vector<double> core = isometry(rows, columns, random);
  std::vector<double> shifts(rows);
  fill_uniform(shifts, usual_bound(layer) / (l == 0 ? 1 : static_cast<double>(network.layers.size())),
               random);
  for (Index out = 0; out < layer.outputs; ++out) {
    const double sign = out / rows == 1 ? -1 : 1;
    double sum = 0;
    // An odd unit has no partner, so nothing reads it at first.
    for (Index in = 0; in < std::min(layer.inputs, 2 * columns); ++in) {
      sum += layer.weight[out * layer.inputs + in] =
          (in < columns ? sign : -sign) * gain * core[out % rows * columns + in % columns];
    }
    if (!layer.bias.empty()) layer.bias[out] = sign * shifts[out % rows] - (after_sigmoid ? sum / 2 : 0);
  }
}

void start_uniform(Layer& layer, double gain, Random& random) {
  fill_uniform(layer.weight, gain * usual_bound(layer), random);
  fill_uniform(layer.bias, std::min(gain, 1.0) * usual_bound(layer), random);
}

Mlp zero_mlp(const std::vector<Index>& widths, const MlpOptions& options) {
  Mlp network = unpack_parameters(checked_shape(widths), {});
  network.leak = options.leak;
  const Index hidden = std::ssize(network.layers) - 1;
  require(options.residual >= 0, "residual: ", options.residual, " is negative");
  require(options.residual == 0 || (hidden > 1 && (hidden - 1) % options.residual == 0),
          "residual: blocks of ", options.residual, " need 1 + a multiple of ", options.residual,
          " hidden layers, not ", hidden);
  for (Index l = 0; l <= hidden; ++l) {
    Layer& layer = network.layers[l];
    if (options.residual > 0 && l > 0 && l < hidden && l % options.residual == 0)
      layer.skip = options.residual;
    layer.activation = l == hidden      ? options.output_activation
                       : layer.skip > 1 ? Activation::identity
                                        : options.activation;
    if (!options.biases) layer.bias.clear();
  }
  checked_shape(network);
  return network;
}

}  // namespace

Mlp random_mlp(const std::vector<Index>& widths, std::uint64_t seed, const MlpOptions& options) {
  const kernels::TraceRange range("fusefit::random_mlp");
  require(options.frequency > 0 && options.frequency < 1e30, "frequency: it must be positive and finite");
  Mlp network = zero_mlp(widths, options);
  const Index layers = std::ssize(network.layers);
  const double blocks = options.residual > 0 ? static_cast<double>(layers - 2) / options.residual : 0;
  Random random(seed, Random::Use::weights);
  for (Index l = 0; l < layers; ++l) {
    Layer& layer = network.layers[l];
    const bool sine = layer.activation == Activation::sine;
    if (sine && l == 0) {
      fill_uniform(layer.weight, options.frequency * std::sqrt(3) * usual_bound(layer), random);
      fill_uniform(layer.bias, std::numbers::pi, random);
    } else if (layer.skip > 0) {
      // What the blocks add stays bounded: as a random walk, or as a plain sum where activations lean one
      // way.
      start_uniform(layer, 1 / (layer.skip > 1 ? std::sqrt(blocks) : blocks), random);
    } else if (layers > most_shallow_layers && blocks == 0 && !options.plain_start) {
      start_isometric(network, l, random);
    } else {
      start_uniform(layer, sine ? std::sqrt(6) : 1, random);  // sines then keep their distribution
    }
    for (auto* values : {&layer.weight, &layer.bias}) {
      for (double& value : *values) value = static_cast<float>(value);
    }
  }
  return network;
}

}  // namespace fusefit
