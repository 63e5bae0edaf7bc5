// The rules of the public API about streams, devices, allocations and ranges, which the emulator can watch.
#include <gmock/gmock.h>
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdlib>

#include "emulator/machine.hpp"
#include "emulator/streams.hpp"
#include "support/public_calls.hpp"

namespace {
std::atomic<long> host_allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (!fusefit::emulator::RuntimeCall::active()) ++host_allocations;
  if (void* block = std::malloc(std::max<std::size_t>(bytes, 1))) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace fusefit::test {
namespace {

using enum PublicCall::Trait;
using Graph = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

class StreamRules : public testing::Test {
 protected:
  static cudaStream_t new_stream() {
    emulator::machine() = {.architectures = {90, 80}};
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    return stream;
  }

  /// Null if the call allocated device memory, waited, or copied to or from the host.
  Graph capture(const std::function<void()>& call) {
    EXPECT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
    try {
      call();
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("captur"));
    }
    cudaGraph_t graph = nullptr;
    cudaStreamEndCapture(stream.get(), &graph);
    cudaGetLastError();
    return {graph, cudaGraphDestroy};
  }

  const std::vector<PublicCall> calls = public_calls();
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream{new_stream(), cudaStreamDestroy};
  Context context{{.device = "cuda:0", .stream = stream.get()}};
};

TEST_F(StreamRules, AGraphOfAnEnqueueCallReplaysAsTheCallDoes) {
  for (const PublicCall& call : calls) {
    if (!call.has(enqueues)) continue;
    SCOPED_TRACE(call.name);
    Scene replayed(context, {Form::padded, Memory::device}), direct(context, replayed.setting);
    const auto recorded = call.prepare(replayed), called = call.prepare(direct);
    recorded();
    const Graph graph = capture(recorded);
    ASSERT_NE(graph, nullptr);
    cudaGraphExec_t executable = nullptr;
    cudaGraphInstantiate(&executable, graph.get(), 0);
    for (int replay = 0; replay < 2; ++replay)
      EXPECT_EQ(cudaGraphLaunch(executable, stream.get()), cudaSuccess);
    cudaGraphExecDestroy(executable);
    for (int count = 0; count < 3; ++count) called();
    EXPECT_EQ(replayed.results(), direct.results());
  }
}

// A capture holds back all work on its stream, so whatever still ran went to another.
TEST_F(StreamRules, NoCallWorksOutsideTheCallersStream) {
  for (const PublicCall& call : calls) {
    SCOPED_TRACE(call.name);
    Scene scene(context, {.memory = Memory::device});
    const auto run = call.prepare(scene);
    const std::int64_t before = emulator::submissions().direct;
    run();
    const emulator::Submissions after = emulator::submissions();
    EXPECT_EQ(after.direct > before, !call.has(host_only));
    EXPECT_EQ(capture(run) != nullptr, call.has(enqueues) || call.has(host_only));
    EXPECT_EQ(emulator::submissions().direct, after.direct);
    EXPECT_EQ(emulator::submissions().graphs, after.graphs);
  }
}

TEST_F(StreamRules, EnqueueCallsAndPredictorsLeaveTheHostsHeapAlone) {
  Context cpu({.device = "cpu"}), layered({.device = "cuda:0", .variant = "layered"});
  for (Context* const device : {&cpu, &context, &layered}) {
    for (const PublicCall& call : calls) {
      const bool predicts = call.name.starts_with("Predictor");
      if (!call.has(enqueues) && !predicts) continue;
      Scene scene(*device, {Form::padded, predicts ? Memory::host : Memory::device});
      const auto run = call.prepare(scene);
      const long before = host_allocations;
      run();
      if (device == &layered) run();  // which records the graph of a step that takes many launches
      const long warm = host_allocations;
      for (int count = 0; count < 3; ++count) run();
      const long after = host_allocations;
      EXPECT_EQ(after, warm) << call.name << " on " << device->device().name;
      EXPECT_TRUE(warm > before || !predicts) << "allocations are not counted";
    }
  }
}

// The emulator refuses a stream of another device than the current one.
TEST_F(StreamRules, EachCallIsARangeAndRestoresTheCurrentDevice) {
  static std::vector<std::string> outermost;
  static int depth = 0;
  Context second({.device = "cuda:1"});
  for (const PublicCall& call : calls) {
    Scene scene(second, {});
    const auto run = call.prepare(scene);
    outermost.clear();
    emulator::range_watcher = [](const char* name) {
      if (depth == 0 && name != nullptr) outermost.emplace_back(name);
      depth += name != nullptr ? 1 : -1;
    };
    run();
    emulator::range_watcher = nullptr;
    EXPECT_THAT(outermost, testing::Contains("fusefit::" + call.name));
    EXPECT_EQ(depth, 0);
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, 0) << call.name;
  }
}

}  // namespace
}  // namespace fusefit::test
