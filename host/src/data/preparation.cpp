#include "data/preparation.hpp"

#include <algorithm>
#include <bit>

#include "data/any_table.hpp"
#include "data/moments.hpp"

namespace fusefit {
namespace {

using Kind = Preparation::Kind;
using Moments = std::vector<ColumnMoments>;

/// Columns that never vary in training get the scale 0, since nothing says how to weigh them.
template <class Weigh>
Preparation weighted(Kind kind, const Moments& columns, Weigh weigh) {
  Preparation preparation{kind};
  for (const ColumnMoments& column : columns) {
    preparation.offset.push_back(kind == Kind::standardise ? column.mean : 0);
    preparation.scale.push_back(std::isnormal(column.spread) ? weigh(column) : 0);
    preparation.knee.push_back(kind == Kind::log_unit ? 1 : 0);
  }
  return preparation;
}

/// Scales all columns alike, to the mean squared row length that the training rates were chosen for: 1 for
/// sparse rows, and 1 a column for dense ones.
Preparation normalised(Preparation preparation, const Moments& columns) {
  const bool dense = preparation.kind == Kind::standardise;
  double length = 0, varying = 0;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const double size = dense ? columns[j].spread : std::hypot(columns[j].spread, columns[j].mean);
    length = std::hypot(length, size * preparation.scale[j]);
    varying += preparation.scale[j] > 0 ? 1 : 0;
  }
  if (length == 0) return preparation;
  for (double& scale : preparation.scale) scale *= (dense ? std::sqrt(varying) : 1) / length;
  return preparation;
}

/// Knees that put columns with a long upper tail, such as ages and prices, on a log scale. A column whose
/// non-zeros are all alike has no tail.
std::vector<double> knees_for_tails(const AnyTable& table, std::span<const Index> rows,
                                    const Moments& columns) {
  std::vector<double> knees = typical_sizes(table, rows, columns);
  for (std::size_t j = 0; j < knees.size(); ++j) {
    const bool has_tail = columns[j].skewness > 1 && columns[j].largest > 2 * knees[j];
    knees[j] = has_tail ? knees[j] / 4 : 0;
  }
  return knees;
}

/// Whether two preparations differ by more than rounding, as they do not on a table of zeros and ones.
bool differ(const Preparation& a, const Preparation& b) {
  const auto close = [](double p, double q) { return std::abs(p - q) <= 0.1 * p; };
  return a.kind != b.kind || a.knee != b.knee ||
         !std::equal(a.scale.begin(), a.scale.end(), b.scale.begin(), close);
}

constexpr double largest_prepared = 1e15;  // its square still fits a float, with room for sums

template <class T>
T narrowed(double value, Index row, Index column) {
  require(std::abs(value) <= largest_prepared, "x: row ", row, ", column ", column,
          " is too far outside the range of the training rows");
  return static_cast<T>(value);
}

template <class T>
void read_row(const MatrixView<T>& view, Index row, std::span<double> raw) {
  for (Index j = 0; j < view.columns; ++j) raw[j] = view(row, j);
}

template <class T>
void read_row(const CsrView<T>& view, Index row, std::span<double> raw) {
  std::ranges::fill(raw, 0);
  for_each_non_zero(view, row, [&](Index column, double value) { raw[column] = value; });
}

void read_row(const AnyTable& table, Index row, std::span<double> raw) {
  std::copy_n(table.stored->row(row).begin(), table.columns, raw.begin());
}

/// Its loops have no branches, so that they are vectorised. A value that is not finite stays so, and is
/// refused.
template <class T, class View>
void prepare_dense(const Preparation& preparation, const View& view, std::span<const Index> rows,
                   std::vector<double>& work, RowSetOf<T>& prepared) {
  const Index columns = view.columns;
  const bool bends = std::ranges::any_of(preparation.knee, [](double knee) { return knee > 0; });
  work.resize(columns);
  prepared.values.resize(rows.size() * columns);
  const double *const offset = preparation.offset.data(), *const scale = preparation.scale.data();
  double* const raw = work.data();
  for (T* out = prepared.values.data(); const Index row : rows) {
    read_row(view, row, work);
    for (Index j = 0; bends && j < columns; ++j) raw[j] = bent(raw[j], preparation.knee[j]);
    // Sizes order as their bits do, with NaN on top, so the sign of this difference tells of one too large.
    std::int64_t margins = 0;
    for (Index j = 0; j < columns; ++j) {
      const double value = (raw[j] - offset[j]) * scale[j];
      margins |= std::bit_cast<std::int64_t>(largest_prepared) - std::bit_cast<std::int64_t>(std::abs(value));
      out[j] = static_cast<T>(value);
    }
    if (margins < 0) {
      for_each_non_zero(view, row, [&](Index j, double value) {
        require(std::isfinite(value), "x: row ", row, ", column ", j, " is ", value);
      });
      for (Index j = 0; j < columns; ++j) narrowed<T>((raw[j] - offset[j]) * scale[j], row, j);
    }
    out += columns;
    prepared.end_row();
  }
}

template <class T>
void append_sparse(const Preparation& preparation, const AnyTable& table, Index row, std::vector<double>& raw,
                   RowSetOf<T>& prepared) {
  raw.clear();
  double squares = 0;
  for_each_non_zero(table, row, [&](Index column, double value) {
    if (preparation.scale[column] == 0) return;
    raw.push_back(bent(value, preparation.knee[column]) * preparation.scale[column]);
    squares += raw.back() * raw.back();
    prepared.indices.push_back(static_cast<std::int32_t>(column));
  });
  const double factor = preparation.kind == Kind::log_unit && squares > 0 ? 1 / std::sqrt(squares) : 1;
  for (const double value : raw) {
    prepared.values.push_back(narrowed<T>(value * factor, row, prepared.indices[prepared.values.size()]));
  }
}

}  // namespace

std::vector<Preparation> candidate_preparations(const AnyTable& table, std::span<const Index> rows) {
  constexpr std::size_t max_densified_columns = 256;
  const Moments columns = column_moments(table, rows);
  const auto count = static_cast<double>(rows.size());
  double non_zeros = 0;
  for (const ColumnMoments& column : columns) non_zeros += static_cast<double>(column.non_zeros);
  const bool sparse = non_zeros < 0.5 * count * static_cast<double>(columns.size());

  const auto alike = [](const ColumnMoments&) { return 1.0; };
  const auto by_spread = [](const ColumnMoments& column) { return 1 / column.spread; };
  const auto by_largest = [](const ColumnMoments& column) { return 1 / column.largest; };
  const auto by_rarity = [&](const ColumnMoments& column) {
    return 1 + std::log((1 + count) / (1 + static_cast<double>(column.non_zeros)));
  };
  std::vector<Preparation> candidates;
  const auto offer = [&](Preparation next) {
    const auto is_new = [&](const Preparation& earlier) { return differ(earlier, next); };
    if (std::all_of(candidates.begin(), candidates.end(), is_new)) candidates.push_back(std::move(next));
  };
  if (sparse) {
    offer(normalised(weighted(Kind::scale, columns, alike), columns));
    offer(normalised(weighted(Kind::scale, columns, by_largest), columns));
    offer(weighted(Kind::log_unit, columns, alike));
    offer(weighted(Kind::log_unit, columns, by_rarity));
  }
  if (!sparse || columns.size() <= max_densified_columns) {
    offer(weighted(Kind::standardise, columns, by_spread));
    const std::vector<double> knees = knees_for_tails(table, rows, columns);
    Preparation on_log_scales = weighted(Kind::standardise, column_moments(table, rows, knees), by_spread);
    on_log_scales.knee = knees;
    offer(std::move(on_log_scales));
  }
  if (!sparse) offer(normalised(weighted(Kind::standardise, columns, alike), columns));
  return candidates;
}

template <class T>
void prepare_into(const Preparation& preparation, const AnyTable& table, std::span<const Index> rows,
                  std::vector<double>& work, RowSetOf<T>& prepared) {
  prepared.clear();
  prepared.columns = table.columns;
  prepared.sparse = preparation.kind != Kind::standardise;
  if (!prepared.sparse) prepared.values.reserve(rows.size() * prepared.columns);
  if (table.stored != nullptr && !std::ranges::is_sorted(rows)) {
    const std::vector<Index> ordered = reading_order(table, rows);
    const RowSetOf<T> in_order = prepare<T>(preparation, table, ordered);
    for (const Index row : rows)
      prepared.append(in_order, std::ranges::lower_bound(ordered, row) - ordered.begin());
    return;
  }
  if (!prepared.sparse && table.stored != nullptr)
    return prepare_dense(preparation, table, rows, work, prepared);
  if (!prepared.sparse)
    return std::visit([&](const auto& view) { prepare_dense(preparation, view, rows, work, prepared); },
                      table.view);
  for (const Index row : rows) {
    append_sparse(preparation, table, row, work, prepared);
    prepared.end_row();
  }
}

template void prepare_into(const Preparation&, const AnyTable&, std::span<const Index>, std::vector<double>&,
                           RowSetOf<float>&);
template void prepare_into(const Preparation&, const AnyTable&, std::span<const Index>, std::vector<double>&,
                           RowSetOf<double>&);

// The step from u to the unit row u / |u| has the derivative (I - u u^T / |u|^2) / |u|.
void to_raw_slopes(const Preparation& preparation, const AnyTable& table, Index row,
                   std::vector<double>& work, MatrixView<double> slopes) {
  const Index columns = slopes.columns;
  work.assign(2 * columns, 0);
  const std::span<double> raw(work.data(), columns), u(work.data() + columns, columns);
  double squares = 0;
  for_each_non_zero(table, row, [&](Index j, double value) {
    raw[j] = value;
    u[j] = bent(value, preparation.knee[j]) * preparation.scale[j];
    squares += u[j] * u[j];
  });
  const bool unit = preparation.kind == Kind::log_unit;
  require(!unit || squares > 0, "x: row ", row,
          " has the length 0, where a model of unit rows has no derivative");
  for (Index k = 0; k < slopes.rows; ++k) {
    double along = 0;
    for (Index j = 0; unit && j < columns; ++j) along += slopes(k, j) * u[j] / squares;
    for (Index j = 0; j < columns; ++j) {
      const double knee = preparation.knee[j];
      if (unit) slopes(k, j) = (slopes(k, j) - along * u[j]) / std::sqrt(squares);
      slopes(k, j) *= knee > 0 ? preparation.scale[j] / (knee + std::abs(raw[j])) : preparation.scale[j];
    }
  }
}

}  // namespace fusefit
