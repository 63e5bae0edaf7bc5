// Kernel ridge past the size of a full solve. With H the features of all rows at the centres and K those of
// the centres themselves, the weights solve (H^T H + lambda K) a = H^T y: a ridge problem with a penalty.
// Leaving out row i, with the centres kept, divides its residual by 1 - h_i^T (H^T H + lambda K)^-1 h_i.
#include "nntt/gaussian_function.hpp"
#include "nntt/kernel_ridge.hpp"
#include "ridge/routes.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

/// Features written out. They serve where the centres are sparse, and too long to hold as dense columns.
class Panels {
 public:
  Panels(Backend& backend, const RowSet& centres, kernels::Profile profile)
      : backend_(backend),
        profile_(profile),
        centre_stage_(backend),
        point_stage_(backend),
        centres_(centre_stage_.place(centres.view())) {}

  /// It holds until the next call.
  kernels::Matrix<double> at(const RowSet& points) {
    panel_.reserve(backend_, points.count * centres_.count);
    const auto panel = panel_.matrix(points.count, centres_.count);
    if (points.count > 0)
      backend_.gaussian_features(
          {squared_distances(backend_, point_stage_.place(points.view()), centres_, distances_), profile_,
           panel});
    return panel;
  }

 private:
  Backend& backend_;
  kernels::Profile profile_;
  InputStage centre_stage_, point_stage_;
  kernels::Rows centres_;
  Buffer<float> distances_;
  Buffer<double> panel_;
};

Features features_of(const RowSet& centres, double gamma) {
  if (centres.sparse) return linear_features(centres.count);
  Features features{FeatureKind::gaussian,
                    centres.columns,
                    centres.count,
                    std::vector<double>(centres.values.size()),
                    {},
                    gamma};
  kernels::pack_on_host({centres.count, centres.columns, kernels::DevicePtr(centres.values.data()),
                         centres.columns, 1, kernels::DevicePtr(features.weights.data()), 1, centres.count});
  return features;
}

/// In f32 a leverage is right to about 1e-4, which serves all but those near 1.
class Leverages {
 public:
  Leverages(Backend& backend, Panels& panels, const ridge::Inverse& inverse, double ridge)
      : backend_(backend), panels_(panels), exact_(inverse), rounded_(inverse.rounded()), ridge_(ridge) {}

  std::vector<double> of(const RowSet& rows) const {
    constexpr double most_in_f32 = 0.8;
    if (!rounded_) return exactly(rows);
    const ridge::DeviceMatrix features(backend_, panels_.at(rows), Element::f32);
    std::vector<double> leverages = rounded_->quadratic_forms(features.view(), {&ridge_, 1}).values;
    RowSet high = rows.empty_like();
    for (Index i = 0; i < rows.count; ++i) {
      if (leverages[i] > most_in_f32) high.append(rows, i);
    }
    if (high.count == 0) return leverages;
    const std::vector<double> again = exactly(high);
    for (auto next = again.begin(); double& leverage : leverages) {
      if (leverage > most_in_f32) leverage = *next++;
    }
    return leverages;
  }

 private:
  std::vector<double> exactly(const RowSet& rows) const {
    return exact_.quadratic_forms(panels_.at(rows), {&ridge_, 1}).values;
  }

  Backend& backend_;
  Panels& panels_;
  const ridge::Inverse& exact_;
  std::unique_ptr<ridge::Inverse> rounded_;
  double ridge_;
};

}  // namespace

RidgeFit extend_to_all_rows(Backend& backend, const RowSet& x, const Targets& y, Index order,
                            RidgeFit on_centres, const MoreRows& more) {
  const kernels::TraceRange range("kernel ridge on all rows");
  constexpr Index panel_rows = 768, rows_a_centre = 16;
  RidgeFit fit = std::move(on_centres);
  const Index outputs = y.outputs, count = more.read ? more.count : x.count;
  const RowSet centres = x.slice(0, order);
  const bool written_out = centres.sparse;
  Panels panels(backend, centres, fit.profile);
  ridge::Block penalty = ridge::download(backend, panels.at(centres));
  for (double& entry : penalty.values) entry *= fit.ridge;
  const ridge::DeviceMatrix placed_penalty(backend, std::exchange(penalty, {}), Element::f64);

  std::pair<RowSet, Targets> part;
  const auto read = [&](Index first, Index rows) {
    part = {};
    part = more.read ? more.read(first, rows) : std::pair(x.slice(first, rows), y.slice(first, rows));
    const InputView targets(part.second.values.data(), rows, outputs);
    if (!written_out) return Samples{part.first.view(), targets};
    return Samples{
        MatrixView<const double>{raw(panels.at(part.first).data), rows, order, order, 1, Memory::device},
        targets};
  };
  const Features features = features_of(centres, fit.profile.gamma);
  const Index row_bytes = 8 * (std::ssize(x.values) / x.count + outputs) + (written_out ? 12 * order : 0);
  ridge::Problem problem(backend, features, {count, outputs, read, row_bytes}, fit.profile.three_scales);
  problem.set_penalty(placed_penalty.doubles());
  // With more rows than this the leverages are small, and their mean stands for each.
  const bool few = count <= rows_a_centre * order;
  // The terms keep the weights fit for f32, and outweigh the rounding of K and of H^T H.
  const double jitter = 1e-6 + 1e-4 * fit.ridge + 1e-14 * static_cast<double>(count * order);
  const ridge::Solution solution = ridge::solve(problem,
                                                {.ridge = jitter,
                                                 .route = few || written_out ? Route::gram : Route::automatic,
                                                 .intercept = false,
                                                 .tolerance = 1e-4},
                                                Precision::f64);
  fit.weights = solution.vectors.with_columns(order).values;

  GaussianFunction smooth(backend, centres, fit.profile, fit.weights);
  std::optional<Leverages> own;
  if (few) own.emplace(backend, panels, *solution.inverse, jitter);
  fit.residuals.clear();
  for (Index first = 0; first < x.count; first += panel_rows) {
    const RowSet rows = x.slice(first, std::min(panel_rows, x.count - first));
    const std::vector<float> fitted = smooth.at(rows);
    const std::vector<double> leverages =
        own ? own->of(rows)
            : std::vector(rows.count, static_cast<double>(order) / static_cast<double>(count));
    for (Index at = 0; at < rows.count * outputs; ++at) {
      fit.residuals.push_back((y.values[first * outputs + at] - fitted[at]) / (1 - leverages[at / outputs]));
    }
  }
  fit.error = mean_square(fit.residuals);
  return fit;
}

std::optional<RidgeFit> extend_if_converged(Backend& backend, const RowSet& x, const Targets& y, Index order,
                                            const RidgeFit& on_centres) {
  constexpr double most_change = 0.003;  // as a share of the mean squared error
  std::vector<double> changes = extend_to_all_rows(backend, x, y, order / 2, on_centres).residuals;
  RidgeFit fit = extend_to_all_rows(backend, x, y, order, on_centres);
  std::ranges::transform(changes, fit.residuals, changes.begin(), std::minus<>());
  if (mean_square(changes) <= most_change * fit.error) return fit;
  return std::nullopt;
}

}  // namespace fusefit
