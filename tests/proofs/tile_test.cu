// The tile helpers on every operand type: a ragged product of small integers must be exact, free of races,
// and read without bank conflicts.
#include <random>

#include "common/convert.hpp"
#include "cuda/block_product.cuh"
#include "emulator/traffic.hpp"
#include "proofs/emulated_gpu.hpp"

namespace fusefit::kernels::cuda {
namespace {

using Shape = TileShape<float, 64, 32, 32, 32>;

/// `left` runs Way and `right` the other way.
template <class T, Depth Way>
__global__ void multiply(Matrix<const Any> left, Matrix<const Any> right, Index depth,
                         Matrix<SumOf<T>> result) {
  using Product = BlockProduct<Shape, T>;
  const auto product = Product::of_block(result.rows, result.columns);
  typename Product::Sums sums;
  product.add(sums, DenseOperand<Way, Any>{left},
              DenseOperand < Way == Depth::across ? Depth::down : Depth::across, Any > {right}, depth);
  sums.store(product.warp_part(result));
}

class Tiles : public EmulatedGpu {
 protected:
  static constexpr int rows = 53, columns = 27, depth = 41;

  template <class T, class Source, Depth Way>
  void expect_exact(int stride) {
    std::mt19937 generator(1);
    std::vector<Source> values(2 * rows * stride);
    for (Source& value : values) value = convert<Source>(static_cast<float>(generator() % 201) - 100);
    const Buffer<Source> operands(backend, values);
    constexpr bool across = Way == Depth::across;
    const Matrix<Source> left{operands.data(), across ? rows : depth, across ? depth : rows, stride};
    const Matrix<Source> right{operands.data() + rows * stride, across ? depth : columns,
                               across ? columns : depth, stride};

    std::vector<SumOf<T>> expected(rows * columns);
    for (int i = 0; i < rows * columns; ++i) {
      for (int k = 0, row = i / columns, column = i % columns; k < depth; ++k) {
        expected[i] += widen(values[across ? row * stride + k : k * stride + row]) *
                       widen(values[rows * stride + (across ? k * stride + column : column * stride + k)]);
      }
    }
    const Buffer<SumOf<T>> result(backend, rows * columns);
    const emulator::Traffic traffic = emulator::count_traffic([&] {
      launch(backend, multiply<T, Way>, 1, Shape::threads, BlockProduct<Shape, T>::shared_bytes,
             Matrix<const Any>(left), Matrix<const Any>(right), Index{depth},
             Matrix<SumOf<T>>{result.data(), rows, columns});
    });
    EXPECT_EQ(result.download(), expected) << "stride " << stride;
    if (stride % 8 == 0) {  // narrower copies have conflicts
      EXPECT_EQ(traffic.bank_passes, traffic.least_bank_passes);
    }
  }

  template <class T, class Source = T>
  void expect_exact() {
    for (const int stride : {56, 54, 55}) {
      expect_exact<T, Source, Depth::across>(stride);
      expect_exact<T, Source, Depth::down>(stride);
    }
  }
};

TEST_F(Tiles, MultiplyF64) { expect_exact<double>(); }
TEST_F(Tiles, MultiplyF32) { expect_exact<float>(); }
TEST_F(Tiles, MultiplyBf16) { expect_exact<Bfloat16>(); }
TEST_F(Tiles, MultiplyF16) { expect_exact<Float16>(); }
TEST_F(Tiles, MultiplyF32AsF16) { expect_exact<Float16, float>(); }

}  // namespace
}  // namespace fusefit::kernels::cuda
