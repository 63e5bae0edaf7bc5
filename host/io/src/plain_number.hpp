// The readers' inner loop: a number that is read where it stands, before its cell's end is known.
#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <cmath>

#include "text.hpp"

namespace fusefit::io {

struct PlainNumber {
  const char* stop = nullptr;  ///< null where there is none
  double value = 0;
  bool has_mark = false;
};

/// The number that starts at `at`, with `mark` as its decimal mark. Gives up on all that needs a second look:
/// codes, infinities and words. parse_number reads the others alike.
[[gnu::always_inline]] inline PlainNumber scan_number(const char* at, const char* end, char mark) {
  if (at == end) return {};
  // Signs are as good as random, so they are taken without a branch.
  const std::uint64_t negative = *at == '-';
  at += negative | (*at == '+');
  const char* stop = at;
  std::uint64_t whole = 0;
  for (; stop != end && is_digit(*stop); ++stop) whole = 10 * whole + (*stop - '0');
  const bool has_mark = stop != end && *stop == mark;
  auto value = static_cast<double>(static_cast<std::int64_t>(whole));
  if (has_mark || (stop != at && stop != end && (*stop == 'e' || *stop == 'E'))) {
    const fast_float::parse_options options(fast_float::chars_format::general, mark);
    stop = fast_float::from_chars_advanced(at, end, value, options).ptr;
    if (!std::isfinite(value)) return {};
  } else if (stop - at > 1 && (stop - at > 15 || *at == '0')) {
    return {};
  }
  if (stop == at) return {};
  return {stop, std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63), has_mark};
}

}  // namespace fusefit::io
