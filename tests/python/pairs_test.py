import fusefit
import numpy as np
import pytest
from fusefit import PointSets
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

A, B, Y = np.split(np.random.default_rng(0).normal(size=(100, 4)), [30, 70])
Y = Y[:, :2]
AB, AA, YY = cdist(A, B), cdist(A, A), cdist(Y, Y)


def test_nearest():
    distances, indices = fusefit.nearest(A, B, count=3)
    assert_array_equal(indices, AB.argsort(1)[:, :3])
    assert_allclose(distances, np.sort(AB)[:, :3])
    assert_array_equal(fusefit.nearest(A).indices[:, 0], AA.argsort(1)[:, 1])
    assert fusefit.nearest([0, 0, 5], skip="identical").indices.tolist() == [[2], [2], [0]]


def test_hausdorff_and_diameter():
    found = fusefit.hausdorff(A, B)
    assert found.value == pytest.approx(max(AB.min(0).max(), AB.min(1).max()))
    assert found.value == pytest.approx(AB[found.first, found.second])
    directed = fusefit.hausdorff(A, B, directed=True, percentile=80)
    assert directed.value == pytest.approx(np.percentile(AB.min(1), 80))
    assert fusefit.diameter(A).value == pytest.approx(AA.max())
    assert_allclose(fusefit.distance_matrix(A, B), AB)


def test_slopes():
    slopes = np.maximum(YY - 0.2, 0) / np.sqrt(AA + np.eye(30))
    assert fusefit.lipschitz(A, Y, order=0.5, noise=0.1).value == pytest.approx(slopes.max())
    found = fusefit.point_slopes(A, Y, order=0.5, noise=0.1)
    assert_allclose(found.slopes, slopes.max(1))
    assert_array_equal(found.partners, slopes.argmax(1))
    assert fusefit.lipschitz([1, 1], [0, 1]).value == np.inf
    assert_allclose(fusefit.modulus_of_continuity(A, Y, [2, 1]), [YY[AA <= 2].max(), YY[AA <= 1].max()])


def test_envelopes():
    lower, upper = fusefit.envelopes(B, A, Y[:, 0], 3, noise=0.1)
    assert_allclose(upper, (Y[:, :1] + 0.1 + 3 * AB).min(0))
    assert_allclose(lower, (Y[:, :1] - 0.1 - 3 * AB).max(0))
    assert fusefit.envelopes(B, A, Y, 3).upper.shape == (40, 2)


def test_batches_equal_their_sets():
    a, b = PointSets(A, [0, 10, 30]), PointSets(B, [0, 25, 40])
    assert fusefit.hausdorff(a, b) == [fusefit.hausdorff(A[:10], B[:25]), fusefit.hausdorff(A[10:], B[25:])]
    assert fusefit.diameter(a)[1] == fusefit.diameter(A[10:])
    assert fusefit.lipschitz(a, Y)[1] == fusefit.lipschitz(A[10:], Y[10:])
    assert_array_equal(fusefit.nearest(a, b).indices[10:, 0], AB[10:, 25:].argmin(1))
    assert_allclose(fusefit.distance_matrix(a, b)[10:, :15], AB[10:, 25:])
    assert fusefit.modulus_of_continuity(a, Y, [1, 2, 3]).shape == (2, 3)
    with pytest.raises(ValueError, match="either both are PointSets"):
        fusefit.hausdorff(a, B)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"count": 0}, ValueError, "count"),
        ({"count": 2**40}, ValueError, "count: .* is out of range"),
        ({"count": 1.5}, TypeError, "count: expected an integer, not 1.5"),
        ({"skip": "self"}, ValueError, "skip: 'self' is not one of none, same_index, identical"),
        ({"context": "cpu"}, TypeError, "context: expected a fusefit.Context"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        fusefit.nearest(A, B, **options)
