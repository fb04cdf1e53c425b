"""Writes through `out`, changes to a tensor's own sizes, and reading strides, against eager."""

import subprocess

import pytest
import thunderc
import torch
from opinfo.recording import THUNDERC

SIGNATURE = 'def f(x: "f32[3, 4][1, 3]", y: "f32[3, 4]"):'
SCOPE = {"aten": torch.ops.aten, "torch": torch}


def trace_of(body):
    return "\n  ".join([SIGNATURE, *body.split("; ")])


def arguments():
    return torch.arange(12.0).view(4, 3).t(), torch.arange(12.0).view(3, 4).flip(1)


def eager(body):
    scope = dict(SCOPE)
    exec(trace_of(body), scope)
    return scope["f"]


@pytest.mark.parametrize(
    "body",
    [
        "a = aten.sub.out(x, y, alpha=2, out=x); return a, aten.neg(x)",
        "aten.mm.out(aten.narrow(x, 1, 0, 3), x, out=y); return (aten.neg(y),)",
        "a = aten.t(x); aten.sum.IntList_out(a, [1], out=aten.select(y, 0, 1)); return (y,)",
        "torch.cumsum(x, 1, out=y); return (torch.mul(y, 2, out=y),)",
        "a = aten.neg(x); aten.t_(a); aten.unsqueeze_(a, 0); return a, aten.add(a, 1)",
        "a = aten.neg(y); b = aten.detach(a); aten.t_(a); aten.mul_(a, 2); return a, b",
        "a = aten.neg(y); aten.resize_(a, [2, 2]); return (a,)",
        "a = aten.add(x, y); return aten.sym_stride(a, -1), aten.stride(aten.slice(y, 1, 0, 4, 3), 1)",
        "a = aten.as_strided(y, [2, 3], [3, 2]); return (aten.select_scatter(a, aten.ones([3]), 0, 1),)",
        "a = aten.unfold(x, 1, 2, 1); return (aten.select_scatter(a, aten.ones([3, 2]), 1, 1),)",
    ],
)
def test_same_as_eager(library_of, body):
    ours, theirs = arguments(), arguments()
    results = thunderc.load(library_of(trace_of(body)))(*ours)
    torch.testing.assert_close((results, ours), (eager(body)(*theirs), theirs), check_stride=True)


@pytest.mark.parametrize("call", ["sub_(a, b)", "div_(a, b)", "pow_(a, b)", "neg.out(b, out=a)"])
def test_a_partial_overlap_is_refused(call):
    body = f"a = aten.narrow(y, 0, 0, 2); b = aten.narrow(y, 0, 1, 2); return aten.{call}"
    with pytest.raises(RuntimeError, match="single memory location"):
        eager(body)(*arguments())
    run = subprocess.run(
        [THUNDERC, "-", "--emit=simplified"], input=trace_of(body), text=True, capture_output=True
    )
    assert "single memory location" in run.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("aten.as_strided(aten.slice_scatter(a, a), [4], [1])", "interleave or overlap"),
        ("aten.sym_stride(torch.ops.higher_order.cond(p, self.g, self.g, [a])[0], 0)", "a loop or a branch"),
    ],
)
def test_layouts_that_cannot_be_shown(line, message):
    trace = f"""class GraphModule(torch.nn.Module):
    def forward(self, a: "f32[2, 3][3, 2]", p: "b8[]"):
        return {line}

    class g(torch.nn.Module):
        def forward(self, a: "f32[2, 3]"):
            return (aten.neg(a),)
"""
    run = subprocess.run([THUNDERC, "-", "--emit=simplified"], input=trace, text=True, capture_output=True)
    assert message in run.stderr


def test_verify_sees_a_line_that_only_changes_sizes(library_of):
    body = "a = aten.neg(x); aten.unsqueeze_(a, {}); return a"
    command = [THUNDERC, "-", "--verify", library_of(trace_of(body.format(0)))]
    statuses = [
        subprocess.run(command, input=trace_of(body.format(dim)), text=True).returncode for dim in (0, 1)
    ]
    assert statuses == [0, 1]
