"""Programs whose values depend on a layout, called in another: each gives eager's behaviour or an error."""

import subprocess

import pytest
import thunderc
import torch
from opinfo.recording import THUNDERC
from torch.export import Dim


def trace_of(body, x="f32[2, 3, 4]"):
    return "\n  ".join([f'def f(x: "{x}"):', *body.split("; ")])


def eager(body):
    scope = {"aten": torch.ops.aten, "torch": torch}
    exec(trace_of(body), scope)
    return scope["f"]


def counted(*sizes):
    return torch.arange(float(torch.Size(sizes).numel())).view(sizes)


LAYOUTS = {
    "contiguous": lambda: counted(2, 3, 4),
    "reversed": lambda: counted(4, 3, 2).permute(2, 1, 0),
    "rows apart": lambda: counted(2, 3, 6)[..., :4],
    "every other": lambda: counted(2, 3, 8)[..., ::2],
    "later": lambda: counted(3, 3, 4)[1:],
}


def agrees(function, body, make):
    ours, theirs = make(), make()
    results, expected = function(ours), eager(body)(theirs)
    torch.testing.assert_close((results, ours), (expected, theirs), rtol=0, atol=0)
    if torch.is_tensor(results) and not torch._C._is_alias_of(expected, theirs):
        assert not torch._C._is_alias_of(results, ours)


@pytest.mark.parametrize("x", ["f32[2, 3, 4]", "f32[s0, s1, s2]"])
@pytest.mark.parametrize(
    "body",
    [
        "return aten.add_(aten.reshape(x, [-1]), 1)",
        "return aten.sum(aten.mul_(aten.flatten(x, 0, 1), 2))",
        "a = aten.sum(x); b = aten.flatten(x, 1); aten.zero_(aten.select(b, 1, 0)); return aten.add(b, a)",
        "return aten.neg_(aten.contiguous(x))",
        "return aten.neg_(aten.contiguous(aten.alias(x)))",
        "return aten.contiguous(x)",
        "return aten.relu_(aten.flatten(aten.sub(x, 9)))",
        "aten.neg_(x); return aten.add(aten.flatten(x), 1)",
        "a = aten.cumsum(aten.flatten(x), 0); aten.neg_(x); return a",
        "return aten.neg_(aten.reshape(x, [aten.size(x, 0), aten.size(x, 1), 2, -1]))",
        "return aten.neg(aten.as_strided(aten.clone(x, memory_format=torch.contiguous_format), [3], [2], 1))",
        "aten._assert_scalar(aten.sym_storage_offset(x) >= 0, 'before the start'); return aten.neg(x)",
    ],
)
def test_any_layout_will_do(library_of, body, x):
    function = thunderc.load(library_of(trace_of(body, x)))
    for make in LAYOUTS.values():
        agrees(function, body, make)


def test_a_broadcast_argument_is_copied_by_reshape(library_of):
    body = "return aten.add_(aten.reshape(x, [-1]), 1)"
    agrees(thunderc.load(library_of(trace_of(body))), body, lambda: counted(4).expand(2, 3, 4))


@pytest.mark.parametrize(
    "body",
    [
        "return aten.add(aten.mul_(aten.contiguous(x), 2), x)",
        "a = aten.flatten(x); aten.neg_(x); return aten.add(a, 1)",
        "a = aten.add(x, 1); aten.zero_(aten.flatten(a)); return a",
        "aten.zero_(aten.flatten(aten.select(x, 0, 1))); return aten.add(x, 1)",
        "return aten.neg(aten.as_strided(x, [3], [2]))",
        "return aten.neg(aten.as_strided(aten.add(x, 1), [3], [2], 1))",
        "return aten.mul(x, aten.sym_stride(x, 0))",
        "return aten.mul(x, aten.sym_stride(aten.neg(x), 0))",
        "aten._assert_tensor_metadata(x, None, [12, 4, 1]); return aten.neg(x)",
    ],
)
def test_other_strides_are_refused(library_of, body):
    function = thunderc.load(library_of(trace_of(body)))
    agrees(function, body, LAYOUTS["contiguous"])
    agrees(function, body, LAYOUTS["later"])
    x = LAYOUTS["reversed"]()
    with pytest.raises(thunderc.ArgumentError, match=r"x: strides are \[1, 2, 6\], expected \[12, 4, 1\]"):
        function(x)
    assert x.equal(LAYOUTS["reversed"]())


def test_the_stride_of_a_single_row_counts_when_it_is_read(library_of):
    function = thunderc.load(library_of(trace_of("return aten.sym_stride(x, 0)", "f32[1, 4]")))
    assert function(counted(1, 4)) == 4
    with pytest.raises(thunderc.ArgumentError, match="strides are"):
        function(counted(4, 1).t())


@pytest.mark.parametrize(
    "body",
    [
        "return aten.neg(aten.as_strided(x, [3], [2], 5))",
        "return aten.add(x, aten.sym_storage_offset(aten.select(x, 1, 2)))",
        "return aten.as_strided_scatter(x, aten.ones([3]), [3], [2], 13)",
    ],
)
def test_another_offset_is_refused(library_of, body):
    function = thunderc.load(library_of(trace_of(body)))
    agrees(function, body, LAYOUTS["contiguous"])
    with pytest.raises(thunderc.ArgumentError, match="x: it starts 48 bytes into its storage"):
        function(LAYOUTS["later"]())


@pytest.mark.parametrize(
    ("copy", "views"),
    [
        ("aten.contiguous(aten.slice(x, 1, 0, 2))", [(1, 4), (3, 2), (3, 1)]),
        ("aten.reshape(aten.t(x), [-1])", [(1, 4), (3, 1)]),
    ],
)
def test_sizes_that_turn_a_copy_into_a_view(library_of, copy, views):
    body = f"aten.fill_({copy}, 7); return aten.add(x, 1)"
    function = thunderc.load(library_of(trace_of(body, "f32[s0, s1]")))
    for sizes in (3, 4), (2, 3), (0, 4):
        agrees(function, body, lambda sizes=sizes: counted(*sizes))
    for sizes in views:
        with pytest.raises(thunderc.Error, match="at these sizes"):
            function(counted(*sizes))


LOOP = """class GraphModule(torch.nn.Module):
    def forward(self, n: "i64[]", x: "f32[3, 3]"):
        return torch.ops.higher_order.while_loop(self.test, self.body, (n, x), ())

    class test(torch.nn.Module):
        def forward(self, n: "i64[]", x: "f32[3, 3]"):
            return aten.gt(n, 0)

    class body(torch.nn.Module):
        def forward(self, n: "i64[]", x: "f32[3, 3]"):
            y = aten.add(x, 1)
            aten.mul_(aten.reshape(y, [-1]), 2)
            return (aten.sub(n, 1), aten.neg({}))
"""


def test_a_carry_whose_strides_change_decides_nothing(library_of):
    function = thunderc.load(library_of(LOOP.format("y")))
    assert function(torch.tensor(1), counted(3, 3))[1].equal(-2 * (counted(3, 3) + 1))
    with pytest.raises(thunderc.ArgumentError, match="strides are"):
        function(torch.tensor(1), counted(3, 3).t())
    command = [THUNDERC, "-", "--emit=simplified"]
    run = subprocess.run(command, input=LOOP.format("aten.t(y)"), text=True, capture_output=True)
    assert "depends on a branch, or on the iteration of a loop, and a write" in run.stderr


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x.contiguous().mul_(2) + x,
        lambda x: x * x.stride(0),
        lambda x: x + 1 if x.is_contiguous() else x - 1,
    ],
)
@pytest.mark.parametrize("shapes", [None, ({0: Dim("a"), 1: Dim("b")},)])
def test_compile_sees_what_python_asks_of_a_layout(model, shapes):
    fast = thunderc.compile(model, (counted(3, 4),), dynamic_shapes=shapes)
    assert fast(counted(3, 4)).equal(model(counted(3, 4)))
    with pytest.raises(thunderc.ArgumentError, match="strides are"):
        fast(counted(4, 3).t())


def test_compile_sees_a_conversion_to_the_format_that_a_tensor_has():
    def model(x):
        return x.to(memory_format=torch.contiguous_format).mul_(2) + x

    # A matrix is never copied, so it may have any layout.
    fast = thunderc.compile(model, (counted(3, 4),))
    assert fast(counted(4, 3).t()).equal(model(counted(4, 3).t()))
    fast = thunderc.compile(model, (counted(2, 3, 4, 5),))
    assert fast(counted(2, 3, 4, 5)).equal(model(counted(2, 3, 4, 5)))
    with pytest.raises(thunderc.ArgumentError, match="strides are"):
        fast(counted(2, 4, 5, 3).movedim(-1, 1))
