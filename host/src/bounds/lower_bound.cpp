// Ranks starting points by the Jacobian's norm, lets the best of them climb, and measures the winner afresh
// from the inputs on. Only that last measurement must be right; all before it is search.
#include "bounds/lower_bound.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bounds/ellipsoid.hpp"
#include "bounds/linearisation.hpp"
#include "random.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit::bounds {
namespace {

constexpr Index climbers = 32, panel = 128;

/// Coordinates for those changes of the input that the first layer notices. There are no more of them than a
/// few times its units, however many inputs it has.
class InputSpace {
 public:
  explicit InputSpace(Dense map) {
    Ellipsoid image = Ellipsoid::around(std::move(map));
    if (image.axes.columns > 4 * image.axes.rows) image.compress(&rotation_);
    exponent_ = image.exponent;
    transposed_ = transposed(image.axes);
    axes_ = std::move(image.axes);
  }

  Index dimension() const { return axes_.columns; }
  double weights() const { return static_cast<double>(axes_.values.size()); }
  Dense signals(const Dense& coordinates) const { return transposed_product(transposed_, coordinates); }
  Dense pull(const Dense& signals) const { return transposed_product(axes_, signals); }
  /// The change of input that has signals(coordinates) as its effect.
  std::vector<double> input(const std::vector<double>& coordinates) const {
    Dense change{dimension(), 1, coordinates};
    if (rotation_.rows > 0) change = transposed_product(rotation_, change);
    for (double& value : change.values) value = std::ldexp(value, -exponent_);
    return std::move(change.values);
  }

 private:
  Dense axes_, transposed_, rotation_;
  int exponent_ = 0;
};

/// A row of the data, or the origin, moved by `shift`.
struct Probe {
  double slope = 0;  ///< up to a factor that all probes share
  Index row = -1;
  std::vector<double> shift, direction;
};

Dense gather(std::span<const Probe> probes, std::vector<double> Probe::*part) {
  Dense all{std::ssize(probes[0].*part), std::ssize(probes)};
  for (Index p = 0; p < all.columns; ++p) {
    for (Index i = 0; i < all.rows; ++i) all(i, p) = (probes[p].*part)[i];
  }
  return all;
}

void keep_steepest(std::vector<Probe>& probes, Index count) {
  std::ranges::stable_sort(probes, std::greater<>(), &Probe::slope);
  probes.resize(std::min(std::ssize(probes), count));
}

/// The first layer's, without the inputs that a scale of 0 holds still.
Dense live_weights(const ScaledNetwork& function) {
  const Layer& first = function.network.layers.front();
  Dense weights{first.outputs, first.inputs, first.weight};
  for (Index i = 0; i < weights.rows; ++i) {
    for (Index j = 0; j < weights.columns; ++j)
      weights(i, j) = function.input_scale[j] == 0 ? 0 : weights(i, j);
  }
  return weights;
}

class Search {
 public:
  Search(const ScaledNetwork& function, const std::optional<Table>& points, std::uint64_t seed)
      : function_(function),
        first_(function.network.layers.front()),
        points_(points),
        random_(seed, Random::Use::bounds),
        places_(live_weights(function)),
        directions_(first_map(function)),
        derivatives_(stages_of(function)),
        flops_a_product_(2 * (derivatives_.weights() + directions_.weights())) {}

  LowerBound run() {
    std::vector<Probe> probes = steepest_starts();
    climb(probes);
    keep_steepest(probes, 1);
    refine(probes, affordable(2e8, 2, 10, 500));
    return measure(probes[0]);
  }

 private:
  Index affordable(double flops, double products_each, Index least, Index most) const {
    const double count = flops / (products_each * flops_a_product_);
    return static_cast<Index>(std::clamp<double>(count, least, most));
  }

  std::vector<double> normal_vector(Index size, double spread) {
    std::vector<double> values(size);
    for (double& value : values) value = spread * random_.normal();
    return values;
  }

  /// The first layer's signals at the probes' rows, without their shifts.
  Dense row_signals(std::span<const Probe> probes) const {
    Dense signals{first_.outputs, std::ssize(probes)};
    std::vector<std::pair<Index, double>> entries;
    for (Index p = 0; p < signals.columns; ++p) {
      entries.clear();
      if (probes[p].row >= 0) {
        for_each_non_zero(*points_, probes[p].row,
                          [&](Index j, double value) { entries.emplace_back(j, value); });
      }
      for (Index i = 0; i < signals.rows; ++i) {
        double sum = first_.bias.empty() ? 0 : first_.bias[i];
        for (const auto& [j, value] : entries) sum += first_.weight[i * first_.inputs + j] * value;
        signals(i, p) = sum;
      }
    }
    return signals;
  }

  Dense shifted(Dense signals, const Dense& shifts) const {
    add_scaled(signals.values, 1, places_.signals(shifts).values);
    return signals;
  }

  /// One round of power iteration. Returns the slopes along the directions as they were.
  std::vector<double> turn(Dense& directions) {
    Dense outputs = derivatives_.push(directions_.signals(directions));
    std::vector<double> slopes = make_unit(outputs);
    Dense turned = directions_.pull(derivatives_.pull(std::move(outputs)));
    const std::vector<double> lengths = make_unit(turned);
    for (Index i = 0; i < turned.rows; ++i) {
      for (Index p = 0; p < turned.columns; ++p)
        directions(i, p) = lengths[p] > 0 ? turned(i, p) : directions(i, p);
    }
    return slopes;
  }

  void refine(std::span<Probe> probes, Index rounds) {
    derivatives_.move_to(shifted(row_signals(probes), gather(probes, &Probe::shift)));
    Dense directions = gather(probes, &Probe::direction);
    make_unit(directions);
    std::vector<double> slopes;
    for (Index round = 0; round < rounds; ++round) {
      if (std::exchange(slopes, turn(directions)) == slopes) break;
    }
    for (Index p = 0; p < directions.columns; ++p) {
      probes[p].slope = slopes[p];
      probes[p].direction = column(directions, p);
    }
  }

  /// Nothing says how large the inputs are, so drawn points give the first layer signals of many sizes.
  Probe drawn_start() {
    const double units = std::sqrt(first_.outputs), biases = length(first_.bias) / units;
    const double size =
        (biases > 0 && random_.uniform() < 0.5 ? biases : 1) * std::exp2(8 * random_.uniform() - 3);
    Dense shift{places_.dimension(), 1, normal_vector(places_.dimension(), 1)};
    const double reach = length(places_.signals(shift).values) / units;
    scale(shift, reach > 0 ? size / reach : 0);
    return {.shift = std::move(shift.values)};
  }

  /// From rows spread evenly over the data, the origin, and drawn points.
  std::vector<Probe> steepest_starts() {
    const Index rounds = function_.output_scale.size() == 1 ? 2 : 5,
                all_rows = points_ ? row_count(*points_) : 0;
    const Index rows = std::min(all_rows, affordable(4e9, 2.0 * rounds + 2, climbers, 100'000));
    const Index count = rows + affordable(5e8, 2.0 * rounds + 3, climbers, 512);
    const std::vector<double> direction = normal_vector(directions_.dimension(), 1);
    std::vector<Probe> best;
    for (Index first = 0; first < count; first += panel) {
      const std::size_t kept = best.size();
      for (Index k = first; k < std::min(first + panel, count); ++k) {
        best.push_back(k > rows ? drawn_start()
                                : Probe{0, k < rows ? k * all_rows / rows : -1,
                                        std::vector<double>(places_.dimension())});
        best.back().direction = direction;
      }
      refine(std::span(best).subspan(kept), rounds);
      keep_steepest(best, climbers);
    }
    return best;
  }

  /// Gradient steps of falling length. Each probe keeps the best place that it has passed.
  void climb(std::vector<Probe>& probes) {
    constexpr double first_rate = 0.5, last_rate = 0.01;
    if (derivatives_.weights() == 0) return;
    const Index steps = affordable(2e9, 6.0 * climbers, 8, 150);
    const Dense base = row_signals(probes);
    Dense shifts = gather(probes, &Probe::shift), directions = gather(probes, &Probe::direction);
    for (Index step = 0; step < steps; ++step) {
      Dense signals = shifted(base, shifts);
      std::vector<double> sizes = column_lengths(signals);
      if (!derivatives_.piecewise_linear()) std::ranges::fill(sizes, std::sqrt(signals.rows));
      derivatives_.move_to(std::move(signals));
      const std::vector<double> slopes = turn(directions);
      const double rate = first_rate * std::pow(last_rate / first_rate, static_cast<double>(step) / steps);
      Dense uphill = places_.pull(derivatives_.gradient(rate));
      make_unit(uphill);
      const std::vector<double> effects = column_lengths(places_.signals(uphill));
      for (Index p = 0; p < shifts.columns; ++p) {
        if (slopes[p] > probes[p].slope)
          probes[p] = {slopes[p], probes[p].row, column(shifts, p), column(directions, p)};
        const double stride = effects[p] > 0 ? rate * sizes[p] / effects[p] : 0;
        for (Index i = 0; i < shifts.rows; ++i) shifts(i, p) += stride * uphill(i, p);
      }
    }
  }

  LowerBound measure(const Probe& probe) {
    Witness witness{places_.input(probe.shift), directions_.input(probe.direction)};
    for (Index j = 0; j < first_.inputs; ++j)
      witness.point[j] = function_.input_scale[j] == 0 ? 0 : witness.point[j];
    if (probe.row >= 0) {
      for_each_non_zero(*points_, probe.row, [&](Index j, double value) { witness.point[j] += value; });
    }
    if (!std::isnormal(length(witness.direction))) std::ranges::fill(witness.direction, 1);
    const double size = length(witness.direction);
    for (double& value : witness.direction) value /= size;

    Dense signals = row_signals(std::vector<Probe>(1)), changes = signals;
    const Dense map = first_map(function_);
    for (Index i = 0; i < map.rows; ++i) {
      signals(i, 0) += dot(std::span(first_.weight).subspan(i * map.columns, map.columns), witness.point);
      changes(i, 0) = dot(map.row(i), witness.direction);
    }
    derivatives_.move_to(std::move(signals));
    const double slope = length(derivatives_.push(std::move(changes)).values);
    return {std::isfinite(slope) ? slope : 0, std::move(witness)};
  }

  const ScaledNetwork& function_;
  const Layer& first_;
  const std::optional<Table>& points_;
  Random random_;
  InputSpace places_, directions_;
  Linearisation derivatives_;
  double flops_a_product_;  ///< of the Jacobian with one vector
};

}  // namespace

LowerBound lower_bound(const ScaledNetwork& function, const std::optional<Table>& points,
                       std::uint64_t seed) {
  const kernels::TraceRange range("lower bound");
  return Search(function, points, seed).run();
}

}  // namespace fusefit::bounds
