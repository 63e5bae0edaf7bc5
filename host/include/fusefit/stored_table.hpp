// Fits to tables that need not fit in memory.
#pragma once

#include <concepts>
#include <span>

#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

/// A dense table that hands out one row at a time. It is read on the calling thread, in several passes that
/// mostly rise, some over every row and some over a sample.
class StoredTable {
 public:
  virtual ~StoredTable() = default;
  virtual Index rows() const = 0;
  virtual Index columns() const = 0;
  /// The values hold until the next call. What it throws ends the fit.
  virtual std::span<const double> row(Index i) const = 0;
};

/// Borrows a table, wherever it is.
struct AnyTable {
  AnyTable(const Table& table) : view(table), rows(row_count(table)), columns(column_count(table)) {}
  template <std::same_as<MatrixView<const double>> View>
  AnyTable(const View& table) : AnyTable(Table(table)) {}
  AnyTable(const StoredTable& table) : stored(&table), rows(table.rows()), columns(table.columns()) {}

  /// Only of a table that is stored, or dense.
  double operator()(Index i, Index j) const {
    if (stored != nullptr) return stored->row(i)[j];
    const auto* const wide = std::get_if<MatrixView<const double>>(&view);
    return wide != nullptr ? (*wide)(i, j) : std::get<MatrixView<const float>>(view)(i, j);
  }

  Table view;  ///< dense and empty, if the table is stored
  const StoredTable* stored = nullptr;
  Index rows, columns;
};

}  // namespace fusefit
#pragma GCC visibility pop
