// Householder's reduction, from the last row up. The reflection I - tau u u^T clears row r but for two
// entries, and takes u w^T + w u^T from the rows above, where p = tau A u and w = p - (tau / 2) (p . u) u.
//
// One sweep of the triangle applies the last step's update and sums the next step's A u. LAPACK defers the
// updates to matrix products, which pays once the triangle comes from memory; within the cache its several
// calls a step cost more. The triangle is packed in bands of one vector's height. The bands are dealt out to
// slices, which stay with their threads and sum an A u of their own. Sweeps run up and down in turn, so that
// each starts on what the cache still holds.
//
// Sums are in T, on entries that a power of two has brought to at most 1.
#include "cpu/tridiagonal.hpp"

#include <cmath>
#include <limits>
#include <vector>

#include "cpu/dispatch.hpp"
#include "cpu/job_plan.hpp"
#include "cpu/team.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tridiagonal.cpp"
#include <hwy/foreach_target.h>

#include "cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class Reduction {
  using Tag = hn::ScalableTag<T>;
  static constexpr Index width = lanes<T>, rows_a_thread = 160;
  /// Rows that share their loads of the vectors. Each takes four registers.
  static constexpr int group = std::min(vector_registers / 8, lanes<T>);

 public:
  Reduction(CpuBackend& backend, const Tridiagonalise& operation)
      : operation_(operation),
        matrix_(as<T>(operation.matrix)),
        length_(round_up(matrix_.rows, width)),
        slices_(static_cast<int>(std::clamp<Index>(matrix_.rows / rows_a_thread, 1, backend.threads()))),
        starts_(length_ / width),
        triangle_(layout_.take<T>(1, length_ * (length_ + width) / 2)),
        reflections_(layout_.take<T>(2, length_)),
        update_(layout_.take<T>(1, length_)),
        products_(layout_.take<T>(slices_, length_)) {
    layout_.reserve(backend, scratch_);
    for (Index slice = 0, start = 0; slice < slices_; ++slice) {
      for (Index band = slice; band < std::ssize(starts_); band += slices_)
        starts_[band] = std::exchange(start, start + (band + 1) * width * width);
    }
    for (T* const vector : {reflections_[0], reflections_[1], update_[0]}) std::fill_n(vector, length_, 0);
    constexpr int most = std::numeric_limits<T>::max_exponent - 2;
    int exponent = 0;
    std::frexp(largest_entry(), &exponent);
    scale_ = std::ldexp(T{1}, std::clamp(-exponent, -most, most));
  }

  void run() const {
    run_team(slices_, [&](Worker& worker) HWY_ATTR {
      worker.recurring_phase(slices_, [&](Index slice) HWY_ATTR { pack(slice); });
      for (Index r = matrix_.rows - 1; r >= 0; --r) {
        worker.phase(1, [&](Index) HWY_ATTR {
          if (r + 1 < matrix_.rows) finish_update(r + 1);
          reflect(r);
        });
        worker.recurring_phase(slices_, [&](Index slice) HWY_ATTR { sweep(slice, r); });
      }
    });
  }

 private:
  static Index row_length(Index i) { return (i / width + 1) * width; }
  T* packed_row(Index i) const { return triangle_[0] + starts_[i / width] + i % width * row_length(i); }
  T* given_row(Index i) const { return raw(matrix_.data) + i * matrix_.stride; }

  T largest_entry() const {
    Vector<T> largest = hn::Zero(Tag());
    for (Index i = 0; i < matrix_.rows; ++i) {
      for (Index j = 0; j <= i; j += width)
        largest = hn::Max(largest, hn::Abs(hn::LoadN(Tag(), given_row(i) + j, i + 1 - j)));
    }
    return hn::ReduceMax(Tag(), largest);
  }

  static T dot(const T* a, const T* b, Index count) {
    Vector<T> sum = hn::Zero(Tag());
    for (Index j = 0; j < count; j += width)
      sum = hn::MulAdd(hn::Load(Tag(), a + j), hn::Load(Tag(), b + j), sum);
    return hn::ReduceSum(Tag(), sum);
  }

  /// sum += factor x, on the whole vectors that hold `count` entries.
  static void add_scaled(T* sum, T factor, const T* x, Index count) {
    const Tag d;
    for (Index j = 0; j < count; j += width)
      hn::Store(hn::MulAdd(hn::Set(d, factor), hn::Load(d, x + j), hn::Load(d, sum + j)), d, sum + j);
  }

  /// Entries beyond the triangle are zeros.
  void pack(Index slice) const {
    for (Index top = slice * width; top < length_; top += slices_ * width) {
      std::fill_n(packed_row(top), width * row_length(top), 0);
      for (Index i = top; i < std::min(top + width, matrix_.rows); ++i) {
        std::transform(given_row(i), given_row(i) + i + 1, packed_row(i),
                       [scale = scale_](T entry) { return scale * entry; });
      }
    }
  }

  /// w, from the slices' shares of A u for row r's reflection.
  void finish_update(Index r) const {
    const T* const u = reflections_[r % 2];
    const T tau = raw(as<T>(operation_.scales))[r - 1];
    T* const w = update_[0];
    std::fill_n(w, row_length(r), 0);
    for (Index slice = 0; slice < slices_; ++slice) add_scaled(w, tau, products_[slice], r);
    std::fill(w + r, w + row_length(r), 0);
    add_scaled(w, -tau / 2 * dot(w, u, r), u, r);
  }

  /// Brings row r up to date, and writes out its entries of T and its reflection.
  void reflect(Index r) const {
    const T *const last = reflections_[(r + 1) % 2], *const w = update_[0];
    T* const u = reflections_[r % 2];
    std::copy_n(packed_row(r), row_length(r), u);
    add_scaled(u, -last[r], w, r + 1);
    add_scaled(u, -w[r], last, r + 1);
    raw(as<T>(operation_.diagonal))[r] = u[r] / scale_;
    std::fill(u + r, u + row_length(r), 0);
    if (r == 0) return;

    const T beside = std::exchange(u[r - 1], 0), squares = dot(u, u, r);
    // A rest whose squares underflow is far below the matrix's rounding.
    const bool clear = squares < std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    const T reflected = clear ? beside : -std::copysign(std::sqrt(beside * beside + squares), beside);
    const T factor = clear ? 0 : 1 / (beside - reflected);
    for (Index j = 0; j < r; j += width)
      hn::Store(hn::Set(Tag(), factor) * hn::Load(Tag(), u + j), Tag(), u + j);
    u[r - 1] = 1;
    std::copy_n(u, r, given_row(r));
    raw(as<T>(operation_.scales))[r - 1] = clear ? 0 : (reflected - beside) / reflected;
    raw(as<T>(operation_.off_diagonal))[r - 1] = reflected / scale_;
  }

  /// The rows above r. Those from r on that share a band with them are finished, and u is 0 there.
  void sweep(Index slice, Index r) const {
    std::fill_n(products_[slice], round_up(r, width), 0);
    const Index bands = ceil_div<Index>(ceil_div(r, width) - slice, slices_);
    for (Index k = 0; k < bands; ++k) {
      const Index top = (slice + slices_ * (r % 2 == 0 ? k : bands - 1 - k)) * width;
      for (Index i = top; i < std::min(top + width, r); i += group)
        sweep_rows(i, reflections_[(r + 1) % 2], update_[0], reflections_[r % 2], products_[slice]);
    }
  }

  HWY_INLINE void sweep_rows(Index first, const T* last, const T* w, const T* u, T* product) const {
    const Tag d;
    const Index length = row_length(first), edge = length - width;
    T* const rows = packed_row(first);
    Vector<T> own_last[group], own_w[group], own_u[group], sums[group];
    FUSEFIT_UNROLL
    for (int i = 0; i < group; ++i) {
      own_last[i] = hn::Set(d, last[first + i]);
      own_w[i] = hn::Set(d, w[first + i]);
      own_u[i] = hn::Set(d, u[first + i]);
      sums[i] = hn::Zero(d);
    }
    const auto columns = [&](Index j, bool on_diagonal) FUSEFIT_INLINE_LAMBDA {
      const Vector<T> last_j = hn::Load(d, last + j), w_j = hn::Load(d, w + j), u_j = hn::Load(d, u + j);
      Vector<T> sum = hn::Load(d, product + j);
      FUSEFIT_UNROLL
      for (int i = 0; i < group; ++i) {
        T* const at = rows + i * length + j;
        Vector<T> a = hn::NegMulAdd(own_w[i], last_j, hn::NegMulAdd(own_last[i], w_j, hn::Load(d, at)));
        if (on_diagonal) a = hn::IfThenElseZero(hn::FirstN(d, first + i + 1 - j), a);
        hn::Store(a, d, at);
        sums[i] = hn::MulAdd(a, u_j, sums[i]);
        if (on_diagonal) a = hn::IfThenElseZero(hn::FirstN(d, first + i - j), a);
        sum = hn::MulAdd(a, own_u[i], sum);
      }
      hn::Store(sum, d, product + j);
    };
    for (Index j = 0; j < edge; j += width) columns(j, false);
    columns(edge, true);
    FUSEFIT_UNROLL
    for (int i = 0; i < group; ++i) product[first + i] += hn::ReduceSum(d, sums[i]);
  }

  const Tridiagonalise& operation_;
  Matrix<T> matrix_;
  Index length_;
  int slices_;
  std::vector<Index> starts_;  ///< of each band
  T scale_ = 1;
  Buffer<std::byte> scratch_;
  ScratchLayout layout_;
  ScratchLayout::Arrays<T> triangle_, reflections_, update_, products_;
};

}  // namespace

void tridiagonalise(CpuBackend& backend, const Tridiagonalise& operation) {
  operation.matrix.data.element() == Element::f64 ? Reduction<double>(backend, operation).run()
                                                  : Reduction<float>(backend, operation).run();
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusefit::kernels::cpu {

void tridiagonalise_in_cache(CpuBackend& backend, const Tridiagonalise& operation) {
  backend.note_kernel("tridiagonalise/fused");
  FUSEFIT_DISPATCH(backend.target(), tridiagonalise)(backend, operation);
}

}  // namespace fusefit::kernels::cpu
#endif
