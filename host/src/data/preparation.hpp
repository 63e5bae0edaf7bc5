#pragma once

#include <span>
#include <vector>

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"
#include "row_set.hpp"

namespace fusefit {

/// The preparations worth trying on these rows, the usual one first. No fixed rule is safe: unit rows
/// rescue word counts, and ruin a target that depends on a row's sum.
std::vector<Preparation> candidate_preparations(const AnyTable& table, std::span<const Index> rows);

/// Replaces `prepared` by the chosen rows, in their order, as a network reads them. It and `work` keep their
/// memory.
template <class T>
void prepare_into(const Preparation& preparation, const AnyTable& table, std::span<const Index> rows,
                  std::vector<double>& work, RowSetOf<T>& prepared);

template <class T = float>
RowSetOf<T> prepare(const Preparation& preparation, const AnyTable& table, std::span<const Index> rows) {
  std::vector<double> work;
  RowSetOf<T> prepared;
  prepare_into(preparation, table, rows, work, prepared);
  return prepared;
}

/// Turns each row of `slopes`, a gradient by one prepared row, into that by the raw row.
void to_raw_slopes(const Preparation& preparation, const AnyTable& table, Index row,
                   std::vector<double>& work, MatrixView<double> slopes);

}  // namespace fusefit
