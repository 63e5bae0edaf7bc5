// With R the read-out, output k has these derivatives by input i:
//   polynomial, h_j = z_j^p:                    sum over j of p R_kj w_ij z_j^(p - 1)
//   Gaussian, h_j = exp(-gamma |x - c_j|^2):    sum over j of 2 gamma R_kj c_ij h_j - 2 gamma x_i (R h)_k
#include "model/feature_readout.hpp"

#include "memory_limit.hpp"
#include "views.hpp"

namespace fusefit {

FeatureReadout::FeatureReadout(Backend& backend, Features features, Layer readout, Element element)
    : backend_(backend),
      features_(std::move(features)),
      readout_(std::move(readout)),
      element_(element),
      placed_(backend, features_, element),
      vectors_(
          backend,
          ridge::Block{readout_.outputs, features_.count, readout_.weight}.with_columns(features_.count + 1),
          Element::f64),
      points_(backend),
      results_(backend) {}

void FeatureReadout::multiply(const kernels::Design& design, const ridge::DeviceMatrix& vectors,
                              std::span<double> results) {
  const OutputView view(results.data(), design.points.count, vectors.view().rows);
  backend_.design_product(
      {design, vectors.doubles(), kernels::as<double>(results_.place(view, Element::f64)), {}, &scratch_});
  results_.deliver(view);
}

/// The design matrix ends in a column of ones, which stands for z^0.
ridge::Block FeatureReadout::slope_vectors() const {
  const Index inputs = features_.inputs, count = features_.count;
  require_host_memory(
      "jacobians: those of this model",
      2.0 * sizeof(double) * static_cast<double>(readout_.outputs) * std::ssize(features_.weights));
  const bool gaussian = features_.kind == FeatureKind::gaussian,
             constant = !gaussian && features_.degree == 1;
  const double factor = gaussian ? 2 * features_.gamma : features_.degree;
  ridge::Block vectors{readout_.outputs * inputs, count + 1};
  for (Index row = 0; row < vectors.rows; ++row) {
    for (Index j = 0; j < count; ++j) {
      vectors(row, constant ? count : j) +=
          factor * readout_.weight[row / inputs * count + j] * features_.weights[row % inputs * count + j];
    }
  }
  return vectors;
}

void FeatureReadout::evaluate(const Table& x, std::span<double> values, std::span<double> jacobians) {
  const Index inputs = features_.inputs, outputs = readout_.outputs;
  kernels::Design design{placed_.map(), points_.place(x, element_)};
  multiply(design, vectors_, values);
  if (!jacobians.empty()) {
    if (!slope_vectors_) slope_vectors_.emplace(backend_, slope_vectors(), Element::f64);
    design.map.function.degree = std::max(design.map.function.degree - 1, 1);
    multiply(design, *slope_vectors_, jacobians);
  }
  for (Index at = 0; at < std::ssize(values); ++at) {
    if (!jacobians.empty() && features_.kind == FeatureKind::gaussian) {
      for_each_non_zero(x, at / outputs, [&](Index column, double value) {
        jacobians[at * inputs + column] -= 2 * features_.gamma * value * values[at];
      });
    }
    if (!readout_.bias.empty()) values[at] += readout_.bias[at % outputs];
  }
}

}  // namespace fusefit
