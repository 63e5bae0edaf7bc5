#pragma once

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"
#include "model/feature_readout.hpp"

namespace fusefit {

/// A model on a device, with the buffers that its calls reuse.
class ResidentModel {
 public:
  /// The model has been checked, and the precision is not `automatic`.
  ResidentModel(Context& context, const Model& model, Precision precision);

  Index inputs() const { return std::ssize(units_.preparation.scale); }
  Index outputs() const { return std::ssize(units_.output_scale); }
  /// Whether evaluate() itself refuses values that are not finite, as it does where rows become dense.
  bool checks_values() const { return units_.preparation.kind == Preparation::Kind::standardise; }
  /// The most rows to pass to evaluate() at once, which bounds its memory.
  Index rows_a_call(bool with_jacobians) const;

  /// What Predictor gives, at one or more chosen rows of a table that has been checked. `jacobians` may be
  /// empty.
  void evaluate(const AnyTable& x, std::span<const Index> rows, std::span<double> values,
                std::span<double> jacobians = {});

 private:
  Context& context_;
  Model units_;  ///< without its network, features or report
  std::optional<DeviceMlp> network_;
  std::optional<FeatureReadout> features_;
  std::variant<RowSetOf<float>, RowSetOf<double>> prepared_;
  std::vector<double> work_;
  std::vector<float> narrow_;
};

}  // namespace fusefit
