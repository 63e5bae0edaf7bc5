// What a DeviceMlp holds.
#pragma once

#include <optional>

#include "fusefit/mlp.hpp"
#include "staging.hpp"

namespace fusefit {

/// The type of sums and parameters that goes with these operands.
inline Element real_of(Element operands) { return operands == Element::f64 ? operands : Element::f32; }

/// The operands of a call on views of types `a` and `b`.
inline Element operands_of(Precision precision, Element a, Element b) {
  constexpr Element asked[] = {Element::f32, Element::f64, Element::f32, Element::bf16, Element::f16};
  if (precision != Precision::automatic) return asked[static_cast<int>(precision)];
  return a == b ? a : a == Element::f64 || b == Element::f64 ? Element::f64 : Element::f32;
}

inline Precision precision_of(Element operands) {
  constexpr Precision by_element[] = {Precision::f64, Precision::f32, Precision::bf16, Precision::f16};
  return by_element[static_cast<int>(operands)];
}

/// An array with a place in f32 and one in f64. Each is made, as zeros, on first use, and then never moves.
class RealArray {
 public:
  RealArray(Backend& backend, Index size) : backend_(backend), size_(size) {}

  bool exists(Element real) const { return buffers_[real == Element::f64].size() > 0; }
  kernels::DevicePtr<Any> in(Element real) {
    if (!exists(real)) make(real);
    return {raw(buffers_[real == Element::f64].data()), real};
  }
  /// Overwrites the array in `real` with the other.
  void convert_to(Element real);
  void upload(Element real, std::span<const double> values, Index first = 0);
  std::vector<double> download(Element real, Index first, Index count);

 private:
  void make(Element real);

  Backend& backend_;
  Index size_;
  Buffer<std::byte> buffers_[2];
};

/// Scratch for one kind of call. It asks the back end only when the work changes.
class ScratchSize {
 public:
  struct Work {
    Index batch;
    bool sparse, backward;
    Element operands;
    bool directions, input_gradients;
    Index members;
    bool operator==(const Work&) const = default;
  };

  Index bytes(const Backend& backend, const kernels::MlpShape& shape, const Work& work);

 private:
  std::optional<Work> work_;
  Index bytes_ = 0;
};

struct DeviceMlp::State {
  State(Context& context, const kernels::MlpShape& network_shape, Index count);

  /// For a call that only reads them.
  kernels::DevicePtr<Any> parameters_in(Element real, Index member = 0);
  /// For what may write them, now or in a graph's replay.
  void keep_in(Element real);
  kernels::DevicePtr<Any> last_gradient();
  kernels::DevicePtr<std::byte> scratch(const ScratchSize::Work& work);
  void check_member(Index member) const;
  /// It waits.
  kernels::AdamState optimiser(Index member) const;
  /// At the step that it took last, unless it had diverged before.
  void mark_diverged(Index member);
  /// The last member takes its place.
  void remove_member(Index member);

  Backend& backend;
  Precision precision;
  const kernels::MlpShape shape;
  Index members;

  Element kept = Element::f32;  ///< the type that is up to date
  bool mutated = false;         ///< whether the parameters may differ from those that were given
  RealArray parameters, means, squares;
  Buffer<kernels::AdamState> optimisers;
  RealArray gradient, loss, units;
  std::optional<Element> gradient_type;

  // Operations hold the shape, which is large, so they are filled in place.
  kernels::MlpForward forward{shape};
  kernels::MlpGradient backward{shape};
  kernels::MlpTrain train{shape};
  ScratchSize sizes[2];
  /// The last is the largest. Outgrown ones are kept, since a captured graph may still point into them.
  std::vector<Buffer<std::byte>> scratches;
  Buffer<std::byte> update_scratch;

  InputStage inputs{backend}, targets{backend}, row_weights{backend}, directions{backend}, slopes{backend};
  OutputStage results{backend}, more_results{backend};
  std::vector<float> one_hot;
};

/// Refuses a network that lives on another context.
DeviceMlp::State& state_on(Context& context, DeviceMlp& network);

[[noreturn]] void throw_diverged(Index step);

}  // namespace fusefit
