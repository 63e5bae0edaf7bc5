"""Living in a Python process: imports, signals, threads and forks."""

import contextlib
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import fusefit
import numpy as np
import pytest
from conftest import run
from fusefit import context
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits


def test_it_needs_only_numpy_and_then_works_beside_torch(python):
    python("""
import sys
from fusefit import *
x = [[i, i % 7] for i in range(400)]
before = solve_ridge(random_features(2, count=300), x, x, ridge=1).report.residual
assert not {"torch", "sklearn", "scipy", "pandas", "mpi4py"} & sys.modules.keys()
import torch
assert (torch.ones(500, 500) @ torch.ones(500, 500)).mean() == 500
assert solve_ridge(random_features(2, count=300), torch.tensor(x), x, ridge=1).report.residual == before
""")


def test_it_works_after_torch(python):
    python("""
import torch
x = torch.ones(500, 500) @ torch.eye(500).tril()
import fusefit
assert fusefit.solve_ridge(fusefit.linear_features(500), x, x[:, 0], ridge=1).report.residual < 1e-9
""")


FORK = """
import multiprocessing
import numpy as np, fusefit
x, two = np.random.default_rng(0).random((3000, 8)), fusefit.Context("cpu", threads=2)
network = fusefit.Network(fusefit.random_mlp([8, 64, 64, 1]), context=two)
def work(_):
    solution = fusefit.solve_ridge(fusefit.random_features(8, count=256), x, x, route="qr", context=two)
    return fusefit.diameter(x, context=two), network(x).sum(), solution.report.residual < 0.01
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(work, range(2)).get(60) == [expected] * 2
assert work(0) == expected
"""


@pytest.mark.parametrize("runtime", ["the environment's", "as scikit-learn sets it", "GNU"])
def test_a_forked_child_goes_on(runtime, python, monkeypatch):
    """conda's OpenMP is LLVM's, and each has its own trouble with fork()."""
    monkeypatch.delenv("KMP_INIT_AT_FORK", raising=False)
    if runtime == "GNU":
        monkeypatch.setenv("LD_PRELOAD", run("g++", "-print-file-name=libgomp.so.1").strip())
    elif runtime == "as scikit-learn sets it":
        monkeypatch.setenv("KMP_INIT_AT_FORK", "FALSE")
    python(FORK)


@pytest.mark.parametrize("call", ["fit", "train_epochs"])
def test_ctrl_c_ends_a_call_that_has_released_the_gil(call, samples):
    """The signal comes from a Python thread, and the call would otherwise take days."""
    start = (fusefit.random_mlp([3, 8, 1]),) if call == "train_epochs" else ()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        getattr(fusefit, call)(*start, *samples, epochs=10**9)
    signal.signal(signal.SIGINT, before)
    assert fusefit.diameter([0, 2]).value == 2


def test_threads_share_contexts_models_and_networks(samples, fitted):
    x, y = samples
    network = fusefit.Network(fusefit.random_mlp([3, 16, 1]))

    def work(rows):
        own = fusefit.fit(x[:rows], y[:rows], model="mlp", epochs=2).model
        results = (
            fitted.model.predict(x[:rows]),
            own.predict(x),
            network(x[:rows]),
            fusefit.nearest(x[:rows])[0],
        )
        return np.concatenate([result.ravel() for result in results])

    with ThreadPoolExecutor(4) as threads:
        for rows, found in zip(range(20, 300, 10), list(threads.map(work, range(20, 300, 10))), strict=True):
            assert_array_equal(found, work(rows))


def test_contexts():
    assert fusefit.devices()[-1].name == "cpu" and fusefit.Context().info() == fusefit.devices()[0]
    variant = fusefit.devices()[-1].variants[-1]
    assert variant in pickle.loads(pickle.dumps(fusefit.Context("cpu", variant=variant))).info().description
    forced = fusefit.Context("cpu", variant=variant)
    assert not forced.kernels_used()
    network = fusefit.Network(fusefit.random_mlp([1, 1]), context=forced)
    network([1.0])
    assert forced.kernels_used()
    with threadpool_limits(1):
        assert fusefit.Context("cpu").info().description.endswith(" 1 thread")
    assert fusefit.Context("cpu").info() == fusefit.devices()[-1]
    with pytest.raises(fusefit.UnavailableError):
        fusefit.Context("cuda:99")
    with pytest.raises(ValueError, match="device: 'gpu'"):
        fusefit.Context("gpu")


def test_streams_on_a_stand_in_for_cuda(monkeypatch):
    """The order of waits and calls that CUDA tensors bring about; torch_test.py has the real thing."""
    events, on_cpu = [], fusefit.Context("cpu")

    def stream(handle, device=None):
        return SimpleNamespace(
            cuda_stream=handle, wait_stream=lambda other: events.append((handle, other.cuda_stream))
        )

    def open_context(options, handle):
        return SimpleNamespace(handle=handle, device=lambda: SimpleNamespace(name=options["device"]))

    class Device(str):
        index = 1

    cuda = SimpleNamespace(
        current_stream=lambda _: stream(7), ExternalStream=stream, default_stream=lambda _: stream(0)
    )
    monkeypatch.setitem(
        sys.modules,
        "torch",
        SimpleNamespace(cuda=cuda, utils=SimpleNamespace(dlpack=SimpleNamespace(to_dlpack=id))),
    )
    monkeypatch.setattr(context._core, "open_context", open_context)
    arrays = np.ones(1), SimpleNamespace(is_cuda=True, device=Device("cuda:1"))

    def fail(*arguments):
        events.append("call")
        raise OSError

    monkeypatch.setattr(context, "_pool", context.Pool())
    opened = context.call(None, lambda core, *views: core, arrays)
    assert (opened.device().name, opened.handle) == ("cuda:1", 7)
    assert context.Session(context.DEFAULT, "cuda:1", 7).run(lambda *_: 5, None, arrays) == 5 and not events
    for own in (0, 9):
        with contextlib.suppress(OSError):
            context.Session(context.DEFAULT, "cuda:1", own).run(fail, None, arrays)
    assert events == [(0, 7), "call", (7, 0), (9, 7), "call", (7, 9)]
    with pytest.raises(ValueError, match="a tensor is on cuda:1, and the call runs on cpu"):
        context.Session(context.DEFAULT, "cpu", 0).run(fail, None, arrays)
    with pytest.raises(ValueError, match="a tensor is on cuda:1, and the call runs on cpu"):
        context.call(on_cpu, fail, arrays)
    with pytest.raises(ValueError, match="one tensor is on cuda:1, and another on cuda:2"):
        context.call(None, fail, (*arrays, SimpleNamespace(is_cuda=True, device=Device("cuda:2"))))
