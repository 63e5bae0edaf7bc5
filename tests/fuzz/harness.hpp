// What is done with each fuzzed file, under libFuzzer and in the tests alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fusefit::test {

/// Small valid files of every format.
std::vector<std::string> fuzz_seeds();

/// Whether the bytes start as a safetensors file does.
bool is_archive(std::string_view bytes);

/// Reads the bytes in every way that a command could, and uses what was read. Returns whether any way
/// accepted them. A refusal is a fusefit::Error; whatever else goes wrong escapes as another exception, or is
/// a crash.
bool exercise(std::string_view bytes);

}  // namespace fusefit::test
