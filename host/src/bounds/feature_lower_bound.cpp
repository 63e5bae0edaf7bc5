// Both kinds of feature have gradients of the form g_j(x) (w_j - t x): t is 1 for Gaussians, whose w_j are
// their centres, and 0 for polynomials. Every matrix here has one column a point.
#include <algorithm>
#include <cmath>

#include "bounds/feature_bounds.hpp"

#include "random.hpp"
#include "views.hpp"

namespace fusefit::bounds {
namespace {

class Climb {
 public:
  Climb(const ScaledFeatures& function, std::uint64_t seed)
      : function_(function),
        features_(function.features),
        gaussian_(features_.kind == FeatureKind::gaussian),
        weights_{features_.inputs, features_.count, features_.weights},
        weights_by_feature_(transposed(weights_)),
        readout_by_feature_(transposed(function.readout)),
        norms_(column_lengths(weights_)),
        box_(function.domain.value_or(
            Box{std::vector<double>(weights_.rows, -1), std::vector<double>(weights_.rows, 1)})),
        random_(seed, Random::Use::bounds) {}

  LowerBound run(const std::optional<Table>& rows) {
    constexpr double budget = 4e9, first_rate = 0.5, last_rate = 0.005;
    constexpr int steps = 40;
    const double flops_a_point =
        steps * features_.count * (12.0 * (weights_.rows + function_.readout.rows) + 1000);
    Dense points = starts(rows, static_cast<Index>(std::clamp(budget / flops_a_point, 8.0, 512.0))),
          directions = points;
    for (double& value : directions.values) value = random_.normal();
    make_unit(directions);
    LowerBound best{0, {column(points, 0), column(directions, 0)}};
    for (int step = 0; step < steps; ++step) {
      const Dense factors = factors_at(points), changes = scaled(directions);
      Dense outputs = push(points, factors, changes);
      const std::vector<double> slopes = make_unit(outputs);
      const Index top = std::ranges::max_element(slopes) - slopes.begin();
      if (slopes[top] > best.value) best = {slopes[top], {column(points, top), column(directions, top)}};

      // The gradient of outputs^T J changes is the derivative of J^T outputs along the changes.
      const Dense pulled = pull(points, factors, outputs), nearby = moved(points, changes, 1e-6);
      Dense uphill = pull(nearby, factors_at(nearby), outputs);
      add_scaled(uphill.values, -1, pulled.values);
      points =
          confined(moved(points, uphill, first_rate * std::pow(last_rate / first_rate, 1.0 * step / steps)));
      directions = scaled(pulled);
      make_unit(directions);
    }
    return best;
  }

 private:
  /// Every other one is a row, if there are any. The rest lie on the flank of a Gaussian, or in the domain.
  Dense starts(const std::optional<Table>& rows, Index count) {
    Dense points{weights_.rows, count};
    for (Index p = 0; p < count; ++p) {
      if (rows && row_count(*rows) > 0 && p % 2 == 0) {
        for_each_non_zero(*rows, p * row_count(*rows) / count,
                          [&](Index k, double value) { points(k, p) = value; });
        continue;
      }
      const Index centre = random_.below(features_.count);
      for (Index k = 0; k < points.rows; ++k) {
        points(k, p) = gaussian_ ? weights_(k, centre) + random_.normal() * reach() / std::sqrt(points.rows)
                                 : std::lerp(box_.low[k], box_.high[k], random_.uniform());
      }
    }
    return confined(std::move(points));
  }

  /// The distance over which slopes change.
  double reach() const {
    if (gaussian_) return 1 / std::sqrt(2 * features_.gamma);
    double diagonal = 0;
    for (Index k = 0; k < weights_.rows; ++k) diagonal = std::hypot(diagonal, box_.high[k] - box_.low[k]);
    return diagonal;
  }

  Dense moved(Dense points, Dense ways, double share) const {
    make_unit(ways);
    add_scaled(points.values, share * reach(), ways.values);
    return points;
  }

  Dense confined(Dense points) const {
    for (Index k = 0; k < points.rows; ++k) {
      for (Index p = 0; p < points.columns; ++p) {
        if (!gaussian_) points(k, p) = std::clamp(points(k, p), box_.low[k], box_.high[k]);
        if (function_.input_scale[k] == 0) points(k, p) = 0;
      }
    }
    return points;
  }

  Dense scaled(Dense inputs) const { return with_rows_scaled(std::move(inputs), function_.input_scale); }

  /// g
  Dense factors_at(const Dense& points) const {
    Dense factors = transposed_product(weights_, points);
    const std::vector<double> sizes = column_lengths(points);
    const double gamma = features_.gamma;
    for (Index j = 0; j < factors.rows; ++j) {
      for (Index p = 0; p < factors.columns; ++p) {
        double& z = factors(j, p);
        z = gaussian_ ? 2 * gamma * std::exp(-gamma * (norms_[j] * norms_[j] + sizes[p] * sizes[p] - 2 * z))
                      : features_.degree * std::pow(z + features_.biases[j], features_.degree - 1);
      }
    }
    return factors;
  }

  Dense push(const Dense& points, const Dense& factors, const Dense& changes) const {
    std::vector<double> along(points.columns);
    for (Index k = 0; gaussian_ && k < points.rows; ++k) {
      for (Index p = 0; p < points.columns; ++p) along[p] += points(k, p) * changes(k, p);
    }
    Dense hidden = transposed_product(weights_, changes);
    for (Index j = 0; j < hidden.rows; ++j) {
      for (Index p = 0; p < hidden.columns; ++p) hidden(j, p) = factors(j, p) * (hidden(j, p) - along[p]);
    }
    return transposed_product(readout_by_feature_, hidden);
  }

  Dense pull(const Dense& points, const Dense& factors, const Dense& outputs) const {
    Dense hidden = transposed_product(function_.readout, outputs);
    std::vector<double> sums(points.columns);
    for (Index j = 0; j < hidden.rows; ++j) {
      for (Index p = 0; p < hidden.columns; ++p) sums[p] += hidden(j, p) *= factors(j, p);
    }
    Dense inputs = transposed_product(weights_by_feature_, hidden);
    for (Index k = 0; gaussian_ && k < points.rows; ++k) {
      for (Index p = 0; p < points.columns; ++p) inputs(k, p) -= sums[p] * points(k, p);
    }
    return inputs;
  }

  const ScaledFeatures& function_;
  const Features& features_;
  bool gaussian_;
  Dense weights_, weights_by_feature_, readout_by_feature_;
  std::vector<double> norms_;
  Box box_;
  Random random_;
};

}  // namespace

LowerBound lower_bound(const ScaledFeatures& function, const std::optional<Table>& points,
                       std::uint64_t seed) {
  return Climb(function, seed).run(points);
}

}  // namespace fusefit::bounds
