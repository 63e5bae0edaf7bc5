// The CPU back end. Each operation is defined in the file of its name; mlp_scratch_bytes is beside its plan.
#pragma once

#include <cstdint>

#include "backend.hpp"

namespace fusefit::kernels::cpu {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const ContextOptions& options);

  DeviceInfo info() const override;
  bool shares_host_memory() const override { return true; }

  DevicePtr<std::byte> allocate(std::size_t bytes) override;
  void release(DevicePtr<std::byte> block, std::size_t bytes) noexcept override;
  void upload(DevicePtr<void> target, const void* source, std::size_t bytes) override;
  void download(void* target, DevicePtr<const void> source, std::size_t bytes) override;
  void zero(DevicePtr<void> target, std::size_t bytes) override;
  void synchronize() override;
  void pack(const Pack& operation) override;

  std::size_t mlp_scratch_bytes(const MlpWork& work) const override;
  void mlp_forward(const MlpForward& operation) override;
  void mlp_gradient(const MlpGradient& operation) override;
  void mlp_train(const MlpTrain& operation) override;
  void mlp_update(const MlpUpdate& operation) override;

  void squared_distances(const SquaredDistances& operation) override;
  void gaussian_features(const GaussianFeatures& operation) override;
  void gaussian_product(const GaussianProduct& operation) override;
  void pooled_product(const PooledProduct& operation) override;
  void ridge_solve(const RidgeSolve& operation) override;

  double magnitude(const AnyRows& rows) override;
  void reduce_pairs(const PairReduction& operation) override;
  void distance_matrix(const DistanceMatrix& operation) override;

  void design_panel(const DesignPanel& operation) override;
  void design_gram(const DesignGram& operation) override;
  void design_product(const DesignProduct& operation) override;
  void feature_derivatives(const FeatureDerivatives& operation) override;
  void multiply(const Multiply& operation) override;
  void cholesky(const Cholesky& operation) override;
  void triangular_solve(const TriangularSolve& operation) override;
  void tridiagonalise(const Tridiagonalise& operation) override;
  void rotate(const Rotate& operation) override;
  void qr_update(const QrUpdate& operation) override;
  void singular_values(const SingularValues& operation) override;

  int threads() const override { return threads_; }
  /// The Highway target bit that this context's kernels run on.
  std::int64_t target() const { return target_; }

 private:
  int threads_;
  std::int64_t target_;
  Allocator* allocator_;
  std::size_t unclaimed_bytes_;  ///< the memory that the process may use, less this context's blocks
};

}  // namespace fusefit::kernels::cpu
