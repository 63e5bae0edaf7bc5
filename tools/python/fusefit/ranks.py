"""Calls on rows that are spread over the ranks of an mpi4py communicator."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from . import _core
from .context import Context

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Ranks:
    """The ranks of an mpi4py communicator, for the `ranks` argument of a call. Every rank makes it, and then
    makes the same calls in the same order, each on its own rows; indices count through the rows of all.

    context: this rank's share of its machine, which is a GPU in turn, or an equal part of the threads.
    """

    def __init__(self, communicator: Any) -> None:
        from mpi4py import MPI

        own = communicator.Dup()  # so that the library's messages never meet the caller's
        machine = own.Split_type(MPI.COMM_TYPE_SHARED)
        device, threads = _core.local_options(machine.rank, machine.size)
        machine.Free()

        def exchange(out: memoryview, to: int, received: memoryview, source: int) -> None:
            to, source = (MPI.PROC_NULL if rank < 0 else rank for rank in (to, source))
            own.Sendrecv([out, MPI.BYTE], to, 0, [received, MPI.BYTE], source, 0)

        self._own = own
        self.rank: int = own.rank
        self.size: int = own.size
        self._core = _core.Communicator(self.rank, self.size, exchange)
        self.context = self.together(lambda: Context(device, threads))

    def close(self) -> None:
        """Frees its copy of the communicator, on every rank at once. MPI does so too when it ends."""
        self._own.Free()

    def together(self, work: Callable[[], Result]) -> Result:
        """Returns work(). If that raises on any rank, all raise with its message, and none is left waiting."""
        results: list[Result] = []
        _core.together(self._core, lambda: results.append(work()))
        return results[0]


def collective(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function that takes `ranks`: it runs on their context by default, and fails on all of them."""

    @functools.wraps(function)
    def wrapper(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        ranks = options.get("ranks")
        if ranks is None:
            return function(*arguments, **options)
        if not isinstance(ranks, Ranks):
            raise TypeError(f"ranks: expected fusefit.Ranks(communicator), not {ranks!r}")
        options["context"] = options.get("context") or ranks.context
        return ranks.together(lambda: function(*arguments, **options))

    return wrapper


def transport(ranks: Ranks | None) -> _core.Communicator | None:
    return None if ranks is None else ranks._core
