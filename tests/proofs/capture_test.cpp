// CUDA graphs: the emulator's rules for a capture, and that replays of the network operations, by the caller
// or by the back end itself, give the bits of direct calls.
#include <gmock/gmock.h>

#include "cuda/graph_cache.hpp"
#include "emulator/machine.hpp"
#include "emulator/streams.hpp"
#include "support/mlp_checks.hpp"

namespace fusefit::test {
namespace {

using kernels::Buffer;
using Graph = std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)>;

cudaStream_t new_stream() {
  emulator::machine() = {};
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  return stream;
}

/// A network in training whose buffers all stay where they are.
struct Trainee {
  using Role = PlacedNumbers::Role;

  Trainee(Backend& on, const Case& shape, Index members)
      : network(reference::random_network(shape.shape(), shape.operands, random)),
        run(on, std::vector(members, network), std::vector(members, scheduled())),
        rows(on, random.array(shape.rows, shape.widths.front(), shape.density), shape.layout),
        targets(on, Role::input, random.array<double>(shape.rows, shape.widths.back()), Element::f32),
        outputs(on, Role::in_out, {members * shape.rows, shape.widths.back()}, Element::f32),
        gradient(on, Role::in_out, network.parameters, Element::f32),
        losses(on, Role::in_out, {1, 1 + members * shape.rows}, Element::f32) {
    std::size_t bytes = 1;
    for (const bool backward : {false, true}) {
      bytes = std::max(bytes, on.mlp_scratch_bytes({network.shape, shape.rows, rows.rows().sparse(), backward,
                                                    shape.operands, false, false, members}));
    }
    scratch = {on, static_cast<Index>(bytes)};
  }

  /// The rate differs from step to step, so a replay that froze it would show.
  static kernels::AdamState scheduled() {
    kernels::AdamState state = brisk;
    state.schedule = {.steps = 40, .warmup_steps = 3};
    return state;
  }

  kernels::MlpTrain epoch(Index batch) const {
    return {run.shape,         run.parameters.data(), run.means.data(), run.squares.data(),
            run.state.data(),  rows.rows(),           targets.matrix(), batch,
            losses.data() + 1, scratch.data(),        run.operands,     {},
            {members(), 0}};
  }

  void enqueue_all(Index batch) const {
    run.backend.mlp_train(epoch(batch));
    run.backend.mlp_forward({run.shape,
                             run.parameters.data(),
                             rows.rows(),
                             outputs.matrix().slice(0, rows.rows().count),
                             scratch.data(),
                             run.operands,
                             {members(), 0}});
    run.backend.mlp_gradient({run.shape, run.parameters.data(), rows.rows(), targets.matrix(),
                              gradient.data(), losses.data(), scratch.data(), run.operands});
  }

  Index members() const { return run.state.matrix().columns; }
  std::string all_bits() const {
    return run.state_bits(0) + run.state_bits(members() - 1) +
           bits(outputs.read(), gradient.read(), losses.read());
  }

  reference::Random random{1};
  reference::Network network;
  TrainingRun run;
  PlacedRows rows;
  PlacedNumbers targets, outputs, gradient, losses;
  Buffer<std::byte> scratch;
};

class Capture : public testing::Test {
 protected:
  /// Null if the capture failed.
  Graph capture(const std::function<void()>& enqueue) {
    EXPECT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
    enqueue();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    if (cudaStreamEndCapture(stream.get(), &graph) == cudaSuccess) {
      cudaGraphInstantiate(&executable, graph, 0);
      cudaGraphDestroy(graph);
    }
    return {executable, cudaGraphExecDestroy};
  }

  /// A context of its own has seen no call before, and so makes no graph.
  static void run_directly(const std::string& variant, const kernels::MlpTrain& epoch) {
    Context fresh({.device = "cuda", .variant = variant});
    const auto before = emulator::submissions();
    fresh.backend().mlp_train(epoch);
    fresh.synchronize();
    EXPECT_EQ(emulator::submissions().graphs, before.graphs);
  }

  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream{new_stream(), cudaStreamDestroy};
  Context context{{.device = "cuda", .stream = stream.get()}};
  Backend& backend = context.backend();
};

TEST_F(Capture, RefusesAllocationsWaitsAndHostCopies) {
  const Buffer<float> buffer(backend, 4);
  float host[4] = {};
  const std::function<void()> forbidden[] = {[&] { backend.allocate(16); }, [&] { backend.synchronize(); },
                                             [&] { backend.upload(buffer.data(), host, sizeof host); },
                                             [&] { backend.download(host, buffer.data(), sizeof host); }};
  for (const auto& call : forbidden) {
    EXPECT_EQ(capture([&] {
                EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::HasSubstr("stream is capturing")));
                EXPECT_THROW(backend.zero(buffer.data(), 4), Error);
              }),
              nullptr);
  }
  EXPECT_NE(capture([&] { backend.zero(buffer.data(), 4); }), nullptr);
}

TEST_F(Capture, RunsNothingAndFreezesArguments) {
  const Buffer<float> values(backend, std::vector<float>{1, 2, 3, 4});
  kernels::Pack pack{1, 1, values.data(), 1, 1, values.data() + 1, 1, 1};
  const Graph graph = capture([&] { backend.pack(pack); });
  EXPECT_THAT(values.download(), testing::ElementsAre(1, 2, 3, 4));
  pack.target = values.data() + 2;
  const float later = 7;
  backend.upload(values.data(), &later, sizeof later);
  ASSERT_EQ(cudaGraphLaunch(graph.get(), stream.get()), cudaSuccess);
  EXPECT_THAT(values.download(), testing::ElementsAre(7, 7, 3, 4));
}

struct Route {
  Case shape;
  Index batch, members;
  std::string variant, reported;
};

std::vector<Route> routes() {
  return {{{{5, 9, 2}, 7}, 3, 3, "", "mlp_train/resident"},
          {{{5, 9, 2}, 150}, 70, 1, "", "mlp_train/fused"},
          {{{900, 64, 2}, 5, Layout::odd}, 2, 1, "", "mlp_train/wide"},
          {{{60, 9, 2}, 11, Layout::sparse, 0.1}, 4, 2, "", "mlp_train/sparse"},
          {{{5, 9, 2}, 11, Layout::odd, 1, Element::bf16}, 4, 2, "layered", "mlp_train/layered"}};
}

TEST_F(Capture, CallersReplayEqualsDirectCalls) {
  for (const Route& route : routes()) {
    SCOPED_TRACE(route.reported);
    Context forced({.device = "cuda", .variant = route.variant, .stream = stream.get()});
    const Trainee replayed(forced.backend(), route.shape, route.members),
        direct(forced.backend(), route.shape, route.members);
    const Graph graph = capture([&] { replayed.enqueue_all(route.batch); });
    ASSERT_NE(graph, nullptr);
    EXPECT_THAT(forced.kernels_used(), testing::Contains(route.reported));
    EXPECT_TRUE(replayed.all_bits() == direct.all_bits());
    for (int epoch = 1; epoch <= 2; ++epoch) {
      ASSERT_EQ(cudaGraphLaunch(graph.get(), stream.get()), cudaSuccess);
      direct.enqueue_all(route.batch);
      EXPECT_TRUE(replayed.all_bits() == direct.all_bits());
      EXPECT_EQ(replayed.run.state.read()(0, 0).step,
                epoch * kernels::ceil_div(route.shape.rows, route.batch));
    }
  }
}

TEST_F(Capture, TrainingThatComesAgainIsReplayed) {
  for (const Route& route : routes()) {
    if (route.reported == "mlp_train/resident") continue;  // It has one launch to begin with.
    SCOPED_TRACE(route.reported);
    Context forced({.device = "cuda", .variant = route.variant});
    const Trainee replayed(forced.backend(), route.shape, route.members),
        direct(forced.backend(), route.shape, route.members);
    const Index batch = route.batch, whole = route.shape.rows / batch * batch;
    for (int epoch = 0; epoch < 3; ++epoch) {
      kernels::MlpTrain first = replayed.epoch(batch), second = direct.epoch(batch);
      first.inputs.count = second.inputs.count = whole;
      const auto before = emulator::submissions();
      forced.backend().mlp_train(first);
      EXPECT_EQ(emulator::submissions().direct > before.direct, epoch == 0);
      EXPECT_EQ(emulator::submissions().graphs > before.graphs, epoch > 0);
      run_directly(route.variant, second);
      EXPECT_TRUE(replayed.all_bits() == direct.all_bits());
    }
  }
}

TEST_F(Capture, AChangedArgumentIsNotReplayed) {
  using Train = kernels::MlpTrain;
  const std::function<void(Train&)> changes[] = {
      [](Train& call) { call.batch = 3; },
      [](Train& call) { call.inputs = call.inputs.slice(1, 7); },
      [](Train& call) { call.targets.stride = 0; },
      [](Train& call) { call.objective.loss = Loss::huber; },
      [](Train& call) { call.shape.activation[0] = Activation::tanh; },
      [](Train& call) { call.operands = Element::f16; }};
  Context forced({.device = "cuda", .variant = "layered"});
  const Case shape{{5, 9, 2}, 8};
  const Trainee replayed(forced.backend(), shape, 1), direct(forced.backend(), shape, 1);
  for (const auto& change : changes) {
    Train first = replayed.epoch(4), second = direct.epoch(4);
    for (int call = 0; call < 4; ++call) {
      if (call == 2) {
        change(first);
        change(second);
      }
      forced.backend().mlp_train(first);
      run_directly("layered", second);
    }
    EXPECT_TRUE(replayed.all_bits() == direct.all_bits());
  }
}

using kernels::cuda::GraphCache;

TEST_F(Capture, AnEpochTooLongToKeepReplaysItsFirstPartUntilAnotherComes) {
  cudaStream_t launching = stream.get();
  GraphCache cache(0, launching);
  constexpr Index steps = 64, kept = GraphCache::most_steps / steps;
  const auto replays_in_epoch = [&](const std::string& name, Index runs) {
    const auto before = emulator::submissions().graphs;
    for (Index run = 0; run < runs; ++run) cache.run(name + std::to_string(run), steps, [] {});
    return emulator::submissions().graphs - before;
  };
  for (const Index expected : {Index{0}, kept, kept})
    EXPECT_EQ(replays_in_epoch("long", kept + 50), expected);
  for (const Index expected : {0, 20, 20}) EXPECT_EQ(replays_in_epoch("short", 20), expected);
}

TEST_F(Capture, ASpoiltRecordingGivesWayToPlainLaunches) {
  cudaStream_t launching = stream.get();
  GraphCache cache(0, launching);
  const Buffer<std::byte> cell(backend, 1);
  cudaGetLastError();  // an earlier test's
  for (int call = 1; call <= 3; ++call) {
    cache.run("key", 1, [&] {
      if (call == 2) cudaStreamSynchronize(launching);
      if (cudaMemsetAsync(raw(cell.data()), call, 1, launching) != cudaSuccess)
        throw Error(ErrorCode::system, "spoilt");
    });
    EXPECT_EQ(static_cast<int>(cell.download()[0]), call);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
}

}  // namespace
}  // namespace fusefit::test
