#include "fit/options.hpp"

#include "bounds/report.hpp"
#include "data/any_table.hpp"
#include "model/form.hpp"

namespace fusefit {
namespace {

void check_training(const FitOptions& options) {
  constexpr Index max_runs = 100'000;
  require(options.runs >= 1 && options.runs <= max_runs, "runs: ", options.runs, " is not within 1 to ",
          max_runs);
  require(options.loss != Loss::upstream, "loss: a fit has no upstream gradients");
  require(options.loss == Loss::squared || options.model == ModelKind::mlp,
          "loss: only the model mlp takes one other than the squared error");
  require(options.loss != Loss::cross_entropy || options.task == Task::classification,
          "loss: cross-entropy is for classification");
  require(!options.rate || (*options.rate > 0 && std::isfinite(*options.rate)),
          "rate: it must be positive and finite");
  require(!options.decay || (*options.decay >= 0 && std::isfinite(*options.decay)),
          "decay: it must be finite and not negative");
  require(options.warmup_steps >= 0, "warmup: ", options.warmup_steps, " is negative");
  require(options.patience.value_or(1) >= 1, "patience: ", options.patience.value_or(1), " is less than 1");
  require(options.validation > 0 && options.validation < 1, "validation: ", options.validation,
          " is not in (0, 1)");
}

void check_preparation(const Preparation& preparation, Index columns) {
  for (const auto* values : {&preparation.offset, &preparation.scale, &preparation.knee}) {
    require(std::ssize(*values) == columns, "preparation: it is for ", values->size(), " columns, and x has ",
            columns);
    check_finite("preparation", MatrixView<const double>{values->data(), 1, columns});
  }
}

}  // namespace

void check_options(const FitOptions& options) {
  constexpr Index max_epochs = 1'000'000'000;
  require(options.holdout >= 0 && options.holdout < 1, "holdout: ", options.holdout, " is not in [0, 1)");
  require(options.batch >= 1, "batch: ", options.batch, " is less than 1");
  require(options.epochs.value_or(1) >= 1 && options.epochs.value_or(1) <= max_epochs,
          "epochs: ", options.epochs.value_or(1), " is not within 1 to ", max_epochs);
  require(!options.ridge || (*options.ridge >= 0 && std::isfinite(*options.ridge)),
          "ridge: it must be finite and not negative");
  require(!options.auto_width || !has_features(options.model),
          "hidden: the models elm and rbf take a number of features");
  require(!options.ridge || options.model != ModelKind::mlp, "ridge: the model mlp has no ridge solve");
  check_training(options);
  if (options.report) bounds::check_report_options(*options.report);
}

void check_data(const AnyTable& x, const AnyTable& y, const FitOptions& options) {
  require(x.columns >= 1, "x: it has no columns");
  require(!Points(y.view).sparse, "y: it must be dense");
  require(y.columns >= 1, "y: it has no columns");
  require(x.rows == y.rows, "x has ", x.rows, " rows, and y has ", y.rows);
  require(y.rows >= 2, "x: a fit needs 2 rows or more, not ", y.rows);
  if (options.preparation) check_preparation(*options.preparation, x.columns);
  check_finite("x", x);
  check_finite("y", y);
}

}  // namespace fusefit
