// dense_algebra.hpp on Eigen alone. It is built for the baseline instruction set and mostly runs on one
// thread, so it is several times slower than a tuned LAPACK.
#include <Eigen/Cholesky>
#include <algorithm>

#include "cpu/dense_algebra.hpp"

namespace fusefit::kernels::cpu {
namespace {

template <class T>
using RowMajor = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Eigen's triangular products are not in place; a strip at a time bounds their copy.
constexpr Index strip = 256;

template <class T>
auto view(Matrix<T> matrix) {
  using Plain = std::conditional_t<std::is_const_v<T>, const RowMajor<T>, RowMajor<T>>;
  return Eigen::Map<Plain, 0, Eigen::OuterStride<>>(raw(matrix.data), matrix.rows, matrix.columns,
                                                    Eigen::OuterStride<>(matrix.stride));
}

template <class T>
bool factorise(Matrix<T> a) {
  auto matrix = view(a);
  return Eigen::LLT<Eigen::Ref<RowMajor<T>>>(matrix).info() == Eigen::Success;
}

template <class T>
void invert(Matrix<T> l) {
  auto matrix = view(l);
  auto triangle = matrix.template triangularView<Eigen::Lower>();
  const RowMajor<T> inverse = triangle.solve(RowMajor<T>::Identity(l.rows, l.rows));
  triangle = inverse;
}

template <class T>
void multiply_from_left(T scale, Matrix<const T> l, Matrix<T> b) {
  for (Index first = 0; first < b.columns; first += strip) {
    auto part = view(Matrix<T>{b.data + first, b.rows, std::min(strip, b.columns - first), b.stride});
    const RowMajor<T> product = view(l).template triangularView<Eigen::Lower>() * part;
    part = scale * product;
  }
}

template <class T>
void multiply_from_right(Matrix<T> b, Matrix<const T> l, Transpose transpose) {
  for (Index first = 0; first < b.rows; first += strip) {
    auto part = view(b.slice(first, std::min(strip, b.rows - first)));
    if (transpose == Transpose::yes) {
      part = part * view(l).transpose().template triangularView<Eigen::Upper>();
    } else {
      part = part * view(l).template triangularView<Eigen::Lower>();
    }
  }
}

}  // namespace

bool cholesky(Matrix<float> a) { return factorise(a); }
void invert_small_triangle(Matrix<float> l) { invert(l); }
void triangle_times(float scale, Matrix<const float> l, Matrix<float> b) { multiply_from_left(scale, l, b); }
void times_triangle(Matrix<float> b, Matrix<const float> l, Transpose transpose) {
  multiply_from_right(b, l, transpose);
}

bool cholesky(Matrix<double> a) { return factorise(a); }
void invert_small_triangle(Matrix<double> l) { invert(l); }
void triangle_times(double scale, Matrix<const double> l, Matrix<double> b) {
  multiply_from_left(scale, l, b);
}
void times_triangle(Matrix<double> b, Matrix<const double> l, Transpose transpose) {
  multiply_from_right(b, l, transpose);
}

void add_gram(Matrix<const double> h, Matrix<double> gram) {
  view(gram).selfadjointView<Eigen::Lower>().rankUpdate(view(h).transpose());
}

void add_transposed_product(Matrix<const double> a, Matrix<const double> b, Matrix<double> sum) {
  view(sum).noalias() += view(a).transpose() * view(b);
}

}  // namespace fusefit::kernels::cpu
