#!/usr/bin/env python3
"""Prints each file's test score and fit time, as means over seeds, for NN-Tt and for the plain network."""

import argparse
import json
import shlex
import statistics
import subprocess
import time
from pathlib import Path

from tables import markdown, rounded

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/fusefit"


def fit(arguments: list[str], model: str, seed: int) -> tuple[float, float]:
    """The test accuracy or R^2, and the seconds that the whole command took."""
    start = time.perf_counter()
    output = subprocess.check_output(
        [PROGRAM, "fit", *arguments, f"--model={model}", f"--seed={seed}", "--json"]
    )
    seconds = time.perf_counter() - start
    scores = json.loads(output)["test"]
    return scores.get("accuracy", scores.get("r2")), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="a file, or in quotes a file with further arguments of fit")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    rows = []
    for data in options.data:
        arguments = shlex.split(data)
        rows.append([Path(arguments[0]).name])
        for model in ("nntt", "mlp"):
            scores, seconds = zip(
                *(fit(arguments, model, seed) for seed in range(options.seeds)), strict=True
            )
            score = f"{statistics.mean(scores):.3f} ± {statistics.pstdev(scores):.3f}"
            rows[-1] += [score, rounded(statistics.mean(seconds))]
    print(markdown(["file", "NN-Tt", "seconds", "`--model mlp`", "seconds"], rows))


if __name__ == "__main__":
    main()
