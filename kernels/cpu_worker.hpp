#pragma once

#include "backend.hpp"

namespace fusefit::kernels {

/// A one-thread CPU back end for part of `parent`'s work, on the instruction set that `parent` has if it is a
/// CPU. Its memory is the system's, since a caller's allocator need not serve several threads.
std::unique_ptr<Backend> make_cpu_worker(const Backend& parent);

}  // namespace fusefit::kernels
