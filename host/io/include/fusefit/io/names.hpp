// The words for the API's enumerations, in the order of their values. Model files hold them, so they never
// change.
#pragma once

#include <array>
#include <string_view>

#include "fusefit/model.hpp"
#include "fusefit/ridge.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

inline constexpr std::array<std::string_view, 4> model_names = {"nntt", "mlp", "elm", "rbf"};
inline constexpr std::array<std::string_view, 8> feature_kind_names = {
    "relu", "tanh", "sigmoid", "sine", "fourier", "polynomial", "gaussian", "linear"};
inline constexpr std::array<std::string_view, 4> route_names = {"auto", "iterative", "gram", "qr"};
inline constexpr std::array<std::string_view, 3> criterion_names = {"given", "gcv", "leave_one_out"};
inline constexpr std::array<std::string_view, 2> task_names = {"regression", "classification"};
inline constexpr std::array<std::string_view, 3> preparation_names = {"standardise", "scale", "log_unit"};
inline constexpr std::array<std::string_view, 6> activation_names = {"identity", "relu",    "leaky_relu",
                                                                     "tanh",     "sigmoid", "sine"};
inline constexpr std::array<std::string_view, 3> loss_names = {"mse", "huber", "cross_entropy"};
inline constexpr std::array<std::string_view, 2> method_names = {"adamw", "sgd"};
inline constexpr std::array<std::string_view, 3> schedule_names = {"cosine", "linear", "exponential"};
inline constexpr std::array<std::string_view, 3> standing_names = {"certified", "assumed", "estimated"};
inline constexpr std::array<std::string_view, 5> precision_names = {"auto", "f64", "f32", "bf16", "f16"};

constexpr std::string_view name(ModelKind kind) { return model_names.at(static_cast<std::size_t>(kind)); }
constexpr std::string_view name(Activation activation) {
  return activation_names.at(static_cast<std::size_t>(activation));
}
constexpr std::string_view name(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision));
}
constexpr std::string_view name(FeatureKind kind) {
  return feature_kind_names.at(static_cast<std::size_t>(kind));
}
constexpr std::string_view name(Route route) { return route_names.at(static_cast<std::size_t>(route)); }
constexpr std::string_view name(Criterion criterion) {
  return criterion_names.at(static_cast<std::size_t>(criterion));
}
constexpr std::string_view name(Standing standing) {
  return standing_names.at(static_cast<std::size_t>(standing));
}
constexpr std::string_view name(Task task) { return task_names.at(static_cast<std::size_t>(task)); }
constexpr std::string_view name(Preparation::Kind kind) {
  return preparation_names.at(static_cast<std::size_t>(kind));
}

}  // namespace fusefit::io
#pragma GCC visibility pop
