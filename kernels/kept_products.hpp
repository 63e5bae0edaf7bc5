// A forward pass that keeps its costly products, and a gradient that reads them where it would repeat them.
// `kept` is Real, with kept_columns() for each row. Only a back end for which that is not 0 may be given one.
#pragma once

#include "backend.hpp"

namespace fusefit::kernels {

Index kept_columns(const Backend& backend, const MlpShape& shape);

void mlp_forward(Backend& backend, const MlpForward& operation, Matrix<Any> kept);
void mlp_gradient(Backend& backend, const MlpGradient& operation, Matrix<const Any> kept);

}  // namespace fusefit::kernels
