"""Models that come quantised keep their meaning, and their weights' size."""

import subprocess

import pytest
import thunderc
import torch
import torch.ao.quantization.fx._decomposed
from conftest import COMPILER
from torch import nn
from torch.export import Dim
from torch.testing import assert_close
from torchao import quantization as ao
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("fresh_model")]
ROWS = ({0: Dim("rows", max=99)},)
# Each with the bits that it needs for a weight.
CONFIGS = {
    "int8 weights": (ao.Int8WeightOnlyConfig(), 8),
    "int8 dynamic": (ao.Int8DynamicActivationInt8WeightConfig(), 8),
    "int4 weights": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), 5),
    "int4 asymmetric": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(64), ao.MappingType.ASYMMETRIC), 5),
    "int4 dynamic": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)), 5),
    "float8 weights": (ao.Float8WeightOnlyConfig(), 8),
}


@pytest.fixture
def build(pytestconfig, tmp_path):
    def build(program, *flags):
        torch.export.save(program, "model.pt2")
        command = [COMPILER, "model.pt2", "-o", "model.so", "--explain", *pytestconfig.getoption("flags")]
        explanation = subprocess.check_output([*command, *flags], text=True)
        return thunderc.load("model.so"), explanation, (tmp_path / "model.so").stat().st_size

    return build


@pytest.mark.parametrize("name", CONFIGS)
def test_torchao(name, build):
    (config, bits), model = CONFIGS[name], nn.Sequential(nn.Linear(2048, 2040))
    ao.quantize_(model, config)
    program = torch.export.export(model, (torch.randn(3, 2048),), dynamic_shapes=ROWS).run_decompositions({})
    library, _, size = build(program)
    assert size < 2048 * 2040 * bits / 8 * 1.05 + 300_000
    for rows in (2, 19):
        x = torch.randn(rows, 2048)
        assert_close(library(x), model(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["int8 dynamic", "int4 weights", "float8 weights"])
def test_tensor_subclasses_by_the_other_routes(name, compilations):
    model, x = nn.Sequential(nn.Linear(64, 48)), torch.randn(5, 64)
    ao.quantize_(model, CONFIGS[name][0])
    ours = thunderc.compile(model, (x,), dynamic_shapes=ROWS)
    assert_close([ours(x), ours(x[:1])], [model(x), model(x[:1])])
    trace, weights = thunderc.save(torch.export.export(model, (x,)), "saved")
    subprocess.run([COMPILER, trace, "--weights", weights, "-o", "model.so"], check=True)
    assert_close(thunderc.load("model.so")(x)[0], model(x))


def test_a_weight_only_graph_keeps_its_activations_unless_asked(build):
    model, x = nn.Sequential(nn.Linear(256, 64)), torch.randn(9, 256)
    ao.quantize_(model, CONFIGS["int4 weights"][0])
    program = torch.export.export(model, (x,)).run_decompositions({})
    library, explanation, _ = build(program)
    assert "amax" not in explanation
    assert_close(library(x), model(x))
    assert_close(build(program, "--quantize", "int8")[0](x), model(x), rtol=0, atol=0.02)


@pytest.mark.parametrize(
    ("layer", "shape", "dynamic"),
    [
        (nn.Linear(96, 40), (7, 96), False),
        (nn.Linear(96, 40), (7, 96), True),
        (nn.Conv2d(32, 24, 3, padding=1), (2, 32, 9, 9), False),
        (nn.Conv2d(32, 24, 3, 2, groups=2), (1, 32, 9, 9), False),
        (nn.Conv2d(3, 8, 3), (1, 3, 9, 9), False),
    ],
)
def test_pt2e(layer, shape, dynamic, build):
    x = torch.randn(shape) + 1
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config(is_dynamic=dynamic))
    prepared = quantize_pt2e.prepare_pt2e(torch.export.export(nn.Sequential(layer), (x,)).module(), quantizer)
    prepared(x)
    model = quantize_pt2e.convert_pt2e(prepared)
    assert_close(build(torch.export.export(model, (x,)))[0](x), model(x), rtol=1e-4, atol=1e-5)
    subprocess.run([COMPILER, "model.pt2", "--cpu=x86-64-v3", "-o", "avx2.so"], check=True)
    assert (b"vpmaddwd" in subprocess.check_output(["objdump", "-d", "avx2.so"])) == (
        shape[1] > 3 and getattr(layer, "groups", 1) == 1
    )


@pytest.mark.parametrize(("left", "right"), [(0.5, 0.25), (1e-30, 1e34)])
@pytest.mark.parametrize("padding", [0, 1])
def test_zero_points_with_padding_and_far_scales(padding, left, right, build):
    class Pointwise(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("codes", torch.randint(-8, 8, (24, 32, 1, 1), dtype=torch.int8))

        def forward(self, x):
            return nn.functional.conv2d(x.float() * left, (self.codes.int() - 5) * right, padding=padding)

    model, x = Pointwise(), torch.randint(-128, 128, (2, 32, 3, 3), dtype=torch.int8)
    assert_close(build(torch.export.export(model, (x,)))[0](x), model(x), rtol=1e-5, atol=left * right * 0.01)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_scale_that_is_not_finite(groups, library_of):
    def product(a, scale, b):
        return (a.view(4, groups, -1) * scale).flatten(1) @ b.float()

    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((4, 64), (64, 16)))
    scale = torch.ones(4, groups, 1)
    scale[1, 0] = torch.nan
    library = thunderc.load(library_of(product, a, scale, b, flags=["--cpu=x86-64-v2"]))
    assert_close(library(a, scale, b), product(a, scale, b), equal_nan=True)
    scale[2, -1] = -torch.inf
    with pytest.raises(thunderc.Error, match="can overflow float32"):
        library(a, scale, b)


@pytest.mark.parametrize("groups", [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_scales_of_any_size(groups, library_of):
    def product(a, of_a, b, of_b):
        a, b = (x.view(len(x), scale.shape[1], -1) * scale for x, scale in ((a, of_a), (b, of_b)))
        return a.flatten(1) @ b.flatten(1).T

    a, b = (torch.randint(100, 128, (rows, 512), dtype=torch.int8) for rows in (4, 16))
    a[0] = 0
    of_a, of_b = (torch.rand(len(x), count, 1) + 0.5 for x, count in zip((a, b), groups, strict=True))
    library = thunderc.load(library_of(product, a, of_a, b, of_b))
    for left, right in [(1e35, 1e-30), (-1e-30, 1e35), (1e25, 1e25), (1e-22, 1e-21), (0, 1e35)]:
        arguments = a, of_a * left, b, of_b * right
        assert_close(library(*arguments), product(*arguments), rtol=1e-4, atol=0)


@pytest.mark.parametrize("side", [0, 1])
def test_a_scale_that_overflows_a_code_fails_the_call(side, library_of):
    def product(a, of_a, b, of_b):
        dequantize = torch.ops.quantized_decomposed.dequantize_per_channel
        a, b = (dequantize(x, of, None, 0, -128, 127, torch.int8) for x, of in ((a, of_a), (b, of_b)))
        return a @ b.T

    a, b = (torch.full((rows, 64), 100, dtype=torch.int8) for rows in (4, 16))
    scales = [torch.full((len(x),), 1e-30) for x in (a, b)]
    library = thunderc.load(library_of(product, a, scales[0], b, scales[1], flags=["--cpu=x86-64-v2"]))
    scales[side][1] = 1e37
    assert product(a, scales[0], b, scales[1]).isinf().any()
    with pytest.raises(thunderc.Error, match="can overflow float32"):
        library(a, scales[0], b, scales[1])


def test_a_literal_scale_that_overflows_a_code(library_of):
    def product(a, b):
        return (a * 1e37) @ (b * 1e-30)

    a, b = (torch.full(shape, 100, dtype=torch.int8) for shape in ((4, 64), (64, 16)))
    assert_close(thunderc.load(library_of(product, a, b))(a, b), product(a, b))


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize(("rows", "terms", "columns"), [(1, 64, 9), (33, 4100, 41), (17, 35, 16)])
def test_integer_sums_are_exact(dtype, rows, terms, columns, library_of):
    a = torch.randint(0, 256, (rows, terms)).to(dtype)
    b = torch.randint(-128, 128, (terms, columns), dtype=torch.int8)
    a[0], b[:, 0] = -128 if dtype == torch.int8 else 255, -128
    library = thunderc.load(library_of(lambda a, b: torch._int_mm(a, b), a, b))
    assert torch.equal(library(a, b), (a.long() @ b.long()).int())


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_float8_converts_as_eager(dtype, library_of):
    def convert(stored, x):
        return (
            stored.float(),
            x.to(dtype),
            x.to(dtype).bfloat16(),
            nn.functional.pad(stored, (1, 2), value=0.3),
        )

    stored = torch.arange(256, dtype=torch.uint8).view(dtype)
    x = torch.arange(1 << 16).to(torch.int16).view(torch.bfloat16).float()
    x = torch.cat([x, x.nextafter(x * 2)])
    for ours, eager in zip(
        thunderc.load(library_of(convert, stored, x))(stored, x), convert(stored, x), strict=True
    ):
        assert ours.dtype == eager.dtype
        assert_close(ours.float(), eager.float(), rtol=0, atol=0, equal_nan=True)


def decomposed(x):
    ops, int8 = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    scale, zero = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
    tokens = ops.quantize_per_token(x, scale, zero, *int8)
    one = ops.choose_qparams_symmetric.tensor(x, -127, 127, 1e-6, torch.int8)
    groups = x.unflatten(1, (-1, 8)).abs().amax(2) / 100, torch.ones(4, 2, dtype=torch.int32)
    grouped = ops.quantize_per_channel_group(x, *groups, *int8, 8)
    channels = x.abs().amax(0) / 100, torch.arange(16), 1, *int8
    return (
        ops.dequantize_per_token(tokens, scale, zero, *int8, torch.float32),
        ops.dequantize_per_tensor.tensor(ops.quantize_per_tensor.tensor(x, *one, *int8), *one, *int8),
        ops.dequantize_per_channel_group(grouped, *groups, *int8, 8, torch.float32),
        ops.dequantize_per_channel(ops.quantize_per_channel(x, *channels), *channels),
        ops.dequantize_per_channel(tokens, channels[0], torch.full([16], 100).to(torch.int8), 1, *int8),
    )


def blockwise(x):
    ops, results = torch.ops.torchao, []
    for mapping in ("SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC"):
        chosen = ops.choose_qparams_affine(x, mapping, [2, 8], torch.int8, -8, 7)
        codes = ops.quantize_affine(x, [2, 8], *chosen, torch.int8, -8, 7)
        results += [*chosen, ops.dequantize_affine(codes, [2, 8], *chosen, torch.int8, -8, 7, x.dtype)]
    scale = ops.choose_scale_float8(x, [1, 8])
    narrow = ops.quantize_affine_float8_non_decomposed(x, scale)
    return (*results, ops.dequantize_affine_float8_non_decomposed(narrow, scale))


def products(x):
    narrow, one = x.to(torch.float8_e4m3fn), x[0, :1].abs()
    return (
        torch._weight_int8pack_mm(x, (x * 20).to(torch.int8), x[:, 0].contiguous()),
        torch._scaled_mm(narrow, narrow.repeat(4, 1).t(), one, one * 2, out_dtype=torch.float32),
    )


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (decomposed, torch.float32),
        (blockwise, torch.float32),
        (blockwise, torch.bfloat16),
        (products, torch.float32),
    ],
)
def test_operators(function, dtype, library_of):
    x = torch.randn(4, 16).to(dtype)
    assert_close(thunderc.load(library_of(function, x))(x), function(x))


@pytest.mark.parametrize("result", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("stored", [torch.int8, torch.int16, torch.int32])
def test_dequantising_rounds_as_eager(stored, result, library_of):
    limits = torch.iinfo(stored)

    def dequantize(x, scales, zeros):
        ops, levels = torch.ops.quantized_decomposed, (limits.min, limits.max, stored)
        results = [
            ops.dequantize_per_tensor(x, 0.1, 3, *levels, out_dtype=result),
            ops.dequantize_per_tensor.tensor(x, scales[0], zeros[0], *levels, out_dtype=result),
        ]
        for scale in (scales, scales.float(), scales.bfloat16()):
            results += [
                ops.dequantize_per_channel(x, scale, zeros, 0, *levels, out_dtype=result),
                ops.dequantize_per_channel(x, scale, None, 0, *levels, out_dtype=result),
                ops.dequantize_per_token(x, scale[:, None], zeros[:, None].float(), *levels, result),
            ]
        return results

    x = torch.randint(limits.min, limits.max, (8, 64), dtype=stored)
    arguments = x, torch.rand(8, dtype=torch.float64), torch.randint(-9, 9, [8])
    library = thunderc.load(library_of(dequantize, *arguments))
    assert_close(library(*arguments), dequantize(*arguments), rtol=0, atol=0)


def test_scales_in_f64_still_multiply_on_integers(library_of):
    def product(a, of_a, b, of_b):
        dequantize = torch.ops.quantized_decomposed.dequantize_per_channel
        a, b = (dequantize(x, of, None, 0, -128, 127, torch.int8) for x, of in ((a, of_a), (b, of_b)))
        return a @ b.T

    a, b = (torch.randint(0, 128, (rows, 64), dtype=torch.int8) for rows in (4, 16))
    arguments = a, torch.rand(4, dtype=torch.float64), b, torch.rand(16, dtype=torch.float64)
    path = library_of(product, *arguments, flags=["--cpu=x86-64-v2"])
    assert b"pmaddwd" in subprocess.check_output(["objdump", "-d", path])
    library = thunderc.load(path)
    arguments[1][:2] = torch.tensor([0, torch.nan])
    assert_close(library(*arguments), product(*arguments), equal_nan=True)
    arguments[1][2] = 3e-44
    with pytest.raises(thunderc.Error, match="outside the range of float32"):
        library(*arguments)


def test_a_layout_of_the_exporting_machine_is_refused():
    trace = """def f(x: "f32[2, 64]", w: "u8[16, 32]", s: "f32[2, 16, 2]"):
        return torch.ops.aten._weight_int4pack_mm_for_cpu.default(x, w, 32, s)"""
    run = subprocess.run(
        [COMPILER, "-", "-o", "never.so"], input=trace, text=True, capture_output=True, check=False
    )
    assert run.returncode == 1 and "depends on the machine that packed it" in run.stderr
