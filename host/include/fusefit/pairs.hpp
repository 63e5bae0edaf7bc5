#pragma once

#include <span>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/view.hpp"

// Reductions over all pairs of points. Results are those of an f64 scan by direct differences, and ties go
// to the lowest index. The two sets of a call are both dense or both sparse, of any number types. Values y
// have one row a point, and any number of columns. All calls block.
#pragma GCC visibility push(default)
namespace fusefit {

/// A batch of sets, end to end: set s has the rows from offsets[s] up to offsets[s + 1]. Set s of one batch
/// meets only set s of another, and the indices in results count from the start of their set.
struct PointSets {
  Points points;
  std::span<const Index> offsets;  ///< on the host; they rise from 0 to the number of rows
};

/// The candidates that a query passes over.
enum class Skip {
  none,
  same_index,  ///< a set against itself: a point is not its own neighbour
  identical,   ///< every point at distance 0
};

struct NearestOptions {
  static constexpr int max_count = 1024;

  int count = 1;  ///< neighbours a query
  Skip skip = Skip::none;
};

/// queries x count, row-major, nearest first. A place with no candidate left has index -1 and distance inf.
struct Neighbours {
  std::vector<Index> indices;
  std::vector<double> distances;
};

Neighbours nearest(Context& context, const Points& queries, const Points& points,
                   const NearestOptions& options = {});
Neighbours nearest(Context& context, const PointSets& queries, const PointSets& points,
                   const NearestOptions& options = {});

/// An extreme over pairs, and the rows that attain it; they are -1 where no pair counts.
struct ExtremePair {
  double value = 0;
  Index first = -1;
  Index second = -1;
};

struct HausdorffOptions {
  bool directed = false;  ///< from a to b alone; otherwise the larger of the two directions
  /// Of one direction's nearest distances, interpolated linearly as NumPy's percentile is. The pair is then
  /// the one at that rank, or the next above it.
  double percentile = 100;
};

/// `first` is a row of a, `second` a row of b.
ExtremePair hausdorff(Context& context, const Points& a, const Points& b,
                      const HausdorffOptions& options = {});
std::vector<ExtremePair> hausdorff(Context& context, const PointSets& a, const PointSets& b,
                                   const HausdorffOptions& options = {});

/// The largest |x_i - x_j| over i < j.
ExtremePair diameter(Context& context, const Points& x);
std::vector<ExtremePair> diameter(Context& context, const PointSets& x);

/// out(i, j) = |a_i - b_j|, rounded once to the type of `out`.
void distance_matrix(Context& context, const Points& a, const Points& b, const OutputView& out);
/// `out` is as wide as the largest set of b. A row's places beyond its own set get inf.
void distance_matrix(Context& context, const PointSets& a, const PointSets& b, const OutputView& out);

/// The slope of a pair is max(0, |y_i - y_j| - 2 noise) / |x_i - x_j|^order. Equal points are passed over if
/// the numerator is 0; if not, their slope is infinite.
struct SlopeOptions {
  double order = 1;  ///< above 0, and at most 1
  double noise = 0;  ///< how far a value may be from the truth
};

/// The Lipschitz constant of the data: the largest slope over i < j.
ExtremePair lipschitz_ratio(Context& context, const Points& x, const InputView& y,
                            const SlopeOptions& options = {});
std::vector<ExtremePair> lipschitz_ratio(Context& context, const PointSets& x, const InputView& y,
                                         const SlopeOptions& options = {});

/// Each point's largest slope, and the other point of that pair: -1 where no slope is above 0.
struct PointSlopes {
  std::vector<double> slopes;
  std::vector<Index> partners;
};

PointSlopes point_slopes(Context& context, const Points& x, const InputView& y,
                         const SlopeOptions& options = {});
PointSlopes point_slopes(Context& context, const PointSets& x, const InputView& y,
                         const SlopeOptions& options = {});

/// For each scale, in any order, the largest |y_i - y_j| among pairs with |x_i - x_j| <= scale, or 0.
std::vector<double> modulus_of_continuity(Context& context, const Points& x, const InputView& y,
                                          std::span<const double> scales);
/// sets x scales, row-major.
std::vector<double> modulus_of_continuity(Context& context, const PointSets& x, const InputView& y,
                                          std::span<const double> scales);

/// What any function with slopes up to `constant`, and within `noise` of the data, can be at the queries:
///   upper(q) = min over j of y_j + noise + constant |q - x_j|^order
///   lower(q) = max over j of y_j - noise - constant |q - x_j|^order
/// Both are queries x columns of y, row-major; each column of y is taken alone.
struct Envelopes {
  std::vector<double> lower, upper;
};

Envelopes envelopes(Context& context, const Points& queries, const Points& x, const InputView& y,
                    double constant, const SlopeOptions& options = {});
Envelopes envelopes(Context& context, const PointSets& queries, const PointSets& x, const InputView& y,
                    double constant, const SlopeOptions& options = {});

/// How many pairs this context's reductions have recomputed in f64 so far. Unlike their results, the count
/// depends on the timing of threads.
Index pairs_rechecked(Context& context);

}  // namespace fusefit
#pragma GCC visibility pop
