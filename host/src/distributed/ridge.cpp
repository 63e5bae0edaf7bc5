// Each rank accumulates its own rows. The sums are merged up a tree, and rank 0 solves for all.
#include "distributed/group.hpp"
#include "fusefit/distributed.hpp"

namespace fusefit::distributed {

struct RidgeAccumulator::State {
  fusefit::RidgeAccumulator start() const { return {context, features, outputs, options}; }

  Context& context;
  Communicator& communicator;
  Features features;
  Index outputs;
  RidgeOptions options;
  fusefit::RidgeAccumulator own = start();
};

RidgeAccumulator::RidgeAccumulator(Context& context, Communicator& communicator, const Features& features,
                                   Index outputs, const RidgeOptions& options)
    : state_(collective(communicator, "fusefit::distributed::RidgeAccumulator", [&](Group& group) {
        group.require_same("features", features);
        group.require_same("outputs", outputs);
        group.require_same("options", options);
        return std::unique_ptr<State>(new State{context, communicator, features, outputs, options});
      })) {}
RidgeAccumulator::RidgeAccumulator(RidgeAccumulator&&) noexcept = default;
RidgeAccumulator& RidgeAccumulator::operator=(RidgeAccumulator&&) noexcept = default;
RidgeAccumulator::~RidgeAccumulator() = default;

void RidgeAccumulator::add(const Samples& samples) try {
  if (row_count(samples.x) != 0 || samples.y.rows != 0) state_->own.add(samples);
} catch (...) {
  Group(state_->communicator, "fusefit::distributed::RidgeAccumulator::add").share_failure();
}

RidgeSolution RidgeAccumulator::solve() const {
  return collective(state_->communicator, "fusefit::distributed::RidgeAccumulator::solve", [&](Group& group) {
    // A copy, since more rows may follow.
    std::optional<fusefit::RidgeAccumulator> merged;
    const auto sums = [&]() -> fusefit::RidgeAccumulator& { return merged ? *merged : state_->own; };
    group.funnel(
        0, [&] { return pack(sums().state()); },
        [&](Message&& message) {
          if (!merged) merged.emplace(state_->start()).merge(state_->own.state());
          merged->merge(unpack<RidgeState>(std::move(message)));
        });
    Message solution = group.rank == 0 ? pack(sums().solve()) : Message();
    group.broadcast(solution, 0);
    return unpack<RidgeSolution>(std::move(solution));
  });
}

RidgeSolution solve_ridge(Context& context, Communicator& communicator, const Features& features,
                          const Samples& samples, const RidgeOptions& options) {
  return collective(communicator, "fusefit::distributed::solve_ridge", [&](Group& group) {
    const auto own = samples.y.rows > 0 ? std::optional(samples.y.columns) : std::nullopt;
    const Index outputs = group.common("y", "numbers of columns", own).value_or(1);
    RidgeAccumulator sums(context, communicator, features, outputs, options);
    sums.add(samples);
    return sums.solve();
  });
}

}  // namespace fusefit::distributed
