// A block owns a tile of either side, and a warp one of its fragments. Differences, norms and the measured
// errors are f64.
#include "cuda/pair_halves.hpp"
#include "cuda/swizzled_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int fragment_points = 16, tile_warps = PairTuning::tile / fragment_points,
              tile_threads = tile_warps * warp_size;

/// The points, then the rows.
struct Sides {
  TiledRows both[2];
  Matrix<const double> values;

  __device__ __forceinline__ static bool on_rows() { return blockIdx.y == 1; }
  __device__ __forceinline__ const TiledRows& own() const { return both[blockIdx.y]; }
};

/// A block a frame. With `by_group` false there is one, of all the points.
__global__ void __launch_bounds__(StreamTuning::threads)
    frame_centres_kernel(const TiledRows points, bool by_group, double* centres, Frames::Spread* spreads) {
  const Index columns = points.rows.columns;
  const PairGroup group = points.group(blockIdx.x);
  const Index first = group.first, count = by_group ? group.count : points.rows.count;
  if (thread_index() == 0) spreads[blockIdx.x] = {};
  __syncthreads();
  for (Index column = thread_index(); column < columns; column += blockDim.x) {
    const auto sample = [&](int s) {
      return value_at(points.rows,
                      points.index(first + s * count / centre_samples) * points.rows.stride + column);
    };
    const double centre = count > 0 ? sample_centre(sample) : 0;
    double largest[3] = {};
    for (int s = 0; count > 0 && s < centre_samples; ++s) {
      const double size = fabs(sample(s) - centre);
      largest[2] = fmax(largest[2], fmin(largest[1], size));
      largest[1] = fmax(largest[1], fmin(largest[0], size));
      largest[0] = fmax(largest[0], size);
    }
    centres[blockIdx.x * columns + column] = centre;
    raise_to(&spreads[blockIdx.x].usual, largest[2]);
  }
}

/// One of a lane's two points.
class LanePoint {
 public:
  __device__ __forceinline__ LanePoint(const TiledRows& rows, const Frames::View& frames, int half) {
    const PairTile tile = rows.tile(blockIdx.x);
    slot = warp_index() * fragment_points + 8 * half + lane_row();
    present = slot < tile.count;
    index = present ? rows.index(tile.first + slot) : 0;
    centre_ = frames.centres + (frames.by_group ? tile.group : 0) * rows.rows.columns;
  }

  /// The lane's term `k` of a step, less the centre; 0 in the padding. A point's four lie side by side, and a
  /// row's where a left operand has them.
  __device__ __forceinline__ double centred(const AnyRows& rows, int step, int k) const {
    const Index column = Index{step} * step_terms +
                         (Sides::on_rows() ? lane_column() + k / 2 * 8 + k % 2 : 2 * lane_column() + k);
    return present && column < rows.columns ? value_at(rows, index * rows.stride + column) - centre_[column]
                                            : 0;
  }

  int slot;
  bool present;
  Index index;

 private:
  const double* centre_;
};

/// It is the first to read every number, and abandons a trial at one that is not finite.
__global__ void __launch_bounds__(tile_threads)
    frame_extents_kernel(const __grid_constant__ Sides sides, const Frames::View frames, int steps,
                         PairCounters* counters) {
  const TiledRows& rows = sides.own();
  if (Index{blockIdx.x} >= rows.tile_count) return;
  const LanePoint points[2] = {{rows, frames, 0}, {rows, frames, 1}};
  double extent = 0;
  bool finite = true;
  for (int step = 0; step < steps; ++step) {
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const double size = fabs(points[k / 4].centred(rows.rows, step, k % 4));
      extent = fmax(extent, size);
      finite &= size < endless;
    }
  }
  const Matrix<const double>& values = sides.values;
  for (Index k = lane_index() % 4; !Sides::on_rows() && k < values.columns; k += 4) {
    for (const LanePoint& point : points)
      finite &= fabs(raw(values.data)[point.index * values.stride + k]) < endless;
  }
  if (!finite) atomicMax(&counters->abandoned, 1);
  extent = warp_reduce(extent, [](double a, double b) { return fmax(a, b); });
  if (lane_index() == 0)
    raise_to(&frames.spreads[frames.by_group ? rows.tile(blockIdx.x).group : 0].largest, extent);
}

/// `words` has the lane's four terms of each of its points.
__device__ __forceinline__ void store_step(std::byte* step, const LanePoint (&points)[2],
                                           const std::uint32_t (&words)[2][2]) {
  if (Sides::on_rows()) {
    reinterpret_cast<uint4*>(step)[thread_index()] =
        make_uint4(words[0][0], words[1][0], words[0][1], words[1][1]);
    return;
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    SwizzledTile<Float16, step_terms>{step}.at<std::uint64_t>(points[half].slot, 2 * lane_column()) =
        std::uint64_t{words[half][1]} << 32 | words[half][0];
  }
}

/// It takes a word of shared memory for each warp.
__global__ void __launch_bounds__(tile_threads)
    round_to_halves_kernel(const __grid_constant__ Sides sides, const Frames::View frames, double sign,
                           const Halves::View halves) {
  const TiledRows& rows = sides.own();
  const int own_tile = static_cast<int>(blockIdx.x),
            tile = own_tile + (Sides::on_rows() ? halves.first_row_tile : 0);
  if (own_tile >= rows.tile_count) return;
  const LanePoint points[2] = {{rows, frames, 0}, {rows, frames, 1}};
  const double unit = frames.unit(rows.tile(own_tile).group) * (Sides::on_rows() ? sign : 1);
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
    store_step(halves.step(tile, step), points, words);
  }

  // Tensor cores truncate: an H100 loses up to a third of the first term, by mma.sync or by wgmma, and an
  // A100 two thirds.
  const double slack = halves.steps * (step_terms * 0x1p-22) + 0x1p-21;
  TileNotes& notes = halves.notes(tile);
  float largest = 0;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const double square = warp_sum<1, 4>(squares[half]), measured = sqrt(warp_sum<1, 4>(errors[half]));
    // The margins cover the roundings of centring and of this sum.
    const auto error = static_cast<float>(measured * (1 + 0x1p-20) + 0x1p-50 * sqrt(square) + 0x1p-30);
    largest = fmaxf(largest, error);
    if (lane_index() % 4 != 0) continue;
    notes.head.terms[points[half].slot] =
        static_cast<float>(points[half].present ? (slack - sign) * square / 2 : -endless);
    notes.errors[points[half].slot] = error;
  }
  if (Sides::on_rows()) return;

  largest = warp_reduce<4>(largest, [](float a, float b) { return fmaxf(a, b); });
  if (lane_index() == 0) shared_memory<float>()[warp_index()] = largest;
  __syncthreads();
  if (thread_index() > 0) return;
  for (int warp = 1; warp < tile_warps; ++warp) largest = fmaxf(largest, shared_memory<float>()[warp]);
  notes.head.summary = summary_of(rows, sides.values, tile, largest);
}

int steps_of(const PairScan& scan) {
  return static_cast<int>(ceil_div<Index>(scan.operation.problem.points.columns, step_terms));
}

/// Starts a block for each tile of the first `count` sides.
template <class Kernel, class... Argument>
void for_each_tile(PairScan& scan, int count, Kernel kernel, const Argument&... arguments) {
  const Sides sides{{scan.points.view, scan.rows().view}, scan.operation.problem.values};
  launch(scan.backend, kernel, dim3(std::max(sides.both[0].tile_count, sides.both[1].tile_count), count),
         tile_threads, tile_warps * sizeof(float), sides, arguments...);
}

}  // namespace

Frames::Frames(PairScan& scan, bool by_group) {
  const TiledRows& points = scan.points.view;
  const int frames = by_group ? static_cast<int>(scan.points.groups.size()) : 1;
  centres_ = Buffer<double>(scan.backend, frames * points.rows.columns);
  spreads_ = Buffer<Spread>(scan.backend, frames);
  view = {raw(centres_.data()), raw(spreads_.data()), by_group};
  launch(scan.backend, frame_centres_kernel, dim3(frames),
         at_most(StreamTuning::threads, round_up<Index>(points.rows.columns, warp_size)), 0, points, by_group,
         raw(centres_.data()), view.spreads);
  for_each_tile(scan, &scan.rows() == &scan.points ? 1 : 2, frame_extents_kernel, view, steps_of(scan),
                scan.counters());
}

Halves::Halves(PairScan& scan, const Frames& frames) {
  const Index tiles = Index{scan.points.view.tile_count} + scan.rows().view.tile_count;
  const Index tile_bytes = Index{sizeof(TileNotes)} + Index{steps_of(scan)} * step_bytes;
  bytes_ = Buffer<std::byte>(scan.backend, tiles * tile_bytes);
  view = {raw(bytes_.data()), tile_bytes, steps_of(scan), scan.points.view.tile_count};
  for_each_tile(scan, 2, round_to_halves_kernel, frames.view, scan.operation.problem.sign(), view);
}

}  // namespace fusefit::kernels::cuda
