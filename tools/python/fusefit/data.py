"""Data files: CSV, TSV, .npy, LIBSVM and ARFF, read as the command line reads them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Data
from ._labels import parse_classes
from ._paths import Path, file_name
from .records import Task


class ParseOptions(TypedDict, total=False):
    """What is left out, the file's content decides; where it cannot, the file is refused."""

    header: bool | None  # CSV: whether there is a line of column names
    decimal_mark: str | None  # CSV: "." or ","
    index_base: int | None  # LIBSVM: the index of the first feature, 0 or 1
    threads: int  # 0 takes all


@dataclass(frozen=True, eq=False)
class Dataset:
    x: Data  # a read-only NumPy array, or a SciPy CSR array for a sparse file
    y: NDArray[Any]  # values or labels; one target is a vector
    task: Task
    feature_names: list[str]  # empty where the file has none
    target_names: list[str]
    class_names: list[str]
    notes: list[str]  # what the reader skipped or assumed
    _file: _core.Dataset = field(repr=False)


def as_array(matrix: _core.Matrix) -> Data:
    arrays = matrix.arrays()
    if len(arrays) == 1:
        # A mapped array would change with its file, and crash the interpreter once that was rewritten.
        return arrays[0].copy("K") if matrix.mapped else arrays[0]
    from scipy.sparse import csr_array

    values, indices, offsets = arrays
    # SciPy keeps one type for both, and would widen the indices.
    if offsets[-1] <= np.iinfo(np.int32).max:
        offsets = offsets.astype(np.int32)
    return csr_array((values, indices, offsets), shape=(matrix.rows, matrix.columns))


def as_arrays(matrices: list[_core.Matrix], notes: list[str]) -> list[Data]:
    """The notes become warnings at the caller of a public function that calls this."""
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return [as_array(matrix) for matrix in matrices]


def _columns(given: str | Sequence[str], name: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Sequence):
        raise TypeError(f"{name}: expected a column's name, or its number from 1 as text, not {given!r}")
    return list(given)


def read_dataset(
    path: Path,
    *,
    labels: Path | None = None,
    target: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    task: Task | None = None,
    **options: Unpack[ParseOptions],
) -> Dataset:
    """Features and targets, which fit() takes as they are.

    labels: a file that holds the targets; then every column is a feature.
    target, ignore: columns as the command line takes them: "name", "1" for the first, or "-1" for the last,
        which is the target unless another is named.
    task: unless given, classification for text, nominal or two-valued targets.
    options: header, decimal_mark, index_base and threads.
    """
    given = {
        "labels": file_name(labels or ""),
        "targets": _columns(target, "target"),
        "ignore": _columns(ignore, "ignore"),
        "task": task,
        "parse": options,
    }
    found = _core.read_dataset(file_name(path), given)
    y = as_array(found.y)
    y = y[:, 0] if y.shape[1] == 1 else y
    if found.task == "classification":
        y = parse_classes(found.class_names)[y.astype(np.intp)]
    names = found.feature_names, found.target_names, found.class_names
    return Dataset(as_array(found.x), y, cast(Task, found.task), *names, found.notes, found)


def read_points(
    *paths: Path, ignore: str | Sequence[str] = (), **options: Unpack[ParseOptions]
) -> list[Data]:
    """Files whose columns are all coordinates, but those in `ignore`, for the pair reductions: a matrix each, with their columns lined
    up by name. What the reader skipped or assumed becomes a warning."""
    return as_arrays(
        *_core.read_points([file_name(path) for path in paths], _columns(ignore, "ignore"), options)
    )
