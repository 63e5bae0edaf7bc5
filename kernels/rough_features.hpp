// The operations on a design matrix with features of about three digits, which cost a GPU a third as much.
//
// Points and weights are rounded to f16, after a scaling that takes out each input's units, and tanh may be
// wrong by 2^-11 of itself. A term of z past 65,504 may overflow, and one below 2^-14 loses digits. All else
// is as in Backend's own operations, and those serve wherever a back end has nothing rougher for a design.
#pragma once

#include "backend.hpp"

namespace fusefit::kernels {

/// About how many times the error of f32 features they have.
inline constexpr double rough_feature_errors = 0x1p12;

/// Whether the back end has them for dense f32 points, and any function but a radial one.
bool has_rough_features(const Backend& backend, Index inputs);

void rough_design_gram(Backend& backend, const DesignGram& operation);
void rough_design_product(Backend& backend, const DesignProduct& operation);

}  // namespace fusefit::kernels
