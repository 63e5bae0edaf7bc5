#include "support/devices.hpp"

#include <algorithm>
#include <cstdlib>

namespace fusefit::test {
namespace {

/// Without this, a run meant for a GPU would pass on the CPU alone.
class RequiredGpu : public testing::Environment {
  void SetUp() override {
    if (std::getenv("FUSEFIT_REQUIRE_GPU") == nullptr) return;
    EXPECT_NE(devices().front().name, "cpu") << "FUSEFIT_REQUIRE_GPU is set, but there is no usable GPU";
  }
};

const testing::Environment* const required_gpu = testing::AddGlobalTestEnvironment(new RequiredGpu);

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Target& target) {
  return stream << target.device << ' ' << target.variant;
}

std::vector<Target> targets(std::string_view suite) {
  constexpr std::string_view of_networks[] = {"fused", "resident", "rowwise", "layered"};
  constexpr std::string_view of_16_bits[] = {"persistent", "wgmma"};
  const auto concerns = [&](const std::string& variant) {
    if (variant == "wgmma" && suite == "DesignKernels") return true;
    if (std::ranges::count(of_16_bits, variant) > 0) return suite == "MlpPrecisions";
    return suite.starts_with("Mlp") || std::ranges::count(of_networks, variant) == 0;
  };
  std::vector<Target> all;
  for (const DeviceInfo& device : devices()) {
    if (device.name != "cpu") all.push_back({device.name, ""});
    for (const std::string& variant : device.variants) {
      if (concerns(variant)) all.push_back({device.name, variant});
    }
  }
  return all;
}

std::string target_name(const testing::TestParamInfo<Target>& info) {
  std::string name = info.param.device;
  std::erase(name, ':');
  if (!info.param.variant.empty()) name += "_" + info.param.variant;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

void OnEveryTarget::expect_same_bits(const std::function<std::string(kernels::Backend&)>& run) {
  const std::string first = run(backend);
  EXPECT_TRUE(run(backend) == first) << "a second run gave other bits";
  if (GetParam().device != "cpu") return;
  for (const int threads : {1, 3, 8}) {
    ContextOptions threaded = options();
    threaded.threads = threads;
    Context other(threaded);
    EXPECT_TRUE(run(other.backend()) == first) << threads << " threads gave other bits";
  }
}

}  // namespace fusefit::test
