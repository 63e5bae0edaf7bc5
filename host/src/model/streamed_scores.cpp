// Scores of more rows than can be listed, from sums that take them a run at a time.
#include <algorithm>
#include <cmath>

#include "model/predict.hpp"
#include "model/scores.hpp"

namespace fusefit {
namespace {

/// Sums about the first target and in units of the model's scale, so that neither an offset nor a square
/// hurts.
class RegressionSums {
 public:
  explicit RegressionSums(const Model& model) : units_(model.output_scale), sums_(units_.size()) {
    for (double& unit : units_) unit = unit > 0 ? unit : 1;
  }

  void add(const double* predicted, const AnyTable& y, Index row) {
    for (Index j = 0; j < y.columns; ++j) {
      Sums& sums = sums_[j];
      if (!sums.origin) sums.origin = y(row, j);
      const double target = (y(row, j) - *sums.origin) / units_[j],
                   error = (predicted[j] - y(row, j)) / units_[j];
      sums.targets += target;
      sums.squares += target * target;
      sums.errors += error * error;
    }
  }

  Scores scores(Index rows) const {
    const auto count = static_cast<double>(rows);
    double mse = 0, r2 = 0, varying = 0;
    for (std::size_t j = 0; j < sums_.size(); ++j) {
      const double spread = sums_[j].squares - sums_[j].targets * sums_[j].targets / count;
      mse += sums_[j].errors / count * units_[j] * units_[j] / static_cast<double>(sums_.size());
      r2 += spread > 0 ? 1 - sums_[j].errors / spread : 0;
      varying += spread > 0 ? 1 : 0;
    }
    return {.rows = rows, .mse = mse, .r2 = r2 / varying};
  }

 private:
  struct Sums {
    std::optional<double> origin;
    double targets = 0, squares = 0, errors = 0;
  };

  std::vector<double> units_;
  std::vector<Sums> sums_;
};

/// For each class, histograms of its log odds among its members and among the others.
class ClassCounts {
 public:
  explicit ClassCounts(const Model& model)
      : classes_(std::ssize(model.output_scale)),
        bins_(std::min<Index>(1 << 16, (1 << 21) / classes_)),
        counts_(classes_ * bins_) {}

  void add(const double* predicted, const AnyTable& y, Index row) {
    constexpr double reach = 40;
    const auto label = static_cast<Index>(y(row, 0));
    correct_ += std::max_element(predicted, predicted + classes_) - predicted == label ? 1 : 0;
    for (Index j = 0; j < classes_; ++j) {
      const double odds = std::clamp(std::log(predicted[j] / (1 - predicted[j])), -reach, reach);
      Bin& bin = counts_[j * bins_ +
                         static_cast<Index>((odds + reach) / (2 * reach) * static_cast<double>(bins_ - 1))];
      ++(j == label ? bin.members : bin.others);
    }
  }

  Scores scores(Index rows) const {
    double auc = 0, scored = 0;
    for (Index j = 0; j < classes_; ++j) {
      double wins = 0, members = 0, others = 0;
      for (const Bin& bin : std::span(counts_).subspan(j * bins_, bins_)) {
        wins += bin.members * (others + bin.others / 2);
        members += bin.members;
        others += bin.others;
      }
      if (members == 0 || others == 0) continue;
      auc += wins / (members * others);
      ++scored;
    }
    return {.rows = rows, .accuracy = correct_ / static_cast<double>(rows), .auc = auc / scored};
  }

 private:
  struct Bin {
    double members = 0, others = 0;
  };

  Index classes_, bins_;
  std::vector<Bin> counts_;
  double correct_ = 0;
};

}  // namespace

Scores streamed_scores(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
                       const RowSubset& subset) {
  const Index outputs = std::ssize(model.output_scale),
              run = std::max<Index>(8192, (Index{1} << 18) / outputs);
  const auto scores_by = [&](auto sums) {
    for (Index first = 0; first < subset.size(); first += run) {
      const std::vector<Index> rows = subset.rows(first, std::min(run, subset.size() - first));
      const std::vector<double> predictions = predict_rows(context, model, x, rows);
      for (Index i = 0; i < std::ssize(rows); ++i) sums.add(&predictions[i * outputs], y, rows[i]);
    }
    return sums.scores(subset.size());
  };
  return model.task == Task::regression ? scores_by(RegressionSums(model)) : scores_by(ClassCounts(model));
}

}  // namespace fusefit
