#include "text.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "fusefit/io/printable.hpp"

namespace fusefit::io {
namespace {

/// The first character and its length, which is not positive where the bytes are no character.
std::pair<char32_t, Index> first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const Index length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return {code, length};
}

/// Controls, and the marks that reverse the text after them.
bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string normalised(std::string_view text, int options) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const Index size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                  &bytes, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool escape = length <= 0 || steers_terminal(code);
    result += escape ? fmt::format("\\x{:02X}", static_cast<unsigned char>(text[0])) : text.substr(0, length);
    text.remove_prefix(escape ? 1 : length);
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break_space)))
    text.remove_prefix(is_blank(text.front()) ? 1 : no_break_space.size());
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break_space)))
    text.remove_suffix(is_blank(text.back()) ? 1 : no_break_space.size());
  return text;
}

std::string to_utf8(std::u32string_view text) {
  std::string result;
  for (const char32_t character : text) {
    const auto code = static_cast<utf8proc_int32_t>(character);
    if (!utf8proc_codepoint_valid(code)) break;
    std::array<utf8proc_uint8_t, 4> bytes{};
    result.append(bytes.data(), bytes.data() + utf8proc_encode_char(code, bytes.data()));
  }
  return result;
}

std::u32string from_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length <= 0) break;
    codes += code;
    text.remove_prefix(length);
  }
  return codes;
}

std::string composed(std::string_view text) { return normalised(text, UTF8PROC_COMPOSE); }

std::string folded(std::string_view text) {
  std::string result =
      lower(normalised(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
  std::erase_if(result, [](char c) { return is_blank(c) || c == '\n'; });
  return result;
}

std::string_view take_token(std::string_view& rest) {
  const auto first = std::find_if_not(rest.begin(), rest.end(), is_blank);
  const auto last = std::find_if(first, rest.end(), is_blank);
  rest = {last, rest.end()};
  return {first, last};
}

bool means_missing(std::string_view text) {
  constexpr std::string_view spellings[] = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null"};
  constexpr std::size_t longest = 4;
  return text.size() <= longest && std::ranges::find(spellings, lower(text)) != std::end(spellings);
}

std::optional<std::string_view> Lines::next() {
  if (rest_.empty()) return std::nullopt;
  // In windows, so that a text which has only one of the two ends is not searched whole for each line.
  constexpr std::size_t window = 2048;
  std::size_t length = 0;
  for (std::size_t found = window; found == window; length += found) {
    std::string_view part = rest_.substr(length, window);
    part = part.substr(0, part.find('\n'));
    found = std::min(part.find('\r'), part.size());
  }
  const std::string_view line = rest_.substr(0, length);
  rest_.remove_prefix(length);
  if (rest_.starts_with('\r')) rest_.remove_prefix(1);
  if (rest_.starts_with('\n')) rest_.remove_prefix(1);
  ++number_;
  return line;
}

}  // namespace fusefit::io
