#include "fit/predict.hpp"

#include "fit/feature_model.hpp"
#include "fit/probabilities.hpp"
#include "fit/resident_model.hpp"
#include "require.hpp"

namespace fusefit {

void outputs_to_predictions(const Model& model, std::span<const Index> rows, std::span<double> values) {
  const std::size_t width = model.output_scale.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<double> row = values.subspan(i * width, width);
    for (std::size_t j = 0; j < width; ++j) {
      row[j] = row[j] * model.output_scale[j] + model.output_offset[j];
      if (!std::isfinite(row[j]))
        fail(ErrorCode::numerical, "the prediction for row ", rows[i], " is ", row[j]);
    }
    if (model.task == Task::classification) softmax(row);
  }
}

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

void check_model(const Model& model) {
  require(!model.network.layers.empty(), "model: it has no layers");
  const Index inputs = model.features ? model.features->inputs : model.network.layers.front().inputs,
              outputs = model.network.layers.back().outputs;
  require(std::ssize(model.preparation.offset) == inputs && std::ssize(model.preparation.scale) == inputs &&
              std::ssize(model.preparation.knee) == inputs && std::ssize(model.output_offset) == outputs &&
              std::ssize(model.output_scale) == outputs,
          "model: its offsets, scales or knees do not match its network");
}

}  // namespace fusefit
