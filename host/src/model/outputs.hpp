// From a network's outputs to values in the target's units, or to class probabilities.
#pragma once

#include <span>

#include "data/targets.hpp"

namespace fusefit {

void softmax(std::span<double> scores);

/// Turns a network's outputs at these rows into values in the target's units, or into probabilities.
void outputs_to_predictions(const Model& model, std::span<const Index> rows, std::span<double> values);

/// Turns one row's derivatives of the class scores into those of their softmax, p_k (d_k - sum of p d).
void through_softmax(std::span<const double> probabilities, MatrixView<double> jacobian);

/// The beta for which softmax(beta * score) best predicts the classes, where score = target - residual.
double fit_sharpness(const Targets& targets, std::span<const double> residuals);

}  // namespace fusefit
