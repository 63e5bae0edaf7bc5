"""Reads the machine code of the kernels in object files, through cuobjdump."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+((?:@!?U?P\w+\s+)?([A-Z0-9_]+)[^;]*);")
RESOURCES = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)")
TENSOR_CORE_OPCODES = {"HMMA", "DMMA", "HGMMA"}


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str
    opcode: str

    @property
    def target(self) -> int | None:
        """Where a branch leads."""
        found = re.search(r"0x([0-9a-f]+)\s*$", self.text) if self.opcode == "BRA" else None
        return int(found[1], 16) if found else None

    @property
    def falls_through(self) -> bool:
        return re.fullmatch(r"(BRA 0x\w+|EXIT)\s*", self.text) is None


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str
    registers: int
    local_bytes: int
    instructions: list[Instruction]

    def loop_bodies(self) -> Iterator[list[Instruction]]:
        """The instructions from the target of each backward branch to the branch."""
        for branch in self.instructions:
            if (start := branch.target) is not None and start < branch.address:
                yield [each for each in self.instructions if start <= each.address <= branch.address]

    def loops(self) -> Iterator[list[str]]:
        """Their opcodes."""
        return ([each.opcode for each in body] for body in self.loop_bodies())


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def short_names(symbols: list[str]) -> list[str]:
    """Kernels' names with their template arguments, and without namespaces."""
    names = output_of("c++filt", "--no-params", *symbols) if symbols else ""
    return re.sub(r"(\w+|\(anonymous namespace\))::", "", names).splitlines()


def read_kernels(cuobjdump: str, architecture: str, objects: list[str]) -> list[Kernel]:
    kernels = []
    for path in objects:
        dump = output_of(cuobjdump, "-arch", architecture, "-res-usage", "-sass", path)
        resources = {symbol: list(map(int, counts)) for symbol, *counts in RESOURCES.findall(dump)}
        listings = dump.split("Function : ")[1:]
        symbols = [listing.split(maxsplit=1)[0] for listing in listings]
        for listing, symbol, name in zip(listings, symbols, short_names(symbols), strict=True):
            registers, stack_bytes, local_bytes = resources[symbol]
            instructions = [
                Instruction(int(address, 16), text, opcode)
                for address, text, opcode in INSTRUCTION.findall(listing)
            ]
            kernels.append(Kernel(name, architecture, registers, stack_bytes + local_bytes, instructions))
    return kernels
