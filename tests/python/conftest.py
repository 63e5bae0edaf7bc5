import os
import subprocess
import sys

import fusefit
import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def samples():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 3))
    return x, 10 + np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2 + 0.02 * rng.normal(size=300)


@pytest.fixture(scope="session")
def fitted(samples):
    return fusefit.fit(*samples, epochs=200)


@pytest.fixture(params=sorted({device.name for device in fusefit.devices()} & {"cpu", "cuda:0"}))
def device(request):
    """For tensors: the CPU, and a GPU where both PyTorch and fusefit have one."""
    import torch

    if request.param != "cpu" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    return torch.device(request.param)


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def python():
    """Runs a program in an interpreter of its own."""
    return lambda program: run(sys.executable, "-c", program)


@pytest.fixture
def program():
    path = os.environ.get("FUSEFIT_PROGRAM") or pytest.skip("FUSEFIT_PROGRAM is not set")
    return lambda *arguments: run(path, *arguments)
