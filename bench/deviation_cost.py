"""Times NN-Tt over dimensions m1 and rows m2, fits cost models to the times, and plots them."""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tables import markdown, rounded

BUILD = Path(__file__).resolve().parents[1] / "build"
PATHS = ("pooled", "direct")
# What each phase's arithmetic grows as: the powers of m1 and of m2.
PHASES = {"distances": (1, 2), "solve": (0, 3), "neighbours": (1, 2), "pool": (1, 2)}
BATCH = 64
QUICK = (
    "^(pooled|direct)/((10|1000|3000)x(100|1000)|10000x100|(10|100)x3000|10x10000)/"
    "|^(distances|solve|neighbours|pool)/[0-9]+x(750|1500)/"
)

Times = dict[tuple[int, int], float]  # (m1, m2): seconds


@dataclass
class StepCost:
    """Seconds a step, as c1 m1 + c2 m2 and as c_product m1 m2."""

    c1: float
    c2: float
    r2_additive: float
    c_product: float
    r2_product: float


@dataclass
class Exponents:
    m1: float
    m2: float
    r2: float


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return math.fsum(p * q for p, q in zip(a, b, strict=True))


def r_squared(wanted: Sequence[float], fitted: Sequence[float]) -> float:
    """Against the mean, although the models have no constant term; so it can be negative."""
    return 1 - math.dist(wanted, fitted) ** 2 / (len(wanted) * statistics.pvariance(wanted))


def least_squares(a: Sequence[float], b: Sequence[float], y: Sequence[float]) -> tuple[float, float, float]:
    """p and q of y = p a + q b, and R^2."""
    determinant = dot(a, a) * dot(b, b) - dot(a, b) ** 2
    if len(y) < 3 or determinant <= 1e-12 * dot(a, a) * dot(b, b):
        raise ValueError("a fit needs three or more sizes that vary m1 and m2 apart")
    p = (dot(a, y) * dot(b, b) - dot(b, y) * dot(a, b)) / determinant
    q = (dot(b, y) * dot(a, a) - dot(a, y) * dot(a, b)) / determinant
    return p, q, r_squared(y, [p * u + q * v for u, v in zip(a, b, strict=True)])


def fit_step(times: Times) -> StepCost:
    seconds = list(times.values())
    additive = least_squares([m1 for m1, _ in times], [m2 for _, m2 in times], seconds)
    products = [m1 * m2 for m1, m2 in times]
    factor = dot(products, seconds) / dot(products, products)
    return StepCost(*additive, factor, r_squared(seconds, [factor * product for product in products]))


def fit_exponents(times: Times) -> Exponents:
    def centred_logs(values: Sequence[float]) -> list[float]:
        middle = statistics.geometric_mean(values)
        return [math.log(value / middle) for value in values]

    m1, m2 = zip(*times, strict=True)
    return Exponents(*least_squares(centred_logs(m1), centred_logs(m2), centred_logs(list(times.values()))))


def read_times(files: Sequence[Path]) -> tuple[str, dict[str, Times]]:
    """The device, and the median over Google Benchmark's repetitions of each step or phase."""
    samples: dict[tuple[str, int, int], list[float]] = defaultdict(list)
    devices = set()
    for file in files:
        report = json.loads(file.read_text())
        devices.add(report["context"]["device"])
        for run in report["benchmarks"]:
            name = re.match(r"(\w+)/(\d+)x(\d+)", run["name"])
            if name and run["run_type"] == "iteration" and "rows/s" in run:
                unit = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}[run["time_unit"]]
                seconds = BATCH / run["rows/s"] if name[1] in PATHS else run["real_time"] * unit
                samples[name[1], int(name[2]), int(name[3])].append(seconds)
    if len(devices) > 1:
        raise ValueError("the times are from several devices: " + "; ".join(sorted(devices)))
    times: dict[str, Times] = defaultdict(dict)
    for (kind, m1, m2), values in sorted(samples.items()):
        times[kind][m1, m2] = statistics.median(values)
    return devices.pop(), times


def analyse(device: str, times: dict[str, Times]) -> dict[str, Any]:
    """The pooled path's fit stands at the top level."""
    return {
        **asdict(fit_step(times["pooled"])),
        "direct": asdict(fit_step(times["direct"])) if "direct" in times else None,
        "set_up": {phase: asdict(fit_exponents(times[phase])) for phase in PHASES if phase in times},
        "device": device,
        "batch": BATCH,
        "times": [
            {"kind": kind, "m1": m1, "m2": m2, "seconds": seconds}
            for kind, sizes in times.items()
            for (m1, m2), seconds in sizes.items()
        ],
    }


def as_text(result: dict[str, Any]) -> str:
    steps = [
        [path, rounded(fit["c1"] * 1e9), rounded(fit["c2"] * 1e9), f"{fit['r2_additive']:.3f}"]
        + [rounded(fit["c_product"] * 1e9), f"{fit['r2_product']:.3f}"]
        for path, fit in [("pooled", result), ("direct", result["direct"])]
        if fit is not None
    ]
    phases = [
        [phase, f"{fit['m1']:.2f}", f"{fit['m2']:.2f}", f"{fit['r2']:.3f}", "{}, {}".format(*PHASES[phase])]
        for phase, fit in result["set_up"].items()
    ]
    header = [
        f"a step of {BATCH} points",
        "c1, ns",
        "c2, ns",
        "R^2 of c1 m1 + c2 m2",
        "c, ns",
        "R^2 of c m1 m2",
    ]
    set_up = markdown(["set-up, as m1^a m2^b", "a", "b", "R^2", "a and b of its arithmetic"], phases)
    return "\n\n".join([result["device"], markdown(header, steps), set_up, f"Plot: {result['plot']}"])


def plot(result: dict[str, Any], times: dict[str, Times], file: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusefit", "font.size": 9})
    figure = Figure(figsize=(10.5, 3.8), layout="constrained")
    paths = [path for path in PATHS if path in times]
    *panels, set_up = figure.subplots(1, len(paths) + 1)
    pooled = panels[0]
    c1, c2, c = result["c1"], result["c2"], (result["direct"] or result)["c_product"]
    dimensions = [10 ** (1 + k / 10) for k in range(31)]
    for axes, path in zip(panels, paths, strict=True):
        for number, m2 in enumerate(sorted({m2 for _, m2 in times[path]})):
            row = {m1: 1e3 * seconds for (m1, rows), seconds in times[path].items() if rows == m2}
            axes.loglog(list(row), list(row.values()), "o", color=f"C{number}", ms=5, label=f"m2 = {m2:,}")
            model = [1e3 * (c1 * m1 + c2 * m2 if path == "pooled" else c * m1 * m2) for m1 in dimensions]
            axes.loglog(dimensions, model, color=f"C{number}", lw=1)
        axes.set(xlabel="dimension m1", ylabel=f"ms a step of {BATCH} points")
    measured = [1e3 * seconds for path in paths for seconds in times[path].values()]
    pooled.set_ylim(min(measured) / 3, max(measured) * 3)
    pooled.set_title(f"Pooled. Lines: c1 m1 + c2 m2, R² {result['r2_additive']:.3f}")
    for direct in panels[1:]:
        direct.sharey(pooled)
        direct.set_title(f"Direct. Lines: c m1 m2, R² {result['direct']['r2_product']:.3f}")
    pooled.legend(loc="upper left", frameon=False)

    widest = max((m1 for phase in result["set_up"] for m1, _ in times[phase]), default=0)
    for number, (phase, fit) in enumerate(result["set_up"].items()):
        row = {m2: 1e3 * seconds for (m1, m2), seconds in times[phase].items() if m1 == widest}
        label = f"{phase}, m2^{fit['m2']:.1f}"
        set_up.loglog(list(row), list(row.values()), "s-", color=f"C{5 + number}", ms=4, lw=1, label=label)
        set_up.set_xticks(list(row), [f"{m2:,}" for m2 in row])
        set_up.set_xticks([], minor=True)
        set_up.legend(loc="upper left", frameon=False)
    set_up.set_ylim(top=8 * set_up.get_ylim()[1])  # room for the legend
    set_up.set(xlabel="rows m2", ylabel="ms", title=f"Set-up at m1 = {widest}")
    figure.suptitle(result["device"], fontsize=9)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, metadata={"Date": None})


def measure(arguments: argparse.Namespace) -> Path:
    file = BUILD / "deviation-cost.json"
    command = [
        f"{BUILD}/bin/bench_deviation",
        f"--device={arguments.device}",
        f"--threads={arguments.threads}",
    ]
    command += [f"--benchmark_out={file}", "--benchmark_min_time=0.03", "--benchmark_repetitions=3"]
    if arguments.quick:
        command.append(f"--benchmark_filter={QUICK}")
    subprocess.run(command, stdout=sys.stderr, check=True)
    return file


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/deviation-cost", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="about half of the sizes")
    parser.add_argument("--json", action="store_true", help="print JSON, with times in seconds")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=int, default=0, help="CPU threads (default: all)")
    parser.add_argument("--plot", type=Path, default=BUILD / "deviation-cost.svg", metavar="FILE")
    parser.add_argument(
        "--times", type=Path, nargs="+", metavar="FILE", help="fit what bench_deviation --benchmark_out wrote"
    )
    arguments = parser.parse_args()
    try:
        device, times = read_times(arguments.times or [measure(arguments)])
        result = analyse(device, times) | {"plot": str(arguments.plot)}
        plot(result, times, arguments.plot)
    except subprocess.CalledProcessError:
        return 1  # the benchmark has said why
    except KeyError as error:
        print(f"deviation-cost: --times: not bench_deviation's output; it lacks {error}", file=sys.stderr)
        return 2
    except (OSError, ValueError) as error:
        print(f"deviation-cost: {error}", file=sys.stderr)
        return 2
    print(json.dumps(result, indent=2) if arguments.json else as_text(result))
    return 0


if __name__ == "__main__":
    sys.exit(main())
