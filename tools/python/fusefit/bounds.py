"""Lipschitz constants, of data and of functions, in the Euclidean norm on both sides."""

from typing import Any, overload

from . import _core
from ._arrays import Data, is_instance, table
from .context import Context, call
from .model import Model
from .networks import Network
from .pairs import PointSets, lipschitz_ratio
from .ranks import Ranks
from .records import ExtremePair, LipschitzBracket, Mlp


def lipschitz_bracket(
    subject: Any,
    *,
    points: Data | None = None,
    steps: int | None = None,
    seed: int = 0,
    context: Context | None = None,
) -> LipschitzBracket:
    if is_instance(subject, "torch.nn", "Module"):
        from .torch import to_mlp

        subject = to_mlp(subject)
    elif isinstance(subject, Network):
        if subject.members > 1:
            raise ValueError("network: it is an ensemble; download() gives one member")
        subject = subject.download()
    elif isinstance(model := getattr(subject, "model_", subject), Model):
        subject, points = model._core, model._columns(points)
    elif not isinstance(subject, Mlp):
        raise TypeError(
            f"lipschitz takes x and y, or a fitted model or a network, not a {type(subject).__name__}"
        )
    starts = None if points is None else table(points, "points")
    return call(context, _core.bracket, (starts,), subject, {"steps": steps, "seed": seed})


@overload
def lipschitz(
    x: PointSets, y: Data, *, order: float = ..., noise: float = ..., context: Context | None = ...
) -> list[ExtremePair]: ...
@overload
def lipschitz(
    x: object,
    y: Data,
    *,
    order: float = ...,
    noise: float = ...,
    context: Context | None = ...,
    ranks: Ranks | None = ...,
) -> ExtremePair: ...
@overload
def lipschitz(
    x: object,
    *,
    points: Data | None = ...,
    steps: int | None = ...,
    seed: int = ...,
    context: Context | None = ...,
) -> LipschitzBracket: ...
def lipschitz(x: Any, y: Data | None = None, **options: Any) -> Any:
    """The Lipschitz constant of data, or a bracket on that of a function.

    lipschitz(x, y, order=1, noise=0) is the largest max(0, |y_i - y_j| - 2 noise) / |x_i - x_j|^order, with
    its two rows. It is infinite where equal points have different values.

    lipschitz(function, points=None, steps=None, seed=0) takes a Model, a fitted estimator, an Mlp, a Network,
    or a PyTorch Sequential or FusedMLP. The search for the lower bound starts from `points`, and `steps`
    tighten the certified upper bound. A classifier's function is its scores, before the softmax.
    """
    return lipschitz_bracket(x, **options) if y is None else lipschitz_ratio(x, y, **options)
