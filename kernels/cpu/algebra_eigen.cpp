// operations/algebra.hpp on Eigen alone, for builds without LAPACK. It works on f64 copies, so that each of
// Eigen's factorisations is built once.
#include <Eigen/Dense>

#include "cpu/cpu_backend.hpp"

namespace fusefit::kernels::cpu {
namespace {

using Eigen::MatrixXd;

MatrixXd read(Matrix<const Any> source) {
  MatrixXd copy(source.rows, source.columns);
  pack_on_host(
      {source.rows, source.columns, source.data, source.stride, 1, DevicePtr(copy.data()), 1, source.rows});
  return copy;
}

void write(const MatrixXd& copy, DevicePtr<Any> target, Index stride = 1) {
  pack_on_host({copy.rows(), copy.cols(), DevicePtr(copy.data()), 1, copy.rows(), target, stride, 1});
}

MatrixXd read(Matrix<const Any> source, bool transposed) {
  return transposed ? MatrixXd(read(source).transpose()) : read(source);
}

}  // namespace

void CpuBackend::multiply(const Multiply& operation) {
  note_kernel("multiply/eigen");
  const MatrixXd a = read(operation.a, operation.transpose_a);
  MatrixXd c = read(operation.c);
  MatrixXd sum =
      operation.scale * a * (operation.b.data ? read(operation.b, operation.transpose_b) : a.transpose());
  if (operation.keep != 0) sum += operation.keep * c;
  if (!operation.b.data) sum.triangularView<Eigen::StrictlyUpper>() = c;
  write(sum, operation.c.data, operation.c.stride);
}

void CpuBackend::cholesky(const Cholesky& operation) {
  note_kernel("cholesky/eigen");
  MatrixXd a = read(operation.matrix);
  a.diagonal().array() += operation.ridge;
  *raw(operation.failed) = Eigen::LLT<Eigen::Ref<MatrixXd>>(a).info() == Eigen::Success ? 0 : 1;
  write(a, operation.matrix.data, operation.matrix.stride);
}

void CpuBackend::triangular_solve(const TriangularSolve& operation) {
  note_kernel("triangular_solve/eigen");
  const MatrixXd factor = read(operation.factor);
  MatrixXd columns = read(operation.rows, true);
  if (operation.transposed) {
    factor.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
  } else {
    factor.triangularView<Eigen::Lower>().solveInPlace(columns);
  }
  write(columns.transpose(), operation.rows.data, operation.rows.stride);
}

/// Q is kept whole, and `scales` is not used.
void CpuBackend::tridiagonalise(const Tridiagonalise& operation) {
  note_kernel("tridiagonalise/eigen");
  const MatrixXd a = read(operation.matrix).selfadjointView<Eigen::Lower>();
  // Eigen squares the entries, which must neither overflow nor vanish.
  const double size = std::max(a.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  const Eigen::Tridiagonalization<MatrixXd> parts(a / size);
  write(parts.matrixQ(), operation.matrix.data, operation.matrix.stride);
  write(size * parts.diagonal(), operation.diagonal);
  if (operation.matrix.rows > 1) write(size * parts.subDiagonal(), operation.off_diagonal);
}

void CpuBackend::rotate(const Rotate& operation) {
  note_kernel("rotate/eigen");
  write(read(operation.rows) * read(operation.matrix, !operation.transposed), operation.rows.data,
        operation.rows.stride);
}

void CpuBackend::qr_update(const QrUpdate& operation) {
  note_kernel("qr_update/eigen");
  const Index order = operation.triangle.rows;
  MatrixXd stack(order + operation.rows.rows, order);
  stack << read(operation.triangle), read(operation.rows);
  const Eigen::HouseholderQR<Eigen::Ref<MatrixXd>> in_place(stack);
  write(stack.topRows(order).triangularView<Eigen::Upper>(), operation.triangle.data,
        operation.triangle.stride);
}

void CpuBackend::singular_values(const SingularValues& operation) {
  note_kernel("singular_values/eigen");
  const Eigen::BDCSVD<MatrixXd> parts(read(operation.matrix), Eigen::ComputeThinU | Eigen::ComputeThinV);
  if (parts.info() != Eigen::Success)
    throw Error(ErrorCode::numerical, "the singular value decomposition did not converge");
  write(parts.matrixU(), operation.left.data, operation.left.stride);
  write(parts.singularValues(), operation.values);
  write(parts.matrixV().transpose(), operation.right.data, operation.right.stride);
}

}  // namespace fusefit::kernels::cpu
