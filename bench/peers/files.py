"""`fusefit predict` beside Polars, PyArrow, pandas, NumPy and scikit-learn: its reading, its writing and all of it.

fusefit runs as a new process each time. Except at start-up, the peers run in this one, already loaded and warm.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from timing import Call, Comparison, Problems, Timing
from torch import Tensor

Array = NDArray[Any]
Readers = dict[str, Callable[[], Any]]

# What a user would write in place of `fusefit predict`, with the lightest imports that do it.
SCRIPT = """
import sys, numpy as np, safetensors.numpy
model, x = safetensors.numpy.load_file(sys.argv[1]), np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)
for k in (0, 2, 4):
    x = (np.maximum(x, 0) if k else x) @ model[f"{k}.weight"].T + model[f"{k}.bias"]
np.save(sys.argv[3], x)
"""


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def path(name: str) -> str:
    return str(Path(scratch().name) / name)


def polars() -> Any:
    os.environ["POLARS_MAX_THREADS"] = str(torch.get_num_threads())  # it reads this as it loads
    import polars

    return polars


def save_model(widths: list[int]) -> torch.nn.Sequential:
    """A ReLU network on raw rows, as docs/files.md describes a model."""
    from safetensors.torch import save_file

    modules = [module for pair in pairwise(widths) for module in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*modules[:-1]).requires_grad_(False)
    tensors = network.state_dict() | {"preparation.knee": torch.zeros(widths[0])}
    for part, width in [("preparation", widths[0]), ("output", widths[-1])]:
        tensors |= {f"{part}.offset": torch.zeros(width), f"{part}.scale": torch.ones(width)}
    activations = ["relu"] * (len(widths) - 2) + ["identity"]
    about: dict[str, Any] = {
        "kind": "mlp",
        "task": "regression",
        "preparation": "scale" if widths[0] > 10_000 else "standardise",
        "network": {
            "leak": 0,
            "layers": [{"activation": name, "bias": True, "skip": 0} for name in activations],
        },
        **{
            key: []
            for key in ("feature_names", "target_names", "class_names", "target_columns", "ignored_columns")
        },
    }
    save_file(tensors, path("model"), {"fusefit_format": "1", "fusefit_model": json.dumps(about)})
    return network


def save_table(form: str, rows: int, columns: int) -> Readers:
    """Writes the file "data", and returns the peers that read it into one NumPy or SciPy matrix."""
    random = np.random.default_rng(0)
    x: Array = random.normal(size=(rows, 1 if form == "LIBSVM" else columns))
    data = path("data")
    if form.startswith(".npy"):
        with open(data, "wb") as file:
            np.save(file, x.astype(np.float32 if "f32" in form else np.float64))
        return {"np.load": partial(np.load, data)}
    if form == "LIBSVM":
        from sklearn.datasets import load_svmlight_file

        entries, pl = 20, polars()
        indices = random.integers(1, columns // entries + 1, (rows, entries)) + np.arange(
            0, columns, columns // entries
        )
        pairs = [
            pl.format("{}:{}", pl.lit(j), pl.lit(random.random(rows).round(6))).alias(str(k))
            for k, j in enumerate(indices.T)
        ]
        pl.select(pl.lit(1), *pairs).write_csv(data, separator=" ", include_header=False)
        return {"scikit-learn": lambda: load_svmlight_file(data, n_features=columns, zero_based=False)[0]}

    table = polars().from_numpy(random.poisson(0.3, x.shape) if "counts" in form else x)
    head = [",".join(table.columns)]
    if form.startswith("ARFF"):
        head = ["@relation r", *(f"@attribute {name} numeric" for name in table.columns), "@data"]
    body = table.write_csv(include_header=False, float_precision=None if "17 digits" in form else 4)
    Path(data).write_text("\n".join([*head, body]))
    return text_readers(data, len(head), small=x.size < 100_000)


def text_readers(data: str, skipped: int, small: bool) -> Readers:
    import pandas
    import pyarrow.csv

    pyarrow.set_cpu_count(torch.get_num_threads())
    options = pyarrow.csv.ReadOptions(skip_rows=skipped, autogenerate_column_names=True)
    readers: Readers = {
        "Polars": lambda: polars().read_csv(data, skip_rows=skipped, has_header=False).to_numpy(),
        "PyArrow": lambda: np.array([column.to_numpy() for column in pyarrow.csv.read_csv(data, options)]).T,
    }
    if small:  # these have one thread, and fall far behind on large files
        readers["pandas"] = lambda: pandas.read_csv(data, skiprows=skipped, header=None).to_numpy()
        readers["np.loadtxt"] = partial(np.loadtxt, data, delimiter=",", skiprows=skipped)
    return readers


def run_predict(out: str, clock: str | None, program: list[str], seconds: float) -> Timing:
    """Times the process, or the part that its JSON gives as `clock`."""
    command = [program[0], "predict", path("model"), path("data"), "--out", path(out), "--json", *program[1:]]
    samples: list[float] = []
    start = time.perf_counter()
    while len(samples) < 3 or time.perf_counter() < start + seconds:
        begin = time.perf_counter()
        answer = subprocess.check_output(command)
        samples.append(json.loads(answer)[clock] if clock else time.perf_counter() - begin)
    result = np.load(path(out)) if out.endswith(".npy") else polars().read_csv(path(out)).to_numpy()
    return Timing(statistics.median(samples), torch.tensor(result).flatten())


def comparison(out: str, clock: str | None, peers: dict[str, Call], **more: Any) -> Comparison:
    makers: dict[str, Callable[[], Call]] = {
        name: partial(lambda call: call, call) for name, call in peers.items()
    }
    return Comparison("", [], {}, makers, 1e-4, program=partial(run_predict, out, clock), **more)


def apply(network: torch.nn.Sequential, x: Any) -> Tensor:
    if not isinstance(x, np.ndarray):
        return network[1:](torch.from_numpy(x.astype("f") @ network[0].weight.numpy().T) + network[0].bias)
    blocks = np.array_split(x, 1 + len(x) // 8192)  # which stay in cache
    return torch.cat([network(torch.from_numpy(block.astype("f", copy=False))) for block in blocks])


def reading(form: str, rows: int, columns: int, _: torch.device) -> Comparison:
    """A peer's timed call only reads. Its matrix goes through the model once, as the truth."""
    network, readers = save_model([columns, 1]), save_table(form, rows, columns)
    truth = apply(network, next(iter(readers.values()))()).double().flatten()

    def only(read: Callable[[], Any]) -> Tensor:
        read()
        return truth

    return comparison(
        "out.npy", "read_seconds", {name: partial(only, read) for name, read in readers.items()}
    )


def write(out: str, values: Tensor) -> Tensor:
    """As fusefit does, it returns only when the file is on the disk."""
    with open(path("peer" + out), "wb") as file:
        if out.endswith(".npy"):
            np.save(file, values.double().numpy())
        else:
            polars().from_numpy(values.double().numpy()).write_csv(file)
        file.flush()
        os.fsync(file.fileno())
    return values


def writing(out: str, rows: int, outputs: int, _: torch.device) -> Comparison:
    network, readers = save_model([2, outputs]), save_table(".npy", rows, 2)
    values = apply(network, readers["np.load"]()).double()
    return comparison(
        out, "write_seconds", {"np.save" if out.endswith(".npy") else "Polars": partial(write, out, values)}
    )


def predicting(form: str, out: str, rows: int, columns: int, _: torch.device) -> Comparison:
    network, readers = save_model([columns, 50, 50, 1]), save_table(form, rows, columns)

    def whole(read: Callable[[], Any]) -> Tensor:
        return write(out, apply(network, read()))

    return comparison(out, None, {f"{name}, PyTorch": partial(whole, read) for name, read in readers.items()})


def starting(_: torch.device) -> Comparison:
    save_model([8, 50, 50, 1])
    save_table("CSV", 10, 8)

    def script() -> Tensor:
        subprocess.run([sys.executable, "-c", SCRIPT, *map(path, ["model", "data", "peer.npy"])], check=True)
        return torch.from_numpy(np.load(path("peer.npy")))

    return comparison("out.npy", None, {"a NumPy script": script})


def problems(on_gpu: bool) -> Problems:
    if on_gpu:
        return
    for form, rows, columns in [
        ("CSV", 1000, 9),
        ("CSV", 100_000, 50),
        ("CSV of 17 digits", 100_000, 30),
        ("CSV of counts", 2000, 2000),
        ("CSV", 1_000_000, 3),
        ("ARFF", 100_000, 50),
        ("LIBSVM", 1000, 20_000),
        ("LIBSVM", 30_000, 20_000),
        (".npy", 100_000, 50),
        (".npy of f32", 100_000, 50),
    ]:
        yield f"file: read {form}, {rows} x {columns}", partial(reading, form, rows, columns)
    for out, rows, outputs in [(".csv", 1000, 1), (".csv", 200_000, 10), (".npy", 200_000, 10)]:
        yield f"file: write {out}, {rows} x {outputs}", partial(writing, out, rows, outputs)
    for form, out, rows, columns in [
        ("CSV", ".csv", 300_000, 20),
        ("LIBSVM", ".npy", 30_000, 20_000),
        (".npy of f32", ".npy", 1_000_000, 20),
    ]:
        yield f"file: predict {form}, {rows} x {columns}", partial(predicting, form, out, rows, columns)
    yield "file: start and predict 10 rows", starting
