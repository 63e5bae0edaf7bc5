#include "cuda/mlp_persistent.hpp"

#include <algorithm>
#include <utility>

#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {
namespace {

using Tuning = PersistentTuning;

bool has_plain_layers(const MlpShape& shape, bool backward) {
  for (int l = 0; l < shape.layers; ++l) {
    // The backward pass finds a slope from the activation's value, which does not tell a sine's.
    if (shape.skip[l] > 0 || (backward && shape.activation[l] == Activation::sine)) return false;
  }
  return shape.layers > 1 && shape.outputs() <= Tuning::outputs &&
         shape.activation[shape.layers - 1] == Activation::identity;
}

/// A way to cut a block's work, and the fewest warps with rows at which it is worth taking.
struct Cut {
  int panel, warp_rows, least_warps;
};

void number_panels(PersistentPlan& plan, bool backward) {
  const int hidden = plan.hidden();
  for (int l = 0; l <= hidden; ++l)
    plan.first_panel[l + 1] = plan.first_panel[l] + ceil_div(plan.shape.width[l], plan.panel);
  for (int l = 0; l < hidden; ++l)
    plan.first_square[l + 1] = plan.first_square[l] + plan.panels(l) * plan.panels(l + 1);

  plan.buffers = plan.panels(0);
  if (!backward) return;
  // The gradient of layer l reads the levels up to l + 1.
  const auto needed_at = [&](int l) { return plan.first_panel[l + 2] + plan.panels(0); };
  plan.buffers = std::max(plan.first_panel[hidden + 1], needed_at(0));
  for (plan.fetch_layer = hidden - 1; needed_at(plan.fetch_layer) > plan.buffers;) --plan.fetch_layer;
}

PersistentPlan::Places lay_out(const PersistentPlan& plan, bool backward) {
  constexpr int operand = 2, real = sizeof(float), tile_alignment = 1024;
  const int hidden = plan.hidden(), panel = plan.panel;
  const int selectors = plan.wgmma && backward ? Tuning::team_squares(panel, plan.warp_rows) + 1 : 0;
  PersistentPlan::Places at{.end = plan.squares() * panel * panel * operand};
  const auto take = [&](int bytes) { return std::exchange(at.end, at.end + bytes); };
  at.last_weights = take(plan.panels(hidden) * panel * Tuning::outputs * operand);
  at.selectors = take(selectors * 8 * 16 * operand);
  at.biases = take(((plan.first_panel[hidden + 1] - plan.panels(0)) * panel + Tuning::outputs) * real);
  at.offers = take(2 * Tuning::training_warps * real);
  at.loss = take(sizeof(double));
  at.end = round_up(at.end, tile_alignment);
  at.last_deltas = take(backward ? plan.tile_rows() * Tuning::outputs * operand : 0);
  at.buffers = take(plan.buffers * plan.tile_rows() * panel * operand);
  return at;
}

int blocks_for(const PersistentPlan& plan, const MlpWork& work, Index processors) {
  const Index tiles = ceil_div<Index>(work.batch, plan.tile_rows());
  // In tiles' times, of which loading the weights and sending the sums take about one.
  const auto quicker = [&](Index few, Index many) {
    const auto time = [&](Index blocks) {
      return ceil_div(work.members * blocks, processors) * (ceil_div(tiles, blocks) + 1);
    };
    return static_cast<int>(time(few) <= time(many) ? few : many);
  };
  // Only a single block makes the same sums as a block for each tile.
  if (work.backward) return tiles > processors ? static_cast<int>(processors) : quicker(1, tiles);
  const Index turns = ceil_div<Index>(work.batch, (plan.wgmma ? Tuning::team_warps : 1) * plan.warp_rows);
  const auto filling = [&](Index waves) {
    return std::clamp<Index>(waves * processors / work.members, 1, turns);
  };
  return quicker(filling(1), filling(FusedTuning::waves));
}

/// Whether the other kernels give more than these: f16 overflows sooner here, and the slope of a tanh or a
/// sigmoid comes from its rounded value.
bool loses_accuracy(const MlpWork& work) {
  for (int l = 0; work.backward && l + 1 < work.shape.layers; ++l) {
    if (keeps_slopes(work.shape, l, work.operands)) return true;
  }
  return work.operands != Element::bf16;
}

std::optional<PersistentPlan> plan_for(const Gpu& gpu, const MlpWork& work, Cut cut, bool wgmma) {
  PersistentPlan plan{work.shape, work.operands, wgmma, cut.panel, cut.warp_rows};
  number_panels(plan, work.backward);
  if (work.backward && plan.squares() > 2 * Tuning::team_squares(cut.panel, cut.warp_rows)) return {};

  plan.warps = work.backward ? Tuning::training_warps : Tuning::inference_warps(cut.panel);
  for (; plan.warps >= cut.least_warps; plan.warps -= wgmma ? Tuning::team_warps : 1) {
    plan.at = lay_out(plan, work.backward);
    plan.blocks = blocks_for(plan, work, gpu.multiprocessors);
    if (std::cmp_less_equal(plan.at.end, gpu.shared_bytes)) return plan;
  }
  return {};
}

}  // namespace

std::optional<PersistentPlan> plan_persistent(const CudaBackend& backend, const MlpWork& work) {
  const std::string& variant = backend.variant();
  const MlpShape& shape = work.shape;
  const bool chosen = variant.empty() ? work.batch > Tuning::least_rows && !loses_accuracy(work)
                                      : variant == "persistent" || variant == "wgmma";
  if (!chosen || element_bytes(work.operands) != 2 || work.sparse || work.directions ||
      work.input_gradients || work.batch == 0 || work.members == 0 ||
      !has_plain_layers(shape, work.backward)) {
    return {};
  }
  const int widest = *std::max_element(shape.width + 1, shape.width + shape.layers);
  if (shape.inputs() > Tuning::most_inputs || widest > Tuning::most_width ||
      work.batch > Tuning::most_rows_a_block * backend.gpu().multiprocessors) {
    return {};
  }

  // With rows for fewer than three warps, half the tensor cores would idle.
  constexpr Cut for_training[] = {{32, 32, 6}, {64, 32, 6}, {64, 16, 3}};
  constexpr Cut for_inference[] = {{32, 32, 3}, {64, 32, 3}, {128, 32, 3}};
  for (const Cut& cut : work.backward ? for_training : for_inference) {
    // Inference keeps a hidden level in registers, as one panel.
    if (widest > cut.panel && (!work.backward || cut.panel < 64)) continue;
    if (variant == "wgmma" && cut.panel < 64) continue;
    if (auto plan = plan_for(backend.gpu(), work, cut, variant == "wgmma" && cut.panel == 64)) return plan;
  }
  return {};
}

}  // namespace fusefit::kernels::cuda
