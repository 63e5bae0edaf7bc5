"""Class labels, to and from the class numbers that the library takes."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Data, is_instance, to_numpy
from .records import Doubles


def as_labels(y: Data) -> NDArray[Any]:
    """y on the host, as numbers or as text. A missing value is no label."""
    labels = to_numpy(y)
    if labels.ndim == 0:
        raise ValueError(f"y: it must be a dense array with one row a sample, not a {type(y).__name__}")
    if labels.dtype.kind == "O":
        items = labels.ravel().tolist()
        kind: Any = str if any(isinstance(item, str) for item in items) else (numbers.Real, np.bool_)
        for position, item in enumerate(items):
            if not isinstance(item, kind):
                row = np.unravel_index(position, labels.shape)[0]
                raise ValueError(f"y: row {row} is {item!r}; targets must be all text or all numbers")  # noqa: TRY004
        labels = np.array(items).reshape(labels.shape)
    return labels


def look_like_classes(y: Data, labels: NDArray[Any]) -> bool:
    """The rule of the command line: text, nominal or two-valued targets are classes."""
    if labels.shape[1:] not in ((), (1,)) or labels.size == 0:
        return False
    dtype = y.dtypes.iloc[0] if is_instance(y, "pandas", "DataFrame") else getattr(y, "dtype", None)
    if labels.dtype.kind in "USTb" or str(dtype) == "category":
        return True
    others = labels[labels != labels.flat[0]]
    return others.size > 0 and bool((others == others[0]).all())


def _column(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.shape[1:] not in ((), (1,)):
        raise ValueError(f"y: classification takes one column of labels, and its shape is {labels.shape}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        row = np.argmin(np.isfinite(labels))
        raise ValueError(f"y: row {row} is {labels.flat[row]}")
    return labels.ravel()


def classes_of(labels: NDArray[Any]) -> NDArray[Any]:
    return np.unique(_column(labels))


def class_numbers(labels: NDArray[Any], classes: NDArray[Any]) -> Doubles:
    distinct, positions = np.unique(_column(labels), return_inverse=True)
    known = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([known[label] for label in distinct.tolist()], np.float64)[positions]
    except KeyError as error:
        raise ValueError(f"y: {error} is not one of the model's classes") from None


def parse_classes(names: list[str]) -> NDArray[Any]:
    """Files hold labels as text. They become numbers again if all are, and stay distinct."""
    if names == ["False", "True"]:
        return np.array([False, True])
    for kind in (np.int64, np.float64):
        try:
            classes = np.array(names).astype(kind)
        except (ValueError, OverflowError):
            continue
        if (
            np.isfinite(classes).all()
            and len(set(classes.tolist())) == len(names)
            and "_" not in "".join(names)
        ):
            return classes
    return np.array(names)
