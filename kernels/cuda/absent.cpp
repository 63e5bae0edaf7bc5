// Stands in for the CUDA back end in a build without nvcc.
#include "backend.hpp"
#include "rough_features.hpp"
#include "trace.hpp"

namespace fusefit::kernels {

std::vector<DeviceInfo> cuda_devices() { return {}; }

std::unique_ptr<Backend> make_cuda_backend(int /*ordinal*/, const ContextOptions& /*options*/) {
  throw Error(ErrorCode::unavailable, "CUDA is not available: fusefit was built without nvcc");
}

bool has_rough_features(const Backend& /*backend*/, Index /*inputs*/) { return false; }

void rough_design_gram(Backend& backend, const DesignGram& operation) { backend.design_gram(operation); }

void rough_design_product(Backend& backend, const DesignProduct& operation) {
  backend.design_product(operation);
}

TraceRange::TraceRange(const char* /*name*/) {}

TraceRange::~TraceRange() = default;

}  // namespace fusefit::kernels
