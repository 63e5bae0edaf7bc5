"""Sets what nvcc made of each kernel beside what the emulator saw of it.

With --tested, it fails unless the tests launched every kernel, within the bounds that it was compiled for.
Without, it prints the table of docs/performance/kernels.md.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sass import RESOURCES, Kernel, output_of, read_kernels, short_names
from schedule import hot_path, resident_warps, warps_for_registers

ARCHITECTURE = "sm_90a"
# The emulator gives a kernel's address as a distance from this function's.
ANCHOR = "_Z16cudaGetLastErrorv"
MOST_THREADS = re.compile(r"EIATTR_MAX_THREADS\s+Format:\s+\w+\s+Value:\s+(0x\w+)")


@dataclass(frozen=True)
class Launches:
    """A kernel's largest block, and then the launch that moved the most."""

    most_threads: int
    threads: int
    shared_bytes: int
    requested_bytes: int
    distinct_bytes: int
    bank_passes: int
    least_bank_passes: int
    work: str


def read_census(path: Path) -> dict[str, Launches]:
    program, *lines = path.read_text().splitlines()
    symbols = [line.split() for line in output_of("nm", "--defined-only", program).splitlines()]
    at = {int(address, 16): symbol for address, _, symbol in symbols if symbol.startswith("_Z")}
    anchor = next(int(address, 16) for address, _, symbol in symbols if symbol == ANCHOR)
    rows = [line.split("\t") for line in lines]
    names = short_names([at[anchor + int(row[0])] for row in rows])
    return {name: Launches(*map(int, row[1:-1]), row[-1]) for name, row in zip(names, rows, strict=True)}


def is_ours(symbol: str) -> bool:
    """CUB's kernels are not."""
    return symbol.startswith("_ZN7fusefit")


def thread_limits(cuobjdump: str, library: str) -> dict[str, int]:
    """The largest block that each kernel's registers and __launch_bounds__ allow."""
    dump = output_of(cuobjdump, "-arch", ARCHITECTURE, "-res-usage", "-elf", library)
    limits = {
        symbol: min(1024, 32 * warps_for_registers(int(registers)))
        for symbol, registers, *_ in RESOURCES.findall(dump)
        if is_ours(symbol)
    }
    for section in re.split(r"^\.nv\.info\.", dump, flags=re.MULTILINE)[1:]:
        symbol, bound = section.split()[0], MOST_THREADS.search(section.partition("\n\n\n")[0])
        if bound and symbol in limits:
            limits[symbol] = min(limits[symbol], int(bound[1], 16))
    return dict(zip(short_names(list(limits)), limits.values(), strict=True))


def faults(
    limits: dict[str, int], tested: list[dict[str, Launches]], counted: dict[str, Launches]
) -> Iterator[str]:
    if not limits:
        yield "the library has no kernel"
    counted_stems = {name.partition("<")[0] for name, launches in counted.items() if launches.work}
    for name, limit in sorted(limits.items()):
        threads = [census[name].most_threads for census in tested if name in census]
        if not threads:
            yield f"no test on the emulator launches {name}"
        elif max(threads) > limit:
            yield f"{name} is launched with {max(threads)} threads, and was compiled for {limit}"
        if name.partition("<")[0] not in counted_stems:
            yield f"traffic_test does not count {name}"


def table_row(kernel: Kernel, launches: Launches) -> str:
    path = hot_path(kernel)
    cells = [
        f"`{kernel.name.replace('_kernel', '').replace(' >', '>')}`",
        launches.work,
        f"{launches.requested_bytes / launches.distinct_bytes:.2f}",
        f"{launches.bank_passes / launches.least_bank_passes:.2f}" if launches.least_bank_passes else "",
        kernel.registers,
        resident_warps(kernel.registers, launches.threads, launches.shared_bytes),
        f"{path.products} + {path.shared} + {path.transfers} + {path.others}" if path else "",
        f"{path.length / path.tensor_cycles:.2f}" if path and path.products else "",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuobjdump")
    parser.add_argument("library")
    parser.add_argument("counted", type=Path, help="the census of traffic_test")
    parser.add_argument("--tested", type=Path, nargs="+", help="those of the suites")
    arguments = parser.parse_args()
    counted = read_census(arguments.counted)
    if arguments.tested:
        limits = thread_limits(arguments.cuobjdump, arguments.library)
        found = list(faults(limits, [read_census(path) for path in arguments.tested], counted))
        print(*(f"FAILED {fault}" for fault in found), f"{len(limits)} kernels", sep="\n")
        return 1 if found else 0

    print("| kernel | counted in | bytes | bank passes | registers | warps | hot loop | issue |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for kernel in sorted(
        read_kernels(arguments.cuobjdump, ARCHITECTURE, [arguments.library]), key=lambda each: each.name
    ):
        if (launches := counted.get(kernel.name)) and launches.work:
            print(table_row(kernel, launches))
    return 0


if __name__ == "__main__":
    sys.exit(main())
