// Narrow networks on many rows of 16-bit operands: one block a multiprocessor keeps the whole network on
// chip. These functions only enqueue.
#pragma once

#include <optional>

#include "cuda/mlp_kernels.hpp"

namespace fusefit::kernels::cuda {

/// Reasoned from the register and shared-memory budgets in docs/persistent-kernels.md; not timed on a card.
struct PersistentTuning {
  static constexpr int outputs = 16;  ///< the last layer is padded to this, and all others to one width
  static constexpr int team_warps = 4, training_warps = 2 * team_warps;
  static constexpr Index least_rows_a_block = 128;  ///< below, the fused kernels give a row more warps
  /// Tensor cores cut a sum by up to 2^-23 of itself for each 16 rows, so by 2^-12 over these.
  static constexpr Index most_rows_a_block = 1 << 15;

  /// A warp reads all the weights for each of its turns, so it takes as many rows as its registers hold.
  static constexpr int warp_rows(int width, bool backward) { return backward && width > 64 ? 16 : 32; }
  static constexpr int inference_warps(int width) { return width > 64 ? 8 : 16; }
  /// The hidden layers whose gradients fit a team's registers.
  static constexpr int team_layers(int width) { return width > 64 ? 1 : width > 32 ? 3 : 4; }
};

struct PersistentPlan {
  MlpShape shape;
  Element operands;
  bool wgmma;
  int width;            ///< 32, 64 or 128
  int blocks;           ///< never fewer for a larger batch
  int warps;            ///< of a block, that take rows
  Index rows_a_launch;  ///< of a backward pass

  /// Offsets in shared memory. The hidden layers' weights come first.
  struct Places {
    int last_weights, selectors, biases, losses, exponent, last_deltas, buffers, end;
  } at;
  int buffers;  ///< each holds a layer's inputs for all the block's rows
};

/// Empty unless these kernels can do the work of one member, and either the batch is large or the variant is
/// "persistent" or "wgmma".
std::optional<PersistentPlan> plan_persistent(const CudaBackend& backend, const MlpWork& work);

void mlp_persistent_forward(CudaBackend& backend, const PersistentPlan& plan, const float* parameters,
                            Matrix<const Any> inputs, Matrix<Any> outputs);

/// Block b writes its sums at parts + b * shape.size(), in the layout of the parameters, and at
/// loss_parts[b]; null `parts` skip the backward pass. The places of padding and of absent biases mean
/// nothing. Returns what the totals are to be multiplied by.
double mlp_persistent_gradient(CudaBackend& backend, const PersistentPlan& plan, const float* parameters,
                               Matrix<const Any> inputs, const Goal& goal, float* parts, double* loss_parts);

}  // namespace fusefit::kernels::cuda
