#include "model/predict.hpp"

#include "model/form.hpp"
#include "model/resident_model.hpp"

namespace fusefit {

Precision prediction_precision(const Context& context, const Model& model) {
  if (!fits_f32(model.network)) return Precision::f64;
  if (has_features(model.kind) && context.precision() != Precision::f64) return Precision::f32;
  return context.precision() == Precision::automatic ? Precision::f32 : context.precision();
}

std::vector<double> predict_rows(Context& context, const Model& model, const AnyTable& x,
                                 std::span<const Index> rows) {
  const bool wide = prediction_precision(context, model) == Precision::f64;
  ResidentModel resident(context, model, wide ? Precision::f64 : Precision::f32);
  const Index outputs = resident.outputs(), run = resident.rows_a_call(false);
  std::vector<double> predictions(rows.size() * outputs);
  for (Index first = 0; first < std::ssize(rows); first += run) {
    const Index count = std::min(run, std::ssize(rows) - first);
    resident.evaluate(x, rows.subspan(first, count),
                      std::span(predictions).subspan(first * outputs, count * outputs));
  }
  return predictions;
}

}  // namespace fusefit
