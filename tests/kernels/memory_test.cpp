#include "support/devices.hpp"
#include "support/placed.hpp"

namespace fusefit::test {
namespace {

using enum Layout;
using reference::exactly;

Array<float> transposed(const Array<float>& array) {
  Array<float> result{array.columns, array.rows};
  for (Index i = 0; i < array.rows; ++i) {
    for (Index j = 0; j < array.columns; ++j) result(j, i) = array(i, j);
  }
  return result;
}

class MemoryKernels : public OnEveryTarget {
 protected:
  /// From and to row-major and column-major matrices.
  void check_pack(Index rows, Index columns, Layout layout) {
    const Array<float> by_rows = random.array(rows, columns), by_columns = transposed(by_rows);
    for (const bool from_rows : {true, false}) {
      for (const bool to_rows : {true, false}) {
        const Array<float>& expected = to_rows ? by_rows : by_columns;
        const auto source = Placed<float>::input(backend, from_rows ? by_rows : by_columns, layout);
        const auto target = Placed<float>::output(backend, expected.rows, expected.columns, layout);
        const Index from = source.matrix().stride, to = target.matrix().stride;
        backend.pack({rows, columns, source.data(), from_rows ? from : 1, from_rows ? 1 : from, target.data(),
                      to_rows ? to : 1, to_rows ? 1 : to});
        EXPECT_TRUE(agrees(target.read(), exactly(expected)))
            << rows << " x " << columns << ' ' << layout << ", row-major " << from_rows << " to " << to_rows;
      }
    }
  }

  reference::Random random{1};
};

TEST_P(MemoryKernels, BlocksAreAligned) {
  for (const Index bytes : {1, 255, 100'001}) {
    const kernels::Buffer<std::byte> block(backend, bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(raw(block.data())) % 256, 0) << bytes;
  }
}

TEST_P(MemoryKernels, CopiesAndFillsTouchOnlyTheirBytes) {
  const auto block = Placed<float>::in_out(backend, {1, 6, {1, 2, 3, 4, 5, 6}}, odd);
  std::vector<float> source = {7, 8};
  backend.upload(block.data() + 1, source.data(), 2 * sizeof(float));
  source.assign(2, 0);  // the host may reuse its copy at once
  backend.zero(block.data() + 4, sizeof(float));
  backend.upload({}, nullptr, 0);
  backend.download(nullptr, {}, 0);
  backend.zero({}, 0);
  backend.synchronize();
  EXPECT_EQ(block.read().values, (std::vector<float>{1, 7, 8, 4, 0, 6}));
}

TEST_P(MemoryKernels, PackChangesLayout) {
  check_pack(64, 32, packed);
  check_pack(267, 245, odd);
  check_pack(3, 300, padded);
  check_pack(1, 1, odd);
  check_pack(0, 5, packed);
  check_pack(5, 0, packed);
}

TEST_P(MemoryKernels, PackTakesWideZeroAndNegativeStrides) {
  const auto source = place<float>(backend, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto packed_from = [&](Index first, Index row_stride, Index column_stride) {
    const auto target = Placed<float>::output(backend, 2, 3);
    backend.pack({2, 3, source.data() + first, row_stride, column_stride, target.data(), 3, 1});
    return target.read().values;
  };
  EXPECT_EQ(packed_from(0, 5, 2), (std::vector<float>{0, 2, 4, 5, 7, 9}));
  EXPECT_EQ(packed_from(4, 0, 1), (std::vector<float>{4, 5, 6, 4, 5, 6}));
  EXPECT_EQ(packed_from(9, -4, -1), (std::vector<float>{9, 8, 7, 5, 4, 3}));
}

TEST_P(MemoryKernels, PackTakesRowsThatOverlap) {
  const Array<float> series = random.array(1, 75);
  Array<float> windows{6, 70};
  for (Index i = 0; i < windows.rows; ++i) std::copy_n(&series.values[i], windows.columns, &windows(i, 0));
  const auto source = place(backend, series.values);
  const auto target = Placed<float>::output(backend, windows.rows, windows.columns);
  backend.pack({windows.rows, windows.columns, source.data(), 1, 1, target.data(), windows.columns, 1});
  EXPECT_EQ(target.read().values, windows.values);
}

TEST_P(MemoryKernels, PackConvertsBetweenAllTypes) {
  using enum Element;
  const std::vector<double> exact = {0, -1.5, 0x1p-10, 384, -HUGE_VAL};
  const auto source = place(backend, exact);
  const kernels::Buffer<double> first(backend, 5), second(backend, 5);
  const auto move = [&](kernels::DevicePtr<const kernels::Any> from, kernels::DevicePtr<kernels::Any> to) {
    backend.pack({1, 5, from, 5, 1, to, 5, 1});
    return to;
  };
  for (const Element from : {f64, f32, bf16, f16}) {
    for (const Element to : {f64, f32, bf16, f16}) {
      const auto result = Placed<double>::output(backend, 1, 5);
      move(move(move(source.data(), {raw(first.data()), from}), {raw(second.data()), to}), result.data());
      EXPECT_EQ(result.read().values, exact) << static_cast<int>(from) << " to " << static_cast<int>(to);
    }
  }
}

TEST_P(MemoryKernels, LargePacks) {
  check_pack(1030, 517, odd);
  check_pack(2'200'000, 1, packed);  // more tiles of 32 than a CUDA grid's second dimension holds
}

FUSEFIT_TEST_ON_EVERY_TARGET(MemoryKernels);

}  // namespace
}  // namespace fusefit::test
