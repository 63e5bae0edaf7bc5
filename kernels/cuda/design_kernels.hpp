// The kernels from which design.cpp builds the operations on a design matrix. All only enqueue.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/convert.hpp"
#include "cuda/design_tuning.hpp"
#include "cuda/matrices.hpp"

namespace fusefit::kernels::cuda {

/// Whole bands of a design's rows, or its last ones, and the rows of the sketch B that they make.
struct DesignPart {
  Design design;
  Sketch sketch = {};
  Index first_row = 0;  ///< in the whole design

  FUSEFIT_PORTABLE Index rows() const {
    constexpr Index band = Sketch::band;
    const Index points = design.points.count, folded = sketch.fold * band;
    return points / folded * band + std::min(points % folded, band);
  }
  /// The most points in one row of B.
  FUSEFIT_PORTABLE Index turns() const {
    return std::min(sketch.fold, ceil_div(design.points.count, Index{Sketch::band}));
  }
  /// The point that a row of B takes in its turn. In the last band it may not exist.
  FUSEFIT_PORTABLE Index point(Index row, Index turn) const {
    return (row / Sketch::band * sketch.fold + turn) * Sketch::band + row % Sketch::band;
  }
  /// What a point's row is multiplied by: its sign, and the root of its weight.
  FUSEFIT_PORTABLE double factor(Index point) const {
    const double root = design.row_weights ? std::sqrt(raw(design.row_weights)[point]) : 1;
    return sketch.fold > 1 && sketch_sign(sketch.seed, first_row + point) < 0 ? -root : root;
  }
};

FUSEFIT_PORTABLE bool is_radial(const FeatureFunction& function) {
  return function.kind == FeatureFunction::Kind::radial;
}

// ---- design_panel.cu. A panel has a row for each of B's, and is of type Real, or 16-bit if that is f32.

/// panel = the features' columns of B, for dense points and a map with weights.
void write_features(CudaBackend& backend, const DesignPart& part, Matrix<Any> panel);
/// panel = B from a column on, without tensor cores.
void write_entries(CudaBackend& backend, const DesignPart& part, Index first_column, Matrix<Any> panel);

// ---- design_gram.cu

/// `slices` x `members` packed matrices. Each member's rows are shared evenly among the slices.
struct GramSums {
  double* data;
  Index order, slices, members;
  const Index* member_rows;  ///< as in DesignGram
};

/// How many slices fill the GPU, where one launch takes `rows`.
Index gram_slices(const Gpu& gpu, Index order, Index members, Index rows);
/// sums += panel^T panel. `first_row` places the panel among the members' rows.
void add_panel_gram(CudaBackend& backend, Matrix<const Any> panel, Index first_row, const GramSums& sums);
/// sums += A^T A, with A made in shared memory.
void add_fused_gram(CudaBackend& backend, const Design& design, const GramSums& sums);

// ---- design_product.cu. A product in parts has the rows of each `period` terms' sum one below the other.

/// parts = vectors panel^T, and parts = vectors panel, with a period of DesignGram::flush_rows.
void multiply_panel_rows(CudaBackend& backend, Matrix<const Any> vectors, Matrix<const Any> panel,
                         Matrix<Any> parts);
void multiply_panel_columns(CudaBackend& backend, Matrix<const Any> vectors, Matrix<const Any> panel,
                            Matrix<Any> parts);
/// Adds up the parts of each point's values, and applies its factor once for `values`, which may be null, and
/// twice for `coefficients`, which has a column a point.
void finish_values(CudaBackend& backend, const DesignPart& part, Matrix<const Any> parts,
                   Matrix<double> values, Matrix<Any> coefficients);
/// total += the sum of the parts, in f64. With `lower`, only in the lower triangle of each square of rows.
void add_parts(CudaBackend& backend, Matrix<const Any> parts, Matrix<double> total, bool lower);

// ---- split_lines.cu, split_product.cu and split_repair.cu

/// f32 points or weight vectors, one a line, as unit x (high + low / low_scale) with f16 numbers. For a
/// point and a feature, z is the product of their lines plus both offsets. A point that such a line cannot
/// hold has a unit of NaN. A rough line is its high numbers alone, with a unit of 1.
struct SplitLines {
  static constexpr int group = 16;       ///< rows of B whose points follow one another, turn by turn
  static constexpr int depth_step = 32;  ///< a line is padded to a multiple of this
  static constexpr float low_scale = 0x1p11F;

  Matrix<Float16> halves;  ///< a line's high numbers, then its low ones
  Matrix<float> terms;     ///< a row of units and a row of offsets
  bool rough = false;

  static Index depth_for(Index inputs) { return round_up<Index>(inputs, depth_step); }
  static Index count_for(const DesignPart& part) {
    return part.sketch.fold == 1 ? part.rows() : round_up<Index>(part.rows(), group) * part.turns();
  }
  /// The point of a line. In the last band it may not exist.
  FUSEFIT_PORTABLE static Index point(const DesignPart& part, unsigned line) {
    const auto turns = static_cast<unsigned>(part.turns());
    return part.point(line / group / turns * group + line % group, line / group % turns);
  }
  FUSEFIT_PORTABLE int depth() const { return static_cast<int>(rough ? halves.columns : halves.columns / 2); }
  SplitLines first(Index count) const {
    return {halves.slice(0, count), {terms.data, terms.rows, count, terms.stride}, rough};
  }
};

/// Also writes `balances`: for each input, the power of two that moves from its weights to its values, and
/// below that its reciprocal.
void split_weights(CudaBackend& backend, const FeatureMap& map, Matrix<float> balances,
                   const SplitLines& lines);
/// Also writes each line's factor, unless `factors` is null. A line with no point has a factor of 0.
void split_points(CudaBackend& backend, const DesignPart& part, Matrix<const float> balances,
                  const SplitLines& lines, float* factors);

/// target(o, i) = sum over s of coefficients(o, s) h(held line i, streamed line s), in parts.
struct SplitProduct {
  FeatureFunction function;
  SplitLines held, streamed;
  Matrix<const float> coefficients;  ///< rows aligned to 16 bytes
  Index period;                      ///< a multiple of SplitLines::group
  /// Keeps the lines of a group apart, so that each period gives a group of rows of B.
  bool folds;
  Matrix<Any> target;  ///< columns are written in aligned pairs, so an odd last one spoils the next
};

void split_product(CudaBackend& backend, const SplitProduct& product);
/// Follows split_product, and works out again what a unit of NaN spoiled. The part's points are the held
/// lines or the streamed ones.
void repair_product(CudaBackend& backend, const SplitProduct& product, const DesignPart& part,
                    bool holds_points);

}  // namespace fusefit::kernels::cuda
