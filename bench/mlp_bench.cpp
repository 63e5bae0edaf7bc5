// Training and inference through the public API, on inputs that are already on the device.
#include <numeric>

#include "reference/mlp.hpp"
#include "support/harness.hpp"
#include "support/network_rows.hpp"

namespace fusefit::bench {
namespace {

struct Shape {
  std::vector<Index> widths;
  Index batch;
  Index steps = 1;                  ///< of training in one call, or calls of inference
  double density = 1;               ///< under 1, the inputs are CSR
  Element operands = Element::f32;  ///< also the type of dense inputs, targets and outputs
  Index members = 1;                ///< each with rows of its own

  bool sparse() const { return density < 1; }
  Index rows() const { return members * batch * steps; }
  std::string name() const {
    constexpr const char* types[] = {"f64/", "", "bf16/", "f16/"};
    std::string text = types[static_cast<int>(operands)];
    if (members > 1) text += std::to_string(members) + "of";
    if (sparse()) text += "csr";
    for (const Index width : widths) text += std::to_string(width) + "-";
    text.back() = '/';
    return text + std::to_string(batch) + "x" + std::to_string(steps);
  }
};

Array<float> repeated(const Array<double>& array, Index times) {
  Array<float> result{array.rows * times, array.columns, {}};
  for (Index k = 0; k < times; ++k)
    result.values.insert(result.values.end(), array.values.begin(), array.values.end());
  return result;
}

class NetworkWorkload : public Workload {
 protected:
  NetworkWorkload(Machine& on, Shape sizes) : machine(on), shape(std::move(sizes)) {}

  NetworkRows placed(const Array<float>& points) const {
    if (shape.sparse()) return {machine, reference::Csr(points), points.columns, shape.operands};
    return {machine, points, shape.operands};
  }

  DeviceMlp resident(const Mlp& mlp, const Optimiser& optimiser = {}) const {
    return {machine.context(), std::vector<TrainingState>(shape.members, {mlp, optimiser})};
  }

  Cost cost_of(bool training) const {
    using enum Product::Transposed;
    const bool wide = shape.operands == Element::f64;
    const auto count = static_cast<double>(shape.rows()),
               batches = static_cast<double>(shape.steps * shape.members);
    const double entries =
        shape.sparse()
            ? static_cast<double>(std::ranges::count_if(rows.values, [](float x) { return x != 0; }))
            : count * static_cast<double>(rows.columns);
    const Element baseline = shape.operands == Element::f16 ? Element::bf16 : shape.operands;
    const double size = element_bytes(shape.operands), real = wide ? 8 : 4;
    Cost cost{0,
              entries * (shape.sparse() ? real + 4 : size) + size * count * twin.shape.outputs(),
              count,
              {},
              wide};
    for (int l = 0; l < twin.shape.layers; ++l) {
      const Index in = shape.widths[l], out = shape.widths[l + 1];
      const int products = !training ? 1 : l == 0 ? 2 : 3;  // the inputs need no gradient
      cost.flops += 2.0 * products * (l == 0 ? entries : count * in) * out;
      // Training moves the weights and two moments, in and out.
      cost.bytes += real * shape.members * (in + 1) * out * (training ? 6 : 1);
      const Product all[] = {{shape.batch, out, in, neither, batches, baseline},
                             {in, out, shape.batch, left, batches, baseline},
                             {shape.batch, in, out, right, batches, baseline}};
      if (!shape.sparse()) cost.products.insert(cost.products.end(), all, all + products);
    }
    return cost;
  }

  Machine& machine;
  Shape shape;
  reference::Random random{1};
  reference::Network twin =
      reference::random_network(kernels::MlpShape(shape.widths), shape.operands, random);
  Array<float> rows = random.array(shape.rows(), shape.widths.front(), shape.density);
  NetworkRows inputs = placed(rows);
};

class Inference final : public NetworkWorkload {
 public:
  Inference(Machine& on, const Shape& sizes) : NetworkWorkload(on, sizes) {}

  void check() override {
    run();
    const std::vector<Index> sample = sample_rows(rows.rows, 200);
    require_agreement(mismatches(pick_rows(outputs_.download(machine.context().backend()), sample),
                                 reference::forward(twin, pick_rows(rows, sample), shape.operands)));
  }
  void run() override {
    inputs.rotate();
    outputs_.rotate();
    const Index count = shape.members * shape.batch;
    for (Index first = 0; first < rows.rows; first += count) {
      forward(machine.context(), network_, inputs.points(first, count), outputs_.matrix(first, count),
              MemberRows::own);
    }
  }
  Cost cost() const override { return cost_of(false); }

 private:
  DeviceMlp network_ = resident(to_mlp(twin));
  NetworkRows outputs_{machine, {rows.rows, shape.widths.back()}, shape.operands};
};

class Training final : public NetworkWorkload {
 public:
  Training(Machine& on, const Shape& sizes) : NetworkWorkload(on, sizes) {}

  /// A whole batch that repeats a few rows has their gradient, which the reference can afford. With these
  /// options a step moves each weight by its gradient, so that errors show.
  void check() override {
    const Optimiser plain{.rate = 1, .decay = 0, .beta1 = 0, .method = Method::sgd};
    const bool narrow = element_bytes(shape.operands) == 2;
    const Element stored = narrow ? shape.operands : Element::f32;
    const Index period = std::gcd<Index>(shape.batch, 320), repeats = shape.batch / period;
    const reference::Batch few{narrow ? rows_with_kinks_moved(twin, period, shape.density, random, stored)
                                      : rows_off_kinks(twin, period, shape.density, random),
                               reference::rounded(random.array(period, shape.widths.back()), stored)};
    reference::Training expected{twin, {plain}};
    expected.step(few);

    DeviceMlp trial = resident(to_mlp(twin), plain);
    train(machine.context(), trial, placed(repeated(few.inputs, repeats)).points(),
          NetworkRows(machine, repeated(few.targets, repeats), shape.operands).matrix(), shape.batch);
    require_agreement(mismatches(packed(trial.download(shape.members - 1), twin), expected.parameters(),
                                 narrow ? 2 : std::sqrt(repeats)));
    run();
  }
  void run() override {
    inputs.rotate();
    targets_.rotate();
    train(machine.context(), network_, inputs.points(), targets_.matrix(), shape.batch, {}, {},
          MemberRows::own);
  }
  Cost cost() const override { return cost_of(true); }

 private:
  DeviceMlp network_ = resident(random_mlp(shape.widths, 1));
  NetworkRows targets_{machine, random.array(shape.rows(), shape.widths.back()), shape.operands};
};

}  // namespace

void add_workloads(Suite& suite) {
  const Index large = suite.on_gpu() ? 1 << 20 : 4096;
  const std::vector<Shape> throughput = {
      {{64, 64, 64, 64, 64, 16}, large},
      {{64, 64, 64, 64, 64, 16}, large, 1, 1, Element::bf16},
      {{64, 64, 64, 64, 64, 16}, large, 1, 1, Element::f16},
      {{64, 64, 64, 64, 64, 16}, large, 1, 1, Element::f64},
      {{100, 50, 50, 6}, suite.on_gpu() ? 1000 : 64, 2, 1, Element::f32, 500},
      {{100, 50, 50, 6}, suite.on_gpu() ? 1000 : 64, 2, 1, Element::bf16, 500},
      // Neighbours that nothing was tuned for.
      {{63, 50, 70, 33, 5}, large - 96},
      {{32, 32, 32, 4}, large},
      {{63, 50, 60, 33, 5}, large - 96, 1, 1, Element::bf16},
      {{32, 32, 32, 4}, large, 1, 1, Element::bf16},
      {{128, 128, 128, 10}, large / 4, 1, 1, Element::bf16},
      {{128, 128, 128, 128, 10}, large / 4},
      {{100, 256, 256, 10}, large / 4},
      {{128, 512, 512, 512, 16}, large / 16, 1, 1, Element::bf16},
      {{5000, 50, 50, 6}, suite.on_gpu() ? 16384 : 1024},
      {{20000, 50, 50, 2}, 4096, 1, 0.004}};
  const std::vector<Shape> small_batches = {{{100, 50, 50, 6}, 64, 64},
                                            {{90, 40, 60, 3}, 50, 64},
                                            // NN-Tt's networks: few columns, many columns, and text.
                                            {{8, 50, 50, 1}, 64, 64},
                                            {{856, 50, 50, 9}, 64, 64},
                                            {{856, 50, 50, 9}, 64, 64, 0.012},
                                            {{54877, 50, 50, 2}, 64, 16, 0.004}};
  for (const Shape& shape : throughput) suite.add<Training>("train/" + shape.name(), shape);
  for (const Shape& shape : small_batches) suite.add<Training>("train/" + shape.name(), shape);
  for (const Shape& shape : throughput) suite.add<Inference>("forward/" + shape.name(), shape);
  for (const Shape& shape :
       {Shape{{64, 64, 64, 64, 64, 16}, 1, 256}, {{100, 50, 50, 6}, 1, 256}, {{3, 16, 1}, 1, 256}}) {
    suite.add<Inference>("forward/" + shape.name(), shape);
  }
}

}  // namespace fusefit::bench
