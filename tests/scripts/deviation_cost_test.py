"""The fits of tools/deviation-cost, on times that follow known laws."""

import json
import tempfile
import unittest
from pathlib import Path

import deviation_cost

LAWS = {
    "pooled": lambda m1, m2: 3e-7 * m1 + 5e-8 * m2,
    "direct": lambda m1, m2: 2e-9 * m1 * m2,
    "solve": lambda m1, m2: 1e-11 * m2**3,
    "distances": lambda m1, m2: 1e-11 * m1 * m2**2,
}


def runs(kind, m1, m2):
    """Three repetitions, one of them disturbed, and an aggregate. A run of a step's benchmark has 50 steps."""
    seconds = LAWS[kind](m1, m2) * (50 if kind in deviation_cost.PATHS else 1)
    return [
        {
            "name": f"{kind}/{m1}x{m2}/manual_time",
            "run_type": run_type,
            "real_time": 1e6 * seconds * factor,
            "time_unit": "us",
            "rows/s": 3200 / (seconds * factor),
        }
        for run_type, factor in (("iteration", 1), ("iteration", 9), ("iteration", 1), ("aggregate", 5))
    ]


def analyse(sizes):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, kind) for kind in LAWS]
        for file in files:
            benchmarks = [run for size in sizes for run in runs(file.name, *size)]
            file.write_text(json.dumps({"context": {"device": "a CPU"}, "benchmarks": benchmarks}))
        return deviation_cost.analyse(*deviation_cost.read_times(files))


class Fits(unittest.TestCase):
    def test_each_law_is_recovered_and_the_other_fits_worse(self):
        result = analyse([(m1, m2) for m1 in (10, 1000, 10000) for m2 in (100, 3000, 10000)])
        self.assertAlmostEqual(result["c1"] / 3e-7, 1)
        self.assertAlmostEqual(result["c2"] / 5e-8, 1)
        self.assertAlmostEqual(result["r2_additive"], 1)
        self.assertLess(result["r2_product"], 0.6)
        self.assertAlmostEqual(result["direct"]["c_product"] / 2e-9, 1)
        self.assertAlmostEqual(result["direct"]["r2_product"], 1)
        self.assertLess(result["direct"]["r2_additive"], 0.7)
        for phase, fit in result["set_up"].items():
            self.assertAlmostEqual(fit["m1"], deviation_cost.PHASES[phase][0])
            self.assertAlmostEqual(fit["m2"], deviation_cost.PHASES[phase][1])
        self.assertRegex(deviation_cost.as_text(result | {"plot": ""}), r"pooled \| 300 \| 50 \| 1\.000")

    def test_r_squared_is_against_the_mean(self):
        self.assertAlmostEqual(deviation_cost.r_squared([1, 2, 3], [1, 2, 4]), 0.5)

    def test_sizes_that_cannot_tell_m1_from_m2_are_refused(self):
        with self.assertRaisesRegex(ValueError, "vary m1 and m2 apart"):
            analyse([(10, 100), (100, 1000), (1000, 10000)])


if __name__ == "__main__":
    unittest.main()
