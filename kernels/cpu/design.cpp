// The operations on a design matrix. They share one file so that the code that makes its rows is built once.
// 16-bit operands stay f32.
#include "cpu/cpu_backend.hpp"
#include "cpu/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/design.cpp"
#include <hwy/foreach_target.h>

#include "cpu/design_gram-inl.hpp"
#include "cpu/design_product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {
namespace {

/// A task makes a block in L2, and copies its strips into the panel's rows.
template <class T>
void write_panel(CpuBackend& backend, const DesignPanel& operation) {
  using Rows = DesignRows<T>;
  constexpr Index width = Rows::width, strips_a_task = 12, strip_size = Rows::max_rows * width;
  const hn::ScalableTag<T> d;
  const Matrix<T> panel = as<T>(operation.panel);
  const int team = team_for(backend, static_cast<double>(panel.rows) * Rows::row_cost(operation.design));
  ScratchLayout layout;
  const Rows rows(operation.design, layout, team);
  const auto blocks = layout.take<T>(team, strips_a_task * strip_size);
  layout.reserve(backend, *operation.scratch);
  const Index groups = ceil_div(rows.strips(), strips_a_task);
  run_team(team, [&](Worker& worker) HWY_ATTR {
    rows.pack_weights(worker);
    worker.phase(groups * ceil_div(panel.rows, Rows::max_rows), [&](Index task) HWY_ATTR {
      const Index top = task / groups * Rows::max_rows, left = task % groups * strips_a_task;
      const typename Rows::Block block{top,
                                       std::min(Rows::max_rows, panel.rows - top),
                                       left,
                                       std::min(left + strips_a_task, rows.strips()),
                                       blocks[worker.number()],
                                       strip_size};
      rows.fill(worker.number(), block);
      for (Index i = 0; i < block.rows; ++i) {
        const Vector<T> scale = hn::Set(d, static_cast<T>(std::sqrt(rows.weight(top + i))));
        T* const row = raw(panel.data) + (top + i) * panel.stride;
        for (Index s = left; s < block.end_strip; ++s) {
          const T* const from = block.strip(s) + i * width;
          const Index count = panel.columns - s * width;
          FUSEFIT_UNROLL
          for (int j = 0; j < width; j += lanes<T>) {
            if (HWY_LIKELY(count >= width)) {
              hn::StoreU(scale * hn::Load(d, from + j), d, row + s * width + j);
            } else if (j < count) {
              hn::StoreN(scale * hn::Load(d, from + j), d, row + s * width + j, count - j);
            }
          }
        }
      }
    });
  });
}

bool is_f64(const Design& design) { return design.points.values.element() == Element::f64; }

}  // namespace

void design_panel(CpuBackend& backend, const DesignPanel& operation) {
  is_f64(operation.design) ? write_panel<double>(backend, operation) : write_panel<float>(backend, operation);
}

void design_gram(CpuBackend& backend, const DesignGram& operation) {
  is_f64(operation.design) ? GramJob<double>(backend, operation).run()
                           : GramJob<float>(backend, operation).run();
}

void design_product(CpuBackend& backend, const DesignProduct& operation) {
  is_f64(operation.design) ? ProductJob<double>(backend, operation).run()
                           : ProductJob<float>(backend, operation).run();
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusefit::kernels::cpu {

void CpuBackend::design_panel(const DesignPanel& operation) {
  if (operation.design.points.count == 0) return;
  note_kernel("design_panel/strips");
  FUSEFIT_DISPATCH(target(), design_panel)(*this, operation);
}

void CpuBackend::design_gram(const DesignGram& operation) {
  if (operation.design.points.count == 0) return;
  note_kernel(operation.sketch.fold > 1 ? "design_gram/sketch" : "design_gram/fused");
  FUSEFIT_DISPATCH(target(), design_gram)(*this, operation);
}

void CpuBackend::design_product(const DesignProduct& operation) {
  if (operation.design.points.count == 0) return;
  note_kernel("design_product/fused");
  FUSEFIT_DISPATCH(target(), design_product)(*this, operation);
}

}  // namespace fusefit::kernels::cpu
#endif
