// The operations on a design matrix: which kernels each takes, and on how many rows at a time.
#include "buffer.hpp"
#include "cuda/design_kernels.hpp"
#include "rough_features.hpp"

namespace fusefit::kernels::cuda {
namespace {

constexpr Index band = Sketch::band, flush_rows = DesignGram::flush_rows;

/// Cuts matrices with aligned rows from the caller's scratch.
class Carver {
 public:
  /// Calls cut(carver) twice: to find how much room it takes, and to hand that out.
  template <class Cut>
  static void carve(Backend& backend, Buffer<std::byte>& scratch, Cut cut) {
    Carver measuring(nullptr);
    cut(measuring);
    scratch.reserve(backend, measuring.used_);
    Carver giving(raw(scratch.data()));
    cut(giving);
  }

  Matrix<Any> matrix(Element element, Index rows, Index columns) {
    const Index bytes = element_bytes(element), stride = round_up<Index>(columns, 32 / bytes);
    return {{take(rows * stride * bytes), element}, rows, columns, stride};
  }
  template <class T>
  Matrix<T> matrix(Index rows, Index columns) {
    return as<T>(matrix(element_of<T>, rows, columns));
  }
  SplitLines lines(Index count, Index inputs, bool rough) {
    return {matrix<Float16>(count, (rough ? 1 : 2) * SplitLines::depth_for(inputs)), matrix<float>(2, count),
            rough};
  }

 private:
  explicit Carver(std::byte* start) : start_(start) {}

  std::byte* take(Index bytes) {
    const Index offset = std::exchange(used_, used_ + round_up<Index>(bytes, 256));
    return start_ != nullptr ? start_ + offset : nullptr;
  }

  std::byte* start_;
  Index used_ = 0;
};

/// A map's weights, and room for a chunk of points, as split lines.
struct SplitDesign {
  Matrix<float> balances;
  SplitLines weights, points;

  static SplitDesign cut(Carver& carver, const Design& design, Index points, bool rough) {
    const Index inputs = design.points.columns;
    return {carver.matrix<float>(2, inputs), carver.lines(design.features(), inputs, rough),
            carver.lines(points, inputs, rough)};
  }
  static Index point_bytes(const Design& design) {
    return 4 * SplitLines::depth_for(design.points.columns) + 12;
  }
};

/// Up to `most` points from `first`.
DesignPart part_of(Design design, const Sketch& sketch, Index first, Index most) {
  design.points = design.points.slice(first, std::min(most, design.points.count - first));
  if (design.targets.columns > 0) design.targets = design.targets.slice(first, design.points.count);
  if (design.row_weights) design.row_weights = design.row_weights + first;
  return {design, sketch, first};
}

/// Whole bands that fit the budget, and at least one.
Index chunk_rows(const Gpu& gpu, Index row_bytes) {
  const Index rows = std::min(DesignTuning::chunk_bytes / row_bytes,
                              gpu.multiprocessors * DesignTuning::chunk_rows_a_multiprocessor);
  return std::max(rows / band * band, band);
}

bool is_dense_product(const Design& design) { return design.map.weights.data && !design.points.sparse(); }

bool may_split(const Design& design) {
  return is_dense_product(design) && design.points.values.element() == Element::f32 &&
         design.points.columns <= SplitTuning::most_inputs;
}

bool may_be_rough(const Design& design) { return may_split(design) && !is_radial(design.map.function); }

/// panel = B from `first_column` on, which is 0 or follows the last feature.
void write_panel(CudaBackend& backend, const DesignPart& part, Index first_column, Matrix<Any> panel) {
  const Index features = is_dense_product(part.design) ? part.design.features() - first_column : 0;
  if (features > 0) write_features(backend, part, corner(panel, panel.rows, features));
  write_entries(backend, part, first_column + features, from(panel, 0, features));
}

/// Where the kernels of a Gram matrix add: in the matrix itself, or in slices that join it at the end.
class GramTotal {
 public:
  GramTotal(const Gpu& gpu, const DesignGram& operation, Index rows_a_launch)
      : total_{operation.gram, operation.members * operation.design.order(), operation.design.order()},
        sums_{raw(total_.data), total_.columns,
              gram_slices(gpu, total_.columns, operation.members, rows_a_launch), operation.members,
              raw(operation.member_rows)} {}

  void cut(Carver& carver) {
    if (sums_.slices > 1) sums_.data = raw(carver.matrix<double>(1, size()).data);
  }
  template <class Add>
  void add(CudaBackend& backend, Add add_to) const {
    if (sums_.slices == 1) return add_to(sums_);
    const Matrix<double> slices{DevicePtr<double>(sums_.data), sums_.slices * total_.rows, total_.columns};
    backend.zero(slices.data, size() * sizeof(double));
    add_to(sums_);
    add_parts(backend, slices, total_, /*lower=*/true);
  }

 private:
  Index size() const { return sums_.slices * total_.rows * total_.columns; }

  Matrix<double> total_;
  GramSums sums_;
};

void fused_gram(CudaBackend& backend, const DesignGram& operation) {
  backend.note_kernel("design_gram/fused");
  GramTotal total(backend.gpu(), operation, operation.design.points.count);
  Carver::carve(backend, *operation.scratch, [&](Carver& carver) { total.cut(carver); });
  total.add(backend, [&](const GramSums& sums) { add_fused_gram(backend, operation.design, sums); });
}

void gram_by_panels(CudaBackend& backend, const DesignGram& operation, bool rough) {
  const Design& design = operation.design;
  const Index fold = operation.sketch.fold, order = design.order(), features = design.features();
  const Index split_bytes = DesignPart{design, operation.sketch}.turns() * SplitDesign::point_bytes(design);
  const bool split = may_split(design) && band * split_bytes <= DesignTuning::chunk_bytes;
  backend.note_kernel(!split ? "design_gram/panels" : rough ? "design_gram/rough" : "design_gram/split");

  const Index row_bytes = std::max<Index>(order * element_bytes(operation.operands), split ? split_bytes : 0);
  const Index chunk = fold * chunk_rows(backend.gpu(), row_bytes);
  const DesignPart largest = part_of(design, operation.sketch, 0, chunk);
  GramTotal total(backend.gpu(), operation, largest.rows());
  Matrix<Any> room;
  Matrix<float> factors;
  SplitDesign lines;
  Carver::carve(backend, *operation.scratch, [&](Carver& carver) {
    total.cut(carver);
    room = carver.matrix(operation.operands, largest.rows(), order);
    if (!split) return;
    factors = carver.matrix<float>(1, SplitLines::count_for(largest));
    lines = SplitDesign::cut(carver, design, factors.columns, rough);
  });

  if (split) split_weights(backend, design.map, lines.balances, lines.weights);
  total.add(backend, [&](const GramSums& sums) {
    for (Index first = 0; first < design.points.count; first += chunk) {
      const DesignPart part = part_of(design, operation.sketch, first, chunk);
      const Matrix<Any> panel = room.slice(0, part.rows());
      if (split) {
        const SplitLines points = lines.points.first(SplitLines::count_for(part));
        split_points(backend, part, lines.balances, points, raw(factors.data));
        const SplitProduct product{design.map.function,
                                   lines.weights,
                                   points,
                                   corner(factors, 1, points.halves.rows),
                                   SplitLines::group * part.turns(),
                                   /*folds=*/true,
                                   corner(panel, panel.rows, features)};
        split_product(backend, product);
        repair_product(backend, product, part, /*holds_points=*/false);
      }
      const Index written = split ? features : 0;
      write_panel(backend, part, written, from(panel, 0, written));
      add_panel_gram(backend, panel, first, sums);
    }
  });
}

/// A design's product, a chunk of rows at a time. The first `split_` columns go through split lines, and the
/// others through a panel. Both leave the rows' weights to finish_values.
class ChunkedProduct {
 public:
  ChunkedProduct(CudaBackend& backend, const DesignProduct& operation, bool rough)
      : backend_(backend),
        operation_(operation),
        rough_(rough),
        count_(operation.vectors.rows),
        order_(operation.design.order()),
        split_(may_split(operation.design) ? operation.design.features() : 0),
        split_parts_(ceil_div(split_, flush_rows)),
        value_parts_(split_parts_ + ceil_div(order_ - split_, flush_rows)) {}

  void run() {
    const Design& design = operation_.design;
    if (design.points.count == 0) return;
    backend_.note_kernel(split_ == 0 ? "design_product/panels"
                         : rough_    ? "design_product/rough"
                                     : "design_product/split");
    const Element real = design.points.values.element();
    const Index row_bytes = element_bytes(real) * (order_ - split_ + count_ * (2 * value_parts_ + 1)) +
                            (split_ > 0 ? SplitDesign::point_bytes(design) : 0);
    const Index chunk = std::min(design.points.count, chunk_rows(backend_.gpu(), row_bytes));
    Carver::carve(backend_, *operation_.scratch, [&](Carver& carver) {
      vectors_ = carver.matrix(real, count_, order_);
      panel_ = carver.matrix(real, chunk, order_ - split_);
      values_ = carver.matrix(real, value_parts_ * count_, chunk);
      coefficients_ = carver.matrix(real, count_, chunk);
      if (operation_.products) products_ = carver.matrix(real, ceil_div(chunk, flush_rows) * count_, order_);
      if (split_ > 0) lines_ = SplitDesign::cut(carver, design, chunk, rough_);
    });

    backend_.pack({count_, order_, operation_.vectors.data, operation_.vectors.stride, 1, vectors_.data,
                   vectors_.stride, 1});
    if (split_ > 0) split_weights(backend_, design.map, lines_.balances, lines_.weights);
    for (Index first = 0; first < design.points.count; first += chunk) {
      const DesignPart part = part_of(design, {}, first, chunk);
      find_values(part);
      if (operation_.products) add_products(part);
    }
  }

 private:
  void multiply_split(const DesignPart& part, bool holds_points, Matrix<Any> coefficients,
                      Matrix<Any> parts) const {
    const SplitLines points = lines_.points.first(part.rows());
    const SplitLines& held = holds_points ? points : lines_.weights;
    const SplitLines& streamed = holds_points ? lines_.weights : points;
    const SplitProduct product{operation_.design.map.function,
                               held,
                               streamed,
                               as<float>(corner(coefficients, count_, streamed.halves.rows)),
                               flush_rows,
                               /*folds=*/false,
                               corner(parts, parts.rows, held.halves.rows)};
    split_product(backend_, product);
    repair_product(backend_, product, part, holds_points);
  }

  void find_values(const DesignPart& part) const {
    const Index rows = part.rows();
    DesignPart unweighted = part;
    unweighted.design.row_weights = {};
    const Matrix<Any> panel = panel_.slice(0, rows), parts = corner(values_, values_.rows, rows);
    if (split_ > 0) {
      split_points(backend_, unweighted, lines_.balances, lines_.points.first(rows), nullptr);
      multiply_split(part, /*holds_points=*/true, vectors_, parts);
    }
    write_panel(backend_, unweighted, split_, panel);
    multiply_panel_rows(backend_, from(vectors_, 0, split_), panel, from(parts, split_parts_ * count_, 0));
    const Matrix<double>& values = operation_.values;
    finish_values(backend_, part, parts, values.data ? values.slice(part.first_row, rows) : values,
                  corner(coefficients_, count_, rows));
  }

  void add_products(const DesignPart& part) const {
    const Index rows = part.rows();
    const Matrix<Any> parts = products_.slice(0, ceil_div(rows, flush_rows) * count_);
    if (split_ > 0) multiply_split(part, /*holds_points=*/false, coefficients_, parts);
    multiply_panel_columns(backend_, corner(coefficients_, count_, rows), panel_.slice(0, rows),
                           from(parts, 0, split_));
    add_parts(backend_, parts, {operation_.products, count_, order_}, /*lower=*/false);
  }

  CudaBackend& backend_;
  const DesignProduct& operation_;
  bool rough_;
  Index count_, order_, split_, split_parts_, value_parts_;
  Matrix<Any> vectors_, panel_, values_, coefficients_, products_;
  SplitDesign lines_;
};

}  // namespace

void CudaBackend::design_panel(const DesignPanel& operation) {
  if (operation.design.points.count == 0) return;
  note_kernel(is_dense_product(operation.design) ? "design_panel/product" : "design_panel/entries");
  write_panel(*this, {operation.design}, 0, operation.panel);
}

void CudaBackend::design_gram(const DesignGram& operation) {
  const Design& design = operation.design;
  if (design.points.count == 0 || operation.members == 0) return;
  const bool cheap_to_remake =
      !design.map.weights.data || design.points.columns <= DesignTuning::most_fused_inputs;
  if (cheap_to_remake && design.order() <= DesignTuning::most_fused_order && operation.sketch.fold == 1 &&
      operation.operands == design.points.values.element()) {
    return fused_gram(*this, operation);
  }
  gram_by_panels(*this, operation, /*rough=*/false);
}

void CudaBackend::design_product(const DesignProduct& operation) {
  ChunkedProduct(*this, operation, /*rough=*/false).run();
}

}  // namespace fusefit::kernels::cuda

namespace fusefit::kernels {

bool has_rough_features(const Backend& backend, Index inputs) {
  return dynamic_cast<const cuda::CudaBackend*>(&backend) != nullptr &&
         inputs <= cuda::SplitTuning::most_inputs;
}

void rough_design_gram(Backend& backend, const DesignGram& operation) {
  auto* gpu = dynamic_cast<cuda::CudaBackend*>(&backend);
  if (gpu == nullptr || !cuda::may_be_rough(operation.design) || operation.design.points.count == 0)
    return backend.design_gram(operation);
  cuda::gram_by_panels(*gpu, operation, /*rough=*/true);
}

void rough_design_product(Backend& backend, const DesignProduct& operation) {
  auto* gpu = dynamic_cast<cuda::CudaBackend*>(&backend);
  if (gpu == nullptr || !cuda::may_be_rough(operation.design)) return backend.design_product(operation);
  cuda::ChunkedProduct(*gpu, operation, /*rough=*/true).run();
}

}  // namespace fusefit::kernels
