// The seam between the code that decides and the code that computes. It is cut at the fused kernel: a seam
// at BLAS level would forbid fusion, and one at fit() would write every algorithm twice.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/error.hpp"
#include "operations.hpp"

namespace fusefit::kernels {

/// Operations take effect in the order of their calls. Failures are thrown as fusefit::Error.
class Backend {
 public:
  Backend() { kernels_used_.reserve(64); }
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual DeviceInfo info() const = 0;
  /// Whether kernels can read the host's memory in place.
  virtual bool shares_host_memory() const = 0;
  /// The host threads that compute.
  virtual int threads() const { return 1; }

  /// 256-byte aligned and uninitialised; bytes > 0.
  virtual DevicePtr<std::byte> allocate(std::size_t bytes) = 0;
  virtual void release(DevicePtr<std::byte> block, std::size_t bytes) noexcept = 0;
  /// The host may reuse `source` at once. Copies and fills of 0 bytes are allowed.
  virtual void upload(DevicePtr<void> target, const void* source, std::size_t bytes) = 0;
  /// Waits for the copy, and so for all earlier work.
  virtual void download(void* target, DevicePtr<const void> source, std::size_t bytes) = 0;
  virtual void zero(DevicePtr<void> target, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  virtual void pack(const Pack& operation) = 0;

  virtual std::size_t mlp_scratch_bytes(const MlpWork& work) const = 0;
  virtual void mlp_forward(const MlpForward& operation) = 0;
  virtual void mlp_gradient(const MlpGradient& operation) = 0;
  virtual void mlp_train(const MlpTrain& operation) = 0;
  virtual void mlp_update(const MlpUpdate& operation) = 0;

  virtual void squared_distances(const SquaredDistances& operation) = 0;
  virtual void gaussian_features(const GaussianFeatures& operation) = 0;
  virtual void gaussian_product(const GaussianProduct& operation) = 0;
  virtual void pooled_product(const PooledProduct& operation) = 0;
  virtual void ridge_solve(const RidgeSolve& operation) = 0;

  virtual void design_panel(const DesignPanel& operation) = 0;
  virtual void design_gram(const DesignGram& operation) = 0;
  virtual void design_product(const DesignProduct& operation) = 0;
  virtual void feature_derivatives(const FeatureDerivatives& operation) = 0;
  virtual void multiply(const Multiply& operation) = 0;
  virtual void cholesky(const Cholesky& operation) = 0;
  virtual void triangular_solve(const TriangularSolve& operation) = 0;
  virtual void tridiagonalise(const Tridiagonalise& operation) = 0;
  virtual void rotate(const Rotate& operation) = 0;
  virtual void qr_update(const QrUpdate& operation) = 0;
  virtual void singular_values(const SingularValues& operation) = 0;

  /// The largest size among f32 or f64 values; not finite if one of them is not. It waits.
  virtual double magnitude(const AnyRows& rows) = 0;
  /// Adds to `rechecked_pairs`.
  virtual void reduce_pairs(const PairReduction& operation) = 0;
  virtual void distance_matrix(const DistanceMatrix& operation) = 0;
  Index rechecked_pairs = 0;

  const std::vector<std::string_view>& kernels_used() const { return kernels_used_; }

  /// Each operation reports the variant that it chose, by a literal such as "mlp_train/fused".
  void note_kernel(std::string_view name) {
    if (std::find(kernels_used_.begin(), kernels_used_.end(), name) == kernels_used_.end()) {
      kernels_used_.push_back(name);
    }
  }

 private:
  std::vector<std::string_view> kernels_used_;
};

// The makers ignore options.device. A variant that the device does not list is ErrorCode::unavailable.
DeviceInfo cpu_device();
int cpu_threads(const ContextOptions& options);
std::unique_ptr<Backend> make_cpu_backend(const ContextOptions& options);

/// The GPUs that the kernels can run on: none without a driver, or in a build without CUDA.
std::vector<DeviceInfo> cuda_devices();
/// Throws ErrorCode::unavailable, with the cause, where that GPU cannot be used.
std::unique_ptr<Backend> make_cuda_backend(int ordinal, const ContextOptions& options);

}  // namespace fusefit::kernels
