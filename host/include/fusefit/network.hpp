#pragma once

#include <cstdint>
#include <vector>

#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

enum class Activation : std::uint8_t { identity, relu, leaky_relu, tanh, sigmoid, sine };

/// PyTorch's MSELoss, HuberLoss, and CrossEntropyLoss on logits with class probabilities as targets. For
/// `upstream` the targets are the derivatives of the caller's own loss by the outputs.
enum class Loss { squared, huber, cross_entropy, upstream };

/// activation(W x + b), with W row-major, outputs x inputs, as PyTorch's Linear holds it. The host's copy is
/// f64, which holds the values of every precision exactly.
struct Layer {
  Index inputs = 0;
  Index outputs = 0;
  std::vector<double> weight;
  std::vector<double> bias;  ///< empty for a layer that has none
  Activation activation = Activation::identity;
  /// If k > 0, this layer ends a residual block of k layers: the input of the block's first layer is added
  /// after the activation. Blocks do not overlap, and none starts at the network's first layer.
  int skip = 0;
};

struct Mlp {
  std::vector<Layer> layers;
  double leak = 0.01;  ///< leaky ReLU's slope below 0, in [0, 1]
};

}  // namespace fusefit
#pragma GCC visibility pop
