"""Networks on a device: inference, optimiser steps and derivatives."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from . import _core
from ._arrays import Array, Data, empty, numeric, optional, output, values_of
from ._paths import Path, file_name
from .context import DEFAULT, Context, Session
from .records import Activation, Element, Gradient, Mlp, Optimiser, TrainingState


class MlpOptions(TypedDict, total=False):
    activation: Activation  # "relu", of the hidden layers
    output_activation: Activation  # "identity"
    biases: bool  # True
    residual: int  # 0; if k > 0, the hidden layers after the first form residual blocks of k
    leak: float  # 0.01
    frequency: float  # 1; for sine, the first layer's typical frequency
    plain_start: bool  # False; starts a deep network by PyTorch's rule, and not as an isometry


class Objective(TypedDict, total=False):
    """The mean over rows of row_weight (loss(output, target) + slope_weight |J direction - slope|^2 / outputs).
    For "upstream", the targets are the derivatives of the caller's own loss by the outputs."""

    loss: Literal["mse", "huber", "cross_entropy", "upstream"]  # "mse"
    huber_delta: float  # 1
    row_weights: Data
    directions: Data  # rows x inputs
    slopes: Data  # rows x outputs
    slope_weight: float  # 1


class SequentialOptions(TypedDict, total=False):
    """What a state dict from PyTorch does not say."""

    activation: Activation | None  # ReLU
    output_activation: Activation  # "identity"
    leak: float  # 0.01


class Derivatives(NamedTuple):
    loss: Array  # of no dimensions
    inputs: Array | None


class LayerArrays(NamedTuple):
    weight: Array
    bias: Array | None


def random_mlp(widths: Sequence[int], seed: int = 0, **options: Unpack[MlpOptions]) -> Mlp:
    """A network of these widths, inputs first, ready to train at any depth. The options are activation,
    output_activation, biases, residual, leak, frequency and plain_start."""
    return _core.random_mlp(widths, seed, options)


def save_network(path: Path, network: Mlp, element: Element | None = None) -> None:
    """Writes the state dict of the same nn.Sequential as a safetensors file, by default with every bit."""
    _core.save_network(file_name(path), network, element)


def load_network(path: Path, **options: Unpack[SequentialOptions]) -> Mlp:
    """Reads what save_network wrote, or the state dict of an nn.Sequential of Linear layers and activations."""
    return _core.load_network(file_name(path), options)


def objective_arrays(x: Data, y: Data, objective: Any) -> list[Array]:
    """The arrays of a call that has an objective, which loses those that it held."""
    arrays = [numeric(x, "x"), numeric(y, "y")]
    for name in ("row_weights", "directions", "slopes"):
        arrays.append(optional(objective.pop(name), name) if name in objective else None)
    return arrays


def _sum_type(x: Array, y: Array) -> str:
    return "float64" if 8 in (values_of(x).itemsize, values_of(y).itemsize) else "float32"


class Network:
    """A network that lives on a device with its optimiser; or, given a list of networks of one shape, an
    ensemble that runs in one launch. Calls from several threads take turns.

    Unless the context names a precision, a call computes in the type of its arrays: in f64 if x or y is.
    """

    def __init__(
        self,
        network: Mlp | TrainingState | Sequence[Mlp | TrainingState],
        optimiser: Optimiser | None = None,
        *,
        context: Context | None = None,
    ) -> None:
        self._is_ensemble = isinstance(network, Sequence)
        given = network if isinstance(network, Sequence) else [network]
        if optimiser is not None and any(isinstance(member, TrainingState) for member in given):
            raise ValueError("optimiser: a TrainingState has its own")
        states = [
            member if isinstance(member, TrainingState) else TrainingState(member, optimiser or Optimiser())
            for member in given
        ]
        self._context = context or DEFAULT
        self._session = Session.open(context)
        self._core = _core.open_network(self._session.core, states, self._context.precision)
        layers = states[0].network.layers
        self._biased = [layer.bias.size > 0 for layer in layers]
        self.members = len(states)
        self.inputs = layers[0].inputs
        self.outputs = layers[-1].outputs

    def _run(self, function: Any, arrays: Sequence[Array], *rest: object) -> Any:
        return self._session.run(function, self._session.core, arrays, self._core, *rest)

    def forward(self, x: Data, *, out: Array | None = None, own_rows: bool = False) -> Array:
        """rows x outputs, in the type of x or `out`. An ensemble gives one member's rows after another's.

        own_rows: the members read one equal share of x each, and not all of it.
        """
        inputs = numeric(x, "x")
        out = output(out, inputs, (inputs.shape[0] * (1 if own_rows else self.members), self.outputs))
        self._run(_core.forward, (inputs, out), bool(own_rows))
        return out

    __call__ = forward

    def forward_slopes(self, x: Data, directions: Data, *, member: int = 0) -> tuple[Array, Array]:
        """The outputs, and the Jacobian's product with each row's direction."""
        inputs = numeric(x, "x")
        outputs, slopes = (empty(inputs, (inputs.shape[0], self.outputs)) for _ in range(2))
        self._run(
            _core.forward_slopes,
            (inputs, numeric(directions, "directions"), outputs, slopes),
            operator.index(member),
        )
        return outputs, slopes

    def jacobian(self, x: Data, *, member: int = 0) -> Array:
        """rows x outputs x inputs."""
        inputs = numeric(x, "x")
        out = empty(inputs, (inputs.shape[0], self.outputs * self.inputs))
        self._run(_core.jacobian, (inputs, out), operator.index(member))
        return out.reshape(inputs.shape[0], self.outputs, self.inputs)

    def train(
        self, x: Data, y: Data, *, batch: int = 64, own_rows: bool = False, **objective: Unpack[Objective]
    ) -> Array:
        """Takes one optimiser step for each `batch` consecutive rows, and returns each step's loss before its
        update; for an ensemble, steps x members. See Objective for the options."""
        arrays = objective_arrays(x, y, objective)
        share = arrays[0].shape[0] // (self.members if own_rows else 1)
        steps = -(-share // max(operator.index(batch), 1))
        shape = (steps, self.members) if self._is_ensemble else (steps,)
        losses = empty(arrays[0], shape, _sum_type(*arrays[:2]))
        self._run(_core.train, (*arrays, losses), batch, bool(own_rows), objective)
        return losses

    def backward(
        self, x: Data, y: Data, *, by_inputs: bool = False, member: int = 0, **objective: Unpack[Objective]
    ) -> Derivatives:
        """The objective over all the rows and, if asked, its derivatives by x. Those by the parameters stay on
        the device, for gradients() and update()."""
        arrays = objective_arrays(x, y, objective)
        dtype = _sum_type(*arrays[:2])
        loss = empty(arrays[0], (1,), dtype)
        inputs = empty(arrays[0], (arrays[0].shape[0], self.inputs), dtype) if by_inputs else None
        self._run(_core.backward, (*arrays, inputs, loss), True, operator.index(member), objective)
        return Derivatives(loss[0], inputs)

    def gradient(self, x: Data, y: Data, *, member: int = 0, **objective: Unpack[Objective]) -> Gradient:
        """backward(), with the loss and the derivatives by the parameters brought to the host."""
        found: Gradient = self._run(
            _core.gradient, objective_arrays(x, y, objective), operator.index(member), objective
        )
        return found

    def parameters(self, layer: int) -> LayerArrays:
        """A layer's own memory, to read or write: NumPy arrays on the CPU, and PyTorch tensors on a GPU. They
        are the network's until it is trained in f64 after f32, or the reverse."""
        return self._layer(layer, gradient=False)

    def gradients(self, layer: int) -> LayerArrays:
        """Likewise, where backward() leaves the layer's derivatives."""
        return self._layer(layer, gradient=True)

    def _layer(self, layer: int, gradient: bool) -> LayerArrays:
        def array(bias: bool) -> Array:
            view = _core.layer_array(self._core, layer, bias, gradient, self._session.ordinal)
            if self._session.ordinal < 0:
                return np.asarray(view)
            import torch

            self._session.core.synchronize()
            return torch.from_dlpack(view)

        with self._session.lock:
            return LayerArrays(array(False), array(True) if self._biased[layer] else None)

    def update(self) -> None:
        """One optimiser step on the gradient that backward() left."""
        self._run(_core.update, ())

    def download(self, member: int = 0) -> Mlp:
        """Raises NumericalError, naming the step, if training has diverged."""
        with self._session.lock:
            return _core.download(self._core, member)

    def snapshot(self, member: int = 0) -> TrainingState:
        with self._session.lock:
            return _core.snapshot(self._core, member)

    def upload(self, network: Mlp, member: int = 0) -> None:
        """Replaces the parameters, and keeps the optimiser's moments and count of steps."""
        with self._session.lock:
            _core.upload(self._core, network, member)

    def set_optimiser(self, optimiser: Optimiser, member: int = 0) -> None:
        with self._session.lock:
            _core.set_optimiser(self._core, optimiser, member)

    def __reduce__(self) -> tuple[object, ...]:
        states = [self.snapshot(member) for member in range(self.members)]
        return _restore_network, (states if self._is_ensemble else states[0], self._context)


def _restore_network(states: TrainingState | list[TrainingState], context: Context) -> Network:
    return Network(states, context=context)
