"""Every kind of array gives the result of a plain one, without a copy where none is needed."""

import tracemalloc

import fusefit
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

# Small whole numbers, which every type holds.
X = np.random.default_rng(0).integers(0, 5, (40, 6)).astype(np.float64)
Y = X[:, 0] - X[:, 1]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    shifted = np.ndarray(x.shape, x.dtype, np.empty(x.nbytes + 1, np.uint8), 1)
    shifted[...] = x
    return shifted


def untidy_csr(x):
    """Each entry in two halves, with falling indices."""
    rows, columns = x.shape
    indices = np.tile(np.arange(columns)[::-1].repeat(2), rows).astype(np.int32)
    offsets = np.arange(rows + 1, dtype=np.int32) * 2 * columns
    return sparse.csr_matrix((x[:, ::-1].repeat(2, axis=1).ravel() / 2, indices, offsets), x.shape)


def wide_csr(x):
    matrix = sparse.csr_array(x)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "f32": lambda x: x.astype(np.float32),
    "f16": lambda x: x.astype(np.float16),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f4"),
    "uint8": lambda x: x.astype(np.uint8),
    "objects": lambda x: x.astype(object),
    "column-major": np.asfortranarray,
    "strided": lambda x: x.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "unmasked": np.ma.array,
    "list": np.ndarray.tolist,
    "tuple": lambda x: tuple(map(tuple, x)),
    "frame": pd.DataFrame,
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: "Int64", 1: "float32", 2: "int8"}),
    "csr matrix": sparse.csr_matrix,
    "csr of integers": lambda x: sparse.csr_array(x.astype(int)),
    "csr, 64-bit indices": wide_csr,
    "csr, untidy": untidy_csr,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "tensor": torch.tensor,
    "tensor with a gradient": lambda x: torch.tensor(x, requires_grad=True),
    "bf16 tensor": lambda x: torch.tensor(x).bfloat16(),
    "integer tensor": lambda x: torch.tensor(x).int(),
    "transposed tensor": lambda x: torch.tensor(x.T.copy()).T,
    "negated tensor": lambda x: (1j * torch.tensor(-x)).conj().imag,
    "csr tensor": lambda x: torch.tensor(x).to_sparse_csr(),
    "coo tensor": lambda x: torch.tensor(x).to_sparse(),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_results(form):
    x = FORMS[form](X)
    kind = torch.Tensor if "tensor" in form else np.ndarray
    options = {"model": "elm", "features": 16, "ridge": 1.0}
    model = fusefit.fit(X, Y, **options).model
    network = fusefit.Network(fusefit.random_mlp([6, 8, 2]), context=fusefit.Context(precision="f64"))
    calls = [
        lambda x: fusefit.nearest(x, count=2).indices,
        lambda x: fusefit.nearest(x).distances,
        model.predict,
        lambda x: network(x, out=np.empty((40, 2)) if kind is np.ndarray else torch.empty(40, 2)),
    ]
    for call in calls:
        assert isinstance(call(x), kind)
        assert_allclose(call(x), call(X), rtol=1e-5, atol=1e-5)
    assert_allclose(fusefit.fit(x, Y, **options).model.predict(X), model.predict(X), atol=1e-3)


def test_an_untidy_matrix_is_left_as_it_was():
    matrix = untidy_csr(X)
    before = matrix.indices.copy(), matrix.data.copy()
    fusefit.diameter(matrix)
    assert_array_equal((matrix.indices, matrix.data), before)


def test_broadcast_rows_and_a_vector_as_a_column():
    assert fusefit.diameter(np.broadcast_to(X[0], (5, 6))).value == 0
    assert fusefit.diameter([3, -1, 7]) == fusefit.records.ExtremePair(8, 1, 2)


def test_no_rows():
    network = fusefit.Network(fusefit.random_mlp([6, 2]))
    assert network(X[:0]).shape == network(torch.empty(0, 6)).shape == (0, 2)
    assert fusefit.nearest(X[:0], X, count=3).indices.shape == (0, 3)


@pytest.mark.parametrize("form", ["f32", "column-major", "reversed", "read-only", "frame", "csr matrix"])
def test_numpy_and_scipy_make_no_copy(form, rng):
    x = FORMS[form](rng.random((2000, 256)))
    network = fusefit.Network(fusefit.random_mlp([256, 1]))
    tracemalloc.start()
    network(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 256 / 4


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_tensors_keep_their_type_and_device_and_are_not_copied(dtype, device):
    x = torch.tensor(X, dtype=dtype, device=device)
    network = fusefit.Network(fusefit.random_mlp([6, 8, 2]))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = network(x)
    assert {event.name for event in profile.events() if "aten" in event.name} == {
        "aten::new_empty",
        "aten::empty",
    }
    assert (found.dtype, found.device) == (dtype, device)
    assert_allclose(found.double().cpu(), network(X), atol=0.05)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X + 1j, "x: it is not an array of real numbers: its type is complex128"),
        (torch.tensor(X + 1j), "x: it is not an array of real numbers"),
        ([["1", "2"]], "x: it is not an array of real numbers"),
        ([[1, 2], [3]], "x: it is not an array of real numbers"),
        (X[None], "x: it has 3 dimensions"),
        (2.0, "x: it has 0 dimensions"),
        (np.ma.masked_equal(X, 0), "x: it has masked values"),
        (pd.DataFrame({"a": [1, 2], "town": ["p", "q"]}), "x: column 'town' holds"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), "x: row 1, column 0 is nan"),
        ([[1.0], [np.inf]], "x: row 1, column 0 is inf"),
        (torch.empty(2, 2, device="meta"), "x: it is on the device meta"),
    ],
)
def test_refusals_name_the_argument_and_the_cause(x, message):
    with pytest.raises(ValueError, match=message):
        fusefit.diameter(x)


def test_a_broken_csr_matrix_is_refused():
    matrix = sparse.csr_array(X)
    assert matrix.has_canonical_format
    matrix.indptr[-1] += 1000
    with pytest.raises(ValueError, match="x: its CSR offsets run past its values"):
        fusefit.diameter(matrix)


def test_out_is_filled_in_place_or_refused():
    network = fusefit.Network(fusefit.random_mlp([6, 2]))
    whole = np.zeros((40, 4))
    network(X, out=whole[:, ::2])
    assert_array_equal(whole[:, ::2], network(X))
    assert not whole[:, 1::2].any()
    for out in (
        np.empty((40, 2), int),
        read_only(np.empty((40, 2))),
        np.empty((40, 2), ">f8"),
        [[0.0, 0.0]] * 40,
    ):
        with pytest.raises(TypeError, match="out: expected"):
            network(X, out=out)
    with pytest.raises(ValueError, match="out: its shape"):
        network(X, out=whole)
