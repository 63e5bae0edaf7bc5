#include "mlp/device_mlp.hpp"

#include <algorithm>
#include <array>

#include "mlp/layout.hpp"
#include "require.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

using kernels::AdamState;
using kernels::DevicePtr;
using kernels::MlpShape;

Element other_real(Element real) { return real == Element::f64 ? Element::f32 : Element::f64; }

void copy(Backend& backend, DevicePtr<const Any> source, DevicePtr<Any> target, Index count) {
  backend.pack({1, count, source, count, 1, target, count, 1});
}

MlpShape common_shape(std::span<const TrainingState> members) {
  require(!members.empty(), "members: there are none");
  for (const TrainingState& member : members) {
    if (member.diverged_at > 0) throw_diverged(member.diverged_at);
  }
  const MlpShape shape = checked_shape(members[0].network);
  for (std::size_t m = 0; m < members.size(); ++m) {
    const TrainingState& member = members[m];
    check_mlp(member.network);
    check_optimiser(member.optimiser);
    require(same_shape(checked_shape(member.network), shape), "members: network ", m,
            " differs from the first in its widths, activations, skips or biases");
    require(member.step >= 0, "step: ", member.step, " is negative");
    for (const Mlp* moments : {&member.means, &member.squares}) {
      require(moments->layers.empty() || same_shape(checked_shape(*moments), shape),
              "means, squares: they must have the network's shape");
    }
  }
  return shape;
}

LayerViews layer_views(const MlpShape& shape, DevicePtr<Any> packed, Index layer) {
  require(layer >= 0 && layer < shape.layers, "layer: ", layer, " is not within 0 to ", shape.layers - 1);
  const int l = static_cast<int>(layer);
  const auto view = [&](Index first, Index rows, Index columns, Index row_stride, Index column_stride) {
    OutputView result(MatrixView<float>{nullptr, rows, columns, row_stride, column_stride, Memory::device});
    result.data = raw(packed + first);
    result.element = packed.element();
    return result;
  };
  return {
      view(shape.offset[l], shape.width[l + 1], shape.width[l], 1, shape.stride(l)),
      shape.biased[l] ? view(shape.bias_offset(l), 1, shape.width[l + 1], shape.stride(l), 1) : OutputView()};
}

/// Without the moments.
TrainingState read_network(DeviceMlp::State& state, Index member) {
  const AdamState optimiser = state.optimiser(member);
  const Index size = state.shape.size();
  TrainingState found{
      unpack_parameters(state.shape, state.parameters.download(state.kept, member * size, size)), optimiser,
      optimiser.step};
  // No loss has yet seen what the last step did.
  found.diverged_at = optimiser.diverged_at > 0 || is_finite(found.network)
                          ? optimiser.diverged_at
                          : std::max<Index>(optimiser.step, 1);
  if (found.diverged_at > 0) found.network = {};
  return found;
}

}  // namespace

DeviceMlp::State& state_on(Context& context, DeviceMlp& network) {
  require(&context.backend() == &network.state().backend, "network: it lives on another context");
  return network.state();
}

void throw_diverged(Index step) {
  fail(ErrorCode::numerical, "training diverged at step ", step, "; try a lower rate");
}

void RealArray::make(Element real) {
  Buffer<std::byte>& buffer = buffers_[real == Element::f64];
  buffer = Buffer<std::byte>(backend_, size_ * element_bytes(real));
  buffer.zero();
}

void RealArray::convert_to(Element real) { copy(backend_, in(other_real(real)), in(real), size_); }

void RealArray::upload(Element real, std::span<const double> values, Index first) {
  if (real == Element::f64) return backend_.upload(in(real) + first, values.data(), values.size_bytes());
  const std::vector<float> narrow(values.begin(), values.end());
  backend_.upload(in(real) + first, narrow.data(), values.size() * sizeof(float));
}

std::vector<double> RealArray::download(Element real, Index first, Index count) {
  const auto read = [&]<class T>(std::vector<T> values) {
    backend_.download(values.data(), DevicePtr<const Any>(in(real) + first), count * sizeof(T));
    return values;
  };
  if (real == Element::f64) return read(std::vector<double>(count));
  const std::vector<float> narrow = read(std::vector<float>(count));
  return {narrow.begin(), narrow.end()};
}

Index ScratchSize::bytes(const Backend& backend, const MlpShape& shape, const Work& work) {
  if (work_ != work) {
    bytes_ = static_cast<Index>(
        backend.mlp_scratch_bytes({shape, work.batch, work.sparse, work.backward, work.operands,
                                   work.directions, work.input_gradients, work.members}));
    work_ = work;
  }
  return bytes_;
}

DeviceMlp::State::State(Context& context, const MlpShape& network_shape, Index count)
    : backend(context.backend()),
      precision(context.precision()),
      shape(network_shape),
      members(count),
      parameters(backend, count * shape.size()),
      means(backend, count * shape.size()),
      squares(backend, count * shape.size()),
      gradient(backend, shape.size()),
      loss(backend, 1),
      units(backend, 2 * Index{std::max(shape.inputs(), shape.outputs())}) {}

DevicePtr<Any> DeviceMlp::State::parameters_in(Element real, Index member) {
  if (real != kept && (mutated || !parameters.exists(real))) parameters.convert_to(real);
  return parameters.in(real) + member * shape.size();
}

void DeviceMlp::State::keep_in(Element real) {
  mutated = true;
  if (real == kept) return;
  for (RealArray* array : {&parameters, &means, &squares}) {
    if (array->exists(kept)) array->convert_to(real);
  }
  kept = real;
}

DevicePtr<Any> DeviceMlp::State::last_gradient() {
  require(gradient_type.has_value(), "network: backward() has not yet left a gradient");
  return gradient.in(*gradient_type);
}

DevicePtr<std::byte> DeviceMlp::State::scratch(const ScratchSize::Work& work) {
  const Index bytes = sizes[work.backward].bytes(backend, shape, work);
  const Index held = scratches.empty() ? -1 : scratches.back().size();
  if (bytes > held) scratches.emplace_back(backend, std::max(bytes, held + held / 2));
  return scratches.back().data();
}

void DeviceMlp::State::check_member(Index member) const {
  require(member >= 0 && member < members, "member: ", member, " is not within 0 to ", members - 1);
}

AdamState DeviceMlp::State::optimiser(Index member) const {
  check_member(member);
  AdamState found;
  backend.download(&found, optimisers.data() + member, sizeof found);
  return found;
}

void DeviceMlp::State::mark_diverged(Index member) {
  AdamState next = optimiser(member);
  if (next.diverged_at == 0) next.diverged_at = next.step;
  backend.upload(optimisers.data() + member, &next, sizeof next);
}

void DeviceMlp::State::remove_member(Index member) {
  const AdamState last = optimiser(members - 1);
  if (member == --members) return;
  backend.upload(optimisers.data() + member, &last, sizeof last);
  keep_in(kept);
  for (RealArray* array : {&parameters, &means, &squares}) {
    copy(backend, array->in(kept) + members * shape.size(), array->in(kept) + member * shape.size(),
         shape.size());
  }
}

DeviceMlp::DeviceMlp(Context& context, const Mlp& network, const Optimiser& optimiser)
    : DeviceMlp(context, std::array{TrainingState{network, optimiser}}) {}

DeviceMlp::DeviceMlp(Context& context, std::span<const TrainingState> members)
    : state_(new State(context, common_shape(members), std::ssize(members))) {
  const kernels::TraceRange range("fusefit::DeviceMlp");
  State& state = *state_;
  std::vector<AdamState> optimisers;
  for (const TrainingState& member : members) {
    optimisers.push_back({member.optimiser, member.step});
    if (!fits_f32(member.network) || !fits_f32(member.means) || !fits_f32(member.squares))
      state.kept = Element::f64;
  }
  state.optimisers = Buffer<AdamState>(state.backend, optimisers);
  const auto upload = [&](Mlp TrainingState::*part, RealArray& array) {
    std::vector<double> packed;
    for (Index m = 0; m < state.members; ++m) {
      if ((members[m].*part).layers.empty()) continue;
      packed.resize(state.members * state.shape.size());
      pack_parameters(state.shape, members[m].*part, std::span(packed).subspan(m * state.shape.size()));
    }
    if (!packed.empty()) array.upload(state.kept, packed);
  };
  upload(&TrainingState::network, state.parameters);
  upload(&TrainingState::means, state.means);
  upload(&TrainingState::squares, state.squares);
}

DeviceMlp::DeviceMlp(DeviceMlp&&) noexcept = default;
DeviceMlp& DeviceMlp::operator=(DeviceMlp&&) noexcept = default;
DeviceMlp::~DeviceMlp() = default;

Index DeviceMlp::members() const { return state_->members; }

void DeviceMlp::set_precision(Precision precision) {
  require(precision >= Precision::automatic && precision <= Precision::f16, "precision: it is not known");
  state_->precision = precision;
}

Mlp DeviceMlp::download(Index member) const {
  const kernels::TraceRange range("fusefit::DeviceMlp::download");
  TrainingState found = read_network(*state_, member);
  if (found.diverged_at > 0) throw_diverged(found.diverged_at);
  return std::move(found.network);
}

TrainingState DeviceMlp::snapshot(Index member) const {
  const kernels::TraceRange range("fusefit::DeviceMlp::snapshot");
  State& state = *state_;
  TrainingState found = read_network(state, member);
  const auto read = [&](RealArray& moments) {
    if (found.diverged_at > 0 || !moments.exists(state.kept)) return Mlp();
    return unpack_parameters(state.shape,
                             moments.download(state.kept, member * state.shape.size(), state.shape.size()));
  };
  found.means = read(state.means);
  found.squares = read(state.squares);
  return found;
}

void DeviceMlp::upload(const Mlp& network, Index member) {
  const kernels::TraceRange range("fusefit::DeviceMlp::upload");
  State& state = *state_;
  state.check_member(member);
  check_mlp(network);
  require(same_shape(checked_shape(network), state.shape),
          "network: it differs from the one that it is to replace");
  const Element given = fits_f32(network) ? state.kept : Element::f64;
  state.keep_in(real_of(operands_of(state.precision, given, given)));
  std::vector<double> packed(state.shape.size());
  pack_parameters(state.shape, network, packed);
  state.parameters.upload(state.kept, packed, member * state.shape.size());
}

void DeviceMlp::set_optimiser(const Optimiser& optimiser, Index member) {
  check_optimiser(optimiser);
  AdamState next = state_->optimiser(member);
  require(next.step == 0 || next.method == optimiser.method,
          "optimiser: its method cannot change after the first step");
  static_cast<Optimiser&>(next) = optimiser;
  state_->backend.upload(state_->optimisers.data() + member, &next, sizeof next);
}

LayerViews DeviceMlp::parameters(Index layer, Index member) {
  State& state = *state_;
  state.check_member(member);
  state.keep_in(real_of(operands_of(state.precision, state.kept, state.kept)));
  return layer_views(state.shape, state.parameters_in(state.kept, member), layer);
}

LayerViews DeviceMlp::gradients(Index layer) const {
  return layer_views(state_->shape, state_->last_gradient(), layer);
}

}  // namespace fusefit
