"""Plain data: networks on the host, features, options and reports. The fields are those of the C++ structs of
the same names, whose headers say more of each."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import to_numpy

Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Activation: TypeAlias = Literal["identity", "relu", "leaky_relu", "tanh", "sigmoid", "sine"]
FeatureKind: TypeAlias = Literal[
    "relu", "tanh", "sigmoid", "sine", "fourier", "polynomial", "gaussian", "linear"
]
Element: TypeAlias = Literal["f64", "f32", "bf16", "f16"]
Route: TypeAlias = Literal["auto", "iterative", "gram", "qr"]
Stop: TypeAlias = Literal["step_cap", "epochs", "deviation", "patience", "cancelled"]
Task: TypeAlias = Literal["regression", "classification"]


def _nothing() -> Doubles:
    return np.empty(0)


def _shape(record: object, name: str, rows: int, columns: int) -> None:
    """Gives a matrix that the library holds flat its shape."""
    values = to_numpy(getattr(record, name))
    if values.ndim == 2 and (values.shape[0] != rows or columns not in (-1, values.shape[1])):
        raise ValueError(f"{name}: its shape is {values.shape}, and should be {rows} x {columns}")
    object.__setattr__(record, name, values.reshape(rows, columns) if values.size else values)


@dataclass(frozen=True)
class DeviceInfo:
    name: str  # "cpu" or "cuda:N"
    description: str
    memory_bytes: int
    variants: list[str]


# Networks.


@dataclass(frozen=True, eq=False)
class Layer:
    """activation(weight x + bias), with the weight outputs x inputs, as PyTorch's Linear holds it."""

    weight: Doubles
    bias: Doubles = field(default_factory=_nothing)  # empty for a layer that has none
    activation: Activation = "identity"
    skip: int = 0  # if k > 0, this layer ends a residual block of k layers
    inputs: int = field(default=0, kw_only=True)  # these two follow from the weight
    outputs: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        if np.ndim(self.weight) == 2:
            object.__setattr__(self, "outputs", len(self.weight))
            object.__setattr__(self, "inputs", np.shape(self.weight)[1])
        elif self.inputs == 0:
            raise ValueError("weight: it must be a matrix, outputs x inputs")
        _shape(self, "weight", self.outputs, self.inputs)
        object.__setattr__(self, "bias", _nothing() if self.bias is None else to_numpy(self.bias))


@dataclass(frozen=True, eq=False)
class Mlp:
    """A network on the host. Network runs it."""

    layers: list[Layer] = field(default_factory=list)
    leak: float = 0.01  # leaky ReLU's slope below 0


@dataclass(frozen=True)
class Schedule:
    """The share of the rate that a step gets: up to 1 over the warm-up, then down over `steps` more."""

    steps: int = 0  # 0 keeps the share at 1
    kind: Literal["cosine", "linear", "exponential"] = "cosine"
    warmup_steps: int = 0
    final_share: float = 0


@dataclass(frozen=True)
class Optimiser:
    """PyTorch's AdamW, or its SGD with beta1 as the momentum."""

    rate: float = 1e-3
    decay: float = 0.01
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    schedule: Schedule = Schedule()
    method: Literal["adamw", "sgd"] = "adamw"


@dataclass(frozen=True, eq=False)
class TrainingState:
    """All that an optimiser needs to go on."""

    network: Mlp
    optimiser: Optimiser = Optimiser()
    step: int = 0
    means: Mlp = field(default_factory=Mlp)
    squares: Mlp = field(default_factory=Mlp)
    diverged_at: int = 0


@dataclass(frozen=True, eq=False)
class ValidationRecord:
    losses: Doubles = field(default_factory=_nothing)  # one an epoch
    best_epoch: int = 0  # counted from 1
    best: Mlp = field(default_factory=Mlp)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """One network's way through train_epochs, which can go on from it."""

    state: TrainingState
    seed: int = 0  # of the order of the rows
    rows: Indices = field(default_factory=lambda: np.empty(0, np.int64))  # to train on; empty takes all
    status: Literal["unfinished", "finished", "stopped_early", "diverged"] = "unfinished"
    losses: Doubles = field(default_factory=_nothing)  # the mean over each finished epoch
    rows_done: int = 0
    loss_sum: float = 0
    validation: ValidationRecord = field(default_factory=ValidationRecord)


@dataclass(frozen=True)
class EpochProgress:
    epoch: int  # counted from 1
    rows_done: int
    rows: int


@dataclass(frozen=True, eq=False)
class Gradient:
    loss: float
    parameters: Mlp  # the loss's derivative by each weight and bias


# Ridge solves.


@dataclass(frozen=True, eq=False)
class Features:
    """Fixed functions of a point, which a read-out combines linearly."""

    kind: FeatureKind
    inputs: int
    count: int
    weights: Doubles  # inputs x count: column j is feature j's direction or centre
    biases: Doubles = field(default_factory=_nothing)
    gamma: float = 1
    degree: int = 3

    def __post_init__(self) -> None:
        _shape(self, "weights", self.inputs, self.count)


@dataclass(frozen=True, eq=False)
class Readout:
    """values = features(x) @ weights.T + intercepts"""

    outputs: int
    weights: Doubles  # outputs x features
    intercepts: Doubles
    element: Element = "f64"  # the arithmetic that the features are made in

    def __post_init__(self) -> None:
        _shape(self, "weights", self.outputs, -1)


@dataclass(frozen=True)
class PathPoint:
    ridge: float
    score: float


@dataclass(frozen=True)
class RidgeReport:
    route: Route
    operands: Element
    ridge: float
    rank: int
    dead_features: int
    residual: float  # the weighted root mean square
    passes: int
    limited_by_rounding: bool
    criterion: Literal["given", "gcv", "leave_one_out"]
    path: list[PathPoint] = field(repr=False)


@dataclass(frozen=True, eq=False)
class RidgeSolution:
    readout: Readout
    report: RidgeReport


@dataclass(frozen=True, eq=False)
class RidgeState:
    """All that an accumulator has seen."""

    route: Route
    rows: int
    shift: Doubles
    matrix: Doubles


# Pairs and brackets.


@dataclass(frozen=True)
class ExtremePair:
    """An extreme over pairs, and the rows that attain it; they are -1 where no pair counts."""

    value: float
    first: int
    second: int


@dataclass(frozen=True, eq=False)
class Witness:
    """The derivative at the point along the direction has the lower bound as its length."""

    point: Doubles
    direction: Doubles


@dataclass(frozen=True, eq=False)
class LipschitzBracket:
    """lower <= the Lipschitz constant <= upper."""

    lower: float
    upper: float
    baseline: float  # the upper bound before its multipliers were optimised
    witness: Witness = field(repr=False)
    prepared_inputs: bool  # the bounds are for a model's prepared rows, since its preparation is not linear
    within_ranges: bool  # they hold only within each column's range


# Models and their reports.


@dataclass(frozen=True, eq=False)
class Preparation:
    """How a raw row becomes the network's input."""

    kind: Literal["standardise", "scale", "log_unit"]
    offset: Doubles
    scale: Doubles
    knee: Doubles


@dataclass(frozen=True)
class Deviation:
    rms: float
    max: float


@dataclass(frozen=True)
class Deviations:
    network: Deviation  # against the Gaussian function
    function: Deviation  # against the data, each row left out of its own fit
    delta: float  # 95th percentile of nearest-neighbour distances between prepared rows


@dataclass(frozen=True)
class Term:
    value: float
    standing: Literal["certified", "assumed", "estimated"]


@dataclass(frozen=True)
class HeldOut:
    median_error: float
    median_bound: float
    far_share: float
    classes_a_set: float | None


@dataclass(frozen=True, eq=False)
class DeviationReport:
    """The terms of Model.error_bound."""

    training_rows: int
    rows: int
    sampled_rows: int
    data: Deviation
    delta: Term
    model_constant: float
    raw_model_constant: float | None
    truth_constant: Term
    order: float
    noise: Term
    coverage: float
    held_out: HeldOut | None
    low: Doubles = field(repr=False)
    high: Doubles = field(repr=False)


@dataclass(frozen=True)
class Scores:
    """Regression has mse and r2; classification has accuracy and auc."""

    rows: int
    mse: float | None
    r2: float | None
    accuracy: float | None
    auc: float | None


@dataclass(frozen=True)
class FunctionChoice:
    """What leave-one-out chose for NN-Tt's Gaussian function."""

    gamma: float
    ridge: float
    three_scales: bool
    metric: Literal["euclidean", "diagonal", "full"]
    metric_rounds: int
    centres: int
    pooled: bool


@dataclass(frozen=True, eq=False)
class RunReport:
    seed: int
    train: Scores
    test: Scores | None
    test_predictions: Doubles = field(repr=False)  # at FitReport.test_rows, row after row
    steps: int
    stop: Stop
    deviations: Deviations | None


@dataclass(frozen=True, eq=False)
class FitReport:
    """Scores are means over the runs. The steps and the stop are the first run's, as the model is."""

    sparsity: float
    train: Scores
    test: Scores | None
    test_rows: Indices = field(repr=False)
    steps: int
    stop: Stop
    function: FunctionChoice | None
    function_test_predictions: Doubles = field(repr=False)
    runs: list[RunReport] = field(repr=False)
    solve: RidgeReport | None


@dataclass(frozen=True)
class SurrogateReport:
    """Errors at points that training did not see."""

    deviation: Deviation
    outputs: list[Deviation]
    test: Scores
    steps: int
    stop: Stop
    evaluations: int


@dataclass(frozen=True)
class Progress:
    phase: str
    step: int  # 0 of 0 before training starts
    steps: int
    network_deviation: float
    function_deviation: float | None
    loss: float
