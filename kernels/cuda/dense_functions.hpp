// The entry points of cuBLAS and cuSOLVER. Linking the two would cost every process their start-up time and
// memory, so they are opened when a table is made, by the major versions whose headers gave the signatures.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <string>

#include "common/device_ptr.hpp"
#include "cuda/shared_library.hpp"
#include "fusefit/error.hpp"

namespace fusefit::kernels::cuda {

/// A function's f32 and f64 forms.
template <class Narrow, class Wide>
struct RealFunction {
  Narrow narrow;
  Wide wide;

  Narrow operator()(float) const { return narrow; }
  Wide operator()(double) const { return wide; }
};

// NOLINTBEGIN(bugprone-macro-parentheses): a member is being declared
#define FUSEFIT_REAL_FUNCTION(library, member, prefix, name)                                      \
  RealFunction<decltype(&prefix##S##name), decltype(&prefix##D##name)> member = {                 \
      reinterpret_cast<decltype(&prefix##S##name)>(library_function(library, #prefix "S" #name)), \
      reinterpret_cast<decltype(&prefix##D##name)>(library_function(library, #prefix "D" #name))}
// NOLINTEND(bugprone-macro-parentheses)

struct BlasFunctions {
  std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);

  FUSEFIT_LIBRARY_FUNCTION(file, create, cublasCreate_v2);
  FUSEFIT_LIBRARY_FUNCTION(file, destroy, cublasDestroy_v2);
  FUSEFIT_LIBRARY_FUNCTION(file, set_stream, cublasSetStream_v2);
  FUSEFIT_LIBRARY_FUNCTION(file, set_workspace, cublasSetWorkspace_v2);
  FUSEFIT_LIBRARY_FUNCTION(file, mixed_gemm, cublasGemmEx_64);
  FUSEFIT_REAL_FUNCTION(file, gemm, cublas, gemm_v2_64);
  FUSEFIT_REAL_FUNCTION(file, syrk, cublas, syrk_v2_64);
  FUSEFIT_REAL_FUNCTION(file, trsm, cublas, trsm_v2_64);
};

struct SolverFunctions {
  std::string file = "libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR);

  FUSEFIT_LIBRARY_FUNCTION(file, create, cusolverDnCreate);
  FUSEFIT_LIBRARY_FUNCTION(file, destroy, cusolverDnDestroy);
  FUSEFIT_LIBRARY_FUNCTION(file, set_stream, cusolverDnSetStream);
  FUSEFIT_LIBRARY_FUNCTION(file, create_parameters, cusolverDnCreateParams);
  FUSEFIT_LIBRARY_FUNCTION(file, destroy_parameters, cusolverDnDestroyParams);
  FUSEFIT_REAL_FUNCTION(file, potrf_workspace, cusolverDn, potrf_bufferSize);
  FUSEFIT_REAL_FUNCTION(file, potrf, cusolverDn, potrf);
  FUSEFIT_REAL_FUNCTION(file, sytrd_workspace, cusolverDn, sytrd_bufferSize);
  FUSEFIT_REAL_FUNCTION(file, sytrd, cusolverDn, sytrd);
  FUSEFIT_REAL_FUNCTION(file, orgtr_workspace, cusolverDn, orgtr_bufferSize);
  FUSEFIT_REAL_FUNCTION(file, orgtr, cusolverDn, orgtr);
  FUSEFIT_LIBRARY_FUNCTION(file, geqrf_workspace, cusolverDnDgeqrf_bufferSize);
  FUSEFIT_LIBRARY_FUNCTION(file, geqrf, cusolverDnDgeqrf);
  FUSEFIT_LIBRARY_FUNCTION(file, gesvd_workspace, cusolverDnDgesvd_bufferSize);
  FUSEFIT_LIBRARY_FUNCTION(file, gesvd, cusolverDnDgesvd);
  FUSEFIT_LIBRARY_FUNCTION(file, gesvdp_workspace, cusolverDnXgesvdp_bufferSize);
  FUSEFIT_LIBRARY_FUNCTION(file, gesvdp, cusolverDnXgesvdp);
};

#undef FUSEFIT_REAL_FUNCTION

inline void check_status(int status, bool out_of_memory, const char* function) {
  if (status == 0) return;
  throw Error(out_of_memory ? ErrorCode::out_of_memory : ErrorCode::system,
              std::string(function) + " failed with status " + std::to_string(status));
}

inline void check(cublasStatus_t status, const char* function) {
  check_status(status, status == CUBLAS_STATUS_ALLOC_FAILED, function);
}

inline void check(cusolverStatus_t status, const char* function) {
  check_status(status, status == CUSOLVER_STATUS_ALLOC_FAILED, function);
}

/// A single row's stride means nothing to the seam, but the libraries check it.
inline Index leading_dimension(const Matrix<const Any>& matrix) {
  return std::max(matrix.stride, matrix.columns);
}

inline cublasOperation_t transposed_if(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace fusefit::kernels::cuda
