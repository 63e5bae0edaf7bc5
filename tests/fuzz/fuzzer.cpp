// libFuzzer's entry points. tests/fuzz/run builds and runs them.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/harness.hpp"

/// Writes the seeds into the folders data and models, under FUSEFIT_FUZZ_CORPUS.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* folder = std::getenv("FUSEFIT_FUZZ_CORPUS");
  if (folder == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : fusefit::test::fuzz_seeds()) {
    const std::string kind = fusefit::test::is_archive(seed) ? "/models/" : "/data/";
    std::ofstream(folder + kind + std::to_string(number++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fusefit::test::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
