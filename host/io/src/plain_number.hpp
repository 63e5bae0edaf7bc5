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
  std::uint64_t digits = 0;
  const auto take_digits = [&](const char* limit) {
    for (unsigned digit = 0; stop != limit && (digit = *stop - '0') < 10; ++stop)
      digits = 10 * digits + digit;
  };
  take_digits(end);
  const Index whole = stop - at;
  const bool has_mark = stop != end && *stop == mark;
  // An integer under 2^53 and a small power of ten are exact, so their quotient is rounded correctly.
  constexpr Index most_digits = 15, most_places = 8;
  static constexpr double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
  if (has_mark) {
    ++stop;
    take_digits(end - stop > most_places ? stop + most_places : end);
  }
  const Index places = stop - at - whole - has_mark;
  if (whole + places == 0) return {};
  auto value = static_cast<double>(static_cast<std::int64_t>(digits));
  if (whole + places > most_digits || (stop != end && (is_digit(*stop) || (*stop | ' ') == 'e'))) {
    const fast_float::parse_options options(fast_float::chars_format::general, mark);
    double exact = 0;
    stop = fast_float::from_chars_advanced(at, end, exact, options).ptr;
    if (!std::isfinite(exact) || stop == at + whole) return {};
    value = exact;
  } else if (has_mark) {
    value /= powers[places];
  } else if (whole > 1 && *at == '0') {
    return {};
  }
  return {stop, std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63), has_mark};
}

}  // namespace fusefit::io
