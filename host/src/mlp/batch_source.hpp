#pragma once

#include "fusefit/mlp.hpp"
#include "mlp/row_source.hpp"

namespace fusefit {

/// Rows with all that the objective has for each.
struct RowBatch {
  Points inputs;
  InputView targets = {};
  Objective objective = {};
};

/// The rows of a training loop, from which it takes its batches as RowSource does.
class BatchSource {
 public:
  /// Refuses values that are not finite, and class numbers that the network has no output for.
  BatchSource(Backend& backend, const RowBatch& all, Index outputs);

  RowBatch slice(Index first, Index count);
  RowBatch gather(std::span<const Index> rows);
  Index row_bytes() const { return inputs_.row_bytes() + targets_.row_bytes(); }

 private:
  template <class Take>
  RowBatch take_from_each(const Take& take);

  Objective objective_;
  RowSource inputs_, targets_, weights_, directions_, slopes_;
};

}  // namespace fusefit
