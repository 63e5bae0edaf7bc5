// Narrow networks on many rows of 16-bit operands: a block keeps the whole network on chip. These functions
// only enqueue.
//
// A level is a layer's inputs. On chip it is padded with zeros to whole panels of 32, 64 or 128 columns, so
// the weights of a hidden layer are squares: one for each panel of its level and each panel of the next.
#pragma once

#include <optional>

#include "cuda/mlp_kernels.hpp"

namespace fusefit::kernels::cuda {

struct PersistentTuning {
  static constexpr int most_inputs = 256, most_width = 128;
  static constexpr int outputs = 16;  ///< the last layer is padded to this
  static constexpr int team_warps = 4, training_warps = 2 * team_warps;
  static constexpr Index least_rows = 256;  ///< up to here, `resident` takes many steps in a launch
  static constexpr Index most_rows_a_block = 1 << 30;

  static constexpr int inference_warps(int panel) { return panel > 64 ? 8 : 16; }
  /// The squares whose gradients fit a team's registers, beside a panel of each warp's rows.
  static constexpr int team_squares(int panel, int warp_rows) { return panel * warp_rows > 1024 ? 3 : 4; }
};

struct PersistentPlan {
  MlpShape shape;
  Element operands;
  bool wgmma;
  int panel;
  int warp_rows;  ///< a warp reads all the weights for each turn, so it takes 32 rows if it can, or else 16
  int warps;      ///< of a block, that take rows
  int blocks;     ///< for each member

  /// Of each level, and of each hidden layer; one more entry ends them.
  int first_panel[MlpShape::max_layers + 1], first_square[MlpShape::max_layers];
  int buffers;      ///< each holds a panel for all the block's rows
  int fetch_layer;  ///< on the way back, the first layer that leaves the next tile's inputs their buffers

  /// Offsets in shared memory. The squares come first.
  struct Places {
    int last_weights, selectors, biases, offers, loss, last_deltas, buffers, end;
  } at;

  FUSEFIT_PORTABLE int hidden() const { return shape.layers - 1; }
  FUSEFIT_PORTABLE int panels(int level) const { return first_panel[level + 1] - first_panel[level]; }
  FUSEFIT_PORTABLE int squares() const { return first_square[hidden()]; }
  FUSEFIT_PORTABLE int tile_rows() const { return warps * warp_rows; }
};

/// Empty unless these kernels can do the work, and either the batch is large or the variant is "persistent"
/// or "wgmma". The number of members decides only the blocks.
std::optional<PersistentPlan> plan_persistent(const CudaBackend& backend, const MlpWork& work);

/// Each member's outputs follow the last's.
void mlp_persistent_forward(CudaBackend& backend, const PersistentPlan& plan, const MlpBatch& batch,
                            Matrix<Any> outputs);

/// Block b, counted through all members, writes its sums at parts + b * shape.size(), in the layout of the
/// parameters, and at loss_parts[b]; null `parts` skip the backward pass. The places of padding and of absent
/// biases mean nothing. Returns what the totals are to be multiplied by.
double mlp_persistent_gradient(CudaBackend& backend, const PersistentPlan& plan, const MlpBatch& batch,
                               const Goal& goal, float* parts, double* loss_parts);

}  // namespace fusefit::kernels::cuda
