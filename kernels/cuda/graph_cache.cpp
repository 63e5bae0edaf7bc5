#include "cuda/graph_cache.hpp"

#include <algorithm>
#include <utility>

#include "cuda/runtime.hpp"

namespace fusefit::kernels::cuda {

GraphCache::~GraphCache() {
  const DeviceScope scope(ordinal_);
  entries_.clear();  // A graph that is still running is freed when it ends.
  recorder_.reset();
}

void GraphCache::run(const std::string& key, Index steps, const std::function<void()>& enqueue) {
  const DeviceScope scope(ordinal_);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream_, &status), "tell whether the stream is being captured");
  if (status != cudaStreamCaptureStatusNone) return enqueue();

  if (entries_.size() == most_keys)
    std::erase_if(entries_, [](const auto& each) { return !each.second.graph; });
  Entry& entry = entries_[key];
  const Index earlier_call = std::exchange(entry.last_call, ++calls_);
  if (entry.graph) {
    auto node = recorded_.extract(earlier_call);  // reused, so that a replay allocates nothing
    node.key() = calls_;
    recorded_.insert(std::move(node));
  } else {
    entry.steps = std::max(steps, least_steps);
    if (earlier_call > 0 && make_room(entry.steps, earlier_call)) entry.graph = record(enqueue);
    if (!entry.graph) return enqueue();
    held_steps_ += entry.steps;
    recorded_[calls_] = &entry;
  }
  check(cudaGraphLaunch(entry.graph.get(), stream_), "launch a graph");
}

/// Only a graph that has lain idle since the newcomer's earlier call gives way to it. So an epoch that is too
/// long to keep replays its first part, where dropping the least recently used would replay nothing.
bool GraphCache::make_room(Index steps, Index earlier_call) {
  while (held_steps_ + steps > most_steps) {
    if (recorded_.empty() || recorded_.begin()->first > earlier_call) return false;
    Entry& idle = *recorded_.begin()->second;
    held_steps_ -= idle.steps;
    idle.graph.reset();
    recorded_.erase(recorded_.begin());
  }
  return true;
}

// Any thread that waits for the whole device, as destroying a cuBLAS handle does, spoils a capture. Nothing
// has run by then, so plain launches can take over, and they report an error that is the work's own.
GraphCache::Graph GraphCache::record(const std::function<void()>& enqueue) {
  if (!recorder_) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    recorder_.reset(stream);
  }
  check(cudaStreamBeginCapture(recorder_.get(), cudaStreamCaptureModeThreadLocal), "begin a capture");
  cudaStream_t callers = std::exchange(stream_, recorder_.get());
  bool whole = true;
  try {
    enqueue();
  } catch (...) {
    whole = false;
  }
  stream_ = callers;

  cudaGraph_t recorded = nullptr;
  whole = cudaStreamEndCapture(recorder_.get(), &recorded) == cudaSuccess && whole;
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  if (!whole || cudaGraphInstantiate(&executable, recorded, 0) != cudaSuccess) {
    cudaGetLastError();
    executable = nullptr;
  }
  return {executable, cudaGraphExecDestroy};
}

}  // namespace fusefit::kernels::cuda
