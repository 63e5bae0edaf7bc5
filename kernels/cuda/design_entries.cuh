// Entries of a design matrix in a thread's registers.
#pragma once

#include "cuda/design_kernels.hpp"
#include "cuda/sparse_rows.cuh"
#include "cuda/threads.cuh"

namespace fusefit::kernels::cuda {

/// Calls visit(0) to visit(Count - 1), unrolled, so that an array that they index stays in registers.
template <int Count, class Visit>
__device__ __forceinline__ void unrolled(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

/// Replaces each z by its feature. It branches once, so that the evaluations overlap.
template <class Real, int Count>
__device__ __forceinline__ void evaluate(const FeatureFunction& function, Real (&z)[Count]) {
  using Kind = FeatureFunction::Kind;
  const auto apply = [&](const FeatureFunction& known) {
    unrolled<Count>([&](int i) { z[i] = feature_value(known, z[i]); });
  };
  if (function.kind == Kind::power) {
    Real bases[Count];
    unrolled<Count>([&](int i) { bases[i] = z[i]; });
#pragma unroll 1
    for (int power = 1; power < function.degree; ++power) unrolled<Count>([&](int i) { z[i] *= bases[i]; });
  } else if (function.kind == Kind::radial && function.profile.three_scales) {
    apply({Kind::radial, Activation::identity, 1, {function.profile.gamma, true}});
  } else if (function.kind == Kind::radial) {
    apply({Kind::radial, Activation::identity, 1, {function.profile.gamma, false}});
  } else if (function.activation == Activation::relu) {
    apply({Kind::activation, Activation::relu});
  } else if (function.activation == Activation::tanh) {
    apply({Kind::activation, Activation::tanh});
  } else if (function.activation == Activation::sigmoid) {
    apply({Kind::activation, Activation::sigmoid});
  } else if (function.activation == Activation::sine) {
    apply({Kind::activation, Activation::sine});
  }
}

/// One instruction, which is wrong by up to 2^-11 of its result. Older toolkits do not offer it.
__device__ __forceinline__ float rough_tanh(float z) {
#if defined(__CUDA_ARCH__) && CUDART_VERSION >= 13000
  return __tanhf(z);
#else
  return std::tanh(z);
#endif
}

/// As evaluate(), on the terms of rough_features.hpp.
template <int Count>
__device__ __forceinline__ void evaluate_roughly(const FeatureFunction& function, float (&z)[Count]) {
  if (function.kind != FeatureFunction::Kind::activation)
    return evaluate({FeatureFunction::Kind::power, Activation::identity, function.degree}, z);
  if (function.activation != Activation::tanh)
    return evaluate({FeatureFunction::Kind::activation, function.activation}, z);
  unrolled<Count>([&](int i) { z[i] = rough_tanh(z[i]); });
}

/// As evaluate(), for the first `wanted` of many z. The long formulas are compiled for one Group, and the
/// registers rotate past them: a copy for each z would overflow the instruction cache.
template <int Group, class Real, int Count>
__device__ __forceinline__ void evaluate_in_groups(const FeatureFunction& function, Real (&z)[Count],
                                                   int wanted = Count) {
  if (function.kind == FeatureFunction::Kind::activation && function.activation == Activation::relu) {
    return evaluate({FeatureFunction::Kind::activation, Activation::relu}, z);
  }
#pragma unroll 1
  for (int done = 0; done < Count; done += Group) {
    Real group[Group];
    unrolled<Group>([&](int i) { group[i] = z[i]; });
    if (done < wanted) evaluate(function, group);
    unrolled<Count - Group>([&](int i) { z[i] = z[i + Group]; });
    unrolled<Group>([&](int i) { z[Count - Group + i] = group[i]; });
  }
}

/// A point's row past its features: the shifted targets, a 1, and then zeros.
template <class Real>
__device__ __forceinline__ Real target_entry(const Design& design, Index point, Index target) {
  const Matrix<const double>& targets = design.targets;
  if (target >= targets.columns) return target == targets.columns ? 1 : 0;
  const double shift = design.shift ? raw(design.shift)[target] : 0;
  return static_cast<Real>(raw(targets.data)[point * targets.stride + target] - shift);
}

/// A warp's `Rows` x 128 entries, by ordinary multiply-adds in Real. A lane has every 32nd column.
template <class Real, int Rows>
class EntryPatch {
 public:
  static constexpr int lane_columns = 4, columns = lane_columns * warp_size;

  /// The rows of the points from `first_point`, each times its factor. They are zero from `end_point`, and
  /// past the design's last column.
  __device__ __forceinline__ EntryPatch(const DesignPart& part, Index first_point, Index end_point,
                                        Index first_column)
      : first_point_(first_point), points_(at_most(Rows, end_point - first_point)) {
    if (first_point >= end_point) return;
    const Design& design = part.design;
    const Index features = design.features() - first_column;
    if (features > 0) make_features(design, first_column, at_most(columns, features));
    if (features < columns) append_targets(design, -features);
    unrolled<Rows>([&](int r) {
      const auto factor = static_cast<Real>(part.factor(point(r)));
      unrolled<lane_columns>([&](int c) { at(r, c) = r < points_ ? factor * at(r, c) : 0; });
    });
  }

  __device__ __forceinline__ static int column(int c) { return c * warp_size + lane_index(); }
  __device__ __forceinline__ Real& at(int r, int c) { return values_[c * Rows + r]; }

  template <class Visit>
  __device__ __forceinline__ static void for_each(Visit visit) {
    unrolled<Rows>([&](int r) { unrolled<lane_columns>([&](int c) { visit(r, c); }); });
  }

 private:
  __device__ __forceinline__ Index point(int r) const { return first_point_ + std::min(r, points_ - 1); }

  __device__ __forceinline__ void make_features(const Design& design, Index first, int count) {
    const RowsOf<Real> points = as<Real>(design.points);
    const auto feature = [&](int c) { return first + std::min(column(c), count - 1); };
    const auto for_each_nonzero = [&](auto use) {
      unrolled<Rows>([&](int r) {
        const Index begin = raw(points.offsets)[point(r)], end = raw(points.offsets)[point(r) + 1];
#pragma unroll 2
        for (Index k = begin; k < end; ++k) {
          const Term<Real> term = term_at(points, begin, k);
          use(r, term.index, term.value);
        }
      });
    };
    const auto dense = [&](int r, Index input) {
      return raw(points.values)[point(r) * points.stride + input];
    };

    if (!design.map.weights.data) {
      if (!points.sparse()) return for_each([&](int r, int c) { at(r, c) = dense(r, feature(c)); });
      return for_each_nonzero([&](int r, Index input, Real x) {
        unrolled<lane_columns>([&](int c) { at(r, c) += input == feature(c) ? x : 0; });
      });
    }

    const Matrix<const Real> weights = as<Real>(design.map.weights);
    Real squares[Rows] = {};
    Real w[lane_columns];
    const auto load_weights = [&](Index input) {
      unrolled<lane_columns>([&](int c) { w[c] = raw(weights.data)[input * weights.stride + feature(c)]; });
    };
    const auto add_term = [&](int r, Real x) {
      squares[r] += x * x;
      unrolled<lane_columns>([&](int c) { at(r, c) += x * w[c]; });
    };
    if (points.sparse()) {
      for_each_nonzero([&](int r, Index input, Real x) {
        load_weights(input);
        add_term(r, x);
      });
    } else {
#pragma unroll 2
      for (Index input = 0; input < points.columns; ++input) {
        load_weights(input);
        unrolled<Rows>([&](int r) { add_term(r, dense(r, input)); });
      }
    }
    const Real* biases = raw(as<Real>(design.map.biases));
    const bool radial = is_radial(design.map.function);
    for_each([&](int r, int c) { at(r, c) += biases[feature(c)] + (radial ? squares[r] : 0); });
    evaluate_in_groups<Rows>(design.map.function, values_, ceil_div(count, int{warp_size}) * Rows);
  }

  /// The patch's first column is that of `first_target`, which is negative among the features.
  __device__ __forceinline__ void append_targets(const Design& design, Index first_target) {
    unrolled<lane_columns>([&](int c) {
      const Index target = first_target + column(c);
      if (target >= 0)
        unrolled<Rows>([&](int r) { at(r, c) = target_entry<Real>(design, point(r), target); });
    });
  }

  Index first_point_;
  int points_;
  Real values_[lane_columns * Rows] = {};
};

/// Calls use(panel) with the panel's own type, for entries that were computed in Real.
template <class Real, class Use>
__device__ __forceinline__ void with_panel_type(const Matrix<Any>& panel, Use use) {
  if constexpr (sizeof(Real) == 4) {
    if (panel.data.element() == Element::bf16) return use(as<Bfloat16>(panel));
    if (panel.data.element() == Element::f16) return use(as<Float16>(panel));
  }
  use(as<Real>(panel));
}

}  // namespace fusefit::kernels::cuda
