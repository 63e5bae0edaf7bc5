// Total variation, and the moduli of continuity and smoothness.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "fusefit/function.hpp"
#include "fusefit/pairs.hpp"
#include "require.hpp"
#include "theory/grid.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

/// Products of Chebyshev polynomials of degree below `order`, a column each, at the points of a grid in [-1,
/// 1].
Eigen::MatrixXd polynomial_basis(std::span<const double> nodes, Index dimension, int order, Index points) {
  const std::vector<double> degrees = even_nodes({1, 0, static_cast<double>(order)}, order, order);
  const Index columns =
      grid_size("order", order, dimension, 2.0 * sizeof(double) * static_cast<double>(points));
  Eigen::MatrixXd basis(points, columns);
  double* entry = basis.data();
  for_each_point(degrees, dimension, [&](std::span<const double> degree) {
    for_each_point(nodes, dimension, [&](std::span<const double> x) {
      double product = 1;
      for (Index axis = 0; axis < dimension; ++axis) product *= std::cos(degree[axis] * std::acos(x[axis]));
      *entry++ = product;
    });
  });
  return basis;
}

/// The greater of `floor` and the least uniform error of the basis, by Lawson's reweighted least squares. A
/// round's largest residual lies above that error, and its weighted RMS below.
double uniform_error(const Eigen::MatrixXd& basis, const Eigen::VectorXd& values, double floor) {
  constexpr int most_rounds = 100;
  constexpr double tolerance = 1.01;
  Eigen::VectorXd weights = Eigen::VectorXd::Ones(values.size());
  for (int round = 0; round < most_rounds; ++round) {
    weights /= weights.sum();
    const Eigen::MatrixXd weighted = weights.asDiagonal() * basis;
    const Eigen::MatrixXd gram = weighted.transpose() * basis;
    const Eigen::VectorXd sizes =
        (values - basis * gram.ldlt().solve(weighted.transpose() * values)).cwiseAbs();
    floor = std::max(floor, std::sqrt(weights.dot(sizes.cwiseAbs2())));
    if (!(sizes.maxCoeff() > tolerance * floor)) break;
    weights = weights.cwiseProduct(sizes);
  }
  return floor;
}

}  // namespace

Variation total_variation(const Function& f, const Cube& cube, Index cells) {
  check_cube(cube);
  require(cells >= 1, "cells: ", cells, " is less than 1");
  grid_size("cells", static_cast<double>(cells) + 1, cube.dimension, 3 * sizeof(double));
  const std::vector<double> values = sample(f, even_nodes(cube, cells, cells + 1), cube.dimension);
  // A line that keeps its last value after its differences brings in the upper faces.
  const auto differences = [cells](std::span<const double> line, std::span<double> mapped) {
    mapped.back() = line.back();
    for (Index i = 0; i < cells; ++i) mapped[i] = line[i + 1] - line[i];
  };
  std::vector<double> with_faces = along_each_axis(values, cube.dimension, cells + 1, cells + 1, differences);
  with_faces.pop_back();  // the corner itself
  return {one_norm(along_each_axis(values, cube.dimension, cells + 1, cells, differences)),
          one_norm(with_faces)};
}

double modulus_of_continuity(Context& context, const Function& f, const Cube& cube, double distance,
                             Index cells) {
  const kernels::TraceRange range("fusefit::modulus_of_continuity");
  check_cube(cube);
  require(cells >= 1, "cells: ", cells, " is less than 1");
  const Index count = grid_size("cells", static_cast<double>(cells) + 1, cube.dimension,
                                4.0 * sizeof(double) * static_cast<double>(cube.dimension + 1));
  const std::vector<double> nodes = even_nodes(cube, cells, cells + 1),
                            values = sample(f, nodes, cube.dimension);
  std::vector<double> points;
  for_each_point(nodes, cube.dimension,
                 [&](std::span<const double> x) { points.insert(points.end(), x.begin(), x.end()); });
  // Rounding must not drop the pairs that lie exactly that far apart.
  const double scales[] = {distance * (1 + 1e-9)};
  return modulus_of_continuity(context, MatrixView<const double>{points.data(), count, cube.dimension},
                               {values.data(), count, 1}, scales)[0];
}

double modulus_of_smoothness(const Function& f, const Cube& cube, int order, double diameter) {
  check_cube(cube);
  require(order >= 1 && order <= 8, "order: ", order, " is not within 1 to 8");
  require(diameter > 0, "diameter: ", diameter, " is not positive");
  const Index dimension = cube.dimension;
  const double length = cube.upper - cube.lower;
  const double side = std::min(length, diameter / std::sqrt(static_cast<double>(dimension)));

  // Chebyshev's extreme points, where the error of a smooth function peaks, and those between them.
  std::vector<double> nodes = even_nodes({1, 0, std::numbers::pi}, Index{4} * order, Index{4} * order + 1);
  for (double& node : nodes) node = std::cos(node);
  const Index points = grid_size("order", static_cast<double>(nodes.size()), dimension, sizeof(double));
  const Eigen::MatrixXd basis = polynomial_basis(nodes, dimension, order, points);

  const double shifts = std::ceil(2 * (length - side) / side);
  grid_size("diameter", shifts + 1, dimension, static_cast<double>(points));
  const auto steps = static_cast<Index>(shifts);
  const std::vector<double> centres =
      even_nodes({1, cube.lower + side / 2, cube.upper - side / 2}, std::max<Index>(steps, 1), steps + 1);
  double modulus = 0;
  std::vector<double> x(dimension);
  for_each_point(centres, dimension, [&](std::span<const double> centre) {
    const auto moved = [&](std::span<const double> u) {
      for (Index axis = 0; axis < dimension; ++axis) {
        x[axis] = std::clamp(centre[axis] + u[axis] * side / 2, cube.lower, cube.upper);
      }
      return f(x);
    };
    modulus =
        uniform_error(basis, Eigen::VectorXd::Map(sample(moved, nodes, dimension).data(), points), modulus);
  });
  return modulus;
}

}  // namespace fusefit
