// Replays sequences of launches that come again, as CUDA graphs.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "common/portable.hpp"

namespace fusefit::kernels::cuda {

class GraphCache {
 public:
  /// The steps that all graphs together may hold, where each graph counts for at least `least_steps`.
  static constexpr Index most_steps = 1 << 14, least_steps = 8;

  /// `stream` is the variable that launches read. It names a private stream while a graph is recorded, so the
  /// caller's stream is never in a capture that the caller did not begin.
  GraphCache(int ordinal, cudaStream_t& stream) : ordinal_(ordinal), stream_(stream) {}
  ~GraphCache();

  /// Does what `enqueue` does, which must depend on nothing but `key`. Making a graph costs more than its
  /// launches, so a key is recorded when it comes a second time. A caller's own capture sees plain launches.
  void run(const std::string& key, Index steps, const std::function<void()>& enqueue);
  /// To build keys in, so that a replay allocates nothing.
  std::string& room_for_key() { return room_; }

 private:
  using Graph = std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)>;
  struct Entry {
    Index last_call = 0, steps = 0;
    Graph graph{nullptr, cudaGraphExecDestroy};
  };
  static constexpr std::size_t most_keys = 1 << 14;

  bool make_room(Index steps, Index earlier_call);
  /// Null if the capture failed.
  Graph record(const std::function<void()>& enqueue);

  int ordinal_;
  cudaStream_t& stream_;
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> recorder_{nullptr, cudaStreamDestroy};
  std::string room_;
  std::unordered_map<std::string, Entry> entries_;
  std::map<Index, Entry*> recorded_;  ///< those with a graph, by their last call
  Index calls_ = 0, held_steps_ = 0;
};

}  // namespace fusefit::kernels::cuda
