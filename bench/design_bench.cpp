// The operations on a design matrix, which the public API reaches only inside a solve.
#include "reference/design.hpp"
#include "rough_features.hpp"
#include "support/harness.hpp"

namespace fusefit::bench {
namespace {

using enum Element;
using enum Product::Transposed;
using kernels::Buffer;
using reference::Estimate;

struct Shape {
  Index rows, inputs, features;
  Activation activation = Activation::relu;
  double density = 1;  ///< under 1, the points are CSR
  bool rough = false;  ///< takes rough features, of points and weights that f16 holds exactly
};

template <class T>
Array<T> pick_columns(const Array<T>& array, const std::vector<Index>& columns) {
  Array<T> picked{array.rows, std::ssize(columns)};
  for (Index i = 0; i < picked.rows; ++i) {
    for (Index j = 0; j < picked.columns; ++j) picked(i, j) = array(i, columns[j]);
  }
  return picked;
}

reference::Design random_design(const Shape& shape) {
  reference::Random random(1);
  reference::Design design{{.activation = shape.activation},
                           random.array(shape.rows, shape.inputs, shape.density),
                           random.array(shape.inputs, shape.features),
                           random.array(1, shape.features),
                           random.array<double>(shape.rows, 1)};
  for (float& weight : design.weights.values)
    weight /= static_cast<float>(std::sqrt(shape.inputs * shape.density));
  for (Array<float>* array : {&design.points, &design.weights}) {
    for (float& value : array->values) value = shape.rough ? std::round(1024 * value) / 1024 : value;
  }
  return design;
}

/// The reference makes a few rows, or a few columns, of the design matrix.
template <class Real>
class DesignWorkload : public Workload {
 public:
  DesignWorkload(Machine& on, const Shape& sizes) : machine(on), shape(sizes) {}

 protected:
  static constexpr bool wide = sizeof(Real) == 8;
  static constexpr reference::Rounding rounding = wide ? reference::f64_rounding : reference::f32_rounding;
  /// cuBLAS is timed on a panel of so many rows.
  static constexpr Index panel_rows = 16'384;

  kernels::Design next_design() {
    kernels::Design design{{source.function, weights_.matrix(shape.inputs, shape.features), biases_.data()},
                           {values_.next(), shape.rows, shape.inputs},
                           targets_.matrix(shape.rows, 1)};
    design.points.offsets = sparse() ? offsets_.data() : kernels::DevicePtr<Index>();
    design.points.indices = indices_.data();
    return design;
  }

  Array<Estimate> expected_rows() const {
    const reference::Design few{source.function, pick_rows(source.points, rows), source.weights,
                                source.biases, pick_rows(source.targets, rows)};
    return design_matrix(few, rounding);
  }
  Array<Estimate> expected_columns() const {
    const std::vector<Index> features(columns.begin(), columns.end() - 2);
    const reference::Design few{source.function, source.points, pick_columns(source.weights, features),
                                pick_columns(source.biases, features), source.targets};
    return design_matrix(few, rounding);
  }

  /// One pass of features, which is all that a stored panel would need.
  Cost feature_cost() const {
    const auto entries = static_cast<double>(sparse() ? std::ssize(csr_.values) : shape.rows * shape.inputs);
    Cost cost{
        2 * entries * shape.features,
        entries * (sizeof(Real) + (sparse() ? 4 : 0)) + sizeof(Real) * weights_.size() + 8.0 * shape.rows,
        static_cast<double>(shape.rows),
        {},
        wide};
    add_panel_product(cost, {panel_rows, shape.features, shape.inputs}, shape.rows);
    return cost;
  }
  /// A product that cuBLAS takes for each panel among `count` rows.
  void add_panel_product(Cost& cost, Product product, double count) const {
    product.count = count / panel_rows;
    if (wide) product.element = f64;
    if (!sparse()) cost.products.push_back(product);
  }

  Machine& machine;
  Shape shape;
  kernels::Backend& backend = machine.context().backend();
  reference::Design source = random_design(shape);
  Index order = source.order();
  std::vector<Index> rows = sample_rows(shape.rows, 12), columns = sample_columns();
  Buffer<std::byte> scratch;

 private:
  static std::vector<Real> reals(const std::vector<float>& values) { return {values.begin(), values.end()}; }
  bool sparse() const { return shape.density < 1; }
  std::vector<Index> sample_columns() const {
    std::vector<Index> picked = sample_rows(shape.features, 4);
    picked.insert(picked.end(), {order - 2, order - 1});
    return picked;
  }

  reference::Csr csr_{sparse() ? source.points : Array<float>{}};
  Rotation<Real> values_{machine, reals(sparse() ? csr_.values : source.points.values)};
  Buffer<Index> offsets_{backend, csr_.offsets};
  Buffer<std::int32_t> indices_{backend, csr_.indices};
  Buffer<Real> weights_{backend, reals(source.weights.values)}, biases_{backend, reals(source.biases.values)};
  Buffer<double> targets_{backend, source.targets.values};
};

template <class Real>
class Panel final : public DesignWorkload<Real> {
 public:
  using DesignWorkload<Real>::DesignWorkload;

  void check() override {
    run();
    const Array<Real> panel{this->shape.rows, this->order, panel_.download()};
    require_agreement(mismatches(pick_rows(panel, this->rows), this->expected_rows()));
  }
  void run() override {
    this->backend.design_panel(
        {this->next_design(), panel_.matrix(this->shape.rows, this->order), &this->scratch});
  }
  Cost cost() const override {
    Cost cost = this->feature_cost();
    cost.bytes += static_cast<double>(sizeof(Real) * panel_.size());
    return cost;
  }

 private:
  Buffer<Real> panel_{this->backend, (this->shape.rows * this->order)};
};

template <class Real>
class Gram final : public DesignWorkload<Real> {
 public:
  Gram(Machine& on, const Shape& sizes, Element operands, Index fold)
      : DesignWorkload<Real>(on, sizes), operands_(operands), sketch_{fold, 1} {}

  void check() override {
    gram_.zero();
    run();
    Array<Estimate> b =
        transposed(sketch_of(this->expected_columns(), sketch_.fold, kernels::Sketch::band, sketch_.seed));
    Array<Estimate> expected = row_products(b, b, this->rounding);
    Array<double> found = pick_columns(
        pick_rows(Array<double>{this->order, this->order, gram_.download()}, this->columns), this->columns);
    for (Index i = 0; i < found.rows; ++i) {
      for (Index j = 0; j < found.rows; ++j) {
        if (j > i) found(i, j) = found(j, i);
        // Over so many rows, roundings to bf16 average out to well under one of them.
        if (operands_ == bf16)
          expected(i, j).tolerance += 0x1p-10 * std::sqrt(expected(i, i).value * expected(j, j).value);
      }
    }
    require_agreement(mismatches(found, expected));
  }
  void run() override {
    const kernels::DesignGram operation{this->next_design(), operands_, gram_.data(), &this->scratch,
                                        sketch_};
    this->shape.rough ? rough_design_gram(this->backend, operation) : this->backend.design_gram(operation);
  }
  Cost cost() const override {
    Cost cost = this->feature_cost();
    const double folded = static_cast<double>(this->shape.rows) / sketch_.fold;
    cost.flops += folded * this->order * this->order;
    cost.bytes += 8.0 * gram_.size();
    // A SYRK is counted as half a GEMM, the best that it could be.
    Product product{this->shape.features, this->shape.features, this->panel_rows, left};
    product.element = operands_;
    this->add_panel_product(cost, product, folded / 2);
    return cost;
  }

 private:
  Element operands_;
  kernels::Sketch sketch_;
  Buffer<double> gram_{this->backend, (this->order * this->order)};
};

/// A step of an iteration: A v, and A^T times that.
template <class Real>
class Iteration final : public DesignWorkload<Real> {
 public:
  Iteration(Machine& on, const Shape& sizes, Index count) : DesignWorkload<Real>(on, sizes), count_(count) {}

  void check() override {
    products_.zero();
    run();
    const Array<double> values{this->shape.rows, count_, values_.download()};
    require_agreement(
        mismatches(pick_rows(values, this->rows),
                   row_products(this->expected_rows(), reference::exactly(vectors_), this->rounding)));
    require_agreement(
        mismatches(pick_columns(Array<double>{count_, this->order, products_.download()}, this->columns),
                   row_products(transposed(reference::exactly(values)), transposed(this->expected_columns()),
                                this->rounding)));
  }
  void run() override {
    const kernels::DesignProduct operation{this->next_design(), vectors_in_.matrix(count_, this->order),
                                           values_.matrix(this->shape.rows, count_), products_.data(),
                                           &this->scratch};
    this->shape.rough ? rough_design_product(this->backend, operation)
                      : this->backend.design_product(operation);
  }
  Cost cost() const override {
    Cost cost = this->feature_cost();
    cost.flops += 4.0 * values_.size() * this->order;
    cost.bytes += 8.0 * values_.size();
    this->add_panel_product(cost, {this->panel_rows, count_, this->shape.features, right}, this->shape.rows);
    this->add_panel_product(cost, {count_, this->shape.features, this->panel_rows, left}, this->shape.rows);
    return cost;
  }

 private:
  Index count_;
  Array<double> vectors_ = reference::Random(2).array<double>(count_, this->order);
  Buffer<double> vectors_in_{this->backend, vectors_.values}, products_{this->backend, vectors_in_.size()},
      values_{this->backend, (this->shape.rows * count_)};
};

std::string name_of(const std::string& operation, const Shape& shape) {
  return operation + "/" + std::to_string(shape.rows) + "x" + std::to_string(shape.inputs) + "x" +
         std::to_string(shape.features) + (shape.activation == Activation::tanh ? "/tanh" : "") +
         (shape.density < 1 ? "/csr" : "");
}

}  // namespace

void add_workloads(Suite& suite) {
  const Index scale = suite.on_gpu() ? 16 : 1;
  const Shape target = suite.on_gpu() ? Shape{524'288, 64, 4096} : Shape{32'768, 32, 2048};
  const Shape smooth{target.rows, target.inputs, target.features, Activation::tanh};
  const Shape ragged{9001 * scale, 100, 1777}, narrow{32'768 * scale, 4, 100}, deep{2048 * scale, 784, 1000};
  const Shape sparse{1024 * scale, 2000, 1000, Activation::relu, 0.01}, middling{4096 * scale, 32, 1000};

  for (const Shape& shape : {target, smooth, ragged, narrow, deep, sparse}) {
    suite.add<Iteration<float>>(name_of("iteration/f32/1", shape), shape, Index{1});
  }
  suite.add<Iteration<float>>(name_of("iteration/f32/10", ragged), ragged, Index{10});
  suite.add<Iteration<double>>(name_of("iteration/f64/1", middling), middling, Index{1});

  if (suite.on_gpu()) {
    const Shape rough{
        .rows = target.rows, .inputs = target.inputs, .features = target.features, .rough = true};
    suite.add<Iteration<float>>(name_of("iteration/rough/1", rough), rough, Index{1});
    suite.add<Gram<float>>(name_of("sketch/rough", rough), rough, bf16, 2 * scale);
  }
  suite.add<Gram<float>>(name_of("sketch/bf16", target), target, bf16, 4 * scale);
  suite.add<Gram<float>>(name_of("sketch/f32", ragged), ragged, f32, Index{8});
  suite.add<Gram<float>>(name_of("gram/bf16", ragged), ragged, bf16, Index{1});
  for (const Shape& shape : {middling, narrow, deep, sparse}) {
    suite.add<Gram<float>>(name_of("gram/f32", shape), shape, f32, Index{1});
    suite.add<Gram<double>>(name_of("gram/f64", shape), shape, f64, Index{1});
  }
  suite.add<Panel<float>>(name_of("panel/f32", deep), deep);
  suite.add<Panel<double>>(name_of("panel/f64", middling), middling);
}

}  // namespace fusefit::bench
