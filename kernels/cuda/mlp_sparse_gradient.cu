// dW = inputs^T deltas for CSR inputs, sent to a sink that may be the optimiser, at a cost that follows the
// non-zeros. A block owns a band of inputs by 64 outputs, whose sums take up to 64 KB of shared memory, and
// the grid's y shares out the rows. Each thread finds the band in a row by bisection. Then warp w goes
// through all that was found and takes the inputs that are w modulo 8, a lane to two outputs. So each weight
// has one owner that meets its terms in a fixed order, with neither atomics nor a transpose, and an input
// that no row uses still gets its step. All arithmetic is Real.
#include "cuda/mlp_sinks.cuh"
#include "cuda/sparse_rows.cuh"
#include "cuda/warp_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int threads = SparseTuning::gradient_threads, warps = threads / warp_size;
constexpr int block_outputs = 2 * warp_size;
static_assert(warps <= 8 && SparseTuning::band_bytes / (block_outputs * sizeof(float)) / warps < 256,
              "a byte counts a warp's terms");
constexpr int in_flight = 4;  ///< rows of deltas, and of the optimiser's state

/// Adds the terms of the lanes in `offered`, lane l's being `value` times the deltas of first_row + l.
template <class Real>
__device__ __forceinline__ void add_terms(unsigned offered, int input, Real value,
                                          const Matrix<const Any>& deltas, Index first_row, int output,
                                          Real* sums) {
  while (offered != 0) {
    int lanes[in_flight];
    Run<Real, 2> rows[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i, offered &= offered - 1) {
      lanes[i] = __ffs(static_cast<int>(offered)) - 1;
      if (lanes[i] >= 0 && output < deltas.columns)
        rows[i] = read_run<Real, 2>(deltas, first_row + lanes[i], output);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (lanes[i] < 0) continue;
      Real* place = sums + __shfl_sync(all_lanes, input, lanes[i]) * block_outputs;
      const Real factor = __shfl_sync(all_lanes, value, lanes[i]);
      const PairOf<Real> sum = load_pair(place);
      store_pair(place, PairOf<Real>{sum.x + factor * rows[i].at[0], sum.y + factor * rows[i].at[1]});
    }
  }
}

template <class Real>
__global__ void __launch_bounds__(threads)
    mlp_sparse_gradient_kernel(const RowsOf<Real> inputs, const Matrix<const Any> deltas, int outputs,
                               int band, Index span, const GradientSink gradient) {
  const auto across = static_cast<unsigned>(ceil_div(outputs, int{block_outputs}));
  const int first_input = static_cast<int>(blockIdx.x / across) * band;
  const int owned = at_most(band, inputs.columns - first_input);
  const int output = static_cast<int>(blockIdx.x % across) * block_outputs + 2 * lane_index();
  const Index* offsets = raw(inputs.offsets);
  const std::int32_t* indices = raw(inputs.indices);
  Index* starts = shared_memory<Index>();
  // For each row, a byte for each warp: how many of the terms in the band are its own.
  auto* shares = reinterpret_cast<std::uint64_t*>(starts + threads);
  Real* sums = reinterpret_cast<Real*>(shares + threads) + 2 * lane_index();

  for (int input = warp_index(); input < owned; input += warps)
    store_pair(sums + input * block_outputs, PairOf<Real>{0, 0});
  const Index end_row = std::min((blockIdx.y + 1) * span, inputs.count);
  for (Index first_row = blockIdx.y * span; first_row < end_row; first_row += threads) {
    const Index row = first_row + thread_index();
    std::uint64_t share = 0;
    if (row < end_row) {
      const Index end = offsets[row + 1], start = first_from(indices, offsets[row], end, first_input);
      for (Index k = start; k < end; ++k) {
        if (indices[k] < first_input || indices[k] - first_input >= owned) break;
        // A row that repeats an index has NaN for its deltas already, and must not overflow a byte.
        if (k > start && indices[k] <= indices[k - 1]) break;
        share += std::uint64_t{1} << 8 * ((indices[k] - first_input) % warps);
      }
      starts[thread_index()] = start;
    }
    shares[thread_index()] = share;
    __syncthreads();
    for (int group = 0; group < at_most(threads, end_row - first_row); group += warp_size) {
      int left = static_cast<int>(shares[group + lane_index()] >> 8 * warp_index() & 0xff);
      for (Index k = left > 0 ? starts[group + lane_index()] : 0;; ++k, --left) {
        const unsigned offered = __ballot_sync(all_lanes, left > 0);
        if (offered == 0) break;
        int input = 0;
        for (; left > 0; ++k) {
          input = indices[k] - first_input;
          if (input % warps == warp_index()) break;
        }
        add_terms(offered, input, left > 0 ? raw(inputs.values)[k] : Real{0}, deltas, first_row + group,
                  output, sums);
      }
    }
    __syncthreads();
  }

  if (output >= deltas.columns) return;
  const Index corner = (blockIdx.y * inputs.columns + first_input) * deltas.columns + output;
  for (int first = warp_index(); first < owned; first += in_flight * warps) {
    Delivery<Real, 2> deliveries[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int input = first + i * warps;
      if (input < owned) deliveries[i].read(gradient, corner + input * deltas.columns);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int input = first + i * warps;
      if (input >= owned) continue;
      const Run<Real, 2> sum = run_at<2>(sums + input * block_outputs);
      deliveries[i].write(gradient, corner + input * deltas.columns, sum, outputs - output);
    }
  }
}

int widest_band(Element real) { return SparseTuning::band_bytes / block_outputs / element_bytes(real); }

int wanted_blocks(const Gpu& gpu) { return gpu.multiprocessors * SparseTuning::residents; }

}  // namespace

int sparse_gradient_parts(const Gpu& gpu, Index rows, int inputs, int outputs) {
  const Index tiles = ceil_div<Index>(inputs, widest_band(Element::f32)) * ceil_div(outputs, block_outputs);
  return static_cast<int>(std::max<Index>(1, std::min(wanted_blocks(gpu) / tiles, rows / threads)));
}

void mlp_sparse_gradient(CudaBackend& backend, const AnyRows& inputs, Matrix<const Any> deltas, int outputs,
                         int parts, const GradientSink& gradient) {
  const Element element = inputs.values.element();
  const Index across = ceil_div(outputs, block_outputs);
  // Every band costs a search of every row, so bands are no narrower than it takes to fill the GPU.
  const Index bands = std::max<Index>(1, wanted_blocks(backend.gpu()) / (across * parts));
  const int band = at_most(widest_band(element), round_up<Index>(ceil_div(inputs.columns, bands), warps));
  with_real(element, [&](auto real) {
    using Real = decltype(real);
    launch(backend, mlp_sparse_gradient_kernel<Real>,
           dim3(ceil_div<Index>(inputs.columns, band) * across, parts), threads,
           2 * threads * sizeof(Index) + band * block_outputs * sizeof(Real), as<Real>(inputs), deltas,
           outputs, band, ceil_div<Index>(inputs.count, parts), gradient);
  });
}

}  // namespace fusefit::kernels::cuda
