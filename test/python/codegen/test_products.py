"""Matrix products and convolutions, at sizes that bring out their slices, tails, layouts and packing."""

import os
import re
import subprocess
from functools import partial

import pytest
import thunderc
import torch
import torch.nn.functional as F
from conftest import ROOT
from model_files import encode, printed
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

bf16, f16, f32, f64 = torch.bfloat16, torch.float16, torch.float32, torch.float64


def conv(**options):
    return lambda x, w: [F.conv1d, F.conv2d, F.conv3d][x.dim() - 3](x, w, **options)


def conv_transpose(**options):
    return lambda x, w: [F.conv_transpose1d, F.conv_transpose2d][x.dim() - 3](x, w, **options)


def after_mixing(layer):
    """Gives the layer an intermediate, whose layout is the compiler's, and hides its own result too."""

    def run(x, mix, *weights):
        y = layer(F.conv2d(x, mix).relu(), *weights)
        return F.avg_pool2d(y.tanh() + y, 2, 1)

    return run


def gated(x, gate, up):
    return F.silu(F.linear(x, gate)) * F.linear(x, up)


def residual_block(x, w1, w2, scale):
    y = F.batch_norm(F.conv2d(x, w1, padding=1), scale, scale.abs() + 1, scale, scale).relu()
    return (F.conv2d(y, w2, padding=1) + x).relu()


def gradients(x, w, grad):
    return torch.ops.aten.convolution_backward(
        grad, x, w, None, [2, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, False]
    )[:2]


# The program and its arguments' sizes, then their dtype unless it is f32. All but the first can be weights.
CASES = {
    "linear": (lambda x, w, b: F.gelu(F.linear(x, w, b)), [(2, 31, 133), (203, 133), (203,)]),
    "slices": (lambda x, w, b: torch.addmm(b, x, w), [(700, 2100), (2100, 90), (700, 90)]),
    "large": (torch.mm, [(520, 600), (600, 704)]),
    "shallow": (lambda x, w: (x @ w).relu(), [(45, 20), (20, 192)]),
    "wide": (torch.mm, [(20, 40), (40, 3001)]),
    "left_transposed": (lambda x, w: x.t() @ w, [(300, 77), (300, 150)]),
    "result_transposed": (lambda x, w: (x @ w).t().contiguous(), [(50, 70), (70, 90)]),
    "strided": (lambda x, w: x[:, ::2] @ w[::3, 1::2], [(33, 140), (210, 99)]),
    "one_row": (F.linear, [(1, 1300), (333, 1300)]),
    "few_rows": (torch.mm, [(3, 1300), (1300, 333)]),
    "streams": (gated, [(11, 1120), (100, 1120), (100, 1120)]),
    "streams_gated_row": (gated, [(1, 700), (301, 700), (301, 700)]),
    "streams_two_rows": (lambda x, w, y: y + F.linear(x, w), [(2, 600), (503, 600), (2, 503)]),
    "streams_row": (F.linear, [(1, 288), (333, 288)], bf16),
    "bands": (lambda x, w: F.linear(x, w).tanh(), [(1999, 40), (1200, 40)]),
    "few_columns": (F.linear, [(333, 130), (3, 130)]),
    "gated": (gated, [(37, 96), (200, 96), (200, 96)]),
    "gated_row": (gated, [(1, 96), (200, 96), (200, 96)]),
    "heads": (lambda x, w: torch.einsum("bhtd,bhsd->bhts", x, w), [(2, 3, 21, 32), (2, 3, 45, 32)]),
    "f64": (F.linear, [(29, 1111), (53, 1111)], f64),
    "bf16": (F.linear, [(45, 1310), (83, 1310)], bf16),
    "bf16_rows": (torch.mm, [(45, 130), (130, 83)], bf16),
    "f16_row": (F.linear, [(1, 131), (83, 131)], f16),
    "i32": (F.linear, [(19, 70), (37, 70)], torch.int32),
    "stem": (conv(stride=2, padding=3), [(2, 3, 37, 41), (20, 3, 7, 7)]),
    "pointwise": (conv(), [(2, 40, 13, 11), (50, 40, 1, 1)]),
    "patches": (conv(stride=8), [(1, 3, 40, 48), (50, 3, 8, 8)]),
    "sequence": (conv(padding=4, dilation=2), [(2, 35, 101), (21, 35, 5)]),
    "volume": (conv(padding=1, stride=(1, 2, 1)), [(1, 33, 5, 9, 7), (18, 33, 3, 3, 3)]),
    "reflected": (lambda x, w: F.conv2d(F.pad(x, [2] * 4, "reflect"), w), [(1, 9, 15, 13), (17, 9, 5, 5)]),
    "block": (residual_block, [(2, 64, 19, 22), (64, 64, 3, 3), (64, 64, 3, 3), (64,)]),
    "strips": (conv(padding=1, groups=2), [(3, 128, 19, 22), (96, 64, 3, 3)]),
    "dense": (
        after_mixing(lambda x, w: F.conv2d(torch.cat([x * k for k in range(9)], 1), w)),
        [(2, 5, 6, 7), (12, 5, 1, 1), (20, 108, 1, 1)],
    ),
    "unpadded": (conv(groups=2), [(1, 128, 11, 9), (140, 64, 3, 3)]),
    "downsampling": (
        after_mixing(conv(stride=2, padding=1)),
        [(2, 5, 15, 18), (150, 5, 1, 1), (70, 150, 3, 3)],
    ),
    "dilated_groups": (
        after_mixing(conv(dilation=2, padding=2, groups=3)),
        [(1, 5, 12, 13), (102, 5, 1, 1), (54, 34, 3, 3)],
    ),
    "bf16_layers": (
        after_mixing(conv(padding=1, stride=2)),
        [(1, 6, 12, 13), (48, 6, 1, 1), (40, 48, 3, 3)],
        bf16,
    ),
    "depthwise": (
        after_mixing(conv(padding=1, stride=2, groups=44)),
        [(2, 5, 17, 20), (44, 5, 1, 1), (44, 1, 3, 3)],
    ),
    "depthwise_large": (
        after_mixing(conv(padding=3, groups=70)),
        [(1, 5, 15, 13), (70, 5, 1, 1), (70, 1, 7, 7)],
    ),
    "depthwise_alone": (conv(padding=2, groups=20), [(2, 20, 15, 33), (40, 1, 5, 5)]),
    "pooling": (after_mixing(lambda x: F.max_pool2d(x, 3, 2, 1)), [(2, 5, 17, 20), (44, 5, 1, 1)]),
    "pooling_past_the_end": (lambda x, w: F.avg_pool2d(x + w, 40, ceil_mode=True), [(2, 5, 4, 6), (6,)]),
    "upsampling": (conv_transpose(stride=2, padding=1), [(2, 40, 9, 11), (40, 22, 4, 4)]),
    "upsampling_unevenly": (
        conv_transpose(stride=3, padding=1, output_padding=2, groups=2),
        [(2, 40, 19), (40, 11, 5)],
    ),
    "from_one_pixel": (conv_transpose(padding=(0, 1)), [(3, 20, 1, 1), (20, 9, 4, 5)]),
    "from_one_row": (conv_transpose(stride=2, output_padding=1), [(2, 9, 1, 6), (9, 10, 3, 3)]),
    "upsampling_with_gaps": (conv_transpose(stride=3, padding=(0, 2)), [(1, 9, 5, 6), (9, 10, 2, 1)]),
    "transposed_dilated": (conv_transpose(dilation=2, padding=(1, 5)), [(1, 9, 8, 9), (9, 10, 3, 3)]),
    "gradients": (gradients, [(3, 20, 13, 12), (36, 20, 3, 3), (3, 36, 7, 12)]),
}


def arguments_of(name):
    torch.manual_seed(0)
    _, (first, *others), dtype = (*CASES[name], f32)[:3]
    if not dtype.is_floating_point:
        return [torch.randint(-99, 99, sizes, dtype=dtype) for sizes in (first, *others)]
    weights = [torch.randn(sizes) for sizes in others]
    return [x.to(dtype) for x in [torch.randn(first), *(w * w[0].numel() ** -0.5 for w in weights)]]


def trace_of(function, arguments):
    """The text, and the names of its parameters."""
    graph = make_fx(function, tracing_mode="fake")(*arguments)
    text = printed(graph)
    return text, [node.name for node in graph.graph.find_nodes(op="placeholder")]


def check(got, name):
    arguments = arguments_of(name)
    want = CASES[name][0](*[x.double() if x.dtype == f32 else x for x in arguments])
    for a, b in zip(tree_leaves(got), tree_leaves(want), strict=True):
        # A sum's error goes with the size of its terms, which the largest result stands for.
        tolerance = {f32: 3e-6, bf16: 2**-6, f16: 2**-9, f64: 1e-13}.get(a.dtype, 0)
        torch.testing.assert_close(a, b.to(a.dtype), rtol=0, atol=tolerance * float(b.abs().max()))


def rescheduled(library_of, text, flags):
    """Runs the schedules for AVX-512 and its bf16 pairs with the instructions of AVX2."""
    kernels = library_of(text, flags=[*flags, "--cpu", "znver5", "--emit=kernels"]).read_text()
    kernels = re.sub(r"isa = avx512, features = \[.*?]", "isa = avx2", kernels.replace("znver5", "x86-64-v3"))
    return library_of(kernels, flags=[*flags, "--cpu", "x86-64-v3"])


@pytest.mark.parametrize("bound", [False, True], ids=["arguments", "weights"])
@pytest.mark.parametrize("name", CASES)
def test_matches_eager(library_of, tmp_path, name, bound):
    arguments, flags = arguments_of(name), []
    text, names = trace_of(CASES[name][0], arguments)
    if bound:
        (tmp_path / "w.safetensors").write_bytes(encode(dict(zip(names[1:], arguments[1:], strict=True))))
        arguments, flags = arguments[:1], ["--weights", tmp_path / "w.safetensors"]
    # Half of the cases take this CPU's schedules with weights, and half with arguments.
    is_native = bound == list(CASES).index(name) % 2
    for allowed in [[], ["--winograd"], ["--no-winograd"]] if bound and "convolution" in text else [[]]:
        build = library_of if is_native else partial(rescheduled, library_of)
        check(thunderc.load(build(text, flags=[*flags, *allowed]))(*arguments), name)


# A call of aten, the parameters' sizes, and values for the symbols. The weight is bound if it has none.
SYMBOLIC = {
    "rows": ("linear(x, w)", "s0, 1100", "70, 1100", [(1,), (3,), (7,), (500,)]),
    "rows_streamed": ("linear(x, w)", "s0, 1120", "200, 1120", [(1,), (3,), (7,), (49,), (999,)]),
    "rows_shallow": ("linear(x, w)", "s0, 20", "192, 20", [(1,), (2,), (5,), (50,)]),
    "all": ("mm(x, w)", "s0, s1", "s1, s2", [(2, 2, 2), (31, 1100, 333), (5, 0, 3)]),
    "all_turned": ("linear(x, w)", "s0, s1", "s2, s1", [(1, 1, 1), (31, 1101, 333)]),
    "images": (
        "conv2d(x, w, None, [1, 1], [1, 1])",
        "s0, 64, s1, s2",
        "64, 64, 3, 3",
        [(1, 2, 3), (2, 13, 8)],
    ),
    "transposed": ("conv_transpose2d(x, w, None, [2, 2])", "s0, 40, s1, s2", "40, 20, 3, 3", [(2, 5, 6)]),
    "depthwise": ("conv1d(x, w, None, [1], [1], [1], 20)", "s0, 20, s1", "20, 1, 3", [(1, 2), (3, 77)]),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_sizes(library_of, tmp_path, name):
    torch.manual_seed(0)
    call, x_sizes, w_sizes, values = SYMBOLIC[name]
    text = f'def f(x: "f32[{x_sizes}]", w: "f32[{w_sizes}]"):\n  return torch.ops.aten.{call}\n'
    weights, flags = [], []
    if "s" not in w_sizes:
        weights, flags = [torch.randn(eval(w_sizes))], ["--weights", tmp_path / "w.safetensors"]
        flags[1].write_bytes(encode({"w": weights[0]}))
    function = thunderc.load(library_of(text, flags=flags))
    for sizes in values:
        symbols = {f"s{k}": size for k, size in enumerate(sizes)}
        given = [torch.randn(eval(each, symbols)) for each in (x_sizes, w_sizes)[: 2 - len(weights)]]
        x, w = (each.double() for each in given + weights)
        want = eval(f"torch.ops.aten.{call}", {"torch": torch, "x": x, "w": w})
        torch.testing.assert_close(
            function(*given), want.float(), rtol=0, atol=3e-6 * float(want.abs().max())
        )


def test_narrow_weights_serve_any_number_of_rows(library_of, tmp_path):
    torch.manual_seed(0)
    text = 'def f(x: "bf16[s0, 1100]", w: "bf16[70, 1100]"):\n  return torch.ops.aten.linear(x, w)\n'
    w = (torch.randn(70, 1100) / 33).to(bf16)
    (tmp_path / "w.safetensors").write_bytes(encode({"w": w}))
    function = thunderc.load(rescheduled(library_of, text, ["--weights", tmp_path / "w.safetensors"]))
    for rows in range(1, 15):
        x = torch.randn(rows, 1100).to(bf16)
        torch.testing.assert_close(function(x), F.linear(x.float(), w.float()).to(bf16))


@pytest.mark.parametrize("cpu", ["znver5", "x86-64-v3"])
@pytest.mark.parametrize("rows", ["197", "s0"])
@pytest.mark.parametrize("is_attention", [False, True], ids=["product", "attention"])
def test_sums_stay_in_registers(library_of, is_attention, rows, cpu):
    text = f"""def f(x: "f32[{rows}, 384]", w: "f32[384, 384]"):
      return torch.ops.aten.gelu(torch.ops.aten.mm(x, w), approximate="tanh")"""
    if is_attention:
        text = f"""def f(q: "f32[1, 6, {rows}, 64]", k: "f32[1, 6, {rows}, 64]"):
          return torch.ops.aten.scaled_dot_product_attention(q, k, k)"""
    blocks = re.split(r"^\.LBB", library_of(text, flags=["--cpu", cpu, "--emit=asm"]).read_text(), flags=re.M)
    tiles = [block for block in blocks if block.count("vfmadd231ps") >= 40 and "vdivps" not in block]
    assert tiles
    for tile in tiles:
        assert not re.search(r"[yz]mm\d+, \d*\(%rsp\)", re.split(r"\n\tj", tile)[0])


def test_an_infinity_spreads_only_with_winograd(library_of, tmp_path):
    torch.manual_seed(0)
    x, w = torch.randn(1, 64, 24, 24), torch.randn(64, 64, 3, 3)
    x[0, 5, 10, 10] = torch.inf
    text, names = trace_of(conv(padding=1), [x, w])
    (tmp_path / "w.safetensors").write_bytes(encode({names[1]: w}))
    flags, finite = ["--weights", tmp_path / "w.safetensors"], F.conv2d(x, w, padding=1).isfinite()
    for direct in [], ["--winograd", "--no-winograd"]:
        assert thunderc.load(library_of(text, flags=[*flags, *direct]))(x).isfinite().equal(finite)
    spread = thunderc.load(library_of(text, flags=[*flags, "--winograd"]))(x).isfinite()
    assert not spread.equal(finite)
    assert not (spread & ~finite).any() and spread[..., :8, :].all() and spread[..., 12:, :].all()


def spoil(x, place, value):
    x[place] = value
    return x


# What the guard has to turn down: changes to a random image and to random weights.
UNFIT_FOR_WINOGRAD = {
    "nan": lambda x, w: (spoil(x, (0, 5, 21, 22), torch.nan), w),
    "infinity": lambda x, w: (spoil(x, (0, 5, 0, 0), -torch.inf), w),
    "outlier": lambda x, w: (spoil(x, (0, 63, 9, 22), 1e4), w),
    "hidden_outlier": lambda x, w: (
        spoil(spoil(x, (0, 0), 1e6), (0, 1, 9, 9), 1e4),
        spoil(w, (slice(None), 0), w[:, 0] * 1e-6),
    ),
    "window_of_zeros": lambda x, w: (spoil(x, (0, slice(None), slice(20, 22), slice(21, 23)), 0), w),
    "rows_of_zeros": lambda x, w: (spoil(x, (0, slice(None), slice(1, 20, 2)), 0), w),
    "flat": lambda x, w: (spoil(x, (0, slice(None), slice(5, 8), slice(7, 11)), 1), w),
    "small_taps": lambda x, w: (x, spoil(w, (7, 8, 0), w[7, 8, 0] * 1e-5)),
    "ignored_channels": lambda x, w: (x, spoil(w, (0, slice(32)), w[0, :32] * 1e-6)),
    "huge": lambda x, w: (x * 5e37, w * 1e-10),
    "tiny": lambda x, w: (x * 1e-40, w),
    "zero_weight": lambda x, w: (x, spoil(w, (7, 8, 1, 2), 0)),
    "whole_weights": lambda x, w: (x, spoil(w, 3, (w[3].abs() * 9000).ceil())),
    "short_weights": lambda x, w: (x, spoil(w, 3, w[3].bfloat16().float())),
    "box_filter": lambda x, w: (x, spoil(w, (3, 4), 1 / 9)),
    "infinite_weight": lambda x, w: (x, spoil(w, (7, 8, 1, 1), torch.inf)),
}


@pytest.mark.parametrize("name", [*UNFIT_FOR_WINOGRAD, "fit", "all_zeros"])
def test_winograd_is_taken_only_where_it_is_harmless(library_of, tmp_path, name):
    torch.manual_seed(0)
    x, w = torch.randn(1, 64, 22, 23).relu() * (name != "all_zeros"), torch.randn(64, 64, 3, 3)
    x, w = UNFIT_FOR_WINOGRAD.get(name, lambda *both: both)(x, w)
    text, names = trace_of(conv(padding=1), [x, w])
    (tmp_path / "w.safetensors").write_bytes(encode({names[1]: w}))
    guarded, other = (
        thunderc.load(library_of(text, flags=["--weights", tmp_path / "w.safetensors", *flags]))(x)
        for flags in ([], ["--winograd" if name == "fit" else "--no-winograd"])
    )
    assert torch.equal(guarded.nan_to_num(7).view(torch.int32), other.nan_to_num(7).view(torch.int32))


@pytest.mark.parametrize("name", ["slices", "gradients"])
def test_bits_do_not_depend_on_the_thread_count(library_of, tmp_path, name):
    library = library_of(trace_of(CASES[name][0], arguments_of(name))[0])
    outputs = []
    for threads in "1", "7":
        command = [ROOT / "build/bin/thunderc-run", library, "--quiet", "--output", tmp_path / threads]
        (tmp_path / threads).mkdir()
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": threads}, check=True)
        outputs.append([path.read_bytes() for path in sorted((tmp_path / threads).iterdir())])
    assert outputs[0] and outputs[0] == outputs[1]
