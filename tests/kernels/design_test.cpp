#include "reference/design.hpp"

#include "rough_features.hpp"
#include "support/devices.hpp"
#include "support/placed.hpp"

namespace fusefit::test {
namespace {

using enum Layout;
using enum Element;
using kernels::FeatureFunction;
using reference::Estimate;
using Kind = FeatureFunction::Kind;

constexpr FeatureFunction relu{Kind::activation, Activation::relu}, tanh{Kind::activation, Activation::tanh};
constexpr FeatureFunction sigmoid{Kind::activation, Activation::sigmoid},
    sine{Kind::activation, Activation::sine};
constexpr FeatureFunction cube{.kind = Kind::power, .degree = 3},
    radial{.kind = Kind::radial, .profile = {0.3}};
constexpr FeatureFunction three_scales{.kind = Kind::radial, .profile = {0.02, true}};

struct Shape {
  Index rows, inputs;
  Index features;  ///< 0 makes the columns the features
  Index outputs = 1;
  FeatureFunction function = relu;
  Layout layout = odd;
  bool weighted = false;  ///< and shifted
  float outlier = 0;      ///< multiplies every 13th point's first input, which only the first feature heeds
  bool rough = false;     ///< takes rough features, of points and weights that f16 holds exactly
};

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << shape.rows << " x " << shape.inputs << ' ' << shape.layout << ", " << shape.features
                << " features of kind " << static_cast<int>(shape.function.kind) << '/'
                << static_cast<int>(shape.function.activation) << ", " << shape.outputs << " outputs"
                << (shape.weighted ? ", weighted" : "");
}

/// Between them: each function, each layout, a ragged side on every axis, and more inputs than one slab.
const Shape shapes[] = {{1, 1, 1, 0},
                        {37, 5, 23, 2, tanh, packed},
                        {131, 33, 70, 1, relu, padded, true},
                        {270, 3, 9, 5, sigmoid, odd, true},
                        {9, 261, 30, 1, sine},
                        {20, 4, 150, 1, cube},
                        {41, 18, 26, 1, radial, odd, true},
                        {33, 40, 50, 1, three_scales, sparse},
                        {45, 70, 27, 3, relu, sparse, true},
                        {35, 29, 0, 2, {}, odd, true},
                        {35, 53, 0, 1, {}, sparse}};

reference::Design random_design(const Shape& shape) {
  reference::Random random(shape.rows * 1000 + shape.features);
  reference::Design design{shape.function,
                           random.array(shape.rows, shape.inputs, shape.layout == sparse ? 0.2 : 1)};
  if (shape.features > 0) {
    design.weights = random.array(shape.inputs, shape.features);
    design.biases = random.array(1, shape.features);
  }
  for (Index j = 0; shape.function.kind == Kind::radial && j < shape.features; ++j) {
    design.biases(0, j) = 0;
    for (Index k = 0; k < shape.inputs; ++k)
      design.biases(0, j) += design.weights(k, j) * design.weights(k, j) / 4;
  }
  if (shape.outlier != 0) {
    for (Index i = 3; i < shape.rows; i += 13) design.points(i, 0) *= shape.outlier;
    for (Index j = 1; j < shape.features; ++j) design.weights(0, j) = 0;
  }
  for (Array<float>* array : {&design.points, &design.weights}) {
    for (float& value : array->values) value = shape.rough ? std::round(256 * value) / 256 : value;
  }
  design.targets = random.array<double>(shape.rows, shape.outputs);
  if (!shape.weighted) return design;
  // An offset that f32 could not subtract.
  design.shift = {1, shape.outputs, std::vector<double>(shape.outputs, 1e7)};
  for (double& y : design.targets.values) y += 1e7;
  design.row_weights = random.array<double>(1, shape.rows, 0.9);
  for (double& weight : design.row_weights.values) weight = 4 * std::abs(weight);
  return design;
}

template <class T>
class PlacedDesign {
 public:
  PlacedDesign(Backend& backend, const reference::Design& source, Layout layout) {
    const auto put = [&](const Array<float>& array, Layout how) {
      return reals_
          .emplace_back(Placed<T>::input(
              backend, {array.rows, array.columns, {array.values.begin(), array.values.end()}}, how))
          .matrix();
    };
    const auto put_doubles = [&](const Array<double>& array) {
      return doubles_.emplace_back(Placed<double>::input(backend, array, layout)).matrix();
    };
    design.map.function = source.function;
    if (source.weights.rows > 0)
      design.map = {source.function, put(source.weights, layout), put(source.biases, layout).data};
    if (layout == sparse) {
      const reference::Csr csr(source.points, 3);
      indices_ = {backend, csr.indices};
      offsets_ = {backend, csr.offsets};
      design.points = {put({1, std::ssize(csr.values), csr.values}, packed).data,
                       source.points.rows,
                       source.points.columns,
                       source.points.columns,
                       offsets_.data(),
                       indices_.data()};
    } else {
      const auto points = put(source.points, layout);
      design.points = {points.data, points.rows, points.columns, points.stride};
    }
    if (source.targets.columns > 0) design.targets = put_doubles(source.targets);
    if (source.shift.rows > 0) design.shift = put_doubles(source.shift).data;
    if (source.row_weights.rows > 0) design.row_weights = put_doubles(source.row_weights).data;
  }

  kernels::Design design;

 private:
  std::vector<Placed<T>> reals_;
  std::vector<Placed<double>> doubles_;
  kernels::Buffer<std::int32_t> indices_;
  kernels::Buffer<Index> offsets_;
};

template <class T>
constexpr reference::Rounding rounding =
    std::is_same_v<T, float> ? reference::f32_rounding : reference::f64_rounding;

template <class T>
Array<Estimate> expected_design(const reference::Design& source, const Shape& shape) {
  Array<Estimate> a = design_matrix(source, rounding<T>);
  if (!shape.rough || shape.function.activation != Activation::tanh) return a;
  for (Estimate& entry : a.values) entry.tolerance += 0x1p-9 * std::abs(entry.value);
  return a;
}

/// The Gram matrix of b added to `start`, whose upper triangle stays exactly as it is.
Array<Estimate> expected_gram(const Array<Estimate>& b, const Array<double>& start,
                              reference::Rounding round) {
  const Array<Estimate> columns = transposed(b);
  Array<Estimate> gram = row_products(columns, columns, round, start);
  for (Index i = 0; i < gram.rows; ++i) {
    for (Index j = i + 1; j < gram.columns; ++j) gram(i, j) = {start(i, j)};
  }
  return gram;
}

class DesignKernels : public OnEveryTarget {
 protected:
  template <class T>
  void check_panel(const Shape& shape) {
    const reference::Design source = random_design(shape);
    const PlacedDesign<T> placed(backend, source, shape.layout);
    const auto panel = Placed<T>::output(backend, shape.rows, source.order(), shape.layout);
    backend.design_panel({placed.design, panel.matrix(), &scratch});
    EXPECT_TRUE(agrees(panel.read(), design_matrix(source, rounding<T>)))
        << shape << ", " << sizeof(T) << " bytes";
  }

  template <class T>
  void check_gram(const Shape& shape, Element operands = element_of<T>, kernels::Sketch sketch = {}) {
    const reference::Design source = random_design(shape);
    const PlacedDesign<T> placed(backend, source, shape.layout);
    const auto start = random.array<double>(source.order(), source.order());
    const auto gram = Placed<double>::in_out(backend, start);
    const kernels::DesignGram operation{placed.design, operands, gram.data(), &scratch, sketch};
    shape.rough ? rough_design_gram(backend, operation) : backend.design_gram(operation);
    Array<Estimate> b =
        sketch_of(expected_design<T>(source, shape), sketch.fold, kernels::Sketch::band, sketch.seed);
    // Three half-units: a diagonal entry takes the same error twice, and errors are added in quadrature.
    const double unit = operands == bf16 ? 3 * 0x1p-8 : operands == f16 ? 3 * 0x1p-11 : 0;
    for (Estimate& entry : b.values) entry.tolerance += unit * (std::abs(entry.value) + 1e-4);
    EXPECT_TRUE(agrees(gram.read(), expected_gram(b, start, rounding<T>)))
        << shape << ", operands " << static_cast<int>(operands);
  }

  void check_members(const Shape& shape, const std::vector<Index>& bounds) {
    const reference::Design source = random_design(shape);
    const PlacedDesign<double> placed(backend, source, shape.layout);
    const kernels::Buffer<Index> member_rows(backend, bounds);
    const Index order = source.order(), members = std::ssize(bounds) - 1;
    const auto start = random.array<double>(members * order, order);
    const auto grams = Placed<double>::in_out(backend, start);
    backend.design_gram({placed.design, f64, grams.data(), &scratch, {}, members, member_rows.data()});
    const Array<Estimate> a = design_matrix(source, rounding<double>);
    for (Index m = 0; m < members; ++m) {
      EXPECT_TRUE(agrees(grams.read().slice(m * order, order),
                         expected_gram(a.slice(bounds[m], bounds[m + 1] - bounds[m]),
                                       start.slice(m * order, order), rounding<double>)));
    }
  }

  template <class T>
  void check_product(const Shape& shape, Index count, bool with_values = true, bool with_products = true) {
    const reference::Design source = random_design(shape);
    const PlacedDesign<T> placed(backend, source, shape.layout);
    const auto v = random.array<double>(count, source.order()),
               start = random.array<double>(count, source.order());
    const auto vectors = Placed<double>::input(backend, v, shape.layout);
    const auto values = Placed<double>::output(backend, shape.rows, count, shape.layout);
    const auto products = Placed<double>::in_out(backend, start);
    const kernels::DesignProduct operation{
        placed.design, vectors.matrix(), with_values ? values.matrix() : kernels::Matrix<double>{},
        with_products ? products.data() : kernels::DevicePtr<double>(), &scratch};
    shape.rough ? rough_design_product(backend, operation) : backend.design_product(operation);
    const Array<Estimate> a = expected_design<T>(source, shape),
                          u = row_products(a, reference::exactly(v), rounding<T>);
    SCOPED_TRACE(testing::Message() << shape << ", " << count << " vectors, " << sizeof(T) << " bytes");
    EXPECT_TRUE(with_values ? agrees(values.read(), u) : testing::AssertionResult(all_nan(values.read())));
    EXPECT_TRUE(agrees(products.read(), with_products
                                            ? row_products(transposed(u), transposed(a), rounding<T>, start)
                                            : reference::exactly(start)));
  }

  reference::Random random{5};
  kernels::Buffer<std::byte> scratch;
};

TEST_P(DesignKernels, PanelsMatchTheReference) {
  for (const Shape& shape : shapes) {
    check_panel<float>(shape);
    check_panel<double>(shape);
  }
}

TEST_P(DesignKernels, GramMatricesMatchTheReference) {
  for (const Shape& shape : shapes) {
    check_gram<float>(shape);
    check_gram<double>(shape);
  }
}

TEST_P(DesignKernels, GramMatricesTake16BitOperands) {
  for (const Element operands : {bf16, f16}) {
    for (const int shape : {2, 4, 8}) check_gram<float>(shapes[shape], operands);
  }
}

TEST_P(DesignKernels, SketchesFoldRowsWithTheirSigns) {
  check_gram<float>({3 * 1024 + 70, 2, 6, 1, tanh, odd, true}, f32, {2, 7});
  check_gram<float>({1024 + 5, 30, 5, 1, relu, sparse}, bf16, {3, 1});
  check_gram<float>({1024 + 5, 129, 3, 1, tanh, packed}, f32, {2, 3});
  check_gram<double>({2 * 1024 + 9, 3, 4, 0}, f64, {2, 99});
}

TEST_P(DesignKernels, MembersHaveGramMatricesOfTheirOwn) {
  check_members({300, 3, 11, 2, tanh, odd, true}, {2, 9, 9, 280, 300});
}

TEST_P(DesignKernels, ProductsMatchTheReference) {
  Index turn = 0;
  for (const Shape& shape : shapes) {
    check_product<float>(shape, turn % 2 == 0 ? 1 : 2 + turn);
    check_product<double>(shape, turn % 2 == 0 ? 2 + turn : 1);
    ++turn;
  }
  check_product<float>(shapes[2], 2, true, false);
  check_product<float>(shapes[2], 1, false, true);
}

/// The emulated GPU takes 6144 rows of B at a time.
TEST_P(DesignKernels, RowsPassInChunks) {
  const Shape shape{6144 + 21, 2, 3, 1, relu, odd, true};
  check_product<float>(shape, 1);
  check_gram<float>({2 * 6144 + 1024 + 21, 2, 3, 1, relu, odd, true}, f32, {2, 5});
  check_members({6144 + 21, 17, 3, 1, relu, odd, true}, {5000, 5000, 6150, 6160});
}

TEST_P(DesignKernels, ProductsTakeManyInputsFeaturesAndVectors) {
  check_product<float>({19, 128, 21, 1, tanh}, 25);
  check_product<float>({133, 3, 107, 2, relu, odd, true}, 53);
  check_product<double>({5, 3, 101, 0, relu}, 22);
  check_product<float>({70, 65, 5, 1, three_scales}, 1);
  check_product<float>({3, 2, 1024 + 7, 0}, 2);
  check_product<float>({1024 + 7, 2, 3, 0}, 17);
}

TEST_P(DesignKernels, OneVectorPassesInStages) {
  check_product<float>({19, 64, 256 + 70, 1, tanh}, 1);
  check_product<float>({256 + 131, 47, 3, 1, relu, odd, true}, 1);
  EXPECT_EQ(std::ranges::count(context.kernels_used(), "design_product/wgmma"),
            GetParam().variant == "wgmma");
}

TEST_P(DesignKernels, RoughFeaturesMatchWhereF16HoldsTheirTerms) {
  Index turn = 0;
  for (Shape shape : shapes) {
    shape.rough = true;
    check_product<float>(shape, ++turn % 3 == 1 ? 1 + turn : 1);
  }
  check_product<float>({.rows = 1024 + 7, .inputs = 2, .features = 3, .rough = true}, 1);
  check_product<float>({.rows = 19, .inputs = 100, .features = 150, .function = tanh, .rough = true}, 1);
  check_gram<float>({.rows = 2 * 1024 + 70, .inputs = 2, .features = 6, .weighted = true, .rough = true},
                    bf16, {3, 7});
}

TEST_P(DesignKernels, InputsMayHaveAnyUnits) {
  reference::Design source = random_design({20, 5, 9, 0, {}});
  const float units[] = {1e-20F, 1, 3e4F, 1e25F, 1e30F};
  for (Index k = 0; k < 5; ++k) {
    for (Index i = 0; i < 20; ++i) source.points(i, k) *= units[k] * (i == 3 ? 1e8F : i == 4 ? 0 : 1);
    for (Index j = 0; j < 9; ++j) source.weights(k, j) *= k == 4 ? 0 : (j == 2 ? 1e-9F : 1) / units[k];
  }
  source.biases(0, 2) = 0;
  Array<double> picks{10, 10};
  for (Index j = 0; j < 10; ++j) picks(j, j) = 1;
  const PlacedDesign<float> placed(backend, source, packed);
  const auto vectors = Placed<double>::input(backend, picks),
             values = Placed<double>::output(backend, 20, 10);
  backend.design_product({placed.design, vectors.matrix(), values.matrix(), {}, &scratch});
  Array<Estimate> expected = design_matrix(source, rounding<float>);
  for (Index i = 0; i < 20; ++i) expected(i, 2).tolerance = i == 3 ? 1e-6 : 1e-14;
  EXPECT_TRUE(agrees(values.read(), expected));
}

TEST_P(DesignKernels, AnOutlierLeavesTheFeaturesThatIgnoreItAlone) {
  for (const float outlier : {1e7F, 1e13F, 1e36F}) {
    SCOPED_TRACE(outlier);
    check_product<float>({40, 5, 19, 1, tanh, odd, true, outlier}, 1);
    check_gram<float>({40, 17, 19, 1, tanh, odd, true, outlier});
  }
  const Shape long_one{1024 + 21, 2, 3, 1, tanh, odd, true, 1e20F};
  check_product<float>(long_one, 2);
  check_gram<float>(long_one, bf16, {2, 7});
}

TEST_P(DesignKernels, NoRowsAddNothing) {
  check_panel<float>({0, 3, 4});
  check_gram<double>({0, 3, 4});
  check_product<float>({0, 3, 4}, 1);
}

TEST_P(DesignKernels, NanReachesItsOwnRowAlone) {
  for (const FeatureFunction& function : {relu, tanh, radial}) {
    reference::Design source = random_design({3, 2, 5, 0, function});
    source.points(1, 1) = std::numeric_limits<float>::quiet_NaN();
    const PlacedDesign<float> placed(backend, source, packed);
    const auto vectors = Placed<double>::input(backend, random.array<double>(1, 6));
    const auto values = Placed<double>::in_out(backend, {3, 1});
    backend.design_product({placed.design, vectors.matrix(), values.matrix(), {}, &scratch});
    const Array<double> u = values.read();
    EXPECT_TRUE(std::isfinite(u(0, 0)) && std::isnan(u(1, 0)) && std::isfinite(u(2, 0)));
  }
}

TEST_P(DesignKernels, DerivativesMatchDifferences) {
  for (const FeatureFunction& function : {tanh, sigmoid, sine, cube, radial}) {
    const reference::Design source = random_design({7, 3, 37, 0, function});
    const PlacedDesign<double> placed(backend, source, odd);
    const auto c = random.array<double>(7, 5);
    const auto operators = Placed<double>::input(backend, c, odd);
    const auto rows = Placed<double>::output(backend, 7, 37, odd);
    const kernels::RowsOf<double> points = as<double>(placed.design.points);
    backend.feature_derivatives(
        {placed.design.map, {points.values, 7, 3, points.stride}, operators.matrix(), rows.matrix()});
    Array<Estimate> expected{7, 37};
    for (Index i = 0; i < 7; ++i) {
      for (Index j = 0; j < 37; ++j) expected(i, j) = feature_derivative_at(source, i, j, c.row(i));
    }
    EXPECT_TRUE(agrees(rows.read(), expected));
  }
}

TEST_P(DesignKernels, LargeShapes) {
  const Shape wide{300, 7, 530, 2, tanh, odd, true}, deep{140, 600, 450},
      long_one{300'000, 2, 5, 1, relu, packed};
  check_gram<float>(wide);
  check_product<float>(wide, 4);
  check_product<double>(deep, 1);
  check_panel<float>(deep);
  check_gram<float>(long_one, f32, {5, 3});
  check_product<float>(long_one, 1);
  if (backend.shares_host_memory()) return;
  for (const bool rough : {false, true}) {
    const Shape busy{.rows = 1400, .inputs = 64, .features = 1100, .rough = rough};
    check_product<float>(busy, 1);
    check_gram<float>({.rows = 9000, .inputs = 47, .features = 70, .function = tanh, .rough = rough}, bf16,
                      {7, 1});
  }
}

TEST_P(DesignKernels, LargeSumsHaveTheSameBitsEveryTime) {
  for (const Shape& shape : {Shape{3000, 9, 60, 1, tanh}, Shape{1300, 9, 420, 1, relu}}) {
    const reference::Design source = random_design(shape);
    const auto v = random.array<double>(2, source.order());
    expect_same_bits([&](Backend& device) {
      kernels::Buffer<std::byte> own_scratch;
      const PlacedDesign<float> placed(device, source, packed);
      const auto gram = Placed<double>::in_out(device, {source.order(), source.order()});
      const auto vectors = Placed<double>::input(device, v), products = Placed<double>::in_out(device, v);
      device.design_gram({placed.design, f32, gram.data(), &own_scratch, {2, 1}});
      device.design_product({placed.design, vectors.matrix(), {}, products.data(), &own_scratch});
      return bits(gram.read(), products.read());
    });
  }
}

FUSEFIT_TEST_ON_EVERY_TARGET(DesignKernels);

}  // namespace
}  // namespace fusefit::test
