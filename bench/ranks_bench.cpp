// mpiexec -n P bench_ranks: each job on P ranks of one thread, beside the same job on one process of one
// thread. It checks that the two agree, and prints a Markdown table.
#include <chrono>
#include <cstdio>

#include "fusefit/mpi.hpp"
#include "reference/array.hpp"

namespace fusefit::bench {
namespace {

using reference::Array;

class Timings {
 public:
  explicit Timings(distributed::Communicator& world) : world_(world) {
    if (world.rank() == 0) {
      std::printf("| job | one process, ms | %d ranks, ms | ratio |\n| --- | --- | --- | --- |\n",
                  world.size());
    }
  }

  /// Each call returns a number that sums up its result.
  void add(const char* job, double tolerance, const std::function<double()>& alone,
           const std::function<double()>& spread) {
    double expected = 0, found = 0;
    const double one = milliseconds([&] { expected = world_.rank() == 0 ? alone() : 0; });
    const double all = milliseconds([&] { found = spread(); });
    if (world_.rank() != 0) return;
    if (!(std::abs(found - expected) <= tolerance * expected))
      throw Error(ErrorCode::numerical, std::string(job) + ": the results differ");
    std::printf("| %s | %.0f | %.0f | %.2f |\n", job, one, all, one / all);
  }

  Array<float> share(const Array<float>& all) const {
    const Index first = all.rows * world_.rank() / world_.size();
    return all.slice(first, all.rows * (world_.rank() + 1) / world_.size() - first);
  }

 private:
  /// The better of two runs, until the last rank is done.
  double milliseconds(const std::function<void()>& work) {
    double least = HUGE_VAL;
    for (int run = 0; run < 2; ++run) {
      const auto start = std::chrono::steady_clock::now();
      distributed::together(world_, work);
      least = std::min(
          least, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    return least;
  }

  distributed::Communicator& world_;
};

void run(distributed::MpiCommunicator& world) {
  ContextOptions options = world.context_options();
  options.threads = 1;
  Context context(options);
  Timings table(world);
  reference::Random random(1);
  const Array<float> all_x = random.array(40'000, 64), all_queries = random.array(20'000, 64);
  Array<float> all_y = random.array(all_x.rows, 1);
  for (Index i = 0; i < all_x.rows; ++i) all_y(i, 0) = std::sin(all_x(i, 0) + all_x(i, 1)) + all_y(i, 0) / 10;
  const Array<float> own_x = table.share(all_x), own_queries = table.share(all_queries),
                     own_y = table.share(all_y);
  const Samples all{all_x.view(), all_y.view()}, own{own_x.view(), own_y.view()};

  const Features features = random_features(64, {.count = 512});
  table.add(
      "accumulate and solve, 512 features", 1e-6,
      [&] {
        RidgeAccumulator sums(context, features, 1);
        sums.add(all);
        return sums.solve().report.residual;
      },
      [&] { return solve_ridge(context, world, features, own).report.residual; });

  const Checkpoint start{{random_mlp({64, 64, 64, 64, 64, 1}, 1)}};
  for (const auto& [job, batch] :
       {std::pair("5 epochs, 4 x 64 hidden, batch 4096", 4096), {"the same, batch 256", 256}}) {
    const EpochOptions epochs{.epochs = 5, .batch = batch};
    table.add(
        job, 0.05, [&] { return train_epochs(context, start, all.x, all.y, epochs).losses.back(); },
        [&] { return train_epochs(context, world, start, own.x, own.y, epochs).losses.back(); });
  }
  table.add(
      "Lipschitz constant", 0, [&] { return lipschitz_ratio(context, all.x, all.y).value; },
      [&] { return lipschitz_ratio(context, world, own.x, own.y).value; });
  table.add(
      "diameter", 0, [&] { return diameter(context, all.x).value; },
      [&] { return diameter(context, world, own.x).value; });
  table.add(
      "nearest, 20,000 queries", 0, [&] { return nearest(context, all_queries.view(), all.x).distances[0]; },
      [&] { return nearest(context, world, own_queries.view(), own.x).distances[0]; });
  table.add(
      "Hausdorff distance from those", 0, [&] { return hausdorff(context, all_queries.view(), all.x).value; },
      [&] { return hausdorff(context, world, own_queries.view(), own.x).value; });
}

}  // namespace
}  // namespace fusefit::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    fusefit::distributed::MpiCommunicator world;
    together(world, [&] { fusefit::bench::run(world); });
  } catch (const fusefit::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
