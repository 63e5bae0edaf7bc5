"""Pair reductions in PyTorch and FAISS. They use the product form in f32, so unlike fusefit's they are inexact."""

from collections.abc import Callable
from functools import partial

import torch
from timing import Call, Comparison, Problems
from torch import Tensor

try:
    import faiss
except ImportError:  # PyTorch is then the only peer
    faiss = None


def block_rows(device: torch.device) -> int:
    """Blocks that stay in a CPU's cache, or that fill a GPU."""
    return 1024 if device.type == "cpu" else 16384


def nearest_by_product(queries: Tensor, x: Tensor) -> Tensor:
    size = block_rows(x.device)
    blocks = list(zip(torch.split(x, size), torch.split(x.square().sum(1), size), strict=True))
    distances = []
    for rows in torch.split(queries, size):
        # min() also finds the index, which a search must return.
        best = [torch.addmm(norms, rows, points.T, alpha=-2).min(1) for points, norms in blocks]
        block = torch.stack([found.values for found in best]).argmin(0, keepdim=True)
        index = block * size + torch.stack([found.indices for found in best]).gather(0, block)
        distances.append((rows - x[index[0]]).square().sum(1).sqrt())
    return torch.cat(distances)


def lipschitz_by_cdist(x: Tensor, y: Tensor, direct: bool = False) -> Tensor:
    mode = "donot_use_mm_for_euclid_dist" if direct else "use_mm_for_euclid_dist_if_necessary"
    size = block_rows(x.device)
    blocks = list(zip(torch.split(x, size), torch.split(y, size), strict=True))
    # A list of small results would pin the freed blocks between them, and the heap would grow without end.
    steepest = x.new_zeros(())
    for first, (rows, row_values) in enumerate(blocks):
        for points, values in blocks[first:]:
            distances = torch.cdist(rows, points, compute_mode=mode)
            if points is rows:
                distances.fill_diagonal_(torch.inf)
            torch.maximum(steepest, (row_values - values.T).abs_().div_(distances).max(), out=steepest)
    return steepest


def nearest_by_faiss(queries: Tensor, x: Tensor) -> Tensor:
    """The flat index's search, without its copy of the points."""
    return torch.from_numpy(faiss.knn(queries.numpy(), x.numpy(), 1)[0]).sqrt()


def draw(count: int, dimension: int, clustered: bool) -> Tensor:
    """Normal points, or points within about a thousandth of one of 16 normal hubs."""
    x = torch.randn(count, dimension)
    return torch.randn(16, dimension)[torch.randint(16, (count,))] + 1e-3 * x if clustered else x


def nearest(
    query_count: int, count: int, dimension: int, clustered: bool, device: torch.device
) -> Comparison:
    queries, x = draw(query_count + count, dimension, clustered).split([query_count, count])
    peers: dict[str, Callable[[], Call]] = {
        "PyTorch addmm": lambda: partial(nearest_by_product, queries.to(device), x.to(device))
    }
    if faiss and device.type == "cpu":
        peers["FAISS flat"] = lambda: partial(nearest_by_faiss, queries, x)
    truth = None
    if clustered or dimension < 8:
        truth = nearest_by_product(queries.to(device).double(), x.to(device).double()).cpu()
    return Comparison("nearest", [dimension], {"queries": queries, "x": x}, peers, 1e-4, truth=truth)


def lipschitz(count: int, dimension: int, clustered: bool, device: torch.device) -> Comparison:
    x = draw(count, dimension, clustered)
    if dimension < 3:  # f32 has so few numbers that some points would coincide
        x = x.unique(dim=0)
        x = x[torch.randperm(len(x))]
    y = torch.tanh(x @ torch.randn(dimension, 1) / dimension**0.5) + 0.1 * torch.randn(len(x), 1)
    peers: dict[str, Callable[[], Call]] = {
        "PyTorch cdist": lambda: partial(lipschitz_by_cdist, x.to(device), y.to(device))
    }
    truth = None
    if clustered or dimension < 8:
        truth = lipschitz_by_cdist(x.to(device).double(), y.to(device).double(), dimension < 8).cpu()
    return Comparison("lipschitz", [dimension], {"x": x, "y": y}, peers, 1e-3, truth=truth)


def tied_slopes(count: int, device: torch.device) -> Comparison:
    """Every pair has the slope 1, so no filter can rule one out."""
    x = torch.randperm(count).float()[:, None]
    peers: dict[str, Callable[[], Call]] = {
        "PyTorch cdist": lambda: partial(lipschitz_by_cdist, x.to(device), x.to(device))
    }
    truth = torch.ones((), dtype=torch.float64)
    return Comparison("lipschitz", [1], {"x": x, "y": x}, peers, 1e-3, truth=truth)


def both(count: int, dimension: int, clustered: bool, most_queries: int) -> Problems:
    shape = f"{count} x {dimension}{', clustered' if clustered else ''}"
    queries = min(count, most_queries)
    yield f"lipschitz {shape}", partial(lipschitz, count, dimension, clustered)
    yield f"nearest {queries} x {shape}", partial(nearest, queries, count, dimension, clustered)


def problems(on_gpu: bool) -> Problems:
    count = 250_000 if on_gpu else 50_000
    for rows, dimension in [(count, 128), (count, 8)]:
        yield f"lipschitz {rows} x {dimension}", partial(lipschitz, rows, dimension, False)
    queries = count if on_gpu else 20_000
    yield f"nearest {queries} x {2 * count} x 128", partial(nearest, queries, 2 * count, 128, False)
    yield from both(count // 2 + 11, 45, False, 7001)


def sweep(on_gpu: bool) -> Problems:
    """Each axis to its end, and the corners of few points."""
    shapes = [(3000, dimension) for dimension in (1, 3, 8, 32, 128, 1000)] + [(1000, 8000)]
    shapes += [(count, 16) for count in (100, 1000, 10_000, 200_000)] + [(100, 1), (100, 8000), (300, 128)]
    for count, dimension in shapes:
        for clustered in (False, True):
            yield from both(count, dimension, clustered, count if on_gpu else 3000)
    yield "lipschitz 6000 x 1, all slopes equal", partial(tied_slopes, 6000)
