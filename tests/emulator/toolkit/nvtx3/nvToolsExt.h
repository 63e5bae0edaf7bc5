// The twin of NVTX. A test may stand in for the profiler.
#pragma once

namespace fusefit::emulator {

/// Gets the name of each range that opens, and null when one closes.
inline thread_local void (*range_watcher)(const char* name) = nullptr;

}  // namespace fusefit::emulator

inline int nvtxRangePushA(const char* message) {
  if (fusefit::emulator::range_watcher != nullptr) fusefit::emulator::range_watcher(message);
  return 0;
}
inline int nvtxRangePop() { return nvtxRangePushA(nullptr); }
