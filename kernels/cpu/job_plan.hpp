// The scratch memory and the threads that an operation takes.
#pragma once

#include <algorithm>

#include "buffer.hpp"

namespace fusefit::kernels::cpu {

/// Lays arrays end to end in an operation's scratch. Take them all, then reserve, then ask where they are.
class ScratchLayout {
 public:
  /// `count` arrays of one size, each on cache lines of its own.
  template <class T>
  struct Arrays {
    const ScratchLayout* layout;
    Index offset, bytes;
    T* operator[](Index i) const { return reinterpret_cast<T*>(layout->start_ + offset + i * bytes); }
  };

  template <class T>
  Arrays<T> take(Index count, Index size) {
    const Arrays<T> arrays{this, bytes_, round_up<Index>(size * sizeof(T), 64)};
    bytes_ += count * arrays.bytes;
    return arrays;
  }
  void reserve(Backend& backend, Buffer<std::byte>& scratch) {
    scratch.reserve(backend, bytes_);
    start_ = raw(scratch.data());
  }

 private:
  std::byte* start_ = nullptr;
  Index bytes_ = 0;
};

/// Threads for a job of so many multiplications: waking one costs about as much as half a million.
inline int team_for(const Backend& backend, double multiplications) {
  return static_cast<int>(std::clamp<double>(multiplications / 5e5, 1, backend.threads()));
}

}  // namespace fusefit::kernels::cpu
