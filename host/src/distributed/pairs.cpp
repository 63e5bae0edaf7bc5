// The pair reductions across ranks. Ranks compare the squares that one process would, so they break the same
// ties.
#include <algorithm>
#include <bit>

#include "distributed/meetings.hpp"
#include "fusefit/distributed.hpp"
#include "mlp/row_source.hpp"
#include "pairs/reductions.hpp"

namespace fusefit::distributed {
namespace {

/// From lists with one place to spare, which goes to a row's own index or else is dropped.
std::vector<Match> without_own_index(std::span<const Match> found, Index count, Index first_row) {
  std::vector<Match> kept;
  kept.reserve(found.size());
  for (Index row = 0; row * (count + 1) < std::ssize(found); ++row) {
    const auto list = found.subspan(row * (count + 1), count + 1);
    const auto spare = std::ranges::find(list.first(count), first_row + row, &Match::index);
    kept.insert(kept.end(), list.begin(), spare);
    kept.insert(kept.end(), spare + 1, list.end());
  }
  return kept;
}

/// Among all ranks' numbers from 0, which are ordered as their bits are, and so can be found a byte at a
/// time.
double kth_least(Group& group, std::span<const double> sorted, Index k) {
  const auto bits_of = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  std::uint64_t bits = 0;
  std::vector<Index> below(256);
  for (int shift = 56; shift >= 0; shift -= 8) {
    for (std::uint64_t byte = 0; byte < below.size(); ++byte) {
      below[byte] = std::ranges::lower_bound(sorted, bits | byte << shift, {}, bits_of) - sorted.begin();
    }
    group.all_reduce<std::plus<>>(std::span(below));
    bits |= static_cast<std::uint64_t>(std::ranges::upper_bound(below, k) - below.begin() - 1) << shift;
  }
  return std::bit_cast<double>(bits);
}

ExtremePair spread_percentile(SpreadInput& input, const SpreadSet& rows, const SpreadSet& points,
                              double percentile) {
  Group& group = input.group;
  const std::vector<Match> found = Meetings(input).search({PairGoal::nearest}, rows, points);
  std::vector<double> squares(found.size());
  std::ranges::transform(found, squares.begin(), &Match::score);
  std::ranges::sort(squares);
  const auto square_at = [&](Index k) { return kth_least(group, squares, k); };
  return percentile_of(rows.count(), percentile, input.units, square_at, [&](double square) {
    const auto row = std::ranges::find(found, square, &Match::score);
    if (row == found.end()) return best_of(group, {});
    return best_of(group, {square, rows.starts[group.rank] + (row - found.begin()), row->index});
  });
}

/// The row that is farthest from the points, unless its square is below `bar`. A sample raises the bar, and
/// then only the rows that find nothing nearer than that on their own rank are searched for on all.
ExtremePair spread_farthest(SpreadInput& input, const Points& own, const SpreadSet& rows,
                            const SpreadSet& points, bool reversed, double bar) {
  Group& group = input.group;
  Meetings meetings(input);
  std::optional<RowSource> source;
  if (row_count(own) > 0) source.emplace(input.backend, own);
  const auto farthest_of = [&](const std::vector<Index>& chosen) {
    meetings.bars = {bar};
    const SpreadSet set = input.subset(chosen.empty() ? InputView() : source->gather(chosen));
    const std::vector<Match> found = meetings.search({PairGoal::hausdorff}, set, points);
    // The rows rise, so their places among the chosen break ties as they themselves would.
    ExtremePair pair = farthest_row(found, reversed);
    Index& row = reversed ? pair.second : pair.first;
    if (row >= 0) row = rows.starts[group.rank] + chosen[row];
    return best_of(group, pair);
  };

  std::vector<Index> chosen;
  const auto step = static_cast<Index>(std::sqrt(static_cast<double>(rows.count())) / 2) + 1;
  for (Index row = 0; row < row_count(own); row += step) chosen.push_back(row);
  bar = std::max(bar, farthest_of(chosen).value);

  meetings.bars = {bar};
  const std::vector<Match> nearby = meetings.search_here({PairGoal::hausdorff}, rows, points);
  chosen.clear();
  for (Index row = 0; row < std::ssize(nearby); ++row) {
    if (nearby[row].score >= bar) chosen.push_back(row);
  }
  return farthest_of(chosen);
}

ExtremePair first_different_pair(SpreadInput& input, const Points& own) {
  Group& group = input.group;
  const std::vector<Index>& starts = input.points.starts;
  const int owner = static_cast<int>(std::ranges::upper_bound(starts, 0) - starts.begin()) - 1;
  const HostPoints readable(input.backend, row_count(own) > 0 ? own : InputView());
  Message message = group.rank == owner ? pack(entries_of(readable.table(), 0)) : Message();
  group.broadcast(message, owner);
  const auto first = unpack<std::vector<double>>(std::move(message));
  Index row = 0;
  while (row < row_count(own) && entries_of(readable.table(), row) == first) ++row;
  return best_of(group, row < row_count(own) ? ExtremePair{0, 0, starts[group.rank] + row} : ExtremePair());
}

void check_slopes(Group& group, const SlopeOptions& options) {
  check(options);
  group.require_same("options", options.order, options.noise);
}

}  // namespace

Neighbours nearest(Context& context, Communicator& communicator, const Points& queries, const Points& points,
                   const NearestOptions& options) {
  return collective(communicator, "fusefit::distributed::nearest", [&](Group& group) {
    const PairProblem problem = nearest_problem(options);
    group.require_same("options", options.count, options.skip);
    SpreadInput input(context, group, {"queries", queries, true}, {"points", points});
    Meetings meetings(input);
    if (options.skip != Skip::same_index)
      return neighbours_of(meetings.search(problem, input.rows, input.points), input.units);
    // A scan knows only the indices within its two pieces.
    const std::vector<Match> found =
        meetings.search({PairGoal::nearest, options.count + 1}, input.rows, input.points);
    return neighbours_of(without_own_index(found, options.count, input.rows.starts[group.rank]), input.units);
  });
}

ExtremePair hausdorff(Context& context, Communicator& communicator, const Points& a, const Points& b,
                      const HausdorffOptions& options) {
  return collective(communicator, "fusefit::distributed::hausdorff", [&](Group& group) {
    check(options);
    group.require_same("options", options.directed, options.percentile);
    SpreadInput input(context, group, {"a", a}, {"b", b});
    const bool largest = options.percentile == 100;
    ExtremePair best;
    for (const bool reversed : {false, true}) {
      if (reversed && options.directed) break;
      const SpreadSet &rows = reversed ? input.points : input.rows,
                      &points = reversed ? input.rows : input.points;
      const ExtremePair pair =
          largest ? spread_farthest(input, reversed ? b : a, rows, points, reversed, best.value)
                  : oriented(spread_percentile(input, rows, points, options.percentile), reversed);
      keep_extreme(best, pair);
    }
    if (largest) best.value = input.units.distance(best.value);
    return best;
  });
}

ExtremePair diameter(Context& context, Communicator& communicator, const Points& x) {
  return collective(communicator, "fusefit::distributed::diameter", [&](Group& group) {
    SpreadInput input(context, group, {"x", x});
    return diameter_of(Meetings(input).all_pairs({PairGoal::diameter}, input.points), input.points.count(),
                       input.units);
  });
}

ExtremePair lipschitz_ratio(Context& context, Communicator& communicator, const Points& x, const InputView& y,
                            const SlopeOptions& options) {
  return collective(communicator, "fusefit::distributed::lipschitz_ratio", [&](Group& group) {
    check_slopes(group, options);
    SpreadInput input(context, group, {"x", x});
    input.add_values(y);
    ExtremePair pair =
        Meetings(input).all_pairs(slope_problem(PairGoal::steepest, options, input.units), input.points);
    pair.value = input.units.slope(pair.value, options.order);
    return pair.first >= 0 ? pair : first_different_pair(input, x);
  });
}

PointSlopes point_slopes(Context& context, Communicator& communicator, const Points& x, const InputView& y,
                         const SlopeOptions& options) {
  return collective(communicator, "fusefit::distributed::point_slopes", [&](Group& group) {
    check_slopes(group, options);
    SpreadInput input(context, group, {"x", x});
    input.add_values(y);
    const PairProblem problem = slope_problem(PairGoal::slopes, options, input.units);
    return point_slopes_of(Meetings(input).search(problem, input.rows, input.points), options, input.units);
  });
}

std::vector<double> modulus_of_continuity(Context& context, Communicator& communicator, const Points& x,
                                          const InputView& y, std::span<const double> scales) {
  return collective(communicator, "fusefit::distributed::modulus_of_continuity", [&](Group& group) {
    group.require_same("scales", scales);
    SpreadInput input(context, group, {"x", x});
    input.add_values(y);
    return moduli_of(input.backend, scales, input.units, [&](const PairProblem& problem) {
      Meetings meetings(input);
      meetings.all_pairs(problem, input.points);
      return meetings.bars;
    });
  });
}

Envelopes envelopes(Context& context, Communicator& communicator, const Points& queries, const Points& x,
                    const InputView& y, double constant, const SlopeOptions& options) {
  return collective(communicator, "fusefit::distributed::envelopes", [&](Group& group) {
    check_slopes(group, options);
    group.require_same("constant", constant);
    SpreadInput input(context, group, {"queries", queries, true}, {"x", x});
    const Index columns = input.add_values(y);
    return envelopes_of(row_count(queries), columns, constant, options, input.units,
                        [&](const PairProblem& problem, Index k) {
                          SpreadSet points = input.points;
                          points.own = points.own.with_column(k);
                          return Meetings(input).search(problem, input.rows, points);
                        });
  });
}

}  // namespace fusefit::distributed
