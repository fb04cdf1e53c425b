"""Products, convolutions, attention and small whole models as CUDA libraries, against PyTorch on the host.

They run on a GPU, or under scripts/emulate-cuda for the architecture that $STANDIN_CAPABILITY names.
"""

import math
import os
import random
import re
import subprocess

import networks
import pytest
import sweep
import thunderc
import torch
import torch.nn.functional as F
from compiling import Program
from thunderc._compiler import find_compiler
from torch.export import Dim
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves

f16, bf16, f32 = torch.float16, torch.bfloat16, torch.float32
FLAGS = ["--target=cuda", "--gpu-arch=sm_" + os.environ.get("STANDIN_CAPABILITY", "80,sm_90")]


@pytest.fixture
def build(tmp_path_factory):
    """Returns a library, and its kernels' IR after `edit`."""
    torch.manual_seed(0)

    def build(model, arguments, flags=(), sizes=None, edit=str):
        folder = tmp_path_factory.mktemp("model")
        trace, weights = thunderc.save(torch.export.export(model, arguments, dynamic_shapes=sizes), folder)
        command = [find_compiler(), *FLAGS, *flags, *(["--weights", weights] if model.state_dict() else [])]
        ir = edit(subprocess.check_output([*command, trace, "--emit=kernels"], text=True))
        (folder / "kernels.mlir").write_text(ir)
        subprocess.check_call([*command, folder / "kernels.mlir", "-o", folder / "model.so"])
        return thunderc.load(folder / "model.so"), re.split("module @prepare|func.func @program_aliased", ir)[
            0
        ]

    return build


def whole(*shape, dtype=bf16):
    """Sums of these are exact in any order."""
    return torch.randint(-3, 4, shape).to(dtype)


def last(x):
    return x.contiguous(memory_format=torch.channels_last)


def expect_equal(got, want):
    for ours, theirs in zip(got, tree_leaves(want), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True, check_stride=True)


def gated(x, gate, up):
    return F.linear(x, gate).relu() * F.linear(x, up)


def conv(**settings):
    return lambda x, w: F.conv2d(x, w, **settings)


# A function, its arguments, and its weights.
PRODUCTS = {
    "bias_and_residual": lambda: (
        lambda x, y, w, b: F.linear(x, w, b).relu() + y,
        (whole(77, 200), whole(77, 136)),
        (whole(136, 200), whole(136)),
    ),
    "f16": lambda: (F.linear, (whole(33, 72, dtype=f16), whole(41, 72, dtype=f16)), ()),
    "int8": lambda: (
        torch._int_mm,
        (torch.randint(-128, 128, (40, 136), dtype=torch.int8),),
        (torch.randint(-128, 128, (136, 24), dtype=torch.int8),),
    ),
    "transposed_weight": lambda: (torch.mm, (whole(19, 48),), (whole(48, 50),)),
    "odd_terms": lambda: (lambda x, w: F.linear(x[:, :37], w), (whole(20, 40),), (whole(30, 37),)),
    "batched": lambda: (lambda a, b: a @ b.mT, (whole(3, 2, 17, 24), whole(3, 1, 21, 24)), ()),
    "gated": lambda: (gated, (whole(70, 64),), (whole(88, 64), whole(88, 64))),
    "siblings": lambda: (
        lambda x, a, b, c: [F.linear(x, w) for w in (a, b, c)],
        (whole(70, 64),),
        (whole(88, 64), whole(88, 64), whole(24, 64)),
    ),
    "in_place": lambda: (
        lambda x, y, w: y.add_(F.linear(x, w)) * 2,
        (whole(35, 32), whole(35, 40)),
        (whole(40, 32),),
    ),
    "padded": lambda: (conv(padding=1), (last(whole(2, 16, 9, 11)),), (whole(24, 16, 3, 3),)),
    "strided": lambda: (
        conv(stride=2, padding=(2, 1), dilation=(2, 1)),
        (last(whole(1, 24, 13, 10)),),
        (whole(16, 24, 3, 2),),
    ),
    "channels_first": lambda: (conv(padding=1), (whole(2, 16, 7, 8), whole(24, 16, 3, 3)), ()),
    "three_channels": lambda: (conv(stride=2, padding=3), (whole(2, 3, 19, 21),), (whole(16, 3, 7, 7),)),
    "patches": lambda: (conv(stride=8), (last(whole(2, 3, 24, 32)),), (whole(24, 3, 8, 8),)),
    "grouped": lambda: (conv(padding=1, groups=2), (last(whole(1, 32, 6, 7)),), (whole(48, 16, 3, 3),)),
    "transposed": lambda: (
        lambda x, w: F.conv_transpose2d(x, w, stride=2, padding=1),
        (last(whole(1, 16, 5, 6)),),
        (whole(16, 24, 4, 4),),
    ),
    "volume": lambda: (
        lambda x, w: F.conv3d(x, w, padding=1),
        (whole(1, 9, 4, 5, 6),),
        (whole(12, 9, 3, 3, 3),),
    ),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_products(build, name):
    function, arguments, weights = PRODUCTS[name]()
    model = Program(function, weights)
    library, ir = build(model, arguments)
    assert "tensor_core" in ir and '"gemm"' not in ir
    copies = [x.clone() for x in arguments]
    expect_equal([*library(*arguments), *arguments], [model(*copies), copies])


@pytest.mark.parametrize("tile", [*sweep.PRODUCT_TILES, (128, 128, 2), (128, 32, 4), (16, 16, 2)], ids=str)
def test_every_tile(build, tile):
    x = last(whole(1, 40, 13, 11))
    model = Program(lambda x, w, b: F.conv2d(x, w, b, padding=1), (whole(136, 40, 3, 3), whole(136)))
    library, ir = build(model, (x,), edit=lambda ir: sweep.with_product_tile(ir, *tile))
    assert "rows = {}, columns = {}, stages = {}".format(*tile) in ir
    expect_equal(library(x), model(x))


def test_long_terms_are_split_among_blocks(build):
    x, model = (
        whole(20, 8200),
        Program(lambda x, w, b: F.linear(x, w, b).relu(), (whole(24, 8200), whole(24))),
    )
    library, ir = build(model, (x,))
    assert re.search(r"cut \d schedule #kernel.gpu_tensor_core", ir)
    expect_equal(library(x), model(x))


def test_padding_and_overhangs_spread_no_nan(build):
    x, model = last(whole(2, 8, 5, 7)), Program(conv(padding=1), (whole(20, 8, 3, 3),))
    x[0, 3, 4, 6], x[1, 0, 0, 0] = torch.nan, torch.inf
    expect_equal(build(model, (x,))[0](x), model(x))


def test_products_of_any_size(build):
    def two(x, y, w):
        return y.add_(F.linear(x, w)) * 2, F.linear(x, w[:17]) + 1

    model, sizes = Program(two, (whole(136, 24),)), {0: Dim("batch"), 1: Dim("length")}
    library, ir = build(model, (whole(3, 9, 24), whole(3, 9, 136)), sizes=((sizes, sizes),))
    assert len(set(re.findall(r"rows = \d+, columns = \d+", ir))) > 1
    for shape in (2, 2), (6, 8), (7, 7), (5, 67), (32, 32), (25, 41), (1, 1), (0, 4):
        x, y = whole(*shape, 24), whole(*shape, 136)
        expect_equal(library(x, y.clone()), model(x, y))


@pytest.mark.parametrize(
    ("flags", "is_rounded"),
    [
        ([], [False, False]),
        (["--allow-tf32"], [True, True]),
        (["--allow-tf32=products"], [True, False]),
        (["--allow-tf32=convolutions"], [False, True]),
    ],
)
def test_tf32_goes_only_where_it_is_allowed(build, flags, is_rounded):
    def three(x, w):
        image = x.t()[None, :, None]
        return (
            F.linear(x, w),
            F.conv2d(image, w[..., None, None].expand(-1, -1, 1, 2)),
            torch.fft.rfft(x).real,
        )

    x, model = torch.full((80, 32), 1 - 2**-13), Program(three, (torch.ones(32, 32),))
    product, convolution, transform = build(model, (x,), flags)[0](x)
    means = [product[0, 0] / 32, convolution[0, 0, 0, 0] / 64, transform[0, 0] / 32]
    assert means == [1 if rounded else 1 - 2**-13 for rounded in [*is_rounded, False]]


def dequantized(x, weight, scales):
    return F.linear(x, weight.to(x.dtype) * scales)


@pytest.mark.parametrize(("rows", "dtype"), [(1, bf16), (2, f16), (1, f32), (5, f32)])
def test_a_few_rows_take_one_launch_with_their_norm(build, rows, dtype):
    def layer(x, gate, up):
        return gated(x / x.abs().amax(-1, keepdim=True), gate, up) + 1

    x, model = whole(rows, 264, dtype=dtype), Program(layer, [whole(75, 264, dtype=dtype) for _ in range(2)])
    x[:, 7] = 4
    library, ir = build(model, (x,))
    assert count_launches(ir) == 1 and "launch prologue" in ir
    expect_equal(library(x), model(x))


@pytest.mark.parametrize("rows", [1, 4])
def test_a_few_rows_read_narrow_weights(build, rows):
    arguments = whole(rows, 128), whole(50, 128, dtype=torch.int8), whole(50, 1)
    library, ir = build(Program(dequantized), arguments)
    assert count_launches(ir) == 1
    expect_equal(library(*arguments), dequantized(*arguments))


@pytest.mark.parametrize("rows", [1, 3])
def test_a_few_rows_read_packed_weights_by_vectors(build, rows):
    def unpacked(x, pairs, scales):
        groups = torch.stack((pairs & 15, pairs >> 4), -1).view(len(pairs), -1, 32)
        return F.linear(x, ((groups.to(x.dtype) - 8) * scales).flatten(1))

    arguments = whole(rows, 224), torch.randint(256, (50, 112), dtype=torch.uint8), whole(50, 7, 1)
    library, ir = build(Program(unpacked), arguments)
    assert count_launches(ir) == 1 and "lanes = 8" in ir
    expect_equal(library(*arguments), unpacked(*arguments))


def test_the_last_of_equal_indices_wins(build):
    arguments = whole(3, 50, 16), torch.randint(50, (70,)), whole(3, 70, 16)
    model = Program(lambda x, places, y: x.index_copy(1, places, y))
    library, ir = build(model, arguments)
    assert "serial" not in ir
    want = arguments[0].clone()
    for k, place in enumerate(arguments[1]):
        want[:, place] = arguments[2][:, k]
    expect_equal(library(*arguments), want)


def heads(batch, count, key_count, queries, keys, depth, columns=None, dtype=bf16):
    shapes = (count, queries, depth), (key_count, keys, depth), (key_count, keys, columns or depth)
    return tuple(torch.randn(batch, *shape).to(dtype) for shape in shapes)


def attend(**settings):
    return Program(lambda *operands: F.scaled_dot_product_attention(*operands, enable_gqa=True, **settings))


def expect_attention(got, model, arguments):
    """In 16 bits the weights and the result are each rounded once. In f32, the sums' errors show."""
    wide = [x.double() if x.is_floating_point() else x for x in arguments]
    want, bound = model(*wide), model(*wide[:2], wide[2].abs(), *wide[3:])
    assert torch.equal(got.isnan(), want.isnan())
    assert not ((got - want).abs() > max(torch.finfo(got.dtype).eps, 2e-6) * bound).any()


def lowest_where(hidden):
    return torch.zeros(hidden.shape, dtype=bf16).masked_fill(hidden, torch.finfo(bf16).min)


def spelled_out(fill):
    return Program(lambda q, k, v, mask: (q @ k.mT * 0.3).masked_fill(~mask, fill).softmax(-1) @ v)


ATTENTION = {
    "plain": lambda: (attend(), heads(2, 2, 2, 70, 131, 64)),
    "f16": lambda: (attend(scale=0.3), heads(1, 3, 3, 33, 64, 32, dtype=f16)),
    "negative_scale": lambda: (attend(scale=-2.0), heads(1, 1, 1, 20, 30, 16)),
    "odd_heads": lambda: (attend(), heads(1, 2, 2, 19, 45, 24, 40)),
    "long_heads": lambda: (attend(), heads(1, 1, 1, 17, 70, 256)),
    "causal": lambda: (attend(is_causal=True), heads(1, 2, 2, 150, 150, 32)),
    "causal_groups": lambda: (attend(is_causal=True), heads(1, 6, 2, 45, 90, 16)),
    "decoding": lambda: (attend(), heads(2, 8, 2, 1, 700, 64)),
    "padding": lambda: (attend(), (*heads(2, 4, 1, 2, 300, 16), torch.rand(2, 1, 1, 300) < 0.3)),
    "empty_rows": lambda: (attend(), (*heads(1, 2, 2, 40, 33, 16), torch.rand(40, 33) < 0.05)),
    "bias": lambda: (attend(), (*heads(1, 2, 2, 40, 66, 16), torch.randn(1, 2, 40, 66).to(bf16))),
    "lowest": lambda: (attend(), (*heads(1, 2, 2, 40, 20, 16), lowest_where(torch.rand(40, 20) < 0.9))),
    "f32": lambda: (attend(is_causal=True), heads(1, 4, 2, 45, 70, 20, 36, dtype=f32)),
    "f32_long_heads": lambda: (attend(), heads(1, 1, 1, 17, 40, 128, dtype=f32)),
    "f32_decoding": lambda: (attend(), (*heads(1, 4, 2, 1, 330, 12, dtype=f32), torch.rand(1, 330) < 0.1)),
    "spelled_out": lambda: (
        spelled_out(-torch.inf),
        (*heads(1, 2, 2, 40, 33, 8, dtype=f32), torch.rand(40, 33) < 0.05),
    ),
    "filled_decoding": lambda: (
        spelled_out(-1e4),
        (*heads(1, 2, 2, 9, 200, 8, dtype=f32), torch.rand(9, 200) < 0.005),
    ),
    "spelled_out_decoding": lambda: (
        spelled_out(-torch.inf),
        (*heads(1, 1, 1, 9, 200, 8, dtype=f32), torch.rand(9, 200) < 0.005),
    ),
    "unaligned": lambda: (
        Program(lambda *operands: F.scaled_dot_product_attention(*(x[..., 1:17] for x in operands))),
        heads(1, 2, 2, 9, 11, 19),
    ),
}


@pytest.mark.parametrize("name", ATTENTION)
def test_attention(build, name):
    model, arguments = ATTENTION[name]()
    library, ir = build(model, arguments)
    assert "kernel.attention" in ir and ("pieces" in ir) == name.endswith(("decoding", "padding"))
    expect_attention(*library(*arguments), model, arguments)


@pytest.mark.parametrize("tile", sweep.ATTENTION_TILES, ids=str)
def test_every_tile_of_attention(build, tile):
    model, arguments = attend(is_causal=True), heads(1, 2, 1, 83, 141, 80)
    library, ir = build(model, arguments, edit=lambda ir: sweep.with_attention_tile(ir, *tile))
    assert "rows = {}, keys = {}, warps = {}".format(*tile) in ir
    expect_attention(*library(*arguments), model, arguments)


@pytest.mark.parametrize("dtype", [bf16, f32])
@pytest.mark.parametrize("keys", [40, 400])
def test_special_values_in_attention(build, keys, dtype):
    q, k, v = arguments = heads(1, 4, 4, 3, keys, 16, dtype=dtype)
    q[0, 0, 1, 2], k[0, 1, 7, 0], v[0, 2, 9, 5] = torch.nan, torch.inf, torch.nan
    # In bf16 the sum of the values has to fit, as in eager's fused kernel.
    q[0, 3], v[0, 3] = 0, 3e38 / (keys if dtype == bf16 else 1)
    expect_attention(*build(attend(), arguments)[0](*arguments), attend(), arguments)


@pytest.mark.parametrize("keys", [200, 40_000])
def test_the_smallest_weights_count(build, keys):
    """Down to 2^-126. Below that, and where a sum overflows, eager's own kernels disagree."""
    powers = torch.tensor([100, 115, 118, 122, 125, 130])
    q, k, v = (torch.zeros(1, 1, length, 16, dtype=bf16) for length in (len(powers), keys, keys))
    mask = torch.full((len(powers), keys), -torch.inf, dtype=bf16)
    mask[:, 0], mask[:, 5], v[..., 5, :] = 0, -powers * math.log(2), 2.0**127
    (got,) = build(attend(), (q, k, v, mask))[0](q, k, v, mask)
    fused, plain = (
        sdpa_kernel(kernel)(lambda: (attend()(q, k, v, mask), attend()(q, k, torch.full_like(v, 3e38))))()
        for kernel in (SDPBackend.FLASH_ATTENTION, SDPBackend.MATH)
    )
    torch.testing.assert_close(got, fused[0])
    torch.testing.assert_close(got[..., :-1, :], plain[0][..., :-1, :])
    assert not fused[0][..., -1, :].any() and plain[0][..., -1, :].all()
    assert fused[1].isinf().all() and plain[1].isfinite().all()


def test_the_smallest_weights_still_spread_an_infinity(build):
    q, k, v = arguments = tuple(torch.zeros(1, 1, length, 16, dtype=bf16) for length in (1, 64, 64))
    q[..., 0], k[0, 0, 1, 0], v[0, 0, 1, 0] = 4, -85, torch.inf
    assert build(attend(), arguments)[0](*arguments)[0][0, 0, 0, 0] == torch.inf


def test_attention_of_any_length_takes_linear_memory(build):
    queries, keys = {2: Dim("queries")}, {2: Dim("keys")}
    library, ir = build(attend(), heads(1, 4, 2, 5, 9, 16), sizes=((queries, keys, keys),))
    assert re.search(r"entry.code<workspace \d+[ >]", ir)
    for sizes in (1, 1), (1, 530), (70, 3), (40, 300), (2, 0):
        arguments = heads(1, 4, 2, *sizes, 16)
        expect_attention(*library(*arguments), attend(), arguments)


def count_launches(ir):
    return len(re.findall(r"(?m)^    kernel\.(?:nest|launch|attention|gemm)\b", ir))


@pytest.mark.parametrize("name", networks.SMALL_NETWORKS)
def test_networks(build, name):
    """bf16's own errors are large, so ours are measured beside eager's, against f32."""
    model, arguments = networks.build(name)
    library, ir = build(model, arguments)
    assert '"gemm"' not in ir
    eager, wide = networks.in_dtype(arguments, bf16), networks.in_dtype(arguments, f32)
    results = (
        [*library(*tree_leaves(arguments)), arguments],
        [model(*eager), eager],
        [model.float()(*wide), wide],
    )
    for ours, theirs, exact in zip(*map(tree_leaves, results), strict=True):
        assert (ours - exact).double().norm() <= 1.5 * (theirs - exact).double().norm()


def test_a_decoder_layer_takes_six_launches(build):
    counts = [
        count_launches(
            build(*networks.in_bf16(*networks.llama(networks.Llama(layers, 96, 136, 6, 2, 301), 1, 331)))[1]
        )
        for layers in (2, 3)
    ]
    assert counts[1] - counts[0] == 6


@pytest.mark.parametrize("seed", [*range(int(os.environ.get("THUNDERC_SEEDS", 11))), 62])
def test_random_convolutions(build, seed):
    pick = random.Random(seed).choice
    groups, size = pick([1, 1, 1, 2, 3]), (pick([1, 2, 3]), pick([1, 3, 4]))
    channels, filters = groups * pick([1, 3, 8, 12, 16, 40]), groups * pick([2, 9, 16, 20, 72])
    settings = {"stride": pick([1, 2, (1, 3)]), "padding": pick([0, 1, (2, 0)]), "dilation": pick([1, 1, 2])}
    dtype, is_transposed = pick([bf16, f16]), pick([False, False, True])
    x = pick([last, torch.clone])(whole(pick([2, 3]), channels, pick([7, 8, 12]), pick([7, 16]), dtype=dtype))
    shape = (channels, filters // groups) if is_transposed else (filters, channels // groups)
    w = pick([last, torch.clone])(whole(*shape, *size, dtype=dtype))
    after = pick([torch.relu, torch.Tensor.contiguous, last, lambda y: y.amax(1), lambda y: y[:, 1:].float()])
    layer = F.conv_transpose2d if is_transposed else F.conv2d
    arguments, weights = pick([((x, w), ()), ((x,), (w,))])
    model = Program(lambda x, w: after(layer(x, w, groups=groups, **settings)), weights)
    free = dict.fromkeys(pick([(), (), (0,), (0, 2, 3)]), Dim.AUTO)
    library, _ = build(model, arguments, sizes=((free, {})[: len(arguments)],))
    exact = after(layer(x.double(), w.double(), groups=groups, **settings).to(dtype))
    assert torch.equal(*library(*arguments), exact)
