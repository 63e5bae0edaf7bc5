"""The fused MLP as a PyTorch module, and PyTorch's networks as fusefit's."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from . import _core
from ._arrays import empty, export, numeric
from .context import Context, Pool, Session
from .networks import MlpOptions, random_mlp
from .records import Activation, Layer, Mlp, TrainingState


class _Step(NamedTuple):
    """A layer without its parameters."""

    inputs: int
    outputs: int
    biased: bool
    activation: Activation
    skip: int


class _Shape(NamedTuple):
    steps: tuple[_Step, ...]
    leak: float

    def layers(self, parameters: Sequence[Any]) -> Iterator[tuple[_Step, Any, Any]]:
        """Each step with its weight and its bias or None, from a list of all that there are."""
        remaining = iter(parameters)
        return ((step, next(remaining), next(remaining) if step.biased else None) for step in self.steps)

    def network(self, parameters: Sequence[Any]) -> Mlp:
        return Mlp(
            [Layer(w, b, step.activation, step.skip) for step, w, b in self.layers(parameters)], self.leak
        )

    def unfused(self, x: Tensor, *parameters: Tensor) -> Tensor:
        """The same function in PyTorch's own operations, which it can trace and differentiate to any order."""
        functions: dict[str, Callable[[Tensor], Tensor]] = {
            "identity": lambda z: z,
            "relu": torch.relu,
            "leaky_relu": lambda z: nn.functional.leaky_relu(z, self.leak),
            "tanh": torch.tanh,
            "sigmoid": torch.sigmoid,
            "sine": torch.sin,
        }
        inputs = []
        for step, weight, bias in self.layers(parameters):
            inputs.append(x)
            x = nn.functional.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
            x = functions[step.activation](x)
            if step.skip:
                x = x + inputs[-step.skip]
        return x


class _Workspace:
    """A network of the library's on one device and stream. It holds nothing from call to call: PyTorch owns
    the parameters, and may change them in ways that leave no sign, so each pass copies them in."""

    def __init__(self, session: Session, shape: _Shape, parameters: Sequence[Tensor]) -> None:
        zeros = shape.network([np.zeros(parameter.shape) for parameter in parameters])
        precision = "f64" if parameters[0].dtype is torch.float64 else "auto"
        self.context = session.core
        self.network = _core.open_network(session.core, [TrainingState(zeros)], precision)
        self._ordinal, self._shape = session.ordinal, shape
        # Tensors that are made in inference mode could not be written outside it.
        with torch.inference_mode(False):
            self.parameters = self._views(gradient=False)

    @functools.cached_property
    def gradients(self) -> list[Tensor]:
        return self._views(gradient=True)

    def _views(self, gradient: bool) -> list[Tensor]:
        return [
            torch.from_dlpack(_core.layer_array(self.network, layer, bias, gradient, self._ordinal))
            for layer, step in enumerate(self._shape.steps)
            for bias in (False, True)[: 1 + step.biased]
        ]


@functools.cache
def _context(device: torch.device, threads: int) -> Context:
    return Context(str(device) if device.type == "cuda" else "cpu", threads)


@contextlib.contextmanager
def _workspace(pool: Pool, shape: _Shape, parameters: Sequence[Tensor], gpu: Any) -> Iterator[_Workspace]:
    """One that holds these parameters, on their device and its current stream."""
    first = parameters[0]
    session = pool.borrow(_context(first.device, torch.get_num_threads()), gpu, first.dtype)
    try:
        session.resident = session.resident or _Workspace(session, shape, parameters)
        torch._foreach_copy_(session.resident.parameters, parameters)
        yield session.resident
    finally:
        session.lock.release()


def _forward(pool: Pool, shape: _Shape, x: Tensor, *parameters: Tensor) -> Tensor:
    rows = numeric(x, "x")
    out = empty(rows, (x.shape[0], shape.steps[-1].outputs))
    views, gpu = export((rows, out))
    with _workspace(pool, shape, parameters, gpu) as workspace:
        _core.forward(workspace.context, views[0], views[1], workspace.network, False)
    return out


class _Fused(torch.autograd.Function):
    """Saves only its input: the backward kernel runs its own forward pass, in cache."""

    @staticmethod
    def forward(ctx: Any, pool: Pool, shape: _Shape, x: Tensor, *parameters: Tensor) -> Tensor:
        ctx.pool, ctx.shape = pool, shape
        ctx.save_for_backward(x, *parameters)
        return _forward(pool, shape, x, *parameters)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        x, *parameters = tensors = ctx.saved_tensors
        needed = ctx.needs_input_grad[2:]
        if torch.is_grad_enabled():  # create_graph: these derivatives will be differentiated in turn
            # The aliases keep apart a tensor that is given twice, or that x itself depends on.
            aliases = [
                tensor.view_as(tensor) if need else tensor
                for tensor, need in zip(tensors, needed, strict=True)
            ]
            wanted = [alias for alias, need in zip(aliases, needed, strict=True) if need]
            found = iter(
                torch.autograd.grad(ctx.shape.unfused(*aliases), wanted, upstream, create_graph=True)
            )
            return None, None, *(next(found) if need else None for need in needed)

        rows, by_parameters = numeric(x, "x"), any(needed[1:])
        by_inputs = empty(rows, x.shape) if needed[0] else None
        (inputs, targets, result), gpu = export((rows, numeric(upstream, "gradient"), by_inputs))
        with _workspace(ctx.pool, ctx.shape, parameters, gpu) as workspace:
            arrays = inputs, targets, None, None, None, result, None
            _core.backward(
                workspace.context, *arrays, workspace.network, by_parameters, 0, {"loss": "upstream"}
            )
            gradients = [
                torch.empty_like(parameter).copy_(workspace.gradients[k]) if needed[1 + k] else None
                for k, parameter in enumerate(parameters)
            ]
        return None, None, by_inputs, *gradients


def _is_transformed() -> bool:
    """Whether PyTorch needs to see each operation, and not only a result."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


class FusedMLP(nn.Module):
    """A multilayer perceptron whose forward and backward passes are each one fused kernel.

    `widths` lists the inputs first, and the options are those of fusefit.random_mlp. The state dict is that of
    the nn.Sequential with a Linear for each layer, followed by its activation unless that is the identity.
    """

    def __init__(
        self,
        widths: Sequence[int] | Mlp,
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **options: Unpack[MlpOptions],
    ) -> None:
        super().__init__()
        if not isinstance(widths, Mlp):
            network = random_mlp(widths, int(torch.randint(2**62, (), device="cpu")), **options)
        elif options:
            raise TypeError(f"{next(iter(options))}: an Mlp has its own")
        else:
            network = widths
            _core.check_mlp(network)
        steps = (_Step(k.inputs, k.outputs, k.bias.size > 0, k.activation, k.skip) for k in network.layers)
        self._shape = _Shape(tuple(steps), network.leak)
        self._pool = Pool()
        position = 0
        for layer in network.layers:
            linear = nn.Linear(layer.inputs, layer.outputs, layer.bias.size > 0, device, dtype)
            for parameter, values in zip(linear.parameters(), (layer.weight, layer.bias), strict=False):
                parameter.detach().copy_(torch.tensor(values, device="cpu"))
            self.add_module(str(position), linear)
            position += 1 if layer.activation == "identity" else 2

    @classmethod
    def from_module(cls, module: nn.Module) -> Self:
        """A fused copy of an nn.Sequential of Linear layers and activations, on its device and in its type."""
        network = to_mlp(module)
        first = next(module.parameters())
        return cls(network, device=first.device, dtype=first.dtype)

    def _tensors(self) -> list[Tensor]:
        linears = self._modules.values()
        return [tensor for linear in linears for tensor in (linear.weight, linear.bias) if tensor is not None]

    def forward(self, x: Tensor) -> Tensor:
        """x is (..., inputs), or a sparse matrix."""
        parameters = self._tensors()
        inputs, outputs = self._shape.steps[0].inputs, self._shape.steps[-1].outputs
        if _is_transformed():
            return self._shape.unfused(x, *parameters)
        first = parameters[0]
        if x.ndim == 0 or x.shape[-1] != inputs:
            raise ValueError(f"x: its shape is {tuple(x.shape)}, and the network takes {inputs} inputs")
        if x.device != first.device:
            raise ValueError(f"x: it is on {x.device}, and the network on {first.device}")
        kind = "cuda" if x.is_cuda else "cpu"
        if (
            torch.is_autocast_enabled(kind)
            and x.is_floating_point()
            and torch.float64 not in (x.dtype, first.dtype)
        ):
            x = x.to(torch.get_autocast_dtype(kind))
        elif x.dtype != first.dtype:
            raise ValueError(f"x: its type is {x.dtype}, and the network's is {first.dtype}")
        run = _Fused.apply if torch.is_grad_enabled() else _forward
        if x.ndim == 2:
            return run(self._pool, self._shape, x, *parameters)
        out = run(self._pool, self._shape, x.reshape(-1, inputs), *parameters)
        return out.reshape(*x.shape[:-1], outputs)

    def extra_repr(self) -> str:
        return f"activations={[step.activation for step in self._shape.steps]}"


_ACTIVATIONS: dict[object, Activation] = {
    nn.ReLU.forward: "relu",
    nn.LeakyReLU.forward: "leaky_relu",
    nn.Tanh.forward: "tanh",
    nn.Sigmoid.forward: "sigmoid",
}


def _leaves(module: nn.Module) -> Iterator[nn.Module]:
    if module._forward_hooks or module._forward_pre_hooks:
        raise ValueError(f"module: a {type(module).__name__} has hooks, which may change what it computes")
    if type(module).forward is nn.Sequential.forward:
        for child in module:
            yield from _leaves(child)
    else:
        yield module


def to_mlp(module: nn.Module) -> Mlp:
    """A copy of a FusedMLP, or of an nn.Sequential of Linear, ReLU, LeakyReLU, Tanh and Sigmoid modules. It
    passes over Identity, Flatten, and Dropout in eval mode, and refuses any other."""
    layers: list[Layer] = []
    leaks = set()
    for leaf in _leaves(module):
        # A subclass counts only if it computes what its parent does.
        forward, name = type(leaf).forward, type(leaf).__name__
        if forward is FusedMLP.forward:
            layers += leaf._shape.network([tensor.clone() for tensor in leaf._tensors()]).layers
            leaks |= {leaf._shape.leak for step in leaf._shape.steps if step.activation == "leaky_relu"}
        elif forward is nn.Linear.forward:
            layers.append(Layer(*(part.clone() for part in (leaf.weight, leaf.bias) if part is not None)))
        elif forward in _ACTIVATIONS:
            if not layers or layers[-1].activation != "identity" or layers[-1].skip:
                raise ValueError(f"module: a {name} does not follow a Linear")
            layers[-1] = replace(layers[-1], activation=_ACTIVATIONS[forward])
            leaks |= {leaf.negative_slope} if forward is nn.LeakyReLU.forward else set()
        elif forward is nn.Dropout.forward:
            if leaf.training and leaf.p > 0:
                raise ValueError("module: a Dropout is in training mode, and so is no function; call eval()")
        elif forward is not nn.Identity.forward and (forward is not nn.Flatten.forward or layers):
            raise ValueError(f"module: a {name} there is not supported")
    if len(leaks) > 1:
        raise ValueError("module: its leaky ReLUs have different slopes")
    network = Mlp(layers, *leaks)
    _core.check_mlp(network)
    return network
