// Products of f32 matrices by way of 16-bit whole numbers, which most CPUs multiply faster.
//
// The two vectors of each dot product are cut into runs. A run is rounded to multiples of a step of its own,
// and its products are summed exactly. So a result is that of operands with a little noise, whose size
// follows the run's and not the entry's. A run with an entry past 1e18, or one that is not finite, gives NaN;
// one whose entries are all below 1e-16 is rounded as if it held one of that size.
//
// Only a CPU's back end may be passed to these operations. A GPU rounds to bf16 or f16 in design_gram.
#pragma once

#include "buffer.hpp"

namespace fusefit::kernels {

/// At least the root mean square of the noise, as a share of the run's.
inline constexpr double fixed_point_rounding = 1.5e-4;

/// Whether the back end has these operations, and they are faster there than those in f32.
bool gains_from_fixed_point(const Backend& backend);

/// As Backend::multiply, for f32 operands. c is f32 or f64.
void fixed_point_multiply(Backend& backend, const Multiply& operation, Buffer<std::byte>& scratch);

/// features = activation(points weights + biases), with the points and the weights rounded.
struct FixedPointFeatures {
  FeatureMap map;  ///< f32, of the kind `activation`
  Matrix<const float> points;
  DevicePtr<const double> row_weights;  ///< null stands for ones
  Matrix<float> features;
  /// One a feature: it grows by a bound on the expected squared errors, weighed and summed over the points.
  DevicePtr<double> noise;
};

void fixed_point_features(Backend& backend, const FixedPointFeatures& operation, Buffer<std::byte>& scratch);

}  // namespace fusefit::kernels
