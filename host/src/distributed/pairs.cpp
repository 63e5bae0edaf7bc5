// The pair reductions across ranks. Ranks compare the squares that one process would, so they break the same
// ties.
#include <algorithm>
#include <bit>
#include <numeric>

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

/// Subsets of one of the two sets. Each replaces the last.
class Subsets {
 public:
  Subsets(SpreadInput& input, const Points& own) : input_(input) {
    if (row_count(own) > 0) source_.emplace(input.backend, own);
  }

  /// Of the rows that each rank chooses among its own.
  SpreadSet of(const std::vector<Index>& chosen) {
    return input_.subset(chosen.empty() ? InputView() : source_->gather(chosen));
  }

 private:
  SpreadInput& input_;
  std::optional<RowSource> source_;
};

struct Share {
  const Points& own;
  const SpreadSet& set;
};

/// The row that is farthest from the points, unless its square is below `bar`.
///
/// A row drops out as soon as it meets a point within the bar, so a high bar saves most of the work; but only
/// a search on all ranks can raise it. That goes first to the few rows that are farthest from a sample of the
/// points. The others try their own rank's points, and only what is left of them travels.
ExtremePair spread_farthest(SpreadInput& input, const Share& rows, const Share& points, bool reversed,
                            double bar) {
  constexpr Index sampled_points = 127;
  const PairProblem problem{PairGoal::hausdorff};
  Group& group = input.group;
  Meetings meetings(input);
  meetings.bars = {bar};
  Subsets some_rows(input, rows.own), some_points(input, points.own);
  ExtremePair best;
  const auto settle = [&](std::vector<Index> chosen) {
    // Once the rows rise, their places among the chosen break ties as they themselves would.
    std::ranges::sort(chosen);
    ExtremePair pair = farthest_row(meetings.search(problem, some_rows.of(chosen), points.set), reversed);
    Index& row = reversed ? pair.second : pair.first;
    if (row >= 0) row = rows.set.starts[group.rank] + chosen[row];
    keep_extreme(best, best_of(group, pair));
    meetings.bars = {bar = std::max(bar, best.value)};
  };

  std::vector<Index> sample;
  const Index step = kernels::ceil_div(points.set.count(), sampled_points);
  for (Index point = 0; point < row_count(points.own); point += step) sample.push_back(point);
  const std::vector<Match> rough = meetings.search(problem, rows.set, some_points.of(sample));
  const auto rough_square = [&](Index row) { return rough[row].score; };

  std::vector<Index> open(rough.size());
  std::iota(open.begin(), open.end(), 0);
  const auto drop_near = [&] { std::erase_if(open, [&](Index row) { return rough_square(row) < bar; }); };
  drop_near();
  const auto one_in = 2 * static_cast<Index>(std::sqrt(static_cast<double>(rows.set.count())));
  const auto likeliest =
      open.end() - std::min(std::ssize(open), kernels::ceil_div(std::ssize(rough), one_in));
  std::ranges::nth_element(open, likeliest, {}, rough_square);
  settle({likeliest, open.end()});
  open.erase(likeliest, open.end());
  drop_near();

  const std::vector<Match> nearby = meetings.search_here(problem, some_rows.of(open), points.set);
  std::vector<Index> left;
  for (std::size_t k = 0; k < open.size(); ++k) {
    if (nearby[k].score >= bar) left.push_back(open[k]);
  }
  settle(std::move(left));
  return best;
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

/// Runs reduce(the points with their values, the problem) on every rank.
template <class Reduce>
auto reduce_slopes(Context& context, Communicator& communicator, const char* call, const Points& x,
                   const InputView& y, PairGoal goal, const SlopeOptions& options, const Reduce& reduce) {
  return collective(communicator, call, [&](Group& group) {
    check_slopes(group, options);
    SpreadInput input(context, group, {"x", x});
    input.add_values(y);
    return reduce(input, slope_problem(goal, options, input.units));
  });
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
    const Share shares[] = {{a, input.rows}, {b, input.points}};
    const bool largest = options.percentile == 100;
    ExtremePair best;
    for (const bool reversed : {false, true}) {
      if (reversed && options.directed) break;
      const Share &rows = shares[reversed ? 1 : 0], &points = shares[reversed ? 0 : 1];
      const ExtremePair pair =
          largest ? spread_farthest(input, rows, points, reversed, best.value)
                  : oriented(spread_percentile(input, rows.set, points.set, options.percentile), reversed);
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
  const auto reduce = [&](SpreadInput& input, const PairProblem& problem) {
    ExtremePair pair = Meetings(input).all_pairs(problem, input.points);
    pair.value = input.units.slope(pair.value, options.order);
    return pair.first >= 0 ? pair : first_different_pair(input, x);
  };
  return reduce_slopes(context, communicator, "fusefit::distributed::lipschitz_ratio", x, y,
                       PairGoal::steepest, options, reduce);
}

PointSlopes point_slopes(Context& context, Communicator& communicator, const Points& x, const InputView& y,
                         const SlopeOptions& options) {
  const auto reduce = [&](SpreadInput& input, const PairProblem& problem) {
    return point_slopes_of(Meetings(input).search(problem, input.rows, input.points), options, input.units);
  };
  return reduce_slopes(context, communicator, "fusefit::distributed::point_slopes", x, y, PairGoal::slopes,
                       options, reduce);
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
