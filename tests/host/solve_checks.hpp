// The data of the ridge solves' tests, and their check against least squares in long double.
#pragma once

#include <gtest/gtest.h>

#include "fusefit/ridge.hpp"
#include "reference/least_squares.hpp"

namespace fusefit::test {

using Dense = reference::Array<double>;

struct Data {
  Dense x, y;

  /// Inputs of variance 1 that f32 holds exactly, and smooth targets with noise.
  Data(Index rows, Index inputs, Index outputs = 1, double noise = 0.1, std::uint64_t seed = 1)
      : x{rows, inputs}, y{rows, outputs} {
    reference::Random random(seed);
    for (double& value : x.values) value = static_cast<float>(random.uniform(-1.7, 1.7));
    for (Index i = 0; i < rows; ++i) {
      for (Index c = 0; c < outputs; ++c) {
        y(i, c) = std::sin(x(i, c % inputs)) + x(i, 0) * x(i, inputs - 1) / 4 + 3 +
                  noise * random.uniform(-1.7, 1.7);
      }
    }
  }
  Samples samples() const { return {x.view(), y.view()}; }
};

inline Dense values_at(Context& context, const Features& features, const Readout& readout, const Dense& x) {
  Dense values{x.rows, readout.outputs};
  evaluate(context, features, readout, x.view(), {values.values.data(), values.rows, values.columns});
  return values;
}

/// Expects predictions within `share` of the residuals from the exact ones, and the residual to be reported.
inline void expect_exact(Context& context, const Features& features, const Data& data,
                         const RidgeSolution& solution, double share, bool intercept = true) {
  const Dense h = reference::features_at(features, data.x);
  const Dense exact = read_out(ridge_regression(h, data.y, solution.report.ridge, intercept), h);
  const Dense values = values_at(context, features, solution.readout, data.x);
  const double residual = rms_difference(exact, data.y);
  EXPECT_LE(rms_difference(values, exact), share * residual);
  EXPECT_NEAR(solution.report.residual, residual, std::max(share, 1e-6) * residual);
  EXPECT_FALSE(solution.report.limited_by_rounding);
}

}  // namespace fusefit::test
