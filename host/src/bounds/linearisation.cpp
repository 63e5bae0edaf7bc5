#include "bounds/linearisation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/activation.hpp"

namespace fusefit::bounds {
namespace {

bool has_kink(const Stage& stage) {
  return stage.activation == Activation::relu || stage.activation == Activation::leaky_relu;
}

Dense unit_rows(const Stage& stage, const Dense& signals) {
  return signals.block(0, stage.units, 0, signals.columns);
}

void apply_slopes(const Dense& slopes, Dense& signals) {
  for (std::size_t at = 0; at < slopes.values.size(); ++at) signals.values[at] *= slopes.values[at];
}

/// The derivative of a smooth step from the lower slope to the upper one.
Dense softened_curvatures(const Stage& stage, const Dense& inputs, double softness) {
  std::vector<double> sharpness = column_lengths(inputs);
  for (double& value : sharpness) value = value > 0 ? std::sqrt(stage.units) / (softness * value) : 0;
  Dense curvatures = inputs;
  const double height = stage.radius() * 4 / std::numbers::pi;
  for (Index i = 0; i < inputs.rows; ++i) {
    for (Index p = 0; p < inputs.columns; ++p) {
      const double z = inputs(i, p) * sharpness[p], spread = 1 + z * z;
      curvatures(i, p) = height * sharpness[p] / (spread * spread);
    }
  }
  return curvatures;
}

}  // namespace

Linearisation::Linearisation(std::vector<Stage> stages)
    : stages_(std::move(stages)), states_(stages_.size()) {
  for (const Stage& stage : stages_) transposes_.push_back(transposed(stage.map));
}

double Linearisation::weights() const {
  double count = 0;
  for (const Stage& stage : stages_) count += static_cast<double>(stage.map.values.size());
  return count;
}

bool Linearisation::piecewise_linear() const {
  return std::ranges::all_of(stages_,
                             [](const Stage& stage) { return has_kink(stage) || stage.radius() == 0; });
}

void Linearisation::move_to(Dense signals) {
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    const Stage& stage = stages_[s];
    State& state = states_[s];
    state.curvatures = state.slopes = state.inputs = unit_rows(stage, signals);
    for (std::size_t at = 0; at < state.inputs.values.size(); ++at) {
      const auto [value, slope, curvature] =
          kernels::activate(stage.activation, signals.values[at], stage.leak);
      signals.values[at] = value;
      state.slopes.values[at] = slope;
      state.curvatures.values[at] = curvature;
    }
    if (s + 1 == stages_.size()) break;
    signals = transposed_product(stage.map, signals);
    for (Index i = 0; i < std::ssize(stage.bias); ++i) {
      for (Index p = 0; p < signals.columns; ++p) signals(i, p) += stage.bias[i];
    }
  }
}

Dense Linearisation::push(Dense changes) {
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    const Stage& stage = stages_[s];
    State& state = states_[s];
    state.changes = unit_rows(stage, changes);
    for (std::size_t at = 0; has_kink(stage) && at < state.inputs.values.size(); ++at) {
      if (state.inputs.values[at] != 0) continue;
      state.slopes.values[at] = kernels::activate(stage.activation, changes.values[at], stage.leak).slope;
    }
    apply_slopes(state.slopes, changes);
    changes = transposed_product(stage.map, changes);
  }
  return changes;
}

Dense Linearisation::pull(Dense weights) {
  for (std::size_t s = stages_.size(); s-- > 0;) {
    weights = transposed_product(transposes_[s], weights);
    states_[s].weights = unit_rows(stages_[s], weights);
    apply_slopes(states_[s].slopes, weights);
  }
  return weights;
}

Dense Linearisation::gradient(double softness) const {
  Dense gradient;
  for (std::size_t s = stages_.size(); s-- > 0;) {
    const Stage& stage = stages_[s];
    const State& state = states_[s];
    gradient = gradient.rows == 0 ? Dense{stage.map.rows, state.inputs.columns}
                                  : transposed_product(transposes_[s], gradient);
    apply_slopes(state.slopes, gradient);
    const Dense curvatures =
        has_kink(stage) ? softened_curvatures(stage, state.inputs, softness) : state.curvatures;
    for (std::size_t at = 0; at < curvatures.values.size(); ++at) {
      gradient.values[at] += curvatures.values[at] * state.changes.values[at] * state.weights.values[at];
    }
  }
  return gradient;
}

}  // namespace fusefit::bounds
