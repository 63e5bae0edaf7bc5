#pragma once

#include "support/devices.hpp"

namespace fusefit::test {

/// Each GPU, with its own choice of kernels. There may be none.
inline std::vector<Target> gpus() {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& target) { return target.device == "cpu" || !target.variant.empty(); });
  return all;
}

}  // namespace fusefit::test
