#pragma once

#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

enum class Method { adamw, sgd };

/// The share of the rate that a step gets. It rises evenly to 1 over the warm-up, then falls to `final_share`
/// over `steps` more, and stays there.
struct Schedule {
  enum class Kind { cosine, linear, exponential };

  Index steps = 0;  ///< 0 keeps the share at 1
  Kind kind = Kind::cosine;
  Index warmup_steps = 0;
  double final_share = 0;  ///< positive for `exponential`
};

/// PyTorch's AdamW, or its SGD with beta1 as the momentum. In both, each step first multiplies weights and
/// biases by 1 - rate * decay.
struct Optimiser {
  double rate = 1e-3;
  double decay = 0.01;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  Schedule schedule = {};
  Method method = Method::adamw;
};

}  // namespace fusefit
#pragma GCC visibility pop
