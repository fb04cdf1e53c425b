"""The executor for Thunder, beside eager."""

import copy

import pytest
import thunderc
import torch
from torch import nn
from torch.testing import assert_close

thunder = pytest.importorskip("thunder")


@pytest.fixture(autouse=True)
def fresh(compilations):
    thunderc.fallbacks(clear=True)
    torch.manual_seed(0)


def jit(function, **options):
    return thunder.jit(function, executors=[thunderc.thunder_executor(**options)])


def regions(trace):
    return sum(call.sym.name.startswith("Thunderc") for call in trace.bound_symbols)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.norm, self.qkv = nn.Embedding(8, 8), nn.LayerNorm(8), nn.Linear(8, 24)

    def forward(self, tokens):
        q, k, v = self.qkv(self.norm(self.words(tokens))).chunk(3, -1)
        x = nn.functional.gelu(nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True))
        return nn.functional.cross_entropy(x.flatten(0, 1), tokens.flatten())


def test_forward_and_backward(compilations):
    model, tokens = Block(), torch.randint(8, (2, 5))
    expected = model(tokens)
    for _ in range(2):
        ours = jit(model, fallback=False)
        loss = ours(tokens)
        gradients = [
            torch.autograd.grad(y, model.parameters(), retain_graph=y is expected) for y in (loss, expected)
        ]
        assert_close((loss, gradients[0]), (expected, gradients[1]))
        assert regions(thunder.last_traces(ours)[-1]) == regions(thunder.last_backward_traces(ours)[-1]) == 1
        assert compilations() == 2


def test_running_statistics():
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2))
    twin, x = copy.deepcopy(model), torch.randn(2, 2, 6, 6)
    results = jit(model)(x), twin(x)
    for each in results:
        each.square().mean().backward()
    assert_close(*results)
    assert_close(model.state_dict(), twin.state_dict())
    assert_close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])


def test_strides_and_repeated_arguments():
    def function(x, y):
        return (x - 2 * y).t()

    ours, (x, y) = jit(function), torch.randn(2, 3, 3)
    for args in ((x, x), (x, y), (x.t(), y.t())):
        assert_close(ours(*args), function(*args), check_stride=True)
    assert thunderc.fallbacks() == []


def test_writes_and_random_numbers():
    def function(x):
        y = x.sin()
        y.view(-1).add_(1)
        x.mul_(y)
        return nn.functional.dropout(y, 0.5) + x

    seen = []
    for each in (jit(function), thunder.jit(function, executors=[])):
        torch.manual_seed(0)
        x = torch.randn(4, 4)
        seen.append((each(x), x, torch.rand(1)))
    assert_close(*seen)
    assert {each.reason for each in thunderc.fallbacks()} == {"it is random", "it has a side effect"}


def test_assignment_by_index():
    def function(x):
        y = x.sin()
        y[1:, 0] = x[0, :2]
        return y * 2

    x = torch.randn(3, 3)
    assert_close(jit(function)(x), function(x))


def test_a_region_is_compiled_only_so_often(monkeypatch):
    monkeypatch.setattr("thunderc._frontends.thunder._VARIANTS", 1)
    ours, x = jit(lambda x: x + 1), torch.randn(3, 3)
    for each in (x, x.t(), x[:1].expand(3, 3), x):
        assert_close(ours(each), each + 1)
    assert [each.operation for each in thunderc.fallbacks()] == ["Thunderc0"]
