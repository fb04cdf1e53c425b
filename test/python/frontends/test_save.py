"""thunderc.save, then the compiler: the library beside `program.module()`."""

import io
import subprocess
import sys

import pytest
import safetensors.torch
import thunderc
import torch
from conftest import COMPILER, ROOT
from torch import nn
from torch.export import Dim
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THUNDERC_CACHE_MB", "0")
    torch.manual_seed(0)


class Wrapped(nn.Module):
    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *args):
        return self.function(*args, *self.buffers())


def export(function, *args, shapes=None, **buffers):
    return torch.export.export(Wrapped(function, **buffers), args, dynamic_shapes=shapes and (shapes,))


def compiler(*arguments, status=0):
    run = subprocess.run([COMPILER, *arguments], capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    return run.stderr


def build(program, *flags):
    """By way of JSON, which has to keep everything."""
    trace, weights = thunderc.save(program, ".")
    compiler(trace, "--emit=json", "-o", "model.json")
    assert compiler("model.json", "--weights", weights, "-o", "model.so", *flags) == ""
    compiler(trace, "--weights", weights, "--verify", "model.so", *flags)
    return thunderc.load("model.so")


def reloaded(program):
    torch.export.save(program, file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue()))


def test_constant_arguments_are_checked():
    constants = [0.5, -3, True, None, 'a "b" [\u00e9\\', float("-inf")]
    x = torch.randn(3)
    library = build(export(lambda x, scale, *_: x * scale, x, *constants))
    assert_close(library(x, *constants), (x * 0.5,))
    for k, other in enumerate([0.25, 3, False, x, "a", float("inf")]):
        with pytest.raises(thunderc.GuardError, match=f"args_{k + 1}: value is"):
            library(x, *constants[:k], other, *constants[k + 1 :])


def test_ranges_are_checked_under_their_names():
    n, m = Dim("n", max=8), Dim("m", min=3)
    program = export(lambda x, y: (x + 1, y + 1), torch.ones(4), torch.ones(8), shapes=({0: n}, {0: 2 * m}))
    library = build(program)
    assert library.symbols["n"] == (0, 8) and library.symbols["m"][0] == 3
    for size in (0, 1, 8):
        assert_close(library(x := torch.randn(size), y := torch.randn(6)), (x + 1, y + 1))
    with pytest.raises(thunderc.ArgumentError, match=r"n must be at most 8, .*but n is 9"):
        library(torch.ones(9), y)
    with pytest.raises(thunderc.ArgumentError, match="m must be at least 3"):
        library(x, y[:4])

    printed = str(next(iter(program.graph.nodes)).meta["val"].shape[0])
    for name in ("n", printed):
        assert build(program, "--dim", f"{name}=2..20").symbols["n"] == (2, 8)
        shown = subprocess.check_output([ROOT / "build/bin/thunderc-run", "model.so", "--dim", f"{name}=5"])
        assert b"result 0: float32[5]" in shown


CONDITIONS = {
    "remainder": (lambda a, b: a % 4 == 0, (12, 3), (6, 3)),
    "order": (lambda a, b: a > b, (4, 3), (3, 4)),
    "bound": (lambda a, b: a < 10, (9, 3), (10, 3)),
    "either": (lambda a, b: (a == 8) | (b > 20), (3, 21), (3, 20)),
    "both": (lambda a, b: (a != 7) & (b != 7), (3, 3), (3, 7)),
    "largest": (lambda a, b: torch.sym_max(a, 2 * b) < 20, (19, 9), (3, 10)),
    "quotient": (lambda a, b: a / 4 > b / 8, (3, 5), (3, 6)),
}


@pytest.mark.parametrize("name", CONDITIONS)
@pytest.mark.parametrize("change", [lambda program: program, reloaded])
def test_guards_are_checked_before_any_write(name, change):
    holds, good, bad = CONDITIONS[name]

    def function(x, y):
        return x.add_(1 if holds(x.shape[0], y.shape[0]) else 2)

    library = build(change(export(function, torch.ones(8), torch.ones(5), shapes=({0: Dim.AUTO},) * 2)))
    assert library(*map(torch.zeros, good))[0].eq(1).all()
    # An archive does not say which ends of a range come from guards.
    with pytest.raises(
        (thunderc.GuardError, thunderc.ArgumentError) if change is reloaded else thunderc.GuardError
    ):
        library(*(args := list(map(torch.zeros, bad))))
    assert not args[0].any()


def test_a_guard_on_a_rounded_float():
    program = export(
        lambda x: x + 1 if x.shape[0] * 0.7 % 2 < 1 else x, torch.ones(3), shapes=({0: Dim.AUTO},)
    )
    library = build(program)
    assert_close(library(torch.zeros(4)), (torch.ones(4),))
    with pytest.raises(thunderc.Error, match="exported for sizes with"):
        library(torch.zeros(5))


@pytest.mark.parametrize("decomposes", [False, True])
def test_writes_are_made(decomposes):
    def step(x, total, scale):
        total.add_(x.mul_(scale))
        return total * 1

    program = export(step, torch.ones(2), total=torch.zeros(2), scale=torch.full((2,), 2.0))
    library = build(program.run_decompositions() if decomposes else program)
    total, x = torch.zeros(2), torch.ones(2)
    library(total, x)
    assert_close((library(total, x), total, x), ((torch.full((2,), 6.0),), x * 1.5, torch.full((2,), 4.0)))


LAYOUTS = {
    "contiguous": lambda: torch.arange(12.0).view(3, 4),
    "transposed": lambda: torch.arange(12.0).view(4, 3).t(),
    "gapped": lambda: torch.arange(24.0).view(3, 8)[:, ::2],
    "shifted": lambda: torch.arange(16.0).view(4, 4)[1:],
}


@pytest.mark.parametrize("traced", ["contiguous", "transposed"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.contiguous().mul_(2) + x,
        lambda x: x.reshape(-1).mul_(2).sum() + x,
        lambda x: x * x.stride(0) + x.storage_offset() + x.is_contiguous(),
        lambda x: (x + 1).as_strided((2,), (3,)) * 1,
    ],
)
def test_a_call_in_another_layout_is_the_exported_modules_or_fails(function, traced):
    """That is not always the model's, since export drops what Python answers about a layout."""
    program = export(function, LAYOUTS[traced]())
    library = build(program)
    for name, make in LAYOUTS.items():
        ours, theirs = make(), make()
        try:
            results = library(ours)
        except thunderc.ArgumentError as error:
            assert name != traced and "depend" in str(error) and ours.equal(theirs)
        else:
            assert_close((results, ours), ((program.module()(theirs),), theirs))


def test_only_compile_saves_what_python_answers_about_a_layout():
    def function(x):
        return x.contiguous().mul_(2) + x

    x = LAYOUTS["contiguous"]()
    assert str(export(function, x).graph) == str(export(lambda x: x.mul_(2) + x, x).graph)
    thunderc.compile(function, (x,), save=".")
    with pytest.raises(thunderc.ArgumentError, match="on which the program's results depend"):
        thunderc.load("model.so")(LAYOUTS["transposed"]())


def test_autocast_is_spelt_out_even_after_it_has_ended():
    model, x = nn.Linear(4, 4), torch.randn(2, 4)
    with torch.autocast("cpu"), torch.no_grad():
        program, expected = torch.export.export(model, (x,)), model(x)
        assert_close(build(program)(x), (expected,))
    assert_close(build(program)(x), (expected,))


def test_vmap_is_spelt_out():
    program = export(torch.vmap(torch.dot), x := torch.randn(3, 4), y := torch.randn(3, 4))
    assert_close(build(program)(x, y), ((x * y).sum(1),))


def test_the_default_dtype_is_kept():
    x = torch.tensor([2**24, 2**24 + 1])
    torch.set_default_dtype(torch.float64)
    try:
        assert build(export(lambda x: x == 2.0**24 + 1, x))(x)[0].tolist() == [False, True]
        program, expected = export(lambda x: x / 3, x), x / 3
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(build(program)(x), (expected,))


def test_a_refused_program_leaves_no_files(tmp_path):
    with pytest.raises(thunderc.CompileError, match="unsupported operation"):
        thunderc.save(export(torch.linalg.eigvals, torch.ones(2, 2)), "out")
    assert not list((tmp_path / "out").iterdir())


def test_safetensors_reads_the_weights():
    spiral, x = torch.randn(3, dtype=torch.complex128).conj(), torch.randn(3)
    program = export(lambda x, a, b: (x * a, x * b), x, a=spiral, b=torch.tensor(True))
    assert_close(build(program)(x), (x * spiral, x))
    assert_close(torch.view_as_complex(safetensors.torch.load_file("weights.safetensors")["b_a"]), spiral)


def test_numpy_is_not_needed():
    code = f"""
import sys
sys.modules["numpy"], sys.path = None, {sys.path!r}
import thunderc, torch
thunderc.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),)), ".")
"""
    subprocess.run([sys.executable, "-c", code], check=True)


class Confusing(nn.Module):
    """Export gives each of these tensors the name of another, or of the argument."""

    def __init__(self):
        super().__init__()
        self.self_w, self.w, self.W = (nn.Parameter(torch.randn(2)) for _ in range(3))
        self.mask = nn.Buffer(torch.randn(2))

    def forward(self, b_mask):
        return ((b_mask * self.self_w + self.w) * self.W - self.mask).detach()


def test_keys_bind_exactly():
    model, x = Confusing(), torch.randn(2)
    thunderc.save(torch.export.export(model, (x,)), ".")
    safetensors.torch.save_file(model.state_dict(), "state")
    assert compiler("model.trace", "--weights", "state", "--external-weights", "-o", "model.so") == ""
    assert_close(thunderc.load("model.so")(x), (model(x),))
    safetensors.torch.save_file((model := Confusing()).state_dict(), "state")
    compiler("--repack", "model.so", "--weights", "state")
    assert_close(thunderc.load("model.so")(x), (model(x),))

    safetensors.torch.save_file({"w": model.w}, "part")
    message = compiler("model.trace", "--weights", "part", "--emit=prims")
    assert message == "thunderc: warning: no weights file has 'self_w', 'W', 'mask', so they stay arguments\n"
