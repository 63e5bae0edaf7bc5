"""FusedMLP beside the same nn.Sequential, in f32 on the CPU: inference, and a pass forward and backward."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from fusefit import FusedMLP
from torch import Tensor, nn

SHAPES = [([64] * 5 + [16], 4096), ([64] * 5 + [16], 256), ([100, 50, 50, 6], 64), ([512] * 3 + [10], 1024)]


def infer(module: nn.Module, x: Tensor) -> Tensor:
    with torch.no_grad():
        return module(x)


def differentiate(module: nn.Module, x: Tensor) -> Tensor:
    return torch.autograd.grad(module(x).square().mean(), list(module.parameters()))[0]


def median_times(calls: list[Callable[[], Tensor]]) -> list[float]:
    """They take turns, in runs that are long enough for each to have the caches to itself."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(4):
        for call, taken in zip(calls, times, strict=True):
            end = time.perf_counter() + 0.08
            while (start := time.perf_counter()) < end:
                call()
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def main() -> None:
    torch.manual_seed(0)
    # Once it has freed so large a block, glibc keeps smaller ones, and PyTorch's activations cost no page faults.
    torch.empty(30 << 20, dtype=torch.uint8)
    print("| widths | rows | pass | Sequential, µs | FusedMLP, µs | times as fast |\n" + "| --- " * 6 + "|")
    for widths, rows in SHAPES:
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
        modules = [plain := nn.Sequential(*layers[:-1]), FusedMLP.from_module(plain)]
        x = torch.randn(rows, widths[0])
        for name, work in (("forward", infer), ("with backward", differentiate)):
            torch.testing.assert_close(*(work(module, x) for module in modules), rtol=1e-3, atol=1e-5)
            theirs, ours = median_times([partial(work, module, x) for module in modules])
            cells = "-".join(map(str, widths)), rows, name, f"{1e6 * theirs:.0f}", f"{1e6 * ours:.0f}"
            print("|", " | ".join(map(str, cells)), f"| {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
