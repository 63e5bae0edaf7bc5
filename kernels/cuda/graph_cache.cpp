#include "cuda/graph_cache.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cuda/runtime.hpp"

namespace fusefit::kernels::cuda {

GraphCache::~GraphCache() {
  const DeviceScope scope(ordinal_);
  entries_.clear();  // A graph that is still running is freed when it ends.
  recorder_.reset();
}

void GraphCache::run(const std::string& key, const std::function<void()>& enqueue) {
  const DeviceScope scope(ordinal_);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream_, &status), "tell whether the stream is being captured");
  if (status != cudaStreamCaptureStatusNone) return enqueue();

  const auto known = std::ranges::find(entries_, key, &Entry::key);
  if (known == entries_.end()) {
    if (entries_.size() == capacity) entries_.pop_back();
    entries_.push_front({key});
    return enqueue();
  }
  entries_.splice(entries_.begin(), entries_, known);
  if (!known->graph) known->graph = record(enqueue);
  check(cudaGraphLaunch(known->graph.get(), stream_), "launch a graph");
}

GraphCache::Graph GraphCache::record(const std::function<void()>& enqueue) {
  if (!recorder_) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    recorder_.reset(stream);
  }
  check(cudaStreamBeginCapture(recorder_.get(), cudaStreamCaptureModeThreadLocal), "begin a capture");
  cudaStream_t callers = std::exchange(stream_, recorder_.get());
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  stream_ = callers;

  cudaGraph_t recorded = nullptr;
  const cudaError_t ending = cudaStreamEndCapture(recorder_.get(), &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check(ending, "end a capture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, recorded, 0), "make a graph");
  return {executable, cudaGraphExecDestroy};
}

}  // namespace fusefit::kernels::cuda
