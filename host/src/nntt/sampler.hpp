#pragma once

#include "data/neighbourhood.hpp"
#include "nntt/pool.hpp"
#include "random.hpp"

namespace fusefit {

/// Draws fresh points within Delta of the rows, each a blend of three rows of a fixed pool. The pool holds
/// the rows, then the origin, then `copies` thinned copies of each sparse row, or noise vectors for each
/// dense one.
class Sampler {
 public:
  static constexpr int neighbours_wanted = 10;

  /// `unit_rows` says that rows have length 1 or 0, and that fresh points should too.
  Sampler(const RowSet& x, Neighbourhood neighbourhood, bool unit_rows, Index copies, std::uint64_t seed);

  const Pool& pool() const { return pool_; }
  Index origin() const { return rows_; }

  /// The blend's first row is the one that it stays near.
  Blend draw();
  /// What draw() takes its numbers from. Runs that share the pool swap in their own.
  Random& stream() { return random_; }

 private:
  Index extra(Index row) { return rows_ + 1 + random_.below(copies_) * rows_ + row; }
  void keep_near(Blend& blend) const;

  Index rows_, copies_;
  bool unit_rows_;
  Neighbourhood neighbourhood_;
  Pool pool_;
  Random random_;
};

}  // namespace fusefit
