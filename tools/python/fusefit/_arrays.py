"""The caller's arrays as the library takes them, and results in the caller's kind of array.

PyTorch, SciPy and pandas are never imported here: an object of theirs means that they are loaded.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A NumPy array, a PyTorch tensor, a SciPy sparse matrix, a pandas frame, or anything that NumPy converts.
Data: TypeAlias = Any
# A tensor on the input's device if the input was a tensor, and otherwise a NumPy array.
Array: TypeAlias = Any

_FLOATS = frozenset(map(np.dtype, ("f2", "f4", "f8")))


class Csr(NamedTuple):
    values: Array
    indices: Array
    offsets: Array
    columns: int

    @property
    def ndim(self) -> int:
        return 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.columns


def is_instance(data: object, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def is_tensor(data: object) -> bool:
    return "torch" in sys.modules and isinstance(data, sys.modules["torch"].Tensor)


def values_of(array: Array) -> Array:
    return array.values if type(array) is Csr else array


def numeric(data: Data, name: str) -> Array:
    """A floating-point array, tensor or Csr of one or two dimensions; on the same memory where it can be."""
    if type(data) is np.ndarray and data.dtype in _FLOATS and data.flags.aligned:
        array: Array = data
    elif is_tensor(data):
        array = _from_tensor(data, name)
    elif is_instance(data, "scipy.sparse", "sparray") or is_instance(data, "scipy.sparse", "spmatrix"):
        array = _from_sparse(data, name)
    else:
        array = _from_array_like(data, name)
    if not 1 <= array.ndim <= 2:
        raise ValueError(f"{name}: it has {array.ndim} dimensions, and must have 1 or 2")
    return array


def optional(data: Data | None, name: str) -> Array | None:
    return None if data is None else numeric(data, name)


def _from_array_like(data: Data, name: str) -> NDArray[Any]:
    if data is None:
        raise TypeError(f"{name}: expected an array, not None")
    if is_instance(data, "numpy.ma", "MaskedArray") and np.ma.is_masked(data):
        raise ValueError(f"{name}: it has masked values")
    if is_instance(data, "pandas", "DataFrame"):
        for column, dtype in data.dtypes.items():
            if dtype.kind not in "fiub":
                raise ValueError(f"{name}: column {column!r} holds {dtype}, not numbers")
        if not all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in data.dtypes):
            data = data.to_numpy(np.float64, na_value=np.nan)
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "fiubO":
            raise ValueError(f"its type is {array.dtype}")
        native = array.dtype.newbyteorder("=")
        return np.require(array, native if native in _FLOATS else np.float64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: it is not an array of real numbers: {error}") from None


def _from_sparse(data: Data, name: str) -> Csr:
    if data.ndim != 2:
        raise ValueError(f"{name}: a sparse array must have 2 dimensions, not {data.ndim}")
    matrix = data.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Csr(
        np.ascontiguousarray(numeric(matrix.data, name)),
        np.require(matrix.indices, np.int32, ["A", "C"]),
        np.require(matrix.indptr, np.int64, ["A", "C"]),
        matrix.shape[1],
    )


def _from_tensor(tensor: Any, name: str) -> Array:
    torch = sys.modules["torch"]
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ValueError(f"{name}: it is on the device {tensor.device}, not on the CPU or CUDA")
    if tensor.layout is not torch.strided:
        matrix = tensor.detach().to_sparse_csr()
        if matrix.ndim != 2:
            raise ValueError(f"{name}: a sparse tensor must have 2 dimensions, not {matrix.ndim}")
        values = _from_tensor(matrix.values(), name)
        parts = values, matrix.col_indices().int(), matrix.crow_indices().long()
        values, indices, offsets = (part.contiguous() for part in parts)
        return Csr(values, indices, offsets, matrix.shape[1])
    if tensor.dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16):
        return tensor.resolve_neg() if tensor.is_neg() else tensor
    if tensor.is_complex():
        raise ValueError(f"{name}: it is not an array of real numbers: its type is {tensor.dtype}")
    return tensor.double()


def export(arrays: Sequence[Array]) -> tuple[list[object], Any]:
    """What _core takes for results of numeric(), and the CUDA device of any tensors among them, or None."""
    views: list[object] = []
    gpu = None
    for array in arrays:
        if array is None or type(array) is np.ndarray:
            views.append(array)
            continue
        if type(array) is Csr:
            parts, device = export(array[:3])
            views.append((*parts, array.columns))
        else:
            # Unlike __dlpack__, this touches no stream, and takes a tensor from any device.
            views.append(sys.modules["torch"].utils.dlpack.to_dlpack(array))
            device = array.device if array.is_cuda else None
        if device is not None:
            if gpu is not None and gpu != device:
                raise ValueError(f"one tensor is on {gpu}, and another on {device}")
            gpu = device
    return views, gpu


def to_numpy(data: Data) -> NDArray[Any]:
    """On the host. NumPy has no bf16, which becomes f32."""
    if type(data) is np.ndarray:
        return data
    if is_tensor(data):
        tensor = data.float() if data.dtype is sys.modules["torch"].bfloat16 else data
        data = tensor.numpy(force=True)
    return np.asarray(data)


def table(data: Data, name: str) -> Array:
    """numeric(), for the calls that read f32 or f64 on the host."""
    array = numeric(data, name)
    if type(array) is Csr:
        return Csr(table(array.values, name), to_numpy(array.indices), to_numpy(array.offsets), array.columns)
    array = to_numpy(array)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def doubles(data: Data, name: str) -> NDArray[np.float64]:
    """numeric(), for the calls that read dense f64 on the host."""
    array = numeric(data, name)
    if type(array) is Csr:
        raise ValueError(f"{name}: it must be dense")
    return to_numpy(array).astype(np.float64, copy=False)


def width(array: Array) -> int:
    return int(array.shape[1]) if len(array.shape) == 2 else 1


def empty(like: Array, shape: tuple[int, ...], dtype: str | None = None) -> Array:
    """A new array of the kind, on the device and by default of the type of a result of numeric()."""
    like = values_of(like)
    if type(like) is np.ndarray:
        return np.empty(shape, dtype or like.dtype)
    return (
        like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype)) if dtype else like.new_empty(shape)
    )


def output(out: Array | None, like: Array, shape: tuple[int, ...], dtype: str | None = None) -> Array:
    """The caller's own array for a result, or else a new one."""
    if out is None:
        return empty(like, shape, dtype)
    if not (isinstance(out, np.ndarray) or is_tensor(out)) or numeric(out, "out") is not out:
        raise TypeError("out: expected a plain array or tensor of floating-point numbers")
    if tuple(out.shape) != shape:
        raise ValueError(f"out: its shape is {tuple(out.shape)}, and the result's is {shape}")
    if type(out) is not np.ndarray:
        if out.requires_grad:
            raise ValueError("out: it requires a gradient, which this call does not record")
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out


def same_kind(result: Array, like: Data) -> Array:
    """A NumPy array from the library, in the kind of array that `like` is. Text stays in NumPy."""
    if type(like) is np.ndarray:
        return result
    like = values_of(like)
    if not is_tensor(like) or result.dtype.kind not in "fiub":
        return result
    tensor = sys.modules["torch"].from_numpy(result)
    return tensor if like.is_cpu else tensor.to(like.device)
