"""Operators that the user supplies, from Python and from C."""

import gc
import subprocess
import weakref
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER, ROOT
from model_files import export
from torch import Tensor
from torch.testing import assert_close

pytestmark = [pytest.mark.usefixtures("fresh_model", "compilations"), pytest.mark.filterwarnings("ignore")]


@torch.library.custom_op("mine::scale", mutates_args=())
def scale(x: Tensor, factor: float) -> Tensor:
    if factor < 0:
        raise KeyError("a negative factor")
    return x * factor


scale.register_fake(lambda x, factor: torch.empty_like(x))


@torch.library.custom_op("mine::many", mutates_args=())
def many(
    xs: list[Tensor], other: Tensor | None, sizes: list[int], *, mode: str, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    assert other is None and mode == 'it\'s "é"'
    return torch.cat(xs).to(dtype), xs[0].new_full(sizes, 2.0)


@many.register_fake
def _(xs, other, sizes, *, mode, dtype):
    return torch.cat(xs).to(dtype), xs[0].new_empty(sizes)


@torch.library.custom_op("mine::accumulate", mutates_args=["total"])
def accumulate(x: Tensor, total: Tensor) -> Tensor:
    total += x
    return total * 2


accumulate.register_fake(lambda x, total: torch.empty_like(total))


def scaled(x):
    return scale(x + 1, 2.0) + 1


def varied(x):
    joined, twos = many([x, x * 2], None, [x.shape[0], 2], mode='it\'s "é"', dtype=torch.bfloat16)
    return joined + 1, twos.sum(), scale(x.T, 3.0), scale(torch.complex(x, -x), 2.0).imag + 1


def writing(x):
    total = x * 3
    first = accumulate(x[0], total[1])
    return first, accumulate(x[0], total[1]), total


@pytest.mark.parametrize("function", [scaled, varied, writing])
def test_compile_binds_them(pytestconfig, function):
    sizes, flags = [{0: torch.export.Dim.DYNAMIC}], pytestconfig.getoption("flags")
    ours = thunderc.compile(function, (torch.randn(4, 3),), dynamic_shapes=sizes, flags=flags)
    for rows in (2, 50):
        x = torch.randn(rows, 3)
        assert_close(ours(x), function(x))


@pytest.mark.parametrize("decomposes", [False, True])
def test_an_archive_with_writes(from_archive, decomposes):
    program = export(writing, x := torch.randn(4, 3))
    program = program.run_decompositions() if decomposes else program
    schema = f"--custom={torch.ops.mine.accumulate.default._schema}"
    assert_close(from_archive(program, schema)(x), writing(x))
    with pytest.raises((ValueError, thunderc.OperatorError), match="whole schema"):
        from_archive(program, "--custom=mine::accumulate")(x)


def test_a_call_whose_result_is_unused_still_runs():
    failing = thunderc.compile(lambda x: (scale(x, -1.0), x + 1)[1], (torch.ones(3),))
    with pytest.raises(thunderc.OperatorError):
        failing(torch.ones(3))


def test_a_written_argument_may_not_share_memory_with_another():
    with pytest.raises(thunderc.CompileError, match="another of its arguments shares"):
        thunderc.compile(lambda x: accumulate(x[:2], x[1:]), (torch.ones(3),))
    apart = thunderc.compile(lambda x: accumulate(x[0], x[1]), (torch.ones(2, 3),))
    assert_close(apart(torch.ones(2, 3)), torch.full((3,), 4.0))
    two, x = thunderc.compile(lambda x, y: accumulate(x, y), (torch.ones(2), torch.ones(2))), torch.ones(4)
    assert_close(two(x[:2], x[2:]), torch.full((2,), 4.0))
    with pytest.raises(thunderc.ArgumentError, match="share memory"):
        two(x[:2], x[1:3])


def test_a_refusal_says_how_to_declare_one(from_archive):
    with pytest.raises(ValueError, match="--custom mine::scale"):
        from_archive(export(scaled, torch.ones(3)))


def test_functions_that_load_is_given(from_archive):
    def load(function):
        return from_archive(export(scaled, x), "--custom=mine::scale", operators={"mine::scale": function})

    x = torch.arange(3.0)
    assert_close(load(lambda x, factor: x - factor)(x), x)
    assert_close(load(lambda x, factor: x - factor).instance()(x.numpy()), x.numpy())
    with pytest.raises(
        thunderc.OperatorError, match=r"returned float32\[2\], but the trace has float32\[3\]"
    ):
        load(lambda x, factor: x[1:])(x)


@pytest.mark.parametrize(
    "keep",
    [
        lambda f: f,
        lambda f: f.entries["main"],
        lambda f: (f, f.entries),
        lambda f: f.fork(),
        lambda f: f.state,
    ],
    ids=["library", "entry", "entries", "fork", "state"],
)
def test_an_operator_that_refers_to_its_library_is_collected(from_archive, keep):
    class Owner:
        def scale(self, x, factor):
            return x * factor

    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            return self.total.add_(scale(x, 2.0)).sum()

    owner, x = Owner(), torch.ones(3)
    library = from_archive(export(Total(), x), "--custom=mine::scale", operators={"mine::scale": owner.scale})
    owner.kept, other, alive = keep(library), library.instance(), weakref.ref(owner)
    del owner, library
    gc.collect()
    assert other(x) == 6
    del other
    gc.collect()
    assert alive() is None


def test_an_exception_is_the_cause():
    failing = thunderc.compile(lambda x: scale(x, -1.0), (torch.ones(3),))
    with pytest.raises(thunderc.OperatorError, match="mine::scale raised KeyError") as caught:
        failing(torch.ones(3))
    assert isinstance(caught.value.__cause__, KeyError)


def test_one_that_is_not_bound(library_of):
    text = 'def forward(self, x: "f32[3]"):\n  y: "f32[3]" = torch.ops.nobody.has.default(x)\n  return (y,)\n'
    with pytest.raises(thunderc.OperatorError, match="nobody::has is not bound"):
        thunderc.load(library_of(text, flags=["--custom=nobody::has"]))(torch.ones(3))


@pytest.mark.parametrize("linked", [[], ["-DLINKED"]])
@pytest.mark.parametrize("output", ["./model.so", "model.o"])
def test_operators_in_c(output, linked):
    torch.export.save(export(lambda x: (scaled(x), torch.rand_like(x)), torch.ones(3)), "model.pt2")
    subprocess.run(
        [COMPILER, "model.pt2", "--custom=mine::scale", "-o", output, "--header=model.h"], check=True
    )
    source, include = Path(__file__).with_name("operators.c"), ["-I.", f"-I{ROOT}/include"]
    subprocess.run(
        ["clang-22", *include, *linked, source, output, "-lgomp", "-lm", "-o", "client"], check=True
    )
    subprocess.run(["./client"], check=True)
