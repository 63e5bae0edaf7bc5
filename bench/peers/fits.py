"""Whole `fusefit fit` commands beside pipelines of Polars, NumPy, SciPy and scikit-learn.

Each side reads a CSV file, keeps a fifth of its rows back, fits, scores both parts and saves the model. fusefit
runs as a new process each time, and the peers in this one, already loaded and warm. A side's result is its model,
which is judged on rows that neither has seen.
"""

import json
import os
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import elm
import numpy as np
import ridge
import torch
from files import path, polars
from numpy.typing import NDArray
from scipy import linalg, spatial
from timing import Comparison, Problems, Timing
from torch import Tensor

Array = NDArray[Any]
Layers = list[Array]  # each one's weights, as inputs x outputs, and then its biases
# Takes z-scores, and the JSON of fusefit's fit, from which it learns how much work to do.
Method = Callable[[Array, Array, dict[str, Any]], Layers]

BATCH, FEATURES, CHOICE_ROWS = 64, 1024, 1000  # as fusefit has them
TOLERANCE = 0.1  # on R^2, which one draw of the features or of the split moves by up to 5%
UNITS = ["preparation.offset", "preparation.scale", "output.offset", "output.scale"]


def train(x: Array, y: Array) -> Layers:
    """One step for each batch of the points. At this size scikit-learn's steps are faster than PyTorch's."""
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(
        hidden_layer_sizes=(50, 50),
        batch_size=BATCH,
        learning_rate_init=3e-3,
        max_iter=1,
        shuffle=False,
        random_state=0,
    )
    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")
    network.fit(x, y)
    return [part for layer in zip(network.coefs_, network.intercepts_, strict=True) for part in layer]


def on_rows(x: Array, y: Array, ours: dict[str, Any]) -> Layers:
    random, points = np.random.default_rng(0), BATCH * ours["steps"]
    order = np.concatenate([random.permutation(len(x)) for _ in range(0, points, len(x))])[:points]
    return train(x[order], y[order])


def on_features(real: type[np.floating[Any]], x: Array, y: Array, _ours: dict[str, Any]) -> Layers:
    random, inputs = np.random.default_rng(0), x.shape[1]
    weights, biases = random.normal(0, inputs**-0.5, (inputs, FEATURES)), random.normal(size=FEATURES)
    problem = elm.Problem("relu", x, y, weights, biases, None).astype(real)
    readout = (elm.stored if len(x) <= 3 * FEATURES else elm.streamed)(problem)
    return [problem.weights, problem.biases, readout[:-1, None], readout[-1:]]


def gaussians(x: Tensor, centres: Tensor, gamma: float) -> Tensor:
    exponents = torch.addmm(centres.square().sum(1), x, centres.T, beta=-gamma, alpha=2 * gamma)
    return exponents.sub_(gamma * x.square().sum(1, keepdim=True)).exp_()


def choose_kernel(x: Tensor, y: Tensor) -> tuple[float, float]:
    """gamma and lambda, by leave-one-out on a grid of 4 x 4."""
    median, ridges = float(torch.cdist(x[:64], x).median().square()), torch.logspace(-3, 0, 4).double()
    errors = {}
    for gamma in (2.0**power / median for power in (-4, -2, 0, 2)):
        residuals = ridge.scipy_cholesky(gaussians(x, x, gamma), y[None], ridges)
        for value, row in zip(ridges.tolist(), residuals, strict=True):
            errors[gamma, value] = float(row.norm())
    return min(errors, key=errors.__getitem__)


def kernel_ridge(x: Tensor, y: Tensor, centres: int, gamma: float, value: float) -> Tensor:
    """The weights of the first rows. Where those are not all, it is Nystroem's method."""
    h = gaussians(x, x[:centres], gamma).numpy()
    if centres == len(x):
        return torch.from_numpy(elm.cholesky_solve(h.T, value, y.numpy()))
    gram = linalg.blas.dsyrk(1, h.T, beta=value, c=h[:centres].T, lower=True)
    return torch.from_numpy(elm.cholesky_solve(gram, 1e-6, y.numpy() @ h))


def on_a_smooth_function(x: Array, y: Array, ours: dict[str, Any]) -> Layers:
    """NN-Tt at its plainest: it learns no metric, and measures no deviation."""
    rows, targets, centres = torch.tensor(x).double(), torch.tensor(y).double(), ours["function"]["centres"]
    gamma, value = choose_kernel(rows[:CHOICE_ROWS], targets[:CHOICE_ROWS])
    weights, kept = kernel_ridge(rows, targets, centres, gamma, value).float(), rows[:centres].float()
    distances, neighbours = spatial.KDTree(x).query(x, range(2, 12), workers=torch.get_num_threads())
    random, count = np.random.default_rng(0), BATCH * ours["steps"]
    anchors = random.integers(len(x), size=count)
    points, others = x[anchors], x[neighbours[anchors, random.integers(10, size=count)]]
    points += random.random((count, 1), np.float32) / 2 * (others - points)
    points += np.median(distances[:, 0]) / (2 * x.shape[1] ** 0.5) * random.standard_normal(points.shape, "f")
    blocks = torch.from_numpy(points).split(2**18 // centres)  # which stay in cache
    return train(points, torch.cat([gaussians(block, kept, gamma) @ weights for block in blocks]).numpy())


def r_squared(model: list[Array], x: Array, y: Array) -> float:
    """The model is its UNITS, and then its layers."""
    offset, scale, output_offset, output_scale, *layers = model
    predictions = []
    for block in np.array_split(x, 1 + len(x) // 512):
        signal = ((block - offset) * scale).astype(layers[0].dtype) @ layers[0] + layers[1]
        for weights, biases in zip(layers[2::2], layers[3::2], strict=True):
            signal = np.maximum(signal, 0, out=signal) @ weights + biases
        predictions.append(signal[:, 0] * output_scale + output_offset)
    return float(1 - np.square(np.concatenate(predictions) - y).mean() / y.var())


def flat(model: list[Array]) -> Tensor:
    return torch.from_numpy(np.concatenate([part.ravel() for part in model], dtype=np.float64))


def pipeline(method: Method, ours: dict[str, Any]) -> list[Array]:
    from safetensors.numpy import save

    table = np.random.default_rng(0).permutation(polars().read_csv(path("table.csv")).to_numpy())
    test, rest = np.split(table, [len(table) // 5])
    mean, spread = rest.mean(0), rest.std(0)
    scores = ((rest - mean) / spread).astype(np.float32)
    layers = method(np.ascontiguousarray(scores[:, :-1]), np.ascontiguousarray(scores[:, -1]), ours)
    model = [mean[:-1], 1 / spread[:-1], mean[-1:], spread[-1:], *layers]
    for part in (test, rest):
        r_squared(model, part[:, :-1], part[:, -1])
    with open(path("peer.safetensors"), "wb") as file:
        file.write(save({str(place): array for place, array in enumerate(model)}))
        file.flush()
        os.fsync(file.fileno())  # as fusefit does
    return model


def saved_model() -> list[Array]:
    from safetensors.numpy import load_file

    tensors = load_file(path("fit.safetensors"))
    layers = [f"{k}.{part}" for k in (0, 2, 4) for part in ("weight", "bias") if f"{k}.bias" in tensors]
    return [tensors[name].T for name in UNITS + layers]


def run_fit(model: str, ours: dict[str, Any], program: list[str], seconds: float) -> Timing:
    command = [program[0], "fit", path("table.csv"), "--model", model, "--out", path("fit.safetensors")]
    samples: list[float] = []
    while sum(samples) < seconds:
        begin = time.perf_counter()
        answer = subprocess.check_output([*command, "--json", *program[1:]])
        samples.append(time.perf_counter() - begin)
    ours |= json.loads(answer)
    return Timing(statistics.median(samples), flat(saved_model()))


def fitting(
    model: str, methods: dict[str, Method], rows: int, columns: int, device: torch.device
) -> Comparison:
    """The peer is the first method whose error is within 1% of the last one's."""
    problem = elm.make_problem("relu", (rows + 4000, columns, 1), device)[0]
    polars().from_numpy(np.c_[problem.x, problem.y][:rows]).write_csv(path("table.csv"), float_precision=4)
    judge = partial(r_squared, x=problem.x[rows:], y=problem.y[rows:])
    ours: dict[str, Any] = {}

    def score(result: Tensor) -> Tensor:
        like = saved_model()
        parts = np.split(result.numpy(), np.cumsum([part.size for part in like])[:-1])
        return torch.tensor(
            [judge([part.reshape(other.shape) for part, other in zip(parts, like, strict=True)])]
        )

    *faster, peer = methods
    if faster:
        errors = {name: 1 - judge(pipeline(method, ours)) for name, method in methods.items()}
        peer = next(name for name in methods if errors[name] <= (1 + elm.TOLERANCE) * errors[peer])

    def call() -> Tensor:
        return flat(pipeline(methods[peer], ours))

    return Comparison(
        "", [], {}, {peer: lambda: call}, TOLERANCE, score=score, program=partial(run_fit, model, ours)
    )


def problems(on_gpu: bool) -> Problems:
    if on_gpu:
        return
    peers: dict[str, dict[str, Method]] = {
        "mlp": {"scikit-learn": on_rows},
        "elm": {"NumPy f32": partial(on_features, np.float32), "NumPy f64": partial(on_features, np.float64)},
        "nntt": {"SciPy, scikit-learn": on_a_smooth_function},
    }
    for model, methods in peers.items():
        for rows, columns in [(100, 3), (1000, 10), (10_000, 10)]:
            yield f"fit: {model}, {rows} x {columns}", partial(fitting, model, methods, rows, columns)
