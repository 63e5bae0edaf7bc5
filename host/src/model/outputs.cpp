#include "model/outputs.hpp"

#include <algorithm>
#include <cmath>

#include "require.hpp"

namespace fusefit {

void softmax(std::span<double> scores) {
  const double top = *std::max_element(scores.begin(), scores.end());
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - top);
    sum += score;
  }
  for (double& score : scores) score /= sum;
}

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

void through_softmax(std::span<const double> probabilities, MatrixView<double> jacobian) {
  for (Index j = 0; j < jacobian.columns; ++j) {
    double mean = 0;
    for (Index k = 0; k < jacobian.rows; ++k) mean += probabilities[k] * jacobian(k, j);
    for (Index k = 0; k < jacobian.rows; ++k) jacobian(k, j) = probabilities[k] * (jacobian(k, j) - mean);
  }
}

// The log loss is convex in beta, so its slope is bisected. Labels are smoothed as Platt's are: otherwise
// rows without a mistake would drive beta to infinity.
double fit_sharpness(const Targets& targets, std::span<const double> residuals) {
  constexpr Index max_scores = 100'000;
  const Index classes = targets.outputs, rows = std::min(targets.rows(), max_scores / classes);
  const double doubt = 1 / static_cast<double>(rows + 2);
  std::vector<double> probabilities(classes);
  const auto slope = [&](double beta) {
    double sum = 0;
    for (Index first = 0; first < rows * classes; first += classes) {
      const auto label = [&](Index j) { return targets.values[first + j] + targets.offset[j]; };
      const auto score = [&](Index j) { return label(j) - residuals[first + j]; };
      for (Index j = 0; j < classes; ++j) probabilities[j] = beta * score(j);
      softmax(probabilities);
      for (Index j = 0; j < classes; ++j) {
        sum += (probabilities[j] - (1 - doubt) * label(j) - doubt / static_cast<double>(classes)) * score(j);
      }
    }
    return sum;
  };
  double low = 0.1, high = 100;
  while (high > 1.001 * low) {
    const double middle = std::sqrt(low * high);
    (slope(middle) < 0 ? low : high) = middle;
  }
  return low;
}

}  // namespace fusefit
