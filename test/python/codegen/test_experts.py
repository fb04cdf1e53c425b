"""Mixtures of experts, in the ways that models write them."""

import pytest
import torch
import torch.nn.functional as F
from model_files import export
from torch import nn
from torch.testing import assert_close

pytestmark = [pytest.mark.usefixtures("fresh_model"), pytest.mark.filterwarnings("ignore")]
EXPERTS, CHOSEN, WIDTH, HIDDEN = 6, 2, 128, 64


class Mixture(nn.Module):
    def __init__(self, way):
        super().__init__()
        self.way = way
        self.up = nn.Parameter(torch.randn(EXPERTS, 2 * HIDDEN, WIDTH) / 11)
        self.down = nn.Parameter(torch.randn(EXPERTS, WIDTH, HIDDEN) / 8)

    def forward(self, x):
        # The scores are the first features, so that quantising never changes a choice.
        shares, chosen = x[:, :EXPERTS].softmax(1).topk(CHOSEN)
        return self.way(self, x, shares, chosen)


def gated(x):
    gate, value = x.chunk(2, -1)
    return F.silu(gate) * value


def by_einsum(model, x, shares, chosen):
    hidden = gated(torch.einsum("ti,tkoi->tko", x, model.up[chosen]))
    return (torch.einsum("tki,tkoi->tko", hidden, model.down[chosen]) * shares[..., None]).sum(1)


def by_bmm(model, x, shares, chosen):
    rows, keys = x.repeat_interleave(CHOSEN, 0), chosen.flatten()
    hidden = gated(torch.bmm(model.up[keys], rows[..., None]).squeeze(-1))
    results = torch.bmm(model.down[keys], hidden[..., None]).view(-1, CHOSEN, WIDTH)
    return (results * shares[..., None]).sum(1)


def by_masks(model, x, shares, chosen):
    total = torch.zeros_like(x)
    for expert in range(EXPERTS):
        rows, ranks = torch.where(chosen == expert)
        results = F.linear(gated(F.linear(x[rows], model.up[expert])), model.down[expert])
        total.index_add_(0, rows, results * shares[rows, ranks, None])
    return total


def by_groups(model, x, shares, chosen):
    keys, order = chosen.flatten().sort()
    ends = (keys[:, None] <= torch.arange(EXPERTS)).sum(0).int()
    hidden = gated(torch._grouped_mm(x[order // CHOSEN], model.up.mT, ends))
    results = torch._grouped_mm(hidden, model.down.mT, ends) * shares.flatten()[order, None]
    return torch.zeros_like(x).index_add(0, order // CHOSEN, results)


def error(ours, theirs):
    return ((ours - theirs).float().norm() / theirs.float().norm()).item()


@pytest.mark.parametrize("way", [by_einsum, by_bmm, by_masks])
@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_follows_eager(from_archive, way, flags):
    model = Mixture(way)
    library = from_archive(export(model, torch.randn(5, WIDTH), dynamic=True), *flags)
    for x in [*(torch.randn(rows, WIDTH) for rows in (2, 7, 70)), torch.randn(WIDTH).repeat(9, 1)]:
        assert_close(library(x), model(x), rtol=1e-4, atol=1e-5)


def test_grouped_products(from_archive):
    model, x = Mixture(by_groups).bfloat16(), torch.randn(21, WIDTH).bfloat16()
    assert error(from_archive(export(model, x))(x), model(x)) < 0.005


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("way", [by_einsum, by_bmm, by_masks])
def test_an_expert_that_is_not_chosen_has_no_effect(from_archive, way, rows):
    model, x = Mixture(way), torch.randn(rows, WIDTH)
    model.up[3], x[:, 3] = torch.nan, -9
    assert_close(from_archive(export(model, x))(x), model(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("way", [by_einsum, by_bmm, by_masks])
@pytest.mark.parametrize(("kind", "most"), [("int8", 0.03), ("int4", 0.2)])
def test_quantised(from_archive, way, kind, most):
    model = Mixture(way)
    library = from_archive(export(model, torch.randn(5, WIDTH), dynamic=True), "--quantize", kind)
    for rows in (2, 50):
        x = torch.randn(rows, WIDTH)
        assert most / 30 < error(library(x), model(x)) < most


def test_a_key_out_of_range_is_an_error(from_archive):
    def function(x, keys, weights):
        return torch.bmm(x[:, None], weights[keys])

    x, keys, weights = torch.randn(30, 64), torch.randint(-4, 4, (30,)), torch.randn(4, 64, 48)
    library = from_archive(export(function, x, keys, weights))
    assert_close(library(x, keys, weights), function(x, keys, weights), rtol=1e-4, atol=1e-4)
    with pytest.raises(IndexError):
        library(x, keys + 4, weights)
