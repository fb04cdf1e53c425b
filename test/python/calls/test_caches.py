"""Attention over a cache that is state reads only the filled part, and still gives eager's results."""

import copy
import subprocess

import pytest
import thunderc
import torch
from conftest import COMPILER
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SLOTS = 2100
MASKS = {
    "bool": lambda seen: seen,
    "lowest": lambda seen: torch.where(seen, 0, torch.finfo(torch.float32).min),
    "weak": lambda seen: torch.where(seen, 0, -1e4),
}


class Step(nn.Module):
    def __init__(self, mask):
        super().__init__()
        self.mask = MASKS[mask]
        self.register_buffer("keys", torch.zeros(1, 2, SLOTS, 16))
        self.register_buffer("values", torch.zeros(1, 2, SLOTS, 16))

    def forward(self, qkv, positions):
        self.keys.index_copy_(2, positions, qkv[1])
        self.values.index_copy_(2, positions, qkv[2])
        mask = self.mask(torch.arange(SLOTS) <= positions[:, None])
        return nn.functional.scaled_dot_product_attention(qkv[0], self.keys, self.values, mask)


def inputs(start, count):
    return torch.randn(3, 1, 2, count, 16), torch.arange(start, start + count)


@pytest.fixture
def build(tmp_path, pytestconfig):
    def build(model):
        new = Dim("new", max=64)
        program = torch.export.export(model, inputs(0, 3), dynamic_shapes=({3: new}, {0: new}))
        torch.export.save(program, tmp_path / "model.pt2")
        command = [COMPILER, tmp_path / "model.pt2", *pytestconfig.getoption("flags")]
        assert " limit " in subprocess.check_output([*command, "--emit=kernels"], text=True)
        subprocess.run([*command, "-o", tmp_path / "model.so"], check=True)
        return thunderc.load(tmp_path / "model.so")

    torch.manual_seed(0)
    return build


def agree(library, model, *args):
    expected = model(*args)
    assert_close(library(*args), expected, equal_nan=True)
    return expected


@pytest.mark.parametrize("mask", MASKS)
def test_a_conversation(mask, build):
    library = build(model := Step(mask))
    for start, count in ((0, 37), (37, 1), (38, 2), (SLOTS - 3, 3), (5, 1)):
        agree(library, model, *inputs(start, count))


@pytest.mark.parametrize("part", [1, 2])
@pytest.mark.parametrize(("mask", "value"), [("bool", torch.nan), ("lowest", torch.inf), ("weak", 1e6)])
def test_a_hidden_slot_still_counts(part, mask, value, build):
    library = build(model := Step(mask))
    start = copy.deepcopy(model)
    qkv, positions = inputs(900, 2)
    qkv[part, 0, 0, 0] = value
    library(qkv, positions), model(qkv, positions)
    for each in (library, library.fork()):
        qkv, positions = inputs(0, 2)
        agree(each, copy.deepcopy(model), qkv.abs(), positions)
    library.reset()
    assert agree(library, start, *inputs(0, 2)).isfinite().all()


def test_a_saved_value_counts(build):
    model = Step("bool")
    model.values[0, 0, -1] = torch.nan
    assert agree(build(model), model, *inputs(0, 2)).isnan().any()


def test_a_write_from_outside_counts(build, pytestconfig):
    if "cuda" in pytestconfig.getoption("flags"):
        pytest.skip("the state is not in the host's memory")
    library = build(model := Step("bool"))
    assert list(library.state) == ["keys", "values"]
    kept = library.state["values"]
    agree(library, model, *inputs(0, 2))
    kept[0, 0, -1] = model.values[0, 0, -1] = torch.nan
    assert agree(library, model, *inputs(0, 2)).isnan().any()
    del kept
    assert agree(library, model, *inputs(0, 2)).isnan().any()
    library.state["values"].zero_(), model.values.zero_()
    assert agree(library, model, *inputs(0, 2)).isfinite().all()


@pytest.mark.parametrize(
    ("view", "copies"),
    [
        (lambda cache: cache[1, 0], False),
        (lambda cache: cache[:, 1, 2:9].transpose(0, 2), False),
        (lambda cache: cache[0, 1, ::2], True),
    ],
)
def test_a_write_to_one_part_of_a_stacked_cache_copies_nothing(view, copies, library_of):
    def step(cache, rows, x):
        view(cache).index_copy_(1, rows, x).index_add_(1, rows.flip(0) // 2, x)
        return view(cache).sum(1)

    cache, rows = torch.randn(3, 2, 40, 8), torch.tensor([5, 0])
    x = torch.randn_like(view(cache)[:, rows])
    kernels = library_of(step, cache, rows, x, flags=["--emit=simplified"]).read_text().split("aliased")[0]
    assert kernels.count("prims.scatter") == (4 if copies else 2)
    ours = cache.clone()
    assert_close(
        (thunderc.load(library_of(step, cache, rows, x))(ours, rows, x), ours), (step(cache, rows, x), cache)
    )
