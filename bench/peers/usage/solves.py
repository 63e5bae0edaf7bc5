"""Ridge solves on 301 ReLU features, and their predictions, beside NumPy and SciPy."""

from typing import Any

import fusefit
import numpy as np
from elm import PANEL_ROWS, cholesky_solve
from scipy import linalg
from timing import Comparison

from .cases import LAYOUTS, Cases, Size, context, draw, pick, race, targets

RIDGE = 3.0


class Problem:
    def __init__(self, size: Size, form: str) -> None:
        self.x = draw(pick(size, 401, 20_011, 200_003), 3001 if form == "CSR" else 23, form)
        self.y = targets(self.x, 101 if form == "101 outputs" else 1)
        self.features = fusefit.random_features(self.x.shape[1], count=301, scale=15 if form == "CSR" else 1)
        self.weights, self.biases = (
            a.astype(self.x.dtype) for a in (self.features.weights, self.features.biases)
        )
        self.panels = [slice(top, top + PANEL_ROWS) for top in range(0, len(self.y), PANEL_ROWS)]
        self.context = context()

    def hidden(self, rows: slice) -> Any:
        h = self.x[rows] @ self.weights
        h += self.biases
        return np.maximum(h, 0, out=h)

    def own(self) -> fusefit.Readout:
        return fusefit.solve_ridge(
            self.features, self.x, self.y, ridge=RIDGE, intercept=False, context=self.context
        ).readout

    def peer(self) -> Any:
        syrk = linalg.get_blas_funcs("syrk", dtype=self.x.dtype)
        gram, moments = np.zeros((301, 301), self.x.dtype, order="F"), 0
        for rows in self.panels:
            h = self.hidden(rows)
            gram = syrk(1, h.T, beta=1, c=gram, lower=True, overwrite_c=True)
            moments += h.T @ self.y[rows]
        return cholesky_solve(gram, RIDGE, np.asarray(moments)).T


def solve(size: Size, form: str) -> Comparison:
    """The squared errors on the first rows must agree."""
    problem = Problem(size, form)
    h, y = problem.hidden(problem.panels[0]), problem.y[problem.panels[0]]

    def error(weights: Any) -> Any:
        return (weights.new_tensor(h) @ weights.reshape(-1, 301).T - weights.new_tensor(y)).square().mean()

    return race(lambda: np.array(problem.own().weights), {"NumPy": problem.peer}, 1e-2, score=error)


def evaluate(size: Size, form: str) -> Comparison:
    problem = Problem(size, form)
    readout = problem.own()
    weights = readout.weights.T.astype(problem.x.dtype)
    return race(
        lambda: fusefit.evaluate(problem.features, readout, problem.x, context=problem.context),
        {"NumPy": lambda: np.concatenate([problem.hidden(rows) @ weights for rows in problem.panels])},
        1e-3,
    )


CASES: Cases = {
    "ridge solve": (solve, [*LAYOUTS, "CSR", "101 outputs"]),
    "ELM prediction": (evaluate, ["column-major", "f64", "CSR", "101 outputs"]),
}
