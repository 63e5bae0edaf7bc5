"""Reductions over pairs beside FAISS, PyTorch, SciPy and scikit-learn. Only trees and SciPy's scans are exact."""

from collections.abc import Callable
from typing import Any

import faiss
import fusefit
import numpy as np
import torch
from pairs import lipschitz_by_cdist
from scipy.spatial import KDTree, distance
from sklearn.neighbors import NearestNeighbors
from timing import Comparison
from torch import Tensor

from .cases import LAYOUTS, Cases, Size, context, draw, pick, race, targets


def two_sets(size: Size, form: str) -> tuple[Any, Any]:
    """A third and two thirds of 61, 9001 or 30,011 points of dimension 45, which is ten times the pairs."""
    count = pick(size, 61, 9001, 30_011) * (5 if form == "3-D" else 1)
    x = draw(count, {"3-D": 3, "CSR": 3001}.get(form, 45), form)
    return x[: count // 3], x[count // 3 :]


def searches(form: str, count: int) -> dict[str, Callable[[Any, Any], Any]]:
    """Each gives the distances from queries to their nearest points."""
    if form == "3-D":
        workers = torch.get_num_threads()
        return {
            "SciPy KDTree": lambda a, b: KDTree(b, balanced_tree=False).query(a, count, workers=workers)[0]
        }
    if form in ("CSR", "f64"):
        return {"scikit-learn": lambda a, b: NearestNeighbors(n_neighbors=count).fit(b).kneighbors(a)[0]}
    return {"FAISS flat": lambda a, b: np.sqrt(faiss.knn(a, b, count)[0])}


def nearest(size: Size, form: str) -> Comparison:
    (a, b), count, on = two_sets(size, form), 10 if form == "10 neighbours" else 1, context()
    ((name, search),) = searches(form, count).items()
    return race(lambda: fusefit.nearest(a, b, count=count, context=on)[0], {name: lambda: search(a, b)}, 1e-3)


def hausdorff(size: Size, form: str) -> Comparison:
    (a, b), on = two_sets(size, form), context()
    ((name, search),) = searches(form, 1).items()
    peers = {
        name: lambda: max(search(a, b).max(), search(b, a).max()),
        "SciPy": lambda: max(distance.directed_hausdorff(a, b)[0], distance.directed_hausdorff(b, a)[0]),
    }
    return race(lambda: fusefit.hausdorff(a, b, context=on).value, peers, 1e-3)


def lipschitz(size: Size, form: str) -> Comparison:
    x, on = two_sets(size, "" if form == "3-D" else form)[1], context()
    y = targets(x, 31 if form == "31 outputs" else 1)

    def of_vectors() -> Tensor:
        rows, values = torch.from_numpy(x), torch.from_numpy(y)
        steepest = rows.new_zeros(())
        for top in range(0, len(x), 256):
            distances = torch.cdist(rows[top : top + 256], rows[top:]).fill_diagonal_(torch.inf)
            steepest = steepest.maximum(
                torch.cdist(values[top : top + 256], values[top:]).div_(distances).max()
            )
        return steepest

    def of_numbers() -> Tensor:
        return lipschitz_by_cdist(torch.from_numpy(x), torch.from_numpy(y))

    peers = {"PyTorch cdist": of_vectors if y.shape[1] > 1 else of_numbers}
    return race(lambda: fusefit.lipschitz(x, y, context=on).value, dict(peers), 1e-2)


def matrix(size: Size, form: str) -> Comparison:
    rows, on = pick(size, 23, 701, 2207), context()
    a, b = draw(rows, 45, form), draw(2 * rows, 45, form)
    exact = "donot_use_mm_for_euclid_dist"
    peers = {
        "SciPy cdist": lambda: distance.cdist(a, b),
        "PyTorch exact": lambda: torch.cdist(torch.from_numpy(a), torch.from_numpy(b), compute_mode=exact),
    }
    return race(lambda: fusefit.distance_matrix(a, b, context=on), peers, 1e-5)


CASES: Cases = {
    "nearest": (nearest, [*LAYOUTS, "CSR", "clustered", "3-D", "10 neighbours"]),
    "Hausdorff": (hausdorff, ["f64", "clustered", "3-D"]),
    "Lipschitz": (lipschitz, [*LAYOUTS, "clustered", "31 outputs"]),
    "distance matrix": (matrix, ["f64"]),
}
