// The models elm and rbf: fixed features of the prepared rows, and a read-out from a ridge solve.
#pragma once

#include "data/training_rows.hpp"
#include "nntt/selection.hpp"

namespace fusefit {

inline constexpr Index usual_feature_count = 1024;

/// Their width is that of the function which chose the preparation.
inline bool has_gaussian_features(const FitOptions& options) { return options.model == ModelKind::rbf; }

/// Refuses options that the model has no use for, and more features than the device has room for.
void check_feature_options(const Backend& backend, const FitOptions& options);

struct FeatureFit {
  Mlp network;
  std::optional<Features> features;  ///< as Model holds them
  RidgeReport report;
  std::vector<double> residuals;  ///< for classes: of the sample, widened to the size of those on new rows
};

/// `sample` lists training rows in a random order, and rows.units holds their targets.
FeatureFit fit_features(Context& context, const TrainingRows& rows, std::span<const Index> sample,
                        const Selection& selection, const FitOptions& options, std::uint64_t seed);

}  // namespace fusefit
