"""A library is hardly larger than its distinct weights, and computes only what its results need."""

import subprocess
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("fresh_model")]
CODE_BYTES = 300_000


@pytest.fixture
def compiler(pytestconfig):
    def run(*arguments):
        command = [COMPILER, *arguments, *pytestconfig.getoption("flags"), "-o", "model.so"]
        return subprocess.check_output(command, text=True)

    return run


class Tied(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.table = nn.Parameter(torch.randn(3001, 128, generator=torch.Generator().manual_seed(0)) / 10)
        self.function = forward

    def forward(self, x):
        return self.function(self.table, x)


def size():
    return sum(path.stat().st_size for path in Path().glob("model.so*"))


def both(table, tokens):
    return nn.functional.linear(table[tokens], table)


@pytest.mark.parametrize(
    "entries",
    [
        {"prompt": (both, torch.arange(100)), "token": (both, torch.tensor([3000]))},
        {
            "embed": (lambda w, x: w[x], torch.arange(2990, 3001)),
            "head": (lambda w, x: x @ w.T, torch.ones(9, 128)),
        },
        {"autoencoder": (lambda w, x: (x @ w.T).relu() @ w, torch.ones(20, 128))},
    ],
)
def test_one_table_serves_every_use(entries, compiler):
    for name, (forward, x) in entries.items():
        torch.export.save(torch.export.export(Tied(forward), (x,)), f"{name}.pt2")
    compiler(*(f"--entry={name}={name}.pt2" for name in entries))
    assert size() < 1.05 * 3001 * 128 * 4 + CODE_BYTES
    for name, (forward, x) in entries.items():
        assert_close(thunderc.load("model.so").entries[name](x), Tied(forward)(x), rtol=1e-4, atol=1e-4)


def test_equal_tensors_are_merged_but_each_is_verified(compiler):
    model, x = nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(2))), torch.randn(2, 512)
    model[1].weight.copy_(model[0].weight)
    torch.export.save(torch.export.export(model, (x,)), "model.pt2")
    compiler("model.pt2")
    assert size() < 512 * 512 * 4 + CODE_BYTES
    assert_close(thunderc.load("model.so")(x), model(x))
    subprocess.run([COMPILER, "model.pt2", "--verify", "model.so"], check=True)
    model[1].weight[0, 0] += 1
    torch.export.save(torch.export.export(model, (x,)), "model.pt2")
    assert subprocess.run([COMPILER, "model.pt2", "--verify", "model.so"], check=False).returncode == 1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_values_that_16_bits_hold_are_stored_so(dtype, compiler, pytestconfig):
    if "cuda" in pytestconfig.getoption("flags"):
        pytest.skip("a GPU keeps f32")
    model, tokens = Tied(both).to(dtype).float(), torch.arange(30)
    model.table[1, :3] = torch.tensor([-0.0, 2**-24, 1024])
    save_file({"table": model.table.to(dtype)}, "checkpoint")
    torch.export.save(torch.export.export(model, (tokens,)), "model.pt2")
    # External weights may be replaced by any others, so they stay f32.
    compiler("model.pt2", "--external-weights")
    expected = thunderc.load("model.so")(tokens)
    assert size() > model.table.nbytes
    Path("model.so.weights").unlink()
    for flags in ([], ["--weights", "checkpoint"]):
        compiler("model.pt2", *flags)
        assert torch.equal(thunderc.load("model.so")(tokens), expected) and size() < 0.6 * model.table.nbytes
    for inexact in (1 + 2**-11, 2**-25 + 2**-35, 65536 + 64):
        model.table[-1, -1] = inexact
        torch.export.save(torch.export.export(model, (tokens,)), "model.pt2")
        compiler("model.pt2")
        assert size() > model.table.nbytes


@pytest.mark.parametrize("decomposed", [False, True])
def test_rows_that_no_result_needs_are_not_computed(decomposed, compiler):
    def last(table, x):
        hidden = x + nn.functional.linear(nn.functional.layer_norm(x, [128]), table[:128]).relu()
        return nn.functional.linear(hidden, table)[:, -1]

    model, sizes = Tied(last), ({1: Dim("length", min=2)},)
    program = torch.export.export(model, (torch.randn(3, 5, 128),), dynamic_shapes=sizes)
    torch.export.save(program.run_decompositions() if decomposed else program, "model.pt2")
    work = [line for line in compiler("model.pt2", "--explain").splitlines() if "FLOPs" in line]
    assert work and not any("dim1" in line for line in work)
    x = torch.randn(3, 77, 128)
    assert_close(thunderc.load("model.so")(x), model(x))


def test_a_real_signal_brings_no_zeros_for_its_imaginary_part(compiler):
    x = torch.randn(500, 400)
    # Any weight makes the compiler fold constants.
    torch.export.save(torch.export.export(Tied(lambda w, x: torch.fft.rfft(x * w[0, 0])), (x,)), "model.pt2")
    compiler("model.pt2")
    assert size() < 3001 * 128 * 4 + CODE_BYTES
