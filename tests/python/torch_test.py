import copy
import io

import fusefit
import numpy as np
import pytest
import torch
from fusefit import FusedMLP
from fusefit.torch import to_mlp
from torch import nn
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def twins(device):
    layers = nn.Linear(3, 16), nn.LeakyReLU(0.2), nn.Linear(16, 16, bias=False), nn.Tanh(), nn.Linear(16, 2)
    plain = nn.Sequential(*layers).to(device)
    return FusedMLP.from_module(plain), plain


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh"},
        {"activation": "relu", "biases": False},
        {"activation": "sine", "residual": 2},
        {"activation": "leaky_relu", "residual": 1, "leak": 0.3, "output_activation": "sigmoid"},
    ],
    ids=str,
)
def test_gradcheck(options, device):
    module = FusedMLP([2, 3, 3, 3, 2], dtype=torch.float64, device=device, **options)
    names = [name for name, _ in module.named_parameters()]

    def function(x, *parameters):
        return torch.func.functional_call(module, dict(zip(names, parameters, strict=True)), x)

    inputs = (
        torch.randn(2, 2, 2, dtype=torch.float64, device=device, requires_grad=True),
        *module.parameters(),
    )
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    assert_close(torch.func.vmap(module)(inputs[0]), module(inputs[0]))


def test_training_follows_the_plain_module(twins, device):
    x, y = torch.randn(70, 3, device=device), torch.randn(70, 2, device=device)
    for module in twins:
        module.get_submodule("0").bias.requires_grad_(False)
        optimiser = torch.optim.SGD(module.parameters(), 0.1, momentum=0.9)
        for _ in range(5):
            optimiser.zero_grad()
            (nn.functional.mse_loss(module(x), y) + module(2 * x).sum() / 100).backward()
            optimiser.step()
    assert_close(twins[0].state_dict(), twins[1].state_dict())


@pytest.mark.parametrize("options", [{}, {"activation": "tanh", "residual": 1}], ids=str)
def test_wide_layers_keep_their_products_for_any_later_pass(options, device):
    module = FusedMLP([131, 141, 141, 141, 3], dtype=torch.float64, device=device, **options)
    x = torch.randn(2, 150, 131, dtype=torch.float64, device=device, requires_grad=True)
    wanted = [x, *module.parameters()]
    losses = [module(rows).square().sum() for rows in x]
    for loss in losses + losses:
        # With create_graph, the derivatives are PyTorch's own.
        found = [
            torch.autograd.grad(loss, wanted, retain_graph=True, create_graph=own) for own in (False, True)
        ]
        assert_close(*found)


def test_a_penalty_on_derivatives_through_a_module_used_twice(device):
    plain = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 2)).to(device)
    x, found = torch.randn(9, 2, device=device, requires_grad=True), []
    for module in (FusedMLP.from_module(plain), plain):
        first = torch.autograd.grad(module(module(x)).sum(), [x, *module.parameters()], create_graph=True)
        found.append(
            (
                first,
                torch.autograd.grad(sum(part.square().sum() for part in first), list(module.parameters())),
            )
        )
    assert_close(*found, rtol=1e-4, atol=1e-4)


def test_changes_that_leave_no_sign_are_seen(twins, device):
    x = torch.randn(5, 3, device=device)
    with torch.inference_mode():
        twins[0](x)
    for module in twins:
        module.get_submodule("0").weight.data.mul_(2)
    assert_close(twins[0](x), twins[1](x))


def test_state_dict_copies_and_types(twins, device):
    (fused, plain), x = twins, torch.randn(5, 3, device=device)
    before = fused(x)
    file = io.BytesIO()
    torch.save(fused, file)
    file.seek(0)
    copies = copy.deepcopy(fused), torch.load(file, weights_only=False)
    nn.init.normal_(plain[0].weight)
    fused.load_state_dict(plain.state_dict())
    for other in copies:
        assert torch.equal(other(x), before)
    for dtype, tolerance in ((torch.float64, 1e-13), (torch.float16, 5e-3), (torch.bfloat16, 5e-2)):
        found = fused.to(dtype)(x.to(dtype))
        assert_close(found, plain.to(dtype)(x.to(dtype)), rtol=0, atol=tolerance)
        found.sum().backward()
        assert all(parameter.grad.dtype == dtype for parameter in fused.parameters())


def test_compiled_and_exported_graphs_compute_the_same(twins, device):
    module, x = twins[0], torch.randn(5, 3, device=device)
    assert_close(torch.compile(module, backend="eager", fullgraph=True)(x), module(x))
    assert_close(torch.export.export(module, (x,)).module()(x), module(x))


def test_autocast(twins, device):
    x = torch.randn(50, 3, device=device, requires_grad=True)
    with torch.autocast(device.type, torch.bfloat16):
        outputs = [module(x) for module in twins]
    assert_close(*outputs, rtol=0, atol=0.02)
    assert_close(*(torch.autograd.grad(out.sum(), x)[0].mean(0) for out in outputs), rtol=0, atol=0.01)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_rows_and_none(twins, device):
    x = torch.randn(9, 3, device=device).relu()
    for module, rows in zip(twins, (x.to_sparse_csr(), x), strict=True):
        (module(rows).square().sum() + module(x[:0]).sum()).backward()
    assert_close(*([parameter.grad for parameter in module.parameters()] for module in twins))


def test_refusals(twins, device):
    with pytest.raises(ValueError, match="the network takes 3 inputs"):
        twins[0](torch.ones(3, 4, device=device))
    with pytest.raises(ValueError, match="its type is torch.float64"):
        twins[0](torch.ones(3, device=device).double())
    twins[0](torch.ones(3, device=device))
    twins[0].get_submodule("0").bias.data = torch.ones(17, device=device)
    with pytest.raises(ValueError, match="the shape is 17 x 1, and should be 16 x 1"):
        twins[0](torch.ones(3, device=device))


def test_the_current_stream_orders_the_work(device):
    if device.type != "cuda":
        pytest.skip("only CUDA has streams")
    module, x = FusedMLP([8, 64, 8], device=device), torch.zeros(4096, 8, device=device)
    network, expected = fusefit.Network(to_mlp(module)), module(x + 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x += 1
        assert_close(network(x), expected)
        assert_close(module(x), expected)


def test_bracket_of_a_sequential():
    linear = nn.Linear(4, 3)
    bracket = fusefit.lipschitz(nn.Sequential(nn.Flatten(), nn.Sequential(linear, nn.Dropout())).eval())
    norm = np.linalg.norm(linear.weight.detach().double(), 2)
    assert bracket.lower == pytest.approx(norm) and norm <= bracket.upper < 1.001 * norm
    module = FusedMLP([3, 8, 8, 2], residual=1)
    bracket = fusefit.lipschitz(module)
    point, direction = (torch.tensor(part) for part in (bracket.witness.point, bracket.witness.direction))
    assert (torch.func.jacrev(module.double())(point) @ direction).norm().item() == pytest.approx(
        bracket.lower
    )


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([nn.Linear(2, 2), nn.GELU()], "a GELU there is not supported"),
        ([Doubled(2, 2)], "a Doubled there is not supported"),
        ([nn.ReLU(), nn.Linear(2, 2)], "a ReLU does not follow a Linear"),
        ([nn.Linear(2, 2), nn.Dropout()], "training mode"),
        ([nn.utils.spectral_norm(nn.Linear(2, 2))], "has hooks"),
        ([nn.Linear(2, 2), nn.LeakyReLU(0.1), nn.Linear(2, 2), nn.LeakyReLU(0.2)], "different slopes"),
    ],
)
def test_a_bracket_is_refused_for_what_is_not_understood(layers, message):
    with pytest.raises(ValueError, match=message):
        fusefit.lipschitz(nn.Sequential(*layers))
