"""One library, called at many sizes. Each program is Python, so evaluating it gives eager's answer."""

import itertools
import re
import runpy
import subprocess

import pytest
import thunderc
import torch
from conftest import ROOT
from torch.utils._pytree import tree_leaves

SIZES = [
    (5, 7, 3),
    (37, 130, 17),
    (1, 1, 1),
    (1, 6, 2),
    (4, 1, 0),
    (0, 4, 2),
    (3, 0, 1),
    (2, 2, 40),
    (300, 9, 6),
]
DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "i64": torch.int64}
MATRIX = {"x": "f32[s0, s1]"}


def trace(parameters, program):
    *lines, result = program.replace("aten.", "torch.ops.aten.").split("; ")
    header = ", ".join(f'{name}: "{text}"' for name, text in parameters.items())
    body = "".join(f"        {line}\n" for line in [*lines, f"return ({result},)"])
    return f"class GraphModule(torch.nn.Module):\n    def forward(self, {header}):\n{body}"


def eager(parameters, program, *args):
    scope = {"torch": torch, "math": __import__("math")}
    exec(trace(parameters, program), scope)
    return scope["GraphModule"]()(*args)


def draw(text, sizes):
    symbols = {f"s{k}": size for k, size in enumerate(sizes)}
    if text.startswith("Sym"):
        return eval(text[3:], symbols)
    dtype, shape = re.match(r"(\w+)(\[.*?\])", text).groups()
    shape = eval(shape, symbols)
    return torch.randint(0, 3, shape) if dtype == "i64" else torch.randn(shape, dtype=DTYPES[dtype])


# The parameters, the program, and the sizes at which the library may raise though eager does not.
CASES = {
    "softmax": (MATRIX, "aten._softmax(x, 1, False), aten._log_softmax(x, 0, False)"),
    "sums": (MATRIX, "aten.sum(x), aten.sum(x, [0]), aten.mean(x, [1]), aten.prod(x, 0)"),
    "extremes": (MATRIX, "aten.amax(x, [0]), aten.argmin(x, 1)"),
    "variance": (MATRIX, "aten.var(x, [0], correction=0), aten.var(x, [1], correction=0)"),
    "norm_gradient": (
        {"x": "f32[s0, 24]"},
        "x - aten.sum(x * x, [1], True), aten.sum(x * x, [0])",
    ),
    "layer_norm": (MATRIX, "aten.native_layer_norm(x, [aten.sym_size.int(x, 1)], None, None, 0.1)[0]"),
    "transpose": ({"x": "f32[s0, s1]", "y": "f32[s1, s0]"}, "x + aten.t(y)"),
    "flatten": ({"x": "bf16[s0, s1, s2]"}, "aten.flatten(aten.transpose(x, 0, 2)) * 2"),
    "regroup": (
        {"x": "f32[s0, s1, 4]", "y": "f32[s1, 4]"},
        "aten.view(x + y, [aten.sym_size.int(x, 0) * aten.sym_size.int(x, 1), 4]) + 1",
    ),
    "slices": (
        MATRIX,
        "a = aten.slice(x, 1, 1); aten.sub(a, aten.slice(x, 1, 0, -1)), aten.slice(a, 0, -3, None, 2)",
    ),
    "last_column": (MATRIX, "x * aten.slice(x, 1, -1)", lambda s0, s1, s2: s1 == 0),
    "select": (MATRIX, "aten.select(x, 0, -1) + aten.select(x, 0, aten.sym_size.int(x, 0) // 2)"),
    "table": ({"x": "f32[s0, 3]", "y": "f32[50, 3]"}, "x + aten.slice(y, 0, 0, aten.sym_size.int(x, 0))"),
    "cat": ({"x": "f32[s0, s1]", "y": "f32[s2, s1]"}, "aten.cos(aten.cat([x, y, x]))"),
    "pad": (MATRIX, "aten.flip(aten.constant_pad_nd(x, [2, 1, 0, 3], 0.5), [0, 1])"),
    "split": (
        {"x": "f32[s0 + s1]", "y": "f32[s0, s1]"},
        "aten.split_with_sizes(x + 1, [aten.sym_size.int(y, 0), aten.sym_size.int(y, 1)])",
    ),
    "chunk": (MATRIX, "aten.chunk(x * 2, 2, 1)", lambda s0, s1, s2: s1 == 1),
    "product": ({"x": "f32[s0, s1]", "y": "f32[s1, s2]"}, "aten.relu(aten.mm(x, y))"),
    "batches": ({"x": "f64[s0, s1, 5]", "y": "f64[s0, s2, 5]"}, "aten.bmm(x, aten.transpose(y, 1, 2))"),
    "linear": ({"x": "f32[s0, s2, 48]", "w": "f32[40, 48]"}, "aten.gelu(aten.linear(x, w))"),
    "convolution": (
        {"x": "f32[s2, 3, s0, s1]", "w": "f32[4, 3, 3, 3]"},
        "aten.max_pool2d(aten.conv2d(x, w, None, [2, 1], [1, 1]), [2, 2])",
    ),
    "attention": (
        {"q": "f32[2, 2, s0, 8]", "k": "f32[2, 2, s1, 8]"},
        "aten.scaled_dot_product_attention(q, k, k, None, 0.0, True)",
    ),
    "upsample": (
        {"x": "f32[1, 2, s0, s1]"},
        "aten.upsample_bilinear2d.vec(x, None, False, [1.5, 2.0]), aten.adaptive_avg_pool2d(x, [3, 1])",
    ),
    "scan_and_sort": (MATRIX, "aten.cumsum(x, 0), aten.cumsum(x, 1), aten.sort(x, 1)[0]"),
    "lookup": ({"x": "f32[s0, s1]", "i": "i64[s2]"}, "aten.embedding(x, i)"),
    "scatter": (
        {"x": "f32[s0, s1]", "i": "i64[s2]", "y": "f32[s2, s1]"},
        "aten.index_add(x, 0, i, y)",
        # With no elements, eager does not look at the indices.
        lambda s0, s1, s2: s0 * s1 == 0,
    ),
    "write": (MATRIX, "a = aten.mul_(aten.slice(x, 1, 1, None, 2), 3); aten.t(x), a"),
    "numbers": (
        MATRIX,
        "n = aten.sym_size.int(x, 0); x / torch.sym_float(n + 1) ** 0.5, n % 3, n > 2, aten.arange(n) * n",
    ),
    "rounded": (MATRIX, "aten.ones([math.ceil(aten.sym_size.int(x, 0) / 3), aten.sym_numel(x) // 4])"),
    "int_argument": ({"n": "Sym(s0)", "m": "Sym(s2)", "x": "f32[s0]"}, "aten.expand(x, [m, n]) + 1"),
    "item": (
        {"x": "f32[s0, s1]", "i": "i64[]"},
        "n = aten.item(i); a = aten.slice(x, 0, 0, n + 1); a, aten.exp(a), aten.sum(aten.zeros([n, 3]) + 1)",
    ),
    "negative_item": ({"x": "f32[s0]", "i": "i64[]"}, "aten.slice(x, 0, aten.item(i) - 1) * 2"),
    "view_of_item": (
        {"x": "f32[s0, s1]", "i": "i64[]"},
        "a = aten.slice(x, 0, 0, aten.item(i)) * 2; a, a, aten.view(a, [-1])",
    ),
    "write_at_item": (
        {"x": "f32[s0, s1]", "y": "f32[s1]", "i": "i64[]"},
        "n = aten.item(i); aten.fill_(aten.select(x, 0, n - 1), 7); aten.mul_(aten.narrow(x, 1, n, 1), 2); "
        "aten.select_scatter(x, y, 0, n), aten.select(x, 1, -n)",
    ),
    "at_most_one": (MATRIX, "aten.slice(x, 0, 0, 1) * 2, 2 - aten.slice(x, 1, -1)"),
    "write_at_most_one": (
        {"x": "f32[s0, 1]"},
        "a = aten.slice(x, 0, 0, 1); aten.sub_(a, -aten.t(a))",
        lambda s0, s1, s2: s0 == 0,
    ),
    "as_strided": (MATRIX, "n = aten.sym_size.int(x, 0); aten.as_strided(x, [n, n], [1, 1]) * 2"),
    "resize": (
        {"x": "f32[1, 2, s0, s1]"},
        "aten.upsample_bilinear2d.vec(x, None, False, [1.125, 1.25])",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_one_library_is_eager_at_every_size(name, library_of):
    parameters, program, *excuse = CASES[name]
    function = thunderc.load(library_of(trace(parameters, program)))
    torch.manual_seed(0)
    for sizes in SIZES:
        ours = [draw(text, sizes) for text in parameters.values()]
        theirs = [arg.clone() if torch.is_tensor(arg) else arg for arg in ours]
        try:
            want = eager(parameters, program, *theirs)
        except (RuntimeError, IndexError):
            with pytest.raises(thunderc.Error):
                function(*ours)
            continue
        if excuse and excuse[0](*sizes):
            continue
        got = function(*ours)
        torch.testing.assert_close(
            (got, ours),
            (want, theirs),
            rtol=1e-4,
            atol=1e-4,
            equal_nan=True,
            msg=lambda text, sizes=sizes: f"{sizes}: {text}",
        )
        for a, b in zip(tree_leaves(got), tree_leaves(want), strict=True):
            if torch.is_tensor(a) and min(sizes) > 1:
                assert [s for n, s in zip(a.shape, a.stride(), strict=True) if n > 1] == [
                    s for n, s in zip(b.shape, b.stride(), strict=True) if n > 1
                ]


def test_a_long_sum_is_accurate(library_of):
    function = thunderc.load(library_of(trace(MATRIX, "aten.sum(x, [1]), aten.sum(x, [0])")))
    for shape in [(2, 2_000_000), (2_000_000, 2)]:
        x = torch.full(shape, 0.1)
        torch.testing.assert_close(function(x), (x.sum(1), x.sum(0)), rtol=1e-4, atol=0)


def test_strides_with_their_own_symbols(library_of):
    function = thunderc.load(library_of(trace({"x": "f32[s0, s1][1, s7]"}, "x + 1")))
    for x in [torch.randn(9, 4).t(), torch.randn(6, 8).t()[:5], torch.randn(3, 2)]:
        assert torch.equal(function(x)[0], x + 1)


ones = torch.ones
VECTORS = {"x": "f32[s0]", "y": "f32[s1]", "z": "f32[s2]"}


@pytest.mark.parametrize(
    ("parameters", "program", "flags", "args", "message"),
    [
        (VECTORS, "x + y", [], [3, 4, 1], "dimension 0 is ., expected ., which is s."),
        (
            VECTORS,
            "x",
            ["--dim", "s1=2..4"],
            [1, 5, 1],
            "y: .* s1 must be at most 4, as --dim states, but s1 is 5",
        ),
        (VECTORS, "x", ["--dim", "s2=3"], [1, 1, 2], "z: dimension 0 is 2, expected 3"),
        (VECTORS, "aten.select(x, 0, 2)", [], [2, 1, 1], "s0 must be at least 3, as aten.select needs"),
        (VECTORS, "aten.view(x, [-1, 2])", [], [3, 1, 1], "needs sizes for which 2 divides s0, but s0 is 3"),
        (VECTORS, "aten.squeeze(x)", [], [1, 1, 1], "needs sizes for which s0 != 1"),
        (VECTORS, "aten.cat([x, y]) + z", [], [1, 2, 4], "z: dimension 0 is 4, expected 3, which is s0 . s1"),
        (VECTORS, "aten.topk(x, aten.sym_size.int(y, 0))", [], [1, 2, 4], "but s0 is 1 and s1 is 2"),
        ({"x": "f32[2*s0 + 1]"}, "x", [], [4], "x: dimension 0 is 4, expected 3"),
    ],
)
def test_a_call_that_breaks_a_relation_is_refused(library_of, parameters, program, flags, args, message):
    function = thunderc.load(library_of(trace(parameters, program), flags=flags))
    with pytest.raises(thunderc.ArgumentError, match=message):
        function(*map(ones, args))


def test_assertions_on_sizes(library_of):
    program = "n = aten.sym_size.int(x, 0); aten._assert_scalar(n <= aten.sym_size.int(y, 0), 'too long'); x"
    function = thunderc.load(library_of(trace(VECTORS, program)))
    function(ones(2), ones(2), ones(2))
    with pytest.raises(thunderc.AssertionFailedError, match="too long, but s0 is 3 and s1 is 2"):
        function(ones(3), ones(2), ones(2))


def test_an_int_must_be_its_size(library_of):
    function = thunderc.load(library_of(trace({"x": "f32[s0]", "n": "Sym(2*s0)"}, "x + n")))
    assert function(ones(2), 4)[0].tolist() == [5, 5]
    with pytest.raises(thunderc.ArgumentError, match=r"n: value must equal the size 2\*s0, but s0 is 2"):
        function(ones(2), 3)


def test_sizes_never_wrap_around(library_of):
    function = thunderc.load(library_of(trace({"n": "Sym(s0)"}, "aten.cumsum(aten.ones([n, n]), 0)")))
    for size, message in [(2**32, "too large"), (2**29, "too large"), (-1, "at least 0")]:
        with pytest.raises(thunderc.ArgumentError, match=message):
            function(size)
    function = thunderc.load(library_of(trace({"i": "i64[]"}, "aten.cumsum(aten.ones([aten.item(i)]), 0)")))
    for size in [2**62, 2**50, -1]:
        with pytest.raises(thunderc.Error):
            function(torch.tensor(size))


def test_the_signature_and_the_workspace(library_of):
    text = trace({"x": "f32[s0, 2*s1]"}, "aten.cumsum(aten.cumsum(x, 0), 1)")
    function = thunderc.load(library_of(text, flags=["--dim", "s0=1..4096"]))
    assert function.arguments[0].shape == ("s0", "2*s1")
    assert function.symbols == {"s0": (1, 4096), "s1": (0, 2**63 - 1)}
    assert 0 <= function.workspace_size_for(ones(100, 60)) - 100 * 60 * 4 < 256


def test_threads_share_no_sizes(library_of):
    from concurrent.futures import ThreadPoolExecutor

    function = thunderc.load(library_of(trace(MATRIX, "aten.cumsum(x, 0) * aten.sum(x)")))
    inputs = [torch.ones(shape) for shape in itertools.product([1, 70, 200], [3, 90])] * 8
    with ThreadPoolExecutor(4) as pool:
        for x, (got,) in zip(inputs, pool.map(function, inputs), strict=True):
            assert torch.equal(got, x.cumsum(0) * x.sum())


def test_json_gives_the_same_library(library_of):
    text = trace({"n": "Sym(s0)", "x": "f32[s0, 2*s1][Max(1, 2*s1), 1]"}, "aten.view(x, [n, -1, 2]) + 1")
    command = [ROOT / "build/bin/thunderc", "-", "--emit=json"]
    json = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    assert library_of(json).read_bytes() == library_of(text).read_bytes()


def test_the_example():
    runpy.run_path(str(ROOT / "examples/dynamic_batch.py"), run_name="__main__")
