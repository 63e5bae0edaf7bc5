#include "pairs/pair_input.hpp"

#include <algorithm>

#include "pairs/reductions.hpp"
#include "views.hpp"

namespace fusefit {
namespace {

void check(const PairInput::Argument& argument) {
  const auto& [points, offsets] = argument.sets;
  check_view(argument.name, points);
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == row_count(points) &&
              std::ranges::is_sorted(offsets),
          argument.name, ": the offsets of its sets must rise from 0 to its ", row_count(points), " rows");
  if (argument.may_be_empty || offsets.size() == 1) return;
  const auto empty = std::ranges::adjacent_find(offsets);
  require(offsets.size() == 2 || empty == offsets.end(), argument.name, ": set ", empty - offsets.begin(),
          " is empty");
  check_not_empty(argument.name, points);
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

PairInput::PairInput(Context& context, const Argument& row_sets, const Argument& point_sets, Element least)
    : backend(context.backend()),
      sets{row_sets.sets.offsets, point_sets.sets.offsets},
      point_name_(point_sets.name) {
  const Points &first = row_sets.sets.points, &second = point_sets.sets.points;
  check(row_sets);
  check(point_sets);
  require(sets.rows.size() == sets.points.size(), row_sets.name, ": it has ", sets.count(), " sets, and ",
          point_sets.name, " has ", sets.points.size() - 1);
  const bool wide = meeting_type(row_sets.name, first, point_sets.name, second) == Element::f64;
  const Element element = wide ? Element::f64 : least;
  leaves_checks_ =
      !backend.shares_host_memory() && element == Element::f32 && !second.sparse && row_count(first) > 0;
  if (!same_view(first, second)) rows_.emplace(backend, row_sets.name, first, element, !leaves_checks_);
  points_.emplace(backend, point_sets.name, second, element, !leaves_checks_);

  units.fit_points(std::max(points_->magnitude, rows_ ? rows_->magnitude : 0));
  if (leaves_checks_) units.magnitude = 0;
  points_->rescale(units.shift);
  if (rows_) rows_->rescale(units.shift);
  points = {points_->rows};
  rows = rows_ ? PairSide{rows_->rows} : points;
}

void PairInput::add_values(const InputView& y) {
  check_values_of(point_name_, points.points.count, y);
  values_.emplace(backend, "y", y, Element::f64, !leaves_checks_ || y.element == Element::f64);
  units.fit_values(values_->magnitude);
  values_->rescale(units.value_shift);
  points.values = values_->matrix();
  if (!rows_) rows = points;
}

void PairInput::swap_sides() {
  std::swap(rows, points);
  std::swap(sets.rows, sets.points);
}

void PairInput::check_numbers() {
  for (std::optional<PlacedPoints>* placed : {&rows_, &points_, &values_}) {
    if (leaves_checks_ && *placed) (*placed)->measure();
  }
}

std::vector<Match> PairInput::reduce(const PairProblem& problem, const PairSide& other_points) {
  try {
    return reduce_pairs(backend, problem, rows, other_points, sets, units, bars);
  } catch (const Error& error) {
    // The back end does not know the argument's name.
    if (error.code() == ErrorCode::bad_input) check_numbers();
    throw;
  }
}

std::vector<ExtremePair> PairInput::extremes(const PairProblem& problem) {
  const std::vector<Match> found = reduce(problem);
  std::vector<ExtremePair> each(sets.count());
  for (Index set = 0; set < sets.count(); ++set) {
    each[set] = extreme_of(std::span(found).subspan(sets.rows[set], sets.rows_in(set)));
  }
  return each;
}

}  // namespace fusefit
