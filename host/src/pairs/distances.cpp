// The reductions that need points alone.
#include <algorithm>

#include "pairs/pair_input.hpp"
#include "pairs/reductions.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {
namespace {

ExtremePair percentile_of(std::span<const Match> found, double percentile, const PairUnits& units) {
  std::vector<double> squares(found.size());
  std::ranges::transform(found, squares.begin(), &Match::score);
  const auto square_at = [&](Index rank) {
    std::ranges::nth_element(squares, squares.begin() + rank);
    return squares[rank];
  };
  return fusefit::percentile_of(std::ssize(found), percentile, units, square_at, [&](double square) {
    const auto row = std::ranges::find(found, square, &Match::score);
    return ExtremePair{square, row - found.begin(), row->index};
  });
}

}  // namespace

void keep_extreme(ExtremePair& best, const ExtremePair& candidate) {
  const auto rank = [](const ExtremePair& pair) { return std::tuple(-pair.value, pair.first, pair.second); };
  if (candidate.first >= 0 && (best.first < 0 || rank(candidate) < rank(best))) best = candidate;
}

ExtremePair extreme_of(std::span<const Match> found, Index first_row, Index first_point) {
  ExtremePair best;
  for (Index i = 0; i < std::ssize(found); ++i) {
    const Index row = first_row + i, point = first_point + found[i].index;
    if (found[i].index >= 0)
      keep_extreme(best, {-found[i].score, std::min(row, point), std::max(row, point)});
  }
  return best;
}

PairProblem nearest_problem(const NearestOptions& options) {
  require(options.count >= 1 && options.count <= NearestOptions::max_count, "count: ", options.count,
          " is not within 1 to ", NearestOptions::max_count);
  return {PairGoal::nearest, options.count, options.skip};
}

Neighbours neighbours_of(std::span<const Match> found, const PairUnits& units) {
  Neighbours neighbours{std::vector<Index>(found.size()), std::vector<double>(found.size())};
  for (std::size_t at = 0; at < found.size(); ++at) {
    neighbours.indices[at] = found[at].index;
    neighbours.distances[at] = units.distance(found[at].score);
  }
  return neighbours;
}

Neighbours nearest(Context& context, const PointSets& queries, const PointSets& points,
                   const NearestOptions& options) {
  const kernels::TraceRange range("fusefit::nearest");
  const PairProblem problem = nearest_problem(options);
  PairInput input(context, {"queries", queries, true}, {"points", points});
  return neighbours_of(input.reduce(problem), input.units);
}

Neighbours nearest(Context& context, const Points& queries, const Points& points,
                   const NearestOptions& options) {
  return nearest(context, OneSet(queries), OneSet(points), options);
}

void check(const HausdorffOptions& options) {
  require(options.percentile >= 0 && options.percentile <= 100, "percentile: ", options.percentile,
          " is not within 0 to 100");
}

ExtremePair farthest_row(std::span<const Match> found, bool reversed, Index first_row) {
  ExtremePair best;
  for (Index i = 0; i < std::ssize(found); ++i) {
    keep_extreme(best, oriented({found[i].score, first_row + i, found[i].index}, reversed));
  }
  return best;
}

ExtremePair percentile_of(Index count, double percentile, const PairUnits& units,
                          const std::function<double(Index)>& square_at,
                          const std::function<ExtremePair(double)>& first_with) {
  const double place = percentile / 100 * static_cast<double>(count - 1);
  const auto rank = static_cast<Index>(std::ceil(place));
  const double below = rank > 0 ? square_at(rank - 1) : 0;
  ExtremePair pair = first_with(square_at(rank));
  pair.value =
      std::lerp(units.distance(below), units.distance(pair.value), 1 - (static_cast<double>(rank) - place));
  return pair;
}

std::vector<ExtremePair> hausdorff(Context& context, const PointSets& a, const PointSets& b,
                                   const HausdorffOptions& options) {
  const kernels::TraceRange range("fusefit::hausdorff");
  check(options);
  PairInput input(context, {"a", a}, {"b", b});
  const bool largest = options.percentile == 100;
  std::vector<ExtremePair> extremes(input.sets.count());
  for (const bool reversed : {false, true}) {
    if (reversed && options.directed) break;
    if (reversed) input.swap_sides();
    const std::vector<Match> found = input.reduce({largest ? PairGoal::hausdorff : PairGoal::nearest});
    for (Index set = 0; set < input.sets.count(); ++set) {
      const auto own = std::span(found).subspan(input.sets.rows[set], input.sets.rows_in(set));
      keep_extreme(extremes[set],
                   largest ? farthest_row(own, reversed)
                           : oriented(percentile_of(own, options.percentile, input.units), reversed));
    }
  }
  if (largest) {
    for (ExtremePair& extreme : extremes) extreme.value = input.units.distance(extreme.value);
  }
  return extremes;
}

ExtremePair hausdorff(Context& context, const Points& a, const Points& b, const HausdorffOptions& options) {
  return hausdorff(context, OneSet(a), OneSet(b), options)[0];
}

ExtremePair diameter_of(const ExtremePair& found, Index count, const PairUnits& units) {
  if (found.first < 0 && count > 1) return {0, 0, 1};
  return {units.distance(found.value), found.first, found.second};
}

std::vector<ExtremePair> diameter(Context& context, const PointSets& x) {
  const kernels::TraceRange range("fusefit::diameter");
  PairInput input(context, {"x", x});
  std::vector<ExtremePair> extremes = input.extremes({PairGoal::diameter});
  for (Index set = 0; set < input.sets.count(); ++set) {
    extremes[set] = diameter_of(extremes[set], input.sets.rows_in(set), input.units);
  }
  return extremes;
}

ExtremePair diameter(Context& context, const Points& x) { return diameter(context, OneSet(x))[0]; }

void distance_matrix(Context& context, const PointSets& a, const PointSets& b, const OutputView& out) {
  const kernels::TraceRange range("fusefit::distance_matrix");
  const PairInput input(context, {"a", a, true}, {"b", b}, Element::f64);
  Index widest = 0;
  for (Index set = 0; set < input.sets.count(); ++set) widest = std::max(widest, input.sets.points_in(set));
  check_view("out", InputView(out));
  require(out.rows == input.rows.points.count && out.columns == widest, "out: it is ", out.rows, " x ",
          out.columns, ", and the distances are ", input.rows.points.count, " x ", widest);
  if (out.rows == 0) return;
  OutputStage stage(input.backend);
  input.backend.distance_matrix(
      {kernels::as<double>(input.rows.points), kernels::as<double>(input.points.points), input.sets,
       std::ldexp(1.0, -input.units.shift),
       stage.place(out, out.element == Element::f64 ? Element::f64 : Element::f32)});
  stage.deliver(out);
  input.backend.synchronize();
}

void distance_matrix(Context& context, const Points& a, const Points& b, const OutputView& out) {
  distance_matrix(context, OneSet(a), OneSet(b), out);
}

}  // namespace fusefit
