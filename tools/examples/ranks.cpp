// mpiexec -n 4 example_ranks: each rank samples its own part of a function's domain. Together they fit random
// features and a network to all of it, and find its steepest slope.
#include <cmath>
#include <cstdio>
#include <fusefit/mpi.hpp>
#include <vector>

namespace {

using namespace fusefit;

bool study(distributed::MpiCommunicator& world) {
  constexpr Index rows = 500;
  std::vector<float> points, values;
  for (Index i = 0; i < rows; ++i) {
    const double u = 2 * (world.rank() + static_cast<double>(i) / rows) / world.size() - 1;
    points.push_back(static_cast<float>(u));
    values.push_back(static_cast<float>(std::sin(3 * u)));
  }
  const MatrixView<const float> x{points.data(), rows, 1}, y{values.data(), rows, 1};

  Context context(world.context_options());
  const Features features = random_features(1, {.kind = FeatureKind::tanh, .count = 40});
  const RidgeSolution solution = distributed::solve_ridge(context, world, features, {x, y});
  const Checkpoint start{{random_mlp({1, 32, 32, 1}, 0), {.rate = 0.01}}};
  const Checkpoint trained =
      distributed::train_epochs(context, world, start, x, y, {.epochs = 20, .batch = 100});
  const ExtremePair steepest = distributed::lipschitz_ratio(context, world, x, y);

  if (world.rank() == 0) {
    std::printf("residual %.2g, network's loss %.2g, steepest slope %.3f\n", solution.report.residual,
                trained.losses.back(), steepest.value);
  }
  return solution.report.residual < 1e-4 && trained.losses.back() < 0.01 &&
         std::abs(steepest.value - 3) < 0.01;
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  bool good = false;
  try {
    distributed::MpiCommunicator world;
    // Whichever rank throws, and wherever, all of them reach the handler.
    distributed::together(world, [&] { good = study(world); });
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    good = false;
  }
  MPI_Finalize();
  return good ? 0 : 1;
}
