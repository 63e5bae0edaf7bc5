// The readers' inner loop: a number that is read where it stands, before its cell's end is known.
#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "text.hpp"

namespace fusefit::io {

struct PlainNumber {
  const char* stop = nullptr;  ///< null where there is none
  double value = 0;
  bool has_mark = false;
};

/// A run of decimal digits as one integer, modulo 2^64.
class Digits {
 public:
  static constexpr std::uint64_t powers[] = {1,       10,        100,        1'000,      10'000,
                                             100'000, 1'000'000, 10'000'000, 100'000'000};

  /// Adds the digits from `at` on, and returns where they end.
  [[gnu::always_inline]] const char* take(const char* at, const char* end) {
    for (unsigned digit = 0; at != end && (digit = *at - '0') < 10; ++at) value = 10 * value + digit;
    return at;
  }

  /// The same for at most eight digits, with no branch on their count.
  [[gnu::always_inline]] const char* take_eight(const char* at, const char* end) {
    if (end - at < 8) return take(at, end);
    constexpr std::uint64_t ones = 0x0101010101010101;
    std::uint64_t word = 0;
    std::memcpy(&word, at, 8);
    word ^= '0' * ones;
    // A byte above 9 gets its top bit set. What it carries reaches only later bytes.
    const int count = std::countr_zero(((word + (128 - 10) * ones) | word) & 128 * ones) / 8;
    const int half_shift = 32 - 4 * count;
    value = powers[count] * value + number_of(word << half_shift << half_shift);
    return at + count;
  }

  std::uint64_t value = 0;

 private:
  /// Of eight digits, the first in the lowest byte.
  static std::uint64_t number_of(std::uint64_t word) {
    word = (10 * word + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (100 * word + (word >> 16)) & 0x0000FFFF0000FFFF;
    return (10'000 * word + (word >> 32)) & 0xFFFFFFFF;
  }
};

/// The number that starts at `at`, with `mark` as its decimal mark. Gives up on all that needs a second look:
/// codes, infinities and words. parse_number reads the others alike.
[[gnu::always_inline]] inline PlainNumber scan_number(const char* at, const char* end, char mark) {
  if (at == end) return {};
  // Signs are as good as random, so they are taken without a branch.
  const std::uint64_t negative = *at == '-';
  at += negative | (*at == '+');
  Digits digits;
  const char* stop = digits.take(at, end);
  const Index whole = stop - at;
  const bool has_mark = stop != end && *stop == mark;
  if (has_mark) stop = digits.take_eight(stop + 1, end);
  const Index places = stop - at - whole - has_mark;
  if (whole + places == 0) return {};
  // An integer under 2^53 and a small power of ten are exact, so their quotient is rounded correctly.
  constexpr Index most_digits = 15;
  const auto exact = [](std::uint64_t number) {
    return static_cast<double>(static_cast<std::int64_t>(number));
  };
  double value = exact(digits.value);
  if (whole + places > most_digits || (stop != end && (is_digit(*stop) || (*stop | ' ') == 'e'))) {
    const fast_float::parse_options options(fast_float::chars_format::general, mark);
    double general = 0;
    stop = fast_float::from_chars_advanced(at, end, general, options).ptr;
    if (!std::isfinite(general) || stop == at + whole) return {};
    value = general;
  } else if (has_mark) {
    value /= exact(Digits::powers[places]);
  } else if (whole > 1 && *at == '0') {
    return {};
  }
  return {stop, std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63), has_mark};
}

}  // namespace fusefit::io
