// Which kernels take a network through a batch, and where they keep things in the scratch.
#pragma once

#include <bitset>

#include "cuda/mlp_fused.hpp"
#include "cuda/mlp_persistent.hpp"

namespace fusefit::kernels::cuda {

/// The first `head` layers run one by one, a chunk of rows at a time, and the rest, the tail, run fused. A
/// plan for fewer rows or members never needs more scratch. The number of members changes no sum's order.
struct MlpPlan {
  /// What makes the products of a first layer in the head. The others' are cuBLAS's, or tiled.
  enum class First { library, wide, sparse };

  MlpPlan(const CudaBackend& backend, const MlpWork& work, bool training);

  bool has_tail() const { return tail.last > 0; }
  bool uses_library() const { return uses_library_; }
  /// The blocks that take `rows` of one member through the tail or, without one, through the loss.
  int last_blocks(Index rows) const;
  /// The layers of the head that make their own activations and deltas. The tail makes those of the one
  /// before it.
  int finished_layers() const { return has_tail() ? std::max(head - 1, 0) : head; }

  bool rowwise = false;  ///< if so, nothing else is set but members_a_launch
  /// If set, these kernels do all the work, and the rest only sizes the scratch for smaller batches.
  std::optional<PersistentPlan> persistent;
  int head = 0;
  First first = First::library;
  /// The layers of the head whose outputs, and whose deltas, come from a TiledLayer and not from cuBLAS.
  std::bitset<MlpShape::max_layers> tiled_outputs, tiled_deltas;
  Index chunk_rows = 0;
  FusedNetwork tail{};
  /// Whether one block a member takes the tail through whole batches, and applies the optimiser itself.
  bool tail_takes_steps = false;
  int members_a_launch = 1;
  /// The parts in which gradients are summed. The first layer has none where its kernel sends the total
  /// itself.
  int first_parts = 1;
  int bias_parts[MlpShape::max_layers] = {};

  /// Offsets into the scratch, in bytes. Rows of activations alternate with their tangents, if there are any.
  struct Places {
    Index steps, loss_parts, tail_parts;
    Index slices, inputs, weights;  ///< the last two as cuBLAS is given them
    Index sums;                     ///< a product's result, on the way out or back
    Index deltas[2], carry;         ///< deltas of the even and the odd layers
    Index outputs[MlpShape::max_layers], slopes[MlpShape::max_layers];
    Index weight_parts[MlpShape::max_layers], bias_parts[MlpShape::max_layers];
    Index end;
  } at{};

 private:
  void choose_head(const MlpWork& work, bool layered);
  void choose_chunk(const MlpWork& work);
  void choose_tiles(const MlpWork& work);
  void choose_tiled_layers(const MlpWork& work);
  void choose_blocks(const MlpWork& work, bool training, const std::string& variant);
  void place_head(const MlpWork& work);
  void place_ends(const MlpWork& work);
  Index take(Index count, Index element_bytes);

  Gpu gpu_;
  int most_blocks_ = 0;  ///< of the tail, for one member
  bool uses_library_ = false;
};

}  // namespace fusefit::kernels::cuda
