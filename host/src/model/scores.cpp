#include "model/scores.hpp"

#include <algorithm>
#include <limits>

#include "data/any_table.hpp"
#include "data/moments.hpp"
#include "model/form.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

/// Undefined until a value has been added.
class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  double value() const { return count_ > 0 ? sum_ / count_ : undefined; }

 private:
  double sum_ = 0, count_ = 0;
};

Scores regression_scores(MatrixView<const double> predicted, const AnyTable& y, std::span<const Index> rows) {
  const std::vector<ColumnMoments> columns = column_moments(y, rows);
  Mean mse, r2;
  for (Index j = 0; j < y.columns; ++j) {
    const double spread = columns[j].spread, unit = spread > 0 ? spread : 1;
    Mean unexplained;
    for (Index i = 0; i < predicted.rows; ++i) {
      const double error = (predicted(i, j) - y(rows[i], j)) / unit;
      unexplained.add(error * error);
    }
    mse.add(unexplained.value() * unit * unit);
    if (spread > 0) r2.add(1 - unexplained.value());
  }
  return {.rows = predicted.rows, .mse = mse.value(), .r2 = r2.value()};
}

/// The chance that a member outscores a non-member, with ties as a half. `others` is sorted.
double area_under_curve(const std::vector<double>& members, const std::vector<double>& others) {
  double wins = 0;
  for (const double member : members) {
    const auto [low, high] = std::equal_range(others.begin(), others.end(), member);
    wins += static_cast<double>(low - others.begin()) + 0.5 * static_cast<double>(high - low);
  }
  return wins / (static_cast<double>(members.size()) * static_cast<double>(others.size()));
}

Scores classification_scores(MatrixView<const double> predicted, const AnyTable& y,
                             std::span<const Index> rows) {
  const auto label = [&](Index i) { return static_cast<Index>(y(rows[i], 0)); };
  Mean accuracy, auc;
  for (Index i = 0; i < predicted.rows; ++i) {
    const double* row = &predicted(i, 0);
    accuracy.add(std::max_element(row, row + predicted.columns) - row == label(i) ? 1 : 0);
  }
  for (Index j = 0; j < predicted.columns; ++j) {
    std::vector<double> members, others;
    for (Index i = 0; i < predicted.rows; ++i) (label(i) == j ? members : others).push_back(predicted(i, j));
    if (members.empty() || others.empty()) continue;
    std::sort(others.begin(), others.end());
    auc.add(area_under_curve(members, others));
  }
  return {.rows = predicted.rows, .accuracy = accuracy.value(), .auc = auc.value()};
}

}  // namespace

Scores score(Task task, std::span<const double> predictions, const AnyTable& y, std::span<const Index> rows) {
  const MatrixView<const double> predicted{predictions.data(), std::ssize(rows),
                                           std::ssize(predictions) / std::ssize(rows)};
  return (task == Task::regression ? regression_scores : classification_scores)(predicted, y, rows);
}

Scores score(Task task, MatrixView<const double> predictions, MatrixView<const double> y) {
  const kernels::TraceRange range("fusefit::score");
  require(y.rows >= 1 && predictions.columns >= 1, "predictions: there are none");
  check_targets(y, task, predictions.rows, predictions.columns);
  check_finite("predictions", predictions);
  std::vector<double> packed;
  for (Index i = 0; i < y.rows; ++i) {
    for (Index j = 0; j < predictions.columns; ++j) packed.push_back(predictions(i, j));
  }
  return score(task, packed, y, run_of(0, y.rows));
}

Scores mean_scores(std::span<const Scores> all) {
  Scores result = all.front();
  for (const auto field : {&Scores::mse, &Scores::r2, &Scores::accuracy, &Scores::auc}) {
    if (!(result.*field)) continue;
    Mean mean;
    for (const Scores& scores : all) mean.add(*(scores.*field));
    result.*field = mean.value();
  }
  return result;
}

}  // namespace fusefit
