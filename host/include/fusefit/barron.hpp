#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/function.hpp"
#include "fusefit/network.hpp"

// Barron's theory: the functions that one hidden layer approximates at a rate that is free of the dimension.
#pragma GCC visibility push(default)
namespace fusefit {

/// The sum, over all paths from an input or a bias to an output, of the product of the weights' sizes. For
/// one hidden layer it is sum |w| (|a|_1 + |b|) plus the size of the output's bias, and bounds the Barron
/// norm.
double path_norm(const Mlp& network);

struct PathNormOptions {
  double penalty = 1e-4;  ///< the weight of the path norm, beside the mean squared error
  Index steps = 2000;     ///< of Adam, on all rows, with a cosine schedule
  double rate = 1e-2;
};

/// Trains `start` on the mean squared error plus a multiple of its path norm. Blocks.
Mlp train_with_path_norm(Context& context, const Mlp& start, const Points& inputs, const InputView& targets,
                         const PathNormOptions& options = {});

/// Moments of |F|, where f(x) is the integral of F(w) exp(i w . x).
struct FourierConstants {
  double first = 0;   ///< C_f, the integral of |w|_2 |F(w)|
  double second = 0;  ///< gamma(f), the integral of |w|_1^2 |F(w)|
};

/// Those of exp(-|x|^2 / (2 width^2)), in closed form.
FourierConstants gaussian_fourier_constants(Index dimension, double width = 1);

/// Those of any function, by an FFT of `points` samples an axis of the cube. f must have died away at the
/// cube's faces, and be smooth on the grid; a wider cube samples the frequencies more finely.
FourierConstants fourier_constants(const Function& f, const Cube& cube, Index points);

/// weight * activation(direction . x + bias)
struct Unit {
  double weight = 0;
  std::vector<double> direction;
  double bias = 0;
};

/// A function, as `constant` plus the mean of a random unit.
struct Representation {
  std::function<Unit(std::uint64_t seed)> draw;
  /// A network of M sampled units has a mean squared error of at most norm^2 / M on average, under any
  /// probability measure on the representation's domain. For ReLU it is at least the Barron norm of
  /// f - constant.
  double norm = 0;
  double constant = 0;
  Activation activation = Activation::relu;
};

/// exp(-|x|^2 / (2 width^2)) on [-1, 1]^dimension, by ReLU units.
Representation gaussian_representation(Index dimension, double width = 1);
/// The same on the ball of this radius, by steep sigmoids. Its norm is 2 radius C_f.
Representation gaussian_sigmoid_representation(Index dimension, double radius, double width = 1);
/// |x|^2 / dimension on [0, 1]^dimension. Its norm is the same in every dimension.
Representation mean_square_representation(Index dimension);
/// A network of one hidden ReLU layer and one output, on [-1, 1]^inputs; sampling it makes it narrower.
Representation network_representation(const Mlp& network);

/// The mean of `width` independent units. By Markov's inequality, at least two seeds in three give an error
/// under barron_error_bound.
Mlp sample_network(const Representation& representation, Index width, std::uint64_t seed);

/// 3 norm^2 / width: the mean squared error that ReLU units reach on the cube.
double barron_error_bound(double norm, Index width);
/// (2 radius C_f)^2 / width: the same for sigmoids on a ball.
double sigmoid_error_bound(double radius, double first_constant, Index width);

// In the rest, `constant` is radius C_f, and the factors that Barron's O() hides are taken as 1.

/// constant^2 / width + width dimension ln(rows) / rows: approximation plus estimation error.
double risk_bound(double constant, Index dimension, Index width, Index rows);
/// constant sqrt(rows / (dimension ln(rows))), rounded: the width that makes risk_bound least.
Index barron_width(double constant, Index dimension, Index rows);
/// The rows at which the least risk_bound falls to `risk`.
double barron_sample_size(double constant, Index dimension, double risk);
/// The rows at which the classical rate, rows^(-2 s / (2 s + dimension)) for s derivatives, falls to `risk`.
double classical_sample_size(double derivatives, Index dimension, double risk);

}  // namespace fusefit
#pragma GCC visibility pop
