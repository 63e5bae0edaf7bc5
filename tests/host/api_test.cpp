// The public network and pair calls: every kind of view, and every refusal.
#include "fusefit/autograd.hpp"
#include "host/refusal.hpp"
#include "reference/array.hpp"
#include "support/devices.hpp"

namespace fusefit::test {
namespace {

using kernels::Buffer;
using reference::Array;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

using Api = OnEveryTarget;

std::vector<float> plain_forward(const Mlp& network, const Array<float>& inputs) {
  std::vector<float> outputs;
  for (Index row = 0; row < inputs.rows; ++row) {
    std::vector<double> signal(inputs.row(row).begin(), inputs.row(row).end());
    for (const Layer& layer : network.layers) {
      std::vector<double> next(layer.bias.begin(), layer.bias.end());
      for (Index out = 0; out < layer.outputs; ++out) {
        for (Index in = 0; in < layer.inputs; ++in)
          next[out] += layer.weight[out * layer.inputs + in] * signal[in];
        if (&layer != &network.layers.back()) next[out] = std::max(next[out], 0.0);
      }
      signal = next;
    }
    outputs.insert(outputs.end(), signal.begin(), signal.end());
  }
  return outputs;
}

std::vector<float> transposed(const std::vector<float>& values, Index rows, Index columns) {
  std::vector<float> result;
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) result.push_back(values[i * columns + j]);
  }
  return result;
}

CsrView<float> view_of(const reference::Csr& csr, Index columns) {
  return {csr.values.data(), csr.indices.data(), csr.offsets.data(), std::ssize(csr.offsets) - 1, columns};
}

TEST_P(Api, ForwardReadsAndWritesEveryKindOfView) {
  constexpr Index rows = 19, inputs = 7, outputs = 3;
  const Mlp network = random_mlp({inputs, 20, outputs}, 1);
  const Array<float> x = reference::Random(2).array(rows, inputs, 0.5);
  const std::vector<float> expected = plain_forward(network, x),
                           by_column = transposed(x.values, rows, inputs);
  DeviceMlp resident(context, network);
  const Buffer<float> on_device(backend, x.values), by_column_on_device(backend, by_column);
  const reference::Csr csr(x, 5);

  using View = MatrixView<const float>;
  for (const Points& points :
       {Points(x.view()), Points(View{by_column.data(), rows, inputs, 1, rows}), Points(view_of(csr, inputs)),
        Points(View{raw(on_device.data()), rows, inputs, inputs, 1, Memory::device}),
        Points(View{raw(by_column_on_device.data()), rows, inputs, 1, rows, Memory::device})}) {
    std::vector<float> y(rows * outputs);
    forward(context, resident, points, {y.data(), rows, outputs});
    EXPECT_THAT(y, Pointwise(FloatNear(1e-6F), expected));
  }

  std::vector<float> y(rows * outputs);
  forward(context, resident, x.view(), {y.data(), rows, outputs, 1, rows});
  EXPECT_THAT(y, Pointwise(FloatNear(1e-6F), transposed(expected, rows, outputs)));
  const Buffer<float> y_on_device(backend, rows * outputs);
  forward(context, resident, x.view(), {raw(y_on_device.data()), rows, outputs, 1, rows, Memory::device});
  EXPECT_EQ(y_on_device.download(), y);
}

TEST_P(Api, GradientAndFirstStepOfALinearLayerAreTheTextbookOnes) {
  // The outputs are (1 * 1 + 2 * 10 + 0.5, 3 * 1 + 4 * 10 - 0.5), so the residuals are (1.5, -2.5).
  DeviceMlp network(context, {{{2, 2, {1, 2, 3, 4}, {0.5F, -0.5F}}}}, {.rate = 0.25F, .decay = 0});
  const float x[] = {1, 10}, y[] = {20, 45};
  const MatrixView<const float> inputs{x, 1, 2}, targets{y, 1, 2};
  const Gradient found = gradient(context, network, inputs, targets);
  EXPECT_EQ(found.loss, 4.25);
  EXPECT_THAT(found.parameters.layers[0].weight, ElementsAre(1.5F, 15, -2.5F, -25));
  EXPECT_THAT(found.parameters.layers[0].bias, ElementsAre(1.5F, -2.5F));

  float loss = 0;
  train(context, network, inputs, targets, 64, {&loss, 1, 1});
  EXPECT_EQ(loss, 4.25F);
  EXPECT_THAT(network.download().layers[0].weight,
              Pointwise(testing::DoubleNear(1e-5), {0.75, 1.75, 3.25, 4.25}));
}

TEST_P(Api, KeptProductsGiveTheSameDerivativesAndAreNotWorkedOutAgain) {
  constexpr Index rows = 37, inputs = 130;
  reference::Random random(1);
  const Array<float> x = random.array(rows, inputs), upstream = random.array(rows, 2);
  DeviceMlp network(context, random_mlp({inputs, 9, 2}, 0));
  const Index columns = kept_columns(network);
  EXPECT_EQ(columns, context.device().name == "cpu" ? 9 : 0);
  std::vector<float> outputs(rows * 2), kept(rows * columns);
  const OutputView place(kept.data(), rows, columns, 1, rows);
  forward(context, network, x.view(), {outputs.data(), rows, 2}, MemberRows::shared, place);
  const auto by_inputs = [&](const InputView& given) {
    std::vector<float> found(rows * inputs);
    backward(context, network, x.view(), upstream.view(), {.loss = Loss::upstream},
             {.inputs = {found.data(), rows, inputs}}, given);
    return found;
  };
  EXPECT_EQ(by_inputs(place), by_inputs({}));
  std::ranges::fill(kept, 0);  // every unit is now inactive
  EXPECT_EQ(by_inputs(place) == std::vector<float>(rows * inputs), columns > 0);
  EXPECT_THAT([&] { by_inputs(x.view()); }, is_refused("kept: the shape is 37 x 130"));
}

TEST_P(Api, CopiesFillParametersFromAnotherLayoutAndType) {
  DeviceMlp network(context, random_mlp({3, 2}, 0));
  const std::vector<double> weight = {1, 2, 3, 4, 5, 6};
  const Buffer<double> placed(backend, weight);
  const InputView source(raw(placed.data()), 2, 3, 3, 1, Memory::device);
  copy(context, source, network.parameters(0).weight);
  EXPECT_EQ(network.download().layers[0].weight, weight);
  EXPECT_THAT([&] { copy(context, source, network.parameters(0).bias); }, is_refused("should be 1 x 2"));
}

TEST_P(Api, NoRowsChangeNothing) {
  const Mlp start = random_mlp({3, 4, 1}, 0);
  DeviceMlp network(context, start);
  const MatrixView<const float> inputs{nullptr, 0, 3}, targets{nullptr, 0, 1};
  forward(context, network, inputs, MatrixView<float>{nullptr, 0, 1});
  train(context, network, inputs, targets, 8);
  EXPECT_EQ(gradient(context, network, inputs, targets).loss, 0);
  EXPECT_EQ(network.download().layers[0].weight, start.layers[0].weight);
}

TEST_P(Api, RepeatedStepsOnDeviceMemoryDoNotAllocate) {
  struct Counting : Allocator {
    explicit Counting(kernels::Backend& source) : source(source) {}
    void* allocate(std::size_t bytes) override {
      ++calls;
      void* block = raw(source.allocate(bytes));
      source.synchronize();  // the block is ordered on the source's stream, and will be used on another
      return block;
    }
    void release(void* block, std::size_t bytes) noexcept override {
      source.release(kernels::DevicePtr(static_cast<std::byte*>(block)), bytes);
    }
    kernels::Backend& source;
    int calls = 0;
  } allocator(backend);
  ContextOptions counted = options();
  counted.allocator = &allocator;
  Context own(counted);
  DeviceMlp network(own, random_mlp({4, 16, 4}, 0));
  const Buffer<float> data(own.backend(), reference::Random(3).array(10, 4).values);
  const MatrixView<const float> view{raw(data.data()), 10, 4, 4, 1, Memory::device};
  const Buffer<float> results(own.backend(), 10 * 16);
  const OutputView narrow(raw(results.data()), 10, 4, 4, 1, Memory::device),
      wide(raw(results.data()), 10, 16, 16, 1, Memory::device);
  const auto enqueue_all = [&] {
    train(own, network, view, view, 5);
    forward(own, network, view, narrow);
    backward(own, network, view, view, {.loss = Loss::upstream}, {.inputs = narrow});
    jacobian(own, network, view, wide);
  };
  enqueue_all();
  const int calls = allocator.calls;
  enqueue_all();
  own.synchronize();
  EXPECT_GT(calls, 0);
  EXPECT_EQ(allocator.calls, calls);
}

TEST_P(Api, BadNetworkArgumentsAreNamed) {
  DeviceMlp network(context, random_mlp({2, 3, 1}, 0));
  float values[4] = {};
  const MatrixView<float> x{values, 2, 2}, y{values, 2, 1};
  const std::int32_t falling[] = {1, 0};
  const Index offsets[] = {0, 0, 2};
  Context other({.device = "cpu"});
  EXPECT_THAT([&] { forward(context, network, y, y); }, is_refused("the network takes 2"));
  EXPECT_THAT([&] { forward(context, network, x, x); }, is_refused("outputs: the shape is 2 x 2"));
  EXPECT_THAT([&] { forward(other, network, x, y); }, is_refused("another context"));
  EXPECT_THAT(
      [&] {
        forward(context, network, CsrView<float>{values, falling, offsets, 2, 2}, y);
      },
      is_refused("indices of row 1"));
  EXPECT_THAT([&] { train(context, network, x, y, 0); }, is_refused("batch"));
  EXPECT_THAT([&] { train(context, network, x, y, 2, y); }, is_refused("losses"));
  EXPECT_THAT([&] { random_mlp({2, 0, 1}, 0); }, is_refused("a width of 0"));
  EXPECT_THAT([&] { random_mlp({2, 100'000, 100'000, 1}, 0); }, is_refused("parameters"));
  EXPECT_THAT([&] { DeviceMlp(context, {{{2, 2, {1}, {1, 2}}}}); }, is_refused("do not match"));
  EXPECT_THAT([&] { DeviceMlp(context, random_mlp({1, 1}, 0), {.beta1 = 1}); }, is_refused("beta"));
}

TEST_P(Api, OnlyAutoFallsBack) {
  EXPECT_EQ(Context().device().name, devices().front().name);
  EXPECT_THAT([] { Context({.device = "cuda:99"}); }, is_refused("", ErrorCode::unavailable));
  EXPECT_THAT([] { Context({.device = "cuda:1x"}); }, is_refused("'cuda:1x' is not"));
  EXPECT_THAT([] { Context({.threads = -1}); }, is_refused("threads"));
}

FUSEFIT_TEST_ON_EVERY_TARGET(Api);

}  // namespace
}  // namespace fusefit::test
