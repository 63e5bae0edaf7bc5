"""The stages that time and profile kernels."""

import json
import sys
from contextlib import suppress

import nsight

from gpu_check.stage import ROOT, Stage

# Pairs of a benchmark program's family and a pattern that picks among its benchmarks.
Selection = list[tuple[str, str]]

# Those of bounds run on the host alone, those of ranks need MPI, and tools/deviation-cost sweeps those of deviation.
PARTLY_TIMED = {"bounds": "", "ranks": "", "deviation": "^pooled/1000x1000/"}
FAMILIES = {
    family: pattern
    for source in sorted(ROOT.glob("bench/*_bench.cpp"))
    if (pattern := PARTLY_TIMED.get(family := source.stem.removesuffix("_bench"), "."))
}
MAIN: Selection = [
    ("mlp", "^train/bf16/64-64-64-64-64-16/"),
    ("mlp", "^forward/bf16/64-64-64-64-64-16/"),
    ("mlp", "^train/64-64-64-64-64-16/"),
    ("mlp", "^train/500of"),
    ("mlp", "^train/856-50-50-9/"),
    ("features", "^product/[0-9]+x2048x"),
    ("design", "^iteration/f32/1/[0-9]+x64x4096/[^t]"),
    ("design", "^sketch/bf16/"),
    ("pairs", "^nearest/20000x"),
    ("pairs", "^lipschitz/50000x128"),
]
# The work that each variant of a GPU changes. Forced on all work, they would take hours.
FORCED: dict[str, Selection] = {
    "persistent": [("mlp", "/b?f16/(500of)?[0-9-]+/")],
    "wgmma": [
        ("mlp", "/b?f16/(500of)?[0-9-]+/"),
        ("pairs", "^(nearest|lipschitz)/[0-9]"),
        ("design", "^iteration/f32/1/[0-9]+x64x"),
    ],
    "fused": [("mlp", "/bf16/[0-9-]+/|/(500of)?100-50-50-6/")],
    "resident": [("mlp", "^train/(bf16/)?(500of)?100-50-50-6/")],
    "rowwise": [("mlp", "^forward/[0-9-]+/1x")],
    "layered": [("mlp", "/(bf16/)?64-64-64-64-64-16/|/856-50-50-9/|/bf16/128-512-")],
}
COUNTERS = ("FLOP/s", "bytes/s", "peak%", "copy%", "x_cublas")


def ceilings(stage: Stage) -> None:
    if rates := stage.ceilings():
        stage.outcome.rows = [rates]
        stage.outcome.summary = (
            f"{rates['device']}: copy {rates['copy'] / 1e9:.0f} GB/s, f32 {rates['f32'] / 1e9:.0f} GFLOP/s"
        )


def time_benchmarks(stage: Stage, family: str, pattern: str, variant: str = "") -> list[str]:
    """Adds a row for each benchmark's median, and returns the kernels that ran."""
    report = stage.scratch / "benchmarks.json"
    report.unlink(missing_ok=True)
    flags = [f"--device={stage.device}", f"--variant={variant}", f"--benchmark_filter={pattern}"]
    flags += [f"--benchmark_out={report}", "--benchmark_repetitions=3", "--benchmark_min_time=0.03"]
    output = stage.run(stage.program(f"bench_{family}"), *flags) or ""
    # A run that was cut short is a problem already.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        for run in json.loads(report.read_text())["benchmarks"]:
            if run.get("aggregate_name") == "median":
                name = run["run_name"].removesuffix("/manual_time")
                row = {"benchmark": name, "variant": variant or "default", "us": run["real_time"]}
                stage.outcome.rows.append(row | {key: run.get(key) for key in COUNTERS})
    stage.outcome.summary = f"{len(stage.outcome.rows)} timings of checked results"
    return output.partition("kernels used:")[2].split()


def variants(stage: Stage) -> None:
    for variant in stage.ceilings().get("variants", []):
        used = []
        for family, pattern in FORCED.get(variant, MAIN):
            used += time_benchmarks(stage, family, pattern, variant)
        # A CPU's variants are instruction sets, which its kernels do not name.
        if stage.device != "cpu" and not any(kernel.endswith(f"/{variant}") for kernel in used):
            stage.outcome.problems.append(f"no benchmark ran the variant {variant}")


def benchmarks(stage: Stage) -> None:
    for family, pattern in FAMILIES.items():
        time_benchmarks(stage, family, pattern)


def peers(stage: Stage) -> None:
    report = stage.scratch / "peers.json"
    flags = [
        f"--build={stage.build}",
        f"--device={stage.device}",
        f"--json={report}",
        "--rounds=2",
        "--seconds=0.1",
    ]
    stage.run(sys.executable, ROOT / "bench/peers/compare.py", *flags)
    if report.exists():
        rows = json.loads(report.read_text())["rows"]
        stage.outcome.rows = [
            {key: row[key] for key in ("problem", "peer", "seconds", "ratio")} for row in rows
        ]
        stage.outcome.summary = "; ".join(f"{row['problem']}: {row['ratio']:.1f}x" for row in rows[:1])


def profile(stage: Stage) -> None:
    report = stage.scratch / "profile.ncu-rep"
    for family, pattern in MAIN:
        report.unlink(missing_ok=True)
        flags = [f"--device={stage.device}", f"--benchmark_filter={pattern}"]
        flags += ["--benchmark_repetitions=1", "--benchmark_min_time=1e-9"]
        stage.run(*nsight.compute_record(report, launches=8), stage.program(f"bench_{family}"), *flags)
        rows = nsight.compute_table(stage.run(*nsight.compute_print(report)) or "") if report.exists() else []
        if not rows:
            stage.outcome.problems.append(f"ncu saw no kernel of {pattern}")
        stage.outcome.rows += [{"benchmark": pattern, **row} for row in rows]
    stage.outcome.summary = f"{len(stage.outcome.rows)} kernels"
