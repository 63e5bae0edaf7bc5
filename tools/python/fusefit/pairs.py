"""Reductions over all pairs of points. Results are those of an f64 scan, and ties go to the lowest index."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from . import _core
from ._arrays import Array, Data, numeric, output, same_kind, to_numpy, width
from .context import Context, call
from .ranks import Ranks, collective, transport
from .records import Doubles, ExtremePair


class PointSets:
    """A batch of sets, end to end: set s has the rows offsets[s]:offsets[s + 1]. It meets only set s of
    another batch, and the indices in results count from the start of their set."""

    def __init__(self, points: Data, offsets: Data) -> None:
        self.points = points
        self.offsets = to_numpy(offsets)


class Neighbours(NamedTuple):
    """Each is queries x count, nearest first. A place with no candidate left has inf and -1."""

    distances: Array
    indices: Array


class PointSlopes(NamedTuple):
    slopes: Array
    partners: Array  # -1 where no slope is above 0


class Envelopes(NamedTuple):
    lower: Array
    upper: Array


def _split(ranks: Ranks | None, **sets: Data) -> tuple[list[Array], list[Any]]:
    """The points of each argument, and how each is divided: by offsets, among ranks, or not at all."""
    arrays, parts = [], []
    batches = 0
    for name, given in sets.items():
        is_batch = isinstance(given, PointSets)
        arrays.append(numeric(given.points if is_batch else given, name))
        parts.append(given.offsets if is_batch else transport(ranks))
        batches += is_batch
    if 0 < batches < len(sets):
        raise ValueError(f"{' and '.join(sets)}: either both are PointSets, or neither is")
    if batches and ranks is not None:
        raise ValueError("ranks: PointSets cannot be spread over ranks")
    return arrays, parts


def _one_or_each(pairs: list[ExtremePair], given: Data) -> Any:
    return pairs if isinstance(given, PointSets) else pairs[0]


@collective
def nearest(
    queries: Data,
    points: Data | None = None,
    *,
    count: int = 1,
    skip: Literal["none", "same_index", "identical"] | None = None,
    context: Context | None = None,
    ranks: Ranks | None = None,
) -> Neighbours:
    """The `count` nearest points of each query. Without `points`, those among the other queries.

    skip: the candidates that a query passes over; "identical" is every point at distance 0.
    """
    options = {"count": count, "skip": skip or ("same_index" if points is None else "none")}
    if points is None:
        arrays, parts = (2 * one for one in _split(ranks, queries=queries))
    else:
        arrays, parts = _split(ranks, queries=queries, points=points)
    indices, distances = call(context, _core.nearest, arrays, *parts, options)
    like = arrays[0]
    return Neighbours(
        same_kind(distances.reshape(-1, count), like), same_kind(indices.reshape(-1, count), like)
    )


@overload
def hausdorff(  # type: ignore[overload-overlap]
    a: PointSets,
    b: PointSets,
    *,
    directed: bool = ...,
    percentile: float = ...,
    context: Context | None = ...,
) -> list[ExtremePair]: ...
@overload
def hausdorff(
    a: object,
    b: object,
    *,
    directed: bool = ...,
    percentile: float = ...,
    context: Context | None = ...,
    ranks: Ranks | None = ...,
) -> ExtremePair: ...
@collective
def hausdorff(
    a: Data,
    b: Data,
    *,
    directed: bool = False,
    percentile: float = 100,
    context: Context | None = None,
    ranks: Ranks | None = None,
) -> Any:
    """The Hausdorff distance, with its row of a and its row of b; for PointSets, one a set.

    directed: from a to b alone, and not the larger of the two directions.
    percentile: of a direction's nearest distances, as NumPy's percentile takes it.
    """
    arrays, parts = _split(ranks, a=a, b=b)
    options = {"directed": directed, "percentile": percentile}
    return _one_or_each(call(context, _core.hausdorff, arrays, *parts, options), a)


@overload
def diameter(x: PointSets, *, context: Context | None = ...) -> list[ExtremePair]: ...  # type: ignore[overload-overlap]
@overload
def diameter(x: object, *, context: Context | None = ..., ranks: Ranks | None = ...) -> ExtremePair: ...
@collective
def diameter(x: Data, *, context: Context | None = None, ranks: Ranks | None = None) -> Any:
    """The largest distance between two rows; for PointSets, one a set."""
    arrays, parts = _split(ranks, x=x)
    return _one_or_each(call(context, _core.diameter, arrays, *parts), x)


def distance_matrix(a: Data, b: Data, *, out: Array | None = None, context: Context | None = None) -> Array:
    """|a[i] - b[j]|, rounded once to a's type or that of `out`. For PointSets it is as wide as the largest set
    of b, with inf in a row's places beyond its own set."""
    (first, second), parts = _split(None, a=a, b=b)
    columns = int(np.diff(b.offsets).max(initial=0)) if isinstance(b, PointSets) else second.shape[0]
    out = output(out, first, (first.shape[0], columns))
    call(context, _core.distance_matrix, (first, second, out), *parts)
    return out


@collective
def lipschitz_ratio(
    x: Data,
    y: Data,
    *,
    order: float = 1,
    noise: float = 0,
    context: Context | None = None,
    ranks: Ranks | None = None,
) -> Any:
    """What lipschitz(x, y) computes."""
    (points,), parts = _split(ranks, x=x)
    options = {"order": order, "noise": noise}
    return _one_or_each(call(context, _core.lipschitz_ratio, (points, numeric(y, "y")), *parts, options), x)


@collective
def point_slopes(
    x: Data,
    y: Data,
    *,
    order: float = 1,
    noise: float = 0,
    context: Context | None = None,
    ranks: Ranks | None = None,
) -> PointSlopes:
    """Each point's largest max(0, |y_i - y_j| - 2 noise) / |x_i - x_j|^order, and the j of that pair."""
    (points,), parts = _split(ranks, x=x)
    found = call(
        context, _core.point_slopes, (points, numeric(y, "y")), *parts, {"order": order, "noise": noise}
    )
    return PointSlopes(*(same_kind(part, points) for part in found))


@collective
def modulus_of_continuity(
    x: Data, y: Data, scales: Data, *, context: Context | None = None, ranks: Ranks | None = None
) -> Array:
    """For each scale, the largest |y_i - y_j| among pairs with |x_i - x_j| <= scale; for PointSets, a row of
    those a set."""
    (points,), parts = _split(ranks, x=x)
    scales = to_numpy(scales)
    found = call(context, _core.modulus_of_continuity, (points, numeric(y, "y")), *parts, scales)
    sets = (len(x.offsets) - 1,) if isinstance(x, PointSets) else ()
    return same_kind(found.reshape(sets + scales.shape), points)


@collective
def envelopes(
    queries: Data,
    x: Data,
    y: Data,
    constant: float,
    *,
    order: float = 1,
    noise: float = 0,
    context: Context | None = None,
    ranks: Ranks | None = None,
) -> Envelopes:
    """The least and the most that a function can be at the queries, if its slopes are at most `constant` and
    it is within `noise` of the data. Each column of y is taken alone."""
    arrays, parts = _split(ranks, queries=queries, x=x)
    values = numeric(y, "y")
    options = {"order": order, "noise": noise}
    found: tuple[Doubles, Doubles] = call(
        context, _core.envelopes, (*arrays, values), *parts, constant, options
    )
    shape = (-1, width(values))[: len(values.shape)]
    return Envelopes(*(same_kind(part.reshape(shape), arrays[0]) for part in found))
