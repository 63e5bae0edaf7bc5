#include "pairs/pair_input.hpp"

#include <algorithm>

#include "views.hpp"

namespace fusefit {
namespace {

constexpr int safe_exponent = 200;

/// The power of two that keeps squared differences within f64. A large magnitude is lowered no further than
/// it must be, since it may be an outlier's.
int safe_shift(double magnitude) {
  const int exponent = magnitude > 0 ? std::ilogb(magnitude) : 0;
  if (exponent >= safe_exponent) return safe_exponent - 1 - exponent;
  return exponent < -safe_exponent ? -exponent : 0;
}

void check_side(const PairInput::Side& side) {
  const auto& [points, offsets] = side.sets;
  check_view(side.name, points);
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == row_count(points) &&
              std::ranges::is_sorted(offsets),
          side.name, ": the offsets of its sets must rise from 0 to its ", row_count(points), " rows");
  if (side.may_be_empty) return;
  const auto empty = std::ranges::adjacent_find(offsets);
  require(offsets.size() == 2 || empty == offsets.end(), side.name, ": set ", empty - offsets.begin(),
          " is empty");
  require(empty == offsets.end() && column_count(points) > 0, side.name, ": the set is empty");
}

bool same_view(const Points& a, const Points& b) {
  const auto fields = [](const Points& points) {
    const InputView& view = points.values;
    return std::tuple(view.data, view.element, view.rows, view.row_stride, view.column_stride, view.memory,
                      points.indices, points.offsets);
  };
  return fields(a) == fields(b);
}

}  // namespace

PlacedPoints::PlacedPoints(Backend& backend, const char* name, const Points& points, Element element)
    : backend_(backend), points_(points), stage_(backend) {
  rows = stage_.place(points, element);
  magnitude = backend.magnitude(rows);
  if (!std::isfinite(magnitude)) check_finite(name, HostPoints(backend, points).table());
}

void PlacedPoints::rescale(int shift) {
  if (shift == 0) return;
  magnitude = std::ldexp(magnitude, shift);
  const Table& table = original_.emplace(backend_, points_).table();
  Points scaled(table);
  const Index count = rows.count, columns = rows.columns;
  scaled_.assign(scaled.sparse ? scaled.offsets[count] : count * columns, 0);
  for (Index row = 0; row < count; ++row) {
    Index at = scaled.sparse ? scaled.offsets[row] : 0;
    for_each_non_zero(table, row, [&](Index column, double value) {
      while (scaled.sparse && scaled.indices[at] < column) ++at;
      scaled_[scaled.sparse ? at : row * columns + column] = std::ldexp(value, shift);
    });
  }
  scaled.values = InputView(scaled_.data(), count, columns);
  rows = stage_.place(scaled, Element::f64);
}

PairInput::PairInput(Context& context, const Side& row_side, const Side& point_side, Element least)
    : backend(context.backend()),
      sets{row_side.sets.offsets, point_side.sets.offsets},
      point_name_(point_side.name) {
  const Points &first = row_side.sets.points, &second = point_side.sets.points;
  check_side(row_side);
  check_side(point_side);
  require(sets.rows.size() == sets.points.size(), row_side.name, ": it has ", sets.count(), " sets, and ",
          point_side.name, " has ", sets.points.size() - 1);
  if (row_count(first) > 0) {
    require(column_count(first) == column_count(second), row_side.name, " and ", point_side.name, " have ",
            column_count(first), " and ", column_count(second), " columns");
    require(first.sparse == second.sparse, "of ", row_side.name, " and ", point_side.name,
            ", one is dense and the other sparse");
  }
  const bool wide = first.values.element == Element::f64 || second.values.element == Element::f64;
  const Element element = wide ? Element::f64 : least;
  if (!same_view(first, second)) rows_.emplace(backend, row_side.name, first, element);
  points_.emplace(backend, point_side.name, second, element);

  const double largest = std::max(points_->magnitude, rows_ ? rows_->magnitude : 0);
  shift = safe_shift(largest);
  magnitude_ = largest > 0 ? std::ldexp(largest, shift) : 1;
  points_->rescale(shift);
  if (rows_) rows_->rescale(shift);
  points = points_->rows;
  rows = rows_ ? rows_->rows : points;
}

void PairInput::add_values(const InputView& y) {
  check_view("y", y);
  require(y.rows == points.count, "y: it has ", y.rows, " rows, and ", point_name_, " has ", points.count);
  require(y.columns > 0, "y: it has no columns");
  values_.emplace(backend, "y", y, Element::f64);
  value_shift = safe_shift(values_->magnitude);
  values_->rescale(value_shift);
  values = {kernels::as<double>(values_->rows.values), y.rows, y.columns, values_->rows.stride};
}

std::vector<kernels::Match> PairInput::reduce(kernels::PairProblem problem, bool reversed) {
  problem.rows = reversed ? points : rows;
  problem.points = reversed ? rows : points;
  if (problem.values.columns == 0) problem.values = values;
  problem.row_values = values;
  if (bars_.size() == 0) {
    bars_ = Buffer<double>(backend, sets.count() * problem.bar_count());
    bars_.zero();
  }
  if (problem.rows.count == 0) return {};
  const Buffer<kernels::Match> lists(backend, problem.rows.count * problem.places());
  problem.lists = lists.data();
  problem.bars = bars_.data();
  backend.reduce_pairs({problem, reversed ? kernels::PairSets{sets.points, sets.rows} : sets, magnitude_});
  return lists.download();
}

double PairInput::distance(double square) const {
  return shift == 0 ? std::sqrt(square) : std::ldexp(std::sqrt(square), -shift);
}

double PairInput::rise(double square) const { return std::ldexp(std::sqrt(square), -value_shift); }

double PairInput::slope(double square, double order) const {
  const double exponent = shift * order, whole = std::floor(exponent);
  return std::ldexp(std::sqrt(square) * std::exp2(exponent - whole), static_cast<int>(whole) - value_shift);
}

void keep_extreme(ExtremePair& best, const ExtremePair& candidate) {
  const auto rank = [](const ExtremePair& pair) { return std::tuple(-pair.value, pair.first, pair.second); };
  if (best.first < 0 || rank(candidate) < rank(best)) best = candidate;
}

std::vector<ExtremePair> extremes_of(const std::vector<kernels::Match>& lists,
                                     const kernels::PairSets& sets) {
  std::vector<ExtremePair> extremes(sets.count());
  for (Index set = 0; set < sets.count(); ++set) {
    const Index start = sets.rows[set];
    for (Index row = start; row < sets.rows[set + 1]; ++row) {
      const auto [score, point] = lists[row];
      if (point < 0) continue;
      keep_extreme(extremes[set], {-score, std::min(row, point) - start, std::max(row, point) - start});
    }
  }
  return extremes;
}

Index pairs_rechecked(Context& context) { return context.backend().rechecked_pairs; }

}  // namespace fusefit
