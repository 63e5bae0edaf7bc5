#include "fit/feature_model.hpp"

#include "data/preparation.hpp"
#include "model/form.hpp"
#include "model/training.hpp"
#include "require.hpp"
#include "ridge/routes.hpp"

namespace fusefit {
namespace {

/// The most values that are prepared at once, outside the solve.
constexpr Index values_a_run = Index{1} << 22;

FeatureKind kind_of(const FitOptions& options) {
  if (has_gaussian_features(options)) return FeatureKind::gaussian;
  if (options.features.kind) return *options.features.kind;
  for (const FeatureKind kind :
       {FeatureKind::relu, FeatureKind::tanh, FeatureKind::sigmoid, FeatureKind::sine}) {
    if (ridge::activation_of(kind) == options.activation) return kind;
  }
  fail(ErrorCode::bad_input, "activation: an ELM takes relu, tanh, sigmoid, sine, fourier or polynomial");
}

void round_to_f32(std::vector<double>& values) {
  for (double& value : values) value = static_cast<float>(value);
}

Features make_features(const TrainingRows& rows, std::span<const Index> sample, const Selection& selection,
                       const FitOptions& options, std::uint64_t seed) {
  const FeatureChoice& choice = options.features;
  FeatureOptions wanted{kind_of(options), choice.count.value_or(usual_feature_count), choice.scale,
                        choice.degree, seed};
  const bool gaussian = wanted.kind == FeatureKind::gaussian;
  if (!gaussian && !choice.sampled) {
    // Sparse rows are prepared to a length of 1, and not to a variance of 1 a column.
    if (rows.preparation.kind != Preparation::Kind::standardise)
      wanted.scale *= std::sqrt(static_cast<double>(rows.x.columns));
    return random_features(rows.x.columns, wanted);
  }
  if (gaussian) {
    wanted.count = std::min(wanted.count, std::ssize(sample));
    wanted.scale *= std::exp2(selection.setting.width / 2.0);  // the width that leave-one-out chose
  }
  const Index count =
      std::min(std::ssize(sample), std::max(wanted.count, 8 * values_a_run / rows.row_bytes()));
  return sampled_features(prepare(rows.preparation, rows.x, sample.first(count)).view(),
                          {rows.units.values.data(), count, rows.units.outputs}, wanted);
}

std::vector<double> outputs_of(Context& context, const Features& features, const Readout& readout,
                               const Preparation& preparation, const AnyTable& x,
                               std::span<const Index> rows) {
  const Index run = Points(x.view).sparse && preparation.kind != Preparation::Kind::standardise
                        ? Index{1} << 16
                        : std::max<Index>(1024, values_a_run / x.columns);
  std::vector<double> outputs(rows.size() * readout.outputs);
  for (Index first = 0; first < std::ssize(rows); first += run) {
    const Index count = std::min(run, std::ssize(rows) - first);
    evaluate(context, features, readout, prepare<double>(preparation, x, rows.subspan(first, count)).view(),
             {&outputs[first * readout.outputs], count, readout.outputs});
  }
  return outputs;
}

/// The sharpness of class probabilities is set by them.
std::vector<double> widened_residuals(Context& context, const Features& features,
                                      const RidgeSolution& solution, const TrainingRows& rows,
                                      std::span<const Index> sample) {
  std::vector<double> residuals =
      outputs_of(context, features, solution.readout, rows.preparation, rows.x, sample);
  for (std::size_t at = 0; at < residuals.size(); ++at) residuals[at] = rows.units.values[at] - residuals[at];
  const RidgeReport& report = solution.report;
  double factor = 1 / std::max(0.01, 1 - static_cast<double>(report.rank) / static_cast<double>(rows.size()));
  if (!report.path.empty()) {
    const double score = std::ranges::min_element(report.path, {}, &PathPoint::score)->score;
    factor = std::sqrt(score * mean_square(rows.units.values) / mean_square(residuals));
  }
  for (double& residual : residuals) residual *= std::isfinite(factor) ? factor : 1;
  return residuals;
}

}  // namespace

void check_feature_options(const Backend& backend, const FitOptions& options) {
  const FeatureChoice& choice = options.features;
  if (!has_features(options.model)) {
    return require(choice == FeatureChoice{}, "features: only the models elm and rbf have any");
  }
  require(!options.epochs && !options.patience,
          "epochs, patience: the models elm and rbf are solved, not trained in steps");
  require(options.model == ModelKind::elm || (!choice.kind && options.activation == Activation::relu),
          "activation: the model rbf has Gaussian features");
  require(choice.kind != FeatureKind::gaussian && choice.kind != FeatureKind::linear,
          "features: an ELM's are ridge features");
  require(choice.count.value_or(1) >= 1, "features: there must be at least one, not ",
          choice.count.value_or(1));
  require(choice.degree >= 1 && choice.degree <= 64, "degree: ", choice.degree, " is not within 1 to 64");
  kind_of(options);
  ridge::check_room(backend, choice.count.value_or(usual_feature_count), choice.route);
}

FeatureFit fit_features(Context& context, const TrainingRows& rows, std::span<const Index> sample,
                        const Selection& selection, const FitOptions& options, std::uint64_t seed) {
  Features features = make_features(rows, sample, selection, options, seed);
  // A model whose numbers all fit f32 predicts in f32. So the read-out alone tells how the fit made its
  // features.
  round_to_f32(features.weights);
  round_to_f32(features.biases);
  std::pair<RowSetOf<double>, Targets> part;
  const auto read = [&](Index first, Index count) {
    announce(options, "solving for the read-out");  // a long solve can be cancelled here
    part = {};
    part = rows.read<double>(first, count);
    return Samples{part.first.view(), {part.second.values.data(), count, rows.units.outputs}};
  };
  ridge::Problem problem(context.backend(), features,
                         {rows.size(), rows.units.outputs, read, rows.row_bytes()});
  const ridge::Solution found =
      ridge::solve(problem, {.ridge = options.ridge, .route = options.features.route}, context.precision());
  RidgeSolution solution = ridge::publish(found, problem.shift());
  Readout& readout = solution.readout;
  if (readout.element == Element::f32) {
    round_to_f32(readout.weights);
    round_to_f32(readout.intercepts);
  }

  FeatureFit fit{.report = solution.report};
  if (rows.classes > 0) fit.residuals = widened_residuals(context, features, solution, rows, sample);
  if (ridge::activation_of(features.kind) != Activation::identity) {
    fit.network = as_network(features, readout);
    return fit;
  }
  fit.network.layers = {
      {features.count, readout.outputs, std::move(readout.weights), std::move(readout.intercepts)}};
  fit.features = std::move(features);
  return fit;
}

}  // namespace fusefit
