"""The fused MLP as a PyTorch module, and PyTorch's networks as fusefit's."""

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
    """A network of the library's on one device and stream. PyTorch owns the parameters, and may change them in
    ways that leave no sign, so each forward pass copies them in."""

    def __init__(self, session: Session, shape: _Shape, parameters: Sequence[Tensor]) -> None:
        zeros = shape.network([np.zeros(parameter.shape) for parameter in parameters])
        precision = "f64" if parameters[0].dtype is torch.float64 else "auto"
        self.context = session.core
        self.network = _core.open_network(session.core, [TrainingState(zeros)], precision)
        self.kept_columns = _core.kept_columns(self.network)
        self.kept_type = torch.float64 if precision == "f64" else torch.float32
        self._lock = session.lock
        self._owner: object = None  # stands for the pass whose parameters it holds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def hold(self, parameters: Sequence[Tensor], gpu: Any, owner: object) -> None:
        if self._owner is owner:
            return
        views, place = export([tensor.resolve_neg() if tensor.is_neg() else tensor for tensor in parameters])
        if place != gpu:
            raise ValueError(f"the network is on {gpu or 'cpu'}, and one of its parameters on {place}")
        self._owner = None  # in case the copy fails half-way
        _core.write_parameters(self.context, views, self.network)
        self._owner = owner


@functools.cache
def _context(device: torch.device, threads: int) -> Context:
    return Context(str(device) if device.type == "cuda" else "cpu", threads)


def _workspace(
    pool: Pool, shape: _Shape, parameters: Sequence[Tensor], gpu: Any, owner: object
) -> _Workspace:
    """For a `with` block: one that holds these parameters, on their device and its current stream."""
    first = parameters[0]
    session = pool.borrow(_context(first.device, torch.get_num_threads()), gpu, first.dtype)
    try:
        workspace: _Workspace = session.resident or _Workspace(session, shape, parameters)
        session.resident = workspace
        workspace.hold(parameters, gpu, owner)
    except BaseException:
        session.lock.release()
        raise
    return workspace


def _forward(
    pool: Pool, shape: _Shape, owner: object, x: Tensor, parameters: Sequence[Tensor], keep: bool
) -> tuple[Tensor, Tensor | None]:
    """The outputs and, if asked, what a backward pass should not repeat. `owner` is a new object, by which that
    pass can tell that the parameters are still in place."""
    rows = numeric(x, "x")
    out = empty(rows, (x.shape[0], shape.steps[-1].outputs))
    views, gpu = export((rows, out))
    with _workspace(pool, shape, parameters, gpu, owner) as workspace:
        kept = kept_view = None
        if keep and workspace.kept_columns:
            kept = out.new_empty((len(out), workspace.kept_columns), dtype=workspace.kept_type)
            (kept_view,), _ = export((kept,))
        _core.forward_keeping(workspace.context, views[0], views[1], kept_view, workspace.network)
    return out, kept


def _infer(pool: Pool, shape: _Shape, x: Tensor, *parameters: Tensor) -> Tensor:
    return _forward(pool, shape, object(), x, parameters, False)[0]


class _Fused(torch.autograd.Function):
    """Saves its input and the products of wide layers: the backward kernel repeats the rest, in cache."""

    @staticmethod
    def forward(ctx: Any, pool: Pool, shape: _Shape, x: Tensor, *parameters: Tensor) -> Tensor:
        ctx.place = _, _, owner = pool, shape, object()
        out, kept = _forward(pool, shape, owner, x, parameters, True)
        ctx.save_for_backward(kept, x, *parameters)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        pool, shape, owner = ctx.place
        kept, *tensors = ctx.saved_tensors
        needed = ctx.needs_input_grad[2:]
        if torch.is_grad_enabled():  # create_graph: these derivatives will be differentiated in turn
            # The aliases keep apart a tensor that is given twice, or that x itself depends on.
            aliases = [
                tensor.view_as(tensor) if need else tensor
                for tensor, need in zip(tensors, needed, strict=True)
            ]
            wanted = [alias for alias, need in zip(aliases, needed, strict=True) if need]
            found = iter(torch.autograd.grad(shape.unfused(*aliases), wanted, upstream, create_graph=True))
            return None, None, *(next(found) if need else None for need in needed)

        x, *parameters = tensors
        rows = numeric(x, "x")
        by_inputs = empty(rows, x.shape) if needed[0] else None
        gradients = [
            torch.empty_like(parameter) if need else None
            for parameter, need in zip(parameters, needed[1:], strict=True)
        ]
        arrays = rows, numeric(upstream, "gradient"), kept, by_inputs, *gradients
        (inputs, targets, products, result, *results), gpu = export(arrays)
        with _workspace(pool, shape, parameters, gpu, owner) as workspace:
            _core.pass_back(workspace.context, inputs, targets, products, result, results, workspace.network)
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
        run = _Fused.apply if torch.is_grad_enabled() else _infer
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
