"""How each side of a comparison is run and timed."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

Call = Callable[[], Tensor]


@dataclass(frozen=True)
class Comparison:
    """One problem, as bench_job takes it and as its peers solve it."""

    job: str
    sizes: list[int]
    arrays: dict[str, Tensor]
    peers: dict[str, Callable[[], Call]]  # each makes a call that starts from the arrays afresh
    tolerance: float  # on the difference of results, as a share of the largest
    steps: int = 1  # times are shown for one of a call's steps
    precision: str = "auto"  # of fusefit's context
    truth: Tensor | None = None  # judges fusefit's result where the peers' own are too inexact to
    score: Callable[[Tensor], Tensor] = lambda result: result  # what of a result is compared
    # In place of a job: times the fusefit program, given how to call it and for how many seconds.
    program: Callable[[list[str], float], "Timing"] | None = None


# Names, each with what makes its comparison for a device.
Problems = Iterator[tuple[str, Callable[[torch.device], Comparison]]]


@dataclass(frozen=True)
class Timing:
    """The median time of a call, and the first call's result."""

    seconds: float
    result: Tensor


def time_call(call: Call, device: torch.device) -> float:
    if device.type == "cpu":
        begin = time.perf_counter()
        call()
        return time.perf_counter() - begin
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3


def time_peer(call: Call, device: torch.device, seconds: float) -> Timing:
    begin = time.perf_counter()
    result = call().to("cpu", torch.float64, copy=True).flatten()
    first = time.perf_counter() - begin
    # On a CPU, a call that long has no warm-up to speak of.
    samples = [first if device.type == "cpu" and first > 20 else time_call(call, device)]
    while sum(samples) < seconds:
        samples.append(time_call(call, device))
    return Timing(statistics.median(samples), result)


@dataclass
class Fusefit:
    """Runs bench_job on arrays in a folder."""

    command: list[str]
    folder: Path
    description: str = ""

    def load(self, comparison: Comparison) -> None:
        for name, array in comparison.arrays.items():
            array.numpy().tofile(self.folder / name)

    def time(self, comparison: Comparison, seconds: float) -> Timing:
        time.sleep(min(0.3, 2 * seconds))  # a peer's idle threads spin for a while before they sleep
        if comparison.program:
            job, *flags = self.command
            program = [
                str(Path(job).with_name("fusefit")),
                *(flag for flag in flags if not flag.endswith("=")),
            ]
            about = json.loads(subprocess.check_output([program[0], "info", "--json"]))
            self.description = self.description or about["devices"][-1]["description"]
            return comparison.program(program, seconds)
        arguments = [
            f"--precision={comparison.precision}",
            comparison.job,
            self.folder,
            seconds,
            *comparison.sizes,
        ]
        answer = json.loads(subprocess.check_output([*self.command, *map(str, arguments)]))
        self.description = answer["device"]
        return Timing(answer["seconds"], torch.from_numpy(np.fromfile(self.folder / "result")))
