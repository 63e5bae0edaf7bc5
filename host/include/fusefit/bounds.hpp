#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/model.hpp"
#include "fusefit/network.hpp"

// Lipschitz constants of networks and models, in the Euclidean norm on both sides. The work is done in f64 on
// the host's threads, whatever the device. All calls block.
#pragma GCC visibility push(default)
namespace fusefit {

struct BracketOptions {
  /// Rows, on the host, from which the search for the lower bound starts; it also draws points of its own.
  std::optional<Table> points;
  /// Optimiser steps on the upper bound's multipliers. Unset: 50, or fewer where layers are wide. 0 gives
  /// ECLipsE-Fast.
  std::optional<int> steps;
  std::uint64_t seed = 0;
};

/// The function's derivative at `point` along the unit vector `direction` has the lower bound as its length.
struct Witness {
  std::vector<double> point;
  std::vector<double> direction;
};

/// lower <= the Lipschitz constant <= upper.
struct LipschitzBracket {
  double lower = 0;
  double upper = 0;     ///< certified: it allows for the rounding of its own arithmetic
  double baseline = 0;  ///< the upper bound before its multipliers were optimised; never below `upper`
  Witness witness;
  /// The bounds and the witness are for a model's prepared rows, since its preparation is not linear.
  bool prepared_inputs = false;
  /// They hold only within each column's range over the given points, or else over the rows of the model's
  /// report. Polynomial features need one of the two, and have an infinite upper bound without.
  bool within_ranges = false;
};

LipschitzBracket lipschitz(Context& context, const Mlp& network, const BracketOptions& options = {});

/// Networks of any shapes, side by side on the threads.
std::vector<LipschitzBracket> lipschitz(Context& context, std::span<const Mlp> networks,
                                        const BracketOptions& options = {});

/// From raw rows to values in the target's units, or to class scores, whose softmax has at most half their
/// constant.
LipschitzBracket lipschitz(Context& context, const Model& model, const BracketOptions& options = {});

}  // namespace fusefit
#pragma GCC visibility pop
