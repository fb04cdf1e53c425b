"""Sizes and numbers that an exported program computes, and sizes at which eager takes another way."""

import math

import pytest
import thunderc
import torch
import torch.nn.functional as F
from model_files import printed
from torch.export import Dim
from torch.testing import assert_close


@pytest.fixture
def exported(library_of):
    def build(function, x, *others):
        model = type("Model", (torch.nn.Module,), {"forward": staticmethod(function)})()
        shapes = [[Dim.AUTO] * x.dim(), *[None] * len(others)]
        program = torch.export.export(model, (x, *others), dynamic_shapes=shapes)
        library = thunderc.load(library_of(printed(program.graph_module)))
        return lambda *arguments: library(*arguments)[0]

    torch.manual_seed(0)
    return build


SIZES = {
    "ceil": lambda n, m: math.ceil(n / 4) * 4,
    "floor": lambda n, m: math.floor(n * 0.3) + 1,
    "trunc": lambda n, m: math.trunc(n * 1.5),
    "round": lambda n, m: round(n / 2),
    "round of a third": lambda n, m: round(n / 6) + round(m * 0.7),
    "ratio": lambda n, m: math.ceil(n / m),
    "abs": lambda n, m: abs(n - m) + 1,
    "sum": lambda n, m: torch.sym_sum([n, m, 3]),
    "root": lambda n, m: torch.sym_int(torch.sym_sqrt(n * m)),
    "power of two": lambda n, m: 2 ** (n // 4),
    "extremes": lambda n, m: torch.sym_max(n, m) - torch.sym_min(n // 2, m),
}


@pytest.mark.parametrize("name", SIZES)
def test_a_computed_size(exported, name):
    def function(x):
        return torch.arange(SIZES[name](*x.shape)) + x.sum()

    library = exported(function, torch.randn(22, 7))
    for sizes in (22, 7), (5, 9), (7, 7), (15, 2), (16, 3), (9, 5):
        assert_close(library(x := torch.randn(sizes)), function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.triu(x.size(1) - x.size(0) + 1),
        lambda x: x.tril(x.size(0) // 2),
        lambda x: x.clone().triu_(-x.size(1) // 2),
        lambda x: x.roll(x.size(0) // 2, 1),
        lambda x: x.clamp(max=1 / x.size(0)) * x.size(1) ** -0.5,
        lambda x: F.leaky_relu(x, 1 / x.size(0)) + F.softplus(x, x.size(1)) + F.hardtanh(x, 0, x.size(0) / 9),
        lambda x: torch.arange(0, x.size(0) / 2) + torch.arange(0, x.size(1), x.size(0)).sum() + x.sum(),
        lambda x: torch.arange(0, 1, 1 / x.size(1)).sum() + x,
        lambda x: x.topk(x.size(1) // 2 + 1).values,
        lambda x: torch.add(x, x, alpha=x.size(0)) ** (x.size(1) // 4),
    ],
)
def test_a_size_as_an_option(exported, function):
    library = exported(function, torch.randn(6, 9))
    for sizes in (6, 9), (7, 4), (2, 2):
        assert_close(library(x := torch.randn(sizes)), function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x[k.item() :].sum(0),
        lambda x, k: x[: k.item()] * 2,
        lambda x, k: x[:, k.item() : k.item() + 2] + 1,
        lambda x, k: x[k.item() :: 2, 1:].cumsum(0),
        lambda x, k: x[k.item()] + 1,
        lambda x, k: x.triu(k.item()),
    ],
)
def test_a_place_from_data(exported, function):
    library = exported(function, torch.randn(8, 5), torch.tensor(3))
    for k in torch.tensor([3, 0, 7, -3]):
        assert_close(library(x := torch.randn(9, 5)[1:], k), function(x, k))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("IntTrueDiv(s0, 3)", 0.5),
        ("FloatTrueDiv(ToFloat(TruncToInt(0.5*ToFloat(s0))), 3.0)", 0.5),
        ("CeilToInt(IntTrueDiv(s0, 3))", 2),
        ("2*TruncToInt(1.5*ToFloat(s0)) + s0", 7),
        ("IntTrueDiv(s0, 3) > 1", True),
        ("Eq(s0, 3)", True),
    ],
)
def test_the_kind_of_a_computed_argument(library_of, text, value):
    function = thunderc.load(library_of(f'def f(x: "f32[s0]", n: "Sym({text})"):\n  return aten.mul(x, n)'))
    assert function(torch.ones(3), value).equal(torch.ones(3) * value)


def with_statistics(norm):
    def function(x):
        mean, variance = torch.zeros(3), torch.ones(3)
        return torch.cat([norm(x, mean, variance).flatten(), mean, variance])

    return function


# Each is of x[N, 3, L].
SHORT = {
    "conv": lambda x: F.conv1d(x, torch.ones(3, 1, 4), padding=3, groups=3),
    "transposed": lambda x: F.conv_transpose1d(x, torch.ones(3, 2, 4)),
    "max pool": lambda x: F.max_pool2d(x[..., None], 2, 1, 1),
    "average pool": lambda x: F.avg_pool1d(x, 2, 1, 1),
    "adaptive pool": lambda x: F.adaptive_avg_pool1d(x, 2),
    "im2col": lambda x: F.unfold(x[..., None], 2, padding=1),
    "reflect": lambda x: F.pad(x, (1, 1), "reflect"),
    "replicate": lambda x: F.pad(x, (1, 1), "replicate"),
    "circular": lambda x: F.pad(x, (2, 1), "circular"),
    "resize": lambda x: F.interpolate(x, 5, mode="linear"),
    "largest norm": lambda x: torch.linalg.vector_norm(x, math.inf, 2),
    "logsumexp": lambda x: x.logsumexp(2),
    "median": lambda x: x.median(2).values,
    "kthvalue": lambda x: x.kthvalue(2).values,
    "cummax": lambda x: x.cummax(2).values,
    "diff": lambda x: x.diff(2),
    "roll": lambda x: x.roll(2, 2),
    "variance": lambda x: x.var(2),
    "attention": lambda x: F.scaled_dot_product_attention(x[:, :1].mT, x[:, 1:2].mT, x[:, 2:].mT),
    "batch norm": with_statistics(lambda x, *running: F.batch_norm(x, *running, training=True, eps=0.1)),
    "instance norm": lambda x: F.instance_norm(x, eps=0.1),
    "group norm": lambda x: F.group_norm(x, 3, eps=0.1),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", SHORT)
def test_empty_and_short_inputs(library_of, name):
    """The library raises wherever eager does. It may also where there are no elements."""
    function = SHORT[name]
    model = type("Model", (torch.nn.Module,), {"forward": staticmethod(function)})()
    program = torch.export.export(model, (torch.ones(4, 3, 9),), dynamic_shapes=[{0: Dim.AUTO, 2: Dim.AUTO}])
    library = thunderc.load(library_of(printed(program.graph_module)))
    torch.manual_seed(0)
    for batch, length in (2, 0), (2, 1), (1, 1), (0, 3), (1, 2), (2, 5):
        x = torch.randn(batch, 3, length)
        try:
            expected = function(x)
        except (RuntimeError, ValueError, IndexError):
            with pytest.raises(thunderc.Error):
                library(x)
            continue
        try:
            assert_close(library(x)[0], expected, equal_nan=True)
        except thunderc.Error:
            assert x.numel() == 0 and name != "batch norm"


def test_a_weighted_bincount_of_nothing_would_have_another_dtype(library_of):
    library = thunderc.load(library_of('def f(x: "i64[s0]", w: "i32[s0]"):\n  return aten.bincount(x, w)'))
    x, weights = torch.tensor([2, 0, 2]), torch.tensor([1, 2, 3], dtype=torch.int32)
    torch.testing.assert_close(library(x, weights), x.bincount(weights))
    with pytest.raises(thunderc.Error, match="would have another dtype"):
        library(x[:0], weights[:0])


def test_squeezing_one_match_says_what_to_do(library_of):
    library = thunderc.load(library_of('def f(x: "b8[3]"):\n  return aten.squeeze(aten.nonzero(x))'))
    assert library(torch.tensor([True, False, True])).tolist() == [0, 2]
    assert library(torch.zeros(3, dtype=torch.bool)).tolist() == []
    with pytest.raises(thunderc.Error, match="name the dimension to remove"):
        library(torch.tensor([False, False, True]))
