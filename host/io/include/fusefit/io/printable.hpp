#pragma once

#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace fusefit::io {

/// The text made harmless on a terminal: control characters, and bytes that are not UTF-8, become \xNN.
std::string printable(std::string_view text);

}  // namespace fusefit::io
#pragma GCC visibility pop
