#pragma once

#include <span>

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// predict() for the chosen rows of a table that has been checked, never with 16-bit operands.
std::vector<double> predict_rows(Context& context, const Model& model, const AnyTable& x,
                                 std::span<const Index> rows);

}  // namespace fusefit
