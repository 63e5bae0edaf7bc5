// Numbers as files spell them.
#pragma once

#include "text.hpp"

namespace fusefit::io {

bool is_digits(std::string_view text);
std::optional<Index> parse_integer(std::string_view text);
/// A finite number with a decimal point, if any. Fortran's exponents and the typographic minus count.
std::optional<double> parse_number(std::string_view text);
/// A finite number that has a decimal comma.
std::optional<double> parse_comma_number(std::string_view text);

/// Whether a number's one mark reads as thousands too, as that of 1,234 does and of 0,234 and 1,23 does not.
bool may_be_thousands(std::string_view number);
/// Digits that say more than their value as f64: 007, or an integer past 2^53.
bool is_code(std::string_view text);
/// A number that is written for the eye: 12%, $5, 1 234,5 or (7).
bool is_dressed_number(std::string_view text);

}  // namespace fusefit::io
