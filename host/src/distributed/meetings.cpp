#include "distributed/meetings.hpp"

#include <algorithm>

#include "common/pair_policy.hpp"
#include "distributed/parcel.hpp"
#include "pairs/reductions.hpp"

namespace fusefit::distributed {
namespace {

/// Adds to each row's list what the row found among other points.
void merge(const PairProblem& problem, std::span<Match> lists, const Match* others) {
  const kernels::PairPolicy<void> policy{problem};
  for (std::size_t at = 0; at < lists.size(); at += problem.places()) policy.merge(&lists[at], others + at);
}

Message bytes_of(std::span<const Match> lists) {
  const auto bytes = std::as_bytes(lists);
  return {bytes.begin(), bytes.end()};
}

std::span<Match> matches_in(Message& message) {
  return {reinterpret_cast<Match*>(message.data()), message.size() / sizeof(Match)};
}

/// The time of a search, in pairs: the rank with the most that stays sets the pace.
double cost(const SpreadSet& staying, const SpreadSet& travelling) {
  constexpr double pairs_a_row_moved = 1000;
  return (static_cast<double>(staying.largest_share()) + pairs_a_row_moved) *
         static_cast<double>(travelling.count());
}

struct Better {
  ExtremePair operator()(ExtremePair a, const ExtremePair& b) const {
    keep_extreme(a, b);
    return a;
  }
};

}  // namespace

ExtremePair best_of(Group& group, const ExtremePair& own) { return group.combined<Better>(own); }

std::vector<Match> Meetings::meet(const PairProblem& problem, const PairSide& rows, const PairSide& points,
                                  Index first_point) {
  const Index row_set[] = {0, rows.points.count}, point_set[] = {0, points.points.count};
  if (point_set[1] == 0) return std::vector<Match>(row_set[1] * problem.places(), kernels::no_match());
  std::vector<Match> found =
      reduce_pairs(backend_, problem, rows, points, {row_set, point_set}, units_, bars);
  for (Match& match : found) match.index += match.index >= 0 ? first_point : 0;
  return found;
}

// Each piece makes the rank that it visits sort and round its own points again, so there should be few.
Index Meetings::piece_rows(const SpreadSet& set, Index row_bytes) const {
  const auto small = static_cast<Index>(std::min(std::size_t{8} << 20, group_.max_message_bytes()));
  return std::max(
      {kernels::ceil_div<Index>(set.count(), 2 * Index{group_.size}), small / row_bytes, Index{1}});
}

void Meetings::tour(const SpreadSet& set, Index row_bytes, const Visit& visit) {
  if (set.count() <= piece_rows(set, row_bytes)) {
    Message all = pack_side(backend_, set.own);
    group_.funnel(
        0, [&] { return all; }, [&](Message&& later) { all = join_sides(all, later); });
    group_.broadcast(all, 0);
    return visit(Parcel(backend_, std::move(all)).side(), 0, std::nullopt);
  }
  for (int owner = 0; owner < group_.size; ++owner) {
    const Index count = set.count_on(owner), pieces = kernels::ceil_div(count, piece_rows(set, row_bytes));
    for (Index piece = 0; piece < pieces; ++piece) {
      const Index first = count * piece / pieces, rows = count * (piece + 1) / pieces - first;
      Message message = owner == group_.rank ? pack_side(backend_, set.own.slice(first, rows)) : Message();
      group_.broadcast(message, owner);
      visit(Parcel(backend_, std::move(message)).side(), set.starts[owner] + first, owner);
    }
  }
}

std::vector<Match> Meetings::search_here(PairProblem problem, const SpreadSet& rows,
                                         const SpreadSet& points) {
  problem.parts = true;
  return meet(problem, rows.own, points.own, points.starts[group_.rank]);
}

// One set stays, and the ranks share the work as they share that set. So the queries travel where one rank
// has them all, or where they are the fewer.
std::vector<Match> Meetings::search(PairProblem problem, const SpreadSet& rows, const SpreadSet& points) {
  if (group_.size == 1) return search_here(problem, rows, points);
  problem.parts = true;
  const Index places = problem.places(), list_bytes = places * Index{sizeof(Match)};
  std::vector<Match> lists(rows.own.points.count * places, kernels::no_match());
  if (cost(rows, points) <= cost(points, rows)) {
    tour(points, points.row_bytes, [&](const PairSide& piece, Index first, std::optional<int>) {
      merge(problem, lists, meet(problem, rows.own, piece, first).data());
    });
    return lists;
  }
  const Index start = rows.starts[group_.rank];
  tour(rows, rows.row_bytes + list_bytes, [&](const PairSide& piece, Index first, std::optional<int> owner) {
    Message found = bytes_of(meet(problem, piece, points.own, points.starts[group_.rank]));
    group_.funnel(
        owner.value_or(0), [&] { return found; },
        [&](Message&& others) { merge(problem, matches_in(found), matches_in(others).data()); });
    if (!owner) {
      group_.broadcast(found, 0);
      std::copy_n(matches_in(found).begin() + start * places, lists.size(), lists.begin());
    } else if (owner == group_.rank) {
      std::ranges::copy(matches_in(found), lists.begin() + (first - start) * places);
    }
  });
  return lists;
}

// After its own triangle, a rank sees every other's points go by on a ring. Two ranks share their pairs
// evenly: the lower one meets like halves of the two shares, and the higher one unlike halves.
ExtremePair Meetings::all_pairs(PairProblem problem, const SpreadSet& set) {
  const int rank = group_.rank;
  const Index own = set.count_on(rank), start = set.starts[rank];
  ExtremePair best = extreme_of(meet(problem, set.own, set.own, 0), start, start);
  problem.parts = true;
  bars.resize(problem.bar_count());
  const Index pieces = 2 * kernels::ceil_div(set.largest_share(), 2 * piece_rows(set, set.row_bytes));
  const auto cut = [](Index count, Index part, Index parts) {
    return std::pair(count * part / parts, count * (part + 1) / parts - count * part / parts);
  };
  for (int distance = 1; distance < group_.size; ++distance) {
    const int owner = (rank + group_.size - distance) % group_.size;
    for (Index piece = 0; piece < pieces; ++piece) {
      group_.all_reduce<Greatest>(std::span(bars));
      const auto [sent, sent_rows] = cut(own, piece, pieces);
      Message arrival = group_.pass_on(pack_side(backend_, set.own.slice(sent, sent_rows)), distance);
      const Parcel visitor(backend_, std::move(arrival));
      const auto [first, count] = cut(own, (piece >= pieces / 2) == (rank < owner) ? 1 : 0, 2);
      const std::vector<Match> found = meet(problem, visitor.side(), set.own.slice(first, count), 0);
      const Index first_row = set.starts[owner] + cut(set.count_on(owner), piece, pieces).first;
      keep_extreme(best, extreme_of(found, first_row, start + first));
    }
  }
  group_.all_reduce<Greatest>(std::span(bars));
  return best_of(group_, best);
}

}  // namespace fusefit::distributed
