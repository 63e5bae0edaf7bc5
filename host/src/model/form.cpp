#include "model/form.hpp"

#include "ridge/problem.hpp"
#include "views.hpp"

namespace fusefit {

void check_model(const Model& model) {
  require(!model.network.layers.empty(), "model: it has no layers");
  const Index inputs = model.features ? model.features->inputs : model.network.layers.front().inputs,
              outputs = model.network.layers.back().outputs;
  require(std::ssize(model.preparation.offset) == inputs && std::ssize(model.preparation.scale) == inputs &&
              std::ssize(model.preparation.knee) == inputs && std::ssize(model.output_offset) == outputs &&
              std::ssize(model.output_scale) == outputs,
          "model: its offsets, scales or knees do not match its network");
}

void check_read_out(const Model& model) {
  const Features& features = model.features.value();
  require(features.kind == FeatureKind::gaussian || features.kind == FeatureKind::polynomial,
          "model: its features must be Gaussian or polynomial; as_network() makes a network of others");
  ridge::check_features(features);
  for (const auto* values : {&features.weights, &features.biases})
    check_finite("features", MatrixView<const double>{values->data(), 1, std::ssize(*values)});
  check_mlp(model.network);
  const Layer& layer = model.network.layers.front();
  require(model.network.layers.size() == 1 && layer.activation == Activation::identity &&
              layer.inputs == features.count,
          "model: with features, its network must be one linear layer that reads them");
}

void check_inputs(Index columns, Index inputs) {
  require(columns == inputs, "x: it has ", columns, " columns, and the model takes ", inputs);
}

void check_targets(MatrixView<const double> y, Task task, Index rows, Index outputs) {
  const bool classes = task == Task::classification;
  const Index columns = classes ? 1 : outputs;
  require(y.rows == rows && y.columns == columns, "y: the shape is ", y.rows, " x ", y.columns,
          ", and should be ", rows, " x ", columns);
  check_finite("y", y);
  for (Index row = 0; classes && row < rows; ++row) {
    const double label = y(row, 0);
    require(label >= 0 && label < static_cast<double>(outputs) && label == std::floor(label), "y: row ", row,
            " is ", label, ", not a class number below ", outputs);
  }
}

}  // namespace fusefit
