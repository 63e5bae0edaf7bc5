// Values as bytes, to send to other ranks or to compare with theirs. Ranks share one byte order.
#pragma once

#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

#include "fusefit/ridge.hpp"
#include "fusefit/training.hpp"

namespace fusefit::distributed {

using Message = std::vector<std::byte>;

// The bindings stop the build when one of these types gains a member.
#define FUSEFIT_MEMBERS(Type, ...)             \
  template <class T>                           \
  requires std::is_same_v<const T, const Type> \
  auto members_of(T& value) {                  \
    auto& [__VA_ARGS__] = value;               \
    return std::tie(__VA_ARGS__);              \
  }

FUSEFIT_MEMBERS(Features, kind, inputs, count, weights, biases, gamma, degree)
FUSEFIT_MEMBERS(Readout, outputs, weights, intercepts, element)
FUSEFIT_MEMBERS(RidgeOptions, ridge, criterion, route, intercept, tolerance)
FUSEFIT_MEMBERS(RidgeState, route, rows, shift, matrix)
FUSEFIT_MEMBERS(PathPoint, ridge, score)
FUSEFIT_MEMBERS(RidgeReport, route, operands, ridge, rank, dead_features, residual, passes,
                limited_by_rounding, criterion, path)
FUSEFIT_MEMBERS(RidgeSolution, readout, report)
FUSEFIT_MEMBERS(Layer, inputs, outputs, weight, bias, activation, skip)
FUSEFIT_MEMBERS(Mlp, layers, leak)
FUSEFIT_MEMBERS(Schedule, steps, kind, warmup_steps, final_share)
FUSEFIT_MEMBERS(Optimiser, rate, decay, beta1, beta2, epsilon, schedule, method)
FUSEFIT_MEMBERS(TrainingState, network, optimiser, step, means, squares, diverged_at)
FUSEFIT_MEMBERS(ValidationRecord, losses, best_epoch, best)
FUSEFIT_MEMBERS(Checkpoint, state, seed, rows, status, losses, rows_done, loss_sum, validation)

#undef FUSEFIT_MEMBERS

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

/// Calls visit(address, bytes) on each run of numbers in a value, and so never on padding. If the value is
/// not const, `visit` is to fill them.
template <class T, class Visit>
void walk(T& value, Visit& visit) {
  if constexpr (Scalar<T>) {
    visit(&value, sizeof value);
  } else if constexpr (requires { value.has_value(); }) {
    static_assert(std::is_const_v<T>);
    if (value) walk(*value, visit);
  } else if constexpr (requires { std::data(value); }) {
    std::size_t size = std::size(value);
    visit(&size, sizeof size);
    if constexpr (!std::is_const_v<T>) value.resize(size);
    if constexpr (Scalar<std::ranges::range_value_t<T>>) {
      if (size > 0) visit(std::data(value), size * sizeof *std::data(value));
    } else {
      for (auto& item : value) walk(item, visit);
    }
  } else {
    std::apply([&](auto&... members) { (walk(members, visit), ...); }, members_of(value));
  }
}

template <class T>
Message pack(const T& value) {
  std::size_t size = 0;
  const auto measure = [&](const void*, std::size_t bytes) { size += bytes; };
  walk(value, measure);
  Message message(size);
  auto write = [next = message.data()](const void* address, std::size_t bytes) mutable {
    std::memcpy(std::exchange(next, next + bytes), address, bytes);
  };
  walk(value, write);
  return message;
}

/// Frees the message.
template <class T>
T unpack(Message&& message) {
  T value;
  auto read = [bytes = std::move(message), at = std::size_t{0}](void* address, std::size_t count) mutable {
    std::memcpy(address, &bytes[std::exchange(at, at + count)], count);
  };
  walk(value, read);
  return value;
}

template <class... T>
std::size_t fingerprint(const T&... values) {
  std::size_t hash = 0;
  const auto mix = [&](const void* address, std::size_t bytes) {
    hash = hash * 0x100000001B3 + std::hash<std::string_view>()({static_cast<const char*>(address), bytes});
  };
  (walk(values, mix), ...);
  return hash;
}

}  // namespace fusefit::distributed
