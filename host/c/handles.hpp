// What the C API's handles hold, and the constants that several of its parts read.
#pragma once

#include <memory>

#include "arguments.hpp"
#include "fusefit/distributed.hpp"
#include "fusefit/io/model_file.hpp"
#include "fusefit/predictor.hpp"

namespace fusefit::c {

/// Languages with finalisers destroy handles in any order, so each that lives on a context shares it.
using SharedContext = std::shared_ptr<Context>;

inline constexpr auto precision_of = choice<Precision::f16, FUSEFIT_PRECISION_F16>;
inline constexpr auto activation_of = choice<Activation::sine, FUSEFIT_SINE>;
inline constexpr auto loss_of = choice<Loss::upstream, FUSEFIT_LOSS_UPSTREAM>;
inline constexpr auto method_of = choice<Method::sgd, FUSEFIT_SGD>;
inline constexpr auto feature_kind_of = choice<FeatureKind::gaussian, FUSEFIT_FEATURES_GAUSSIAN>;
inline constexpr auto route_of = choice<Route::qr, FUSEFIT_ROUTE_QR>;
inline constexpr auto skip_of = choice<Skip::identical, FUSEFIT_SKIP_IDENTICAL>;
inline constexpr auto task_of = choice<Task::classification, FUSEFIT_CLASSIFICATION>;

inline std::optional<Schedule::Kind> schedule_of(std::int32_t constant) {
  if (constant == FUSEFIT_SCHEDULE_CONSTANT) return std::nullopt;
  return choice<Schedule::Kind::exponential, FUSEFIT_SCHEDULE_EXPONENTIAL>("schedule", constant);
}

inline void hand_out(const ExtremePair& found, fusefit_pair* pair) {
  at("pair", pair) = {found.value, found.first, found.second};
}

Objective objective_of(const fusefit_objective* objective);
RidgeOptions ridge_options_of(const fusefit_ridge_options* options);

}  // namespace fusefit::c

struct fusefit_context {
  fusefit::c::SharedContext shared;
  std::string kernels_used = {};
};

struct fusefit_network {
  fusefit::c::SharedContext context;
  fusefit::DeviceMlp resident;
};

struct fusefit_features {
  std::shared_ptr<const fusefit::Features> shared;
};

struct fusefit_readout {
  fusefit_features features;
  fusefit::RidgeSolution solution;
};

struct fusefit_communicator {
  std::shared_ptr<fusefit::distributed::Communicator> shared;
};

struct fusefit_accumulator {
  fusefit::c::SharedContext context;
  fusefit_communicator communicator;
  fusefit_features features;
  std::variant<fusefit::RidgeAccumulator, fusefit::distributed::RidgeAccumulator> sums;
};

struct fusefit_model {
  fusefit::io::SavedModel saved;
};

struct fusefit_predictor {
  fusefit::c::SharedContext context;
  fusefit::Predictor resident;
};

namespace fusefit::c {

inline const SharedContext& shared(const fusefit_context* context) { return at("context", context).shared; }
inline Context& of(const fusefit_context* context) { return *shared(context); }
inline const Features& of(const fusefit_features* features) { return *at("features", features).shared; }
inline const Model& of(const fusefit_model* model) { return at("model", model).saved.model; }

}  // namespace fusefit::c
