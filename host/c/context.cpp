#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

namespace {

/// A context, and the allocator that it borrows.
struct Owner : Allocator {
  explicit Owner(const fusefit_context_options& given)
      : options(given),
        context({given.device ? given.device : "auto", given.threads,
                 precision_of("precision", given.precision), given.variant ? given.variant : "",
                 static_cast<CUstream_st*>(given.stream), given.allocate ? this : nullptr}) {}

  void* allocate(std::size_t bytes) override { return options.allocate(options.user, bytes); }
  void release(void* block, std::size_t bytes) noexcept override {
    options.release(options.user, block, bytes);
  }

  fusefit_context_options options;
  Context context;
};

fusefit_device_info info_of(const DeviceInfo& device) {
  fusefit_device_info info{.memory_bytes = static_cast<int64_t>(device.memory_bytes)};
  device.name.copy(info.name, sizeof info.name - 1);
  device.description.copy(info.description, sizeof info.description - 1);
  return info;
}

}  // namespace

const char* fusefit_version() { return version(); }

void fusefit_context_options_init(fusefit_context_options* options) {
  if (options != nullptr) *options = {};
}

fusefit_status fusefit_context_create(const fusefit_context_options* options, fusefit_context** context) {
  return create("context", context, [&] {
    const fusefit_context_options given = or_default(options, fusefit_context_options_init);
    if ((given.allocate == nullptr) != (given.release == nullptr))
      refuse("allocate, release", "give both or neither");
    const auto owner = std::make_shared<Owner>(given);
    return fusefit_context{{owner, &owner->context}};
  });
}

void fusefit_context_destroy(fusefit_context* context) { delete context; }

fusefit_status fusefit_synchronize(fusefit_context* context) {
  return guarded([&] { of(context).synchronize(); });
}

fusefit_status fusefit_kernels_used(fusefit_context* context, const char** names) {
  return guarded([&] {
    std::string all;
    for (const std::string& name : of(context).kernels_used()) all += (all.empty() ? "" : " ") + name;
    context->kernels_used = std::move(all);
    at("names", names) = context->kernels_used.c_str();
  });
}

fusefit_status fusefit_context_device(const fusefit_context* context, fusefit_device_info* info) {
  return guarded([&] { at("info", info) = info_of(of(context).device()); });
}

fusefit_status fusefit_device_count(int64_t* count) {
  return guarded([&] { at("count", count) = std::ssize(devices()); });
}

fusefit_status fusefit_device(int64_t index, fusefit_device_info* info) {
  return guarded([&] {
    const std::vector<DeviceInfo> all = devices();
    if (index < 0 || index >= std::ssize(all)) refuse("index", "there is no device " + std::to_string(index));
    at("info", info) = info_of(all[index]);
  });
}
