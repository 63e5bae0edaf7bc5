#pragma once

#include <string>
#include <vector>

#include "fusefit/view.hpp"

namespace fusefit::io {

/// Refuses a file that would take `bytes` to hold, where that leaves no room to work on it.
void require_memory(const std::string& path, double bytes);

/// Asks for huge pages, which make the first write to a large block several times faster.
void prefer_huge_pages(void* start, std::size_t bytes);

template <class Container>
void reserve_large(Container& values, std::size_t count) {
  values.reserve(count);
  prefer_huge_pages(values.data(), values.capacity() * sizeof(values[0]));
}

}  // namespace fusefit::io
