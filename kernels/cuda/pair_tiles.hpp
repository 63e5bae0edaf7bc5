// The order in which a pair reduction takes rows or points. It decides time, and never a result.
//
// They fall into groups: the sets of a batch, or the tight clusters of one set. A group is sorted by value
// and cut into tiles, so that one limit serves a row against a whole tile. A band is as many tiles of
// one group as a block of a scan takes.
#pragma once

#include <bit>

#include "buffer.hpp"
#include "common/pair_values.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/pair_tuning.hpp"
#include "cuda/tuning.hpp"

namespace fusefit::kernels::cuda {

struct PairTile {
  Index first;  ///< its first place in the order
  int count, group;
};

struct PairGroup {
  Index first, count;  ///< its places in the order
  int first_tile, end_tile;
  int set;
  Index set_start;
};

/// What kernels read of PairTiles. A tile has PairTuning::tile slots, of which the first `count` are used.
/// One group needs no tables, and rows that stay in their own order need none of that: small calls are spared
/// their uploads and launches.
struct TiledRows {
  AnyRows rows;
  const std::uint64_t* order;
  const PairTile* tiles;
  const PairGroup* groups;
  const int* bands;        ///< their first tiles
  const ValueBall* balls;  ///< of each tile of points with values
  PairGroup only_group;
  Extent only_run;  ///< of the places that have tiles
  int tile_count, band_tiles, band_count;
  int tallest;  ///< the most slots that a tile uses

  FUSEFIT_PORTABLE Index index(Index place) const {
    return order != nullptr ? static_cast<Index>(order[place]) : place;
  }
  FUSEFIT_PORTABLE PairGroup group(Index number) const {
    return groups != nullptr ? groups[number] : only_group;
  }
  FUSEFIT_PORTABLE PairTile tile(Index number) const {
    if (tiles != nullptr) return tiles[number];
    const Index done = number * PairTuning::tile;
    return {only_run.first + done, at_most(PairTuning::tile, only_run.count - done), 0};
  }
  FUSEFIT_PORTABLE int first_tile_of(int band) const {
    return bands != nullptr ? bands[band] : band * band_tiles;
  }
  /// Without values, the indices of a group rise.
  FUSEFIT_PORTABLE ValueBall ball(int number) const {
    return balls != nullptr ? balls[number] : ValueBall{nullptr, 0, index(tile(number).first)};
  }
};

/// The pivots of one dense set's tight clusters; none where it has fewer than two.
struct Clusters {
  Clusters() = default;
  Clusters(CudaBackend& backend, const PairReduction& operation);

  int count = 0;
  AnyRows origin;  ///< the first point
  double unit = 1;
  Buffer<float> pivots;
};

class PairTiles {
 public:
  PairTiles(CudaBackend& backend, const AnyRows& rows, std::span<const Index> sets,
            const Matrix<const double>& values, const Clusters& clusters, int band_tiles);

  /// Each group's places.
  std::vector<Extent> wholes() const;
  /// Cuts new tiles, from one run of places in each group. The groups' own tile numbers then mean nothing.
  void cover(std::span<const Extent> runs);
  /// Puts the rows of `indices` in the order of their keys, of `bits` bits, whose highest are the group.
  void sort(Buffer<std::uint64_t> keys, Buffer<std::uint64_t> indices, int bits);
  int group_bits() const { return static_cast<int>(std::bit_width(groups.size())); }

  TiledRows view = {};
  std::vector<PairGroup> groups;

 private:
  /// Sums up each tile's values in a ball.
  void enclose(const Matrix<const double>& values);

  CudaBackend& backend_;
  Buffer<std::uint64_t> order_;
  Buffer<PairTile> tiles_;
  Buffer<PairGroup> groups_;
  Buffer<int> bands_;
  Buffer<ValueBall> balls_;
  Buffer<double> centres_;
};

/// The power of two that brings coordinates of this size to about 2^30: far from both ends of f32, squared.
inline double f32_unit(double magnitude) { return std::ldexp(1.0, 30 - std::ilogb(magnitude)); }

}  // namespace fusefit::kernels::cuda
