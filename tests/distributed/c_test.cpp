// The C API's calls across ranks agree with one process, and an argument that one rank refuses ends them all.
#include "distributed/ranks.hpp"
#include "fusefit/fusefit.h"

namespace fusefit::test {
namespace {

#define EXPECT_OK(call) EXPECT_EQ(call, FUSEFIT_OK) << fusefit_last_error()

int32_t exchange(void* user, const void* sent, size_t sent_bytes, int32_t to, void* received,
                 size_t received_bytes, int32_t from) {
  static_cast<Communicator*>(user)->exchange({static_cast<const std::byte*>(sent), sent_bytes}, to,
                                             {static_cast<std::byte*>(received), received_bytes}, from);
  return 0;
}

TEST(RanksFromC, AgreeWithOneProcessAndFailTogether) {
  const Array<double> x = reference::Random(1).array<double>(30, 3),
                      y = reference::Random(2).array<double>(30, 1);
  Context alone({.device = "cpu"});
  const Neighbours neighbours = nearest(alone, x.view(), x.view(), {1, Skip::same_index});
  const double extremes[] = {hausdorff(alone, y.view(), InputView(x.values.data(), 30, 1, 3)).value,
                             diameter(alone, x.view()).value,
                             lipschitz_ratio(alone, x.view(), y.view()).value};
  const Readout solution = solve_ridge(alone, linear_features(3), {x.view(), y.view()}).readout;
  DeviceMlp single(alone, random_mlp({3, 4, 1}, 1));
  const double first_loss = gradient(alone, single, x.view(), y.view()).loss;

  run_ranks(3, [&](Communicator& world) {
    const fusefit_context_options options{.device = "cpu", .threads = 1};
    fusefit_context* context = nullptr;
    fusefit_communicator* ranks = nullptr;
    EXPECT_OK(fusefit_context_create(&options, &context));
    EXPECT_OK(fusefit_communicator_create(world.rank(), 3, exchange, &world, &ranks));
    int64_t first = 0;
    EXPECT_OK(fusefit_first_row(ranks, 10, &first));
    const fusefit_view own_x = fusefit_row_major(&x(first, 0), FUSEFIT_F64, 10, 3),
                       own_y = fusefit_row_major(&y(first, 0), FUSEFIT_F64, 10, 1);

    std::vector<Index> indices(10);
    EXPECT_OK(fusefit_distributed_nearest(context, ranks, own_x, own_x, 1, FUSEFIT_SKIP_SAME_INDEX,
                                          indices.data(), nullptr));
    EXPECT_THAT(indices, testing::ElementsAreArray(&neighbours.indices[first], 10));
    fusefit_pair pairs[3];
    fusefit_view column = own_x;
    column.columns = 1;
    EXPECT_OK(fusefit_distributed_hausdorff(context, ranks, own_y, column, 0, 100, &pairs[0]));
    EXPECT_OK(fusefit_distributed_diameter(context, ranks, own_x, &pairs[1]));
    EXPECT_OK(fusefit_distributed_lipschitz_ratio(context, ranks, own_x, own_y, 1, 0, &pairs[2]));
    EXPECT_THAT(extremes, testing::ElementsAre(pairs[0].value, pairs[1].value, pairs[2].value));

    fusefit_network_options seeded;
    fusefit_network_options_init(&seeded);
    seeded.seed = world.rank();
    const int64_t widths[] = {3, 4, 1};
    fusefit_network* network = nullptr;
    double loss = 0;
    EXPECT_OK(fusefit_network_create(context, 2, widths, &seeded, &network));
    EXPECT_OK(fusefit_broadcast_network(ranks, network, 1));
    EXPECT_OK(fusefit_distributed_train_step(ranks, network, own_x, own_y, nullptr, &loss));
    EXPECT_NEAR(loss, first_loss, 1e-12);

    fusefit_features *roots = nullptr, *features = nullptr;
    fusefit_accumulator* sums = nullptr;
    fusefit_readout *readout = nullptr, *refused = nullptr;
    std::vector<double> weights(3);
    if (world.rank() == 0) fusefit_linear_features(3, &roots);
    EXPECT_OK(fusefit_broadcast_features(ranks, roots, 0, &features));
    EXPECT_OK(fusefit_distributed_accumulator_create(context, ranks, features, 1, nullptr, &sums));
    EXPECT_OK(fusefit_accumulator_add(sums, own_x, own_y, fusefit_no_view()));
    EXPECT_OK(fusefit_accumulator_solve(sums, &readout));
    EXPECT_OK(fusefit_readout_get(readout, fusefit_row_major(weights.data(), FUSEFIT_F64, 1, 3),
                                  fusefit_no_view()));
    EXPECT_THAT(weights, testing::Pointwise(testing::DoubleNear(1e-6), solution.weights));

    fusefit_view bad_on_one = own_x;
    if (world.rank() == 2) bad_on_one.element = 9;
    EXPECT_EQ(fusefit_distributed_diameter(context, ranks, bad_on_one, &pairs[1]), FUSEFIT_BAD_INPUT);
    EXPECT_THAT(fusefit_last_error(), testing::HasSubstr("x: its element, 9"));
    const fusefit_status added = fusefit_accumulator_add(sums, bad_on_one, own_y, fusefit_no_view());
    EXPECT_EQ(added != FUSEFIT_OK ? added : fusefit_accumulator_solve(sums, &refused), FUSEFIT_BAD_INPUT);

    fusefit_communicator_destroy(ranks);
    fusefit_context_destroy(context);
    fusefit_network_destroy(network);
    fusefit_features_destroy(roots);
    fusefit_features_destroy(features);
    fusefit_accumulator_destroy(sums);
    fusefit_readout_destroy(readout);
  });
}

}  // namespace
}  // namespace fusefit::test
