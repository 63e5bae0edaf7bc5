// What the C++ examples in docs/ take as given. They are compiled, and never linked.
#pragma once

#include <fusefit/fusefit.hpp>
#include <fusefit/io/data.hpp>

using namespace fusefit;

/// Stands in for <fusefit/mpi.hpp>, since the package's tests need no MPI.
namespace fusefit::distributed {
struct MpiCommunicator {
  operator Communicator&();
  ContextOptions context_options() const;
};
}  // namespace fusefit::distributed

extern Context context;
extern const Model model;
extern DeviceMlp network;
extern const Features features;
extern const RidgeAccumulator other;
extern const Index rows, columns, batch, outputs, n;
extern const std::uint64_t seed;
extern const std::vector<Index> widths;
extern const std::vector<double> rates;
extern const std::vector<std::vector<Index>> bootstrap_rows;
extern const std::vector<Samples> batches;
extern const float *points, *values;
extern const double* state;
extern double *slopes, *f;
extern const MatrixView<const float> x, y, new_x, queries, dy, v, true_slopes, g, zeros, ones;
extern const MatrixView<float> new_y, predictions, dx, j;
