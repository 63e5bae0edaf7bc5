#include "distributed/spread_input.hpp"

#include <algorithm>
#include <array>

#include "views.hpp"

namespace fusefit::distributed {
namespace {

/// The shape, form and type of all ranks' rows together, without values. A rank without rows has no say.
Points outline(Group& group, const char* name, const Points& own, Index count) {
  const auto vote = [&](Index value) { return row_count(own) > 0 ? std::optional(value) : std::nullopt; };
  Points whole{InputView()};
  whole.values.rows = count;
  whole.values.columns = group.common(name, "numbers of columns", vote(column_count(own))).value_or(0);
  whole.sparse = group.common(name, "forms, dense and sparse", vote(own.sparse ? 1 : 0)) == 1;
  const bool wide = group.combined<Greatest>(row_count(own) > 0 && own.values.element == Element::f64);
  whole.values.element = wide ? Element::f64 : Element::f32;
  return whole;
}

}  // namespace

Index SpreadSet::largest_share() const {
  Index largest = 0;
  for (int rank = 0; rank + 1 < std::ssize(starts); ++rank) largest = std::max(largest, count_on(rank));
  return largest;
}

SpreadInput::SpreadInput(Context& context, Group& among, const Argument& both)
    : backend(context.backend()), group(among), point_name_(both.name), one_set_(true) {
  place(std::array{both});
  points = rows;
}

SpreadInput::SpreadInput(Context& context, Group& among, const Argument& row_set, const Argument& point_set)
    : backend(context.backend()), group(among), point_name_(point_set.name), one_set_(false) {
  place(std::array{row_set, point_set});
}

void SpreadInput::place(std::span<const Argument> arguments) {
  SpreadSet* const sets[] = {&rows, &points};
  std::vector<Points> wholes;
  for (std::size_t s = 0; s < arguments.size(); ++s) {
    const auto& [name, own, may_be_empty] = arguments[s];
    if (row_count(own) != 0) check_view(name, own);
    sets[s]->starts = group.starts(row_count(own));
    wholes.push_back(outline(group, name, own, sets[s]->count()));
    if (!may_be_empty) check_not_empty(name, wholes[s]);
  }
  element_ = meeting_type(arguments.front().name, wholes.front(), point_name_, wholes.back());

  PlacedPoints* shares[2] = {};
  double largest = 0;
  for (std::size_t s = 0; s < arguments.size(); ++s) {
    shares[s] = place(arguments[s].name, arguments[s].own, element_);
    if (shares[s] != nullptr) largest = std::max(largest, shares[s]->magnitude);
  }
  units.fit_points(group.combined<Greatest>(largest));
  for (std::size_t s = 0; s < arguments.size(); ++s) {
    sets[s]->row_bytes = column_count(wholes.back()) * element_bytes(element_);
    if (shares[s] == nullptr) continue;
    shares[s]->rescale(units.shift);
    sets[s]->own = {shares[s]->rows};
  }
}

PlacedPoints* SpreadInput::place(const char* name, const Points& own, Element element) {
  return row_count(own) > 0 ? &placed_.emplace_back(backend, name, own, element) : nullptr;
}

Index SpreadInput::add_values(const InputView& y) {
  check_values_of(point_name_, points.own.points.count, y);
  const Index columns =
      *group.common("y", "numbers of columns", y.rows > 0 ? std::optional(y.columns) : std::nullopt);
  PlacedPoints* const values = place("y", y, Element::f64);
  units.fit_values(group.combined<Greatest>(values != nullptr ? values->magnitude : 0));
  if (values != nullptr) {
    values->rescale(units.value_shift);
    points.own.values = values->matrix();
  }
  points.row_bytes += columns * element_bytes(Element::f64);
  if (one_set_) rows = points;
  return columns;
}

SpreadSet SpreadInput::subset(const Points& own) {
  SpreadSet set{{}, group.starts(row_count(own)), rows.row_bytes};
  if (PlacedPoints* const share = place("", own, element_)) {
    share->rescale(units.shift);
    set.own = {share->rows};
  }
  return set;
}

}  // namespace fusefit::distributed
