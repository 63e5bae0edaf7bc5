"""pytest starts this file on three ranks, which compare their results with those of one process."""

import re
import sys
from pathlib import Path

import fusefit
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_ranks():
    from conftest import run

    launcher = Path(sys.executable).with_name("mpiexec")
    if not launcher.exists():
        pytest.skip("this environment has no MPI")
    run(launcher, "-n", 3, sys.executable, "-m", "mpi4py", __file__)


def on_each_rank():
    from mpi4py import MPI

    ranks = fusefit.Ranks(MPI.COMM_WORLD)
    x, other, y = np.split(np.random.default_rng(0).normal(size=(90, 7)), [3, 6], axis=1)
    own = slice(*[0, 55, 55, 90][ranks.rank : ranks.rank + 2])

    found = fusefit.nearest(x[own], count=2, ranks=ranks)
    assert_array_equal(found.indices, fusefit.nearest(x, count=2).indices[own])
    assert fusefit.hausdorff(x[own], other[own], ranks=ranks) == fusefit.hausdorff(x, other)
    assert fusefit.lipschitz(x[own], y[own], ranks=ranks) == fusefit.lipschitz(x, y)

    features, start = fusefit.random_features(3, count=10), fusefit.random_mlp([3, 8, 1])
    solution = fusefit.solve_ridge(features, x[own], y[own], ridge=0.1, ranks=ranks)
    alone = fusefit.RidgeAccumulator(features, ridge=0.1).add(x, y).solve()
    assert_allclose(solution.readout.weights, alone.readout.weights, atol=1e-9)
    losses = fusefit.train_epochs(start, x[own], y[own], epochs=3, batch=16, ranks=ranks).losses
    assert_allclose(losses, fusefit.train_epochs(start, x, y, epochs=3, batch=16).losses)

    # One rank's mistake, found by Python or by the library, reaches all, and they can go on.
    for wrong, message in ((x[None], "x: it has 3 dimensions"), (x * np.nan, "is -?nan")):
        with pytest.raises(ValueError, match=message):
            fusefit.diameter(wrong if ranks.rank == 2 else x[own], ranks=ranks)
    assert fusefit.diameter(x[own], ranks=ranks) == fusefit.diameter(x)

    ranks.close()

    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (example,) = (text for text in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "mpi4py" in text)
    exec(example, {"np": np, "fusefit": fusefit})  # noqa: S102


if __name__ == "__main__":
    on_each_rank()
