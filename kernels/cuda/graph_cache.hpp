// Replays sequences of launches that come again, as CUDA graphs.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <list>
#include <memory>
#include <string>

namespace fusefit::kernels::cuda {

class GraphCache {
 public:
  /// `stream` is the variable that launches read. It names a private stream while a graph is recorded, so the
  /// caller's stream is never in a capture that the caller did not begin.
  GraphCache(int ordinal, cudaStream_t& stream) : ordinal_(ordinal), stream_(stream) {}
  ~GraphCache();

  /// Does what `enqueue` does, which must depend on nothing but `key`. Making a graph costs more than its
  /// launches, so a key is recorded when it comes a second time. A caller's own capture sees plain launches.
  void run(const std::string& key, const std::function<void()>& enqueue);
  /// To build keys in, so that a replay allocates nothing.
  std::string& room_for_key() { return room_; }

 private:
  using Graph = std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)>;
  struct Entry {
    std::string key;
    Graph graph{nullptr, cudaGraphExecDestroy};
  };
  static constexpr std::size_t capacity = 64;

  Graph record(const std::function<void()>& enqueue);

  int ordinal_;
  cudaStream_t& stream_;
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> recorder_{nullptr, cudaStreamDestroy};
  std::string room_;
  std::list<Entry> entries_;  ///< the last used first
};

}  // namespace fusefit::kernels::cuda
