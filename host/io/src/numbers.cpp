#include "numbers.hpp"

#include <algorithm>
#include <charconv>

#include "plain_number.hpp"

namespace fusefit::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// Fortran writes 1.5D+02, and leaves the letter out of 1.5-102.
std::optional<double> parse_fortran(std::string_view text, char mark) {
  const std::size_t at = text.find_first_of("dD+-");
  if (at == none || at + 1 == text.size()) return std::nullopt;
  const bool letter = text[at] == 'd' || text[at] == 'D', has_mark = text.find(mark) < at;
  if (letter ? !has_mark && is_digit(text[at + 1]) : text.find(mark) > 1 || text.size() != at + 4)
    return std::nullopt;
  const std::string usual = fmt::format("{}e{}", text.substr(0, at), text.substr(at + letter));
  const PlainNumber number = scan_number(usual.data(), usual.data() + usual.size(), mark);
  return number.stop == usual.data() + usual.size() ? std::optional(number.value) : std::nullopt;
}

std::optional<double> parse_with(std::string_view text, char mark) {
  double sign = 1;
  for (const std::string_view prefix : {"-", "\u2212", "+"}) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    sign = prefix == "+" ? 1 : -1;
    break;
  }
  if (text.empty() || !(is_digit(text[0]) || text[0] == mark)) return std::nullopt;
  const char *const first = text.data(), *const end = first + text.size();
  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, mark);
  if (fast_float::from_chars_advanced(first, end, value, options).ptr != end)
    value = parse_fortran(text, mark).value_or(NAN);
  return std::isfinite(value) ? std::optional(sign * value) : std::nullopt;
}

}  // namespace

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

std::optional<Index> parse_integer(std::string_view text) {
  Index value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> parse_number(std::string_view text) {
  // Most cells of sparse data are a single digit.
  if (text.size() == 1 && is_digit(text[0])) return text[0] - '0';
  return parse_with(text, '.');
}

std::optional<double> parse_comma_number(std::string_view text) {
  if (text.find(',') == none || text.ends_with(',')) return std::nullopt;
  return parse_with(text, ',');
}

bool may_be_thousands(std::string_view number) {
  number.remove_prefix(number.find_first_of("0123456789.,"));
  const std::size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number.front() != '0' && number.size() == mark + 4 &&
         is_digits(number.substr(mark + 1));
}

bool is_code(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  return text.size() > 1 && is_digits(text) &&
         (text[0] == '0' ? !negative : parse_integer(text).value_or(INT64_MAX) > Index{1} << 53);
}

bool is_dressed_number(std::string_view text) {
  constexpr std::u32string_view dress = U",.'\u2019 \u00A0\u202F%$\u20AC\u00A3\u00A5()";
  std::u32string rest = from_utf8(text);
  if (std::erase_if(rest, [&](char32_t c) { return dress.find(c) != none; }) == 0) return false;
  const std::string digits = to_utf8(rest);
  return is_digits(std::string_view(digits).substr(digits.starts_with('-')));
}

}  // namespace fusefit::io
