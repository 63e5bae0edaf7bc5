// The twin of cuSOLVER's gesvdp, on that of gesvd. As the library does, it returns V and not V^T, and shifts
// the values of a matrix that is nearly singular.
#include <cusolverDn.h>

#include <cstring>
#include <utility>

#include "emulator/library_operand.hpp"

using namespace fusefit::emulator;

struct cusolverDnParams {};

namespace {

constexpr std::size_t host_workspace_bytes = 24;

}  // namespace

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* parameters) {
  *parameters = new cusolverDnParams;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t parameters) {
  delete parameters;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgesvdp_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                              cusolverEigMode_t, int, Index m, Index n, cudaDataType,
                                              const void*, Index, cudaDataType, const void*, cudaDataType,
                                              const void*, Index, cudaDataType, const void*, Index,
                                              cudaDataType, std::size_t* device_bytes,
                                              std::size_t* host_bytes) {
  int size = 0;
  const cusolverStatus_t status =
      cusolverDnDgesvd_bufferSize(handle, static_cast<int>(m), static_cast<int>(n), &size);
  *device_bytes = size * sizeof(double);
  *host_bytes = host_workspace_bytes;
  return status;
}

cusolverStatus_t cusolverDnXgesvdp(cusolverDnHandle_t handle, cusolverDnParams_t parameters,
                                   cusolverEigMode_t, int econ, Index m, Index n, cudaDataType a_type,
                                   void* a, Index lda, cudaDataType s_type, void* s, cudaDataType u_type,
                                   void* u, Index ldu, cudaDataType v_type, void* v, Index ldv,
                                   cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                   void* on_host, std::size_t host_bytes, int* info, double* shift) {
  for (const cudaDataType type : {a_type, s_type, u_type, v_type, compute_type}) {
    if (type != CUDA_R_64F || econ != 1 || parameters == nullptr)
      fail("the twin has the thin f64 factorisation only");
  }
  if (host_bytes < host_workspace_bytes) fail("a solver's workspace is too small");
  std::memset(on_host, poison, host_bytes);
  const auto numbers = [](void* array) { return static_cast<double*>(array); };
  const auto narrow = [](auto count) { return static_cast<int>(count); };
  const cusolverStatus_t status =
      cusolverDnDgesvd(handle, 'S', 'S', narrow(m), narrow(n), numbers(a), narrow(lda), numbers(s),
                       numbers(u), narrow(ldu), numbers(v), narrow(ldv), numbers(on_device),
                       narrow(device_bytes / sizeof(double)), numbers(on_device), info);

  const DeviceTurn turn;
  const Operand right(numbers(v), n, n, ldv), values(numbers(s), n, 1, n);
  *shift = values(n - 1, 0) < 1e-14 * values(0, 0) ? 1e-10 * values(0, 0) : 0;
  for (Index j = 0; j < n; ++j) {
    values(j, 0) += *shift;
    for (Index i = 0; i < j; ++i) std::swap(right(i, j), right(j, i));
  }
  return status;
}
