"""Times fusefit beside PyTorch, SciPy and NumPy on the same data, after checking that their results agree."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import CalledProcessError

# These hold OpenBLAS below its best, and it reads them as it loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
sys.path.append(str(Path(__file__).resolve().parent.parent))

import elm
import files
import fits
import pairs
import ridge
import targets
import torch
import training
from tables import markdown, rounded
from threadpoolctl import threadpool_limits
from timing import Comparison, Fusefit, Problems, time_peer

# Each has problems(on_gpu): the project's targets, with neighbours that nothing was tuned for. One that has
# sweep(on_gpu) takes each axis to its ends there.
FAMILIES = [training, pairs, ridge, elm, files, fits]


def problems(on_gpu: bool, options: argparse.Namespace) -> Problems:
    if options.usage:
        import usage  # it alone needs the Python package

        yield from usage.listing()
        return
    for family in FAMILIES:
        if listing := getattr(family, "sweep" if options.sweep else "problems", None):
            yield from listing(on_gpu)


@dataclass(frozen=True)
class Row:
    """Times are medians over rounds, for one step. The ratio is the peer's time over fusefit's."""

    problem: str
    peer: str
    seconds: float
    peer_seconds: float
    ratio: float
    ratio_range: tuple[float, float]
    difference: float

    def cells(self) -> list[str]:
        times = map(rounded, (self.seconds * 1e3, self.peer_seconds * 1e3))
        low, high = self.ratio_range
        spread = f" ({low:.2f} to {high:.2f})" if low < high else ""
        return [self.problem, self.peer, *times, f"**{self.ratio:.2f}**{spread}"]


class Disagreement(Exception):
    """The two sides computed different things, so their times mean nothing."""


def compare(
    name: str, comparison: Comparison, fusefit: Fusefit, device: torch.device, rounds: int, seconds: float
) -> list[Row]:
    """Takes turns round by round, so that a change in the machine's load falls on both sides."""
    fusefit.load(comparison)
    ours: list[float] = []
    theirs: dict[str, list[float]] = {peer: [] for peer in comparison.peers}
    differences = {}
    # One round cannot decide a close race, so that gets at least three.
    while len(ours) < rounds or (
        len(ours) < 3 and min(times[0] for times in theirs.values()) < 1.25 * ours[0]
    ):
        own = fusefit.time(comparison, seconds)
        ours.append(own.seconds / comparison.steps)
        for peer, make_call in comparison.peers.items():
            other = time_peer(make_call(), device, seconds)
            right = comparison.score(other.result) if comparison.truth is None else comparison.truth
            differences[peer] = float((comparison.score(own.result) - right).abs().max() / right.abs().max())
            if not differences[peer] <= comparison.tolerance:
                raise Disagreement(f"{name}: fusefit and {peer} differ by {differences[peer]:.3g}")
            theirs[peer].append(other.seconds / comparison.steps)
    rows = []
    for peer, times in theirs.items():
        ratios = [other / own for own, other in zip(ours, times, strict=True)]
        medians = statistics.median(ours), statistics.median(times), statistics.median(ratios)
        rows.append(Row(name, peer, *medians, (min(ratios), max(ratios)), differences[peer]))
    return rows


def table(rows: list[Row], goals: dict[str, float], lowest: int | None) -> str:
    shown = sorted(rows, key=lambda row: row.ratio)[:lowest] if lowest else rows
    lines = [row.cells() + ([str(goals[row.problem])] if goals else []) for row in shown]
    if lowest:
        median = statistics.median(row.ratio for row in rows)
        lines.append([f"median of all {len(rows)}", "", "", "", f"**{median:.2f}**"])
    return markdown(["problem", "peer", "fusefit, ms", "peer, ms", "ratio", *["target"] * bool(goals)], lines)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--device", default="cuda:0" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=positive, default=torch.get_num_threads(), help="for both sides")
    parser.add_argument("--variant", default="", help="a kernel variant to force on fusefit")
    parser.add_argument("--filter", default="", help="a regular expression that picks problems by name")
    parser.add_argument("--sweep", action="store_true", help="many shapes, briefly, in place of the targets")
    parser.add_argument(
        "--usage", action="store_true", help="the Python package, briefly, on many forms of input"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the inputs")
    parser.add_argument(
        "--targets",
        action=argparse.BooleanOptionalAction,
        help="only problems with a target, or only the others",
    )
    parser.add_argument("--lowest", type=positive, help="show only so many lowest ratios, and the median")
    parser.add_argument("--plot", type=Path, help="draw the ratios in this SVG file")
    parser.add_argument("--rounds", type=positive, help="default: 3, or 1 for a sweep")
    parser.add_argument("--seconds", type=float, help="a side a round; default: 0.5, or 0.05 for a sweep")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    brief = options.sweep or options.usage
    options.rounds = options.rounds or (1 if brief else 3)
    options.seconds = options.seconds or (0.05 if brief else 0.5)
    if not (options.build / "bin/bench_job").exists():
        parser.error(f"{options.build} has no bin/bench_job: build it with -DFUSEFIT_BENCHMARKS=ON")
    return options


def main() -> int:
    options = parse_arguments()
    device = torch.device(options.device)
    torch.set_flush_denormal(True)  # the moments of dead units decay into numbers that slow a CPU down
    torch.set_num_threads(options.threads)
    threadpool_limits(options.threads)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    flags = [f"--{flag}={getattr(options, flag)}" for flag in ("device", "threads", "variant")]

    peer = " ".join(["PyTorch", torch.__version__, *re.findall(r"BLAS_INFO=\w+", torch.__config__.show())])
    goals = targets.targets(device.type == "cuda")
    rows: list[Row] = []
    closest: list[Row] = []  # each problem's fastest peer
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        fusefit = Fusefit([str(options.build / "bin/bench_job"), *flags], Path(folder))
        for name, make in problems(device.type == "cuda", options):
            if not re.search(options.filter, name) or options.targets not in (None, name in goals):
                continue
            torch.manual_seed(options.seed)
            try:
                found = compare(name, make(device), fusefit, device, options.rounds, options.seconds)
                rows += found
                closest.append(min(found, key=lambda row: row.ratio))
                print(*closest[-1].cells(), sep="  ", file=sys.stderr)
            except (Disagreement, CalledProcessError) as failure:
                failures.append(str(failure))
                print(failure, file=sys.stderr)
            if options.json:  # after each problem, so that a run which is cut short keeps what it has
                report = {"device": fusefit.description, "peer": peer, "failures": failures}
                options.json.write_text(
                    json.dumps({**report, "rows": list(map(asdict, rows))}, indent=1) + "\n"
                )

    if not rows:
        return 1
    print(table(closest, goals if options.targets else {}, options.lowest), end="\n\n")
    print(f"{fusefit.description}; {peer}")
    if options.plot:
        targets.plot({row.problem: row.ratio for row in closest}, goals, fusefit.description, options.plot)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
