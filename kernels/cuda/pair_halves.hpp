// Dense points as the tensor cores' filter reads them: centred, scaled by a power of two and rounded to f16.
//
// Coordinates beyond 2^15, which only outliers have, are clamped. That brings no two points farther apart, so
// it is no error where near pairs are sought. Where far ones are, it counts toward the outlier's own error.
//
// Tiles follow each other, the points' first, each with its notes and then its steps of 16 terms. A step of
// points is a SwizzledTile, which goes to shared memory as it is. A step of rows holds eight fragments of 16
// rows, and a fragment each lane's four operand registers.
#pragma once

#include "cuda/pair_scan.hpp"

namespace fusefit::kernels::cuda {

inline constexpr int step_terms = 16;
inline constexpr int step_bytes = PairTuning::tile * step_terms * 2;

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
struct alignas(16) TileHead {
  float terms[PairTuning::tile];  ///< -inf where there is no point
  TileSummary summary;
};

inline constexpr int head_bytes = sizeof(TileHead);

/// The head comes last, so that one copy takes it and the first steps.
struct TileNotes {
  float errors[PairTuning::tile];
  std::byte padding[128 - head_bytes % 128];
  TileHead head;
};

/// Both sides of a scan.
class Halves {
 public:
  Halves(PairScan& scan, const Frames& frames);

  struct View {
    std::byte* bytes;
    Index tile_bytes;
    int steps, first_row_tile;

    FUSEFIT_PORTABLE TileNotes& notes(int tile) const {
      return *reinterpret_cast<TileNotes*>(bytes + tile * tile_bytes);
    }
    FUSEFIT_PORTABLE std::byte* step(int tile, int number) const {
      return bytes + tile * tile_bytes + (Index{number} * step_bytes + Index{sizeof(TileNotes)});
    }
  } view;

 private:
  Buffer<std::byte> bytes_;
};

}  // namespace fusefit::kernels::cuda
