// Streams and graphs. Work is done at once, within the call that enqueues it, unless the stream is being
// captured: then it is only recorded, and done by each launch of the graph.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
  bool spoiled = false;  ///< by a call that no capture allows
};

struct CUstream_st {
  int device;
  std::unique_ptr<CUgraph_st> capture;
};

namespace fusefit::emulator {

/// Makes `error` the thread's last one.
cudaError_t refuse(cudaError_t error);

/// Whether the stream is on the current device. The default stream is not: the back end has no business
/// there.
bool usable(cudaStream_t stream);
/// `work` runs in a DeviceTurn, and must own all that it needs.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/// Refuses a call, and with it the capture that is going on.
cudaError_t spoil_capture(cudaStream_t stream);
/// Whether this thread is capturing any stream.
bool capturing();

/// Marks the emulator's own work, whose use of the heap a test must not hold against the library.
struct RuntimeCall {
  RuntimeCall() { ++depth; }
  RuntimeCall(const RuntimeCall&) = delete;
  ~RuntimeCall() { --depth; }

  static bool active() { return depth > 0; }
  static inline thread_local int depth = 0;
};

/// What this thread has started so far, one by one and as graphs.
struct Submissions {
  std::int64_t direct = 0, graphs = 0;
};
Submissions submissions();

}  // namespace fusefit::emulator
