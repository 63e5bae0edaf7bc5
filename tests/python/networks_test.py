"""Networks against PyTorch, in f64."""

import gc
import pickle

import fusefit
import numpy as np
import pytest
import torch
from fusefit.torch import to_mlp
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

X, Y, V = np.split(np.random.default_rng(0).normal(size=(48, 8)), [3, 5], axis=1)
START = fusefit.random_mlp([3, 8, 2], activation="tanh")


@pytest.fixture
def twin():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2, bias=False)).double()


def test_forward_and_derivatives(twin):
    network, x = fusefit.Network(to_mlp(twin)), torch.tensor(X, requires_grad=True)
    jacobians = torch.func.vmap(torch.func.jacrev(twin))(x).detach().numpy()
    assert_allclose(network(X), twin(x).detach())
    assert_allclose(network.jacobian(X), jacobians)
    assert_allclose(network.forward_slopes(X, V)[1], np.einsum("rij,rj->ri", jacobians, V))

    weights = np.arange(48.0)
    loss = (
        nn.functional.huber_loss(twin(x), torch.tensor(Y), reduction="none", delta=0.5).T
        * torch.tensor(weights)
    ).mean()
    loss.backward()
    objective = {"loss": "huber", "huber_delta": 0.5, "row_weights": weights}
    found = network.backward(X, Y, by_inputs=True, **objective)
    assert found.loss == pytest.approx(loss.item())
    assert_allclose(found.inputs, x.grad)
    assert_allclose(torch.as_tensor(network.gradients(0).bias).cpu(), twin[0].bias.grad)
    assert network.gradients(1).bias is None
    assert_allclose(network.gradient(X, Y, **objective).parameters.layers[1].weight, twin[2].weight.grad)


def test_steps_are_adamw(twin):
    network, by_hand = (fusefit.Network(to_mlp(twin)) for _ in range(2))
    optimiser, losses = torch.optim.AdamW(twin.parameters()), []
    for x, y in zip(torch.tensor(X).split(20), torch.tensor(Y).split(20), strict=True):
        optimiser.zero_grad()
        losses.append(nn.functional.mse_loss(twin(x), y))
        losses[-1].backward()
        optimiser.step()
        by_hand.backward(x, y)
        by_hand.update()
    assert_allclose(network.train(X, Y, batch=20), [loss.item() for loss in losses])
    for trained in (network, by_hand):
        assert_allclose(trained.download().layers[0].weight, twin[0].weight.detach())


def test_parameters_are_the_networks_own_memory_and_keep_it_alive():
    network = fusefit.Network(START)
    x = X.astype(np.float32)
    before = network(x)
    bias = network.parameters(1).bias
    bias += 1
    assert_allclose(network(x), before + 1, rtol=1e-5)
    del network
    gc.collect()
    assert_allclose(torch.as_tensor(bias).cpu(), START.layers[1].bias + 1, rtol=1e-6)


def test_a_pickled_network_trains_on_with_the_same_bits():
    network = fusefit.Network(START, fusefit.Optimiser(0.01, schedule=fusefit.Schedule(5, "linear")))
    network.train(X, Y, batch=16)
    copy = pickle.loads(pickle.dumps(network))
    assert_array_equal(copy.train(X, Y, batch=16), network.train(X, Y, batch=16))
    network.upload(START)
    network.set_optimiser(fusefit.Optimiser(0.5))
    assert_array_equal(network(X), fusefit.Network(START)(X))
    assert (network.snapshot().step, network.snapshot().optimiser.rate) == (6, 0.5)


def test_ensemble():
    members = [START, fusefit.random_mlp([3, 8, 2], 1, activation="tanh")]
    ensemble, alone = fusefit.Network(members), fusefit.Network(members[1])
    assert_array_equal(ensemble(X)[48:], alone(X))
    assert_array_equal(
        ensemble.train(X, Y, batch=8, own_rows=True)[:, 1], alone.train(X[24:], Y[24:], batch=8)
    )


def test_epochs_resume_from_a_file_with_the_same_bits(tmp_path):
    options = {"epochs": 6, "batch": 8, "validation": (X[:9], Y[:9]), "loss": "huber"}
    whole = fusefit.train_epochs(START, X, Y, seed=3, **options)
    part = fusefit.train_epochs(START, X, Y, seed=3, progress=lambda report: report.epoch == 2, **options)
    assert (whole.status, part.status, len(part.losses)) == ("finished", "unfinished", 2)
    fusefit.save_checkpoints(tmp_path / "part", [part])
    (resumed,) = fusefit.train_ensemble(fusefit.load_checkpoints(tmp_path / "part"), X, Y, **options)
    assert_array_equal(resumed.validation.losses, whole.validation.losses)
    fusefit.save_network(tmp_path / "best", fusefit.trained_network(resumed))
    assert_array_equal(
        fusefit.load_network(tmp_path / "best").layers[0].weight, whole.validation.best.layers[0].weight
    )


def test_refusals():
    with pytest.raises(fusefit.NumericalError, match="diverged at step"):
        fusefit.train_epochs(START, X, 1e30 * Y, fusefit.Optimiser(1e30, method="sgd"))
    with pytest.raises(ValueError, match="inputs"):
        fusefit.Network(START)(Y)
    with pytest.raises(ValueError, match="batch"):
        fusefit.Network(START).train(X, Y, batch=0)
    with pytest.raises(ValueError, match="layer"):
        fusefit.Network(fusefit.Mlp([fusefit.Layer(np.ones((2, 3))), fusefit.Layer(np.ones((1, 5)))]))
    with pytest.raises(TypeError, match="network: expected an object with the field 'layers'"):
        fusefit.Network(None)
