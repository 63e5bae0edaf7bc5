#include "pairs/operands.hpp"

#include <algorithm>
#include <cstring>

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

}  // namespace

void PairUnits::fit_points(double largest) {
  shift = safe_shift(largest);
  magnitude = largest > 0 ? std::ldexp(largest, shift) : 1;
}

void PairUnits::fit_values(double largest) { value_shift = safe_shift(largest); }

double PairUnits::distance(double square) const {
  return shift == 0 ? std::sqrt(square) : std::ldexp(std::sqrt(square), -shift);
}

double PairUnits::rise(double square) const { return std::ldexp(std::sqrt(square), -value_shift); }

double PairUnits::slope(double square, double order) const {
  const double exponent = shift * order, whole = std::floor(exponent);
  return std::ldexp(std::sqrt(square) * std::exp2(exponent - whole), static_cast<int>(whole) - value_shift);
}

PlacedPoints::PlacedPoints(Backend& backend, const char* name, const Points& points, Element element,
                           bool measured)
    : backend_(backend), name_(name), points_(points), stage_(backend) {
  rows = stage_.place(points, element);
  if (measured) measure();
}

void PlacedPoints::measure() {
  magnitude = backend_.magnitude(rows);
  if (!std::isfinite(magnitude)) check_finite(name_, HostPoints(backend_, points_).table());
}

void PlacedPoints::rescale(int shift) {
  if (shift == 0) return;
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

void check_not_empty(const char* name, const Points& points) {
  require(row_count(points) > 0 && column_count(points) > 0, name, ": the set is empty");
}

Element meeting_type(const char* first_name, const Points& first, const char* second_name,
                     const Points& second) {
  if (row_count(first) > 0) {
    require(column_count(first) == column_count(second), first_name, " and ", second_name, " have ",
            column_count(first), " and ", column_count(second), " columns");
    require(first.sparse == second.sparse, "of ", first_name, " and ", second_name,
            ", one is dense and the other sparse");
  }
  const bool wide = first.values.element == Element::f64 || second.values.element == Element::f64;
  return wide ? Element::f64 : Element::f32;
}

void check_values_of(const char* name, Index points, const InputView& y) {
  check_view("y", y);
  require(y.rows == points, "y: it has ", y.rows, " rows, and ", name, " has ", points);
  require(y.columns > 0 || points == 0, "y: it has no columns");
}

std::vector<Match> reduce_pairs(Backend& backend, PairProblem problem, const PairSide& rows,
                                const PairSide& points, const kernels::PairSets& sets, const PairUnits& units,
                                std::vector<double>& bars) {
  const bool known_bars = !bars.empty();
  bars.resize(sets.count() * problem.bar_count());
  if (rows.points.count == 0) return {};
  // The bars follow the lists in one buffer, since each download waits for the device.
  const Index places = rows.points.count * problem.places();
  const std::size_t bar_bytes = std::span(bars).size_bytes();
  const Buffer<Match> results(backend,
                              places + static_cast<Index>(kernels::ceil_div(bar_bytes, sizeof(Match))));
  problem.rows = rows.points;
  problem.row_values = rows.values;
  problem.points = points.points;
  problem.values = points.values;
  problem.lists = results.data();
  problem.bars = kernels::DevicePtr(reinterpret_cast<double*>(raw(results.data() + places)));
  known_bars ? backend.upload(problem.bars, bars.data(), bar_bytes) : backend.zero(problem.bars, bar_bytes);
  backend.reduce_pairs({problem, sets, units.magnitude});
  std::vector<Match> found = results.download();
  std::memcpy(bars.data(), found.data() + places, bar_bytes);
  found.resize(places);
  for (Index set = 1; set < sets.count(); ++set) {
    for (Index at = sets.rows[set] * problem.places(); at < sets.rows[set + 1] * problem.places(); ++at) {
      if (found[at].index >= 0) found[at].index -= sets.points[set];
    }
  }
  return found;
}

Index pairs_rechecked(Context& context) { return context.backend().rechecked_pairs; }

}  // namespace fusefit
