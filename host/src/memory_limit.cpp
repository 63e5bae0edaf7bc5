#include "memory_limit.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "backend.hpp"

namespace fusefit {

std::size_t host_memory_limit() {
  std::size_t bytes = kernels::cpu_device().memory_bytes;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

}  // namespace fusefit
