// Writes f32 points and weights as SplitLines. Eight lanes own a line; no shared memory.
//
// f16 has the precision of TF32 and twice its speed, but little range, so two exact scalings come first. Each
// input's weights are divided, and its values multiplied, by the power of two at its largest weight, which
// takes out the inputs' units. Each line is then divided by a unit that brings its largest number to between
// 2^14 and 2^15. The two halves miss a number by at most 2^-22 of itself or 2^-50 of that largest one.
//
// Scaled weights are below 2, so the second bound takes more than 2^-22 from a term of z only where a point
// has a number above 2^26. It is still within the rounding of z's largest term, unless the point has another
// number 2^28 times smaller. Such a point is left to split_repair.cu. Rough lines take only the first
// scaling.
#include "cuda/design_entries.cuh"
#include "cuda/warp_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int team = 8, lane_pairs = SplitTuning::most_inputs / (2 * team);

/// The power of two at or below a size, kept where a unit and a reciprocal made from it are normal numbers.
__device__ __forceinline__ float power_below(float size) {
  return fminf(fmaxf(__uint_as_float(__float_as_uint(size) & 0x7F800000U), 0x1p-112F), 0x1p126F);
}

__device__ __forceinline__ float reciprocal_of_power(float power) {
  return __uint_as_float(0x7F000000U - __float_as_uint(power));
}

__device__ __forceinline__ float larger_size(float a, float b) { return fmaxf(fabsf(a), fabsf(b)); }
__device__ __forceinline__ float smaller_size(float a, float b) { return fminf(fabsf(a), fabsf(b)); }

/// A warp an input. An input with no weight drops out, however large its values are.
__global__ void __launch_bounds__(warp_size)
    split_balances_kernel(const Matrix<const float> weights, const Matrix<float> balances) {
  const float* row = raw(weights.data) + blockIdx.x * weights.stride;
  float largest = 0;
#pragma unroll 8
  for (Index j = lane_index(); j < weights.columns; j += warp_size) largest = larger_size(largest, row[j]);
  largest = warp_reduce(largest, larger_size);
  if (lane_index() > 0) return;
  raw(balances.data)[blockIdx.x] = largest > 0 ? power_below(largest) : 0;
  raw(balances.data)[balances.stride + blockIdx.x] = reciprocal_of_power(power_below(largest));
}

/// Whole warps call this. A team's line has `inputs` numbers, `step` apart; offset(|line|^2) gives its
/// offset. With `may_refuse`, a line of too wide a range gets a unit of NaN.
template <class Offset>
__device__ __forceinline__ void split_line(const float* source, Index step, int inputs, const float* balances,
                                           const SplitLines& lines, Index line, bool may_refuse,
                                           Offset offset) {
  const auto term = [](int i) { return 2 * (i / 2 * team + lane_index() % team) + i % 2; };
  float numbers[2 * lane_pairs] = {}, largest = 0, least = __builtin_huge_valf(), square = 0;
  unrolled<2 * lane_pairs>([&](int i) { numbers[i] = term(i) < inputs ? source[term(i) * step] : 0; });
  unrolled<2 * lane_pairs>([&](int i) {
    square += numbers[i] * numbers[i];
    const float balance = term(i) < inputs ? balances[term(i)] : 0;
    numbers[i] *= balance;
    largest = larger_size(largest, numbers[i]);
    if (balance > 0) least = smaller_size(least, numbers[i]);
  });
  largest = warp_reduce<1, team>(largest, larger_size);
  least = warp_reduce<1, team>(least, smaller_size);
  const bool refused = may_refuse && !lines.rough && largest > 0x1p26F && least < 0x1p-28F * largest;
  const float unit = lines.rough ? 1 : 0x1p-14F * power_below(largest);
  square = warp_sum<1, team>(square);
  if (line >= lines.halves.rows) return;

  auto* words = reinterpret_cast<std::uint32_t*>(raw(lines.halves.data) + line * lines.halves.stride);
  unrolled<lane_pairs>([&](int p) {
    if (term(2 * p) >= lines.depth()) return;
    const float first = numbers[2 * p] * reciprocal_of_power(unit),
                second = numbers[2 * p + 1] * reciprocal_of_power(unit);
    const std::uint32_t high = pack_pair<Float16>(first, second);
    const float2 taken = unpack_pair<Float16>(high);
    words[term(2 * p) / 2] = high;
    if (lines.rough) return;
    words[(lines.depth() + term(2 * p)) / 2] = pack_pair<Float16>((first - taken.x) * SplitLines::low_scale,
                                                                  (second - taken.y) * SplitLines::low_scale);
  });
  if (lane_index() % team > 0) return;
  raw(lines.terms.data)[line] = refused ? __builtin_nanf("") : unit;
  raw(lines.terms.data)[lines.terms.stride + line] = offset(square);
}

__global__ void __launch_bounds__(StreamTuning::threads)
    split_weights_kernel(const Matrix<const float> weights, const float* biases, const float* reciprocals,
                         const SplitLines lines) {
  const Index line = grid_thread() / team, feature = std::min(line, weights.columns - 1);
  split_line(raw(weights.data) + feature, weights.stride, static_cast<int>(weights.rows), reciprocals, lines,
             line, /*may_refuse=*/false, [&](float) { return biases[feature]; });
}

__global__ void __launch_bounds__(StreamTuning::threads)
    split_points_kernel(const DesignPart part, const float* balances, const SplitLines lines,
                        float* factors) {
  const Rows points = as<float>(part.design.points);
  const auto line = static_cast<unsigned>(grid_thread() / team);
  const Index point = SplitLines::point(part, line);
  const bool exists = point < points.count, radial = is_radial(part.design.map.function);
  // A radial z includes |x|^2, so it ignores no input.
  split_line(raw(points.values) + (exists ? point : 0) * points.stride, 1,
             exists ? static_cast<int>(points.columns) : 0, balances, lines, line,
             /*may_refuse=*/!radial, [&](float square) { return radial ? square : 0; });
  if (factors != nullptr && line < lines.halves.rows && lane_index() % team == 0) {
    factors[line] = exists ? static_cast<float>(part.factor(point)) : 0;
  }
}

dim3 grid_of(const SplitLines& lines) {
  return dim3(ceil_div<Index>(lines.halves.rows * team, StreamTuning::threads));
}

}  // namespace

void split_weights(CudaBackend& backend, const FeatureMap& map, Matrix<float> balances,
                   const SplitLines& lines) {
  const Matrix<const float> weights = as<float>(map.weights);
  launch(backend, split_balances_kernel, dim3(weights.rows), warp_size, 0, weights, balances);
  launch(backend, split_weights_kernel, grid_of(lines), StreamTuning::threads, 0, weights,
         raw(as<float>(map.biases)), raw(balances.data) + balances.stride, lines);
}

void split_points(CudaBackend& backend, const DesignPart& part, Matrix<const float> balances,
                  const SplitLines& lines, float* factors) {
  launch(backend, split_points_kernel, grid_of(lines), StreamTuning::threads, 0, part, raw(balances.data),
         lines, factors);
}

}  // namespace fusefit::kernels::cuda
