// The CUDA back end. Each operation is defined in the file of its name.
#pragma once

#include <memory>
#include <string>

#include "backend.hpp"

namespace fusefit::kernels::cuda {

class DenseAlgebra;
class GraphCache;
class MatrixProducts;

/// What kernels are sized by, read from the device.
struct Gpu {
  int ordinal;
  int architecture;  ///< 80, 86, 90, ...
  int multiprocessors;
  std::size_t shared_bytes;  ///< the most that one block can be given
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, const ContextOptions& options);
  ~CudaBackend() override;

  DeviceInfo info() const override;
  bool shares_host_memory() const override { return false; }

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

  double magnitude(const AnyRows& rows) override;
  void reduce_pairs(const PairReduction& operation) override;
  void distance_matrix(const DistanceMatrix& operation) override;

  const Gpu& gpu() const { return gpu_; }
  CUstream_st* stream() const { return stream_; }
  /// The forced variant, or empty.
  const std::string& variant() const { return variant_; }
  MatrixProducts& matrix_products() const { return *matrix_products_; }

 private:
  /// Opens cuBLAS and cuSOLVER on first use.
  DenseAlgebra& dense_algebra();

  Gpu gpu_;
  std::string variant_;
  CUstream_st* stream_;
  std::unique_ptr<CUstream_st, void (*)(CUstream_st*)> own_stream_;
  Allocator* allocator_;
  std::unique_ptr<Allocator> own_allocator_;
  std::unique_ptr<DenseAlgebra> dense_algebra_;
  std::unique_ptr<MatrixProducts> matrix_products_;
  std::unique_ptr<GraphCache> graphs_;
};

}  // namespace fusefit::kernels::cuda
