#pragma once

#include <optional>

#include "fusefit/surrogate.hpp"
#include "host_matrix.hpp"
#include "nntt/sampler.hpp"

namespace fusefit {

/// Draws raw points from a caller's domain.
class DomainSampler {
 public:
  /// Checks the domain.
  DomainSampler(Context& context, const Domain& domain, std::uint64_t seed);

  Index inputs() const { return std::ssize(range_.lower); }
  /// Standardises the domain's points.
  const Preparation& preparation() const { return preparation_; }

  /// Points to train on: some lie on a box's faces, or are sample rows.
  HostMatrix training_points(Index count, Random& random) { return draw(count, true, random); }
  /// Points that training meets with probability 0: uniform in a box, or blends of sample rows.
  HostMatrix fresh_points(Index count, Random& random) { return draw(count, false, random); }

 private:
  void take_box(const BoxDomain& box);
  void take_rows(Context& context, const Table& rows, std::uint64_t seed);
  HostMatrix draw(Index count, bool training, Random& random);
  void draw_near_rows(bool training, Random& random, HostMatrix& points);

  BoxDomain range_;
  Preparation preparation_;
  std::optional<Sampler> sampler_;
};

}  // namespace fusefit
