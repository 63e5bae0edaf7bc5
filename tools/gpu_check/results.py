"""The stages that build fusefit and check its results."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpu_check.stage import ROOT, Stage, compute_capabilities
from gpu_check.timings import FAMILIES

KERNEL_SUITES, HOST_SUITES = (
    sorted(source.stem for source in ROOT.glob(f"tests/{folder}/*_test.cpp"))
    for folder in ("kernels", "host")
)
ALL_SUITES = [*KERNEL_SUITES, *HOST_SUITES, "giant_test"]


def run_suites(stage: Stage, names: list[str], exclude: str = "", wrapper: Sequence[str] = ()) -> None:
    """Runs test programs side by side on the device. A skip is a problem, and so is having no test."""
    pattern = f"*/{stage.device.replace(':', '')}*-{exclude}:*OnCpu.*"
    required = {} if stage.device == "cpu" else {"FUSEFIT_REQUIRE_GPU": "1"}

    def run_suite(name: str) -> dict[str, Any]:
        report = stage.scratch / f"{name}.json"
        flags = [f"--gtest_filter={pattern}", f"--gtest_output=json:{report}"]
        stage.run(*wrapper, stage.program(name), *flags, OMP_WAIT_POLICY="passive", **required)
        suites = json.loads(report.read_text())["testsuites"] if report.exists() else []
        tests = {
            f"{test['classname']}.{test['name']}": test for suite in suites for test in suite["testsuite"]
        }
        bad = [name for name, test in tests.items() if test["result"] != "COMPLETED" or "failures" in test]
        stage.outcome.problems += [f"failed or skipped: {test}" for test in bad]
        return {"suite": name, "tests": len(tests), "passed": len(tests) - len(bad)}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stage.outcome.rows = [row for row in pool.map(run_suite, names) if row["tests"]]
    passed, count = (sum(row[key] for row in stage.outcome.rows) for key in ("passed", "tests"))
    stage.outcome.summary = f"{passed} of {count} tests passed"
    if not count:
        stage.outcome.problems.append(f"no program has a test for {stage.device}")


def build(stage: Stage) -> None:
    options = {"CUDA": "ON", "TESTS": "ON", "BENCHMARKS": "ON", "EMULATOR": "OFF"}
    flags = [f"-DFUSEFIT_{name}={value}" for name, value in options.items()]
    if (staged := ROOT / ".stage").exists():
        flags += [f"-DFUSEFIT_PREFIX={staged}", f"-DCMAKE_PREFIX_PATH={staged}/usr"]
    cards = {"90a" if card == "9.0" else card.replace(".", "") for card in compute_capabilities()}
    if cards:
        flags.append("-DCMAKE_CUDA_ARCHITECTURES=" + ";".join(f"{card}-real" for card in sorted(cards)))
    if stage.run("cmake", "-S", ROOT, "-B", stage.build, "-G", "Ninja", *flags) is not None:
        targets = [*ALL_SUITES, *(f"bench_{family}" for family in FAMILIES), "bench_job", "fusefit_cli"]
        stage.run("cmake", "--build", stage.build, "--target", *targets, "--", "-k", "0")
    stage.outcome.summary = "for " + (", ".join(f"sm_{card}" for card in sorted(cards)) or "the default GPUs")


def tests(stage: Stage) -> None:
    run_suites(stage, ALL_SUITES)


def sanitizer(tool: str, stage: Stage) -> None:
    # Some programs have no test for a GPU, and never start CUDA.
    wrapper = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--require-cuda-init", "no"]
    # A call that fails is the tests' to judge, and the kernels of cuBLAS and cuSOLVER would take most of the time.
    wrapper += ["--report-api-errors", "no", "--kernel-name", "kns=fusefit"]
    run_suites(stage, KERNEL_SUITES, "*Large*", wrapper)


def fit(stage: Stage) -> None:
    for device in ("cpu", stage.device):
        if answer := stage.run(stage.program("fusefit"), "fit", "--demo", "--json", "--device", device):
            report = json.loads(answer)
            score = report["test"].get("accuracy", report["test"].get("r2"))
            stage.outcome.rows.append({"device": device, "seconds": report["seconds"], "score": score})
    stage.outcome.summary = "; ".join(
        "{device} {score:.3f} in {seconds:.2f} s".format(**row) for row in stage.outcome.rows
    )
    scores = [row["score"] for row in stage.outcome.rows]
    if scores and max(scores) - min(scores) > 0.03:
        stage.outcome.problems.append("the test score is not the CPU's")
