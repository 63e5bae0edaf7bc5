"""What the cases share: their inputs, and the timing of a call in this process."""

from collections.abc import Callable
from typing import Any, Literal

import fusefit
import numpy as np
import torch
from scipy import sparse
from timing import Call, Comparison, time_peer

Size = Literal["tiny", "usual", "large"]
# By name: what makes a comparison for a size and a form, and the forms besides the plain one.
Cases = dict[str, tuple[Callable[[Size, str], Comparison], list[str]]]
LAYOUTS = ["column-major", "strided", "f64"]


def pick(size: Size, tiny: int, usual: int, large: int) -> int:
    return {"tiny": tiny, "usual": usual, "large": large}[size]


def context() -> fusefit.Context:
    return fusefit.Context("cpu", threads=torch.get_num_threads())


def draw(rows: int, columns: int, form: str = "") -> Any:
    """A normal NumPy matrix, in f32 and row-major unless the form says otherwise. A CSR one has 1% of its entries."""
    if form == "CSR":
        seed = int(torch.randint(2**31, ()))
        return sparse.random_array((rows, columns), density=0.01, format="csr", dtype=np.float32, rng=seed)
    x = torch.randn(rows, columns * (2 if form == "strided" else 1))
    if form == "clustered":
        x = torch.randn(16, columns)[torch.randint(16, (rows,))] + 0.05 * x
    values = x.numpy().astype(
        np.float64 if form == "f64" else np.float32, "F" if form == "column-major" else "C"
    )
    return values[:, ::2] if form == "strided" else values


def targets(x: Any, outputs: int = 1) -> Any:
    """A smooth function of x with noise, in the type of x."""
    projections = x @ draw(x.shape[1], outputs)
    return np.tanh(projections / projections.std()) + 0.1 * draw(x.shape[0], outputs)


def race(
    own: Callable[[], Any], peers: dict[str, Callable[[], Any]], tolerance: float, **more: Any
) -> Comparison:
    """Calls that keep no state, or whose first result alone depends on it."""

    def as_call(function: Callable[[], Any]) -> Call:
        return lambda: torch.as_tensor(function())

    makers: dict[str, Callable[[], Call]] = {
        name: lambda function=function: as_call(function)  # type: ignore[misc]
        for name, function in peers.items()
    }
    cpu = torch.device("cpu")
    return Comparison(
        "",
        [],
        {},
        makers,
        tolerance,
        program=lambda _, seconds: time_peer(as_call(own), cpu, seconds),
        **more,
    )
