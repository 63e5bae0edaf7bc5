#pragma once

#include "ridge/problem.hpp"

namespace fusefit {

/// A linear read-out of Gaussian or polynomial features that stays on the device. Its derivatives are
/// read-outs too, so the same fused product gives them.
class FeatureReadout {
 public:
  /// `element` is f32 or f64.
  FeatureReadout(Backend& backend, Features features, Layer readout, Element element);

  /// `values` is rows x outputs. `jacobians`, unless empty, is rows x outputs x inputs.
  void evaluate(const Table& x, std::span<double> values, std::span<double> jacobians);

 private:
  void multiply(const kernels::Design& design, const ridge::DeviceMatrix& vectors, std::span<double> results);
  ridge::Block slope_vectors() const;

  Backend& backend_;
  const Features features_;
  const Layer readout_;
  Element element_;
  ridge::DeviceFeatures placed_;
  ridge::DeviceMatrix vectors_;
  std::optional<ridge::DeviceMatrix> slope_vectors_;
  InputStage points_;
  OutputStage results_;
  Buffer<std::byte> scratch_;
};

}  // namespace fusefit
