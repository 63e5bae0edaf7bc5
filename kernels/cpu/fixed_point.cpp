// c(i, j) = sum over runs of step_i step_j (q_i . q_j), for the rounded lines of fixed_point_sheet-inl.hpp.
//
// The team rounds about 16 MiB of the right operand at a time. A task then owns 96 rows of c and some of its
// columns. It rounds four runs of its left lines into L2, and passes the right operand's strips through L1.
// Integer tiles sum a run exactly, four runs are added in f32, and those sums are added to c in its own type.
// Nothing depends on the number of threads.
#define FUSEFIT_PAIRED_PRODUCTS

#include "fixed_point.hpp"

#include "cpu/cpu_backend.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/job_plan.hpp"
#include "cpu/team.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fixed_point.cpp"
#include <hwy/foreach_target.h>

#include "cpu/activation-inl.hpp"
#include "cpu/fixed_point_sheet-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

Lines lines_of(Matrix<const Any> matrix, bool rows) {
  return {raw(as<float>(matrix.data)), rows ? matrix.rows : matrix.columns,
          rows ? matrix.columns : matrix.rows, matrix.stride, rows};
}

class FixedPointJob {
  using Side = Sheet::Side;
  static constexpr Index lines = Sheet::lines, strip = Sheet::strip, slab = 4, staged_sheets = 340;

 public:
  /// With `features`, the product is that of their points and weights.
  FixedPointJob(Backend& backend, const Multiply& product, const FixedPointFeatures* features,
                Buffer<std::byte>& scratch)
      : product_(product),
        features_(features),
        symmetric_(!product.b.data),
        left_(lines_of(product.a, !product.transpose_a)),
        right_(symmetric_ ? left_ : lines_of(product.b, product.transpose_b)),
        runs_(ceil_div(left_.depth, Sheet::run)),
        row_blocks_(ceil_div(left_.count, lines)),
        column_blocks_(ceil_div(right_.count, lines)),
        stage_(std::min(runs_, std::max<Index>(staged_sheets / column_blocks_ / slab, 1) * slab)),
        team_(team_for(backend, static_cast<double>(left_.count * right_.count) *
                                    static_cast<double>(left_.depth) / (symmetric_ ? 4 : 2))),
        shares_(std::min(column_blocks_, ceil_div<Index>(2 * team_ - 1, row_blocks_))),
        staged_(layout_.take<Sheet>(column_blocks_, stage_)),
        own_(layout_.take<Sheet>(team_, std::min(slab, runs_) + 1)),
        row_noise_(layout_.take<double>(features ? row_blocks_ : 0, stage_)) {
    layout_.reserve(backend, scratch);
  }

  void run() const {
    run_team(team_, [&](Worker& worker) HWY_ATTR {
      Sheet* const own = own_[worker.number()];
      for (Index first = 0; first < runs_; first += stage_) {
        const Index count = std::min(stage_, runs_ - first);
        worker.phase(count * column_blocks_, [&](Index task) HWY_ATTR {
          const Index run = task / column_blocks_, block = task % column_blocks_;
          staged_[block][run].round(part(right_, block, first + run), Side::right, *own);
        });
        // The longest rows of a triangle go first.
        worker.phase(row_blocks_ * shares_, [&](Index task) HWY_ATTR {
          multiply(own, row_blocks_ - 1 - task / shares_, task % shares_, first, count);
        });
        worker.phase(features_ ? 1 : 0, [&](Index) HWY_ATTR { add_noise(count); });
      }
    });
  }

 private:
  static Lines part(const Lines& all, Index block, Index run) {
    return all.part(block * lines, lines, run * Sheet::run, Sheet::run);
  }

  void multiply(Sheet* own, Index block, Index share, Index first_run, Index runs) const {
    const Index top = block * lines, bottom = std::min(top + lines, left_.count);
    const Index width = symmetric_ ? bottom : right_.count, strips = ceil_div(width, strip);
    const Index begin = strips * share / shares_ * strip,
                end = std::min(strips * (share + 1) / shares_ * strip, width);
    Sheet* const sheets = own + 1;
    for (Index from = 0; from < runs; from += slab) {
      const Index count = std::min(slab, runs - from);
      for (Index r = 0; r < count; ++r) {
        const Lines source = part(left_, block, first_run + from + r);
        symmetric_ ? sheets[r].turn<Side::left>(staged_[block][from + r], source)
                   : sheets[r].round(source, Side::left, *own);
        if (features_ && share == 0) row_noise_[block][from + r] = weighed_squares(sheets[r], top, bottom);
      }
      for (Index column = begin; column < end; column += strip) {
        const Index first_row = symmetric_ ? std::max(top, column) : top;
        HWY_ALIGN float sums[lines * strip] = {};
        prefetch(first_row, bottom, column);
        for (Index r = 0; r < count; ++r) {
          add_products(sheets[r], first_row - top, bottom - top, staged_[column / lines][from + r],
                       column % lines, ceil_div<Index>(part(left_, 0, first_run + from + r).depth, 2), sums);
        }
        const double keep = first_run + from == 0 ? product_.keep : 1;
        const float* const first = sums + (first_row - top) * strip;
        product_.c.data.element() == Element::f64 ? deliver<double>(first, first_row, bottom, column, keep)
                                                  : deliver<float>(first, first_row, bottom, column, keep);
      }
    }
    if (features_ && first_run + runs == runs_) activate(top, bottom, begin, end);
  }

  void prefetch(Index top, Index bottom, Index column) const {
    const Matrix<Any>& c = product_.c;
    const Index size = element_bytes(c.data.element());
    for (Index i = top; i < bottom; ++i) {
      const char* const row = static_cast<const char*>(raw(c.data)) + (i * c.stride + column) * size;
      for (Index byte = strip * size - 1; byte > 0; byte -= 64) __builtin_prefetch(row + byte, 1, 2);
    }
  }

  template <class T>
  void deliver(const float* sums, Index top, Index bottom, Index column, double keep) const {
    const hn::ScalableTag<T> d;
    const Matrix<T> c = as<T>(product_.c);
    const Vector<T> scale = hn::Set(d, static_cast<T>(product_.scale)),
                    kept = hn::Set(d, static_cast<T>(keep));
    for (Index i = top; i < bottom; ++i, sums += strip) {
      T* const out = raw(c.data) + i * c.stride + column;
      const Index count = std::min(strip, (symmetric_ ? i + 1 : c.columns) - column);
      for (Index j = 0; j < count; j += lanes<T>) {
        const auto narrow = hn::Load(hn::Rebind<float, decltype(d)>(), sums + j);
        Vector<T> sum;
        if constexpr (std::is_same_v<T, float>) {
          sum = scale * narrow;
        } else {
          sum = scale * hn::PromoteTo(d, narrow);
        }
        if (HWY_LIKELY(j + lanes<T> <= count)) {
          hn::StoreU(keep == 0 ? sum : hn::MulAdd(kept, hn::LoadU(d, out + j), sum), d, out + j);
        } else {
          hn::StoreN(keep == 0 ? sum : hn::MulAdd(kept, hn::LoadN(d, out + j, count - j), sum), d, out + j,
                     count - j);
        }
      }
    }
  }

  HWY_NOINLINE void activate(Index top, Index bottom, Index begin, Index end) const {
    const hn::ScalableTag<float> d;
    const float* const biases = raw(as<float>(features_->map.biases));
    with_activation(features_->map.function.activation, [&](auto kind) FUSEFIT_INLINE_LAMBDA {
      for (Index i = top; i < bottom; ++i) {
        float* const row = raw(features_->features.data) + i * features_->features.stride;
        for (Index j = begin; j < end; j += lanes<float>) {
          const Vector<float> z = hn::LoadN(d, row + j, end - j) + hn::LoadN(d, biases + j, end - j);
          hn::StoreN(activate_lanes<decltype(kind)::value>(z).value, d, row + j, end - j);
        }
      }
    });
  }

  double weighed_squares(const Sheet& sheet, Index top, Index bottom) const {
    double sum = 0;
    for (Index i = top; i < bottom; ++i) {
      const double step = sheet.steps[i - top];
      sum += (features_->row_weights ? raw(features_->row_weights)[i] : 1) * step * step;
    }
    return sum;
  }

  /// Each side's rounding has a variance of step^2 / 12 a term, and meets a run of length longest x step at
  /// most. No activation has a slope above 1.
  void add_noise(Index runs) const {
    for (Index r = 0; r < runs; ++r) {
      double of_rows = 0;
      for (Index block = 0; block < row_blocks_; ++block) of_rows += row_noise_[block][r];
      for (Index j = 0; j < right_.count; ++j) {
        const double length = double{Sheet::longest} * staged_[j / lines][r].steps[j % lines];
        raw(features_->noise)[j] += of_rows * length * length / 6;
      }
    }
  }

  const Multiply& product_;
  const FixedPointFeatures* features_;
  bool symmetric_;
  Lines left_, right_;
  Index runs_, row_blocks_, column_blocks_;
  Index stage_;  ///< the runs of the right operand that are rounded at once
  int team_;
  Index shares_;  ///< the tasks that a block of rows is cut into
  ScratchLayout layout_;
  ScratchLayout::Arrays<Sheet> staged_, own_;
  ScratchLayout::Arrays<double> row_noise_;
};

}  // namespace

void fixed_point(Backend& backend, const Multiply& product, const FixedPointFeatures* features,
                 Buffer<std::byte>& scratch) {
  FixedPointJob(backend, product, features, scratch).run();
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusefit::kernels {
namespace cpu {
namespace {

void dispatch(Backend& backend, const Multiply& product, const FixedPointFeatures* features,
              Buffer<std::byte>& scratch) {
  FUSEFIT_DISPATCH(dynamic_cast<CpuBackend&>(backend).target(), fixed_point)
  (backend, product, features, scratch);
}

}  // namespace
}  // namespace cpu

// AVX-512 without VNNI has no port to spare for the additions, and NEON widens as many terms as it multiplies
// in f32.
bool gains_from_fixed_point(const Backend& backend) {
  const auto* const cpu = dynamic_cast<const cpu::CpuBackend*>(&backend);
  return HWY_ARCH_X86 && cpu != nullptr && cpu->target() != HWY_AVX3;
}

void fixed_point_multiply(Backend& backend, const Multiply& operation, Buffer<std::byte>& scratch) {
  backend.note_kernel("multiply/fixed_point");
  cpu::dispatch(backend, operation, nullptr, scratch);
}

void fixed_point_features(Backend& backend, const FixedPointFeatures& operation, Buffer<std::byte>& scratch) {
  backend.note_kernel("features/fixed_point");
  cpu::dispatch(backend, {operation.points, false, operation.map.weights, false, operation.features},
                &operation, scratch);
}

}  // namespace fusefit::kernels
#endif
