"""Ridge regression on random features, with an intercept: features in panels, SYRK, and one factorisation.

Each pipeline returns the read-out's weights and then its intercept. fusefit's test error must be within 1% of
that of the pipeline in f64.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg
from timing import Call, Comparison, Problems, time_call
from torch import Tensor
from torch.nn import functional

Array = NDArray[Any]
Peer = tuple[str, Call, Tensor]  # its name, its call, and the test error in f64
KINDS = ["relu", "tanh"]  # in the order of fusefit's FeatureKind
PANEL_ROWS, GPU_PANEL_ROWS = 4096, 65_536
# Tensor cores cut their sums toward zero. Where long ones spoil the factorisation, more slices may save it.
LAYOUTS = [(1024, 1), (512, 4), (1024, 16), (1024, 64)]
TOLERANCE = 0.01


@dataclass(frozen=True)
class Problem:
    """With no ridge, GCV chooses one; or leave-one-out, up to three rows a feature."""

    kind: str
    x: Array
    y: Array
    weights: Array
    biases: Array
    ridge: float | None

    def astype(self, real: type[np.floating[Any]]) -> "Problem":
        x, y, weights, biases = (array.astype(real) for array in (self.x, self.y, self.weights, self.biases))
        return Problem(self.kind, x, y, weights, biases, self.ridge)

    def features(self, x: Array) -> Array:
        h: Array = x @ self.weights
        h += self.biases
        return np.maximum(h, 0, out=h) if self.kind == "relu" else np.tanh(h, out=h)

    def panels(self) -> Iterator[tuple[Array, Array]]:
        for top in range(0, len(self.x), PANEL_ROWS):
            yield self.features(self.x[top : top + PANEL_ROWS]), self.y[top : top + PANEL_ROWS]


def cholesky_solve(gram: Array, ridge: float, right: Array) -> Array:
    gram[np.diag_indices_from(gram)] += ridge
    factor = linalg.cho_factor(gram, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))


def eigenvalue_path(gram: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues, eigenvectors, and a column of ridges from the rounding level up."""
    values, vectors = linalg.eigh(gram, lower=True, overwrite_a=True, check_finite=False, driver="evd")
    lowest, highest = np.ceil(2 * np.log10([4 * np.finfo(gram.dtype).eps * values[-1], 10 * values[-1]]))
    return values, vectors, (10 ** (np.arange(lowest, highest) / 2))[:, None].astype(gram.dtype)


def streamed(problem: Problem) -> Array:
    """The Gram matrix of the features, whose panels are not kept."""
    rows, count, real = len(problem.x), len(problem.biases), problem.x.dtype
    syrk, syr = linalg.get_blas_funcs(["syrk", "syr"], dtype=real)
    gram, moments, mean = np.zeros((count, count), real, order="F"), np.zeros(count, real), problem.y.mean()
    sums = np.zeros(count, real)
    for h, y in problem.panels():
        gram = syrk(1, h.T, beta=1, c=gram, lower=True, overwrite_c=True)
        both = np.stack([y - mean, np.ones_like(y)]) @ h
        moments += both[0]
        sums += both[1]
    gram = syr(-1 / rows, sums, a=gram, lower=True, overwrite_a=True)
    if problem.ridge is not None:
        b = cholesky_solve(gram, problem.ridge, moments)
    else:
        values, vectors, ridges = eigenvalue_path(gram)
        z = moments @ vectors
        paths = z / (values + ridges)
        squares = np.square(problem.y - mean).sum() - (paths * (z + ridges * paths)).sum(1)
        freedom = rows - 1 - (values / (values + ridges)).sum(1)
        scores = np.abs(squares) / np.square(freedom)
        b = (
            vectors @ paths[np.flatnonzero(scores <= (1 + min(3e-3, 300 / rows)) * scores.min())[-1]]
        )  # as fusefit
    return np.append(b, mean - sums @ b / rows)


def stored(problem: Problem) -> Array:
    """For few rows: the smaller of the two Gram matrices, as scikit-learn's Ridge and RidgeCV take it."""
    h = problem.features(problem.x)
    (rows, count), means, y = h.shape, h.mean(0), problem.y - problem.y.mean()
    h -= means
    by_rows = rows <= count
    gram = linalg.get_blas_funcs("syrk", dtype=h.dtype)(1, h.T, trans=by_rows, lower=True)
    if problem.ridge is not None:
        b = (
            cholesky_solve(gram, problem.ridge, y) @ h
            if by_rows
            else cholesky_solve(gram, problem.ridge, y @ h)
        )
    elif by_rows:
        level = gram.trace() / rows
        values, vectors, ridges = eigenvalue_path(gram + level / rows)
        duals = (y @ vectors / (values + ridges)) @ vectors.T
        diagonals = 1 / (values + ridges) @ np.square(vectors).T - 1 / (rows * (level + ridges))
        b = duals[np.argmin(np.square(duals / diagonals).sum(1))] @ h
    else:
        values, vectors, ridges = eigenvalue_path(gram)
        rotated = h @ vectors
        paths = y @ rotated / (values + ridges)
        freedom = 1 - 1 / rows - 1 / (values + ridges) @ np.square(rotated).T
        b = vectors @ paths[np.argmin(np.square((y - paths @ rotated.T) / freedom).sum(1))]
    return np.append(b, problem.y.mean() - means @ b)


def numpy_call(problem: Problem, operands: str) -> Call:
    typed, count = problem.astype(np.float64 if operands == "f64" else np.float32), len(problem.biases)
    pipeline = stored if len(problem.x) <= (3 if problem.ridge is None else 1) * count else streamed
    return lambda: torch.from_numpy(pipeline(typed))


def torch_call(data: list[Tensor], problem: Problem, operands: torch.dtype, layout: tuple[int, int]) -> Call:
    """cuBLAS panels and products, with cuSOLVER's Cholesky in f64. PyTorch has no SYRK, so blocks stand in.

    `data` is x, y, the weights and the biases on the device. `layout` is the side of a block, and the slices
    of a panel that one batched product takes. Sides are padded for the tensor cores, and two of the spare
    columns carry the targets and the ones.
    """
    x, y, weights, biases = data
    (inputs, count), (block, slices) = weights.shape, layout
    spare_inputs, spare = -inputs % 8, 2 + -(count + 2) % 8
    edges = [*range(0, max(count - block // 2, 1), block), count + spare]
    sums = {"out_dtype": torch.float32} if operands.itemsize == 2 else {}

    def call() -> Tensor:
        points = functional.pad(x.to(operands), (0, spare_inputs)) if spare_inputs else x.to(operands)
        w = functional.pad(weights.to(operands), (0, spare, 0, spare_inputs))
        bias, mean = functional.pad(biases.to(operands), (0, spare)), y.mean(dtype=torch.float64)
        last_columns = torch.stack([y.double() - mean, torch.ones_like(y)], 1).to(operands)
        gram = torch.zeros(count + spare, count + spare, dtype=torch.float64, device=x.device)
        for part, last in zip(points.split(GPU_PANEL_ROWS), last_columns.split(GPU_PANEL_ROWS), strict=True):
            # The first is what torch.compile would choose: ReLU in cuBLAS's epilogue.
            relu = problem.kind == "relu"
            h = torch._addmm_activation(bias, part, w) if relu else torch.addmm(bias, part, w).tanh_()
            h[:, count : count + 2] = last
            h = h.unflatten(0, (slices if len(h) % slices == 0 else 1, -1))
            for top, end in pairwise(edges):
                products = torch.bmm(h[..., top:end].mT, h[..., :end], **sums)
                gram[top:end, :end] += products.sum(0) if len(products) > 1 else products[0]
        means = gram[count + 1, :count] / len(x)
        moments = gram[count, :count] - gram[count + 1, count] * means
        centred = torch.addr(gram[:count, :count], means, means, alpha=-len(x))
        centred.diagonal().add_(problem.ridge or 0)
        b = torch.cholesky_solve(moments[:, None], torch.linalg.cholesky(centred))[:, 0]
        return torch.cat([b, (mean - means @ b)[None]])

    return call


def make_problem(
    kind: str, shape: tuple[int, int, int], device: torch.device
) -> tuple[Problem, Callable[[Tensor], Tensor]]:
    """A smooth function of three projections, with noise; and the test error of a read-out."""
    rows, inputs, count = shape
    random = np.random.default_rng(0)
    if device.type == "cuda":  # NumPy would take longer over this than all the solves
        x = torch.randn(rows + 4000, inputs, device=device).cpu().numpy()
    else:
        x = random.standard_normal((rows + 4000, inputs), np.float32)
    u = x @ (random.standard_normal((inputs, 3), np.float32) / np.float32(inputs**0.5))
    y = np.sin(u[:, 0]) + u[:, 1] * u[:, 2] / 2 + random.standard_normal(len(x), np.float32) / 10
    weights = random.standard_normal((inputs, count), np.float32) / np.float32(inputs**0.5)
    biases = random.standard_normal(count, np.float32)
    # Large enough for an f32 Cholesky factorisation to succeed.
    problem = Problem(kind, x[:rows], y[:rows], weights, biases, max(1e-4 * rows, 1))
    tested = problem.features(x[rows:].astype(np.float64))

    def test_error(readout: Tensor) -> Tensor:
        b = readout.double().cpu().numpy()
        return torch.tensor([np.square(tested @ b[:-1] + b[-1] - y[rows:]).mean()])

    return problem, test_error


def gpu_peer(problem: Problem, device: torch.device, test_error: Callable[[Tensor], Tensor]) -> Peer:
    """The cheapest operands that are accurate, in their fastest layout."""
    data = [torch.from_numpy(a).to(device) for a in (problem.x, problem.y, problem.weights, problem.biases)]
    exact = torch_call(data, problem, torch.float64, LAYOUTS[0])
    truth = test_error(exact())
    for name, operands in {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}.items():
        calls = [
            torch_call(data, problem, operands, layout) for layout in LAYOUTS[: 1 if name == "f32" else None]
        ]
        if accurate := [call for call in calls if is_accurate(call, test_error, truth)]:
            return f"PyTorch {name}", min(accurate, key=lambda call: time_call(call, device)), truth
    return "PyTorch f64", exact, truth


def cpu_peer(problem: Problem, in_f32: bool, test_error: Callable[[Tensor], Tensor]) -> Peer:
    """f32 if that is asked for, or accurate."""
    truth = test_error(numpy_call(problem, "f64")())
    operands = "f32" if in_f32 or is_accurate(numpy_call(problem, "f32"), test_error, truth) else "f64"
    return f"NumPy {operands}", numpy_call(problem, operands), truth


def is_accurate(call: Call, test_error: Callable[[Tensor], Tensor], truth: Tensor) -> bool:
    try:
        return bool(test_error(call()) <= (1 + TOLERANCE) * truth)
    except (np.linalg.LinAlgError, torch.linalg.LinAlgError):
        return False


def elm(kind: str, shape: tuple[int, int, int], ridges: str, device: torch.device) -> Comparison:
    """`ridges` says who is given the ridge: "both", "peers" or "neither"."""
    problem, test_error = make_problem(kind, shape, device)
    arrays = {
        "x": torch.from_numpy(problem.x),
        "y": torch.from_numpy(problem.y),
        "weights": torch.from_numpy(problem.weights).double(),
        "biases": torch.from_numpy(problem.biases).double(),
        "ridge": torch.tensor([problem.ridge if ridges == "both" else -1], dtype=torch.float64),
    }
    if ridges == "neither":
        problem = Problem(kind, problem.x, problem.y, problem.weights, problem.biases, None)
    if device.type == "cuda":
        name, call, truth = gpu_peer(problem, device, test_error)
    else:  # the CPU's target is set against f32, accurate or not
        name, call, truth = cpu_peer(problem, ridges == "peers", test_error)
    sizes = [shape[1], shape[2], KINDS.index(kind)]
    return Comparison(
        "elm",
        sizes,
        arrays,
        {name: lambda: call},
        TOLERANCE,
        truth=truth,
        score=lambda result: test_error(result).maximum(truth),
    )


def listed(
    kind: str, shape: tuple[int, int, int], ridges: str
) -> tuple[str, Callable[[torch.device], Comparison]]:
    how = {"both": "given", "peers": "auto/given", "neither": "auto"}[ridges]
    return f"ELM {shape[0]} x {shape[1]}, {shape[2]} {kind}, {how}", partial(elm, kind, shape, ridges)


def problems(on_gpu: bool) -> Problems:
    """In the target's rows fusefit also chooses its ridge, while the peers are given one."""
    for kind in KINDS:
        yield listed(kind, (4_000_000, 64, 4096) if on_gpu else (200_000, 32, 2048), "peers")
    yield listed("relu", (3_000_001, 47, 3001) if on_gpu else (150_001, 27, 1777), "peers")
    if on_gpu:
        yield from (listed("relu", shape, "peers") for shape in [(200_000, 32, 2048), (20_000, 32, 512)])


def sweep(on_gpu: bool) -> Problems:
    shapes = [(rows, 32, 512) for rows in (100, 1000, 10_000, 100_000)] + [(2_000_000, 32, 256)]
    shapes += [(20_000, inputs, 512) for inputs in (1, 4, 256, 8000)]
    shapes += [(100, 8, 50), (20_000, 32, 50), (6000, 32, 2048), (2000, 32, 8192)]
    for shape in shapes:
        for ridges in ["both"] if on_gpu else ["both", "neither"]:
            yield listed("relu", shape, ridges)
    yield listed("tanh", (20_000, 4, 512), "both" if on_gpu else "neither")
    yield listed("relu", (10_000, 32, 8192), "both")
