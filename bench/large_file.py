"""Prints the time and the peak memory of the command line on .npy files of two sizes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import markdown

COLUMNS = 32
BLOCK = 50_000


def write_table(folder: Path, rows: int) -> None:
    """Block by block: a child starts with this process's peak as its own."""
    random = np.random.default_rng(0)
    with (folder / "x.npy").open("wb") as x_file, (folder / "y.npy").open("wb") as y_file:
        for file, shape in (x_file, (rows, COLUMNS)), (y_file, (rows,)):
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": shape}
            )
        for top in range(0, rows, BLOCK):
            x = random.standard_normal((min(BLOCK, rows - top), COLUMNS), np.float32)
            x.tofile(x_file)
            (np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2).tofile(y_file)


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak resident size in MB."""
    begin = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - begin, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_500_000, 6_000_000])
    parser.add_argument("--models", nargs="+", default=["elm"], choices=["elm", "rbf", "nntt"])
    options = parser.parse_args()
    program = str(options.build.resolve() / "bin/fusefit")
    commands = [f"fit x.npy --labels y.npy --model {model} --out m" for model in options.models]
    commands = [command + " --features 256" * ("nntt" not in command) for command in commands]
    table = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in options.rows:
            write_table(folder, rows)
            size = f"{rows:,} x {COLUMNS}, {(folder / 'x.npy').stat().st_size / 1e6:.0f} MB"
            for command in [*commands, "predict m x.npy --out p.npy"]:
                seconds, peak = measure([program, *command.split()], folder)
                table.append([size, f"`{command}`", f"{seconds:.1f}", f"{peak:.0f}"])
    print(markdown(["file", "command", "seconds", "peak memory, MB"], table))


if __name__ == "__main__":
    main()
