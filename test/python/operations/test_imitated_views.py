"""A view that is computed as a copy gives eager's values after a write, or the write is refused."""

import subprocess

import pytest
import thunderc
import torch
from conftest import COMPILER
from model_files import export
from torch.testing import assert_close

NESTED = """class GraphModule(torch.nn.Module):
    def forward(self, x: "c64[3]", y: "c64[3]", p: "b8[]", n: "i64[]"):
        {}

    class conjugate(torch.nn.Module):
        def forward(self, x: "c64[3]"):
            return (aten.conj(x),)

    class holds(torch.nn.Module):
        def forward(self, n: "i64[]", y: "c64[3]", x: "c64[3]"):
            return aten.lt(n, 3)

    class step(torch.nn.Module):
        def forward(self, n: "i64[]", y: "c64[3]", x: "c64[3]"):
            {}
            return (aten.add(n, 1), aten.conj(x))
"""
BRANCH = "v = torch.ops.higher_order.cond(p, self.conjugate, self.conjugate, [x])[0]"
LOOP = "v = torch.ops.higher_order.while_loop(self.holds, self.step, [n, y], [x])[1]"


@pytest.mark.parametrize(
    ("outside", "inside", "message"),
    [
        ([BRANCH, "aten.neg_(v)"], "aten.neg(y)", "cannot write through the result of aten.conj"),
        ([LOOP, "aten.neg_(v)"], "aten.neg(y)", "cannot write through the result of aten.conj"),
        ([LOOP], "aten.neg_(y)", "cannot write through the result of aten.conj"),
        ([LOOP], "aten.neg_(x)", "cannot write to a tensor after aten.conj has viewed it"),
    ],
)
def test_a_view_from_a_nested_graph(outside, inside, message):
    trace = NESTED.format("\n        ".join([*outside, "return (v,)"]), inside)
    run = subprocess.run([COMPILER, "-", "--emit=prims"], input=trace, text=True, capture_output=True)
    assert message in run.stderr


def test_a_view_from_vmap(from_archive):
    program = export(lambda x: torch.vmap(torch.view_as_real)(x).neg_(), torch.ones(2, 3, dtype=torch.cfloat))
    with pytest.raises(ValueError, match=r"cannot write through the result of aten\.view_as_real"):
        from_archive(program)


def test_a_write_to_an_argument_that_shares_the_base(library_of):
    trace = """def f(x: "f32[4]", y: "f32[4]"):
  halves = aten.view.dtype(x, torch.int16)
  aten.neg_(y)
  return aten.clone(halves)
"""
    library, x = thunderc.load(library_of(trace)), torch.arange(4.0)
    assert_close(library(x, torch.ones(4)), x.view(torch.int16))
    with pytest.raises(thunderc.Error, match="may not share memory"):
        library(x, x)


@pytest.mark.parametrize("start", ["at", "aten.item(at)"])
def test_a_part_at_a_computed_start_becomes_a_view(library_of, start):
    trace = f"""def f(x: "f32[5]", at: "i64[]"):
  part = aten.narrow(x, 0, {start}, 2)
  aten.add_(at, 1)
  aten.add_(x, 1)
  aten.neg_(part)
  return aten.clone(part)
"""
    x = torch.arange(5.0)
    assert thunderc.load(library_of(trace))(x, torch.tensor(-3)).tolist() == [-3, -4]
    assert x.tolist() == [1, 2, -3, -4, 5]
