// The parts of a Problem that work in fixed point.
#include "fixed_point.hpp"
#include "ridge/problem.hpp"

namespace fusefit::ridge {

bool Problem::may_round_features() const {
  constexpr Index many_inputs = 192;
  return features_.inputs >= many_inputs && source_.rows > features_.count &&
         activation_of(features_.kind) != Activation::identity;
}

void Problem::set_fixed_point(bool on) {
  constexpr Index trial_rows = 96;
  constexpr double most_noise = 1e-3;  // far inputs, or ones of very different units, give more
  fixed_point_ = on;
  rounds_features_ = false;
  feature_noise_.clear();
  if (!on || !may_round_features()) return;
  all_rows_.reset();
  kernels::Design trial = place(0, std::min(trial_rows, source_.rows));
  if (trial.points.sparse()) return;
  trial.row_weights = {};
  const DeviceMatrix room(backend_, trial.points.count, features_.count, Element::f32);
  noise_sums_ = {backend_, features_.count};
  noise_sums_.zero();
  with_rounded_features(trial, room.view());
  const Block values = download(backend_, room.view());
  rounds_features_ =
      total(noise_sums_.download()) < most_noise * most_noise * dot(values.values, values.values);
}

kernels::Design Problem::with_rounded_features(kernels::Design design, Matrix<Any> room) {
  const kernels::Rows points = kernels::as<float>(design.points);
  kernels::fixed_point_features(backend_,
                                {design.map,
                                 {points.values, points.count, points.columns, points.stride},
                                 design.row_weights,
                                 kernels::as<float>(room.slice(0, points.count)),
                                 noise_sums_.data()},
                                scratch_);
  design.map = {};
  design.points = {room.data, points.count, room.columns, room.stride};
  return design;
}

DeviceMatrix Problem::fixed_point_gram() {
  // The weights are rounded again for each panel, which takes many rows to pay for.
  const Index panel_rows = rounds_features_ ? 4096 : 1024;
  // A few sums of panels lose less in f32 than a panel's own, and spare a large matrix half its traffic.
  constexpr Index most_in_f32 = 16384;
  DeviceMatrix sum(backend_, order(), order(), source_.rows <= most_in_f32 ? Element::f32 : Element::f64);
  if (rounds_features_) noise_sums_.zero();
  for_each_panel(panel_rows, [&](Matrix<Any> panel, Index first) {
    kernels::fixed_point_multiply(backend_, {panel, true, {}, false, sum.view(), 1, first == 0 ? 0.0 : 1.0},
                                  scratch_);
  });
  if (rounds_features_) feature_noise_ = noise_sums_.download();
  return sum;
}

}  // namespace fusefit::ridge
