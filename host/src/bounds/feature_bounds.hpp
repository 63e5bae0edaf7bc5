// The bounds of read-outs on Gaussian and polynomial features, which are no networks.
#pragma once

#include "bounds/lower_bound.hpp"
#include "bounds/upper_bound.hpp"
#include "data/box.hpp"
#include "fusefit/features.hpp"

namespace fusefit::bounds {

/// x -> output_scale readout(features(input_scale x + any offset)).
struct ScaledFeatures {
  const Features& features;
  Dense readout;  ///< outputs x features, with the output scale
  std::vector<double> input_scale;
  std::optional<Box> domain;  ///< of the features' inputs; a polynomial has no constant without one
};

bool needs_domain(const Features& features);

UpperBound upper_bound(const ScaledFeatures& function, std::optional<int> steps);
LowerBound lower_bound(const ScaledFeatures& function, const std::optional<Table>& points,
                       std::uint64_t seed);

}  // namespace fusefit::bounds
