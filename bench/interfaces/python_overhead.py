"""The jobs of bench_interfaces through Python, beside that program's times through C++.

Both sides take the least time of a call, on one CPU thread, and they take turns.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fusefit
import numpy as np
import torch

ROOT = Path(__file__).resolve().parents[2]


def jobs(convert: Callable[[Any], Any]) -> dict[str, Callable[[], object]]:
    context = fusefit.Context("cpu", threads=1)

    def matrix(rows: int, columns: int, dtype: type[np.floating[Any]] = np.float32) -> Any:
        """The numbers that the program draws from std::mt19937, since the work of a search depends on them."""
        bits = np.dtype(dtype).itemsize * 8
        words = np.random.RandomState(rows + columns).randint(
            2**32, size=rows * columns * bits // 32, dtype="u4"
        )
        return convert((words.view(f"u{bits // 8}") / 2.0**bits).astype(dtype).reshape(rows, columns))

    network = fusefit.Network(fusefit.random_mlp([32, 64, 64, 8]), context=context)
    x, out, inputs, targets = matrix(6144, 32), matrix(6144, 8), matrix(2048, 32), matrix(2048, 8)
    queries, points = matrix(1024, 16), matrix(2048, 16)
    features, rows, values = fusefit.random_features(16, count=64), matrix(4096, 16), matrix(4096, 1)
    raw, samples = matrix(4096, 16, np.float64), matrix(256, 16, np.float64)
    model = fusefit.fit(samples, samples[:, 0] + samples[:, 1], model="mlp", epochs=1, context=context).model
    point = raw[:1]
    return {
        "forward": lambda: network.forward(x, out=out),
        "train": lambda: network.train(inputs, targets, batch=64),
        "nearest": lambda: fusefit.nearest(queries, points, context=context),
        "ridge": lambda: fusefit.solve_ridge(features, rows, values, ridge=1e-3, context=context),
        "predict": lambda: model.predict(raw, context=context),
        "one point's value and Jacobian": lambda: model.jacobian(point, context=context),
    }


def least_time(call: Callable[[], object]) -> float:
    least = float("inf")
    for _ in range(150):
        start = time.perf_counter()
        call()
        least = min(least, time.perf_counter() - start)
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/bench_interfaces")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    sides = jobs(np.asarray), jobs(torch.from_numpy)
    times = {name: np.full(3, np.inf) for name in sides[0]}
    for _ in range(options.rounds):
        cpp = json.loads(subprocess.check_output([options.program, "--json"]))
        for name, least in times.items():
            np.minimum(least, [cpp[name]["cpp"], *(least_time(side[name]) for side in sides)], out=least)
    print("| job | C++, µs | NumPy arrays add, µs | tensors add, µs |\n" + "| --- " * 4 + "|")
    for name, (base, *others) in times.items():
        cells = " | ".join(f"{1e6 * (taken - base):.0f} ({taken / base - 1:.1%})" for taken in others)
        print(f"| {name} | {1e6 * base:.0f} | {cells} |")


if __name__ == "__main__":
    main()
