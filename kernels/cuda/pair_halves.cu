// A block owns a tile, and a warp one of its fragments. Differences, norms and the measured errors are f64.
#include "cuda/pair_halves.hpp"
#include "cuda/shared_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int fragment_points = 16, tile_threads = PairTuning::tile / fragment_points * warp_size;

/// With `by_group` false there is one frame, of all the points.
__global__ void __launch_bounds__(StreamTuning::threads)
    frame_centres_kernel(const TiledRows points, Index frames, bool by_group, double* centres,
                         Frames::Spread* spreads) {
  const Index columns = points.rows.columns;
  for (Index at = grid_thread(); at < frames * columns; at += grid_threads()) {
    const PairGroup group = points.groups[at / columns];
    const Index first = group.first, count = by_group ? group.count : points.rows.count;
    const auto sample = [&](int s) {
      const auto point = static_cast<Index>(points.order[first + s * count / centre_samples]);
      return value_at(points.rows, point * points.rows.stride + at % columns);
    };
    const double centre = centres[at] = count > 0 ? sample_centre(sample) : 0;
    double largest[3] = {};
    for (int s = 0; count > 0 && s < centre_samples; ++s) {
      const double size = fabs(sample(s) - centre);
      largest[2] = fmax(largest[2], fmin(largest[1], size));
      largest[1] = fmax(largest[1], fmin(largest[0], size));
      largest[0] = fmax(largest[0], size);
    }
    raise_to(&spreads[at / columns].usual, largest[2]);
  }
}

/// One of a lane's two points.
class LanePoint {
 public:
  __device__ __forceinline__ LanePoint(const TiledRows& rows, const Frames::View& frames, int half) {
    const PairTile tile = rows.tiles[blockIdx.x];
    slot = warp_index() * fragment_points + 8 * half + lane_index() / 4;
    present = slot < tile.count;
    start_ = present ? static_cast<Index>(rows.order[tile.first + slot]) * rows.rows.stride : 0;
    centre_ = frames.centres + (frames.by_group ? tile.group : 0) * rows.rows.columns;
  }

  /// The lane's term `k` of a step, less the centre; 0 in the padding.
  __device__ __forceinline__ double centred(const AnyRows& rows, int step, int k) const {
    const Index column = Index{step} * step_terms + lane_index() % 4 * 4 + k;
    return present && column < rows.columns ? value_at(rows, start_ + column) - centre_[column] : 0;
  }

  int slot;
  bool present;

 private:
  Index start_;
  const double* centre_;
};

__global__ void __launch_bounds__(tile_threads)
    frame_extents_kernel(const TiledRows rows, const Frames::View frames, int steps) {
  const LanePoint points[2] = {{rows, frames, 0}, {rows, frames, 1}};
  double extent = 0;
  for (int step = 0; step < steps; ++step) {
#pragma unroll
    for (int k = 0; k < 8; ++k) extent = fmax(extent, fabs(points[k / 4].centred(rows.rows, step, k % 4)));
  }
  extent = warp_reduce(extent, [](double a, double b) { return fmax(a, b); });
  if (lane_index() == 0)
    raise_to(&frames.spreads[frames.by_group ? rows.tiles[blockIdx.x].group : 0].largest, extent);
}

__global__ void __launch_bounds__(tile_threads)
    round_to_halves_kernel(const TiledRows rows, const Frames::View frames, double sign, bool as_rows,
                           const Halves::View halves) {
  const LanePoint points[2] = {{rows, frames, 0}, {rows, frames, 1}};
  const double unit = frames.unit(rows.tiles[blockIdx.x].group) * (as_rows ? sign : 1);
  double squares[2] = {}, errors[2] = {};
  for (int step = 0; step < halves.steps; ++step) {
    std::uint32_t words[2][2] = {};
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const double exact = points[k / 4].centred(rows.rows, step, k % 4) * unit;
      const double clamped = fmin(fmax(exact, -0x1p15), 0x1p15), value = sign > 0 ? clamped : exact;
      // The bound on the sums' error does not cover subnormal operands.
      const auto half = converted<Float16>(fabs(clamped) < 0x1p-14 ? 0 : clamped);
      const auto rounded = converted<double>(half);
      squares[k / 4] += rounded * rounded;
      errors[k / 4] += (value - rounded) * (value - rounded);
      words[k / 4][k % 4 / 2] |= std::uint32_t{half.bits} << k % 2 * 16;
    }
    const Index place = (Index{blockIdx.x} * halves.steps + step) * (step_words / 4) + thread_index();
    reinterpret_cast<uint4*>(halves.words)[place] =
        as_rows ? make_uint4(words[0][0], words[1][0], words[0][1], words[1][1])
                : make_uint4(words[0][0], words[0][1], words[1][0], words[1][1]);
  }

  // Tensor cores truncate: an H100 loses up to a third of the first term, and an A100 two thirds.
  const double slack = halves.steps * (step_terms * 0x1p-22) + 0x1p-21;
  float largest = 0;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const double square = warp_sum<1, 4>(squares[half]), measured = sqrt(warp_sum<1, 4>(errors[half]));
    // The margins cover the roundings of centring and of this sum.
    const auto error = static_cast<float>(measured * (1 + 0x1p-20) + 0x1p-50 * sqrt(square) + 0x1p-30);
    largest = fmaxf(largest, error);
    if (lane_index() % 4 != 0) continue;
    const Index slot = Index{blockIdx.x} * PairTuning::tile + points[half].slot;
    halves.terms[slot] = static_cast<float>(points[half].present ? (slack - sign) * square / 2 : -endless);
    halves.errors[slot] = error;
  }
  largest = warp_reduce<4>(largest, [](float a, float b) { return fmaxf(a, b); });
  if (lane_index() == 0) atomicMax(halves.tile_errors + blockIdx.x, __float_as_int(largest));
}

int steps_of(const AnyRows& rows) { return static_cast<int>(ceil_div<Index>(rows.columns, step_terms)); }

}  // namespace

Frames::Frames(PairScan& scan, bool by_group) {
  CudaBackend& backend = scan.backend;
  const TiledRows& points = scan.points.view;
  const Index frames = by_group ? std::ssize(scan.points.groups) : 1;
  centres_ = Buffer<double>(backend, frames * points.rows.columns);
  spreads_ = Buffer<Spread>(backend, frames);
  spreads_.zero();
  view = {raw(centres_.data()), raw(spreads_.data()), by_group};
  launch_strided(backend, frame_centres_kernel, centres_.size(), points, frames, by_group,
                 raw(centres_.data()), view.spreads);
  const auto measure = [&](const TiledRows& rows) {
    launch(backend, frame_extents_kernel, dim3(rows.tile_count), tile_threads, 0, rows, view,
           steps_of(rows.rows));
  };
  measure(points);
  if (&scan.rows() != &scan.points) measure(scan.rows().view);
}

Halves::Halves(PairScan& scan, const TiledRows& rows, const Frames& frames, bool as_rows)
    : words_(scan.backend, Index{rows.tile_count} * steps_of(rows.rows) * step_words),
      terms_(scan.backend, Index{rows.tile_count} * PairTuning::tile),
      errors_(scan.backend, terms_.size()),
      tile_errors_(scan.backend, rows.tile_count) {
  view = {raw(words_.data()), raw(terms_.data()), raw(errors_.data()), raw(tile_errors_.data()),
          steps_of(rows.rows)};
  tile_errors_.zero();
  launch(scan.backend, round_to_halves_kernel, dim3(rows.tile_count), tile_threads, 0, rows, frames.view,
         scan.operation.problem.sign(), as_rows, view);
}

}  // namespace fusefit::kernels::cuda
