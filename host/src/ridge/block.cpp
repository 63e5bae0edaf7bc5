#include "ridge/block.hpp"

#include "random.hpp"

namespace fusefit::ridge {
namespace {

Block download_strided(Backend& backend, kernels::DevicePtr<const Any> source, Index rows, Index columns,
                       Index row_stride, Index column_stride) {
  Block block{rows, columns};
  if (block.values.empty()) return block;
  if (backend.shares_host_memory()) {
    backend.pack({rows, columns, source, row_stride, column_stride, kernels::DevicePtr(block.values.data()),
                  columns, 1});
    return block;
  }
  const Buffer<double> packed(backend, rows * columns);
  backend.pack({rows, columns, source, row_stride, column_stride, packed.data(), columns, 1});
  packed.download(block.values);
  return block;
}

}  // namespace

Block probes(Index count, Index length) {
  Random random(0, Random::Use::probes);
  Block block{count, length};
  for (double& value : block.values) value = std::numbers::sqrt3 * (2 * random.uniform() - 1);
  return block;
}

void copy(Backend& backend, Matrix<const Any> source, Matrix<Any> target) {
  backend.pack({source.rows, source.columns, source.data, source.stride, 1, target.data, target.stride, 1});
}

Block download(Backend& backend, Matrix<const Any> source, bool transposed) {
  if (transposed)
    return download_strided(backend, source.data, source.columns, source.rows, 1, source.stride);
  return download_strided(backend, source.data, source.rows, source.columns, source.stride, 1);
}

std::vector<double> diagonal_of(Backend& backend, Matrix<const Any> square) {
  return download_strided(backend, square.data, 1, square.rows, 0, square.stride + 1).values;
}

DeviceMatrix::DeviceMatrix(Backend& backend, const Block& block, Element element)
    : DeviceMatrix(backend, block.rows, block.columns, element) {
  if (block.values.empty()) return;
  InputStage stage(backend);
  copy(backend, stage.place(MatrixView<const double>{block.values.data(), block.rows, block.columns}), view_);
}

DeviceMatrix identity(Backend& backend, Index order, Element element) {
  DeviceMatrix result(backend, order, order, element);
  result.zero();
  copy(backend, DeviceMatrix(backend, Block{order, 1, std::vector<double>(order, 1)}, element).view(),
       {result.view().data, order, 1, order + 1});
  return result;
}

Block times(Backend& backend, const Block& a, Matrix<const Any> b, bool transposed) {
  const Index columns = transposed ? b.rows : b.columns;
  if (a.values.empty() || columns == 0) return {a.rows, columns};
  const DeviceMatrix left(backend, a, b.data.element()), product(backend, a.rows, columns, b.data.element());
  backend.multiply({left.view(), false, b, transposed, product.view()});
  return download(backend, product.view());
}

}  // namespace fusefit::ridge
