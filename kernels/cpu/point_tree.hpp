// A k-d tree for each set of a batch of dense points. Its shape decides time, and never a result.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "common/pair_scores.hpp"

namespace fusefit::kernels::cpu {

class PointTree {
 public:
  static constexpr int most_columns = 4, leaf_points = 16;

  /// Missing columns are 0.
  using Place = std::array<double, most_columns>;

  struct Entry {
    Place place;
    Index index;
  };

  struct Node {
    Place low, high;  ///< the least box that holds its points
    Index first, count;
    Index least;   ///< of its points' indices
    Index halves;  ///< the number of the first of its two, or 0 in a leaf
  };

  /// `sets` are the offsets of the batch, and no set is empty.
  PointTree(const AnyRows& points, std::span<const Index> sets, int threads);

  static Place place_of(const AnyRows& points, Index point);

  /// Node s is the root of set s.
  const Node& node(Index number) const { return nodes_[number]; }
  /// One of the points of a node that is no leaf, near the middle of its box.
  const Entry& sample(const Node& node) const { return samples_[(node.halves - roots_) / 2]; }
  std::span<const Entry> entries(const Node& node) const {
    return {&entries_[node.first], std::size_t(node.count)};
  }

 private:
  void grow(Index number, Index first, Index count);

  Index roots_;
  std::unique_ptr<Entry[]> entries_, samples_;
  std::unique_ptr<Node[]> nodes_;
  std::atomic<Index> node_count_;
};

}  // namespace fusefit::kernels::cpu
