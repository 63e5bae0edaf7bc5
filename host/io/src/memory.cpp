#include "memory.hpp"

#include <sys/mman.h>

#include <memory>

#include "memory_limit.hpp"
#include "text.hpp"

namespace fusefit::io {

void require_memory(const std::string& path, double bytes) {
  constexpr double always_there = 0x1p24, share = 0.75;
  if (bytes < always_there) return;
  const auto limit = static_cast<double>(host_memory_limit());
  if (bytes <= share * limit) return;
  throw Error(
      ErrorCode::out_of_memory,
      fmt::format("{}: holding it needs about {:.3g} GiB, over three quarters of the {:.3g} GiB of memory",
                  path, bytes * 0x1p-30, limit * 0x1p-30));
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

}  // namespace fusefit::io
