import pickle

import fusefit
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

X, Y, WEIGHTS = np.split(np.random.default_rng(0).random((200, 6)), [3, 5], axis=1)
FEATURES = fusefit.random_features(3, kind="tanh", count=12, seed=5)
DESIGN = np.tanh(X @ FEATURES.weights + FEATURES.biases)
EXPECTED = Ridge(0.1).fit(DESIGN, Y, WEIGHTS[:, 0])
F64 = fusefit.Context(precision="f64")


def test_solve_and_evaluate(device):
    x = torch.tensor(X, device=device)
    found = fusefit.solve_ridge(FEATURES, x, Y, weights=WEIGHTS[:, 0], ridge=0.1, route="qr", context=F64)
    assert (found.report.route, found.report.ridge, found.report.criterion) == ("qr", 0.1, "given")
    assert_allclose(found.readout.weights, EXPECTED.coef_, atol=1e-8)
    assert_allclose(fusefit.evaluate(FEATURES, found.readout, x).cpu(), EXPECTED.predict(DESIGN), atol=1e-8)
    network = fusefit.Network(fusefit.as_network(FEATURES, found.readout))
    assert_allclose(network(X), EXPECTED.predict(DESIGN), atol=1e-8)


def test_a_chosen_ridge_has_the_least_score():
    report = fusefit.solve_ridge(FEATURES, X, Y[:, 0], criterion="leave_one_out").report
    assert report.criterion == "leave_one_out"
    assert report.ridge == min(report.path, key=lambda point: point.score).ridge


def test_batch():
    found = fusefit.solve_ridge_batch(fusefit.linear_features(3), X, Y, [0, 80, 200], ridge=0.1)
    assert_allclose(found[1].readout.weights, Ridge(0.1).fit(X[80:], Y[80:]).coef_, atol=1e-8)


def test_accumulators_merge_and_pickle():
    first, second = (fusefit.RidgeAccumulator(FEATURES, 2, ridge=0.1) for _ in range(2))
    first.add(X[:50], Y[:50], weights=WEIGHTS[:50])
    second = pickle.loads(
        pickle.dumps(pickle.loads(pickle.dumps(second)).add(X[50:], Y[50:], weights=WEIGHTS[50:]))
    )
    with pytest.raises(ValueError, match="y"):
        first.add(X, Y[:3])
    assert first.merge(second).state().rows == 200
    assert_allclose(first.solve().readout.weights, EXPECTED.coef_, atol=1e-8)


def test_operator_rows():
    rows = fusefit.operator_rows(FEATURES, X, [0, 1, 0, 0, 0])
    assert_allclose(rows, (1 - DESIGN**2) * FEATURES.weights[0], atol=1e-10)


def test_features_from_data():
    centres = fusefit.sampled_features(X, Y, kind="gaussian", count=5).weights.T
    assert fusefit.nearest(centres, X).distances.max() < 1e-6
    assert_allclose(fusefit.directed_features(X[:4], count=4).weights, X[:4].T, rtol=1e-6)
    with pytest.raises(ValueError, match="weights: its shape is"):
        fusefit.Features("relu", 3, 12, FEATURES.weights.T)
    with pytest.raises(TypeError, match="solve_ridge: there is no option 'alpha'"):
        fusefit.solve_ridge(FEATURES, X, Y, alpha=1)
