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


def _split(given: Data, name: str, ranks: Ranks | None) -> tuple[Array, Any]:
    """The points, and how they are divided: by offsets, among ranks, or not at all."""
    if not isinstance(given, PointSets):
        return numeric(given, name), transport(ranks)
    if ranks is not None:
        raise ValueError("ranks: PointSets cannot be spread over ranks")
    return numeric(given.points, name), given.offsets


def _split_two(
    a: Data, a_name: str, b: Data, b_name: str, ranks: Ranks | None
) -> tuple[Array, Array, Any, Any]:
    if isinstance(a, PointSets) != isinstance(b, PointSets):
        raise ValueError(f"{a_name} and {b_name}: either both are PointSets, or neither is")
    first, a_parts = _split(a, a_name, ranks)
    second, b_parts = _split(b, b_name, ranks)
    return first, second, a_parts, b_parts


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
        a, a_parts = b, b_parts = _split(queries, "queries", ranks)
    else:
        a, b, a_parts, b_parts = _split_two(queries, "queries", points, "points", ranks)
    distances, indices = call(context, _core.nearest, (a, b), a_parts, b_parts, options)
    return Neighbours(same_kind(distances, a), same_kind(indices, a))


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
    first, second, *parts = _split_two(a, "a", b, "b", ranks)
    options = {"directed": directed, "percentile": percentile}
    return _one_or_each(call(context, _core.hausdorff, (first, second), *parts, options), a)


@overload
def diameter(x: PointSets, *, context: Context | None = ...) -> list[ExtremePair]: ...  # type: ignore[overload-overlap]
@overload
def diameter(x: object, *, context: Context | None = ..., ranks: Ranks | None = ...) -> ExtremePair: ...
@collective
def diameter(x: Data, *, context: Context | None = None, ranks: Ranks | None = None) -> Any:
    """The largest distance between two rows; for PointSets, one a set."""
    points, parts = _split(x, "x", ranks)
    return _one_or_each(call(context, _core.diameter, (points,), parts), x)


def distance_matrix(a: Data, b: Data, *, out: Array | None = None, context: Context | None = None) -> Array:
    """|a[i] - b[j]|, rounded once to a's type or that of `out`. For PointSets it is as wide as the largest set
    of b, with inf in a row's places beyond its own set."""
    first, second, *parts = _split_two(a, "a", b, "b", None)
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
    points, parts = _split(x, "x", ranks)
    options = {"order": order, "noise": noise}
    return _one_or_each(call(context, _core.lipschitz_ratio, (points, numeric(y, "y")), parts, options), x)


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
    points, parts = _split(x, "x", ranks)
    found = call(
        context, _core.point_slopes, (points, numeric(y, "y")), parts, {"order": order, "noise": noise}
    )
    return PointSlopes(*(same_kind(part, points) for part in found))


@collective
def modulus_of_continuity(
    x: Data, y: Data, scales: Data, *, context: Context | None = None, ranks: Ranks | None = None
) -> Array:
    """For each scale, the largest |y_i - y_j| among pairs with |x_i - x_j| <= scale; for PointSets, a row of
    those a set."""
    points, parts = _split(x, "x", ranks)
    scales = to_numpy(scales)
    found = call(context, _core.modulus_of_continuity, (points, numeric(y, "y")), parts, scales)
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
    first, points, *parts = _split_two(queries, "queries", x, "x", ranks)
    values = numeric(y, "y")
    options = {"order": order, "noise": noise}
    found: tuple[Doubles, Doubles] = call(
        context, _core.envelopes, (first, points, values), *parts, constant, options
    )
    shape = (-1, width(values))[: len(values.shape)]
    return Envelopes(*(same_kind(part.reshape(shape), first) for part in found))
