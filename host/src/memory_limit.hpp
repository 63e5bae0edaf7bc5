#pragma once

#include <cstddef>

namespace fusefit {

/// The bytes of host memory that this process may use: the machine's, its container's or its `ulimit`.
std::size_t host_memory_limit();

}  // namespace fusefit
