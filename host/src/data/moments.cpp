#include "data/moments.hpp"

#include <algorithm>

#include "data/any_table.hpp"

namespace fusefit {

// Values are divided by their column's largest, so that no square overflows or vanishes, and so that a
// constant column is all ones and has no spread from rounding.
std::vector<ColumnMoments> column_moments(const AnyTable& table, std::span<const Index> rows,
                                          std::span<const double> knees) {
  std::vector<ColumnMoments> columns(table.columns);
  const auto count = static_cast<double>(rows.size());
  const std::vector<Index> ordered = reading_order(table, rows);
  const auto pass = [&](auto use) {
    for (const Index row : ordered) {
      for_each_non_zero(table, row, [&](Index column, double value) {
        use(columns[column], knees.empty() ? value : bent(value, knees[column]));
      });
    }
  };
  pass([](ColumnMoments& column, double value) {
    ++column.non_zeros;
    column.largest = std::max(column.largest, std::abs(value));
  });
  pass([](ColumnMoments& column, double value) { column.mean += value / column.largest; });
  for (ColumnMoments& column : columns) column.mean /= count;
  pass([](ColumnMoments& column, double value) {
    const double centred = value / column.largest - column.mean;
    column.spread += centred * centred;
    column.skewness += centred * centred * centred;
  });
  for (ColumnMoments& column : columns) {
    const double of_zeros = (count - static_cast<double>(column.non_zeros)) * column.mean * column.mean;
    const double spread = std::sqrt((column.spread + of_zeros) / count);
    if (spread > 0)
      column.skewness = (column.skewness - of_zeros * column.mean) / (count * std::pow(spread, 3));
    column.spread = spread * column.largest;
    column.mean *= column.largest;
  }
  return columns;
}

std::vector<double> typical_sizes(const AnyTable& table, std::span<const Index> rows,
                                  std::span<const ColumnMoments> columns) {
  std::vector<double> sizes(columns.size());
  for (const Index row : reading_order(table, rows)) {
    for_each_non_zero(table, row, [&](Index column, double value) {
      sizes[column] += std::log(std::abs(value)) / static_cast<double>(columns[column].non_zeros);
    });
  }
  for (double& size : sizes) size = std::exp(size);
  return sizes;
}

double hoyer_sparsity(const AnyTable& table) {
  if (table.columns < 2) return 0;
  const double root = std::sqrt(static_cast<double>(table.columns));
  double total = 0;
  for (Index row = 0; row < table.rows; ++row) {
    double largest = 0, sum = 0, squares = 0;
    for_each_non_zero(table, row, [&](Index, double value) { largest = std::max(largest, std::abs(value)); });
    for_each_non_zero(table, row, [&](Index, double value) {
      const double share = std::abs(value) / largest;
      sum += share;
      squares += share * share;
    });
    total += largest == 0 ? 1 : (root - sum / std::sqrt(squares)) / (root - 1);
  }
  return total / static_cast<double>(table.rows);
}

}  // namespace fusefit
