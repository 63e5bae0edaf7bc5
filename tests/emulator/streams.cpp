#include "emulator/streams.hpp"

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"

using namespace fusefit::emulator;

struct CUgraphExec_st {
  std::vector<std::function<void()>> nodes;
};

namespace {

thread_local int captures = 0;
thread_local Submissions submitted;

int current_device() {
  int device = 0;
  cudaGetDevice(&device);
  return device;
}

}  // namespace

namespace fusefit::emulator {

bool usable(cudaStream_t stream) { return stream != nullptr && stream->device == current_device(); }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream->capture) {
    if (stream->capture->spoiled) return refuse(cudaErrorStreamCaptureInvalidated);
    stream->capture->nodes.push_back(std::move(work));
  } else {
    const DeviceTurn turn;
    ++submitted.direct;
    work();
  }
  return cudaSuccess;
}

cudaError_t spoil_capture(cudaStream_t stream) {
  stream->capture->spoiled = true;
  return refuse(cudaErrorStreamCaptureUnsupported);
}

bool capturing() { return captures > 0; }

Submissions submissions() { return submitted; }

}  // namespace fusefit::emulator

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = new CUstream_st{current_device(), nullptr};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (stream->capture) fail("a stream was destroyed during its capture");
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  return stream->capture ? spoil_capture(stream) : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  if (stream->capture) return refuse(cudaErrorIllegalState);
  stream->capture = std::make_unique<CUgraph_st>();
  ++captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  if (!stream->capture) return refuse(cudaErrorIllegalState);
  std::unique_ptr<CUgraph_st> captured = std::move(stream->capture);
  --captures;
  if (captured->spoiled) return refuse(cudaErrorStreamCaptureInvalidated);
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  *status = !stream->capture           ? cudaStreamCaptureStatusNone
            : stream->capture->spoiled ? cudaStreamCaptureStatusInvalidated
                                       : cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  if (graph == nullptr) return refuse(cudaErrorInvalidValue);
  *executable = new CUgraphExec_st{graph->nodes};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (!usable(stream)) return refuse(cudaErrorInvalidResourceHandle);
  if (stream->capture) return spoil_capture(stream);
  const DeviceTurn turn;
  const RuntimeCall own_work;
  ++submitted.graphs;
  for (const auto& node : executable->nodes) node();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
