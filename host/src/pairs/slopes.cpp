// The reductions over points and their values.
#include <algorithm>

#include "pairs/pair_input.hpp"
#include "pairs/reductions.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace {

ExtremePair first_different_pair(const Table& x, Index begin, Index end) {
  const std::vector<double> first = entries_of(x, begin);
  for (Index row = begin + 1; row < end; ++row) {
    if (entries_of(x, row) != first) return {0, 0, row - begin};
  }
  return {};
}

}  // namespace

void check(const SlopeOptions& options) {
  require(options.order > 0 && options.order <= 1, "order: ", options.order, " is not above 0 and at most 1");
  require(options.noise >= 0 && std::isfinite(options.noise), "noise: ", options.noise,
          " is not a finite number from 0");
}

PairProblem slope_problem(PairGoal goal, const SlopeOptions& options, const PairUnits& units) {
  return {.goal = goal, .order = options.order, .noise = std::ldexp(options.noise, units.value_shift)};
}

std::vector<double> entries_of(const Table& x, Index row) {
  std::vector<double> entries;
  for_each_non_zero(x, row, [&](Index column, double value) {
    entries.insert(entries.end(), {static_cast<double>(column), value});
  });
  return entries;
}

std::vector<ExtremePair> lipschitz_ratio(Context& context, const PointSets& x, const InputView& y,
                                         const SlopeOptions& options) {
  const kernels::TraceRange range("fusefit::lipschitz_ratio");
  check(options);
  PairInput input(context, {"x", x});
  input.add_values(y);
  std::vector<ExtremePair> extremes = input.extremes(slope_problem(PairGoal::steepest, options, input.units));
  std::optional<HostPoints> readable;
  for (Index set = 0; set < input.sets.count(); ++set) {
    extremes[set].value = input.units.slope(extremes[set].value, options.order);
    if (extremes[set].first >= 0) continue;
    if (!readable) readable.emplace(input.backend, x.points);
    extremes[set] = first_different_pair(readable->table(), x.offsets[set], x.offsets[set + 1]);
  }
  return extremes;
}

ExtremePair lipschitz_ratio(Context& context, const Points& x, const InputView& y,
                            const SlopeOptions& options) {
  return lipschitz_ratio(context, OneSet(x), y, options)[0];
}

PointSlopes point_slopes_of(std::span<const Match> found, const SlopeOptions& options,
                            const PairUnits& units) {
  PointSlopes result{std::vector<double>(found.size()), std::vector<Index>(found.size())};
  for (std::size_t row = 0; row < found.size(); ++row) {
    result.partners[row] = found[row].index;
    if (found[row].index >= 0) result.slopes[row] = units.slope(-found[row].score, options.order);
  }
  return result;
}

PointSlopes point_slopes(Context& context, const PointSets& x, const InputView& y,
                         const SlopeOptions& options) {
  const kernels::TraceRange range("fusefit::point_slopes");
  check(options);
  PairInput input(context, {"x", x});
  input.add_values(y);
  return point_slopes_of(input.reduce(slope_problem(PairGoal::slopes, options, input.units)), options,
                         input.units);
}

PointSlopes point_slopes(Context& context, const Points& x, const InputView& y, const SlopeOptions& options) {
  return point_slopes(context, OneSet(x), y, options);
}

std::vector<double> moduli_of(Backend& backend, std::span<const double> scales, const PairUnits& units,
                              const std::function<std::vector<double>(const PairProblem&)>& scan) {
  constexpr Index most_scales = Index{1} << 20;
  const Index count = std::ssize(scales);
  require(count <= most_scales, "scales: there are ", count, ", and the most is ", most_scales);
  for (const double scale : scales) require(scale >= 0, "scales: ", scale, " is not a number from 0");
  if (count == 0) return {};

  std::vector<double> rising;
  for (const double scale : scales) rising.push_back(std::ldexp(scale, units.shift));
  std::ranges::sort(rising);
  const Buffer<double> placed(backend, rising);
  const std::vector<double> bars =
      scan({.goal = PairGoal::modulus, .count = static_cast<int>(count), .scales = placed.data()});
  std::vector<double> moduli(bars.size());
  for (Index k = 0; k < count; ++k) {
    const Index place = std::ranges::lower_bound(rising, std::ldexp(scales[k], units.shift)) - rising.begin();
    for (Index start = 0; start < std::ssize(bars); start += count)
      moduli[start + k] = units.rise(bars[start + place]);
  }
  return moduli;
}

std::vector<double> modulus_of_continuity(Context& context, const PointSets& x, const InputView& y,
                                          std::span<const double> scales) {
  const kernels::TraceRange range("fusefit::modulus_of_continuity");
  PairInput input(context, {"x", x});
  input.add_values(y);
  if (scales.empty()) input.check_numbers();
  return moduli_of(input.backend, scales, input.units, [&](const PairProblem& problem) {
    input.reduce(problem);
    return input.bars;
  });
}

std::vector<double> modulus_of_continuity(Context& context, const Points& x, const InputView& y,
                                          std::span<const double> scales) {
  return modulus_of_continuity(context, OneSet(x), y, scales);
}

Envelopes envelopes_of(Index queries, Index columns, double constant, const SlopeOptions& options,
                       const PairUnits& units,
                       const std::function<std::vector<Match>(const PairProblem&, Index)>& scan) {
  require(constant >= 0 && std::isfinite(constant), "constant: ", constant, " is not a finite number from 0");
  const double exponent = -units.shift * options.order, whole = std::floor(exponent);
  const double scaled =
      std::ldexp(constant, static_cast<int>(whole) + units.value_shift) * std::exp2(exponent - whole);
  require(std::isfinite(scaled), "constant: ", constant, " overflows at the scale of x and y");
  Envelopes result{std::vector<double>(queries * columns), std::vector<double>(queries * columns)};
  for (Index k = 0; k < columns; ++k) {
    const std::vector<Match> found =
        scan({.goal = PairGoal::envelopes, .order = options.order, .constant = scaled}, k);
    for (Index row = 0; row < queries; ++row) {
      result.upper[row * columns + k] = std::ldexp(found[2 * row].score, -units.value_shift) + options.noise;
      result.lower[row * columns + k] =
          -std::ldexp(found[2 * row + 1].score, -units.value_shift) - options.noise;
    }
  }
  return result;
}

Envelopes envelopes(Context& context, const PointSets& queries, const PointSets& x, const InputView& y,
                    double constant, const SlopeOptions& options) {
  const kernels::TraceRange range("fusefit::envelopes");
  check(options);
  PairInput input(context, {"queries", queries, true}, {"x", x});
  input.add_values(y);
  return envelopes_of(input.rows.points.count, y.columns, constant, options, input.units,
                      [&](const PairProblem& problem, Index k) {
                        return input.reduce(problem, input.points.with_column(k));
                      });
}

Envelopes envelopes(Context& context, const Points& queries, const Points& x, const InputView& y,
                    double constant, const SlopeOptions& options) {
  return envelopes(context, OneSet(queries), OneSet(x), y, constant, options);
}

}  // namespace fusefit
