"""Ridge regression on features: the read-out b and intercept that minimise

sum over rows of weight |features(x) b + intercept - y|^2 + ridge |b|^2
"""

from typing import Literal, Self, TypedDict, Unpack

from . import _core
from ._arrays import Array, Data, doubles, numeric, optional, output, table, to_numpy
from .context import Context, Session, call
from .ranks import Ranks, collective, transport
from .records import FeatureKind, Features, Mlp, Readout, RidgeSolution, RidgeState, Route


class FeatureOptions(TypedDict, total=False):
    kind: FeatureKind  # "relu"
    count: int  # 1024
    scale: float  # 1; above it, features vary faster
    degree: int  # 3, of polynomial features
    seed: int  # 0


class RidgeOptions(TypedDict, total=False):
    ridge: float | None  # None: the criterion chooses it. 0 gives the solution of least norm
    criterion: Literal["gcv", "leave_one_out"]  # by the number of rows
    route: Route  # "auto"
    intercept: bool  # True
    tolerance: (
        float | None
    )  # the share of the squared residuals by which the objective may exceed its minimum


def random_features(inputs: int, **options: Unpack[FeatureOptions]) -> Features:
    """Features for inputs of variance 1. The options are kind, count, scale, degree and seed."""
    return _core.random_features(inputs, options)


def sampled_features(x: Data, y: Data, **options: Unpack[FeatureOptions]) -> Features:
    """Features that lie where the data is steep. The options are those of random_features."""
    return _core.sampled_features(table(x, "x"), doubles(y, "y"), options)


def directed_features(directions: Data, **options: Unpack[FeatureOptions]) -> Features:
    """Features whose directions, or centres, are these rows. The options are those of random_features."""
    return _core.directed_features(doubles(directions, "directions"), options)


def linear_features(inputs: int) -> Features:
    """The inputs themselves, for a design matrix that the caller has made."""
    return _core.linear_features(inputs)


def _samples(x: Data, y: Data, weights: Data | None) -> tuple[Array, Array, Array]:
    return numeric(x, "x"), numeric(y, "y"), optional(weights, "weights")


@collective
def solve_ridge(
    features: Features,
    x: Data,
    y: Data,
    *,
    weights: Data | None = None,
    context: Context | None = None,
    ranks: Ranks | None = None,
    **options: Unpack[RidgeOptions],
) -> RidgeSolution:
    """Solves in memory that does not grow with the rows. The options are ridge, criterion, route, intercept
    and tolerance."""
    return call(context, _core.solve_ridge, _samples(x, y, weights), features, transport(ranks), options)[0]


def solve_ridge_batch(
    features: Features,
    x: Data,
    y: Data,
    bounds: Data,
    *,
    weights: Data | None = None,
    context: Context | None = None,
    **options: Unpack[RidgeOptions],
) -> list[RidgeSolution]:
    """Independent problems, side by side: problem p has the rows bounds[p]:bounds[p + 1]."""
    return call(context, _core.solve_ridge, _samples(x, y, weights), features, to_numpy(bounds), options)


def evaluate(
    features: Features, readout: Readout, x: Data, *, out: Array | None = None, context: Context | None = None
) -> Array:
    """The values at x, rows x outputs, in f64 or the type of `out`. No matrix of features is stored."""
    points = numeric(x, "x")
    out = output(out, points, (points.shape[0], readout.outputs), "float64")
    call(context, _core.evaluate, (points, out), features, readout)
    return out


def operator_rows(features: Features, x: Data, operators: Data, *, context: Context | None = None) -> Array:
    """The rows of a collocation method, in f64: (c_0 + c_1 d/dx_1 + ... + c_d d/dx_d + c_d+1 Laplacian) of each
    feature at each point. `operators` has a row c for each point, or is one c for all."""
    points, coefficients = numeric(x, "x"), numeric(operators, "operators")
    if len(coefficients.shape) == 1:
        coefficients = coefficients[None]
    out = output(None, points, (points.shape[0], features.count), "float64")
    call(context, _core.operator_rows, (points, coefficients, out), features)
    return out


def as_network(features: Features, readout: Readout) -> Mlp:
    """The same function as a network with one hidden layer."""
    return _core.as_network(features, readout)


class RidgeAccumulator:
    """A ridge problem whose rows are each seen once. The options are those of solve_ridge."""

    def __init__(
        self,
        features: Features,
        outputs: int = 1,
        *,
        context: Context | None = None,
        **options: Unpack[RidgeOptions],
    ) -> None:
        self._arguments = features, outputs, context, options
        self._session = Session.open(context)
        self._core = _core.open_accumulator(self._session.core, features, outputs, options)

    def add(self, x: Data, y: Data, *, weights: Data | None = None) -> Self:
        """A batch that is refused leaves no trace."""
        self._session.run(_core.add_rows, self._core, _samples(x, y, weights))
        return self

    def merge(self, other: "RidgeAccumulator | RidgeState") -> Self:
        """Adds the rows of an accumulator with the same features, outputs and intercept option."""
        state = other.state() if isinstance(other, RidgeAccumulator) else other
        with self._session.lock:
            _core.merge_state(self._core, state)
        return self

    def state(self) -> RidgeState:
        with self._session.lock:
            return self._core.state()

    def solve(self) -> RidgeSolution:
        """The solution for the rows so far; more can follow."""
        with self._session.lock:
            return self._core.solve()

    def __reduce__(self) -> tuple[object, ...]:
        return _restore_accumulator, (*self._arguments, self.state())


def _restore_accumulator(
    features: Features, outputs: int, context: Context | None, options: RidgeOptions, state: RidgeState
) -> RidgeAccumulator:
    return RidgeAccumulator(features, outputs, context=context, **options).merge(state)
