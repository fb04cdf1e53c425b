"""Fused attention against eager. A test's lines are both the trace and the reference."""

import math
import subprocess
import textwrap

import pytest
import thunderc
import torch
from conftest import ROOT

NAMES = {torch.float32: "f32", torch.float64: "f64", torch.bfloat16: "bf16", torch.float16: "f16"}
NAMES |= {torch.bool: "b8", torch.int64: "i64"}
TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12, torch.bfloat16: 1e-2, torch.float16: 1e-3}
SDPA = "torch.ops.aten.scaled_dot_product_attention.default"
INF, NAN = math.inf, math.nan


def source(body, arguments, sizes=None):
    """`sizes` gives symbolic ones for some arguments, which are then contiguous."""

    def annotation(name, x):
        shape = (sizes or {}).get(name) or f"{list(x.shape)}{list(x.stride())}"
        return f'{name}: "{NAMES[x.dtype]}{shape}"'

    parameters = ", ".join(annotation(*item) for item in arguments.items())
    lines = textwrap.dedent(body).strip().replace("aten.", "torch.ops.aten.").replace("sdpa", SDPA)
    return f"def f({parameters}):\n{textwrap.indent(lines, '  ')}\n"


def steps(text):
    command = [ROOT / "build/bin/thunderc", "-", "--emit=kernels"]
    return subprocess.check_output(command, input=text, text=True)


def compare(function, text, **arguments):
    """Eager's own halves are rounded on the way, so the reference is wider."""
    scope = {"torch": torch, "inf": INF}
    exec(text, scope)
    wide = [
        x.float() if x.dtype in (torch.float16, torch.bfloat16) else x.clone() for x in arguments.values()
    ]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        expected = scope["f"](*wide)
    actual = function(*arguments.values())
    bound = TOLERANCE[actual.dtype]
    torch.testing.assert_close(actual.to(expected.dtype), expected, rtol=bound, atol=bound, equal_nan=True)
    for x, y in zip(arguments.values(), wide, strict=True):
        torch.testing.assert_close(x.to(y.dtype), y, rtol=0, atol=0, equal_nan=True)
    return actual


@pytest.fixture
def check(library_of):
    def run(body, sizes=None, flags=(), **arguments):
        text = source(body, arguments, sizes)
        function = thunderc.load(library_of(text, flags=flags))
        compare(function, text, **arguments)
        return lambda **changed: compare(function, text, **(arguments | changed))

    return run


def operands(rows, keys, depth=24, columns=None, batch=(2, 3), shared=None, dtype=torch.float32):
    torch.manual_seed(rows + keys)
    return {
        "q": torch.randn(*batch, rows, depth, dtype=dtype),
        "k": torch.randn(*(shared or batch), keys, depth, dtype=dtype),
        "v": torch.randn(*(shared or batch), keys, columns or depth, dtype=dtype),
    }


@pytest.mark.parametrize(
    ("rows", "keys", "depth", "columns", "dtype", "causal"),
    [
        (1, 1, 1, 1, torch.float32, False),
        (1, 301, 64, 64, torch.float32, False),
        (3, 100, 19, 150, torch.bfloat16, True),
        (2, 97, 20, 7, torch.float64, False),
        (70, 203, 19, 37, torch.float32, False),
        (200, 200, 32, 32, torch.float32, True),
        (130, 50, 40, 40, torch.float16, True),
        (33, 110, 8, 9, torch.float64, True),
        (40, 30, 1700, 1500, torch.bfloat16, False),
    ],
)
def test_sizes_and_dtypes(check, rows, keys, depth, columns, dtype, causal):
    check(f"return sdpa(q, k, v, None, 0.0, {causal})", **operands(rows, keys, depth, columns, dtype=dtype))


@pytest.mark.parametrize("flags", [["-O0"], ["--cpu", "x86-64-v2"]])
def test_other_code(check, flags):
    mask = torch.rand(50, 107, generator=torch.Generator().manual_seed(0)) < 0.7
    check("return sdpa(q, k, v, m, scale=0.3)", flags=flags, **operands(50, 107), m=mask)


@pytest.mark.parametrize("rows", [1, 75])
@pytest.mark.parametrize("shape", [(2, 1, 1, 250), (3, None, 250), (None, 1)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_masks(check, rows, shape, dtype):
    shape = [size or rows for size in shape]
    arguments = operands(rows, 250)
    row, key = torch.arange(shape[-2])[:, None], torch.arange(shape[-1])
    window = (key >= row + 100) & (key < row + 140)
    patterns = [torch.rand(shape) < 0.5, key <= row, window, key < 0, key >= 0, (key <= row) & (row != 5)]
    masks = [pattern.expand(shape).contiguous() for pattern in patterns]
    if dtype != torch.bool:
        masks = [torch.where(mask, 0, low) for mask in masks for low in (-INF, torch.finfo(dtype).min, -9.0)]
        masks.append(torch.randn(shape))
        for odd in (NAN, -NAN, INF):
            masks.append(masks[3].clone())
            masks[-1].view(-1)[-1] = odd
    again = check("return sdpa(q, k, v, m)", **arguments, m=masks[0])
    for mask in masks:
        again(m=mask)
    # Keys that have no weight still spread what is not finite.
    for name in "qkv":
        for odd in (NAN, INF, -INF):
            spoiled = arguments[name].clone()
            spoiled[1, 2, -1, 3] = odd
            again(m=masks[1 if dtype == torch.bool else 3], **{name: spoiled})
    # And a large score outweighs a finite mask.
    if dtype != torch.bool:
        keys = arguments["k"].clone()
        keys[:, :, -1] *= 1e9
        again(k=keys, m=torch.where(key <= row, 0, -1e5).expand(shape).contiguous())


@pytest.mark.parametrize("rows", [1, 2, 61])
def test_shared_heads(check, rows):
    arguments = operands(rows, 120, batch=(2, 6), shared=(2, 2))
    check(f"return sdpa(q, k, v, None, 0.0, {rows > 1}, enable_gqa=True)", **arguments)
    repeated = """
        k2 = aten.reshape(aten.expand(aten.unsqueeze(k, 2), [2, 2, 3, 120, 24]), [2, 6, 120, 24])
        v2 = aten.reshape(aten.expand(aten.unsqueeze(v, 2), [2, 2, 3, 120, 24]), [2, 6, 120, 24])
        return sdpa(q, k2, v2, m)
    """
    arguments["m"] = torch.randn(6, rows, 120)
    check(repeated, **arguments)
    assert "kernel.nest" not in steps(source(repeated, arguments))


def test_columns_that_are_not_contiguous(check):
    arguments = operands(40, 50) | {"m": torch.randn(40, 50)}
    check("return sdpa(q, k, v, m)", **{name: x.mT.contiguous().mT for name, x in arguments.items()})


def test_cache_is_updated_and_read_in_place(check):
    body = """
        aten.index_copy_(aten.select(cache, 0, 0), 2, position, k)
        aten.index_copy_(aten.select(cache, 0, 1), 2, position, v)
        seen = aten.le(aten.arange(200), aten.unsqueeze(position, 1))
        return sdpa(q, aten.select(cache, 0, 0), aten.select(cache, 0, 1), seen)
    """
    arguments = operands(1, 1) | {"cache": torch.randn(2, 2, 3, 200, 24), "position": torch.tensor([7])}
    check(body, **arguments)(position=torch.tensor([199]))
    program = steps(source(body, arguments)).split("program_aliased")[0]
    assert not any(
        f"f32[{arguments['cache'].numel()}]" in line for line in program.splitlines() if "alloc" in line
    )


@pytest.mark.parametrize("causal", [False, True])
def test_symbolic_sizes(check, causal):
    sizes = {"q": "[s0, s1, s2, s4]", "k": "[s0, s1, s3, s4]", "v": "[s0, s1, s3, s5]", "m": "[s2, s3]"}
    body = "return sdpa(q, k, v, None, 0.0, True)" if causal else "return sdpa(q, k, v, m)"

    def arguments(rows, keys, *head):
        return operands(rows, keys, *head) | {"m": torch.ones(rows, keys, dtype=torch.bool).tril(keys - rows)}

    again = check(body, sizes=sizes, **arguments(2, 2))
    for shape in [(2, 130, 64, 64), (3, 5, 70, 3), (9, 9, 16, 16), (150, 150, 33, 50), (40, 7, 2, 2)]:
        again(**arguments(*shape))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("sizes", [None, {"k": "[1, 2, s0, 20]", "v": "[1, 2, s0, 27]", "m": "[2, s0]"}])
def test_pieces_of_a_long_cache(check, dtype, sizes):
    arguments = operands(2, 2000, 20, 27, batch=(1, 2), dtype=dtype) | {"m": torch.rand(2, 2000) < 0.7}
    body = "return sdpa(q, k, v, m)"
    assert "arrivals" in steps(source(body, arguments, sizes))
    again = check(body, sizes=sizes, **arguments)
    # Pieces with no visible key, and a row with none at all.
    again(m=torch.arange(2000) >= torch.tensor([[1500], [2000]]))
    again(v=arguments["v"].abs() * (torch.finfo(dtype).max / 8), q=arguments["q"] * 0)
    again(k=arguments["k"].index_fill(2, torch.tensor([1234]), NAN), m=torch.ones(2, 2000, dtype=torch.bool))
    if sizes:
        again(k=arguments["k"][:, :, :100], v=arguments["v"][:, :, :100], m=arguments["m"][:, :100])


def test_symbolic_heads_and_empty_sizes(check):
    sizes = {"q": "[s0, s1, s2, 16]", "k": "[s0, s3, s4, 16]", "v": "[s0, s3, s5, 16]"}
    again = check("return sdpa(q, k, v, enable_gqa=True)", sizes=sizes, **operands(2, 2, 16))
    for rows, keys, batch in [(1, 1, 1), (30, 300, 2), (0, 4, 2), (4, 0, 2), (40, 0, 2), (4, 4, 0)]:
        again(**operands(rows, keys, 16, batch=(batch, 6), shared=(batch, 2)))


@pytest.mark.parametrize(
    ("scores", "fused"),
    [
        ("s", True),
        ("aten.add(aten.div(s, 4.9), bias)", True),
        ("aten.masked_fill(aten.mul(s, 0.2), hidden, -inf)", True),
        ("aten.where(aten.logical_not(hidden), s, -1e9)", True),
        ("aten.masked_fill(s, hidden, 0.0)", False),
        ("aten.tanh(s)", False),
        ("aten.add(s, s)", False),
    ],
)
def test_spelled_out(check, scores, fused):
    body = f"""
        s = aten.matmul(q, aten.transpose(k, 2, 3))
        return aten.matmul(aten.softmax({scores}, -1), v)
    """
    arguments = operands(50, 130) | {
        "bias": torch.randn(3, 1, 130),
        "hidden": torch.ones(50, 130).triu(0) > 0,
    }
    assert ("kernel.attention" in steps(source(body, arguments))) == fused
    spoiled = arguments["k"].clone()
    spoiled[0, 1, -1, 0] = NAN
    check(body, **arguments)(k=spoiled)


def test_core_aten_gives_zeros_for_a_masked_row(check):
    body = """
        s = aten.add(aten.bmm(q, aten.transpose(k, 1, 2)), bias)
        masked = aten.logical_not(aten.any(aten.logical_not(aten.eq(s, -inf)), -1, True))
        return aten.bmm(aten.where(masked, aten.full_like(s, 0), aten._softmax(s, -1, False)), v)
    """
    arguments = operands(20, 30, batch=(2,)) | {"bias": torch.full((20, 30), -INF).triu()}
    assert "kernel.attention" in steps(source(body, arguments))
    check(body, **arguments)


def test_bits_do_not_depend_on_threads(library_of):
    arguments = operands(300, 300)
    path = library_of(source("return sdpa(q, k, v, None, 0.0, True)", arguments))
    first, *others = (thunderc.load(path, threads=n)(*arguments.values()) for n in (1, 2, 5))
    assert all(torch.equal(first, other) for other in others)
