"""Checks machine code for sm_80 and sm_90a: the library's kernels, the planted faults, or the probes."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from sass import TENSOR_CORE_OPCODES, Kernel, read_kernels

ARCHITECTURES = ("sm_80", "sm_90a")
ISSUES_PTX = r'(\basm( volatile)?|HOPPER_ASM)\(\s*("[^"]|FUSEFIT)|FUSEFIT_WGMMA\('
TRAP = "BPT.TRAP"
SIMT_HEADERS = sorted(Path(__file__).parents[3].glob("kernels/cuda/simt*.cuh"))

# The kernels whose work is a dense product. Each must be there, and run on tensor cores.
PRODUCT_KERNELS = set(Path(__file__).with_name("product_kernels.txt").read_text().split())
# Runs once in hundreds of steps. Its stack frame is that of the f64 cosine's argument reduction.
COLD_KERNELS = {"mlp_schedule_kernel"}

# In the names of the kernels that are for sm_90a alone.
WGMMA_MARK = re.compile("GroupProducts|group_product")
# What a wrapper adds to the nearest instruction that NVIDIA's headers offer.
ADDED_MODIFIERS = {"pack_relu_pair": ".RELU"}

LOCAL_MEMORY = "spills or uses local memory"
NO_TENSOR_CORES = "has no loop on tensor cores"
NO_TRAP = "is compiled out and does not trap at once"
NO_WGMMA = "does not make all its products by wgmma"
IDLE_LOOP = "has a loop that loads matrices and does not multiply them"


def faults(kernel: Kernel, is_product: bool) -> Iterator[str]:
    if kernel.local_bytes > 0 or any(each.opcode in ("LDL", "STL") for each in kernel.instructions):
        yield LOCAL_MEMORY
    loops = [set(loop) for loop in kernel.loops()]
    if is_product and not any(loop & TENSOR_CORE_OPCODES for loop in loops):
        yield NO_TENSOR_CORES
    if any("LDSM" in loop and not loop & TENSOR_CORE_OPCODES for loop in loops):
        yield IDLE_LOOP


def wgmma_faults(kernel: Kernel) -> Iterator[str]:
    opcodes = {each.opcode for each in kernel.instructions}
    if kernel.architecture != "sm_90a":
        if opcodes & {"LDG", "STG"} or not any(TRAP in each.text for each in kernel.instructions):
            yield NO_TRAP
    elif "HMMA" in opcodes or not any("HGMMA" in loop for loop in kernel.loops()):
        yield NO_WGMMA


def check_library(kernels: list[Kernel]) -> Iterator[str]:
    stems = [kernel.name.partition("<")[0] for kernel in kernels]
    for missing in sorted(PRODUCT_KERNELS.difference(stems)):
        yield f"{missing} is missing"
    for kernel, stem in zip(kernels, stems, strict=True):
        print(f"  {kernel.name:<28} {kernel.registers:>3} registers, {kernel.local_bytes:>3} local bytes")
        if WGMMA_MARK.search(kernel.name):
            yield from (f"{kernel.name} {fault}" for fault in wgmma_faults(kernel))
            if kernel.architecture != "sm_90a":
                continue
        if stem not in COLD_KERNELS:
            yield from (f"{kernel.name} {fault}" for fault in faults(kernel, stem in PRODUCT_KERNELS))


def check_planted(kernels: list[Kernel]) -> Iterator[str]:
    expected = {
        "sound": [],
        "no_tensor_cores": [NO_TENSOR_CORES, IDLE_LOOP],
        "one_loop_without_tensor_cores": [IDLE_LOOP],
        "indexes_registers": [LOCAL_MEMORY, NO_TENSOR_CORES],
        "spills": [LOCAL_MEMORY, NO_TENSOR_CORES],
    }
    found = {kernel.name: list(faults(kernel, is_product=True)) for kernel in kernels}
    if found != expected:
        yield f"expected {expected}, found {found}"
    sound = next(kernel for kernel in kernels if kernel.name == "sound")
    if not list(wgmma_faults(sound)):
        yield "a kernel on mma.sync passes for one on wgmma"


def check_probes(kernels: list[Kernel]) -> Iterator[str]:
    code = {kernel.name: [each.text for each in kernel.instructions] for kernel in kernels}
    functions = [text for header in SIMT_HEADERS for text in header.read_text().split("__device__")[1:]]
    wrappers = {re.findall(r"(\w+)\(", text)[0]: text for text in functions if re.search(ISSUES_PTX, text)}
    if not wrappers:
        yield f"no wrapper was found in {SIMT_HEADERS}"
    for wrapper, source in wrappers.items():
        ours, cute, wrong = (code.get(f"{which}_{wrapper}", []) for which in ("ours", "cute", "wrong"))
        if modifier := ADDED_MODIFIERS.get(wrapper):
            if not any(modifier in text for text in ours):
                yield f"{wrapper} lacks {modifier}"
            ours, wrong = ([text.replace(modifier, "") for text in each] for each in (ours, wrong))
        if not (ours and cute and wrong):
            yield f"{wrapper} has no probe"
        elif re.search("HOPPER_ASM|WGMMA", source) and kernels[0].architecture != "sm_90a":
            if not any(TRAP in text for text in ours):
                yield f"{wrapper} is compiled out and does not trap"
        elif ours != cute:
            yield "\n".join([f"{wrapper} differs from CuTe's wrapper:", *ours, "against:", *cute])
        elif wrong == cute:
            yield f"the probe of {wrapper} misses its planted mistake"
        else:
            print(f"  {wrapper}: the same {len(ours)} instructions as with CuTe's wrapper")


def main() -> int:
    checks = {
        "library": check_library,
        "planted": check_planted,
        "probes": check_probes,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("cuobjdump")
    parser.add_argument("objects", nargs="+")
    arguments = parser.parse_args()

    failures: list[str] = []
    for architecture in ARCHITECTURES:
        print(architecture)
        kernels = read_kernels(arguments.cuobjdump, architecture, arguments.objects)
        failures += [f"{architecture}: {failure}" for failure in checks[arguments.check](kernels)]
    for failure in failures:
        print(f"FAILED {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
