#!/usr/bin/env python3
"""Translates the C API's headers into the declarations of the Fortran module."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "host" / "include"
TARGET = INCLUDE / "fusefit" / "c" / "fortran.inc"
NUMBERS = {
    "int32_t": "integer(c_int32_t)",
    "fusefit_status": "integer(c_int32_t)",
    "int64_t": "integer(c_int64_t)",
    "uint64_t": "integer(c_int64_t)",
    "size_t": "integer(c_size_t)",
    "double": "real(c_double)",
    "char": "character(kind=c_char)",
}
DECLARATION = re.compile(r"(const )?(\w+) ?(\**) ?(.*)")


def statements() -> Iterator[str]:
    """Those of the headers that fusefit.h includes, in its order, each on one line."""
    for name in re.findall(r'#include "(.*)"', (INCLUDE / "fusefit" / "fusefit.h").read_text()):
        text = " ".join(re.sub(r"/\*.*?\*/", "", (INCLUDE / name).read_text(), flags=re.DOTALL).split())
        yield from (found.strip() for found in re.findall(r"((?:[^;{]|\{[^}]*\})+);", text))


def parts(declaration: str) -> tuple[bool, str, int, str]:
    """Whether it is const, its type, its number of stars, and the rest."""
    found = DECLARATION.fullmatch(declaration.strip())
    if found is None:
        raise ValueError(f"cannot read '{declaration}'")
    return bool(found[1]), found[2], len(found[3]), found[4]


class Translator:
    def __init__(self) -> None:
        self.types = dict(NUMBERS)

    def value(self, kind: str, stars: int) -> str:
        return "type(c_ptr)" if stars else self.types[kind]

    def argument(self, declaration: str, in_callback: bool) -> tuple[str, str]:
        """Its name and its Fortran declaration. Whatever C takes by address may be left out, which passes null."""
        constant, kind, stars, name = parts(declaration)
        array = name.endswith("[]") or (kind == "char" and stars == 1)
        name = name.removesuffix("[]")
        if not array and (stars == 0 or (stars == 1 and kind not in self.types)):
            return name, f"{self.value(kind, stars)}, value :: {name}"
        intent = "in" if constant and stars < 2 else "inout"
        optional = "" if in_callback or stars == 2 else ", optional"
        return name, f"{self.value(kind, stars == 2)}, intent({intent}){optional} :: {name}{'(*)' * array}"

    def procedure(self, result: str, name: str, arguments: str, callback: bool) -> Iterator[str]:
        _, kind, stars, _ = parts(result)
        translated = [self.argument(one, callback) for one in arguments.split(",") if one != "void"]
        word = "subroutine" if (kind, stars) == ("void", 0) else "function"
        yield "abstract interface" if callback else "interface"
        yield f"  {word} {name}({', '.join(name for name, _ in translated)}) bind(c)"
        yield "    import"
        yield from (f"    {line}" for _, line in translated)
        if word == "function":
            yield f"    {self.value(kind, stars)} :: {name}"
        yield from (f"  end {word}", "end interface")

    def structure(self, name: str, body: str) -> Iterator[str]:
        yield f"type, bind(c) :: {name}"
        for field in body.split(";")[:-1]:
            _, kind, stars, names = parts(field)
            yield f"  {self.value(kind, stars)} :: {names.replace('[', '(').replace(']', ')')}"
        yield "end type"
        self.types[name] = f"type({name})"

    def translate(self, statement: str) -> Iterator[str]:
        if found := re.fullmatch(r"enum \{ (.*) \}", statement):
            yield from ("enum, bind(c)", f"  enumerator :: {found[1]}", "end enum")
        elif found := re.fullmatch(r"typedef struct (\w+) \{(.*)\} \w+", statement):
            yield from self.structure(found[1], found[2])
        elif found := re.fullmatch(r"typedef (.*) \(\*(\w+)\)\((.*)\)", statement):
            yield from self.procedure(found[1], found[2], found[3], callback=True)
            self.types[found[2]] = "type(c_funptr)"
        elif found := re.fullmatch(r"(.*) (fusefit_\w+)\( ?(.*)\)", statement):
            yield from self.procedure(found[1], found[2], found[3], callback=False)
        elif not re.fullmatch(r"typedef (struct )?\w+ \w+", statement):
            raise ValueError(f"cannot read '{statement}'")


def declarations() -> str:
    translator = Translator()
    lines = [line for statement in statements() for line in translator.translate(statement)]
    text = "\n".join(" &\n      ".join(textwrap.wrap(line, 100)) for line in lines)
    heading = "! Written by tools/fortran_interfaces.py from the C headers beside this file, which have the comments."
    return heading + "\n" + text + "\n"


if __name__ == "__main__":
    TARGET.write_text(declarations())
