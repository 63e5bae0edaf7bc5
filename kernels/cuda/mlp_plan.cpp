#include "cuda/mlp_plan.hpp"

#include <algorithm>
#include <utility>

#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {
namespace {

constexpr int line_multiple = 16;

Index lines_of(const MlpWork& work, Index rows) { return work.directions ? 2 * rows : rows; }

Index widest_stride(const MlpShape& shape, int layers) {
  int widest = 0;
  for (int l = 0; l < layers; ++l) widest = std::max(widest, shape.stride(l));
  return widest;
}

/// Whether a residual block holds layer l.
bool in_block(const MlpShape& shape, int l) {
  for (int last = l; last < shape.layers; ++last) {
    if (shape.skip[last] > last - l) return true;
  }
  return false;
}

bool goes_rowwise(const MlpWork& work, const std::string& variant) {
  const MlpShape& shape = work.shape;
  if (work.backward || work.directions || !rowwise_fits(shape)) return false;
  if (!variant.empty()) return variant == "rowwise" && work.batch <= RowwiseTuning::most_forced_rows;
  const Index read = shape.size() - (work.sparse ? shape.bias_offset(0) : 0);
  return work.batch <= RowwiseTuning::most_rows && read <= RowwiseTuning::weights_a_layer * shape.layers;
}

}  // namespace

MlpPlan::MlpPlan(const CudaBackend& backend, const MlpWork& work, bool training)
    : rowwise(goes_rowwise(work, backend.variant())), gpu_(backend.gpu()) {
  if (rowwise) {
    members_a_launch = at_most(RowwiseTuning::most_members, work.members);
    return;
  }
  choose_head(work, backend.variant() == "layered");
  choose_chunk(work);
  if (head < work.shape.layers) choose_tiles(work);
  if (backend.variant() != "layered") choose_tiled_layers(work);
  choose_blocks(work, training, backend.variant());
  persistent = plan_persistent(backend, work);
  if (persistent) {
    members_a_launch = at_most(FusedTuning::waves * gpu_.multiprocessors / persistent->blocks, work.members);
    tail_takes_steps = false;
  }
  if (head > 0) place_head(work);
  if (work.backward) place_ends(work);
}

int MlpPlan::last_blocks(Index rows) const {
  if (has_tail()) return at_most(most_blocks_, ceil_div<Index>(rows, tail.tile_rows()));
  return at_most(gpu_.multiprocessors * LayerTuning::loss_residents,
                 ceil_div<Index>(rows * LayerTuning::loss_team, StreamTuning::threads));
}

void MlpPlan::choose_head(const MlpWork& work, bool layered) {
  const MlpShape& shape = work.shape;
  const auto fuses = [&] {
    return (head == 0 || !in_block(shape, head - 1)) &&
           fuse_layers(work, head, FusedTuning::least_lines).shared_bytes <= gpu_.shared_bytes;
  };
  head = layered || work.operands == Element::f64 ? shape.layers : work.sparse ? 1 : 0;
  while (head < shape.layers && !fuses()) ++head;

  const bool wide = !layered && work.operands == Element::f32 && shape.stride(0) <= LayerTuning::wide_outputs;
  first = work.sparse ? First::sparse : wide ? First::wide : First::library;
  uses_library_ = head > 1 || (head == 1 && (first == First::library || work.input_gradients));
}

void MlpPlan::choose_chunk(const MlpWork& work) {
  const MlpShape& shape = work.shape;
  chunk_rows = std::max<Index>(work.batch, 1);
  if (head == 0) return;
  Index elements = 3 * widest_stride(shape, head);
  if (first == First::library || work.directions) elements += padded(shape.inputs());
  for (int l = 0; work.backward && l < head; ++l) {
    elements += shape.stride(l) * (keeps_slopes(shape, l, work.operands) ? 2 : 1);
  }
  const Index row_bytes = lines_of(work, elements) * element_bytes(real_for(work.operands));
  Index rows = std::clamp<Index>(LayerTuning::chunk_bytes / row_bytes, 1,
                                 gpu_.multiprocessors * LayerTuning::chunk_rows_a_multiprocessor);
  if (rows > LayerTile::rows) rows -= rows % LayerTile::rows;
  chunk_rows = std::min(chunk_rows, rows);
}

void MlpPlan::choose_tiles(const MlpWork& work) {
  const Index all = round_up<Index>(lines_of(work, chunk_rows), line_multiple);
  // Rows go forward on their own, so there the members may have a say.
  const Index together = work.backward || head > 0 ? 1 : work.members;
  Index lines = round_up<Index>(ceil_div<Index>(all * together, gpu_.multiprocessors), line_multiple);
  if (work.backward) {
    lines =
        std::max<Index>(lines, FusedTuning::usual_column_bytes / element_bytes(stored_for(work.operands)));
  }
  for (lines = std::min({lines, all, Index{FusedTuning::most_lines}});; lines -= line_multiple) {
    tail = fuse_layers(work, head, static_cast<int>(lines));
    if (tail.shared_bytes <= gpu_.shared_bytes) return;
  }
}

void MlpPlan::choose_tiled_layers(const MlpWork& work) {
  using enum Activation;
  const MlpShape& shape = work.shape;
  if (work.operands != Element::bf16 || work.directions) return;
  for (int l = 0; l + 1 < head; ++l) {
    const Activation activation = shape.activation[l];
    if (shape.skip[l] > 0 || (activation != identity && activation != relu && activation != leaky_relu))
      continue;
    tiled_outputs[l] = (l > 0 || first == First::library) && shape.width[l] <= LayerTuning::most_tiled_depth;
    tiled_deltas[l] =
        work.backward && !starts_block(shape, l + 1) && shape.width[l + 2] <= LayerTuning::most_tiled_depth;
  }
}

void MlpPlan::choose_blocks(const MlpWork& work, bool training, const std::string& variant) {
  const int processors = gpu_.multiprocessors;
  const bool one_chunk = work.batch <= chunk_rows;
  const Index members = head == 0 ? work.members : 1;
  if (has_tail()) {
    const Index tiles = ceil_div<Index>(chunk_rows, tail.tile_rows());
    // Where one member's tiles would get a block each, a single block makes the same sums.
    const bool fills = tiles <= processors && 2 * members >= processors && head == 0;
    tail_takes_steps =
        training && one_chunk && variant != "fused" && (tiles == 1 || fills || variant == "resident");
    most_blocks_ = tail_takes_steps ? 1
                   : work.backward  ? processors
                                    : std::max<Index>(1, processors / members);
    members_a_launch = at_most(FusedTuning::waves * processors / last_blocks(chunk_rows), members);
    if (tail_takes_steps || (work.backward && tiles > processors)) {
      keep_on_chip(tail, gpu_.shared_bytes, tail_takes_steps && head == 0);
    }
  }
  if (!work.backward || head == 0) return;

  const MlpShape& shape = work.shape;
  for (int l = 0; l < finished_layers(); ++l)
    bias_parts[l] =
        (tiled_deltas[l] ? tiled_bias_parts : bias_gradient_parts)(gpu_, chunk_rows, shape.width[l + 1]);
  if (first == First::library) return;
  first_parts = (first == First::wide ? wide_gradient_parts : sparse_gradient_parts)(
      gpu_, lines_of(work, chunk_rows), shape.inputs(), shape.width[1]);
  if (one_chunk && first_parts == 1) first_parts = 0;
}

Index MlpPlan::take(Index count, Index element_bytes) {
  return std::exchange(at.end, at.end + round_up<Index>(count * element_bytes, 256));
}

void MlpPlan::place_head(const MlpWork& work) {
  const MlpShape& shape = work.shape;
  const Index real = element_bytes(real_for(work.operands)),
              stored = element_bytes(stored_for(work.operands));
  const Index lines = lines_of(work, chunk_rows), widest = lines * widest_stride(shape, head);

  if (first == First::wide) at.slices = take(wide_slices_size(gpu_, shape.inputs()), real);
  if (first == First::library || work.directions) at.inputs = take(lines * padded(shape.inputs()), stored);
  if (stored != real && uses_library_) at.weights = take(shape.offset[head], stored);
  at.sums = take(widest, real);
  if (!work.backward) {
    // cuBLAS has used up a layer's inputs before its outputs are written, unless they start a residual block.
    const bool blocks = std::any_of(shape.skip, shape.skip + head, [](int skip) { return skip > 0; });
    const Index even = take(finished_layers() > 0 ? widest : 0, stored),
                odd = tiled_outputs.any() ? take(widest, stored) : even,
                held = take(blocks ? widest : 0, stored);
    for (int l = 0; l < finished_layers(); ++l)
      at.outputs[l] = blocks && starts_block(shape, l + 1) ? held : l % 2 == 0 ? even : odd;
    return;
  }

  at.deltas[0] = take(widest, stored);
  at.deltas[1] = tiled_deltas.any() ? take(widest, stored) : at.deltas[0];
  Index widest_block = 0;
  for (int l = 0; l < head; ++l) {
    at.weight_parts[l] = take((l == 0 ? first_parts : 1) * (shape.bias_offset(l) - shape.offset[l]), real);
    if (l >= finished_layers()) continue;
    at.bias_parts[l] = take(Index{bias_parts[l]} * shape.stride(l), real);
    at.outputs[l] = take(lines * shape.stride(l), l + 1 == shape.layers ? real : stored);
    if (keeps_slopes(shape, l, work.operands)) at.slopes[l] = take(lines * shape.stride(l), stored);
    if (shape.skip[l] > 0) widest_block = std::max<Index>(widest_block, shape.stride(l));
  }
  at.carry = take(lines * widest_block, real);
}

void MlpPlan::place_ends(const MlpWork& work) {
  // Room for the most blocks and members that any launch on fewer rows could be given.
  const Index processors = gpu_.multiprocessors, most = FusedTuning::waves * processors;
  const Index members = head == 0 || persistent ? std::min(work.members, most) : 1;
  const Index tiles = ceil_div<Index>(lines_of(work, persistent ? work.batch : chunk_rows), line_multiple);
  const Index part = persistent ? work.shape.size() : tail.size;
  at.tail_parts = take(std::min(most, members * std::min(tiles, processors)) * part, sizeof(float));
  at.loss_parts = take(std::max(most, processors * LayerTuning::loss_residents), sizeof(double));
  at.steps = take(members * FusedTuning::steps_a_launch, sizeof(Step));
}

}  // namespace fusefit::kernels::cuda
