// The twin of cuBLAS's product of mixed types. It is the one library function that a graph may capture, and
// it insists on a workspace, without which the library would allocate.
#include <cublas_v2.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/convert.hpp"
#include "emulator/library_handle.hpp"
#include "emulator/traffic.hpp"

using namespace fusefit::emulator;
using namespace fusefit::kernels;

namespace {

void require_matrix(const void* data, Index rows, Index columns, Index leading, std::size_t element) {
  if (rows < 1 || columns < 1) fail("a library was given an empty matrix");
  if (leading < rows) fail("a leading dimension is too small");
  require_aligned(data, element, "a library's matrix");
  require_global(data, ((columns - 1) * leading + rows) * element, "a library's matrix");
}

/// op(A), packed column by column, as the numbers that are multiplied.
template <class Stored, class Sum>
std::vector<Sum> factors(const void* data, Index rows, Index columns, Index leading,
                         cublasOperation_t operation, bool tf32) {
  const bool plain = operation == CUBLAS_OP_N;
  require_matrix(data, plain ? rows : columns, plain ? columns : rows, leading, sizeof(Stored));
  std::vector<Sum> packed(rows * columns);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) {
      Sum value = widen(static_cast<const Stored*>(data)[plain ? i + j * leading : j + i * leading]);
      if (tf32 && !std::isnan(value)) {
        value = same_bits<float>(round_off(same_bits<std::uint32_t>(static_cast<float>(value)), 13) << 13);
      }
      packed[i + j * rows] = value;
    }
  }
  return packed;
}

}  // namespace

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  require_aligned(workspace, 256, "cuBLAS's workspace");
  handle->workspace = {static_cast<std::byte*>(workspace), bytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                               Index m, Index n, Index k, const void* alpha, const void* a,
                               cudaDataType a_type, Index lda, const void* b, cudaDataType b_type, Index ldb,
                               const void* beta, void* c, cudaDataType c_type, Index ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  handle->require_stream();
  const Region workspace = handle->workspace;
  if (workspace.bytes < 16 << 10) fail("cuBLAS was given no workspace of 16 KB or more");

  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const auto multiply = [&]<class Stored, class Sum>(Stored, Sum) {
    // The scalars are read by the call, and so frozen in a graph.
    const Sum scale = *static_cast<const Sum*>(alpha), kept = *static_cast<const Sum*>(beta);
    const RuntimeCall own_work;
    enqueue(handle->stream, [=] {
      require_global(workspace.start, workspace.bytes, "cuBLAS's workspace");
      require_matrix(c, m, n, ldc, sizeof(Sum));
      const auto left = factors<Stored, Sum>(a, m, k, lda, transa, tf32);
      const auto right = factors<Stored, Sum>(b, k, n, ldb, transb, tf32);
      const Index result_bytes = m * n * Index{sizeof(Sum)};
      count_library((m + n) * k * Index{sizeof(Stored)} + (kept == 0 ? 0 : result_bytes), result_bytes);
      std::vector<Sum> sums(m);
      for (Index j = 0; j < n; ++j) {
        std::ranges::fill(sums, 0);
        for (Index term = 0; term < k; ++term) {
          for (Index i = 0; i < m; ++i) sums[i] += left[i + term * m] * right[term + j * k];
        }
        Sum* column = static_cast<Sum*>(c) + j * ldc;
        for (Index i = 0; i < m; ++i) column[i] = scale * sums[i] + (kept == 0 ? 0 : kept * column[i]);
      }
    });
  };
  const auto types_are = [&](cudaDataType factor, cudaDataType sum) {
    return a_type == factor && b_type == factor && c_type == sum;
  };
  if (compute == CUBLAS_COMPUTE_64F && types_are(CUDA_R_64F, CUDA_R_64F)) {
    multiply(double{}, double{});
  } else if (compute != CUBLAS_COMPUTE_64F && types_are(CUDA_R_32F, CUDA_R_32F)) {
    multiply(float{}, float{});
  } else if (compute == CUBLAS_COMPUTE_32F && types_are(CUDA_R_16BF, CUDA_R_32F)) {
    multiply(fusefit::Bfloat16{}, float{});
  } else {
    fail("cublasGemmEx has no product of these types");
  }
  return CUBLAS_STATUS_SUCCESS;
}
