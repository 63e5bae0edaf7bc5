// split_product.cu's product by wgmma, for one output of ReLU or tanh features and at most 64 inputs.
//
// Each of a block's two groups holds 128 lines in registers, as two tiles of 64. A step is 64 streamed lines:
// while the tensor cores make z for one tile, the warps turn the other's into features and add them up. Two
// stages of 256 streamed lines take 134 KB of shared memory. It rounds as that file does.
#include "cuda/split_held.cuh"
#include "cuda/swizzled_tile.cuh"

namespace fusefit::kernels::cuda {
namespace {

constexpr int threads = SplitTuning::threads, most_depth = SplitTuning::few_inputs;
constexpr int step_lines = 64, stage_lines = 256, octets = step_lines / 8;
static_assert(DesignGram::flush_rows % stage_lines == 0);

struct GroupStage {
  using Tile = SwizzledTile<Float16, most_depth>;
  enum Term { units, offsets, coefficients, terms };
  static constexpr int parts = 2, tile_bytes = stage_lines * Tile::row_bytes;
  static constexpr int bytes = parts * tile_bytes + terms * stage_lines * sizeof(float);

  std::byte* start;

  __device__ __forceinline__ explicit GroupStage(int index)
      : start(shared_memory<std::byte>() + index * bytes) {}

  /// The high numbers, and then the low ones.
  __device__ __forceinline__ Tile tile(int part) const { return {start + part * tile_bytes}; }
  __device__ __forceinline__ float* row(int term) const {
    return reinterpret_cast<float*>(start + parts * tile_bytes) + term * stage_lines;
  }

  /// Lines past the last are zeros, with a coefficient of 0.
  __device__ __forceinline__ void fetch(const SplitProduct& product, int first) const {
    const SplitLines& lines = product.streamed;
    const int count = at_most(stage_lines, lines.halves.rows - first), depth = lines.depth();
    constexpr int lanes_across = most_depth / 8, lines_at_once = threads / lanes_across;
    if (const int column = thread_index() % lanes_across * 8; column < depth) {
      const Float16* source = raw(lines.halves.data) + first * lines.halves.stride + column;
      unrolled<stage_lines / lines_at_once>([&](int i) {
        const int line = i * lines_at_once + thread_index() / lanes_across;
        const Float16* own = source + std::min(line, count - 1) * static_cast<int>(lines.halves.stride);
        unrolled<parts>([&](int part) {
          copy_async<16>(&tile(part).at<Float16>(line, column), own + part * depth, line < count ? 16 : 0);
        });
      });
    }
    const int term = thread_index() / (stage_lines / 4), line = thread_index() % (stage_lines / 4) * 4;
    if (term >= terms) return;
    const float* source = term == coefficients ? raw(product.coefficients.data)
                                               : raw(lines.terms.data) + term * lines.terms.stride;
    copy_async<16>(row(term) + line, source + first + (line < count ? line : 0),
                   4 * std::clamp(count - line, 0, 4));
  }
};

class GroupSteps {
 public:
  __device__ __forceinline__ explicit GroupSteps(const SplitLines& lines) : held_(lines) {}

  /// Adds a stage's first `count` lines, and maybe zeros after them. ptxas runs products one by one if any is
  /// in flight from one turn of a loop to the next, so a turn takes two steps and ends with none.
  template <Activation Function, int Terms>
  __device__ __forceinline__ void add(Step& sums, const GroupStage& stage, int count) {
#pragma unroll 1
    for (int line = 0; line < count; line += 2 * step_lines) {
      start<Terms, 0>(stage, line);
      start<Terms, 1>(stage, line);
      finish<Function, 0, 1>(sums, stage, line);
      start<Terms, 0>(stage, line + step_lines);
      finish<Function, 1, 1>(sums, stage, line);
      start<Terms, 1>(stage, line + step_lines);
      finish<Function, 0, 1>(sums, stage, line + step_lines);
      finish<Function, 1, 0>(sums, stage, line + step_lines);
    }
  }

 private:
  template <int Terms, int Tile>
  __device__ __forceinline__ void start(const GroupStage& stage, int line) {
    group_fence(large_[Tile], small_[Tile], held_.high[Tile], held_.low[Tile]);
    unrolled<Terms / Half::depth>([&](int k) {
      const auto multiply = [&](float(&sums)[octets][4], const Half& left, int part, bool adds) {
        const auto rights = stage.tile(part).from(line);
        group_mma<Float16, false>(sums, left.words, rights.descriptor<Depth::across>(k * Half::depth), adds);
      };
      multiply(small_[Tile], held_.low[Tile][k], 0, k > 0);
      multiply(large_[Tile], held_.high[Tile][k], 0, k > 0);
      multiply(small_[Tile], held_.high[Tile][k], 1, true);
    });
    group_commit();
  }

  /// Waits for a tile's products, behind which `Pending` batches were started.
  template <Activation Function, int Tile, int Pending>
  __device__ __forceinline__ void finish(Step& sums, const GroupStage& stage, int line) {
    group_wait<Pending>(large_[Tile], small_[Tile]);
    constexpr FeatureFunction function{FeatureFunction::Kind::activation, Function};
    unrolled<octets>([&](int p) {
      const auto term = [&](int which) { return load_pair(stage.row(which) + line + Step::column(p)); };
      const float2 coefficient = term(GroupStage::coefficients);
      unrolled<2>([&](int half) {
        const auto pair = [&](const float(&own)[4]) { return make_float2(own[2 * half], own[2 * half + 1]); };
        const int r = 2 * Tile + half;
        const float2 z = held_.preactivate(r, pair(large_[Tile][p]), pair(small_[Tile][p]),
                                           term(GroupStage::units), term(GroupStage::offsets));
        float h[2] = {z.x, z.y};
        evaluate(function, h);
        sums.at(r, p % 2, 0) = fmaf(h[0], coefficient.x, sums.at(r, p % 2, 0));
        sums.at(r, p % 2, 1) = fmaf(h[1], coefficient.y, sums.at(r, p % 2, 1));
      });
    });
  }

  HeldLines<false, most_depth> held_;
  float large_[2][octets][4] = {}, small_[2][octets][4] = {};
};

template <Activation Function, int Terms>
__device__ __forceinline__ void add_span(const SplitProduct& product, int begin, int end) {
  constexpr int period = DesignGram::flush_rows;
  GroupStage(0).fetch(product, begin);
  GroupSteps products(product.held);
  Step sums;
#pragma unroll 1
  for (int first = begin, index = 0; first < end; first += stage_lines, index ^= 1) {
    commit_copies();
    wait_copies<0>();
    fence_shared_for_groups();
    __syncthreads();
    const int next = first + stage_lines;
    if (next < end) GroupStage(index ^ 1).fetch(product, next);
    products.add<Function, Terms>(sums, GroupStage(index), std::min(next, end) - first);
    if (next < end && next % period != 0) continue;
    store_period(product, sums, first / period, 1);
    sums = {};
  }
}

/// The grid counts blocks of held lines, and spans of whole periods.
__global__ void __launch_bounds__(threads, 1)
    split_group_product_kernel(const SplitProduct product, int span) {
  if (!on_hopper()) __trap();
  const int begin = static_cast<int>(blockIdx.y) * span,
            end = at_most(begin + span, product.streamed.halves.rows);
  const bool relu = product.function.activation == Activation::relu;
  if (product.streamed.depth() == most_depth) {
    relu ? add_span<Activation::relu, most_depth>(product, begin, end)
         : add_span<Activation::tanh, most_depth>(product, begin, end);
  } else {
    relu ? add_span<Activation::relu, most_depth / 2>(product, begin, end)
         : add_span<Activation::tanh, most_depth / 2>(product, begin, end);
  }
}

}  // namespace

bool takes_groups(const CudaBackend& backend, const SplitProduct& product) {
  const FeatureFunction& function = product.function;
  const bool usual = function.kind == FeatureFunction::Kind::activation &&
                     (function.activation == Activation::relu || function.activation == Activation::tanh);
  return backend.variant() == "wgmma" && usual && !product.held.rough && !product.folds &&
         product.coefficients.rows == 1 && product.streamed.depth() <= most_depth;
}

void start_group_product(CudaBackend& backend, const SplitProduct& product, dim3 grid, int span) {
  backend.note_kernel("design_product/wgmma");
  launch(backend, split_group_product_kernel, grid, threads, 2 * GroupStage::bytes, product, span);
}

}  // namespace fusefit::kernels::cuda
