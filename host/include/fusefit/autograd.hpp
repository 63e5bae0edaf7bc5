// For a framework that owns the parameters, and runs its own code between a forward and a backward pass.
#pragma once

#include "fusefit/context.hpp"
#include "fusefit/mlp.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

/// Enqueues target = source, for two views of one shape that do not overlap and that the context's device can
/// reach. Their strides and number types may differ, as those of DeviceMlp::parameters do from the caller's.
void copy(Context& context, const InputView& source, const OutputView& target);

/// How many numbers of each row's forward pass cost less to keep than to work out again. A CPU keeps the
/// products of layers with many inputs, and a GPU nothing.
Index kept_columns(DeviceMlp& network);

/// forward(), which also fills `kept`: kept_columns() for each row of `outputs`, best row-major and in the
/// type of the network's parameters. An empty view keeps nothing.
void forward(Context& context, DeviceMlp& network, const Points& inputs, const OutputView& outputs,
             MemberRows rows, const OutputView& kept);

/// backward(), given what forward() kept for the same inputs and parameters.
void backward(Context& context, DeviceMlp& network, const Points& inputs, const InputView& targets,
              const Objective& objective, const Derivatives& wanted, const InputView& kept);

}  // namespace fusefit
#pragma GCC visibility pop
