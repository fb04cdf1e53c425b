"""Sizes far from those that a symbolic size is planned for, a few huge rows, and many windows.

They pass on either target, but it is a GPU that has other kernels for them.
"""

import math

import pytest
import thunderc
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

# Dependent reductions over a few rows of this constant length run apart.
HUGE = 1 << 18


def check(compiled, function, *arguments, tolerance=2e-6):
    exact = [x.double() if x.is_floating_point() else x for x in arguments]
    got, want = compiled(*arguments), function(*exact)
    for a, b in zip(tree_leaves([got, arguments]), tree_leaves([want, exact]), strict=True):
        scale = float(b.nan_to_num(0, 0, 0).abs().max()) if b.is_floating_point() and b.numel() else 0
        torch.testing.assert_close(a, b.to(a.dtype), rtol=0, atol=tolerance * scale, equal_nan=True)


def normalize(x):
    mean = x.mean(1, keepdim=True)
    spread = (x - mean).abs().amax(1, keepdim=True)
    return (x - mean) / spread, spread.log(), x.var(1)


ROWS = {
    "sums": lambda x: (x.sum(1), x.argmax(1)),
    "total": lambda x: x.abs().sum(),
    "columns": lambda x: x.reshape(-1, x.shape[0]).amax(0),
    "softmax": lambda x: (x.softmax(1), x.amax(1)),
    "log_softmax": lambda x: x.log_softmax(1),
    "softmax_of_columns": lambda x: x.reshape(-1, x.shape[0]).softmax(0),
    "three_stages": normalize,
    # If two versions ran in one call, these would show it.
    "in_place": lambda x: x.sub_(x.amax(1, keepdim=True) / 2),
    "scan_in_place": lambda x: x.abs_().cumsum_(1),
}


@pytest.mark.parametrize("name", ROWS)
def test_rows_of_any_length(library_of, name):
    torch.manual_seed(0)
    compiled = thunderc.load(library_of(ROWS[name], torch.randn(3, 5), tracing_mode="symbolic"))
    for sizes in [(700, 7), (3, 2048), (3, 2049), (2, 32_767), (2, 32_768), (3, 100_003)]:
        check(compiled, ROWS[name], torch.randn(sizes))


@pytest.mark.parametrize("name", ROWS)
def test_few_huge_rows(library_of, name):
    torch.manual_seed(0)
    x = torch.randn(3, HUGE + 3)
    check(thunderc.load(library_of(ROWS[name], x)), ROWS[name], x)


def test_softmax_of_huge_rows_with_infinities(library_of):
    def function(x):
        return x.softmax(1), (x - x.amax(1, keepdim=True)).exp().sum(1)

    torch.manual_seed(0)
    x = torch.randn(5, HUGE)
    x[0, 3:] = x[1] = -math.inf
    x[2, 77], x[3, 99] = math.inf, math.nan
    x[4] *= 1000
    check(thunderc.load(library_of(function, x)), function, x)


def test_long_symbolic_sum_keeps_its_precision(library_of):
    total = thunderc.load(library_of('def f(x: "f32[s0]"):\n  return torch.sum(x)'))
    x = torch.full((1 << 23,), 0.1)
    torch.testing.assert_close(total(x), x.double().sum().float(), rtol=1e-6, atol=0)


def test_norm_gradient_of_any_number_of_rows(library_of):
    def gradient(grad, x):
        return grad - (grad * x).mean(1, keepdim=True) * x, (grad * x).sum(0)

    torch.manual_seed(0)
    program = 'def f(grad: "f32[s0, 96]", x: "f32[s0, 96]"):\n  scaled = torch.mul(grad, x)\n'
    program += "  mean = torch.mean(scaled, [1], True)\n"
    program += "  return torch.sub(grad, torch.mul(mean, x)), torch.sum(scaled, [0])"
    compiled = thunderc.load(library_of(program))
    for rows in [1, 5, 5003]:
        check(compiled, gradient, torch.randn(rows, 96), torch.randn(rows, 96))


def test_norm_gradient_of_a_bounded_width(library_of):
    class Gradient(torch.nn.Module):
        def forward(self, grad, x):
            return grad - (grad * x).mean(-1, keepdim=True) * x, (grad * x).sum(0)

    width = {1: torch.export.Dim("width", min=2, max=700)}
    example = torch.randn(300, 200), torch.randn(300, 200)
    program = torch.export.export(Gradient(), example, dynamic_shapes=(width, width))
    compiled = thunderc.load(library_of(str(program)))
    for size in (2, 257, 700):
        check(compiled, Gradient(), torch.randn(300, size), torch.randn(300, size))


def test_scatter_of_any_number_of_updates(library_of):
    def add(table, places, updates):
        return table.index_add_(0, places, updates)

    def arguments(count):
        return torch.zeros(9, 3), torch.randint(9, (count,)), torch.randint(9, (count, 3)).float()

    torch.manual_seed(0)
    compiled = thunderc.load(library_of(add, *arguments(5), tracing_mode="symbolic"))
    for count in [2, 2048, 2049]:
        check(compiled, add, *arguments(count), tolerance=0)


@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        (lambda x, w: F.conv2d(x, w[..., :3, :3], None, 1, 1, 1, 32).relu(), (6, 32, 53, 55)),
        (lambda x, w: F.conv2d(x, w, None, 1, 3, 1, 32) + x, (3, 32, 56, 56)),
        (lambda x, w: F.max_pool2d(x, 3, 2, 1), (3, 32, 112, 113)),
    ],
    ids=["3x3", "7x7", "pool"],
)
def test_many_windows(library_of, function, sizes):
    torch.manual_seed(0)
    arguments = torch.randn(sizes), torch.randn(32, 1, 7, 7)
    check(thunderc.load(library_of(function, *arguments)), function, *arguments)


def test_windows_of_any_image(library_of):
    program = 'def f(x: "f32[2, 16, s0, s1]", w: "f32[16, 1, 3, 3]"):\n'
    program += "  return torch.ops.aten.convolution(x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 16)"
    compiled = thunderc.load(library_of(program))
    torch.manual_seed(0)
    for height in [1, 7, 8, 9, 16, 21]:
        arguments = torch.randn(2, 16, height, 5), torch.randn(16, 1, 3, 3)
        check(compiled, lambda x, w: F.conv2d(x, w, None, 1, 1, 1, 16), *arguments)


def test_cat_of_more_lengths_than_a_kernel_has_parameters(library_of):
    names = [f"x{k}" for k in range(530)]
    parameters = ", ".join(f'{name}: "f32[s{k}]"' for k, name in enumerate(names))
    cat = thunderc.load(library_of(f"def f({parameters}):\n  return torch.cat([{', '.join(names)}], 0)"))
    pieces = torch.arange(530 * 3.0).split([1, 5] * 265)
    assert torch.equal(cat(*pieces), torch.cat(pieces))


def test_a_sum_over_an_axis_that_only_a_proof_shows_to_be_short(library_of):
    trace = """def f(x: "f32[s1, s0]"):
      return aten.sum.dim_IntList(aten.slice.Tensor(x, 1, -6, 9223372036854775807, 3), [0, 1])"""
    library = thunderc.load(library_of(trace))
    for shape in (5, 4), (8, 100), (3000, 9):
        x = torch.arange(float(shape[0] * shape[1])).view(shape) % 7
        assert library(x) == x[:, -6::3].sum()
