// target(o, i) = sum over s of coefficients(o, s) h(z(i, s)), where no feature leaves the registers. With
// points held and weights streamed that is H v; the other way round it is H^T r, or a sketch of H.
//
// A warp holds 32 lines in registers from start to end, and a block's 8 warps share two stages of streamed
// lines, in at most 92 KB of shared memory. A step is 16 streamed lines: three f16 products give z, and the
// features then meet one coefficient by multiply-adds, or up to 16 as the operand of a further product.
//
// z lacks only low x low, 2^-22 of each term. The small products have sums of their own, so the tensor core
// cuts the large sum once for every 16 inputs. Sums over s are ordinary f32 additions.
//
// Rough lines take one product and have no units. Up to 64 inputs, an H100 then runs two blocks on each
// multiprocessor.
#include "cuda/split_held.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int threads = SplitTuning::threads, deep = SplitTuning::most_inputs,
              shallow = SplitTuning::few_inputs;

using Reader = FragmentReader<Depth::across, Float16, true>;

/// Streamed lines in shared memory.
template <bool Rough>
struct Stage {
  static constexpr int term_rows = 8, parts = Rough ? 1 : 2;

  FUSEFIT_PORTABLE static int lines(int depth) { return (Rough ? 192 : 128) / (depth <= shallow ? 1 : 2); }
  FUSEFIT_PORTABLE static int bytes(int depth) {
    return 2 * SharedTileOf<Float16>::words(lines(depth), parts * depth) +
           4 * SharedTile::words(term_rows + patch, lines(depth));
  }

  SharedTile terms, coefficients;
  SharedTileOf<Float16> halves;
  Reader highs, lows;

  __device__ __forceinline__ Stage(int index, int depth)
      : terms(shared_memory<float>() + index * bytes(depth) / 4, lines(depth)),
        coefficients(terms.from(term_rows, 0)),
        halves(reinterpret_cast<Float16*>(coefficients.from(patch, 0).data), parts * depth),
        highs(halves),
        lows(halves.from(0, Rough ? 0 : depth)) {}

  __device__ __forceinline__ void fetch(const SplitProduct& product, int first, int outputs) const {
    const int depth = product.streamed.depth(), count = lines(depth);
    copy_words<threads, 4, Float16>(halves, count, parts * depth, from(product.streamed.halves, first, 0));
    copy_words<threads, 4, float>(terms, 2, count, from(product.streamed.terms, 0, first));
    copy_words<threads, 4, float>(coefficients, outputs > 1 ? patch : 1, count,
                                  from(product.coefficients, blockIdx.z * patch, first));
  }
};

/// The features of a warp's lines and the 16 from `first` in a stage.
template <bool Rough, int MostDepth>
__device__ __forceinline__ Step features_of(const FeatureFunction& function,
                                            const HeldLines<Rough, MostDepth>& held,
                                            const Stage<Rough>& stage, int first) {
  constexpr int together = SplitLines::depth_step / Half::depth;
  const auto term = [&](int row, int p) { return load_pair(stage.terms.at(row, first + Step::column(p))); };
  Step large, small;
  if constexpr (Rough) {
    Step::for_each_pair([&](int r, int p) {
      large.at(r, p, 0) = held.offsets[r] + term(1, p).x;
      large.at(r, p, 1) = held.offsets[r] + term(1, p).y;
    });
  }
  Reader highs = stage.highs, lows = stage.lows;
  unrolled<MostDepth / SplitLines::depth_step>([&](int run) {
    if (!held.has(run * together)) return;
    Half high[together], low[together];
    unrolled<together>([&](int k) {
      high[k] = highs.read(first);
      if constexpr (!Rough) low[k] = lows.read(first);
      highs.advance();
      lows.advance();
    });
    unrolled<together>([&](int k) {
      const auto add = [&](Step& sums, const auto& lefts, const Half& right) {
        unrolled<4>(
            [&](int i) { lefts[i / 2][run * together + k].multiply(sums.sums[i / 2][i % 2], right, i % 2); });
      };
      if constexpr (!Rough) add(small, held.low, high[k]);
      add(large, held.high, high[k]);
      if constexpr (!Rough) add(small, held.high, low[k]);
    });
  });

  float z[4 * Step::lane_rows];
  Step::for_each_pair([&](int r, int p) {
    const float2 pair = Rough
                            ? large.pair(r, p)
                            : held.preactivate(r, large.pair(r, p), small.pair(r, p), term(0, p), term(1, p));
    z[8 * p + 2 * r] = pair.x;
    z[8 * p + 2 * r + 1] = pair.y;
  });
  Rough ? evaluate_roughly(function, z) : evaluate(function, z);
  unrolled<4 * Step::lane_rows>([&](int i) { large.at(i % 8 / 2, i / 8, i % 2) = z[i]; });
  return large;
}

/// Each of the 16 streamed lines keeps a sum of its own.
__device__ __forceinline__ void add_for_one_output(Step& sums, Step& h, SharedTile coefficients) {
  unrolled<Step::lane_pairs>([&](int p) {
    const float2 pair = load_pair(coefficients.at(0, Step::column(p)));
    unrolled<Step::lane_rows>([&](int r) {
      sums.at(r, p, 0) = fmaf(h.at(r, p, 0), pair.x, sums.at(r, p, 0));
      sums.at(r, p, 1) = fmaf(h.at(r, p, 1), pair.y, sums.at(r, p, 1));
    });
  });
}

/// Adds to the first or the second 8 outputs. A lane holds terms 2t and 2t + 1 where the instruction expects
/// t and t + 4, on both sides alike.
__device__ __forceinline__ void add_for_outputs(Step& sums, Step& h, SharedTile coefficients, int half) {
  unrolled<Step::lane_pairs>([&](int p) {
    const float2 pair = load_pair(coefficients.from(8 * half, 0).at(lane_row(), Step::column(p)));
    const auto right = Fragment::split(pair.x, 0, pair.y, 0);
    unrolled<2>([&](int i) {
      const float(&own)[4] = h.sums[i][p];
      Fragment::split(own[0], own[2], own[1], own[3]).multiply(sums.sums[i][half], right, 0);
    });
  });
}

/// Adds a stage's lines from `line` to `stop`. The usual cases get loops with no choice inside.
template <bool Rough, int MostDepth>
__device__ __forceinline__ void add_steps(Step& sums, const FeatureFunction& function,
                                          const HeldLines<Rough, MostDepth>& held, const Stage<Rough>& stage,
                                          int line, int stop, int outputs) {
  const auto run = [&](const FeatureFunction& known, int known_outputs) {
#pragma unroll 1
    for (; line < stop; line += patch) {
      Step h = features_of(known, held, stage, line);
      if (known_outputs == 1) {
        add_for_one_output(sums, h, stage.coefficients.from(0, line));
      } else {
        add_for_outputs(sums, h, stage.coefficients.from(0, line), 0);
        if (known_outputs > 8) add_for_outputs(sums, h, stage.coefficients.from(0, line), 1);
      }
    }
  };
  constexpr auto plain = FeatureFunction::Kind::activation;
  const bool usual = outputs == 1 && function.kind == plain;
  if (usual && function.activation == Activation::relu) return run({plain, Activation::relu}, 1);
  if (usual && function.activation == Activation::tanh) return run({plain, Activation::tanh}, 1);
  run(function, outputs);
}

/// The grid counts blocks of held lines, spans of whole periods, and sixteens of outputs.
template <bool Rough, int MostDepth>
__global__ void __launch_bounds__(threads, MostDepth == shallow && PointTuning::compiled_for >= 90 ? 2 : 1)
    split_product_kernel(const SplitProduct product, int span) {
  const int depth = product.streamed.depth(), stage_lines = Stage<Rough>::lines(depth);
  const int outputs = at_most(patch, product.coefficients.rows - blockIdx.z * patch);
  const int begin = static_cast<int>(blockIdx.y) * span,
            end = at_most(begin + span, product.streamed.halves.rows);
  const auto period_lines = static_cast<int>(product.period);
  Stage<Rough>(0, depth).fetch(product, begin, outputs);
  const HeldLines<Rough, MostDepth> held(product.held);

  Step sums;
  int period = begin / period_lines, index = 0;
  for (int first = begin; first < end; first += stage_lines, index ^= 1) {
    await_tiles();
    if (first + stage_lines < end)
      Stage<Rough>(index ^ 1, depth).fetch(product, first + stage_lines, outputs);
    if (first_held_line() >= product.held.halves.rows) continue;
    const Stage<Rough> stage(index, depth);
    const int count = std::min(stage_lines, end - first);
#pragma unroll 1
    for (int line = 0; line < count;) {
      const int period_end = std::min(end, (period + 1) * period_lines) - first,
                stop = std::min(count, period_end);
      add_steps(sums, product.function, held, stage, line, stop, outputs);
      line = stop;
      if (stop < period_end) break;
      store_period(product, sums, period++, outputs);
      sums = {};
    }
  }
}

}  // namespace

void split_product(CudaBackend& backend, const SplitProduct& product) {
  const Index held_blocks = ceil_div<Index>(product.held.halves.rows, block_held_lines);
  const Index output_blocks = ceil_div<Index>(product.coefficients.rows, patch);
  const Index periods = ceil_div(product.streamed.halves.rows, product.period);
  const Index wanted = backend.gpu().multiprocessors * SplitTuning::waves / (held_blocks * output_blocks);
  const Index span = ceil_div(periods, std::max<Index>(wanted, 1));
  const dim3 grid(held_blocks, ceil_div(periods, span), output_blocks);
  const auto span_lines = static_cast<int>(span * product.period);
  if (takes_groups(backend, product)) return start_group_product(backend, product, grid, span_lines);
  const bool rough = product.held.rough;
  const int depth = product.streamed.depth();
  const auto kernel = !rough            ? split_product_kernel<false, deep>
                      : depth > shallow ? split_product_kernel<true, deep>
                                        : split_product_kernel<true, shallow>;
  launch(backend, kernel, grid, threads, 2 * (rough ? Stage<true>::bytes(depth) : Stage<false>::bytes(depth)),
         product, span_lines);
}

}  // namespace fusefit::kernels::cuda
