#!/usr/bin/env python3
"""Runs a Google Benchmark program, and prints its median times and the named counters as a Markdown table."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from itertools import groupby


def rounded(value: float) -> str:
    """Three digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.12g}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counters", type=lambda text: text.split(","), help="separated by commas")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program, with its options")
    options = parser.parse_args()
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([*options.command, f"--benchmark_out={file.name}"], stdout=sys.stderr, check=True)
        runs = [run for run in json.load(file)["benchmarks"] if run["run_type"] == "iteration"]
    rows = []
    for name, group in groupby(runs, lambda run: run["run_name"].removesuffix("/manual_time")):
        repeats = [run | {"ms": run["real_time"] / 1e3} for run in group]
        medians = [statistics.median(run[key] for run in repeats) for key in ["ms", *options.counters]]
        rows.append([f"`{name}`", *map(rounded, medians)])
    print(markdown(["benchmark", "ms", *options.counters], rows))


if __name__ == "__main__":
    main()
