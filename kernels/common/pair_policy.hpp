// Every pair reduction, written once for all back ends. A scan asks two things of it: how near a point must
// be to matter to a row (reach), and what to keep of a pair that it could not rule out (keep).
//
// A row keeps a list of matches. A set keeps bars: numbers that only rise, which all its rows share. better()
// is a total order, and reach() rules out only pairs that cannot change the answer, so the order of the pairs
// and the moment at which a thread sees a bar rise affect time alone.
#pragma once

#include "common/pair_values.hpp"
#include "operations/pairs.hpp"

namespace fusefit::kernels {

/// A row in a scan.
struct Seeker {
  Index row;
  Index twin;  ///< the point at the same place in its set
  Match* list;
  double* bars;
};

/// A bound on a row's reach that costs a few operations a ball of single values: `gain` times the span from
/// `middle` to the far side of the ball, and `room` more. With no gain, `room` is the reach itself.
struct ReachCone {
  double middle = 0, room = 0, gain = 0;

  FUSEFIT_PORTABLE double reach(double centre, double radius) const {
    const double span = std::fabs(centre - middle) + radius + room, sloped = span > 0 ? span * gain : -1;
    return gain > 0 ? sloped : room;
  }
};

/// Device supplies load(bar) and raise(bar, value), both atomic, and squared_distance(a, b, count) in f64.
template <class Device>
struct PairPolicy {
  static constexpr double out_of_reach = -1;

  const PairProblem& problem;

  FUSEFIT_PORTABLE double sign() const { return problem.sign(); }

  FUSEFIT_PORTABLE void clear(Match* list) const {
    for (int place = 0; place < problem.places(); ++place) list[place] = no_match();
  }

  FUSEFIT_PORTABLE ValueBall ball_of(Index point) const { return {value(point), 0, point}; }

  /// The greatest distance (for the diameter, the least) at which a point of the ball can matter.
  FUSEFIT_PORTABLE double reach(const Seeker& seeker, const ValueBall& ball) const {
    switch (problem.goal) {
      case PairGoal::nearest:
      case PairGoal::hausdorff: {
        const Match last = seeker.list[problem.count - 1];
        if (retired(seeker) || (last.score == 0 && last.index < ball.first)) return out_of_reach;
        return std::sqrt(last.score) * margin;
      }
      case PairGoal::diameter:
        return std::sqrt(Device::load(seeker.bars)) * (2 - margin);
      case PairGoal::steepest:
      case PairGoal::slopes:
        return slope_reach(seeker, ball);
      case PairGoal::modulus:
        return modulus_reach(seeker, ball);
      case PairGoal::envelopes:
        break;
    }
    const double upper = seeker.list[0].score, lower = -seeker.list[1].score, middle = *ball.centre;
    const double above = upper - middle, below = middle - lower;
    const double rounding = 0x1p-48 * (std::fabs(upper) + std::fabs(lower) + std::fabs(middle) + ball.radius);
    const double room = (above > below ? above : below) + ball.radius + rounding;
    if (room < 0) return out_of_reach;
    return problem.constant > 0 ? root(room / problem.constant) : endless;
  }

  /// Whether a cone can stand in for reach(), from now on. None knows of ties that go to the lower index.
  FUSEFIT_PORTABLE bool find_cone(const Seeker& seeker, ReachCone& cone) const {
    if (problem.goal <= PairGoal::diameter) {
      cone = {.room = reach(seeker, {})};
      return cone.room != 0;
    }
    if (problem.goal == PairGoal::modulus || problem.values.columns != 1 || problem.order != 1) return false;
    if (problem.goal == PairGoal::envelopes) {
      const double upper = seeker.list[0].score, lower = -seeker.list[1].score;
      const double rounding = 0x1p-46 * (std::fabs(upper) + std::fabs(lower)) + 0x1p-1000;
      cone = {(upper + lower) / 2, (upper - lower) / 2 + rounding, margin / problem.constant};
      return rounding < 0x1p900 && problem.constant > 0 && problem.constant < 0x1p900;
    }
    const double best = best_slope(seeker);
    cone = {*own_value(seeker), -2 * problem.noise * (2 - margin), margin * margin / std::sqrt(best)};
    return best > 0 && best < 0x1p1000;
  }

  /// At least |y - y'| for every y' in the ball.
  FUSEFIT_PORTABLE double rise_to(const Seeker& seeker, const ValueBall& ball) const {
    const double apart = problem.values.columns == 1 ? std::fabs(*own_value(seeker) - *ball.centre)
                                                     : std::sqrt(squared_rise(seeker, ball.centre));
    return (apart + ball.radius) * margin;
  }

  /// Whether the row has found a point so near that it cannot be the farthest from the other set.
  FUSEFIT_PORTABLE bool retired(const Seeker& seeker) const {
    return problem.goal == PairGoal::hausdorff && seeker.list->score < Device::load(seeker.bars);
  }

  /// Takes a pair with its exact squared distance. Returns whether a list or a bar changed.
  FUSEFIT_PORTABLE bool keep(const Seeker& seeker, Index point, double square) const {
    if (problem.goal == PairGoal::nearest || problem.goal == PairGoal::hausdorff) {
      if (problem.skip == Skip::same_index ? point == seeker.twin
                                           : problem.skip == Skip::identical && square == 0) {
        return false;
      }
      return insert(seeker.list, problem.count, {square, point});
    }
    if (problem.goal == PairGoal::diameter) return keep_largest(seeker, square, point);
    if (problem.goal == PairGoal::modulus) {
      return raise_modulus(seeker, std::sqrt(square), squared_rise(seeker, value(point)));
    }
    const double run = problem.order == 1 ? square : std::pow(square, problem.order);
    if (problem.goal == PairGoal::envelopes) {
      const double cone = problem.constant * std::sqrt(run);
      const bool upper = insert(seeker.list, 1, {*value(point) + cone, point});
      return insert(seeker.list + 1, 1, {cone - *value(point), point}) || upper;
    }
    // Squares keep the ties of whole numbers, which roots would break.
    double rise = squared_rise(seeker, value(point));
    if (problem.noise > 0) {
      const double excess = std::sqrt(rise) - 2 * problem.noise;
      rise = excess > 0 ? excess * excess : 0;
    }
    return rise > 0 && keep_largest(seeker, rise / run, point);
  }

  /// For a row that has met every point of its set.
  FUSEFIT_PORTABLE void finish(const Seeker& seeker) const {
    if (problem.goal == PairGoal::hausdorff && !problem.parts) Device::raise(seeker.bars, seeker.list->score);
  }

  /// Adds to a row's list what it found among other points.
  FUSEFIT_PORTABLE void merge(Match* list, const Match* other) const {
    for (int place = 0; place < problem.places(); ++place) {
      if (problem.goal == PairGoal::envelopes) {
        insert(list + place, 1, other[place]);
      } else if (!insert(list, problem.places(), other[place])) {
        return;
      }
    }
  }

 private:
  /// Above the rounding of an f64 sum of 2^31 squares, and of the few operations after it.
  static constexpr double margin = 1 + 0x1p-20;

  FUSEFIT_PORTABLE const double* value(Index point) const {
    return raw(problem.values.data) + point * problem.values.stride;
  }

  FUSEFIT_PORTABLE const double* own_value(const Seeker& seeker) const {
    return raw(problem.row_values.data) + seeker.row * problem.row_values.stride;
  }

  FUSEFIT_PORTABLE double squared_rise(const Seeker& seeker, const double* other) const {
    const double* own = own_value(seeker);
    if (problem.values.columns == 1) return (*own - *other) * (*own - *other);
    return Device::squared_distance(own, other, problem.values.columns);
  }

  /// At least the distance whose power `order` is given.
  FUSEFIT_PORTABLE double root(double power) const {
    return (problem.order == 1 ? power : std::pow(power * margin, 1 / problem.order)) * margin;
  }

  /// Squared.
  FUSEFIT_PORTABLE double best_slope(const Seeker& seeker) const {
    return problem.goal == PairGoal::steepest ? Device::load(seeker.bars) : -seeker.list->score;
  }

  FUSEFIT_PORTABLE double slope_reach(const Seeker& seeker, const ValueBall& ball) const {
    const Match own = *seeker.list;
    const double excess = rise_to(seeker, ball) - 2 * problem.noise;
    if (excess <= 0 || (own.score == -endless && own.index < ball.first)) return out_of_reach;
    const double best = best_slope(seeker);
    // Beyond 2^1000 a pair may overflow to a tie with an infinite slope.
    return best > 0 ? root(excess / std::sqrt(best < 0x1p1000 ? best : 0x1p1000)) : endless;
  }

  /// How many of the first scales satisfy `holds`, which is true up to some place and false from it.
  template <class Holds>
  FUSEFIT_PORTABLE int leading(const Holds& holds) const {
    int low = 0;
    for (int high = problem.count; low < high;) {
      const int middle = (low + high) / 2;
      if (holds(middle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /// The largest scale whose bar the ball could raise. A tie raises nothing, and classes are full of ties.
  FUSEFIT_PORTABLE double modulus_reach(const Seeker& seeker, const ValueBall& ball) const {
    const double bound = rise_to(seeker, ball);
    const double rise = ball.radius == 0 ? squared_rise(seeker, ball.centre) : bound * bound;
    const int open = leading([&](int scale) { return Device::load(seeker.bars + scale) < rise; });
    return open > 0 ? raw(problem.scales)[open - 1] * margin : out_of_reach;
  }

  /// A bar that is high enough already was set by a thread that goes on to the bars after it.
  FUSEFIT_PORTABLE bool raise_modulus(const Seeker& seeker, double distance, double rise) const {
    const int first = leading([&](int scale) { return raw(problem.scales)[scale] < distance; });
    int scale = first;
    for (; scale < problem.count && Device::load(seeker.bars + scale) < rise; ++scale) {
      Device::raise(seeker.bars + scale, rise);
    }
    return scale > first;
  }

  FUSEFIT_PORTABLE bool keep_largest(const Seeker& seeker, double score, Index point) const {
    if (score <= 0) return false;
    if (problem.goal != PairGoal::slopes) {
      if (score < Device::load(seeker.bars)) return false;
      Device::raise(seeker.bars, score);
    }
    return insert(seeker.list, 1, {-score, point});
  }
};

}  // namespace fusefit::kernels
