"""The Python package beside its peers on a CPU, on inputs as users have them: tiny, usual and ten times that, in odd
sizes, and in each form. Both sides get the same arrays, and pay for whatever they convert.
"""

from collections.abc import Callable
from functools import partial

import torch
from timing import Comparison, Problems

from . import networks, pairs, solves
from .cases import Size

SIZES: list[Size] = ["tiny", "usual", "large"]


def _make(case: Callable[[Size, str], Comparison], size: Size, form: str, _: torch.device) -> Comparison:
    return case(size, form)


def listing() -> Problems:
    for name, (case, forms) in (networks.CASES | pairs.CASES | solves.CASES).items():
        for size, form in [*((size, "") for size in SIZES), *(("usual", form) for form in forms)]:
            yield f"{name}, {form or size}", partial(_make, case, size, form)
