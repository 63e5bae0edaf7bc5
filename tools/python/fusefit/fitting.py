"""Models of data, and of functions."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from . import _core
from ._arrays import Data, doubles, is_instance, table, to_numpy, width
from ._labels import as_labels, class_numbers, classes_of, look_like_classes, parse_classes
from .context import Context, call
from .data import Dataset
from .model import Model, ReportOptions
from .records import (
    Activation,
    Doubles,
    FeatureKind,
    FitReport,
    Preparation,
    Progress,
    Route,
    SurrogateReport,
    Task,
)


class TrainingOptions(TypedDict, total=False):
    hidden: Sequence[int]  # (50, 50)
    activation: Activation  # "relu"; for a surrogate, "tanh"
    residual: int  # 0; if k > 0, the hidden layers after the first form residual blocks of k
    batch: int  # 64
    rate: float | None  # these two follow from the data and the depth
    decay: float | None
    seed: int  # 0


class FitOptions(TrainingOptions, total=False):
    model: Literal["nntt", "mlp", "elm", "rbf"]  # "nntt"
    holdout: float  # 0.2 of the rows are kept back for the test scores and the intervals
    epochs: int | None  # exactly this many; None lets the data decide
    ridge: float | None  # of the Gaussian function or the read-out; None chooses it
    runs: int  # 1 network; more train at once, with the seeds from `seed` on
    split_seed: int | None  # `seed`
    preparation: Preparation | None  # None chooses it
    loss: Literal["mse", "huber", "cross_entropy"]  # "mse"; only "mlp" takes another
    method: Literal["adamw", "sgd"]  # "adamw"
    schedule: Literal["cosine", "linear", "exponential"] | None  # "cosine"; None keeps the rate constant
    warmup_steps: int  # 0
    patience: int | None  # stops after this many epochs without a new least loss on the validation rows
    validation: float  # 0.1 of the training rows, if there is a patience
    plain_start: bool  # False
    auto_width: bool  # False; replaces `hidden` by one layer, as wide as Barron's rule says
    # For "elm" and "rbf".
    features: int | None  # 1024
    feature_kind: FeatureKind | None  # the activation
    sampled: bool  # False; an ELM's weights lie where the data is steep
    scale: float  # 1; above it, features vary faster
    degree: int  # 3
    route: Route  # "auto"


class SurrogateOptions(TrainingOptions, total=False):
    points: int  # 576,000 to train on
    test_points: int  # 4096
    tolerance: float | None  # training stops once the RMS error on fresh points is below it
    report: ReportOptions


class Fit(NamedTuple):
    model: Model
    report: FitReport


class Surrogate(NamedTuple):
    model: Model
    report: SurrogateReport


_FEATURE_OPTIONS = {
    "features": "count",
    "feature_kind": "kind",
    "sampled": "sampled",
    "scale": "scale",
    "degree": "degree",
    "route": "route",
}


def _names(data: Data) -> list[str]:
    """Those of a frame's columns, or a series's own."""
    if is_instance(data, "pandas", "DataFrame"):
        names = list(data.columns)
    else:
        names = [data.name] if is_instance(data, "pandas", "Series") else []
    return names if all(isinstance(name, str) for name in names) else []


def fit(
    x: Data | Dataset,
    y: Data | None = None,
    *,
    task: Task | Literal["auto"] = "auto",
    report: bool | ReportOptions = False,
    progress: Callable[[Progress], object] | None = None,
    context: Context | None = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Splits the rows, prepares them, trains a model and scores it. Ctrl-C ends the call.

    x, y: one row a sample, with values or labels as y; or a Dataset alone.
    task: "auto" means classification for text, categorical or two-valued targets.
    report: gives the model a deviation report, which intervals need. NN-Tt always has one.
    progress: called at each phase and step. If it returns True during training, the networks are scored as
        they stand; in another phase, CancelledError is raised.
    options: model, hidden, epochs, holdout, seed and the others of FitOptions.
    """
    source, classes, class_names = None, None, []
    if isinstance(x, Dataset):
        if y is not None or task not in ("auto", x.task):
            raise ValueError("y, task: a Dataset has its own; read_dataset takes others")
        source, task, names = x._file, x.task, (x.feature_names, x.target_names)
        if task == "classification":
            classes, class_names = parse_classes(x.class_names), x.class_names
        x, y = x.x, x.y
    elif y is None:
        raise TypeError("y: a fit needs targets")
    else:
        names = _names(x), _names(y)

    labels = as_labels(y)
    if task == "auto":
        task = "classification" if look_like_classes(y, labels) else "regression"
    if task == "classification" and classes is None:
        classes = classes_of(labels)
        class_names = classes.astype(str).tolist()
    targets = doubles(y, "y") if classes is None else class_numbers(labels, classes)

    given: dict[str, Any] = dict(options, task=task)
    given["features"] = {field: given.pop(name) for name, field in _FEATURE_OPTIONS.items() if name in given}
    given["report"] = report if isinstance(report, dict) else {} if report else None
    model, fit_report = call(context, _core.fit, (table(x, "x"), targets), given, progress)
    _core.set_names(model, *names, class_names, source)
    return Fit(Model(model, classes), fit_report)


def fit_surrogate(
    function: Callable[[Doubles], Data],
    lower: Data | None = None,
    upper: Data | None = None,
    *,
    rows: Data | None = None,
    outputs: int = 1,
    progress: Callable[[Progress], object] | None = None,
    context: Context | None = None,
    **options: Unpack[SurrogateOptions],
) -> Surrogate:
    """NN-Tt on a function that can be evaluated anywhere: every step trains on fresh points.

    function: takes count x inputs points, a few thousand at a time, and returns count x outputs values.
    lower, upper: the corners of the box that it is to cover; or else
    rows: samples, whose surroundings it is to cover.
    options: hidden, points, tolerance and the others of SurrogateOptions.
    """
    if (lower is None) != (upper is None) or (lower is None) == (rows is None):
        raise TypeError("the domain is either `lower` and `upper`, or `rows`")

    def values_at(points: Doubles) -> Doubles:
        values = doubles(function(points), "function")
        if (len(values), width(values)) != (len(points), outputs):
            raise ValueError(
                f"function: it gave the shape {values.shape} for {len(points)} x {outputs} outputs"
            )
        return values

    box = {"lower": to_numpy(lower), "upper": to_numpy(upper)} if rows is None else None
    samples = None if rows is None else table(rows, "rows")
    model, report = call(context, _core.fit_surrogate, (samples,), box, values_at, outputs, options, progress)
    _core.set_names(model, _names(rows), [], [], None)
    return Surrogate(Model(model), report)
