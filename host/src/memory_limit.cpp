#include "memory_limit.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <iomanip>

#include "backend.hpp"
#include "require.hpp"

namespace fusefit {

std::size_t host_memory_limit() {
  std::size_t bytes = kernels::cpu_device().memory_bytes;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

void require_memory(std::string_view what, double bytes, std::string_view place, std::size_t limit) {
  const auto there = static_cast<double>(limit);
  if (bytes <= there) return;
  fail(ErrorCode::out_of_memory, what, " would need ", std::fixed, std::setprecision(1), bytes / 0x1p30,
       " GiB of memory, and ", place, " has ", there / 0x1p30, " GiB");
}

void require_host_memory(std::string_view what, double bytes) {
  if (bytes >= surely_fits) require_memory(what, bytes, "the host", host_memory_limit());
}

}  // namespace fusefit
