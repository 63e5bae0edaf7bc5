// Chooses the multipliers of ellipsoid.hpp. With D = diag(exp p) and m the soft maximum of G^T D G, a stage
// takes S = sigmoid(t) D / m, which keeps N positive definite whatever p and t are. Adam then lowers the log
// of the last ellipsoid's squared radius.
//
// The gradient comes from the worst-case change, carried backwards as a covariance X over the unit ball: the
// derivative by log S_i is S_i (var (G u)_i - var w_i).
#include "bounds/upper_bound.hpp"

#include <algorithm>
#include <cmath>

#include "bounds/ellipsoid.hpp"
#include "bounds/spectrum.hpp"
#include "common/adamw.hpp"
#include "trace.hpp"

namespace fusefit::bounds {
namespace {

/// For each stage, p and then t; nothing for a linear stage.
using Parameters = std::vector<std::vector<double>>;

double sigmoid(double t) { return 1 / (1 + std::exp(-t)); }

/// The t that is best for a single unit: 0 for slopes in [0, 1].
double balanced_share(const Ellipsoid& before, const Stage& stage) {
  constexpr double limit = 14;
  double units = 0, carried = 0;
  for (Index i = 0; i < stage.map.rows; ++i) {
    double& effect = i < stage.units ? units : carried;
    effect = std::hypot(effect, length(stage.map.row(i)) * length(before.axes.row(i)));
  }
  const double central = std::hypot(stage.centre() * units, carried);
  return units == 0 && carried == 0 ? 0
                                    : std::clamp(std::log(stage.radius() * units / central), -limit, limit);
}

/// Weighs each unit by what leaves it over what reaches it, which undoes any rescaling of units.
std::vector<double> balanced_parameters(const Ellipsoid& before, const Stage& stage) {
  constexpr double dead = 1e-9;
  std::vector<double> parameters(stage.units + 1, balanced_share(before, stage) + 1);
  for (Index i = 0; i < stage.units; ++i) {
    parameters[i] = std::log((length(stage.map.row(i)) + dead) / (length(before.axes.row(i)) + dead));
  }
  return parameters;
}

/// What the backward pass needs of a stage. A linear one has only the rotation.
struct Record {
  Dense units;  ///< G
  std::optional<Multipliers> multipliers;
  Dense slope;  ///< of log m
  double share = 0;
  Dense inverse;
  Dense rotation;  ///< empty where the axes were not compressed
};

/// Turns the covariance over the ball after a stage into the one before it, and returns the stage's gradient.
std::vector<double> step_back(const Record& record, Dense& covariance) {
  const Dense& rotation = record.rotation;
  const Dense rotated = rotation.rows > 0 ? transposed_product(covariance, rotation) : Dense{};
  const auto leading = [&](Index order) {
    if (rotation.rows == 0) return covariance.block(0, order, 0, order);
    return transposed_product(rotation.block(0, rotation.rows, 0, order),
                              rotated.block(0, rotation.rows, 0, order));
  };
  if (!record.multipliers) {
    if (rotation.rows > 0) covariance = leading(rotation.columns);
    return {};
  }
  const auto& [roots, gram, factor] = *record.multipliers;
  const Index units = record.units.rows, order = record.units.columns;
  std::vector<double> gradient(units + 1);
  for (Index i = 0; i < units && rotation.rows == 0; ++i) gradient[i] = -covariance(order + i, order + i);
  for (Index j = 0; j < rotation.rows; ++j) {
    for (Index i = 0; i < units; ++i) gradient[i] -= rotation(j, order + i) * rotated(j, order + i);
  }
  covariance = times_triangle(transposed(times_triangle(leading(order), record.inverse)), record.inverse);

  // Raising every multiplier alike changes the objective by `total`, and m takes that back.
  double total = factor * dot(covariance.values, gram.values);
  for (const double part : gradient) total += part;
  Dense form = covariance;
  scale(form, factor);
  add_scaled(form.values, -total, record.slope.values);
  const Dense formed = product(record.units, form), pulled = transposed_product(record.slope, gram);
  for (Index i = 0; i < units; ++i)
    gradient[i] += roots[i] * roots[i] * dot(formed.row(i), record.units.row(i));
  gradient[units] = total * (1 - record.share);
  add_scaled(covariance.values, -total, pulled.values);
  return gradient;
}

class Chain {
 public:
  explicit Chain(const ScaledNetwork& function)
      : first_(Ellipsoid::around(first_map(function))), stages_(stages_of(function)) {
    first_.compress();
    for (Stage& stage : stages_) first_.exponent += normalise(stage.map);
  }

  bool has_multipliers() const {
    return std::ranges::any_of(stages_, [](const Stage& stage) { return stage.radius() > 0; });
  }

  double baseline() const {
    Ellipsoid ellipsoid = first_;
    for (const Stage& stage : stages_) {
      if (ellipsoid.is_point()) break;
      if (stage.radius() == 0) {
        ellipsoid = cross_linear(ellipsoid, stage);
      } else {
        Multipliers multipliers(ellipsoid, std::vector<double>(stage.units, 1));
        multipliers.factor = sigmoid(balanced_share(ellipsoid, stage)) / eigenvalue_ceiling(multipliers.gram);
        std::optional<Crossing> crossing = cross(ellipsoid, stage, multipliers);
        if (!crossing) return std::numeric_limits<double>::infinity();
        ellipsoid = std::move(crossing->after);
      }
      ellipsoid.compress();
    }
    return ellipsoid.certified_radius();
  }

  /// The last ellipsoid. Parameters that are still empty get their balanced values.
  std::optional<Ellipsoid> forward(Parameters& parameters, std::vector<Record>& records) const {
    parameters.resize(stages_.size());
    Ellipsoid ellipsoid = first_;
    for (std::size_t s = 0; s < stages_.size(); ++s) {
      const Stage& stage = stages_[s];
      Record& record = records.emplace_back();
      if (stage.radius() == 0) {
        ellipsoid = cross_linear(ellipsoid, stage);
      } else {
        if (parameters[s].empty()) parameters[s] = balanced_parameters(ellipsoid, stage);
        std::vector<double> roots(stage.units);
        for (Index i = 0; i < stage.units; ++i) roots[i] = std::exp(parameters[s][i] / 2);
        Multipliers& multipliers = record.multipliers.emplace(ellipsoid, std::move(roots));
        SoftMaximum top = soft_maximum(multipliers.gram);
        record.share = sigmoid(parameters[s].back());
        multipliers.factor = record.share / top.value;
        std::optional<Crossing> crossing = cross(ellipsoid, stage, multipliers);
        if (!crossing) return std::nullopt;
        record.units = ellipsoid.axes.block(0, stage.units, 0, ellipsoid.axes.columns);
        record.slope = std::move(top.slope);
        record.inverse = std::move(crossing->inverse);
        ellipsoid = std::move(crossing->after);
      }
      ellipsoid.compress(&record.rotation);
    }
    return ellipsoid;
  }

 private:
  Ellipsoid first_;
  std::vector<Stage> stages_;
};

/// Adam with a short memory, and a rate that falls evenly to 0 at the last step, which only measures.
class Descent {
 public:
  Descent(std::size_t stages, int steps)
      : optimiser_{.rate = 0.3 * (steps - 1) / steps,
                   .decay = 0,
                   .beta1 = 0.8,
                   .beta2 = 0.95,
                   .epsilon = 1e-12,
                   .schedule = {steps - 1, Schedule::Kind::linear}},
        means_(stages),
        squares_(stages) {}

  void move(int step, std::size_t stage, const std::vector<double>& gradient, std::vector<double>& values) {
    const auto scalars = kernels::adam_step<double>(optimiser_, step - 1);
    means_[stage].resize(values.size());
    squares_[stage].resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      kernels::adam_update(scalars, gradient[i], values[i], means_[stage][i], squares_[stage][i]);
    }
  }

 private:
  Optimiser optimiser_;
  Parameters means_, squares_;
};

double optimised_bound(const Chain& chain, int steps) {
  Parameters parameters;
  std::optional<Descent> descent;
  std::optional<Ellipsoid> best;
  double least = std::numeric_limits<double>::infinity();
  for (int step = 1; step <= steps; ++step) {
    std::vector<Record> records;
    std::optional<Ellipsoid> last = chain.forward(parameters, records);
    if (!last || length(last->axes.values) == 0) break;
    const Dense gram = column_gram(last->axes);
    const SoftMaximum top = soft_maximum(gram);
    if (const double objective = std::log2(top.value) + 2 * last->exponent; objective < least) {
      least = objective;
      best = std::move(last);
    }
    if (step == steps) break;
    if (!descent) descent.emplace(records.size(), steps);
    Dense covariance = transposed_product(top.slope, gram);
    for (std::size_t s = records.size(); s-- > 0;) {
      descent->move(step, s, step_back(records[s], covariance), parameters[s]);
    }
  }
  return best ? best->certified_radius() : std::numeric_limits<double>::infinity();
}

/// Roughly, for one step of the optimiser.
double flops_a_step(const Mlp& network) {
  const std::vector<Layer>& layers = network.layers;
  double flops = 0, order = static_cast<double>(std::min(layers[0].inputs, layers[0].outputs));
  for (std::size_t l = 0; l < layers.size(); ++l) {
    const auto units = static_cast<double>(layers[l].outputs);
    const double next = l + 1 < layers.size() ? static_cast<double>(layers[l + 1].outputs) : 0;
    const double next_order = std::min(next, order + units);
    flops += order * order * (14 * order + 3 * units) + 2 * next * units * order +
             5 * next_order * next_order * (order + units);
    order = next_order;
  }
  return flops;
}

}  // namespace

bool is_large(const Mlp& network) { return flops_a_step(network) > 2e9; }

UpperBound upper_bound(const ScaledNetwork& function, std::optional<int> steps) {
  const kernels::TraceRange range("upper bound");
  constexpr double budget = 5e10, most_steps = 50;
  const Chain chain(function);
  const double baseline = chain.baseline();
  if (baseline == 0 || !chain.has_multipliers()) return {baseline, baseline};
  const auto affordable =
      static_cast<int>(std::min(most_steps, std::round(budget / flops_a_step(function.network))));
  return {std::min(baseline, optimised_bound(chain, steps.value_or(affordable))), baseline};
}

}  // namespace fusefit::bounds
