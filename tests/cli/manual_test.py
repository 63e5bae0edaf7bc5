"""Runs every `fusefit` command that the README and the manual show, on small generated files of the same names."""

import json
import math
import os
import random
import re
import shlex
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ["FUSEFIT_PROGRAM"]
ROWS, COLUMNS = 60, 3
# The study takes minutes. It gets as far as its data, which are too few for it.
TOO_FEW = r"cnae-9\.arff: has 5 rows, and the study needs 20"


def commands(page):
    """From code blocks. A line with DATA, MODEL or the like, and so with a gap before its words, is a synopsis."""
    blocks = re.findall(r"^```sh\n(.*?)^```|^    (.*?)$", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = [line for fenced, indented in blocks for line in (fenced or indented).splitlines()]
    found = [line.split(" #")[0].strip() for line in lines if re.match(r"(build/bin/)?fusefit ", line)]
    return [line for line in found if "  " not in line]


def write_csv(path, names, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [names, *rows]))


def write_npy(path, rows):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({len(rows)}, {len(rows[0])}), }}"
    values = b"".join(struct.pack(f"<{len(row)}d", *row) for row in rows)
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", 118) + header.ljust(117).encode() + b"\n" + values)


def write_state_dict(path):
    shapes, header, size = {"0.weight": [4, COLUMNS], "0.bias": [4], "2.weight": [1, 4], "2.bias": [1]}, {}, 0
    for name, shape in shapes.items():
        header[name] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [size, size := size + 4 * math.prod(shape)],
        }
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + struct.pack("<f", 0.5) * (size // 4))


def write_files(folder):
    draw = random.Random(0)
    x = [[draw.uniform(-1, 1) for _ in range(COLUMNS)] for _ in range(ROWS)]
    y = [[math.sin(2 * a) + b * c + draw.gauss(0, 0.1)] for a, b, c in x]
    table = [row + target for row, target in zip(x, y, strict=True)]
    for name in ("concrete", "train", "data"):
        write_csv(folder / f"{name}.csv", "abcy", table)
    write_csv(folder / "new.csv", "abc", x[:5])
    wines = [[number, *row, 5 + round(row[0])] for number, row in enumerate(x)]
    write_csv(folder / "wine.csv", ["Id", *"abc", "quality"], wines)
    for name, rows in {"x": x, "y": y, "a": x[:20], "b": x[20:], "queries": x[:5], "points": x}.items():
        write_npy(folder / f"{name}.npy", rows)
    attributes = "".join(f"@attribute {name} numeric\n" for name in "ay")
    (folder / "cnae-9.arff").write_text(f"@relation r\n{attributes}@data\n1,2\n2,3\n3,5\n4,7\n5,11\n")
    write_state_dict(folder / "state_dict.safetensors")


class Manual(unittest.TestCase):
    def check(self, line, folder):
        words = shlex.split(line)[1:]
        done = subprocess.run([PROGRAM, *words], cwd=folder, capture_output=True, text=True, check=False)
        if words[0] == "reproduce":
            return self.assertRegex(done.stderr, TOO_FEW)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertRegex(done.stdout, r"(?m)^Time ")
        if "--out" in words:
            self.assertIn(f"Wrote        {words[words.index('--out') + 1]}", done.stdout)

    def test_every_command_runs(self):
        lines = [
            line
            for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
            for line in commands(page)
        ]
        self.assertGreater(len(lines), 15)
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder))
            self.check("fusefit fit train.csv --out model.safetensors", folder)
            for line in lines:
                with self.subTest(line):
                    self.check(line, folder)


if __name__ == "__main__":
    unittest.main()
