// Refusals of work that cannot fit in memory, before it starts: the system would promise the memory, and end
// the process once the pages were written.
#pragma once

#include <cstddef>
#include <string_view>

namespace fusefit {

/// Below this many bytes, asking for the size of the memory would cost more than the work.
inline constexpr double surely_fits = 0x1p28;

/// The bytes of host memory that this process may use: the machine's, its container's or its `ulimit`.
std::size_t host_memory_limit();

// `what` names the argument and the need, as in "x: its rows".
void require_memory(std::string_view what, double bytes, std::string_view place, std::size_t limit);
void require_host_memory(std::string_view what, double bytes);

}  // namespace fusefit
