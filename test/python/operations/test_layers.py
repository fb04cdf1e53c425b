"""Layers against eager, in the cases that PyTorch's OpInfo samples leave out."""

import math
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from opinfo.cases import gradients
from opinfo.recording import Recording
from opinfo.running import judge
from torch import nn, randn
from torch.nn import functional
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten
attention = functional.scaled_dot_product_attention


@dataclass
class Call:
    """A case for OpInfo's judge, which compares values, strides, aliases and writes."""

    function: object
    arguments: tuple
    keywords: dict
    form: str
    operator = dtype = ""
    sample = SimpleNamespace(input=None)

    def prepare(self, precise=False):
        def fresh(x):
            dtype = torch.float64 if precise and x.is_floating_point() else x.dtype
            return x.to(dtype, copy=True).requires_grad_(self.form == "backward" and x.is_floating_point())

        arguments, keywords = tree_map_only(torch.Tensor, fresh, (self.arguments, self.keywords))
        if self.form == "backward":
            return partial(gradients, self.function, arguments, keywords)
        return partial(self.function, *arguments, **keywords)

    def record(self):
        return Recording(self.prepare(), decomposed=self.form != "whole")


def calls(function, *arguments, forms=("whole", "decomposed", "backward"), **keywords):
    return [Call(function, arguments, keywords, form) for form in forms]


forward = partial(calls, forms=["whole"])


def check(*groups):
    cases = [case for group in groups for case in group]
    outcomes = judge(cases)
    assert [f"{o.reason}\n{o.trace}" for o in outcomes if o.verdict != "passed"] == []
    assert len(outcomes) == len(cases)
    assert [error for case in cases if (error := case.record().error)] == []


def channels_last(*shape):
    return randn(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def spoiled(x):
    """With a NaN and both infinities."""
    x.view(-1)[torch.randperm(x.numel())[:3]] = torch.tensor([math.nan, math.inf, -math.inf])
    return x


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_attention_is_laid_out_as_by_the_kernel_that_eager_picks():
    q, k = randn(2, 5, 4, 8).transpose(1, 2), randn(2, 4, 7, 8)
    check(
        calls(attention, q, k, k, is_causal=True),
        calls(attention, q, k[:, :2], k[:, 2:], enable_gqa=True, scale=0.3),
        forward(attention, q, k.mT.contiguous().mT, k),
        forward(attention, q, k, k[..., :4]),
        forward(attention, q, k[:1], k[:1]),
        forward(attention, q, k, k, randn(4, 5, 7)),
        forward(attention, q[0], k[0], k[0], randn(4, 5, 7)),
        forward(attention, q[0], k[0], k[0], randn(5, 7)),
        forward(attention, q.bfloat16(), k.bfloat16(), k.bfloat16(), randn(2, 1, 1, 7)),
    )


def test_a_fully_masked_row_of_attention_is_zero():
    q, mask = randn(1, 2, 4, 8), torch.ones(4, 4, dtype=torch.bool).tril(-1)
    check(calls(attention, q, q, q, mask), calls(attention, q, q, q[..., :3], mask))


def test_the_gradients_of_weight_norm_and_logit():
    x = torch.tensor([-0.5, 0, 0.05, 0.3, 0.9, 0.99, 1, 2])
    check(
        calls(torch._weight_norm, randn(4, 3, 2), randn(4, 1, 1), 0),
        calls(torch._weight_norm, randn(4, 3).bfloat16(), randn(1, 3).bfloat16(), 1),
        calls(torch._weight_norm, randn(4), randn(4), 0),
        calls(torch.logit, x),
        calls(torch.logit, x, 0.1),
    )


def test_maxima_pick_the_last_nan_or_else_the_first_of_equals():
    x = randn(2, 3, 7, 8).round()
    x[0, 0, :2], x[1, 1] = math.nan, -math.inf
    check(
        calls(functional.max_pool2d, x, 3, 2, 1, ceil_mode=True, return_indices=True),
        calls(functional.adaptive_max_pool2d, x, (3, 11), return_indices=True),
        forward(
            aten.max_pool2d_with_indices, torch.randint(-128, -125, (1, 5, 5), dtype=torch.int8), 3, 1, 1
        ),
    )


def test_values_that_are_not_finite_reach_only_their_own_windows():
    x, weight = spoiled(randn(1, 2, 9, 8)), randn(2, 2, 3, 2)
    check(
        forward(functional.conv2d, x, weight, stride=2, padding=1),
        forward(functional.conv_transpose2d, x, weight, stride=(2, 3), dilation=(2, 1), output_padding=1),
        forward(functional.avg_pool2d, x, 3, 2, 1, ceil_mode=True),
        forward(functional.adaptive_avg_pool2d, x, (4, 5)),
        forward(functional.group_norm, randn(2, 4, 3), 2, spoiled(randn(4))),
    )


def test_channels_last_is_carried_through():
    x, volume = channels_last(2, 4, 6, 5), channels_last(2, 4, 3, 4, 5)
    check(
        calls(functional.conv2d, x, randn(6, 2, 3, 2), randn(6), padding="same", groups=2),
        calls(functional.conv_transpose2d, x.contiguous(), channels_last(4, 3, 2, 2), stride=2),
        calls(functional.avg_pool2d, x, 3, 2, 1, count_include_pad=False),
        calls(functional.adaptive_avg_pool2d, x, (4, 7)),
        calls(functional.avg_pool2d, x, 1280, None, 2, ceil_mode=True),
        calls(functional.max_pool2d, x, 40, 90, 3, 2, ceil_mode=True, return_indices=True),
        calls(functional.max_pool3d, volume, 2),
        calls(functional.group_norm, x, 2, randn(4), randn(4)),
        calls(functional.interpolate, x, scale_factor=2),
        calls(functional.interpolate, x, (3, 2), mode="bicubic", antialias=True),
        calls(functional.pad, x, (2, -1, 0, 3), mode="reflect"),
    )


def test_running_statistics():
    x, mean, variance, weight = randn(3, 4, 5), randn(4), torch.rand(4), randn(4)
    operands = x, weight, None, mean, variance
    check(
        forward(functional.batch_norm, x.bfloat16(), mean, variance, weight, training=True, momentum=0.3),
        forward(functional.instance_norm, x, mean, variance, weight),
        forward(aten._native_batch_norm_legit_functional, *operands, True, 0.1, 1e-5),
        forward(aten._native_batch_norm_legit_no_training, *operands, 0.1, 1e-5),
        forward(aten._batch_norm_with_update_functional, *operands, 0.1, 1e-5),
    )


@pytest.mark.parametrize(
    "layer",
    [
        partial(nn.LSTM, num_layers=2, bidirectional=True, batch_first=True),
        partial(nn.LSTM, proj_size=2, bias=False),
        partial(nn.GRU, bidirectional=True),
        partial(nn.RNN, nonlinearity="relu"),
        nn.RNN,
        nn.LSTMCell,
        nn.GRUCell,
    ],
)
def test_recurrent_layers(layer):
    module = layer(3, 5).requires_grad_(False)
    check(forward(module, randn(2, 3) if isinstance(module, nn.RNNCellBase) else randn(3, 2, 3)))


def test_grouped_products():
    ends = torch.tensor([4, 4, 12], dtype=torch.int32)
    check(
        forward(torch._grouped_mm, randn(12, 8), randn(3, 5, 8).mT, ends),
        forward(torch._grouped_mm, randn(3, 4, 8), randn(8, 12), ends),
        forward(torch._grouped_mm, randn(4, 12), randn(12, 8), ends),
        forward(torch._grouped_mm, randn(3, 4, 8), randn(3, 8, 4)),
    )


@pytest.mark.parametrize("sizes", [(48, 48, 16), (37, 29, 9), (5, 70, 33)])
def test_products_whose_batch_is_innermost(sizes):
    a, b = torch.randn(sizes), torch.randn(21, *sizes[1:])
    check(forward(torch.einsum, "ikc,jkc->ijc", a, b), forward(torch.einsum, "ikc,jkc->cji", a, b))
