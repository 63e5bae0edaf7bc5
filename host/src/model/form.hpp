// What a model must be like, and the data that it is given.
#pragma once

#include "fusefit/model.hpp"

namespace fusefit {

inline bool has_features(ModelKind kind) { return kind == ModelKind::elm || kind == ModelKind::rbf; }

/// Refuses a model whose parts do not fit each other. It reads no weight.
void check_model(const Model& model);
/// The rest, for a model that has features: they and their read-out are well-formed.
void check_read_out(const Model& model);

/// Refuses rows of another width than a model's.
void check_inputs(Index columns, Index inputs);
/// Refuses a y that is not the targets of so many predictions, as fit() takes them.
void check_targets(MatrixView<const double> y, Task task, Index rows, Index outputs);

}  // namespace fusefit
