// Only the CPU has these operations, so they run on each of its instruction sets and on no GPU.
#include "fixed_point.hpp"

#include "common/activation.hpp"
#include "reference/design.hpp"
#include "support/devices.hpp"
#include "support/placed.hpp"

namespace fusefit::test {
namespace {

using kernels::fixed_point_rounding;
using reference::Estimate;
using reference::transposed;

constexpr Layout odd = Layout::odd;
constexpr Index run = 256;

/// The dot products of a's rows with b's, each to within five deviations of the promised noise.
Array<Estimate> dot_products(const Array<float>& a, const Array<float>& b) {
  Array<Estimate> products{a.rows, b.rows};
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < b.rows; ++j) {
      double variance = 0;
      for (Index first = 0; first < a.columns; first += run) {
        double left = 0, right = 0;
        for (Index k = first; k < std::min(first + run, a.columns); ++k) {
          products(i, j).value += double{a(i, k)} * b(j, k);
          left += double{a(i, k)} * a(i, k);
          right += double{b(j, k)} * b(j, k);
        }
        variance += 2 * left * right / run;
      }
      products(i, j).tolerance = 5 * fixed_point_rounding * std::sqrt(variance);
    }
  }
  return products;
}

class FixedPoint : public testing::Test {
 protected:
  static void on_each_variant(const std::function<void(Backend&)>& check) {
    for (const std::string& variant : kernels::cpu_device().variants) {
      SCOPED_TRACE(variant);
      check(*kernels::make_cpu_backend({.variant = variant}));
    }
  }

  /// Rows of very different sizes. The first few are the worst for overflow, and the next is all zeros.
  Array<float> draw(Index rows, Index depth) {
    Array<float> lines = random.array(rows, depth);
    for (Index i = 0; i < rows; ++i) {
      for (Index k = 0; k < depth; ++k) {
        const float special[] = {lines(i, k), -0.3F, k % run < 2 ? 1.0F : 0, 0};
        lines(i, k) = std::ldexp(special[i < 4 ? i : 0], static_cast<int>(i % 7) * 9 - 27);
      }
    }
    return lines;
  }

  /// With no `b`, the lower triangle of a a^T.
  template <class T>
  static Array<T> multiplied(Backend& backend, const Array<float>& a, bool transpose_a, const Array<float>* b,
                             bool transpose_b, const Array<T>& start, double scale, double keep) {
    kernels::Buffer<std::byte> scratch;
    const auto left = Placed<float>::input(backend, transpose_a ? transposed(a) : a, odd);
    const auto right =
        b ? Placed<float>::input(backend, transpose_b ? *b : transposed(*b), odd) : Placed<float>();
    const auto c = Placed<T>::in_out(backend, start, odd);
    kernels::fixed_point_multiply(backend,
                                  {left.matrix(), transpose_a, b ? right.matrix() : kernels::Matrix<float>{},
                                   transpose_b, c.matrix(), scale, keep},
                                  scratch);
    return c.read();
  }

  reference::Random random{3};
};

TEST_F(FixedPoint, ProductsTakeEachTransposition) {
  for (const auto& [rows, columns, depth] : {std::array<Index, 3>{1, 1, 1}, {101, 37, 301}, {7, 99, 1290}}) {
    const Array<float> a = draw(rows, depth), b = draw(columns, depth);
    const Array<float> unread{rows, columns, std::vector<float>(rows * columns, NAN)};
    const Array<Estimate> expected = dot_products(a, b);
    on_each_variant([&](Backend& backend) {
      for (const int way : {0, 1, 2, 3})
        EXPECT_TRUE(agrees(multiplied(backend, a, way % 2 == 1, &b, way >= 2, unread, 1, 0), expected))
            << way;
    });
  }
}

TEST_F(FixedPoint, TrianglesAreAddedInF64WithTheSameBitsOnAnyThreads) {
  const Array<float> a = draw(115, 1100);
  const Array<double> start = random.array<double>(a.rows, a.rows);
  Array<Estimate> expected = dot_products(a, a);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.rows; ++j) {
      const auto [value, tolerance] = expected(i, j);
      expected(i, j) =
          j > i ? Estimate{start(i, j)} : Estimate{start(i, j) / 2 - 2 * value, 2 * tolerance + 1e-15};
    }
  }
  const auto gram = [&](Backend& backend, bool transpose) {
    return multiplied(backend, a, transpose, nullptr, false, start, -2, 0.5);
  };
  on_each_variant([&](Backend& backend) {
    for (const bool transpose : {false, true}) EXPECT_TRUE(agrees(gram(backend, transpose), expected));
  });
  EXPECT_EQ(bits(gram(*kernels::make_cpu_backend({.threads = 1}), true)),
            bits(gram(*kernels::make_cpu_backend({.threads = 5}), true)));
}

TEST_F(FixedPoint, AnOperandPastOneStageIsTakenInSeveral) {
  const Array<float> a = draw(2, 341 * run + 5), b = draw(1, a.columns);
  on_each_variant([&](Backend& backend) {
    EXPECT_TRUE(agrees(multiplied<float>(backend, a, false, &b, true, {2, 1}, 1, 0), dot_products(a, b)));
  });
}

TEST_F(FixedPoint, WhatCannotBeRoundedSpoilsOnlyItsOwnProducts) {
  Array<float> a = random.array(4, 40);
  a(1, 3) = NAN;
  a(2, 39) = INFINITY;
  a(3, 0) = 1e20F;
  on_each_variant([&](Backend& backend) {
    for (const bool transpose : {false, true}) {
      const Array<float> gram = multiplied<float>(backend, a, transpose, nullptr, false, {4, 4}, 1, 0);
      for (Index i = 0; i < 4; ++i) EXPECT_EQ(std::isnan(gram(i, 0)), i > 0) << i;
    }
  });
}

TEST_F(FixedPoint, FeaturesComeWithTheSizeOfTheirErrors) {
  const Array<float> points = random.array(203, 530), weights = random.array(21, 530),
                     biases = random.array(1, 21);
  const Array<Estimate> sums = dot_products(points, weights);
  std::vector<double> row_weights(points.rows);
  for (double& weight : row_weights) weight = random.uniform(5, 15);
  on_each_variant([&](Backend& backend) {
    const auto x = Placed<float>::input(backend, points, odd), b = Placed<float>::input(backend, biases, odd),
               w = Placed<float>::input(backend, transposed(weights), odd);
    for (const Activation activation :
         {Activation::identity, Activation::relu, Activation::tanh, Activation::sigmoid, Activation::sine}) {
      const auto features = Placed<float>::output(backend, points.rows, weights.rows, odd);
      std::vector<double> noise(weights.rows), errors(weights.rows);
      kernels::Buffer<std::byte> scratch;
      kernels::fixed_point_features(backend,
                                    {{{.activation = activation}, w.matrix(), b.data()},
                                     x.matrix(),
                                     kernels::DevicePtr(row_weights.data()),
                                     features.matrix(),
                                     kernels::DevicePtr(noise.data())},
                                    scratch);
      const Array<float> found = features.read();
      Array<Estimate> expected = sums;
      for (Index i = 0; i < points.rows; ++i) {
        for (Index j = 0; j < weights.rows; ++j) {
          expected(i, j).value = kernels::activate(activation, sums(i, j).value + biases(0, j), 0.0).value;
          errors[j] += row_weights[i] * reference::square(found(i, j) - expected(i, j).value);
        }
      }
      EXPECT_TRUE(agrees(found, expected));
      for (Index j = 0; activation == Activation::identity && j < weights.rows; ++j)
        EXPECT_NEAR(errors[j] / noise[j], 1, 0.4) << j;
    }
  });
}

}  // namespace
}  // namespace fusefit::test
