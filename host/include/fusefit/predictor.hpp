#pragma once

#include <memory>

#include "fusefit/model.hpp"

#pragma GCC visibility push(default)

namespace fusefit {

/// A model that stays on a context's device, for many calls on few rows, as from an ODE solver. It keeps its
/// own copy of the model; the context must outlive it. Views may hold any number type, in host or device
/// memory. Calls block. On row-major or strided host views, they allocate nothing after one call of the same
/// shape.
class Predictor {
 public:
  /// `automatic` stands for prediction_precision(). f64 keeps the rounding of f32 out of finite differences
  /// and of a solver's error estimates.
  Predictor(Context& context, const Model& model, Precision precision = Precision::automatic);
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  Index inputs() const;
  Index outputs() const;

  /// `values` is rows x outputs: in the target's units, or class probabilities.
  void predict(const Points& x, const OutputView& values);
  /// Row i of `jacobians` receives the derivatives of those values by raw row i: outputs x inputs, row-major.
  /// `values`, unless empty, receives what predict() gives.
  void jacobian(const Points& x, const OutputView& jacobians, const OutputView& values = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fusefit

#pragma GCC visibility pop
