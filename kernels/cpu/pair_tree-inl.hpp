// Nearest points in up to four dimensions, where a k-d tree passes over nearly all of a set. Its boxes and
// its f64 distances are only a filter: what they let through is worked out and kept as in every other scan.
#if defined(FUSEFIT_CPU_PAIR_TREE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSEFIT_CPU_PAIR_TREE_INL
#undef FUSEFIT_CPU_PAIR_TREE_INL
#else
#define FUSEFIT_CPU_PAIR_TREE_INL
#endif

#include "cpu/pair_sieve-inl.hpp"
#include "cpu/point_tree.hpp"

HWY_BEFORE_NAMESPACE();
namespace fusefit::kernels::cpu::HWY_NAMESPACE {

/// One row's way through a tree, nearer half first.
class TreeSearch {
 public:
  TreeSearch(const PairPolicy<PairDevice>& policy, const PointTree& tree, const Seeker& seeker)
      : policy_(policy),
        tree_(tree),
        seeker_(seeker),
        own_(PointTree::place_of(policy.problem.rows, seeker.row)) {}

  void visit(const PointTree::Node& node) {
    if (node.halves == 0) return visit_leaf(node);
    if (policy_.problem.goal == PairGoal::hausdorff) {
      // Any point within the bar retires the row, and most rows meet one near the root.
      const PointTree::Entry& sample = tree_.sample(node);
      if (squared_gap(sample.place, sample.place) < PairDevice::load(seeker_.bars)) keep(sample);
      if (limit_ < 0) return;
    }
    const PointTree::Node* const halves = &tree_.node(node.halves);
    const double gaps[] = {squared_gap(halves[0].low, halves[0].high),
                           squared_gap(halves[1].low, halves[1].high)};
    // Among copies of one point, the lowest index ends the search.
    const int nearer = gaps[1] < gaps[0] || (gaps[1] == gaps[0] && halves[1].least < halves[0].least) ? 1 : 0;
    for (const int side : {nearer, 1 - nearer}) {
      if (gaps[side] > limit_) return;
      if (limit_ > underflow || policy_.reach(seeker_, {nullptr, 0, halves[side].least}) >= 0)
        visit(halves[side]);
    }
  }

  Index rechecked = 0;
  Index met = 0;  ///< points, in leaves

 private:
  using Place = PointTree::Place;

  /// Above what two ways to add up tiny squares can differ by. The policy's reach covers all other rounding.
  static constexpr double underflow = 0x1p-1000;

  /// From the row to a box.
  HWY_INLINE double squared_gap(const Place& low, const Place& high) const {
    const hn::CappedTag<double, PointTree::most_columns> d;
    auto sum = hn::Zero(d);
    for (std::size_t k = 0; k < own_.size(); k += hn::Lanes(d)) {
      const auto own = hn::LoadU(d, &own_[k]);
      const auto gap = hn::Sub(own, hn::Clamp(own, hn::LoadU(d, &low[k]), hn::LoadU(d, &high[k])));
      sum = hn::MulAdd(gap, gap, sum);
    }
    return hn::ReduceSum(d, sum);
  }

  /// The nearest point goes first, since it leaves the fewest others standing.
  HWY_INLINE void visit_leaf(const PointTree::Node& leaf) {
    const std::span<const PointTree::Entry> entries = tree_.entries(leaf);
    std::array<double, PointTree::leaf_points> squares;
    met += leaf.count;
    std::size_t nearest = 0;
    double least = endless;
    for (std::size_t j = 0; j < entries.size(); ++j) {
      squares[j] = squared_gap(entries[j].place, entries[j].place);
      nearest = squares[j] < least ? j : nearest;
      least = std::min(least, squares[j]);
    }
    if (least > limit_) return;
    keep(entries[nearest]);
    for (std::size_t j = 0; j < entries.size(); ++j) {
      if (squares[j] <= limit_ && j != nearest) keep(entries[j]);
    }
  }

  HWY_NOINLINE void keep(const PointTree::Entry& entry) {
    ++rechecked;
    const double square = exact_square(own_.data(), entry.place.data(), policy_.problem.rows.columns);
    if (!policy_.keep(seeker_, entry.index, square)) return;
    const double reach = policy_.reach(seeker_, {nullptr, 0, 0});
    limit_ = reach < 0 ? -1 : reach * reach + underflow;
  }

  const PairPolicy<PairDevice>& policy_;
  const PointTree& tree_;
  const Seeker seeker_;
  const Place own_;
  double limit_ = endless;  ///< on a squared distance
};

inline bool suits_tree(const PairProblem& problem, const PairSets& sets) {
  constexpr Index least_set_points = 512;
  return (problem.goal == PairGoal::nearest || problem.goal == PairGoal::hausdorff) &&
         problem.points.columns <= PointTree::most_columns &&
         problem.points.count >= least_set_points * sets.count();
}

/// Returns false, with the lists unfinished, if the boxes rule out too little, as from the centre of a
/// sphere.
inline bool search_tree(CpuBackend& backend, const PairReduction& operation) {
  const PairProblem& problem = operation.problem;
  const PairPolicy<PairDevice> policy{problem};
  const PairSets& sets = operation.sets;
  const PointTree tree(problem.points, sets.points, backend.threads());
  const auto search_from = [&](Index row) FUSEFIT_INLINE_LAMBDA {
    const Index set = std::ranges::upper_bound(sets.rows, row) - sets.rows.begin() - 1;
    const Seeker seeker = seeker_for(problem, sets, set, row, raw(problem.lists));
    policy.clear(seeker.list);
    TreeSearch search(policy, tree, seeker);
    search.visit(tree.node(set));
    policy.finish(seeker);
    return search;
  };

  // A point in a leaf costs as much as 16 in a product, and a scan has its own cost for each neighbour.
  constexpr int trials = 16;
  Index met = 0;
  for (int trial = 0; trial < trials; ++trial)
    met += search_from(pivot_sample(trial, problem.rows.count)).met;
  if (met / trials > problem.points.count / sets.count() / 16 + 128 + 16 * problem.count) return false;

  Index rechecked = 0;
#pragma omp parallel for num_threads(backend.threads()) schedule(dynamic, 128) reduction(+ : rechecked)
  for (Index row = 0; row < problem.rows.count; ++row) rechecked += search_from(row).rechecked;
  backend.rechecked_pairs += rechecked;
  return true;
}

}  // namespace fusefit::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
