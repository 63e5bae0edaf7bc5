#include "cpu/point_tree.hpp"

#include <algorithm>

namespace fusefit::kernels::cpu {
namespace {

using Entry = PointTree::Entry;

/// The smaller half of a node has at least this many points, and an eighth of them all.
constexpr Index least_half = 4;
constexpr Index least_task_points = 2048;

/// Moves the lower entries along an axis to the front, and returns their number. A cut near the median is as
/// good as one at it, and needs one pass with no branch.
Index halve(std::span<Entry> entries, int axis) {
  const Index count = std::ssize(entries);
  const auto sample = [&](Index s) { return entries[(2 * s + 1) * count / 18].place[axis]; };
  const auto median = [](double a, double b, double c) {
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  };
  const auto of_three = [&](Index s) { return median(sample(s), sample(s + 3), sample(s + 6)); };
  const double cut = median(of_three(0), of_three(1), of_three(2));
  Index lower = 0;
  for (Entry& entry : entries) {
    const bool below = entry.place[axis] < cut;
    std::swap(entry, entries[lower]);
    lower += below ? 1 : 0;
  }
  if (std::min(lower, count - lower) >= std::max(least_half, count / 8)) return lower;
  std::ranges::nth_element(entries, entries.begin() + count / 2, {},
                           [=](const Entry& e) { return e.place[axis]; });
  return count / 2;
}

/// The nearest of a few entries to the middle of their box.
const Entry& central_sample(std::span<const Entry> entries, const PointTree::Node& node) {
  constexpr std::size_t samples = 8;
  const Entry* best = &entries[0];
  double least = endless;
  for (std::size_t s = 0; s < samples; ++s) {
    const Entry& entry = entries[s * entries.size() / samples];
    double square = 0;
    for (int k = 0; k < PointTree::most_columns; ++k) {
      const double step = 2 * entry.place[k] - node.low[k] - node.high[k];
      square += step * step;
    }
    best = square < least ? &entry : best;
    least = std::min(least, square);
  }
  return *best;
}

}  // namespace

PointTree::Place PointTree::place_of(const AnyRows& points, Index point) {
  Place place = {};
  for (Index k = 0; k < points.columns; ++k) place[k] = value_at(points, point * points.stride + k);
  return place;
}

// About a third of the room for nodes is used, and the rest is never touched.
PointTree::PointTree(const AnyRows& points, std::span<const Index> sets, int threads)
    : roots_(std::ssize(sets) - 1),
      entries_(std::make_unique_for_overwrite<Entry[]>(points.count)),
      samples_(std::make_unique_for_overwrite<Entry[]>(points.count / least_half)),
      nodes_(std::make_unique_for_overwrite<Node[]>(2 * points.count / least_half + sets.size())),
      node_count_(roots_) {
#pragma omp parallel num_threads(threads)
  {
#pragma omp for schedule(static)
    for (Index i = 0; i < points.count; ++i) entries_[i] = {place_of(points, i), i};
#pragma omp for schedule(dynamic)
    for (Index set = 0; set < roots_; ++set) grow(set, sets[set], sets[set + 1] - sets[set]);
  }
}

void PointTree::grow(Index number, Index first, Index count) {
  const std::span<Entry> entries(&entries_[first], count);
  Node node{entries[0].place, entries[0].place, first, count, entries[0].index, 0};
  for (const Entry& entry : entries) {
#pragma omp simd
    for (int k = 0; k < most_columns; ++k) {
      node.low[k] = entry.place[k] < node.low[k] ? entry.place[k] : node.low[k];
      node.high[k] = entry.place[k] > node.high[k] ? entry.place[k] : node.high[k];
    }
    node.least = std::min(node.least, entry.index);
  }
  if (count > leaf_points) node.halves = node_count_.fetch_add(2, std::memory_order_relaxed);
  nodes_[number] = node;
  if (node.halves == 0) return;
  samples_[(node.halves - roots_) / 2] = central_sample(entries, node);

  int widest = 0;
  for (int k = 1; k < most_columns; ++k) {
    if (node.high[k] - node.low[k] > node.high[widest] - node.low[widest]) widest = k;
  }
  const Index halves = node.halves, lower = halve(entries, widest);
  if (lower < least_task_points) {
    grow(halves, first, lower);
  } else {
#pragma omp task
    grow(halves, first, lower);
  }
  grow(halves + 1, first + lower, count - lower);
}

}  // namespace fusefit::kernels::cpu
