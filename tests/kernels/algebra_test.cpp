// Factorisations are checked by multiplying them out.
#include "reference/design.hpp"
#include "support/devices.hpp"
#include "support/placed.hpp"

namespace fusefit::test {
namespace {

using reference::transposed;
using Dense = Array<double>;

constexpr Layout odd = Layout::odd;
constexpr double unread = std::numeric_limits<double>::quiet_NaN();
constexpr Index orders[] = {1, 2, 37};

template <class To, class From>
Array<To> cast(const Array<From>& a) {
  return {a.rows, a.columns, {a.values.begin(), a.values.end()}};
}

Dense times(const Dense& a, const Dense& b) {
  return values_of(row_products(exactly(a), exactly(transposed(b)), reference::f64_rounding));
}

Dense diagonal(const std::vector<double>& values) {
  Dense result{std::ssize(values), std::ssize(values)};
  for (Index i = 0; i < result.rows; ++i) result(i, i) = values[i];
  return result;
}

Dense tridiagonal(const Dense& middle, const Dense& beside) {
  Dense t = diagonal(middle.values);
  for (Index i = 1; i < t.rows; ++i) t(i, i - 1) = t(i - 1, i) = beside(0, i - 1);
  return t;
}

Dense scaled(Dense a, double factor) {
  for (double& value : a.values) value *= factor;
  return a;
}

Dense identity(Index order) { return diagonal(std::vector<double>(order, 1)); }

Dense lower(Dense a, double above) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = i + 1; j < a.columns; ++j) a(i, j) = above;
  }
  return a;
}

/// Every element, to within some roundings of the largest.
template <class T = double>
testing::AssertionResult near(const Dense& actual, const Dense& expected) {
  double largest = 1;
  for (const double value : expected.values) largest = std::max(largest, std::abs(value));
  Array<reference::Estimate> estimates = exactly(expected);
  for (auto& estimate : estimates.values)
    estimate.tolerance = 100 * std::numeric_limits<T>::epsilon() * largest;
  return agrees(actual, estimates);
}

class AlgebraKernels : public OnEveryTarget {
 protected:
  Dense draw(Index rows, Index columns) { return cast<double>(random.array(rows, columns)); }
  Dense definite(Index order) {
    const Dense rows = draw(2 * order + 3, order);
    return times(transposed(rows), rows);
  }
  template <class T>
  Placed<T> put(const Dense& a) {
    return Placed<T>::in_out(backend, cast<T>(a), odd);
  }

  template <class T>
  void check_multiply(Index rows, bool transpose_a, bool transpose_b) {
    const Dense a = draw(rows, 19), b = draw(19, 11), start = draw(rows, 11);
    const auto left = put<T>(transpose_a ? transposed(a) : a),
               right = put<T>(transpose_b ? transposed(b) : b);
    const auto c = put<T>(start);
    backend.multiply({left.matrix(), transpose_a, right.matrix(), transpose_b, c.matrix(), -2, 0.5});
    Dense expected = times(a, b);
    for (Index at = 0; at < rows * 11; ++at)
      expected.values[at] = 0.5 * start.values[at] - 2 * expected.values[at];
    EXPECT_TRUE(near<T>(cast<double>(c.read()), expected));

    const auto square = put<T>(lower({rows, rows, std::vector<double>(rows * rows, unread)}, 7));
    backend.multiply({left.matrix(), transpose_a, {}, false, square.matrix()});
    EXPECT_TRUE(near<T>(cast<double>(square.read()), lower(times(a, transposed(a)), 7)));
  }

  template <class T>
  void check_cholesky(Index order, Index count) {
    Dense a = definite(order);
    const auto matrix = put<T>(lower(a, unread));
    const kernels::Buffer<int> failed(backend, std::vector<int>{9});
    backend.cholesky({matrix.matrix(), 0.25, failed.data()});
    EXPECT_EQ(failed.download()[0], 0);
    const Dense l = lower(cast<double>(matrix.read()), 0), b = draw(count, order);
    for (Index i = 0; i < order; ++i) a(i, i) += 0.25;
    EXPECT_TRUE(near<T>(times(l, transposed(l)), a));
    for (const bool transpose : {false, true}) {
      const auto rows = put<T>(b);
      backend.triangular_solve({matrix.matrix(), transpose, rows.matrix()});
      EXPECT_TRUE(near<T>(times(cast<double>(rows.read()), transpose ? l : transposed(l)), b));
    }
    a(order - 1, order - 1) = -1;
    backend.cholesky({put<T>(a).matrix(), 0, failed.data()});
    EXPECT_NE(failed.download()[0], 0);
  }

  template <class T>
  void check_tridiagonal(const Dense& a, double scale = 1) {
    const Index order = a.rows;
    const auto matrix = put<T>(lower(scaled(a, scale), unread)), scales = put<T>({1, order}),
               middle = put<T>({1, order});
    const auto beside = put<T>({1, order}), rows = put<T>(identity(order));
    backend.tridiagonalise({matrix.matrix(), scales.data(), middle.data(), beside.data()});
    const Dense t = scaled(tridiagonal(cast<double>(middle.read()), cast<double>(beside.read())), 1 / scale);
    backend.rotate({matrix.matrix(), scales.data(), true, rows.matrix()});
    const Dense q = cast<double>(rows.read());
    EXPECT_TRUE(near<T>(times(times(q, t), transposed(q)), a));
    EXPECT_TRUE(near<T>(times(q, transposed(q)), identity(order)));
    backend.rotate({matrix.matrix(), scales.data(), false, rows.matrix()});
    EXPECT_TRUE(near<T>(cast<double>(rows.read()), identity(order)));
  }

  reference::Random random{11};
};

TEST_P(AlgebraKernels, MultiplyTakesEachTransposition) {
  for (const Index rows : {1, 3, 13}) {
    for (const int way : {0, 1, 2, 3}) {
      check_multiply<float>(rows, way % 2 == 1, way >= 2);
      check_multiply<double>(rows, way % 2 == 1, way >= 2);
    }
  }
}

TEST_P(AlgebraKernels, MultiplyAddsOuterProducts) {
  const Dense a = draw(7, 1), b = draw(5, 1);
  const auto column = put<double>(a), row = put<double>(transposed(a)), general = put<double>({7, 5}),
             square = put<double>({7, 7});
  backend.multiply({row.matrix(), true, put<double>(b).matrix(), true, general.matrix(), 1, 1});
  backend.multiply({column.matrix(), false, {}, false, square.matrix(), 1, 1});
  EXPECT_TRUE(near(general.read(), times(a, transposed(b))));
  EXPECT_TRUE(near(square.read(), lower(times(a, transposed(a)), 0)));
}

TEST_P(AlgebraKernels, CholeskyFactorsSolveOrFail) {
  for (const Index order : orders) {
    for (const Index count : {2, 5}) {
      check_cholesky<float>(order, count);
      check_cholesky<double>(order, count);
    }
  }
}

TEST_P(AlgebraKernels, TridiagonalFormsAreSimilar) {
  for (const Index order : orders) {
    check_tridiagonal<float>(definite(order));
    check_tridiagonal<double>(definite(order));
  }
}

TEST_P(AlgebraKernels, TridiagonalFormsSurviveExtremeScalesAndClearRows) {
  if (!backend.shares_host_memory()) GTEST_SKIP() << "a GPU's come from cuSOLVER";
  Dense blocks = definite(19);
  for (Index i = 0; i < 19; ++i) {
    for (Index j = 0; j < 19; ++j) blocks(i, j) *= i / 9 == j / 9 ? 1 : 0;
  }
  for (const Dense& a : {blocks, identity(9), Dense{9, 9}}) {
    for (const double scale : {0x1p-80, 0x1p80}) check_tridiagonal<float>(a, scale);
    for (const double scale : {0x1p-600, 0x1p600}) check_tridiagonal<double>(a, scale);
  }
}

// From an order of 320 a CPU's threads share the rows, and past 1448 in f64 LAPACK takes over. A few vectors
// keep the check quick.
TEST(AlgebraOnTheCpu, LargeTridiagonalFormsActAsTheirMatrices) {
  Context context({.device = "cpu", .threads = 3});
  Backend& backend = context.backend();
  reference::Random random(5);
  for (const Index order : {491, 1449}) {
    Dense a = random.array<double>(order, order);
    for (Index i = 0; i < order; ++i) {
      for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
    }
    const Dense x = random.array<double>(2, order);
    const auto put = [&](const Dense& values) { return Placed<double>::in_out(backend, values, odd); };
    const auto matrix = put(lower(a, unread)), scales = put({1, order}), middle = put({1, order}),
               beside = put({1, order}), rotated = put(x);
    backend.tridiagonalise({matrix.matrix(), scales.data(), middle.data(), beside.data()});
    backend.rotate({matrix.matrix(), scales.data(), true, rotated.matrix()});
    const auto product = put(times(rotated.read(), tridiagonal(middle.read(), beside.read())));
    backend.rotate({matrix.matrix(), scales.data(), false, product.matrix()});
    EXPECT_TRUE(near(product.read(), times(x, a)));
  }
}

TEST_P(AlgebraKernels, QrUpdatesKeepTheGramMatrix) {
  for (const Index order : {1, 2, 37, 140}) {
    const auto triangle = put<double>({order, order});
    Dense all{0, order};
    for (const Index count : {3, 50}) {
      const Dense more = draw(count, order);
      all.append(more);
      backend.qr_update({triangle.matrix(), put<double>(more).matrix()});
      const Dense l = transposed(triangle.read());
      EXPECT_EQ(l.values, lower(l, 0).values);
      EXPECT_TRUE(near(times(l, transposed(l)), times(transposed(all), all)));
    }
  }
}

TEST_P(AlgebraKernels, SingularValuesFall) {
  for (const auto& [rows, columns] : {std::pair<Index, Index>{1, 1}, {23, 9}, {9, 23}, {12, 12}}) {
    const Index order = std::min(rows, columns);
    const Dense a = draw(rows, columns);
    const auto left = put<double>({rows, order}), values = put<double>({1, order}),
               right = put<double>({order, columns});
    backend.singular_values({put<double>(a).matrix(), left.matrix(), values.data(), right.matrix()});
    const Dense u = left.read(), v = right.read();
    const std::vector<double> s = values.read().values;
    EXPECT_TRUE(std::ranges::is_sorted(s, std::greater<>()) && s.back() >= 0);
    EXPECT_TRUE(near(times(times(u, diagonal(s)), v), a));
    EXPECT_TRUE(near(times(transposed(u), u), identity(order)));
    EXPECT_TRUE(near(times(v, transposed(v)), identity(order)));
  }
}

// From an order of 64, a GPU first tries a method that cannot tell a rank.
TEST_P(AlgebraKernels, SingularValuesOfALargerMatrixShowItsRank) {
  constexpr Index order = 64, columns = 66;
  for (const bool repeats_a_row : {false, true}) {
    Dense a = draw(order, columns);
    if (repeats_a_row) a.set_row(1, a.slice(0, 1).values);
    const auto left = put<double>({order, order}), values = put<double>({1, order}),
               right = put<double>({order, columns});
    backend.singular_values({put<double>(a).matrix(), left.matrix(), values.data(), right.matrix()});
    const std::vector<double> s = values.read().values;
    EXPECT_EQ(s.back() < 1e-14 * s.front(), repeats_a_row);
    const Dense product = times(times(left.read(), diagonal(s)), right.read());
    for (Index at = 0; at < order * columns; ++at) ASSERT_NEAR(product.values[at], a.values[at], 1e-12) << at;
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(AlgebraKernels);

}  // namespace
}  // namespace fusefit::test
