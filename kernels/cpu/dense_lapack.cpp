// dense_algebra.hpp on the Fortran interface, which every BLAS and LAPACK has. Fortran reads a row-major
// matrix as its transpose, so lower triangles are upper ones here, and left and right change places.
#include <cstddef>

#include "cpu/dense_algebra.hpp"

// Fortran takes every argument by reference, and then the length of each string.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define FUSEFIT_DEFINE_TRIANGLES(T, p)                                                                       \
  extern "C" {                                                                                               \
  void p##potrf_(const char& triangle, const int& order, T* a, const int& a_stride, int& info, std::size_t); \
  void p##trtri_(const char& triangle, const char& diagonal, const int& order, T* a, const int& a_stride,    \
                 int& info, std::size_t, std::size_t);                                                       \
  void p##trmm_(const char& side, const char& triangle, const char& transpose, const char& diagonal,         \
                const int& m, const int& n, const T& alpha, const T* a, const int& a_stride, T* b,           \
                const int& b_stride, std::size_t, std::size_t, std::size_t, std::size_t);                    \
  }                                                                                                          \
  bool cholesky(Matrix<T> a) {                                                                               \
    int info = 0;                                                                                            \
    p##potrf_('U', a.rows, raw(a.data), a.stride, info, 1);                                                  \
    return info == 0;                                                                                        \
  }                                                                                                          \
  void invert_small_triangle(Matrix<T> l) {                                                                  \
    int info = 0;                                                                                            \
    p##trtri_('U', 'N', l.rows, raw(l.data), l.stride, info, 1, 1);                                          \
  }                                                                                                          \
  void triangle_times(T scale, Matrix<const T> l, Matrix<T> b) {                                             \
    p##trmm_('R', 'U', 'N', 'N', b.columns, b.rows, scale, raw(l.data), l.stride, raw(b.data), b.stride, 1,  \
             1, 1, 1);                                                                                       \
  }                                                                                                          \
  void times_triangle(Matrix<T> b, Matrix<const T> l, Transpose transpose) {                                 \
    p##trmm_('L', 'U', transpose == Transpose::yes ? 'T' : 'N', 'N', b.columns, b.rows, 1, raw(l.data),      \
             l.stride, raw(b.data), b.stride, 1, 1, 1, 1);                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
void dsyrk_(const char& triangle, const char& transpose, const int& n, const int& k, const double& alpha,
            const double* a, const int& a_stride, const double& beta, double* c, const int& c_stride,
            std::size_t, std::size_t);
void dgemm_(const char& transpose_a, const char& transpose_b, const int& m, const int& n, const int& k,
            const double& alpha, const double* a, const int& a_stride, const double* b, const int& b_stride,
            const double& beta, double* c, const int& c_stride, std::size_t, std::size_t);
}

namespace fusefit::kernels::cpu {

FUSEFIT_DEFINE_TRIANGLES(float, s)
FUSEFIT_DEFINE_TRIANGLES(double, d)

void add_gram(Matrix<const double> h, Matrix<double> gram) {
  dsyrk_('U', 'N', h.columns, h.rows, 1, raw(h.data), h.stride, 1, raw(gram.data), gram.stride, 1, 1);
}

void add_transposed_product(Matrix<const double> a, Matrix<const double> b, Matrix<double> sum) {
  dgemm_('N', 'T', b.columns, a.columns, a.rows, 1, raw(b.data), b.stride, raw(a.data), a.stride, 1,
         raw(sum.data), sum.stride, 1, 1);
}

}  // namespace fusefit::kernels::cpu
