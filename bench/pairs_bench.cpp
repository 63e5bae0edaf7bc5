// Pair reductions through the public API, on points that are already on the device. A full reference scan
// would take hours, so the checks scan from a sample of rows, and from the rows that the answer names.
#include "reference/pairs.hpp"
#include "support/harness.hpp"

namespace fusefit::bench {
namespace {

using reference::all_squares;
using reference::Estimate;

struct Shape {
  Index queries, points, dimension;  ///< of each set; no queries for a reduction of one set
  int neighbours = 1;
  double density = 1;  ///< under 1, the points are CSR
  double spread = 0;   ///< above 0, the points lie this close to one of 16 hubs
  Index sets = 1;

  std::string name() const {
    std::string text = density < 1 ? "csr" : spread > 0 ? "clustered" : "";
    if (sets > 1) text += std::to_string(sets) + "of";
    if (queries > 0) text += std::to_string(queries) + "x";
    text += std::to_string(points) + "x" + std::to_string(dimension);
    return neighbours > 1 ? text + "/k" + std::to_string(neighbours) : text;
  }
};

Array<float> random_points(Index rows, const Shape& shape, std::uint64_t seed) {
  Array<float> points = reference::Random(seed).array(rows * shape.sets, shape.dimension, shape.density);
  if (shape.spread == 0) return points;
  const Array<float> hubs = reference::Random(0).array(16, shape.dimension);
  for (std::size_t k = 0; k < points.values.size(); ++k) {
    points.values[k] =
        static_cast<float>(hubs.values[k % hubs.values.size()] + shape.spread * points.values[k]);
  }
  return points;
}

std::vector<Index> even_offsets(Index rows, Index sets) {
  std::vector<Index> offsets;
  for (Index set = 0; set <= sets; ++set) offsets.push_back(set * rows);
  return offsets;
}

/// To f64 rounding.
void require_equal(double actual, double expected) {
  const Estimate estimate{expected, 1e-13 * (std::abs(expected) + 1e-3)};
  require_agreement(mismatches(Array<double>{1, 1, {actual}}, {1, 1, {estimate}}));
}

/// The checks look at the first set of a batch.
class PairWorkload : public Workload {
 public:
  PairWorkload(Machine& on, const Shape& sizes) : context(on.context()), machine(on), shape(sizes) {}

  void run() final {
    const Index before = pairs_rechecked(context);
    reduce();
    rechecked_ = pairs_rechecked(context) - before;
  }

  Cost cost() const override {
    constexpr Index block = 8192;
    Cost cost{2 * pairs() * shape.dimension * shape.density * shape.density,
              points_in_.bytes() + queries_in_.bytes(),
              static_cast<double>(shape.sets * (shape.queries > 0 ? shape.queries : shape.points))};
    if (shape.density == 1) {
      cost.products = {
          {block, block, shape.dimension, Product::Transposed::right, pairs() / (block * block)}};
    }
    return cost;
  }

  std::map<std::string, double> counters() const override {
    return {{"rechecked_ppm", 1e6 * static_cast<double>(rechecked_) / pairs()}};
  }

 protected:
  virtual void reduce() = 0;

  PointSets next_queries() { return {queries_in_.next(), query_sets_}; }
  PointSets next_points() { return {points_in_.next(), point_sets_}; }
  InputView next_values() { return values_in_.next_matrix(); }

  Array<double> squares_from_query(Index row) const { return all_squares(queries.slice(row, 1), first_set_); }
  Array<double> runs_from(Index row) const { return all_squares(points.slice(row, 1), first_set_); }
  Array<double> rises_from(Index row) const {
    return all_squares(values.slice(row, 1), values.slice(0, shape.points));
  }
  double steepest_from(Index row) const {
    return reference::point_slopes(reference::squared_slopes(runs_from(row), rises_from(row), {})).slopes[0];
  }

  Context& context;
  Machine& machine;
  Shape shape;
  Array<float> points = random_points(shape.points, shape, 1),
               queries = random_points(shape.queries, shape, 2);
  Array<float> values = noisy_wave();
  std::vector<Index> sample = sample_rows(shape.queries > 0 ? shape.queries : shape.points, 8);

 private:
  double pairs() const {
    return static_cast<double>(shape.sets * shape.points) * (shape.queries > 0
                                                                 ? static_cast<double>(shape.queries)
                                                                 : static_cast<double>(shape.points - 1) / 2);
  }

  Array<float> noisy_wave() const {
    Array<float> wave = reference::Random(3).array(points.rows, 1);
    for (Index i = 0; i < points.rows; ++i)
      wave(i, 0) = wave(i, 0) / 10 + std::sin(2 * points(i, 0) + points(i, 1));
    return wave;
  }

  Array<float> first_set_ = points.slice(0, shape.points);
  InputPoints points_in_{machine, points, shape.density < 1},
      queries_in_{machine, queries, shape.density < 1};
  InputPoints values_in_{machine, values};
  std::vector<Index> query_sets_ = even_offsets(shape.queries, shape.sets);
  std::vector<Index> point_sets_ = even_offsets(shape.points, shape.sets);
  Index rechecked_ = 0;
};

struct Nearest final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = nearest(context, next_queries(), next_points(), {shape.neighbours}); }
  void check() override {
    run();
    for (const Index i : sample) {
      const Neighbours expected = reference::nearest(squares_from_query(i), {shape.neighbours});
      for (Index k = 0; k < shape.neighbours; ++k) {
        require_equal(found.distances[i * shape.neighbours + k], expected.distances[k]);
        require_equal(found.indices[i * shape.neighbours + k], expected.indices[k]);
      }
    }
  }
  Neighbours found;
};

struct Hausdorff final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = hausdorff(context, next_queries(), next_points())[0]; }
  void check() override {
    run();
    double widest =
        reference::nearest(all_squares(points.slice(found.second, 1), queries.slice(0, shape.queries)))
            .distances[0];
    sample.push_back(found.first);
    for (const Index i : sample)
      widest = std::max(widest, reference::nearest(squares_from_query(i)).distances[0]);
    require_equal(found.value, widest);
  }
  ExtremePair found;
};

struct Diameter final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = diameter(context, next_points())[0]; }
  void check() override {
    run();
    sample.push_back(found.first);
    double widest = 0;
    for (const Index i : sample) widest = std::max(widest, std::ranges::max(runs_from(i).values));
    require_equal(found.value, std::sqrt(widest));
  }
  ExtremePair found;
};

struct Lipschitz final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = lipschitz_ratio(context, next_points(), next_values())[0]; }
  void check() override {
    run();
    double steepest = steepest_from(found.first);
    for (const Index i : sample) steepest = std::max(steepest, steepest_from(i));
    require_equal(found.value, steepest);
  }
  ExtremePair found;
};

struct Slopes final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = point_slopes(context, next_points(), next_values()); }
  void check() override {
    run();
    for (const Index i : sample) require_equal(found.slopes[i], steepest_from(i));
  }
  PointSlopes found;
};

/// At 32 scales up to twice a typical distance, and one that takes in every pair.
struct Modulus final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = modulus_of_continuity(context, next_points(), next_values(), scales); }
  void check() override {
    for (int k = 1; k <= 32; ++k) scales.push_back(k * std::sqrt(runs_from(0)(0, 1)) / 16.1);
    run();
    require_equal(found[0], double{std::ranges::max(values.values)} - std::ranges::min(values.values));
    for (const Index i : sample) {
      const std::vector<double> least = reference::modulus(runs_from(i), rises_from(i), scales);
      for (std::size_t k = 0; k < scales.size(); ++k) require_equal(found[k], std::max(found[k], least[k]));
    }
  }
  std::vector<double> scales = {HUGE_VAL}, found;
};

struct Cones final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override { found = envelopes(context, next_queries(), next_points(), next_values(), 2); }
  void check() override {
    run();
    for (const Index i : sample) {
      const Envelopes expected = reference::envelopes(squares_from_query(i), values, 2, {});
      require_equal(found.lower[i], expected.lower[0]);
      require_equal(found.upper[i], expected.upper[0]);
    }
  }
  Envelopes found;
};

struct WholeMatrix final : PairWorkload {
  using PairWorkload::PairWorkload;
  void reduce() override {
    const MatrixView<double> view{raw(out.data()), shape.queries, shape.points, shape.points, 1,
                                  Memory::device};
    distance_matrix(context, next_queries(), next_points(), view);
  }
  void check() override {
    run();
    const std::vector<double> found = out.download();
    for (const Index i : sample) {
      const Array<double> squares = squares_from_query(i);
      for (Index j = 0; j < shape.points; ++j)
        require_equal(found[i * shape.points + j], std::sqrt(squares(0, j)));
    }
  }
  kernels::Buffer<double> out{context.backend(), shape.queries* shape.points};
};

template <class Kind>
void add(Suite& suite, const std::string& name, const std::vector<Shape>& shapes) {
  for (const Shape& shape : shapes) suite.add<Kind>(name + "/" + shape.name(), shape);
}

}  // namespace

void add_workloads(Suite& suite) {
  add<Nearest>(suite, "nearest",
               {{20'000, 100'000, 128},
                {7001, 30'011, 45, 5},
                {.queries = 10'000, .points = 20'000, .dimension = 64, .spread = 1e-3},
                {100'000, 100'000, 3},
                {824, 824, 8, 10},  // NN-Tt's neighbours
                {3000, 3000, 20'000, 1, 0.005}});
  add<Lipschitz>(suite, "lipschitz",
                 {{0, 50'000, 128},
                  {0, 50'000, 8},
                  {.points = 20'000, .dimension = 64, .spread = 1e-3},
                  {.points = 300, .dimension = 20, .sets = 500}});
  add<Hausdorff>(suite, "hausdorff", {{30'000, 40'000, 3}, {20'000, 30'000, 64}});
  add<Diameter>(suite, "diameter", {{0, 30'011, 45}});
  add<Slopes>(suite, "point_slopes", {{0, 20'000, 45}});
  add<Modulus>(suite, "modulus", {{0, 30'011, 45}});
  add<Cones>(suite, "envelopes", {{7001, 30'011, 45}});
  add<WholeMatrix>(suite, "matrix", {{2000, 3000, 64}});
  if (!suite.on_gpu()) return;
  add<Nearest>(suite, "nearest",
               {{3000, 3000, 32},
                {1'000'000, 1'000'000, 128},
                {300'007, 500'009, 3},
                {200'003, 300'007, 70, 10},
                {100'003, 100'003, 1000}});
  add<Lipschitz>(suite, "lipschitz", {{0, 3000, 32}, {0, 1'000'000, 128}, {0, 300'007, 200}});
}

}  // namespace fusefit::bench
