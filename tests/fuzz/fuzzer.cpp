// libFuzzer's entry points. tests/fuzz/run builds and runs them.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/harness.hpp"

/// Writes the seeds into the folder that FUSEFIT_FUZZ_SEEDS names.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* folder = std::getenv("FUSEFIT_FUZZ_SEEDS");
  if (folder == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : fusefit::test::fuzz_seeds())
    std::ofstream(std::string(folder) + "/seed-" + std::to_string(number++), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fusefit::test::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
