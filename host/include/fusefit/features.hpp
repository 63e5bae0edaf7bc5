#pragma once

#include <cstdint>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/network.hpp"
#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

/// The first six are ridge features: functions of z = w . x + b.
enum class FeatureKind {
  relu,
  tanh,
  sigmoid,
  sine,
  fourier,     ///< sin z, with b drawn as a phase; their products tend to a Gaussian kernel
  polynomial,  ///< z^degree; enough of them span the polynomials of that degree
  gaussian,    ///< exp(-gamma |x - c|^2), for a centre c
  linear,      ///< the inputs themselves, for a design matrix that the caller has made
};

/// Fixed functions of a point, which a read-out combines linearly.
struct Features {
  FeatureKind kind = FeatureKind::relu;
  Index inputs = 0;
  Index count = 0;
  std::vector<double> weights;  ///< inputs x count, row-major: column j is feature j's w or c
  std::vector<double> biases;   ///< one a ridge feature
  double gamma = 1;
  int degree = 3;
};

struct FeatureOptions {
  FeatureKind kind = FeatureKind::relu;
  Index count = 1024;
  double scale = 1;  ///< above 1, features vary faster: it multiplies w, and its square gamma
  int degree = 3;
  std::uint64_t seed = 0;
};

/// For inputs of variance 1: w is N(0, 1 / inputs) and b is N(0, 1), or a uniform phase for Fourier features.
/// Centres are N(0, 1), with gamma = 1 / (2 inputs).
Features random_features(Index inputs, const FeatureOptions& options = {});

/// Features that lie where the data does. Each ridge feature makes its turn between two rows, and pairs are
/// drawn in proportion to their slope |y_i - y_j| / |x_i - x_j| (SWIM). Centres are distinct rows while there
/// are any, and gamma is 1 / their median squared distance. Both views are on the host.
Features sampled_features(const Table& x, MatrixView<const double> y, const FeatureOptions& options = {});

/// Ridge features whose w are the rows of `directions`, taken in turn, with b drawn as random_features does.
/// Gaussian features have those rows as their centres, whatever the count.
Features directed_features(MatrixView<const double> directions, const FeatureOptions& options = {});

Features linear_features(Index inputs);

/// values = features(x) weights^T + intercepts.
struct Readout {
  Index outputs = 0;
  std::vector<double> weights;  ///< outputs x features, row-major
  std::vector<double> intercepts;
  /// f32 or f64: the arithmetic that the fit made its features in, which prediction repeats.
  Element element = Element::f64;
};

/// Fills `values`, rows x outputs, with no matrix of features stored. Blocks.
void evaluate(Context& context, const Features& features, const Readout& readout, const Points& x,
              OutputView values);

/// rows(i, j) = (c_0 + c_1 d/dx_1 + ... + c_d d/dx_d + c_d+1 Laplacian) h_j at point i, in f64, where c is
/// row i of `operators`, or its only row. These are the rows of a collocation method. The points are dense,
/// and the features neither ReLU nor linear. Blocks.
void operator_rows(Context& context, const Features& features, InputView x, InputView operators,
                   OutputView rows);

/// The same function as a network with one hidden layer: for ReLU, tanh, sigmoid, sine and Fourier features.
Mlp as_network(const Features& features, const Readout& readout);

}  // namespace fusefit
#pragma GCC visibility pop
