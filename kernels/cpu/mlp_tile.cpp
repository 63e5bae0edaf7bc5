#include "cpu/mlp_tile.hpp"

#include <algorithm>

#include "common/pack.hpp"

namespace fusefit::kernels::cpu {
namespace {

/// With the zeros that a product would leave in the padding.
template <class Real>
void read_rows(const Matrix<const Any>& source, Strided<Real> target) {
  for (Index i = 0; i < source.rows; ++i) {
    Real* const end =
        std::copy_n(raw(as<Real>(source.data)) + i * source.stride, source.columns, target.row(i));
    std::fill(end, target.row(i + 1), Real{0});
  }
}

}  // namespace

Samples Samples::slice(Index first, Index length) const {
  const auto if_given = [&](const auto& matrix) {
    return matrix.data ? matrix.slice(first, length) : matrix;
  };
  Samples part{inputs.slice(first, length), if_given(targets), objective,
               if_given(input_gradients),   if_given(to_keep), if_given(kept)};
  if (objective.row_weights) part.objective.row_weights = objective.row_weights + first;
  part.objective.directions = if_given(objective.directions);
  part.objective.slopes = if_given(objective.slopes);
  return part;
}

template <class Real>
void write_rows(Strided<Real> source, const Matrix<Any>& target) {
  if (target.data.element() != element_of<Real>) {
    return pack_on_host({target.rows, target.columns, DevicePtr<Real>(source.data), source.stride, 1,
                         target.data, target.stride, 1});
  }
  Real* const first = raw(as<Real>(target.data));
  for (Index i = 0; i < target.rows; ++i)
    std::copy_n(source.row(i), target.columns, first + i * target.stride);
}

template <class Real>
Matrix<const Any> MlpTile<Real>::layer_inputs(int layer, int plane, const Samples& samples, Index row) const {
  if (layer > 0) {
    const Strided<Real> before = activations(layer - 1, row)[plane];
    return {DevicePtr<Real>(before.data), samples.count(), shape_.width[layer], before.stride};
  }
  if (plane == 1) return samples.objective.directions;
  return {samples.inputs.values, samples.count(), shape_.inputs(), samples.inputs.stride};
}

/// `a` takes the place of product.a.data, since the caller's inputs may be 16-bit.
template <class Real>
void MlpTile<Real>::multiply(DevicePtr<const Any> a, Product<Real> product) const {
  product.workspace = plan_.workspace<Real>(worker_);
  if constexpr (std::is_same_v<Real, float>) {
    const Element operands = plan_.work().operands;
    // For so few rows, rounding the weights would cost more than it could save.
    constexpr Index least_rounded_rows = 16;
    if (a.element() != Element::f32 || (operands != Element::f32 && batch_rows_ >= least_rounded_rows))
      return multiply_rounded(plan_.target(), {product, a, operands});
  }
  product.a.data = raw(as<Real>(a));
  kernels_.multiply(product);
}

template <class Real>
void MlpTile<Real>::multiply_forward(int layer, int plane, const Samples& tile, Index row) const {
  const Planes<Real> sums = activations(layer, row);
  const Matrix<const Any> inputs = layer_inputs(layer, plane, tile, row);
  const bool relu = plan_.fused(layer) && gated(layer);
  Product<Real> product{.rows = tile.count(),
                        .columns = shape_.width[layer + 1],
                        .depth = shape_.width[layer],
                        .a = {nullptr, inputs.stride},
                        .a_is_gated = gated_inputs(layer),
                        .b = weights(layer),
                        .c = sums[plane]};
  if (plane == 0) {
    product.addend = {parameters_ + shape_.bias_offset(layer), 0};
    product.relu = relu;
  } else if (relu) {
    product.gate = sums[0];
  }
  if (layer == 0 && tile.inputs.sparse()) return kernels_.multiply_sparse(as<Real>(tile.inputs), product);
  multiply(inputs.data, product);
}

template <class Real>
Planes<Real> MlpTile<Real>::forward(const Samples& tile, Index row) const {
  Index first_kept = 0;
  for (int l = 0; l < shape_.layers; ++l) {
    const Planes<Real> sums = activations(l, row);
    const Index kept = kept_columns(shape_, l);
    if (kept > 0 && tile.kept.data) {
      read_rows<Real>({tile.kept.data + first_kept, tile.count(), kept, tile.kept.stride}, sums[0]);
    } else {
      multiply_forward(l, 0, tile, row);
    }
    if (kept > 0 && tile.to_keep.data)
      write_rows(sums[0], {tile.to_keep.data + first_kept, tile.count(), kept, tile.to_keep.stride});
    first_kept += kept;
    if (plan_.planes() == 2) multiply_forward(l, 1, tile, row);
    if (plan_.fused(l)) continue;
    kernels_.activate({.kind = shape_.activation[l],
                       .leak = static_cast<Real>(shape_.leak),
                       .rows = tile.count(),
                       .columns = shape_.width[l + 1],
                       .sums = sums,
                       .skipped = shape_.skip[l] > 0 ? activations(l - shape_.skip[l], row) : Planes<Real>{},
                       .derivatives = plan_.work().backward ? deltas(l, row) : Planes<Real>{}});
  }
  return activations(shape_.layers - 1, row);
}

template <class Real>
double MlpTile<Real>::compare(const Samples& tile, Index row) const {
  const Objective& objective = tile.objective;
  const int last = shape_.layers - 1;
  const auto term = [&](int plane, Loss loss, const Matrix<const Any>& given, double scale) {
    Strided<const Real> targets{raw(as<Real>(given.data)), given.stride};
    if (given.data.element() != element_of<Real>) {
      const Strided<Real> widened = plan_.staging<Real>(worker_, shape_.outputs());
      pack_on_host({tile.count(), shape_.outputs(), given.data, given.stride, 1,
                    DevicePtr<Real>(widened.data), widened.stride, 1});
      targets = widened;
    }
    return scale * kernels_.residuals({.loss = loss,
                                       .huber_delta = static_cast<Real>(objective.huber_delta),
                                       .rows = tile.count(),
                                       .columns = shape_.outputs(),
                                       .outputs = activations(last, row)[plane],
                                       .targets = targets,
                                       .row_weights = raw(as<Real>(objective.row_weights)),
                                       .scale = static_cast<Real>(scale),
                                       .derivatives = upstream(last, row)[plane]});
  };
  const bool plain_sum = objective.loss == Loss::upstream;
  const double per_row = 1 / static_cast<double>(batch_rows_), per_output = per_row / shape_.outputs();
  double sum = term(0, objective.loss, tile.targets,
                    plain_sum                               ? 1
                    : objective.loss == Loss::cross_entropy ? per_row
                                                            : per_output);
  if (plan_.planes() == 2) {
    sum += term(1, plain_sum ? Loss::upstream : Loss::squared, objective.slopes,
                plain_sum ? 1 : objective.slope_weight * per_output);
  }
  make_deltas(last, tile.count(), row);
  return sum;
}

template <class Real>
void MlpTile<Real>::make_deltas(int layer, Index rows, Index row) const {
  if (!plan_.fused(layer))
    kernels_.chain(upstream(layer, row), rows, shape_.width[layer + 1], deltas(layer, row));
}

/// Completes and runs the product of some of a layer's deltas with its transposed weights.
template <class Real>
void MlpTile<Real>::multiply_back(int layer, Index first_input, Product<Real> product) const {
  product.depth = shape_.width[layer + 1];
  if (!plan_.transposes(layer, batch_rows_)) {
    product.b = weights(layer).from(first_input);
    return kernels_.multiply_transposed(product);
  }
  product.a_is_gated = gated(layer);
  product.b = plan_.transposed<Real>(layer).from(0, first_input);
  multiply(DevicePtr<const Real>(product.a.data), product);
}

template <class Real>
void MlpTile<Real>::pass_back(int layer, const Samples& tile, Index row) const {
  if (layer == 0) return write_input_gradients(tile, row);
  int block_end = layer;
  while (block_end + 1 < shape_.layers && shape_.skip[block_end] == 0) ++block_end;
  const bool starts_block = shape_.skip[block_end] == block_end - layer + 1;

  const int before = layer - 1;
  const Planes<Real> sources = deltas(layer, row), targets = upstream(before, row);
  // The tangents go first, since the other deltas may overwrite the gate.
  for (int plane = plan_.planes() - 1; plane >= 0; --plane) {
    Product<Real> product{
        .rows = tile.count(), .columns = shape_.width[layer], .a = sources[plane], .c = targets[plane]};
    if (starts_block) product.addend = upstream(block_end, row)[plane];
    if (plan_.fused(before) && gated(before)) product.gate = activations(before, row)[0];
    multiply_back(layer, 0, product);
  }
  make_deltas(before, tile.count(), row);
}

template <class Real>
void MlpTile<Real>::write_input_gradients(const Samples& tile, Index row) const {
  const Matrix<Any>& target = tile.input_gradients;
  if (!target.data) return;
  const Strided<Real> sources = deltas(0, row)[0];
  for (Index left = 0; left < shape_.inputs(); left += MlpPlan::input_columns) {
    const Index columns = std::min(MlpPlan::input_columns, shape_.inputs() - left);
    const Strided<Real> sums = plan_.staging<Real>(worker_, columns);
    multiply_back(0, left, {.rows = tile.count(), .columns = columns, .a = sources, .c = sums});
    write_rows(sums, {target.data + left, tile.count(), columns, target.stride});
  }
}

template <class Real>
void MlpTile<Real>::add_gradient(const Block& block, const Samples& samples, Index row, Real* gradient,
                                 bool accumulate) const {
  const int l = block.layer;
  const auto product = [&](int plane, Index first, Index count) {
    const Strided<Real> sums{gradient + first * shape_.stride(l), shape_.stride(l)};
    return Product<Real>{.rows = count,
                         .columns = shape_.width[l + 1],
                         .depth = samples.count(),
                         .a = {nullptr, 1},
                         .b = deltas(l, row)[plane],
                         .c = sums,
                         .addend = accumulate || plane > 0 ? sums : Strided<Real>{}};
  };
  const Index weight_rows = std::min(block.count, shape_.width[l] - block.first);
  for (int plane = 0; plane < plan_.planes() && weight_rows > 0; ++plane) {
    const Matrix<const Any> inputs = layer_inputs(l, plane, samples, row);
    Product<Real> weights = product(plane, 0, weight_rows);
    weights.a_depth_stride = inputs.stride;
    weights.a_is_gated = gated_inputs(l);
    weights.b_is_gated = gated(l);
    multiply(inputs.data + block.first, weights);
  }
  if (weight_rows == block.count) return;
  constexpr Real bias_input = 1;
  Product<Real> biases = product(0, weight_rows, 1);
  biases.a.data = &bias_input;
  biases.a_depth_stride = 0;
  kernels_.multiply(biases);
}

template <class Real>
void MlpTile<Real>::transpose(const Block& block) const {
  const int l = block.layer;
  if (!plan_.transposes(l, batch_rows_)) return;
  kernels_.transpose(weights(l).from(block.first), std::min(block.count, shape_.width[l] - block.first),
                     shape_.width[l + 1], plan_.transposed<Real>(l).from(0, block.first));
}

template class MlpTile<float>;
template class MlpTile<double>;
template void write_rows(Strided<float> source, const Matrix<Any>& target);
template void write_rows(Strided<double> source, const Matrix<Any>& target);

}  // namespace fusefit::kernels::cpu
