#pragma once

#include <span>

#include "staging.hpp"

namespace fusefit {

/// A caller's view, from which a training loop takes runs or choices of rows. A view that was left out gives
/// views that are left out.
class RowSource {
 public:
  RowSource(Backend& backend, const Points& points);

  const Table& on_host() const { return host_.table(); }
  /// In place.
  Points slice(Index first, Index count) const;
  /// A copy on the host, in f32 or f64, which holds until the next.
  Points gather(std::span<const Index> rows);
  /// The mean size of a row in such a copy.
  Index row_bytes() const;

 private:
  Points points_;
  HostPoints host_;
  RowSetOf<float> floats_;
  RowSetOf<double> doubles_;
};

}  // namespace fusefit
