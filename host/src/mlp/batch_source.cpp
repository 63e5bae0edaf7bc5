#include "mlp/batch_source.hpp"

#include "mlp/arguments.hpp"

namespace fusefit {

BatchSource::BatchSource(Backend& backend, const RowBatch& all, Index outputs)
    : objective_(all.objective),
      inputs_(backend, all.inputs),
      targets_(backend, all.targets),
      weights_(backend, objective_.row_weights),
      directions_(backend, objective_.directions),
      slopes_(backend, objective_.slopes) {
  check_finite("inputs", inputs_.on_host());
  check_finite("targets", targets_.on_host());
  check_finite("row_weights", weights_.on_host());
  check_finite("directions", directions_.on_host());
  check_finite("slopes", slopes_.on_host());
  if (are_classes(all.targets, objective_.loss)) checked_classes(targets_.on_host(), outputs);
}

template <class Take>
RowBatch BatchSource::take_from_each(const Take& take) {
  Objective objective = objective_;
  objective.row_weights = take(weights_).values;
  objective.directions = take(directions_).values;
  objective.slopes = take(slopes_).values;
  return {take(inputs_), take(targets_).values, objective};
}

RowBatch BatchSource::slice(Index first, Index count) {
  return take_from_each([&](const RowSource& source) { return source.slice(first, count); });
}

RowBatch BatchSource::gather(std::span<const Index> rows) {
  return take_from_each([&](RowSource& source) { return source.gather(rows); });
}

}  // namespace fusefit
