// The file has the program's path, and then a line of tab-separated fields for each kernel.
#include "emulator/census.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace fusefit::emulator {
namespace {

struct Record {
  unsigned most_threads = 0;
  // Of the launch that moved the most bytes:
  unsigned threads = 0;
  std::size_t shared_bytes = 0;
  Traffic traffic;
  std::string work;
};

struct Census {
  /// By the kernel's distance from a function that the program's symbols also name.
  std::map<std::intptr_t, Record> records;

  Census() = default;
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census() {
    const char* path = std::getenv("FUSEFIT_EMULATOR_CENSUS");
    if (path == nullptr) return;
    std::ofstream file(path);
    std::error_code ignored;
    file << std::filesystem::read_symlink("/proc/self/exe", ignored).string() << '\n';
    for (const auto& [offset, record] : records) {
      const Traffic& traffic = record.traffic;
      file << offset << '\t' << record.most_threads << '\t' << record.threads << '\t' << record.shared_bytes
           << '\t' << traffic.bytes() << '\t' << traffic.distinct_bytes << '\t' << traffic.bank_passes << '\t'
           << traffic.least_bank_passes << '\t' << record.work << '\n';
    }
  }
} census;

}  // namespace

void note_launch(const void* kernel, const cudaLaunchConfig_t& configuration, const Traffic& traffic) {
  Record& record = census.records[reinterpret_cast<std::intptr_t>(kernel) -
                                  reinterpret_cast<std::intptr_t>(cudaGetLastError)];
  const unsigned threads = configuration.blockDim.x;
  record.most_threads = std::max(record.most_threads, threads);
  if (record.threads > 0 && traffic.bytes() <= record.traffic.bytes()) return;
  record = {record.most_threads, threads, configuration.dynamicSmemBytes, traffic, counted_work()};
}

}  // namespace fusefit::emulator
