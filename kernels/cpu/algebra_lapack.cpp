// operations/algebra.hpp on the Fortran interface of BLAS and LAPACK. Fortran reads a row-major matrix as its
// transpose, so lower triangles are upper ones here, left and right change places, and QR becomes LQ.
#include <cstddef>
#include <vector>

#include "buffer.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/dense_algebra.hpp"
#include "cpu/flush_subnormals.hpp"
#include "cpu/team.hpp"
#include "cpu/tridiagonal.hpp"

// Fortran takes every argument by reference, and then the length of each string.
using Char = const char&;
using Int = const int&;
using Length = std::size_t;

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define FUSEFIT_DECLARE_LAPACK(T, p)                                                                        \
  extern "C" {                                                                                              \
  void p##gemm_(Char, Char, Int, Int, Int, const T&, const T*, Int, const T*, Int, const T&, T*, Int,       \
                Length, Length);                                                                            \
  void p##gemv_(Char, Int, Int, const T&, const T*, Int, const T*, Int, const T&, T*, Int, Length);         \
  void p##syrk_(Char, Char, Int, Int, const T&, const T*, Int, const T&, T*, Int, Length, Length);          \
  void p##trsm_(Char, Char, Char, Char, Int, Int, const T&, const T*, Int, T*, Int, Length, Length, Length, \
                Length);                                                                                    \
  void p##trsv_(Char, Char, Char, Int, const T*, Int, T*, Int, Length, Length, Length);                     \
  void p##ger_(Int, Int, const T&, const T*, Int, const T*, Int, T*, Int);                                  \
  void p##syr_(Char, Int, const T&, const T*, Int, T*, Int, Length);                                        \
  void p##larft_(Char, Char, Int, Int, const T*, Int, const T*, T*, Int, Length, Length);                   \
  void p##larfb_(Char, Char, Char, Char, Int, Int, Int, const T*, Int, const T*, Int, T*, Int, T*, Int,     \
                 Length, Length, Length, Length);                                                           \
  void p##potrf_(Char, Int, T*, Int, int&, Length);                                                         \
  void p##sytrd_(Char, Int, T*, Int, T*, T*, T*, T*, Int, int&, Length);                                    \
  void p##ormtr_(Char, Char, Char, Int, Int, T*, Int, const T*, T*, Int, T*, Int, int&, Length, Length,     \
                 Length);                                                                                   \
  }                                                                                                         \
  template <>                                                                                               \
  struct Lapack<T> {                                                                                        \
    static constexpr auto gemm = p##gemm_;                                                                  \
    static constexpr auto gemv = p##gemv_;                                                                  \
    static constexpr auto syrk = p##syrk_;                                                                  \
    static constexpr auto trsm = p##trsm_;                                                                  \
    static constexpr auto trsv = p##trsv_;                                                                  \
    static constexpr auto ger = p##ger_;                                                                    \
    static constexpr auto syr = p##syr_;                                                                    \
    static constexpr auto larft = p##larft_;                                                                \
    static constexpr auto larfb = p##larfb_;                                                                \
    static constexpr auto potrf = p##potrf_;                                                                \
    static constexpr auto sytrd = p##sytrd_;                                                                \
    static constexpr auto ormtr = p##ormtr_;                                                                \
  };
// NOLINTEND(bugprone-macro-parentheses)

namespace fusefit::kernels::cpu {

template <class T>
struct Lapack;
FUSEFIT_DECLARE_LAPACK(float, s)
FUSEFIT_DECLARE_LAPACK(double, d)

extern "C" {
void dtplqt_(Int m, Int n, Int trapezoid, Int block, double* a, Int, double* b, Int, double* t, Int,
             double* work, int& info);
void dtpmlqt_(Char side, Char transpose, Int m, Int n, Int k, Int trapezoid, Int block, const double* v, Int,
              const double* t, Int, double* a, Int, double* b, Int, double* work, int& info, Length, Length);
void dgesdd_(Char job, Int m, Int n, double* a, Int, double* values, double* u, Int, double* vt, Int,
             double* work, Int, int* integer_work, int& info, Length);
}

namespace {

/// Below this many rows a thread, more threads slow a factorisation down.
constexpr Index rows_a_thread = 96;
/// So many rows are quicker one by one, since the routines for a block first copy the matrix.
constexpr Index few_rows = 3;
/// A triangle of this size stays in the last level of most caches.
constexpr Index cached_bytes = Index{8} << 20;

/// Calls use(Lapack<T>{}, T{}) for the type that `element` names, on threads that suit the order.
template <class Use>
void with_lapack(Element element, int threads, Index order, const Use& use) {
  const int team = std::clamp<Index>(order / rows_a_thread, 1, threads);
  const AlgebraThreads scope(team);
  const FlushSubnormals flush(team);
  element == Element::f64 ? use(Lapack<double>{}, double{}) : use(Lapack<float>{}, float{});
}

/// For each row, the first column in which it or a later row is not 0.
template <class T>
std::vector<Index> earliest_starts(Matrix<T> rows) {
  std::vector<Index> starts(rows.rows);
  for (Index i = rows.rows - 1, least = rows.columns; i >= 0; --i) {
    const T* const row = raw(rows.data) + i * rows.stride;
    starts[i] = least = std::find_if(row, row + least, [](T value) { return value != 0; }) - row;
  }
  return starts;
}

char transposition(bool transposed) { return transposed ? 'T' : 'N'; }

/// Reflection i lies in row i + 1 of the matrix, and acts on the first i + 1 columns. A task takes a strip of
/// the rows through all blocks of reflections, so no thread waits for another between products.
template <class T>
void rotate_in_blocks(CpuBackend& backend, const Rotate& operation) {
  const Matrix<T> rows = as<T>(operation.rows), matrix = as<T>(operation.matrix);
  const Index count = rows.columns - 1, strip = std::clamp<Index>(rows.columns / 8, 96, 512);
  const Index block = std::clamp<Index>(std::min(2 * rows.rows, count) / 256 * 16, 16, 128);
  const Index blocks = ceil_div(count, block), strips = ceil_div(rows.rows, strip);
  const auto team = static_cast<int>(std::min<Index>(strips, backend.threads()));
  const Buffer<T> triangles(backend, blocks * block * block), work(backend, team * strip * block);
  const std::vector<Index> starts = earliest_starts(rows);
  const auto vectors = [&](Index b) { return raw(matrix.data) + (b * block + 1) * matrix.stride; };
  const auto triangle = [&](Index b) { return raw(triangles.data()) + b * block * block; };
  const auto end = [&](Index b) { return std::min((b + 1) * block, count); };
  run_team(team, [&](Worker& worker) {
    worker.phase(blocks, [&](Index b) {
      Lapack<T>::larft('B', 'C', end(b), end(b) - b * block, vectors(b), matrix.stride,
                       raw(as<T>(operation.scales)) + b * block, triangle(b), block, 1, 1);
    });
    worker.phase(strips, [&](Index task) {
      for (Index step = 0, top = task * strip; step < blocks; ++step) {
        const Index b = operation.transposed ? blocks - 1 - step : step;
        // A row that is 0 on the columns of the reflections so far has not changed, as most of an identity's.
        const Index moved =
            std::ranges::lower_bound(starts, operation.transposed ? count : end(b)) - starts.begin();
        if (moved <= top) continue;
        Lapack<T>::larfb('L', transposition(operation.transposed), 'B', 'C', end(b),
                         std::min(strip, moved - top), end(b) - b * block, vectors(b), matrix.stride,
                         triangle(b), block, raw(rows.data) + top * rows.stride, rows.stride,
                         raw(work.data()) + worker.number() * strip * block, strip, 1, 1, 1, 1);
      }
    });
  });
}

}  // namespace

void CpuBackend::multiply(const Multiply& operation) {
  note_kernel("multiply/blas");
  const Matrix<const Any>&a = operation.a, &b = operation.b;
  const Matrix<Any>& c = operation.c;
  const Index depth = operation.transpose_a ? a.rows : a.columns;
  // A product keeps a thread busy for each million multiplications.
  with_lapack(c.data.element(), threads_, (c.rows * c.columns * depth * rows_a_thread) >> 20,
              [&]<class T>(auto lapack, T) {
                const T *const left = raw(as<T>(a.data)), *const right = raw(as<T>(b.data));
                const auto scale = static_cast<T>(operation.scale), keep = static_cast<T>(operation.keep);
                T* const sum = raw(as<T>(c.data));
                const Index a_step = operation.transpose_a ? 1 : a.stride,
                            a_depth_step = operation.transpose_a ? a.stride : 1;
                if (depth == 1 && keep == 1 && b.data) {
                  lapack.ger(c.columns, c.rows, scale, right, operation.transpose_b ? b.stride : 1, left,
                             a_step, sum, c.stride);
                } else if (depth == 1 && keep == 1) {
                  lapack.syr('U', c.rows, scale, left, a_step, sum, c.stride, 1);
                } else if (!b.data) {
                  lapack.syrk('U', transposition(!operation.transpose_a), c.rows, depth, scale, left,
                              a.stride, keep, sum, c.stride, 1, 1);
                } else if (c.rows <= few_rows) {
                  for (Index i = 0; i < c.rows; ++i) {
                    lapack.gemv(transposition(operation.transpose_b), b.columns, b.rows, scale, right,
                                b.stride, left + i * a_step, a_depth_step, keep, sum + i * c.stride, 1, 1);
                  }
                } else {
                  lapack.gemm(transposition(operation.transpose_b), transposition(operation.transpose_a),
                              c.columns, c.rows, depth, scale, right, b.stride, left, a.stride, keep, sum,
                              c.stride, 1, 1);
                }
              });
}

void CpuBackend::cholesky(const Cholesky& operation) {
  note_kernel("cholesky/lapack");
  const Matrix<Any>& matrix = operation.matrix;
  with_lapack(matrix.data.element(), threads_, matrix.rows, [&]<class T>(auto lapack, T) {
    T* const a = raw(as<T>(matrix.data));
    for (Index i = 0; i < matrix.rows; ++i) a[i * matrix.stride + i] += static_cast<T>(operation.ridge);
    lapack.potrf('U', matrix.rows, a, matrix.stride, *raw(operation.failed), 1);
  });
}

void CpuBackend::triangular_solve(const TriangularSolve& operation) {
  note_kernel("triangular_solve/blas");
  const Matrix<Any>& rows = operation.rows;
  with_lapack(rows.data.element(), threads_, rows.columns, [&]<class T>(auto lapack, T) {
    const Matrix<const T> factor = as<T>(operation.factor);
    const char way = transposition(!operation.transposed);
    if (rows.rows <= few_rows) {
      for (Index i = 0; i < rows.rows; ++i) {
        lapack.trsv('U', way, 'N', rows.columns, raw(factor.data), factor.stride,
                    raw(as<T>(rows.data)) + i * rows.stride, 1, 1, 1, 1);
      }
    } else {
      lapack.trsm('L', 'U', way, 'N', rows.columns, rows.rows, 1, raw(factor.data), factor.stride,
                  raw(as<T>(rows.data)), rows.stride, 1, 1, 1, 1);
    }
  });
}

void CpuBackend::tridiagonalise(const Tridiagonalise& operation) {
  const Matrix<Any>& matrix = operation.matrix;
  if (matrix.rows * matrix.rows * element_bytes(matrix.data.element()) / 2 <= cached_bytes)
    return tridiagonalise_in_cache(*this, operation);
  note_kernel("tridiagonalise/lapack");
  with_lapack(matrix.data.element(), threads_, matrix.rows / 2, [&]<class T>(auto lapack, T) {
    const Buffer<T> work(*this, matrix.rows * 64);
    int info = 0;
    lapack.sytrd('U', matrix.rows, raw(as<T>(matrix.data)), matrix.stride, raw(as<T>(operation.diagonal)),
                 raw(as<T>(operation.off_diagonal)), raw(as<T>(operation.scales)), raw(work.data()),
                 work.size(), info, 1);
  });
}

// LAPACK's own routine applies the reflections one by one to a few rows; its blocks of 32 are too narrow to
// run at full speed on many.
void CpuBackend::rotate(const Rotate& operation) {
  note_kernel("rotate/lapack");
  const Matrix<Any>&rows = operation.rows, &matrix = operation.matrix;
  with_lapack(rows.data.element(), 1, rows.columns, [&]<class T>(auto lapack, T) {
    if (rows.rows > 8) return rotate_in_blocks<T>(*this, operation);
    const Buffer<T> work(*this, rows.rows);
    int info = 0;
    lapack.ormtr('L', 'U', transposition(operation.transposed), rows.columns, rows.rows,
                 raw(as<T>(matrix.data)), matrix.stride, raw(as<T>(operation.scales)), raw(as<T>(rows.data)),
                 rows.stride, raw(work.data()), rows.rows, info, 1, 1, 1);
  });
}

// LAPACK's own loop over the blocks would start a threaded product for each, and those stall on a busy
// machine. Here a block's reflections go to fixed runs of the later columns, a task each.
void CpuBackend::qr_update(const QrUpdate& operation) {
  note_kernel("qr_update/lapack");
  const Matrix<double>&triangle = operation.triangle, &rows = operation.rows;
  constexpr Index run = 128;
  const Index order = triangle.rows, block = order < 256 ? 8 : order < 1024 ? 16 : 32;
  const int team = std::clamp<Index>(order / run, 1, threads_);
  const Buffer<double> reflections(*this, block * block), work(*this, team * block * run);
  const AlgebraThreads scope(1);
  run_team(team, [&](Worker& worker) {
    double* const own = raw(work.data()) + worker.number() * block * run;
    int info = 0;
    for (Index left = 0; left < order; left += block) {
      const Index width = std::min(block, order - left), rest = left + width;
      double *const top = raw(triangle.data) + left * triangle.stride, *const below = raw(rows.data);
      worker.phase(1, [&](Index) {
        dtplqt_(width, rows.rows, 0, width, top + left, triangle.stride, below + left, rows.stride,
                raw(reflections.data()), width, own, info);
      });
      worker.phase(ceil_div(order - rest, run), [&](Index task) {
        const Index first = rest + task * run;
        dtpmlqt_('R', 'T', std::min(run, order - first), rows.rows, width, 0, width, below + left,
                 rows.stride, raw(reflections.data()), width, top + first, triangle.stride, below + first,
                 rows.stride, own, info, 1, 1);
      });
    }
  });
}

void CpuBackend::singular_values(const SingularValues& operation) {
  note_kernel("singular_values/lapack");
  const Matrix<double>&matrix = operation.matrix, &left = operation.left, &right = operation.right;
  std::vector<int> integer_work(8 * right.rows);
  int info = 0;
  const auto factorise = [&](double* work, Index size) {
    dgesdd_('S', matrix.columns, matrix.rows, raw(matrix.data), matrix.stride, raw(operation.values),
            raw(right.data), right.stride, raw(left.data), left.stride, work, size, integer_work.data(), info,
            1);
  };
  double wanted = 0;
  factorise(&wanted, -1);
  const Buffer<double> work(*this, static_cast<Index>(wanted));
  with_lapack(Element::f64, threads_, right.rows,
              [&](auto, auto) { factorise(raw(work.data()), work.size()); });
  if (info != 0) throw Error(ErrorCode::numerical, "the singular value decomposition did not converge");
}

}  // namespace fusefit::kernels::cpu
