"""A fitted model: predictions, their uncertainty, and its file."""

from typing import Any, Literal, NamedTuple, TypedDict, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Data, doubles, empty, export, is_instance, numeric, same_kind, table, to_numpy
from ._labels import as_labels, class_numbers, parse_classes
from ._paths import Path, file_name
from .context import Context, Pool, call
from .data import ParseOptions, as_arrays
from .records import DeviationReport, Deviations, Doubles, Features, Mlp, Preparation, Scores, Task


class ReportOptions(TypedDict, total=False):
    """The truth g is taken to have |g(x) - g(x')| <= truth_constant |x - x'|^order, and each target to be
    within `noise` of it."""

    truth_constant: float | None  # the least that the rows allow
    order: float  # 1
    noise: float | None  # the error on unseen rows
    coverage: float  # 0.9, of the conformal interval
    keep_rows: bool  # False; puts the prepared training rows into the model, for locate()


class Interval(NamedTuple):
    lower: Array
    upper: Array


class Locations(NamedTuple):
    """One entry a row. Distances and bounds need a report that kept its rows."""

    reach: NDArray[np.str_]  # "near" a training row, "far" from all, or "unknown"
    distances: Array | None  # to the nearest training row
    bounds: Array | None  # on the error


class Model:
    """What fit() and load() return. It never changes, and any number of threads may use it at once.

    The columns of a pandas frame are matched by name, if the model has names. Values are f64, and those of a
    model with one output are a vector.
    """

    def __init__(self, core: _core.Model, classes: NDArray[Any] | None = None) -> None:
        self._core = core
        self._pool = Pool()
        self.kind = cast(Literal["nntt", "mlp", "elm", "rbf"], core.kind)
        self.task = cast(Task, core.task)
        self.inputs = len(core.preparation.scale)
        self.outputs = len(core.output_scale)
        self.feature_names: list[str] = core.feature_names  # each list may be empty
        self.target_names: list[str] = core.target_names
        if classes is None and self.task == "classification":
            classes = parse_classes(core.class_names) if core.class_names else np.arange(self.outputs)
        self.classes = classes  # the labels, in the order of the probabilities; None for regression

    @property
    def preparation(self) -> Preparation:
        return self._core.preparation

    @property
    def features(self) -> Features | None:
        """Gaussian or polynomial features of the prepared row, of which the network is the read-out."""
        return self._core.features

    @property
    def network(self) -> Mlp:
        """From prepared rows to outputs. Values, or class scores, are output * output_scale + output_offset."""
        return self._core.network

    @property
    def output_scale(self) -> Doubles:
        return self._core.output_scale

    @property
    def output_offset(self) -> Doubles:
        return self._core.output_offset

    @property
    def deviations(self) -> Deviations | None:
        """NN-Tt's two deviations."""
        return self._core.deviations

    @property
    def report(self) -> DeviationReport | None:
        """NN-Tt always has one, and another model if fit() was given `report`."""
        return self._core.report

    @property
    def error_bound(self) -> float | None:
        """On the error within report.delta of any training row."""
        return self._core.error_bound

    def _name_features(self, names: list[str]) -> None:
        """For a model that nobody has used yet."""
        _core.set_names(self._core, names, self.target_names, self._core.class_names, None)
        self.feature_names = names

    def _columns(self, x: Data) -> Data:
        if not self.feature_names or not is_instance(x, "pandas", "DataFrame"):
            return x
        names = list(x.columns)
        if names == self.feature_names or not any(isinstance(name, str) for name in names):
            return x
        if missing := [name for name in self.feature_names if name not in x.columns]:
            raise ValueError(f"x: it has no column {missing[0]!r}, which the model takes")
        return x[self.feature_names]

    def _run(self, x: Data, context: Context | None, jacobians: bool = False) -> Array:
        points = numeric(self._columns(x), "x")
        if len(points.shape) == 1 and self.inputs > 1:
            raise ValueError(
                f"x: a vector is one column, and the model takes {self.inputs}; one row is x[None]"
            )
        out = empty(points, (points.shape[0], self.outputs * (self.inputs if jacobians else 1)), "float64")
        views, gpu = export((points, None, out) if jacobians else (points, out, None))
        session = self._pool.borrow(context, gpu)
        try:
            session.resident = session.resident or _core.open_predictor(session.core, self._core)
            _core.predict(session.resident, *views)
        finally:
            session.lock.release()
        return out

    def _need(self, task: Task, what: str) -> None:
        if self.task != task:
            raise ValueError(f"model: {what} are for {task}, and its task is {self.task}")

    def predict(self, x: Data, *, context: Context | None = None) -> Array:
        """Values in the target's units, or each row's likeliest label."""
        values = self._run(x, context)
        if self.classes is not None:
            return same_kind(self.classes[to_numpy(values.argmax(1))], values)
        return values[:, 0] if self.outputs == 1 else values

    def probabilities(self, x: Data, *, context: Context | None = None) -> Array:
        """rows x classes."""
        self._need("classification", "probabilities")
        return self._run(x, context)

    def jacobian(self, x: Data, *, context: Context | None = None) -> Array:
        """The derivatives of the values or probabilities by the raw inputs: rows x outputs x inputs."""
        return self._run(x, context, jacobians=True).reshape(-1, self.outputs, self.inputs)

    def _targets(self, y: Data) -> Doubles:
        return doubles(y, "y") if self.classes is None else class_numbers(as_labels(y), self.classes)

    def score(self, x: Data, y: Data, *, context: Context | None = None) -> Scores:
        """The scores that fit() reports, on other rows."""
        return _core.score(self.task, to_numpy(self._run(x, context)), self._targets(y))

    def interval(self, x: Data, coverage: float | None = None, *, context: Context | None = None) -> Interval:
        """Conformal intervals around predict(x), by default with the report's coverage. The model must have a
        report with enough held-out rows."""
        self._need("regression", "intervals")
        values = self._run(x, context)
        lower, upper, _ = _core.conformal_intervals(self._core, to_numpy(values), coverage)
        shape = (-1,) if self.outputs == 1 else (-1, self.outputs)
        return Interval(same_kind(lower.reshape(shape), values), same_kind(upper.reshape(shape), values))

    def class_sets(self, x: Data, coverage: float | None = None, *, context: Context | None = None) -> Array:
        """The same for classes: rows x classes, true where a class is in the row's prediction set."""
        self._need("classification", "sets")
        values = self._run(x, context)
        _, _, members = _core.conformal_intervals(self._core, to_numpy(values), coverage)
        return same_kind(members.reshape(-1, self.outputs).astype(bool), values)

    def locate(self, x: Data, *, context: Context | None = None) -> Locations:
        """Whether each row is within report.delta of a training row. The model must have a report."""
        reach, *found = call(context, _core.locate, (table(self._columns(x), "x"),), self._core)
        distances, bounds = (same_kind(part, x) if len(part) == len(reach) else None for part in found)
        return Locations(np.array(["near", "far", "unknown"])[reach], distances, bounds)

    def with_report(
        self,
        x: Data,
        y: Data,
        held_out: Data,
        *,
        context: Context | None = None,
        **options: Unpack[ReportOptions],
    ) -> "Model":
        """A copy with a new deviation report. The model must have been fitted to all of x but the rows numbered
        in `held_out`. The options are truth_constant, order, noise, coverage and keep_rows."""
        arrays = table(self._columns(x), "x"), self._targets(y)
        return Model(
            call(context, _core.with_report, arrays, self._core, to_numpy(held_out), options), self.classes
        )

    def read_features(self, path: Path, **options: Unpack[ParseOptions]) -> Data:
        """The columns that the model takes, from a file that may hold more. What the reader skipped or assumed
        becomes a warning."""
        matrix, notes = _core.read_features(file_name(path), self._core, options)
        return as_arrays([matrix], notes)[0]

    def save(self, path: Path) -> None:
        """Writes the safetensors file that the command line reads, whole or not at all."""
        _core.save_model(file_name(path), self._core)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore_model, (_core.model_to_bytes(self._core), self.classes)

    def __repr__(self) -> str:
        return f"<fusefit.Model {self.kind}: {self.task}, {self.inputs} inputs, {self.outputs} outputs>"


def _restore_model(content: bytes, classes: NDArray[Any] | None) -> Model:
    return Model(_core.model_from_bytes(content), classes)


def load(path: Path) -> Model:
    """Reads what Model.save or `fusefit fit --out` wrote."""
    return Model(_core.load_model(file_name(path)))
