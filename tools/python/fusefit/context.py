"""Devices, and where a call runs."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from . import _core
from ._arrays import Array, export
from .records import DeviceInfo

Result = TypeVar("Result")

os.register_at_fork(before=_core.before_fork, after_in_child=_core.after_fork_in_child)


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
        return call(self, _core.Context.device, ())

    def kernels_used(self) -> set[str]:
        """The kernel variants that have run under contexts with these options. It leaves out calls that are
        still running, and those of models and networks that are gone."""
        used: set[str] = set()
        for reference in _sessions.valuerefs():
            if (session := reference()) and session.context == self and session.lock.acquire(False):
                used.update(session.core.kernels_used())
                session.lock.release()
        return used


def _current_stream(device: Any) -> Any:
    return sys.modules["torch"].cuda.current_stream(device)


class Session:
    """One of the library's contexts: a device and a stream, which serve whoever holds the lock."""

    def __init__(self, context: Context, device: str, stream: int) -> None:
        self.core = _core.open_context(vars(context) | {"device": device}, stream)
        self.device = self.core.device().name
        self.ordinal = -1 if self.device == "cpu" else int(self.device.removeprefix("cuda:"))
        self.context = context
        self.stream = stream
        self.lock = threading.Lock()
        self.resident: Any = None  # what the pool's owner keeps on the device
        _sessions[id(self)] = self

    @classmethod
    def open(cls, context: Context | None) -> Self:
        """For an object that stays on one device: on PyTorch's current stream there, if it has one."""
        device = call(context, _core.Context.device, ()).name
        started = device != "cpu" and "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
        return cls(context or DEFAULT, device, _current_stream(device).cuda_stream if started else 0)

    def run(
        self, function: Callable[..., Result], first: object, arrays: Sequence[Array], *rest: object
    ) -> Result:
        """function(first, *arrays, *rest) under the lock, in the order of the current stream of CUDA tensors."""
        views, gpu = export(arrays)
        if gpu is not None and gpu.index != self.ordinal:
            raise ValueError(f"a tensor is on {gpu}, and the call runs on {self.device}")
        with self.lock:
            if gpu is None or (current := _current_stream(gpu)).cuda_stream == self.stream:
                return function(first, *views, *rest)
            # The second wait also keeps PyTorch from reusing the tensors' memory too early.
            cuda = sys.modules["torch"].cuda
            own = cuda.ExternalStream(self.stream, gpu) if self.stream else cuda.default_stream(gpu)
            own.wait_stream(current)
            try:
                return function(first, *views, *rest)
            finally:
                current.wait_stream(own)


class Pool:
    """Sessions for reuse. A call that finds all busy, on other threads or further up its own stack, opens
    another. A copy of a pool is empty."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[object, ...], list[Session]] = {}

    def __reduce__(self) -> tuple[type["Pool"], tuple[()]]:
        return Pool, ()

    def borrow(self, context: Context | None, gpu: Any, purpose: object = None) -> Session:
        """A session whose lock the caller releases: on the current stream of `gpu`, unless that is None."""
        if context is None:
            context = DEFAULT
        elif not isinstance(context, Context):
            raise TypeError(f"context: expected a fusefit.Context, not {context!r}")
        device, stream = context.device, 0
        if gpu is not None:
            if device not in ("auto", "cuda", str(gpu)):
                raise ValueError(f"a tensor is on {gpu}, and the call runs on {device}")
            device, stream = str(gpu), _current_stream(gpu).cuda_stream
        threads = context.threads or _core.default_threads()
        key = (
            context.device,
            context.threads,
            context.precision,
            context.variant,
            device,
            stream,
            threads,
            purpose,
        )
        for session in self._sessions.get(key, ()):
            if session.lock.acquire(False):
                return session
        session = Session(context, device, stream)
        session.lock.acquire()
        self._sessions.setdefault(key, []).append(session)
        return session


_sessions: weakref.WeakValueDictionary[int, Session] = weakref.WeakValueDictionary()
_pool = Pool()
DEFAULT = Context()


def call(
    context: Context | None, function: Callable[..., Result], arrays: Sequence[Array], *rest: object
) -> Result:
    """function(the library's context, *arrays, *rest), where the arrays are."""
    views, gpu = export(arrays)
    session = _pool.borrow(context, gpu)
    try:
        return function(session.core, *views, *rest)
    finally:
        session.lock.release()
