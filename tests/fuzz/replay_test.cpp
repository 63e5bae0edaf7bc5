// The fuzzer's finds, and a short seeded run of its harness.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "fuzz/harness.hpp"

namespace fusefit::test {
namespace {

TEST(Fuzz, EveryFindIsHandled) {
  int finds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(FINDS)) {
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    EXPECT_NO_THROW(exercise(bytes.str())) << entry.path();
    ++finds;
  }
  EXPECT_GT(finds, 0);
}

/// Puts a mark in the place of a few bytes, or an awkward number in the place of another.
void damage(std::string& bytes, std::mt19937& random) {
  constexpr std::string_view marks = "\n\r\t ,;:#\"'{}%@-.e019a()\xFF", digits = "0123456789";
  const char* const numbers[] = {"0", "-1", "3", "1e300", "0.5", "null", "2147483648", "9223372036854775807"};
  const std::size_t at = random() % (bytes.size() + 1), number = bytes.find_first_of(digits, at);
  if (random() % 2 == 0 && number != std::string::npos) {
    bytes.replace(number, bytes.find_first_not_of(digits, number) - number,
                  numbers[random() % std::size(numbers)]);
    return;
  }
  const std::size_t removed = random() % 31 == 0 ? bytes.size() : random() % 3, added = random() % 2;
  bytes.replace(at, removed, added, marks[random() % marks.size()]);
}

TEST(Fuzz, DamageIsRefusedOrLeavesAFileThatCanBeUsed) {
  std::mt19937 random(1);
  for (const std::string& seed : fuzz_seeds()) {
    ASSERT_TRUE(exercise(seed)) << seed;
    int accepted = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = seed;
      for (int edit = 0; edit <= trial % 3; ++edit) damage(bytes, random);
      EXPECT_NO_THROW(accepted += exercise(bytes)) << bytes;
    }
    EXPECT_GT(accepted, 0) << seed;
  }
}

}  // namespace
}  // namespace fusefit::test
