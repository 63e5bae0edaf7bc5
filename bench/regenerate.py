"""Measures the tables of the documentation again.

A table is marked by the line <!-- measured -->, which is followed by its command, indented. The Markdown tables that
the command prints replace as many tables after it. A command that stands twice is run once.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARK = "<!-- measured -->\n"
COMMAND = re.compile(r"\n*    (.+)")
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)


class Failure(Exception):
    """The section keeps the tables that it had."""


@cache
def output_of(command: str) -> str:
    print(command, file=sys.stderr, flush=True)
    done = subprocess.run(
        command, shell=True, executable="bash", cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        raise Failure(f"`{command}` ended with {done.returncode}")
    return done.stdout


def rewrite(section: str, only: str, run: Callable[[str], str] = output_of) -> str:
    """`section` is the text from one mark to the next."""
    found = COMMAND.match(section)
    if not found:
        raise Failure("a mark has no command after it")
    if not re.search(only, found[1]):
        return section
    tables = TABLE.findall(run(found[1]))
    places = len(TABLE.findall(section))
    if not 0 < len(tables) <= places:
        raise Failure(f"`{found[1]}` printed {len(tables)} tables, and the page has {places} after it")
    return TABLE.sub(lambda _: str(tables.pop(0)), section, count=len(tables))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/performance", description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="default: the README and all of docs/")
    parser.add_argument("--only", default="", help="a regular expression that picks commands")
    options = parser.parse_args()
    failures = []
    for page in options.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        sections = page.read_text().split(MARK)
        for place in range(1, len(sections)):
            try:
                sections[place] = rewrite(sections[place], options.only)
                page.write_text(MARK.join(sections))
            except Failure as failure:
                failures.append(f"{page}: not measured again: {failure}")
    print(*failures, sep="\n", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
