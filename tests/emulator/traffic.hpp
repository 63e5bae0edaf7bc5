// Counts what traced kernels move. These are counts of the source's accesses, not timings: there is no cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "emulator/tracing.hpp"

namespace fusefit::emulator {

struct Traffic {
  /// Global memory, as the 32-byte sectors that each of a warp's requests touches.
  std::int64_t bytes_read = 0, bytes_written = 0;
  /// What each launch read before writing it, and what it wrote, with every byte counted once.
  std::int64_t distinct_bytes = 0;
  /// Passes through the 32 banks of shared memory, and how many the same requests take without a conflict.
  std::int64_t bank_passes = 0, least_bank_passes = 0;

  std::int64_t bytes() const { return bytes_read + bytes_written; }
  Traffic operator-(const Traffic& earlier) const {
    return {bytes_read - earlier.bytes_read, bytes_written - earlier.bytes_written,
            distinct_bytes - earlier.distinct_bytes, bank_passes - earlier.bank_passes,
            least_bank_passes - earlier.least_bank_passes};
  }
};

/// The traffic of the kernels that `work` launches. The census calls it by `name`.
Traffic count_traffic(const std::function<void()>& work, const char* name = "");
/// Within such work: its name, and its traffic up to now. Elsewhere both are empty.
const char* counted_work();
Traffic traffic_so_far();

/// A library's twin counts each of its operands once.
void count_library(std::int64_t bytes_read, std::int64_t bytes_written);
void count_distinct(std::size_t bytes);
void count_global(const void* address, std::size_t bytes, Access access, const void* site);
void count_shared(std::size_t offset, std::size_t bytes, const void* site);

}  // namespace fusefit::emulator
