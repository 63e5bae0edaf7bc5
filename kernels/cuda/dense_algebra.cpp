// Both libraries are column-major: they see each matrix as its transpose, and a lower triangle as an upper
// one.
#include "cuda/dense_algebra.hpp"

#include <algorithm>
#include <limits>

#include "buffer.hpp"
#include "common/convert.hpp"
#include "cuda/dense_functions.hpp"
#include "cuda/matrices.hpp"
#include "cuda/runtime.hpp"

namespace fusefit::kernels::cuda {
namespace {

/// A matrix as cuSOLVER takes it, which counts elements in 32 bits.
template <class Real>
struct SolverMatrix {
  explicit SolverMatrix(Matrix<Any> matrix)
      : data(raw(as<Real>(matrix.data))),
        rows(static_cast<int>(matrix.columns)),
        columns(static_cast<int>(matrix.rows)),
        leading(static_cast<int>(leading_dimension(matrix))) {
    if (matrix.rows * leading_dimension(matrix) <= std::numeric_limits<int>::max()) return;
    throw Error(ErrorCode::bad_input, "features: a factorisation of " + std::to_string(matrix.rows) + " x " +
                                          std::to_string(matrix.columns) +
                                          " is past cuSOLVER's 2^31 elements");
  }

  Real* data;
  int rows, columns, leading;
};

/// Asks a function for its workspace by measure(&size), and calls run(workspace, size).
template <class Real, class Measure, class Run>
void with_workspace(Backend& backend, const char* function, Measure measure, Run run) {
  int size = 0;
  check(measure(&size), function);
  const Buffer<Real> workspace(backend, std::max(size, 1));
  check(run(raw(workspace.data()), size), function);
}

}  // namespace

struct DenseAlgebra::Libraries {
  BlasFunctions blas;
  SolverFunctions solver;
  std::unique_ptr<cublasContext, decltype(blas.destroy)> blas_handle{nullptr, blas.destroy};
  std::unique_ptr<cusolverDnContext, decltype(solver.destroy)> solver_handle{nullptr, solver.destroy};
};

DenseAlgebra::DenseAlgebra(CudaBackend& backend) : backend_(backend) {
  // A handle belongs to the device that is current when it is made, and at each later use.
  const DeviceScope scope(backend.gpu().ordinal);
  auto libraries = std::make_unique<Libraries>();

  cublasHandle_t blas = nullptr;
  check(libraries->blas.create(&blas), "cublasCreate");
  libraries->blas_handle.reset(blas);
  check(libraries->blas.set_stream(blas, backend.stream()), "cublasSetStream");

  cusolverDnHandle_t solver = nullptr;
  check(libraries->solver.create(&solver), "cusolverDnCreate");
  libraries->solver_handle.reset(solver);
  check(libraries->solver.set_stream(solver, backend.stream()), "cusolverDnSetStream");
  libraries_ = std::move(libraries);
}

DenseAlgebra::~DenseAlgebra() {
  const DeviceScope scope(backend_.gpu().ordinal);
  libraries_.reset();
}

void DenseAlgebra::multiply(const Multiply& operation) {
  const DeviceScope scope(backend_.gpu().ordinal);
  with_real(operation.c.data.element(), [&]<class Real>(Real real) {
    const Matrix<const Real> a = as<Real>(operation.a), b = as<Real>(operation.b);
    const Matrix<Real> c = as<Real>(operation.c);
    const auto scale = static_cast<Real>(operation.scale), keep = static_cast<Real>(operation.keep);
    const Index depth = operation.transpose_a ? a.rows : a.columns;
    if (!b.data) {
      return check(libraries_->blas.syrk(real)(libraries_->blas_handle.get(), CUBLAS_FILL_MODE_UPPER,
                                               transposed_if(!operation.transpose_a), c.rows, depth, &scale,
                                               raw(a.data), leading_dimension(a), &keep, raw(c.data),
                                               leading_dimension(c)),
                   "cuBLAS's syrk");
    }
    check(libraries_->blas.gemm(real)(libraries_->blas_handle.get(), transposed_if(operation.transpose_b),
                                      transposed_if(operation.transpose_a), c.columns, c.rows, depth, &scale,
                                      raw(b.data), leading_dimension(b), raw(a.data), leading_dimension(a),
                                      &keep, raw(c.data), leading_dimension(c)),
          "cuBLAS's gemm");
  });
}

void DenseAlgebra::solve_rows(Matrix<const Any> matrix, Triangle triangle, bool transposed,
                              Matrix<Any> rows) {
  const DeviceScope scope(backend_.gpu().ordinal);
  with_real(rows.data.element(), [&]<class Real>(Real real) {
    const Real one = 1;
    check(libraries_->blas.trsm(real)(
              libraries_->blas_handle.get(), CUBLAS_SIDE_LEFT,
              triangle == Triangle::upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
              transposed_if(!transposed), CUBLAS_DIAG_NON_UNIT, rows.columns, rows.rows, &one,
              raw(as<Real>(matrix.data)), leading_dimension(matrix), raw(as<Real>(rows.data)),
              leading_dimension(rows)),
          "cuBLAS's trsm");
  });
}

void DenseAlgebra::factor(Matrix<Any> upper, DevicePtr<int> failure) {
  const DeviceScope scope(backend_.gpu().ordinal);
  cusolverDnHandle_t solver = libraries_->solver_handle.get();
  with_real(upper.data.element(), [&]<class Real>(Real real) {
    const SolverMatrix<Real> a(upper);
    const auto call = [&](auto function, auto... rest) {
      return function(real)(solver, CUBLAS_FILL_MODE_LOWER, a.rows, a.data, a.leading, rest...);
    };
    with_workspace<Real>(
        backend_, "cuSOLVER's potrf",
        [&](int* size) { return call(libraries_->solver.potrf_workspace, size); },
        [&](Real* work, int size) { return call(libraries_->solver.potrf, work, size, raw(failure)); });
  });
}

void DenseAlgebra::tridiagonalise(const Tridiagonalise& operation) {
  const DeviceScope scope(backend_.gpu().ordinal);
  cusolverDnHandle_t solver = libraries_->solver_handle.get();
  const Buffer<int> report(backend_, 1);  // of wrong arguments alone, which the status gives too
  with_real(operation.matrix.data.element(), [&]<class Real>(Real real) {
    const SolverMatrix<Real> a(operation.matrix);
    Real* scales = raw(as<Real>(operation.scales));
    const auto call = [&](auto function, auto... rest) {
      return function(real)(solver, CUBLAS_FILL_MODE_LOWER, a.rows, a.data, a.leading, rest...);
    };
    const auto reduce = [&](auto function, auto... rest) {
      return call(function, raw(as<Real>(operation.diagonal)), raw(as<Real>(operation.off_diagonal)), scales,
                  rest...);
    };
    with_workspace<Real>(
        backend_, "cuSOLVER's sytrd",
        [&](int* size) { return reduce(libraries_->solver.sytrd_workspace, size); },
        [&](Real* work, int size) {
          return reduce(libraries_->solver.sytrd, work, size, raw(report.data()));
        });
    with_workspace<Real>(
        backend_, "cuSOLVER's orgtr",
        [&](int* size) { return call(libraries_->solver.orgtr_workspace, scales, size); },
        [&](Real* work, int size) {
          return call(libraries_->solver.orgtr, scales, work, size, raw(report.data()));
        });
  });
}

void DenseAlgebra::lq_factor(Matrix<double> matrix) {
  const DeviceScope scope(backend_.gpu().ordinal);
  const SolverMatrix<double> a(matrix);
  const Buffer<double> scales(backend_, a.columns);
  const Buffer<int> report(backend_, 1);
  const auto call = [&](auto function, auto... rest) {
    return function(libraries_->solver_handle.get(), a.rows, a.columns, a.data, a.leading, rest...);
  };
  with_workspace<double>(
      backend_, "cuSOLVER's geqrf", [&](int* size) { return call(libraries_->solver.geqrf_workspace, size); },
      [&](double* work, int size) {
        return call(libraries_->solver.geqrf, raw(scales.data()), work, size, raw(report.data()));
      });
}

// gesvdp shifts the values of a matrix that is nearly singular, which would hide its rank.
bool DenseAlgebra::try_polar_factors(const SingularValues& operation) {
  constexpr double least_ratio = 0x1p-40;
  const SolverFunctions& solver = libraries_->solver;
  const Index order = operation.matrix.rows, length = operation.matrix.columns;
  const Buffer<double> spare(backend_, order * length), turned_left(backend_, order * order);
  copy(backend_, operation.matrix, spare.matrix(order, length));

  cusolverDnParams_t parameters = nullptr;
  check(solver.create_parameters(&parameters), "cusolverDnCreateParams");
  const std::unique_ptr<cusolverDnParams, decltype(solver.destroy_parameters)> owner(
      parameters, solver.destroy_parameters);
  const auto call = [&](auto function, auto... rest) {
    check(function(libraries_->solver_handle.get(), parameters, CUSOLVER_EIG_MODE_VECTOR, /*econ=*/1, length,
                   order, CUDA_R_64F, raw(spare.data()), length, CUDA_R_64F, raw(operation.values),
                   CUDA_R_64F, raw(operation.right.data), leading_dimension(operation.right), CUDA_R_64F,
                   raw(turned_left.data()), order, CUDA_R_64F, rest...),
          "cuSOLVER's gesvdp");
  };
  std::size_t device_bytes = 0, host_bytes = 0;
  call(solver.gesvdp_workspace, &device_bytes, &host_bytes);
  const Buffer<std::byte> on_device(backend_, static_cast<Index>(device_bytes));
  std::vector<std::byte> on_host(host_bytes);
  const Buffer<int> failure(backend_, 1);
  double shift = 0;
  call(solver.gesvdp, raw(on_device.data()), device_bytes, on_host.data(), host_bytes, raw(failure.data()),
       &shift);

  std::vector<double> values(order);
  backend_.download(values.data(), operation.values, order * sizeof(double));
  if (failure.download()[0] != 0 || shift != 0 || !(values.back() > least_ratio * values.front()))
    return false;
  transpose(backend_, turned_left.matrix(order, order), operation.left);
  backend_.note_kernel("singular_values/polar");
  return true;
}

void DenseAlgebra::singular_values(const SingularValues& operation) {
  constexpr Index least_polar_order = 64;
  const DeviceScope scope(backend_.gpu().ordinal);
  if (operation.matrix.rows >= least_polar_order && try_polar_factors(operation)) return;
  cusolverDnHandle_t solver = libraries_->solver_handle.get();
  const SolverMatrix<double> a(operation.matrix), u(operation.right), vt(operation.left);
  const Buffer<double> unconverged(backend_, a.columns);
  const Buffer<int> failure(backend_, 1);
  with_workspace<double>(
      backend_, "cuSOLVER's gesvd",
      [&](int* size) { return libraries_->solver.gesvd_workspace(solver, a.rows, a.columns, size); },
      [&](double* work, int size) {
        return libraries_->solver.gesvd(solver, 'S', 'S', a.rows, a.columns, a.data, a.leading,
                                        raw(operation.values), u.data, u.leading, vt.data, vt.leading, work,
                                        size, raw(unconverged.data()), raw(failure.data()));
      });
  if (failure.download()[0] != 0)
    throw Error(ErrorCode::numerical, "the singular value decomposition did not converge");
}

}  // namespace fusefit::kernels::cuda
