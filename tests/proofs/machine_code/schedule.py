"""What a kernel's machine code asks of an H100's multiprocessor. These are counts, not timings."""

import re
from dataclasses import astuple, dataclass
from itertools import pairwise

from sass import TENSOR_CORE_OPCODES, Instruction, Kernel

SCHEDULERS, REGISTERS_A_SCHEDULER, MOST_WARPS, MOST_BLOCKS = 4, 16384, 64, 32
SHARED_BYTES, RESERVED_BYTES = 228 << 10, 1 << 10
# A scheduler's multiply-adds a cycle, from the card's nominal dense rates.
RATES = {"16 bits": 512, "TF32": 256, "f64": 32}

SHARED_OPCODES = {"LDS", "LDSM", "STS", "STSM"}
# Generic loads and stores count here too.
GLOBAL_OPCODES = {"LDG", "STG", "LDGSTS", "LD", "ST", "ATOMG", "RED", "REDG"}


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def warps_for_registers(registers: int) -> int:
    return SCHEDULERS * (REGISTERS_A_SCHEDULER // (32 * round_up(registers, 8)))


def resident_warps(registers: int, threads: int, shared_bytes: int) -> int:
    warps = round_up(threads, 32) // 32
    for_shared = SHARED_BYTES // round_up(shared_bytes + RESERVED_BYTES, 128)
    return warps * min(MOST_BLOCKS, min(MOST_WARPS, warps_for_registers(registers)) // warps, for_shared)


def tensor_cycles(instruction: Instruction) -> float:
    """For one warp's share of the product."""
    shape = re.search(r"MMA\.(?:(?:16|64)x?(\d+?)x?(4|8|16))\b", instruction.text)
    assert shape, instruction.text
    kind = "f64" if instruction.opcode == "DMMA" else "TF32" if "TF32" in instruction.text else "16 bits"
    return 16 * int(shape[1]) * int(shape[2]) / RATES[kind]


@dataclass(frozen=True)
class Path:
    """The instructions on one way through a loop."""

    tensor_cycles: float = 0
    products: int = 0
    shared: int = 0
    transfers: int = 0
    others: int = 0

    @property
    def length(self) -> int:
        return self.products + self.shared + self.transfers + self.others

    def merit(self) -> tuple[float, int, int]:
        """The most products or, where there are none, the most accesses to memory; then the shortest."""
        return self.tensor_cycles, 0 if self.products else self.shared + self.transfers, -self.length

    def then(self, instruction: Instruction) -> "Path":
        if instruction.opcode in TENSOR_CORE_OPCODES:
            step = Path(tensor_cycles(instruction), products=1)
        elif instruction.opcode in SHARED_OPCODES:
            step = Path(shared=1)
        else:
            step = Path(transfers=1) if instruction.opcode in GLOBAL_OPCODES else Path(others=1)
        return Path(*(a + b for a, b in zip(astuple(self), astuple(step), strict=True)))


def best_path(body: list[Instruction]) -> Path | None:
    """From the loop's first instruction to its last, by forward branches."""
    reached = {body[0].address: Path()}
    for instruction, following in pairwise(body):
        if instruction.address not in reached:
            continue
        path = reached[instruction.address].then(instruction)
        for address in (instruction.target, following.address if instruction.falls_through else None):
            if address is not None and address > instruction.address:
                reached[address] = max(path, reached.get(address, path), key=Path.merit)
    last = reached.get(body[-1].address)
    return last.then(body[-1]) if last else None


def hot_path(kernel: Kernel) -> Path | None:
    """The best of the innermost loops; where there are products, of the innermost that have some."""
    bodies = list(kernel.loop_bodies())
    bodies = [body for body in bodies if any(each.opcode in TENSOR_CORE_OPCODES for each in body)] or bodies
    spans = [(body[0].address, body[-1].address) for body in bodies]
    paths = [
        best_path(body)
        for body, (start, end) in zip(bodies, spans, strict=True)
        if not any(start <= first and last < end for first, last in spans)
    ]
    return max(filter(None, paths), key=Path.merit, default=None)
