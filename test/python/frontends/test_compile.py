"""thunderc.compile, beside eager."""

import copy
import subprocess

import pytest
import thunderc
import torch
from conftest import ROOT
from torch import nn
from torch.export import Dim
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh(compilations):
    torch.manual_seed(0)


def test_a_module_with_dynamic_shapes(compilations, tmp_path):
    model = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 2)).eval()

    def build(**options):
        shapes = ({0: Dim("batch", max=40)},)
        return thunderc.compile(model, (torch.randn(3, 4),), dynamic_shapes=shapes, **options)

    ours = build()
    for batch in (1, 2, 40):
        x = torch.randn(batch, 4)
        assert_close(ours(x), model(x))
    with pytest.raises(thunderc.ArgumentError, match="at most 40"):
        ours(torch.randn(41, 4))

    build(save=tmp_path / "saved")
    assert compilations() == 1
    assert_close(thunderc.load(tmp_path / "saved/model.so")(x), (model(x),))
    command = [
        ROOT / "build/bin/thunderc",
        "model.trace",
        "--weights",
        "weights.safetensors",
        "-o",
        "again.so",
    ]
    subprocess.run(command, cwd=tmp_path / "saved", check=True)
    assert_close(thunderc.load(tmp_path / "saved/again.so")(x), (model(x),))

    live, before = build(weights=False), model(x)
    model[0].weight.data += 1
    assert_close((ours(x), live(x), build()(x)), (before, model(x), model(x)))


def test_a_function_keeps_its_way_of_being_called():
    offset = torch.randn(3)

    def function(pair, mode, *, scale, bias):
        return {"sum": (pair[0] - 2 * pair[1]) * scale + bias + offset, "rest": [mode, None]}

    x, y = torch.randn(2, 3)
    ours = thunderc.compile(function, ([x, x], "fast"), dict(scale=2.0, bias=y))
    result = ours([x, y], "fast", bias=x, scale=2.0)
    assert_close(result["sum"], function([x, y], "fast", scale=2.0, bias=x)["sum"])
    assert result["rest"] == ["fast", None]
    with pytest.raises(thunderc.GuardError, match=r"scale: value is 3.0, expected 2.0"):
        ours([x, y], "fast", scale=3.0, bias=x)
    with pytest.raises(thunderc.ArgumentError, match="expected"):
        ours([x, y], "fast", scale=2.0)


@pytest.mark.parametrize("autocast", [False, True])
def test_buffers_that_are_written_stay_the_models(autocast):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    twin = copy.deepcopy(model)
    with torch.autocast("cpu", enabled=autocast):
        ours = thunderc.compile(model, (torch.randn(5, 3),))
        for x in torch.randn(2, 5, 3):
            assert_close(ours(x), twin(x))
    assert_close(model.state_dict(), twin.state_dict())


def test_autocast_inside():
    def function(x):
        with torch.autocast("cpu"):
            x += 1
            return x @ x

    x, y = torch.eye(3), torch.eye(3)
    assert_close((thunderc.compile(function, (torch.ones(3, 3),))(x), x), (function(y), y))


def test_a_decomposed_write_refuses_shared_memory():
    def function(x, y):
        x += 1
        return x @ y

    with torch.autocast("cpu"):
        ours = thunderc.compile(function, (torch.ones(3, 3), torch.ones(3, 3)))
    rows = torch.zeros(6, 3)
    assert ours(rows[:3], rows[3:]).count_nonzero() == 0
    with pytest.raises(thunderc.ArgumentError, match="share memory"):
        ours(rows[:3], rows[2:5])


def test_a_guard_beside_a_size_that_is_a_square():
    def function(x, y):
        square = x + torch.outer(y, y).flatten()
        return square * 2 if y.shape[0] % 2 else square

    ours = thunderc.compile(function, (torch.ones(9), torch.ones(3)), dynamic_shapes=[{0: Dim.AUTO}] * 2)
    assert_close(ours(torch.ones(25), torch.ones(5)), torch.full((25,), 4.0))


def test_a_branch_on_sizes_is_guarded():
    def function(x, y):
        return x + 1 if x.shape[0] > y.shape[0] > 3 else x - 1

    ours = thunderc.compile(function, (torch.ones(9), torch.ones(5)), dynamic_shapes=[{0: Dim.AUTO}] * 2)
    assert_close(ours(torch.ones(7), torch.ones(6)), torch.full((7,), 2.0))
    for sizes in ((6, 7), (7, 3)):
        with pytest.raises(thunderc.GuardError, match="exported for sizes with"):
            ours(*map(torch.ones, sizes))


def test_another_default_dtype():
    x = torch.tensor([1, 2])
    torch.set_default_dtype(torch.float64)
    try:
        with pytest.raises(thunderc.CompileError, match=r"div.*default dtype, torch.float64; cast"):
            thunderc.compile(lambda x: x / 3, (x,))
        assert_close(thunderc.compile(lambda x: x.double() / 3, (x,))(x), x / 3)
    finally:
        torch.set_default_dtype(torch.float32)


def test_refusals():
    with pytest.raises(thunderc.CompileError, match=r"rand_like.*random"):
        thunderc.compile(torch.rand_like, (torch.ones(2),))
    with pytest.raises(thunderc.CompileError, match="results are on meta"):
        thunderc.compile(lambda x: x + 1, (torch.ones(2, device="meta"),))
    with pytest.raises(TypeError, match="expected a tuple"):
        thunderc.compile(torch.sin, torch.ones(2))
    with pytest.raises(TypeError, match="expected a list"):
        thunderc.compile(torch.sin, (torch.ones(2),), flags="-O0")
