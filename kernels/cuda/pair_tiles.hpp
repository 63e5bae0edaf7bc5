// The order in which a pair reduction takes rows or points. It decides time, and never a result.
//
// They fall into groups: the sets of a batch, or the tight clusters of one set. A group is sorted by value
// and cut into tiles, so that one limit serves a row against a whole tile.
#pragma once

#include <bit>

#include "buffer.hpp"
#include "common/pair_values.hpp"
#include "cuda/cuda_backend.hpp"

namespace fusefit::kernels::cuda {

struct PairTuning {
  static constexpr int tile = 128;     ///< rows or points; also the threads of a scan's block, one a row
  static constexpr int residents = 2;  ///< blocks a multiprocessor: one multiplies while the other sifts
  static constexpr int slab_steps = 4, stages = 3;        ///< a stage holds this many steps of 16 terms
  static constexpr Index window_bytes = Index{16} << 20;  ///< of points a launch, which then stay in L2
  static constexpr int waves = 4;  ///< of tasks, where sharing out points can make them
  static constexpr Index least_to_cluster = 256;
  /// A Hausdorff distance first meets one tile of points in so many, and then one in so many.
  static constexpr int thinnings[] = {32, 4};
};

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
struct TiledRows {
  AnyRows rows;
  const std::uint64_t* order;
  const PairTile* tiles;
  const PairGroup* groups;
  const ValueBall* balls;  ///< of each tile of points
  int tile_count;
  int tallest;  ///< the most slots that a tile uses
};

/// The pivots of one dense set's tight clusters; none where it has fewer than two.
struct Clusters {
  Clusters(CudaBackend& backend, const PairReduction& operation);

  int count = 0;
  AnyRows origin;  ///< the first point
  double unit;
  Buffer<float> pivots;
};

class PairTiles {
 public:
  PairTiles(CudaBackend& backend, const AnyRows& rows, std::span<const Index> sets,
            const Matrix<const double>& values, const Clusters& clusters);

  /// Sums up each tile's values in a ball.
  void enclose(const Matrix<const double>& values);

  /// Each group's places.
  std::vector<Extent> wholes() const;
  /// Cuts new tiles, from one run of places in each group. The groups' own tile numbers then mean nothing.
  void cover(std::span<const Extent> runs);
  /// Sorts by a key for each place, of `bits` bits, whose highest are the group.
  void sort(Buffer<std::uint64_t>& keys, int bits);
  int group_bits() const { return static_cast<int>(std::bit_width(groups.size())); }

  TiledRows view = {};
  std::vector<PairGroup> groups;

 private:
  CudaBackend& backend_;
  Buffer<std::uint64_t> order_;
  Buffer<PairTile> tiles_;
  Buffer<PairGroup> groups_;
  Buffer<ValueBall> balls_;
  Buffer<double> centres_;
};

/// The power of two that brings coordinates of this size to about 2^30: far from both ends of f32, squared.
inline double f32_unit(double magnitude) { return std::ldexp(1.0, 30 - std::ilogb(magnitude)); }

}  // namespace fusefit::kernels::cuda
