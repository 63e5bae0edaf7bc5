// One rank's copy of a network that all ranks train.
#pragma once

#include "distributed/group.hpp"
#include "mlp/batch_source.hpp"

namespace fusefit::distributed {

/// The operands that the ranks' rows call for. It checks this rank's.
Element common_operands(Group& group, const kernels::MlpShape& shape, Precision precision,
                        const RowBatch& own);

class Replica {
 public:
  /// Refuses copies that differ between the ranks.
  Replica(Context& context, Group& group, DeviceMlp& network, Element operands);

  /// Returns the objective over the `all_rows` of the ranks, and leaves its gradient in the network.
  double backward(const RowBatch& own, Index all_rows);
  /// The same, and then an optimiser step.
  double step(const RowBatch& own, Index all_rows);

 private:
  template <class Real>
  double add_up(std::vector<Real>& sums, double weight, double loss);

  Context& context_;
  Group& group_;
  DeviceMlp& network_;
  Element real_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

}  // namespace fusefit::distributed
