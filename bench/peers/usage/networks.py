"""Networks beside PyTorch, and whole fits beside scikit-learn."""

import warnings
from itertools import pairwise
from typing import Any

import fusefit
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from timing import Comparison
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from .cases import LAYOUTS, Cases, Size, context, draw, pick, race, targets

warnings.simplefilter("ignore", ConvergenceWarning)
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def problem(size: Size, form: str) -> tuple[nn.Sequential, Any, Any]:
    """37-71-53-5 on 3, 3001 or 30,011 rows."""
    rows, inputs = pick(size, 3, 3001, 30_011), 3001 if form == "CSR" else 37
    widths = [
        inputs,
        *[301 if form == "wide" else width for width in (71, 53)],
        301 if form == "301 outputs" else 5,
    ]
    activation = nn.Tanh if form == "tanh" else nn.ReLU
    modules = [module for pair in pairwise(widths) for module in (nn.Linear(*pair), activation())]
    x = draw(rows, inputs, form)
    module = nn.Sequential(*modules[:-1]).to(torch.float64 if form == "f64" else torch.float32)
    return module, x, targets(x, widths[-1])


def on_device(module: nn.Sequential, optimiser: fusefit.Optimiser | None = None) -> fusefit.Network:
    hidden: Any = "tanh" if isinstance(module[1], nn.Tanh) else "relu"
    layers = [
        fusefit.Layer(
            linear.weight.detach().numpy(),
            linear.bias.detach().numpy(),
            "identity" if linear is module[-1] else hidden,
        )
        for linear in module[::2]
    ]
    return fusefit.Network(fusefit.Mlp(layers), optimiser, context=context())


def tensor(x: Any) -> Tensor:
    if hasattr(x, "indptr"):
        return torch.sparse_csr_tensor(x.indptr, x.indices, x.data, x.shape, check_invariants=False)
    return torch.from_numpy(x)


def forward(size: Size, form: str) -> Comparison:
    module, x, _ = problem(size, form)
    network, rows = on_device(module), tensor(x)
    return race(lambda: network(x), {"PyTorch": torch.inference_mode()(lambda: module(rows))}, 1e-4)


def step(size: Size, form: str) -> Comparison:
    """At a rate of 0, so that every step has the same loss."""
    module, x, y = problem(size, form)
    network, rows, values = on_device(module, fusefit.Optimiser(rate=0)), tensor(x), tensor(y)
    optimiser = torch.optim.AdamW(module.parameters(), lr=0, fused=True)

    def peer() -> Tensor:
        optimiser.zero_grad()
        loss = mse_loss(module(rows), values)
        torch.autograd.backward(loss)
        optimiser.step()
        return loss.detach()

    return race(lambda: network.train(x, y, batch=len(y)), {"PyTorch": peer}, 1e-4)


def autograd(size: Size, form: str) -> Comparison:
    module, x, y = problem(size, form)
    fused, rows, values = fusefit.FusedMLP.from_module(module), tensor(x), tensor(y)

    def gradient(of: nn.Module) -> Tensor:
        return torch.autograd.grad(mse_loss(of(rows), values), list(of.parameters()))[0]

    return race(lambda: gradient(fused), {"PyTorch": lambda: gradient(module)}, 1e-2)


def jacobian(size: Size, form: str) -> Comparison:
    module, x, _ = problem(size, form or "tanh")
    network, peer = on_device(module), torch.func.vmap(torch.func.jacrev(module.requires_grad_(False)))
    return race(lambda: network.jacobian(x), {"PyTorch vmap": lambda: peer(tensor(x))}, 1e-4)


def estimator(size: Size, form: str) -> Comparison:
    """Ten epochs of a 2 x 50 network, and its predictions. fusefit's error may not be a fifth above the peer's."""
    x = draw(pick(size, 101, 3001, 30_011), 3001 if form == "CSR" else 37, form)
    y = targets(x)[:, 0]
    own = fusefit.MLPRegressor(epochs=10, device="cpu", threads=torch.get_num_threads())
    peer = MLPRegressor(hidden_layer_sizes=(50, 50), batch_size=64, max_iter=10, random_state=0)

    def error(model: Any) -> Any:
        return ((model.fit(x, y).predict(x) - y) ** 2).mean()

    level = torch.tensor(error(peer))
    calls = {"scikit-learn": lambda: error(peer)}
    return race(lambda: error(own), calls, 0.2, truth=level, score=level.maximum)


CASES: Cases = {
    "forward": (forward, [*LAYOUTS, "CSR", "301 outputs", "wide", "tanh"]),
    "training step": (step, [*LAYOUTS, "CSR", "301 outputs", "wide", "tanh"]),
    "FusedMLP gradient": (autograd, ["f64", "wide", "tanh"]),
    "Jacobian": (jacobian, []),
    "MLPRegressor": (estimator, ["f64", "CSR"]),
}
