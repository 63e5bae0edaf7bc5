// The twins of cuBLAS, as plain column-major loops, and the table that stands for the libraries' files. They
// sit below the back end's own wrappers, so that its choice of triangles, transposes and leading dimensions
// is tested too.
#include <cusolverDn.h>

#include <map>

#include "cuda/shared_library.hpp"
#include "emulator/library_operand.hpp"

using namespace fusefit::emulator;

namespace {

/// With a beta of 0 the result need not hold numbers.
double kept(double beta, double element) { return beta == 0 ? 0 : beta * element; }

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  handle->require_device();
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->workspace = {};  // as the library does
  return CUBLAS_STATUS_SUCCESS;
}

template <class Real>
cublasStatus_t twins::gemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Index m,
                           Index n, Index k, const Real* alpha, const Real* a, Index lda, const Real* b,
                           Index ldb, const Real* beta, Real* c, Index ldc) {
  handle->require_ready();
  const DeviceTurn turn;
  const Operand left(a, m, k, lda, transa), right(b, k, n, ldb, transb);
  const Operand out(c, m, n, ldc);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < m; ++i) out(i, j) = *alpha * dot(left, right, i, j, 0, k) + kept(*beta, out(i, j));
  }
  return CUBLAS_STATUS_SUCCESS;
}

template <class Real>
cublasStatus_t twins::syrk(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans, Index n,
                           Index k, const Real* alpha, const Real* a, Index lda, const Real* beta, Real* c,
                           Index ldc) {
  handle->require_ready();
  const DeviceTurn turn;
  const Operand left(a, n, k, lda, trans), right(a, k, n, lda, flipped(trans));
  const Operand lower(c, n, n, ldc, uplo == CUBLAS_FILL_MODE_LOWER ? CUBLAS_OP_N : CUBLAS_OP_T);
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i)
      lower(i, j) = *alpha * dot(left, right, i, j, 0, k) + kept(*beta, lower(i, j));
  }
  return CUBLAS_STATUS_SUCCESS;
}

template <class Real>
cublasStatus_t twins::trsm(cublasHandle_t handle, cublasSideMode_t /*side*/, cublasFillMode_t uplo,
                           cublasOperation_t trans, cublasDiagType_t /*diag*/, Index m, Index n,
                           const Real* alpha, const Real* a, Index lda, Real* b, Index ldb) {
  handle->require_ready();
  const DeviceTurn turn;
  const Operand triangle(a, m, m, lda, trans);
  const Operand x(b, m, n, ldb);
  const bool lower = is_lower(uplo, trans);
  for (Index j = 0; j < n; ++j) {
    for (Index step = 0; step < m; ++step) {
      const Index i = lower ? step : m - 1 - step;
      x(i, j) =
          (*alpha * x(i, j) - dot(triangle, x, i, j, lower ? 0 : i + 1, lower ? i : m)) / triangle(i, i);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

template decltype(twins::gemm<float>) twins::gemm<float>;
template decltype(twins::gemm<double>) twins::gemm<double>;
template decltype(twins::syrk<float>) twins::syrk<float>;
template decltype(twins::syrk<double>) twins::syrk<double>;
template decltype(twins::trsm<float>) twins::trsm<float>;
template decltype(twins::trsm<double>) twins::trsm<double>;

void* fusefit::kernels::cuda::library_function(const std::string& /*library*/, const char* name) {
#define FUSEFIT_TWIN(function) \
  { #function, reinterpret_cast < void*>(function) }
  static const std::map<std::string, void*> twins = {
      FUSEFIT_TWIN(cublasCreate_v2),
      FUSEFIT_TWIN(cublasDestroy_v2),
      FUSEFIT_TWIN(cublasDgemm_v2_64),
      FUSEFIT_TWIN(cublasDsyrk_v2_64),
      FUSEFIT_TWIN(cublasDtrsm_v2_64),
      FUSEFIT_TWIN(cublasGemmEx_64),
      FUSEFIT_TWIN(cublasSetStream_v2),
      FUSEFIT_TWIN(cublasSetWorkspace_v2),
      FUSEFIT_TWIN(cublasSgemm_v2_64),
      FUSEFIT_TWIN(cublasSsyrk_v2_64),
      FUSEFIT_TWIN(cublasStrsm_v2_64),
      FUSEFIT_TWIN(cusolverDnCreate),
      FUSEFIT_TWIN(cusolverDnCreateParams),
      FUSEFIT_TWIN(cusolverDnDestroy),
      FUSEFIT_TWIN(cusolverDnDestroyParams),
      FUSEFIT_TWIN(cusolverDnDgeqrf),
      FUSEFIT_TWIN(cusolverDnDgeqrf_bufferSize),
      FUSEFIT_TWIN(cusolverDnDgesvd),
      FUSEFIT_TWIN(cusolverDnDgesvd_bufferSize),
      FUSEFIT_TWIN(cusolverDnDorgtr),
      FUSEFIT_TWIN(cusolverDnDorgtr_bufferSize),
      FUSEFIT_TWIN(cusolverDnDpotrf),
      FUSEFIT_TWIN(cusolverDnDpotrf_bufferSize),
      FUSEFIT_TWIN(cusolverDnDsytrd),
      FUSEFIT_TWIN(cusolverDnDsytrd_bufferSize),
      FUSEFIT_TWIN(cusolverDnSetStream),
      FUSEFIT_TWIN(cusolverDnSorgtr),
      FUSEFIT_TWIN(cusolverDnSorgtr_bufferSize),
      FUSEFIT_TWIN(cusolverDnSpotrf),
      FUSEFIT_TWIN(cusolverDnSpotrf_bufferSize),
      FUSEFIT_TWIN(cusolverDnSsytrd),
      FUSEFIT_TWIN(cusolverDnSsytrd_bufferSize),
      FUSEFIT_TWIN(cusolverDnXgesvdp),
      FUSEFIT_TWIN(cusolverDnXgesvdp_bufferSize),
  };
  return twins.at(name);
}
