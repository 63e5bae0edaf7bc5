#include "fusefit/distributed.hpp"

#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

class Transport : public distributed::Communicator {
 public:
  Transport(int rank, int size, fusefit_exchange callback, void* user)
      : rank_(rank), size_(size), callback_(callback), user_(user) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) override {
    if (const int32_t status = callback_(user_, out.data(), out.size(), to, in.data(), in.size(), from))
      throw Error(ErrorCode::system, "exchange: it returned " + std::to_string(status));
  }

 private:
  int rank_, size_;
  fusefit_exchange callback_;
  void* user_;
};

/// An argument that is refused on one rank must not leave the others waiting, so all of a call runs in
/// together().
template <class Work>
fusefit_status on_all(fusefit_communicator* communicator, const Work& work) {
  return guarded([&] {
    distributed::Communicator& ranks = *at("communicator", communicator).shared;
    distributed::together(ranks, [&] { work(ranks); });
  });
}

/// create(), on all ranks or on none.
template <class Handle, class Work>
fusefit_status create_on_all(fusefit_communicator* communicator, const char* name, Handle** place,
                             const Work& work) {
  std::unique_ptr<Handle> made;
  const fusefit_status status = on_all(communicator, [&](auto& ranks) {
    at(name, place);
    made.reset(new Handle(work(ranks)));
  });
  if (place != nullptr) *place = status == FUSEFIT_OK ? made.release() : nullptr;
  return status;
}

}  // namespace

fusefit_status fusefit_communicator_create(int32_t rank, int32_t ranks, fusefit_exchange exchange, void* user,
                                           fusefit_communicator** communicator) {
  return create("communicator", communicator, [&] {
    if (rank < 0 || rank >= ranks)
      refuse("rank", std::to_string(rank) + " is not one of " + std::to_string(ranks));
    if (exchange == nullptr) refuse("exchange", "it is null");
    return fusefit_communicator{std::make_shared<Transport>(rank, ranks, exchange, user)};
  });
}

void fusefit_communicator_destroy(fusefit_communicator* communicator) { delete communicator; }

fusefit_status fusefit_first_row(fusefit_communicator* communicator, int64_t rows, int64_t* first) {
  return on_all(communicator, [&](auto& ranks) { at("first", first) = distributed::first_row(ranks, rows); });
}

fusefit_status fusefit_broadcast_features(fusefit_communicator* communicator, const fusefit_features* given,
                                          int32_t root, fusefit_features** features) {
  return create_on_all(communicator, "features", features, [&](auto& ranks) {
    const auto copy = std::make_shared<Features>(ranks.rank() == root ? of(given) : Features());
    distributed::broadcast(ranks, *copy, root);
    return fusefit_features{copy};
  });
}

fusefit_status fusefit_broadcast_network(fusefit_communicator* communicator, fusefit_network* network,
                                         int32_t root) {
  return on_all(communicator, [&](auto& ranks) {
    Mlp host = at("network", network).resident.download();
    distributed::broadcast(ranks, host, root);
    network->resident.upload(host);
  });
}

fusefit_status fusefit_distributed_accumulator_create(fusefit_context* context,
                                                      fusefit_communicator* communicator,
                                                      const fusefit_features* features, int64_t outputs,
                                                      const fusefit_ridge_options* options,
                                                      fusefit_accumulator** accumulator) {
  return create_on_all(communicator, "accumulator", accumulator, [&](auto& ranks) {
    return fusefit_accumulator{
        shared(context), *communicator, at("features", features),
        distributed::RidgeAccumulator(of(context), ranks, of(features), outputs, ridge_options_of(options))};
  });
}

fusefit_status fusefit_distributed_train_step(fusefit_communicator* communicator, fusefit_network* network,
                                              fusefit_view inputs, fusefit_view targets,
                                              const fusefit_objective* objective, double* loss) {
  return on_all(communicator, [&](auto& ranks) {
    auto& [context, resident] = at("network", network);
    const double found = distributed::train_step(*context, ranks, resident, points("inputs", inputs),
                                                 dense("targets", targets), objective_of(objective));
    if (loss != nullptr) *loss = found;
  });
}

fusefit_status fusefit_distributed_nearest(fusefit_context* context, fusefit_communicator* communicator,
                                           fusefit_view queries, fusefit_view points, int32_t count,
                                           int32_t skip, int64_t indices[], double distances[]) {
  return on_all(communicator, [&](auto& ranks) {
    const Neighbours found =
        distributed::nearest(of(context), ranks, c::points("queries", queries), c::points("points", points),
                             {count, skip_of("skip", skip)});
    copy_unless_null(found.indices, indices);
    copy_unless_null(found.distances, distances);
  });
}

fusefit_status fusefit_distributed_hausdorff(fusefit_context* context, fusefit_communicator* communicator,
                                             fusefit_view a, fusefit_view b, int32_t directed,
                                             double percentile, fusefit_pair* pair) {
  return on_all(communicator, [&](auto& ranks) {
    hand_out(distributed::hausdorff(of(context), ranks, points("a", a), points("b", b),
                                    {directed != 0, percentile}),
             pair);
  });
}

fusefit_status fusefit_distributed_diameter(fusefit_context* context, fusefit_communicator* communicator,
                                            fusefit_view x, fusefit_pair* pair) {
  return on_all(communicator, [&](auto& ranks) {
    hand_out(distributed::diameter(of(context), ranks, points("x", x)), pair);
  });
}

fusefit_status fusefit_distributed_lipschitz_ratio(fusefit_context* context,
                                                   fusefit_communicator* communicator, fusefit_view x,
                                                   fusefit_view y, double order, double noise,
                                                   fusefit_pair* pair) {
  return on_all(communicator, [&](auto& ranks) {
    hand_out(distributed::lipschitz_ratio(of(context), ranks, points("x", x), dense("y", y), {order, noise}),
             pair);
  });
}
