// Small pieces of text handling that every reader uses.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "fusefit/error.hpp"
#include "fusefit/view.hpp"

namespace fusefit::io {

template <class... Argument>
[[noreturn]] void refuse(fmt::format_string<Argument...> message, Argument&&... arguments) {
  throw Error(ErrorCode::bad_input, fmt::format(message, std::forward<Argument>(arguments)...));
}

/// A user's text for a message: printable, shortened and in quotes.
std::string quote(std::string_view text);
/// Of ASCII letters only.
std::string lower(std::string_view text);
/// Takes off blanks and no-break spaces.
std::string_view trim(std::string_view text);

/// Both stop at the first thing that is not a character.
std::string to_utf8(std::u32string_view text);
std::u32string from_utf8(std::string_view text);
/// Unicode's NFC, in which an accented letter has one spelling. Bytes that are not UTF-8 stay as they are.
std::string composed(std::string_view text);
/// What is left of a name without its letter case, blanks, invisible marks and typographic variants.
std::string folded(std::string_view text);

inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Takes the next run of characters between blanks off the front of `rest`; empty at its end.
std::string_view take_token(std::string_view& rest);

/// Whether the text is one of the usual ways to write a missing value, an empty cell included.
bool means_missing(std::string_view text);

/// Walks over the lines of a text, which may end in LF, CRLF or CR.
class Lines {
 public:
  explicit Lines(std::string_view text, Index lines_before = 0) : rest_(text), number_(lines_before) {}

  /// The next line, without its end.
  std::optional<std::string_view> next();
  /// The number of the line last returned, from 1.
  Index number() const { return number_; }
  /// The text after that line.
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  Index number_;
};

}  // namespace fusefit::io
