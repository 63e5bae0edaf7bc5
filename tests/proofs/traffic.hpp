// The global bytes and bank passes of the main kernels, beside the least possible. The least bytes are each
// input read once and each output written once. The emulator has no cache, so a tile that several blocks read
// counts each time. The bounds sit a little above today's counts, to catch regressions. None is a timing.
#pragma once

#include <cstdio>

#include "emulator/machine.hpp"
#include "emulator/traffic.hpp"
#include "reference/array.hpp"
#include "support/placed.hpp"

namespace fusefit::test {

/// As multiples of the least possible.
struct Bounds {
  double bytes, bank_passes;
};

class TrafficTest : public testing::Test {
 protected:
  static Context open_default_card() {
    emulator::machine() = {};
    return Context({.device = "cuda"});
  }

  /// A word is 4 bytes. It prints a row of the table in docs/performance/kernels.md.
  static emulator::Traffic expect_within(const std::string& name, const Bounds& bounds, Index least_words,
                                         const std::function<void()>& work) {
    SCOPED_TRACE(name);
    const emulator::Traffic traffic = emulator::count_traffic(work, name.c_str());
    const double bytes = traffic.bytes(), least_bytes = 4.0 * least_words;
    const double passes = traffic.bank_passes, least_passes = traffic.least_bank_passes;
    std::printf("| %s | %.0f | %.2f | %.2f | %.2f |\n", name.c_str(), least_bytes / 1024,
                traffic.distinct_bytes / least_bytes, bytes / least_bytes,
                least_passes > 0 ? passes / least_passes : 1);
    EXPECT_GE(bytes, least_bytes) << "some accesses went uncounted";
    EXPECT_LE(bytes, bounds.bytes * least_bytes);
    EXPECT_LE(passes, bounds.bank_passes * least_passes);
    return traffic;
  }

  Context context = open_default_card();
  Backend& backend = context.backend();
  reference::Random random{1};
};

}  // namespace fusefit::test
