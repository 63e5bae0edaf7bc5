// Dense points as the tensor cores' filter reads them: centred, scaled by a power of two and rounded to f16.
//
// Coordinates beyond 2^15, which only outliers have, are clamped. That brings no two points farther apart, so
// it is no error where near pairs are sought. Where far ones are, it counts toward the outlier's own error.
//
// Tiles follow each other, and within one, steps of 16 terms. A step holds eight fragments of 16 points, and
// a fragment each lane's four operand registers, so that operands need neither a swizzle nor ldmatrix. A lane
// takes terms 4t to 4t + 3 of points g and g + 8 (g = lane / 4, t = lane % 4); both sides order terms alike.
#pragma once

#include "cuda/pair_scan.hpp"

namespace fusefit::kernels::cuda {

inline constexpr int step_terms = 16;
inline constexpr int step_words = PairTuning::tile * step_terms / 2;  ///< of 32 bits

/// The centres and scales that rows and points are rounded in: one for each group, or one for all.
class Frames {
 public:
  Frames(PairScan& scan, bool by_group);

  /// Of the differences of coordinates from the centre.
  struct Spread {
    double largest;
    double usual;  ///< the largest in a sample, if each column's two largest are left out
  };

  struct View {
    const double* centres;
    Spread* spreads;
    bool by_group;

    /// Brings the largest difference under 2^15, unless the usual ones would then leave f16's range.
    FUSEFIT_PORTABLE double unit(int group) const {
      const auto [largest, usual] = spreads[by_group ? group : 0];
      const double extent = usual > 0 && largest > 0x1p24 * usual ? 0x1p14 * usual : largest;
      return ldexp(1.0, 14 - ilogb(extent > 0x1p-260 ? extent : 0x1p-260));
    }
  } view;

 private:
  Buffer<double> centres_;
  Buffer<Spread> spreads_;
};

/// With sign s and slack E, a sum starts from its point's term (E - s) |b'|^2 / 2, and rows are multiplied by
/// s. A score is -2 times the sum, and a row's base -2 times its own term.
class Halves {
 public:
  Halves(PairScan& scan, const TiledRows& rows, const Frames& frames, bool as_rows);

  struct View {
    std::uint32_t* words;
    float *terms, *errors;  ///< of each slot; a term of -inf where there is no point
    int* tile_errors;       ///< the bits of the largest
    int steps;
  } view;

 private:
  Buffer<std::uint32_t> words_;
  Buffer<float> terms_, errors_;
  Buffer<int> tile_errors_;
};

}  // namespace fusefit::kernels::cuda
