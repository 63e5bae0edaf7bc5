"""Devices, and where a call runs."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

import numpy as np

from . import _core
from ._arrays import Array, exported, values_of
from .records import DeviceInfo

Result = TypeVar("Result")

os.register_at_fork(before=_core.release_threads)


def devices() -> list[DeviceInfo]:
    """The usable devices, in the order that "auto" prefers."""
    return _core.devices()


@dataclass(frozen=True)
class Context:
    """Where and how calls compute. Any number of threads may share one.

    device: "auto", "cpu", "cuda" or "cuda:N". The first and third follow a call's CUDA tensors; without any,
        "auto" is a GPU if there is one.
    threads: CPU threads. 0 takes OpenMP's count, which OMP_NUM_THREADS and threadpoolctl limit.
    precision: the type of the operands of products. Sums are f32 or wider.
    variant: one of DeviceInfo.variants, forced.
    """

    device: str = "auto"
    threads: int = 0
    precision: Literal["auto", "f64", "f32", "bf16", "f16"] = "auto"
    variant: str = ""

    def __post_init__(self) -> None:
        # Options are refused here, and not at their first use. The defaults leave CUDA unopened.
        if (self.device, self.threads, self.precision, self.variant) != ("auto", 0, "auto", ""):
            self.info()

    def info(self) -> DeviceInfo:
        """The device that calls on host arrays run on."""
        with _pool.borrow(self, ()) as session:
            return session.core.device()


def _cuda_device(array: Array) -> Any:
    array = values_of(array)
    return array.device if array is not None and type(array) is not np.ndarray and array.is_cuda else None


def _current_stream(device: Any) -> Any:
    return sys.modules["torch"].cuda.current_stream(device)


class Session:
    """One of the library's contexts: a device and a stream, which serve whoever holds the lock. As a context
    manager, it releases the lock."""

    def __init__(self, context: Context, device: str, stream: int) -> None:
        self.core = _core.open_context(vars(context) | {"device": device}, stream)
        self.device = self.core.device().name
        self.ordinal = -1 if self.device == "cpu" else int(self.device.removeprefix("cuda:"))
        self.stream = stream
        self.lock = threading.Lock()
        self.resident: Any = None  # what the pool's owner keeps on the device

    @classmethod
    def open(cls, context: Context | None) -> Self:
        """For an object that stays on one device: on PyTorch's current stream there, if it has one."""
        context = context or DEFAULT
        device = context.info().name
        started = device != "cpu" and "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
        return cls(context, device, _current_stream(device).cuda_stream if started else 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.lock.release()

    def run(
        self, function: Callable[..., Result], first: object, arrays: Sequence[Array], *rest: object
    ) -> Result:
        """function(first, *arrays, *rest), in the order of the current stream of any CUDA tensors."""
        device = None
        for array in arrays:
            if (found := _cuda_device(array)) is not None:
                if found.index != self.ordinal:
                    raise ValueError(f"a tensor is on {found}, and the call runs on {self.device}")
                device = found
        if device is None or (current := _current_stream(device)).cuda_stream == self.stream:
            return function(first, *map(exported, arrays), *rest)
        # The second wait also keeps PyTorch from reusing the tensors' memory too early.
        cuda = sys.modules["torch"].cuda
        own = cuda.ExternalStream(self.stream, device) if self.stream else cuda.default_stream(device)
        own.wait_stream(current)
        try:
            return function(first, *map(exported, arrays), *rest)
        finally:
            current.wait_stream(own)


class Pool:
    """Sessions for reuse. A call that finds all busy, on other threads or further up its own stack, opens
    another. A copy of a pool is empty."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[object, ...], list[Session]] = {}

    def __reduce__(self) -> tuple[type["Pool"], tuple[()]]:
        return Pool, ()

    def borrow(self, context: Context | None, arrays: Sequence[Array], purpose: object = None) -> Session:
        """A locked session for a call on these arrays, on the current stream of any that are CUDA tensors."""
        context = context or DEFAULT
        if not isinstance(context, Context):
            raise TypeError(f"context: expected a fusefit.Context, not {context!r}")
        device, stream = context.device, 0
        for array in arrays:
            if (found := _cuda_device(array)) is not None:
                device = str(found) if device in ("auto", "cuda") else device
                stream = _current_stream(found).cuda_stream if device == str(found) else 0
                break
        key = context, device, stream, context.threads or _core.default_threads(), purpose
        sessions = self._sessions.setdefault(key, [])
        for session in sessions:
            if session.lock.acquire(False):
                return session
        session = Session(context, device, stream)
        session.lock.acquire()
        sessions.append(session)
        return session


_pool = Pool()
DEFAULT = Context()


def call(
    context: Context | None, function: Callable[..., Result], arrays: Sequence[Array], *rest: object
) -> Result:
    """function(the library's context, *arrays, *rest)."""
    with _pool.borrow(context, arrays) as session:
        return session.run(function, session.core, arrays, *rest)
