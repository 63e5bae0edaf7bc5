// The same jobs of about a millisecond through the C++ API and through the C API of the shared library, on
// one CPU thread. It prints the least time of a call as a Markdown table, or with --json in seconds.
#include <fusefit/fusefit.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <fusefit/fusefit.hpp>
#include <random>

namespace {

using namespace fusefit;

template <class T>
struct Matrix {
  Matrix(Index rows, Index columns) : values(rows * columns), view{values.data(), rows, columns} {
    std::mt19937 engine(rows + columns);
    for (T& value : values) value = std::uniform_real_distribution<T>()(engine);
  }
  fusefit_view c_view() const {
    return fusefit_row_major(view.data, static_cast<int32_t>(element_of<T>), view.rows, view.columns);
  }

  std::vector<T> values;
  MatrixView<T> view;
};

void check(fusefit_status status) {
  if (status != FUSEFIT_OK) throw std::runtime_error(fusefit_last_error());
}

struct Bench {
  struct Row {
    const char* job;
    double seconds[2];
  };

  Bench() {
    const fusefit_context_options options{.device = "cpu", .threads = 1};
    check(fusefit_context_create(&options, &handle));
  }
  ~Bench() { fusefit_context_destroy(handle); }

  /// Each returns one of its results. The two take turns, so that both meet the same state of the machine.
  void time(const char* job, const std::function<double()>& cpp, const std::function<double()>& c) {
    if (cpp() != c()) throw std::runtime_error(std::string(job) + ": the two results differ");
    Row row{job, {INFINITY, INFINITY}};
    for (int turn = 0; turn < 600; ++turn) {
      const auto start = std::chrono::steady_clock::now();
      (turn % 2 == 0 ? cpp : c)();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      row.seconds[turn % 2] = std::min(row.seconds[turn % 2], taken.count());
    }
    rows.push_back(row);
  }

  Context context{{.device = "cpu", .threads = 1}};
  fusefit_context* handle = nullptr;
  std::vector<Row> rows;
};

void time_networks(Bench& bench) {
  const std::vector<Index> widths = {32, 64, 64, 8};
  DeviceMlp network(bench.context, random_mlp(widths, 0));
  fusefit_network* handle = nullptr;
  check(fusefit_network_create(bench.handle, 3, widths.data(), nullptr, &handle));
  const Matrix<float> x(6144, 32), y(6144, 8), inputs(2048, 32), targets(2048, 8);
  bench.time(
      "forward", [&] { return forward(bench.context, network, x.view, y.view), y.values[0]; },
      [&] { return check(fusefit_forward(handle, x.c_view(), y.c_view())), y.values[0]; });

  const LayerViews first = network.parameters(0);
  fusefit_view weight, bias;
  check(fusefit_network_parameters(handle, 0, &weight, &bias));
  bench.time(
      "train",
      [&] {
        train(bench.context, network, inputs.view, targets.view, 64);
        return *static_cast<const float*>(first.bias.data);
      },
      [&] {
        check(fusefit_train(handle, inputs.c_view(), targets.c_view(), 64, nullptr, fusefit_no_view()));
        return *static_cast<const float*>(bias.data);
      });
  fusefit_network_destroy(handle);
}

void time_predictions(Bench& bench) {
  const Matrix<double> samples(256, 16), targets(256, 1), x(4096, 16), y(4096, 1), slopes(1, 16);
  for (Index i = 0; i < 256; ++i) targets.view(i, 0) = samples.view(i, 0) + samples.view(i, 1);
  Predictor predictor(bench.context, fit(bench.context, MatrixView<const double>(samples.view), targets.view,
                                         {.model = ModelKind::mlp, .epochs = 1})
                                         .model);
  fusefit_fit_options options;
  fusefit_fit_options_init(&options);
  options.model = FUSEFIT_MODEL_MLP;
  options.epochs = 1;
  fusefit_model* model = nullptr;
  fusefit_predictor* handle = nullptr;
  check(fusefit_fit(bench.handle, samples.c_view(), targets.c_view(), &options, &model, nullptr));
  check(fusefit_predictor_create(bench.handle, model, FUSEFIT_PRECISION_AUTO, &handle));
  bench.time(
      "predict", [&] { return predictor.predict(x.view, y.view), y.values[0]; },
      [&] { return check(fusefit_predictor_predict(handle, x.c_view(), y.c_view())), y.values[0]; });

  const Matrix<double> point(1, 16), value(1, 1);
  bench.time(
      "one point's value and Jacobian",
      [&] { return predictor.jacobian(point.view, slopes.view, value.view), slopes.values[0]; },
      [&] {
        check(fusefit_predictor_jacobian(handle, point.c_view(), slopes.c_view(), value.c_view()));
        return slopes.values[0];
      });
  fusefit_predictor_destroy(handle);
  fusefit_model_destroy(model);
}

void time_nearest(Bench& bench) {
  const Matrix<float> queries(1024, 16), points(2048, 16);
  std::vector<Index> indices(1024);
  std::vector<double> distances(1024);
  bench.time(
      "nearest", [&] { return nearest(bench.context, queries.view, points.view).distances[0]; },
      [&] {
        check(fusefit_nearest(bench.handle, queries.c_view(), points.c_view(), 1, FUSEFIT_SKIP_NONE,
                              indices.data(), distances.data()));
        return distances[0];
      });
}

void time_ridge(Bench& bench) {
  const Matrix<float> x(4096, 16), y(4096, 1);
  const Matrix<double> weights(1, 64);
  const Features features = random_features(16, {.count = 64});
  fusefit_feature_options wanted;
  fusefit_feature_options_init(&wanted);
  wanted.count = 64;
  fusefit_features* handle = nullptr;
  check(fusefit_random_features(16, &wanted, &handle));
  fusefit_ridge_options options;
  fusefit_ridge_options_init(&options);
  options.ridge = 1e-3;
  bench.time(
      "ridge",
      [&] {
        return solve_ridge(bench.context, features, {x.view, y.view}, {1e-3}).readout.weights[0];
      },
      [&] {
        fusefit_readout* readout = nullptr;
        check(fusefit_solve_ridge(bench.handle, handle, x.c_view(), y.c_view(), fusefit_no_view(), &options,
                                  &readout));
        check(fusefit_readout_get(readout, weights.c_view(), fusefit_no_view()));
        fusefit_readout_destroy(readout);
        return weights.values[0];
      });
  fusefit_features_destroy(handle);
}

}  // namespace

int main(int count, char** arguments) try {
  const bool json = count == 2 && std::string_view(arguments[1]) == "--json";
  if (count > 1 && !json) throw std::runtime_error("usage: bench_interfaces [--json]");
  Bench bench;
  for (const auto time : {time_networks, time_nearest, time_ridge, time_predictions}) time(bench);
  if (!json) std::puts("| job | C++, µs | C, µs | C costs more by |\n| --- | --- | --- | --- |");
  for (const Bench::Row& row : bench.rows) {
    const auto [cpp, c] = row.seconds;
    if (json) {
      std::printf("%s\"%s\": {\"cpp\": %.9f, \"c\": %.9f}", &row == bench.rows.data() ? "{" : ", ", row.job,
                  cpp, c);
    } else {
      std::printf("| %s | %.1f | %.1f | %.1f%% |\n", row.job, 1e6 * cpp, 1e6 * c, 100 * (c / cpp - 1));
    }
  }
  if (json) std::puts("}");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
