#pragma once

#include <span>

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"

namespace fusefit {

/// Refuses a model whose parts do not fit each other.
void check_model(const Model& model);

/// predict() for the chosen rows of a table that has been checked, never with 16-bit operands.
std::vector<double> predict_rows(Context& context, const Model& model, const AnyTable& x,
                                 std::span<const Index> rows);

/// Turns a network's outputs at these rows into values in the target's units, or into probabilities.
void outputs_to_predictions(const Model& model, std::span<const Index> rows, std::span<double> values);

}  // namespace fusefit
