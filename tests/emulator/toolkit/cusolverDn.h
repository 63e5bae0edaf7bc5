// The twin of cuSOLVER: the functions that the back end calls, under the library's names and signatures.
#pragma once

#include <cublas_v2.h>

#define CUSOLVER_VER_MAJOR 0

enum cusolverStatus_t { CUSOLVER_STATUS_SUCCESS = 0, CUSOLVER_STATUS_ALLOC_FAILED = 2 };

enum cusolverEigMode_t { CUSOLVER_EIG_MODE_VECTOR = 1 };

using cusolverDnHandle_t = struct cusolverDnContext*;
using cusolverDnParams_t = struct cusolverDnParams*;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream);

cusolverStatus_t cusolverDnDgeqrf_bufferSize(cusolverDnHandle_t handle, int m, int n, double* a, int lda,
                                             int* size);
cusolverStatus_t cusolverDnDgeqrf(cusolverDnHandle_t handle, int m, int n, double* a, int lda, double* tau,
                                  double* work, int size, int* info);
cusolverStatus_t cusolverDnDgesvd_bufferSize(cusolverDnHandle_t handle, int m, int n, int* size);
cusolverStatus_t cusolverDnDgesvd(cusolverDnHandle_t handle, signed char jobu, signed char jobvt, int m,
                                  int n, double* a, int lda, double* s, double* u, int ldu, double* vt,
                                  int ldvt, double* work, int size, double* rwork, int* info);
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* parameters);
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t parameters);
cusolverStatus_t cusolverDnXgesvdp_bufferSize(
    cusolverDnHandle_t handle, cusolverDnParams_t parameters, cusolverEigMode_t jobz, int econ,
    std::int64_t m, std::int64_t n, cudaDataType a_type, const void* a, std::int64_t lda, cudaDataType s_type,
    const void* s, cudaDataType u_type, const void* u, std::int64_t ldu, cudaDataType v_type, const void* v,
    std::int64_t ldv, cudaDataType compute_type, std::size_t* device_bytes, std::size_t* host_bytes);
cusolverStatus_t cusolverDnXgesvdp(cusolverDnHandle_t handle, cusolverDnParams_t parameters,
                                   cusolverEigMode_t jobz, int econ, std::int64_t m, std::int64_t n,
                                   cudaDataType a_type, void* a, std::int64_t lda, cudaDataType s_type,
                                   void* s, cudaDataType u_type, void* u, std::int64_t ldu,
                                   cudaDataType v_type, void* v, std::int64_t ldv, cudaDataType compute_type,
                                   void* on_device, std::size_t device_bytes, void* on_host,
                                   std::size_t host_bytes, int* info, double* shift);

namespace twins {

template <class Real>
cusolverStatus_t potrf_workspace(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, Real* a, int lda,
                                 int* size);
template <class Real>
cusolverStatus_t potrf(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, Real* a, int lda, Real* work,
                       int size, int* info);
template <class Real>
cusolverStatus_t sytrd_workspace(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, const Real* a,
                                 int lda, const Real* d, const Real* e, const Real* tau, int* size);
template <class Real>
cusolverStatus_t sytrd(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, Real* a, int lda, Real* d,
                       Real* e, Real* tau, Real* work, int size, int* info);
template <class Real>
cusolverStatus_t orgtr_workspace(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, const Real* a,
                                 int lda, const Real* tau, int* size);
template <class Real>
cusolverStatus_t orgtr(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, Real* a, int lda,
                       const Real* tau, Real* work, int size, int* info);

}  // namespace twins

inline constexpr auto& cusolverDnSpotrf_bufferSize = twins::potrf_workspace<float>;
inline constexpr auto& cusolverDnDpotrf_bufferSize = twins::potrf_workspace<double>;
inline constexpr auto& cusolverDnSpotrf = twins::potrf<float>;
inline constexpr auto& cusolverDnDpotrf = twins::potrf<double>;
inline constexpr auto& cusolverDnSsytrd_bufferSize = twins::sytrd_workspace<float>;
inline constexpr auto& cusolverDnDsytrd_bufferSize = twins::sytrd_workspace<double>;
inline constexpr auto& cusolverDnSsytrd = twins::sytrd<float>;
inline constexpr auto& cusolverDnDsytrd = twins::sytrd<double>;
inline constexpr auto& cusolverDnSorgtr_bufferSize = twins::orgtr_workspace<float>;
inline constexpr auto& cusolverDnDorgtr_bufferSize = twins::orgtr_workspace<double>;
inline constexpr auto& cusolverDnSorgtr = twins::orgtr<float>;
inline constexpr auto& cusolverDnDorgtr = twins::orgtr<double>;
