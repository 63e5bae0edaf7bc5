#pragma once

#include <optional>

#include "model/training.hpp"
#include "nntt/gaussian_function.hpp"
#include "nntt/sampler.hpp"
#include "nntt/selection.hpp"

namespace fusefit {

/// Turns the sampler's blends into batches whose targets are the smooth function's values.
class Teacher {
 public:
  /// Pooled, a target costs c2 x centres, from cached distances; direct, dimensions x centres. The sampler
  /// and the function must outlive the teacher.
  Teacher(Backend& backend, Sampler& sampler, const SmoothFunction& function, bool pooled);

  void draw(Index count, Batches& batches);

 private:
  kernels::Mix mix_of(const Blend& blend);

  Sampler& sampler_;
  bool pooled_;
  GaussianFunction function_;
  std::optional<Pool> embedded_;  ///< the pool under the metric; unset where that is Euclidean
};

}  // namespace fusefit
