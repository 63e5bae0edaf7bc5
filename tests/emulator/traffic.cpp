// The hardware serves a warp's 32 accesses as one request. Here lanes run one after another, so a request is
// put together again from each lane's n-th visit to the same instruction within a round.
#include "emulator/traffic.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/scheduler.hpp"

namespace fusefit::emulator {
namespace {

constexpr std::size_t sector_bytes = 32, bank_bytes = 4, banks = 32;

struct Piece {
  std::size_t start = 0, bytes = 0;
};
using Request = std::array<Piece, warp_lanes>;

enum class Kind { global_read, global_write, shared };

struct Site {
  Kind kind = Kind::shared;
  std::array<std::size_t, warp_lanes> visits = {};
  std::vector<Request> requests;
};

Traffic* counts = nullptr;
const char* work_name = "";
std::unordered_map<const void*, Site> sites;

void record(Kind kind, Piece piece, const void* instruction) {
  if (counts == nullptr) return;
  Site& site = sites[instruction];
  const unsigned lane = threadIdx.x % warp_lanes;
  const std::size_t visit = site.visits[lane]++;
  if (visit == site.requests.size()) site.requests.emplace_back();
  site.kind = kind;
  site.requests[visit][lane] = piece;
}

/// The distinct units of `unit_bytes` that some lanes touch.
std::vector<std::size_t> units(const Piece* first, const Piece* last, std::size_t unit_bytes) {
  std::vector<std::size_t> touched;
  for (const Piece* piece = first; piece != last; ++piece) {
    if (piece->bytes == 0) continue;
    const std::size_t end = piece->start + piece->bytes;
    for (std::size_t unit = piece->start / unit_bytes; unit * unit_bytes < end; ++unit)
      touched.push_back(unit);
  }
  std::sort(touched.begin(), touched.end());
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
  return touched;
}

/// Accesses of 8 and 16 bytes are served a half and a quarter of the warp at a time. Lanes that want the same
/// word share it; different words of one bank take a pass each.
void count_passes(const Request& request) {
  std::size_t widest = 0;
  for (const Piece& piece : request) widest = std::max(widest, piece.bytes);
  const int together = widest > 8 ? 8 : widest > 4 ? 16 : 32;
  for (int lane = 0; lane < warp_lanes; lane += together) {
    const std::vector<std::size_t> words = units(&request[lane], &request[lane] + together, bank_bytes);
    std::array<int, banks> demand = {};
    for (const std::size_t word : words) ++demand[word % banks];
    counts->bank_passes += *std::max_element(demand.begin(), demand.end());
    counts->least_bank_passes += (words.size() + banks - 1) / banks;
  }
}

}  // namespace

Traffic count_traffic(const std::function<void()>& work, const char* name) {
  if (!tracing) fail("traffic can be counted only in the tracing build");
  Traffic traffic;
  counts = &traffic;
  work_name = name;
  const std::unique_ptr<Traffic, void (*)(Traffic*)> stop(counts, [](Traffic*) { counts = nullptr; });
  work();
  return traffic;
}

const char* counted_work() { return counts != nullptr ? work_name : ""; }

Traffic traffic_so_far() { return counts != nullptr ? *counts : Traffic{}; }

void count_library(std::int64_t bytes_read, std::int64_t bytes_written) {
  if (counts == nullptr) return;
  counts->bytes_read += bytes_read;
  counts->bytes_written += bytes_written;
  counts->distinct_bytes += bytes_read + bytes_written;
}

void count_distinct(std::size_t bytes) {
  if (counts != nullptr) counts->distinct_bytes += static_cast<std::int64_t>(bytes);
}

void count_global(const void* address, std::size_t bytes, Access access, const void* site) {
  record(access == Access::read ? Kind::global_read : Kind::global_write,
         {reinterpret_cast<std::uintptr_t>(address), bytes}, site);
}

void count_shared(std::size_t offset, std::size_t bytes, const void* site) {
  record(Kind::shared, {offset, bytes}, site);
}

void end_round() {
  if (sites.empty()) return;
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): whole numbers add in any order
  for (const auto& [instruction, site] : sites) {
    for (const Request& request : site.requests) {
      if (site.kind == Kind::shared) {
        count_passes(request);
      } else {
        (site.kind == Kind::global_read ? counts->bytes_read : counts->bytes_written) +=
            sector_bytes * units(request.data(), request.data() + warp_lanes, sector_bytes).size();
      }
    }
  }
  sites.clear();
}

}  // namespace fusefit::emulator
