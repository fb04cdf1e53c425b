"""--quantize and --calibrate, beside the float model."""

import copy
import random
import re
import subprocess
from pathlib import Path

import pytest
import thunderc
import torch
from conftest import COMPILER
from safetensors.torch import load_file, save_file
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("fresh_model")]


@pytest.fixture
def compiler(pytestconfig):
    def run(*arguments, status=0):
        command = [COMPILER, *arguments, *pytestconfig.getoption("flags")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def build(compiler):
    def build(model, x, dtype, *flags, dynamic=False):
        sizes = ({0: Dim("rows")},) if dynamic else None
        torch.export.save(torch.export.export(model, (x,), dynamic_shapes=sizes), "model.pt2")
        said = compiler("model.pt2", "--quantize", dtype, "-o", "model.so", "--explain", *flags)
        return thunderc.load("model.so"), said

    return build


@pytest.fixture
def calibrate(build):
    def calibrate(model, x, *flags, dynamic=False):
        name = "input" if isinstance(model, nn.Sequential) else "x"
        save_file({f"{number}.{name}": torch.randn_like(x) for number in range(24)}, "samples")
        return build(model, x, "int8", "--calibrate=samples", *flags, dynamic=dynamic)

    return calibrate


def error(ours, eager):
    return float((ours - eager).float().norm() / eager.float().norm())


class Decoder(nn.Module):
    """With a tied table, sibling products, and a weight that is joined from two."""

    def __init__(self, width=256):
        super().__init__()
        self.table, self.norm = nn.Embedding(2000, width), nn.RMSNorm(width)
        self.gate, self.up, self.left, self.right = (nn.Linear(width, width * 2) for _ in range(4))
        self.down = nn.Linear(width * 2, width)

    def forward(self, tokens):
        x = self.table(tokens)
        joined = self.norm(x) @ torch.cat([self.left.weight, self.right.weight]).T
        hidden = nn.functional.silu(self.gate(self.norm(x))) * self.up(self.norm(x))
        return (x + self.down(hidden + joined.unflatten(-1, (2, -1)).sum(-2))) @ self.table.weight.T


@pytest.mark.parametrize("floats", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("dtype", "bits", "limit"), [("int8", 8.5, 0.015), ("int4", 4.5, 0.07)])
def test_a_decoder(floats, dtype, bits, limit, build):
    model = Decoder().to(floats)
    library, said = build(model, torch.arange(3), dtype, dynamic=True)
    for count in (2, 7, 40):
        tokens = torch.randint(2000, (count,))
        assert error(library(tokens), model(tokens)) < limit
    assert re.search(rf"gate.weight \[512, 256\]: {dtype}", said) and "table.weight [2000, 256]: int8" in said
    assert Path("model.so").stat().st_size < (2000 * 256 * 8.5 + 5 * 512 * 256 * bits) / 8 + 350_000


@pytest.mark.parametrize("seed", range(24))
def test_products_are_those_of_the_codes(seed, build):
    """Only the rounding of the activations is left to differ."""
    draw = random.Random(seed)
    dtype, terms = draw.choice(["int8", "int4"]), draw.choice([64, 96, 130, 333, 1024, 2304])
    rows, columns = draw.choice([1, 2, 5, 6, 31, 130]), draw.choice([64, 71, 200])
    model = nn.Sequential(nn.Linear(terms, columns), nn.Linear(columns, 16))
    # Outliers have 8 bits take groups.
    model[0].weight[:, 3] *= draw.choice([1, 9])
    flags = ["--save-codes", "codes", *draw.choice([[], [], ["--cpu", "x86-64-v2"]])]
    library, _ = build(
        model, torch.randn(rows + (seed % 3 == 0), terms), dtype, *flags, dynamic=seed % 3 == 0
    )
    (_, codes), (_, scales) = sorted(load_file("codes").items())[:2]
    model[0].weight.copy_((codes.view(*scales.shape, -1) * scales.float()[..., None]).view(columns, terms))
    x = torch.randn(rows, terms)
    activations_have_8_bits = codes.abs().max() <= 8
    assert error(library(x), model(x)) < (0.012 if activations_have_8_bits else 5e-4)


@pytest.mark.parametrize("cpu", ["cascadelake", "alderlake"])
@pytest.mark.parametrize(("dtype", "wanted"), [("int8", {"vpdpwssd"}), ("int4", {"vpdpbusd", "vpdpwssd"})])
def test_vnni_gives_the_activations_of_8_bit_weights_16_bits(cpu, dtype, wanted, compiler):
    model = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 64))
    torch.export.save(torch.export.export(model, (torch.randn(8, 256),)), "model.pt2")
    kernels = compiler("model.pt2", "--quantize", dtype, "--cpu", cpu, "--emit=kernels")
    assert set(re.findall(r'"(vp\w+)', kernels)) == wanted


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Conv2d(64, 72, 3, padding=1), (2, 64, 9, 7)),
        (lambda: nn.Conv2d(18, 40, 3, 2, 2, 2), (1, 18, 11, 11)),
        (lambda: nn.Conv2d(96, 64, 1, 2), (1, 96, 8, 8)),
        (lambda: nn.Conv2d(96, 64, 1, padding=1), (1, 96, 3, 3)),
        (lambda: nn.Conv2d(64, 64, 3, padding=1, groups=2), (1, 64, 6, 6)),
        (lambda: nn.Conv2d(256, 256, 5, padding=2, groups=256), (1, 256, 6, 6)),
        (lambda: nn.Conv2d(3, 64, 16, 16), (2, 3, 32, 32)),
        (lambda: nn.Conv2d(3, 64, 7, 2, 3), (1, 3, 20, 20)),
        (lambda: nn.Conv1d(80, 48, 3, padding=1), (1, 80, 50)),
        (lambda: nn.ConvTranspose2d(32, 32, 4, 2, 1), (1, 32, 5, 5)),
    ],
)
def test_convolutions(layer, shape, build, calibrate):
    model, x = nn.Sequential(layer(), nn.ReLU()), torch.randn(shape)
    library, said = build(model, x, "int8")
    assert ": int8" in said and 0 < error(library(x), model(x)) < 0.008
    model.insert(0, nn.ReLU())
    assert 0 < error(calibrate(model, x)[0](x), model(x)) < 0.03


@pytest.mark.parametrize("dtype", ["int8", "int4"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_shows_in_its_row(dtype, value, build):
    model, x = nn.Sequential(nn.Linear(128, 64), nn.Linear(64, 64)), torch.randn(9, 128)
    x[4, 77], x[5] = value, 0
    y = build(model, x, dtype)[0](x)
    assert y.isfinite().all(1).tolist() == [row != 4 for row in range(9)] and not y[4].isfinite().any()


class Applied(nn.Module):
    def __init__(self, layer, before):
        super().__init__()
        self.layer, self.before = layer, before

    def forward(self, x):
        return self.layer(self.before(x))


@pytest.mark.parametrize("dtype", ["int8", "int4"])
@pytest.mark.parametrize(
    ("layer", "before", "shape"),
    [
        (lambda: nn.Linear(128, 128), lambda x: nn.functional.pad(x, (0, 0, 2, 1)), (9, 128)),
        (lambda: nn.Conv1d(32, 64, 3), lambda x: x[:, :, :20], (2, 32, 40)),
        (lambda: nn.Conv1d(32, 64, 3), lambda x: x.view(2, 20, 32).transpose(1, 2), (40, 32)),
        (lambda: nn.Conv1d(32, 64, 3), lambda x: nn.functional.pad(x, (0, 0, 0, 0, 1, 0)), (2, 32, 40)),
    ],
)
def test_a_scale_is_not_shared_through_a_view(layer, before, shape, dtype, build):
    model, x = Applied(layer(), before), torch.randn(shape)
    # The last product keeps 8 bits, so another follows.
    model = nn.Sequential(model, nn.Linear(model(x).shape[-1], 8))
    library, _ = build(model, x, dtype)
    assert error(library(x), model(x)) < 0.15
    x.view(-1)[-1] = torch.nan
    clean = model(x).flatten(1).isfinite().all(1)
    assert error(library(x)[clean], model(x)[clean]) < 0.15


def test_a_table_of_exact_values_is_not_rounded(build):
    class Tables(nn.Module):
        def __init__(self):
            super().__init__()
            self.steps = nn.Parameter(torch.arange(5000.0))
            self.register_buffer("angles", torch.randn(256, 64))

        def forward(self, x):
            return self.steps[x], self.angles[x]

    model, x = Tables(), torch.tensor([1, 7, 33])
    assert_close(build(model, x, "int4")[0](x), model(x), rtol=0, atol=0)


def test_codes_that_do_not_fit_are_named(build):
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 4)), torch.randn(2, 64)
    build(model, x, "int4", "--save-codes", "codes")
    said = build(model, x, "int8", "--codes", "codes")[1]
    assert "warning: codes has no codes for these weights" in said and "[64, 64]: int8" in said


def test_what_would_round_badly_stays_wider(build):
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64), nn.Linear(64, 4)), torch.randn(2, 64)
    model[0].weight[0, 0] = torch.inf
    library, said = build(model, x, "int4")
    assert "0.weight [64, 64]: f32" in said and "1.weight [64, 64]: int4" in said and "2.weight" not in said
    assert not library(x).isfinite().any()
    assert "warning: nothing is quantised" in build(nn.Linear(64, 4), x, "int8")[1]


def correlated(rows):
    mixing = torch.randn(12, 128, generator=torch.Generator().manual_seed(1))
    return torch.randn(rows, 12) @ mixing + 0.1 * torch.randn(rows, 128)


def test_calibration_lowers_the_error_and_reports_it(build, compiler):
    model, x = nn.Sequential(nn.Linear(128, 128), nn.Linear(128, 8)), correlated(50)
    plain = error(build(model, x, "int4", dynamic=True)[0](x), model(x))
    save_file({"0.input": correlated(300), "1.input": correlated(200)}, "samples")
    library, said = build(model, x, "int4", "--calibrate", "samples", "--save-codes", "codes", dynamic=True)
    calibrated, first = error(library(x), model(x)), Path("model.so").read_bytes()
    assert calibrated < plain / 2
    assert float(re.search(r"relative error of ([\d.]+)%", said)[1]) == pytest.approx(
        100 * calibrated, rel=0.4
    )
    for flags in (["--codes", "codes"], ["--calibrate", "samples"]):
        subprocess.run(
            ["taskset", "1", COMPILER, "model.pt2", "--quantize", "int4", "-o", "again.so", *flags],
            check=True,
        )
        assert torch.equal(thunderc.load("again.so")(x), thunderc.load("model.so")(x)) or b"libcuda" in first

    for tensors, message in [
        (
            {"0.input": correlated(3)[:, :100].clone()},
            "samples, sample '0': input: dimension 1 is 100, expected 128",
        ),
        ({"x": correlated(3)}, "samples: there is no tensor for 'input'"),
        ({"input": correlated(3) * torch.nan}, "is multiplied by values that are not finite"),
        ({}, "samples has no samples"),
    ]:
        save_file(tensors, "samples")
        assert message in compiler(
            "model.pt2", "--quantize=int8", "--calibrate=samples", "-o", "never.so", status=1
        )
    assert not Path("never.so").exists()


class Residual(nn.Module):
    """Its first channels are a hundred times the others."""

    def __init__(self, between=torch.relu):
        super().__init__()
        self.stem, self.pool = nn.Conv2d(3, 64, 3), nn.MaxPool2d(3, 2, 1)
        self.narrow, self.wide = nn.Conv2d(64, 32, 3, padding=1), nn.Conv2d(32, 136, 3, 2, 1)
        self.shortcut, self.between = nn.Conv2d(64, 136, 1, 2), between
        self.stem.weight[:2] *= 100
        self.narrow.weight[:, :2] /= 100
        self.shortcut.weight[:, :2] /= 100

    def forward(self, x):
        x = self.pool(self.stem(x).relu())
        return (self.wide(self.between(self.narrow(x))) + self.shortcut(x)).relu()


@pytest.mark.parametrize("images", [1, 4])
def test_fixed_scales_between_convolutions(images, calibrate, build):
    model, x = Residual(), torch.randn(images, 3, 19, 22)
    library, said = calibrate(model, x, "--save-codes=codes", dynamic=images > 1)
    assert said.count("for inputs with fixed scales") == 3
    # The last takes over the gains of the one before, and so its image is never stored as floats.
    assert "f32[2880" not in said
    ours = library(x)
    assert error(ours, model(x)) < 0.03
    assert torch.equal(thunderc.load("model.so", threads=5)(x), ours)
    for value in (torch.nan, torch.inf, -torch.inf):
        odd = x.clone()
        odd[-1, 1, 5, 5] = value
        assert library(odd)[-1].isnan().all() and torch.equal(library(odd)[:-1], ours[:-1])
    odd = x.clone()
    odd[-1] *= 1000
    assert error(library(odd)[-1], model(odd)[-1]) < 0.04 and torch.equal(library(odd)[:-1], ours[:-1])
    assert torch.equal(build(model, x, "int8", "--codes=codes", dynamic=images > 1)[0](x), ours)


@pytest.mark.parametrize(
    ("between", "count"),
    [
        (nn.functional.silu, 2),
        (nn.functional.relu6, 3),
        (
            lambda x: nn.functional.max_pool2d(nn.functional.pad(x.relu(), [2, 0, 2, 0], value=-1), 2, 1)[
                ..., :-1, :-1
            ],
            2,
        ),
        (lambda x: x.flip(0).relu(), 3),
        (lambda x: (x - x.mean(0)).relu(), 3),
        (lambda x: (x + 3).log().relu(), 3),
    ],
)
def test_what_lies_between_convolutions(between, count, calibrate):
    model, x = Residual(between), torch.randn(3, 3, 16, 16)
    library, said = calibrate(model, x)
    assert said.count("for inputs with fixed scales") == count
    assert error(library(x), model(x)) < 0.04
    for first in (x[0] * 30, x[0] * torch.nan):
        x[0] = first
        ours, eager = library(x), model(x)
        clean = eager.flatten(1).isfinite().all(1)
        assert ours[eager.isnan()].isnan().all()
        assert not clean.any() or error(ours[clean], eager[clean]) < 0.05


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
def test_sums_of_bytes_do_not_overflow(cpu, calibrate):
    """Equal weights of one sign, and inputs that all get the largest code, are the worst case."""
    model, x = nn.Sequential(nn.ReLU6(), nn.Conv2d(48, 20, 3)), torch.randn(1, 48, 9, 9)
    model[1].weight.fill_(1)[::2] = -1
    library, said = calibrate(model, x, "--cpu", cpu)
    assert "fixed scales" in said and error(library(x * 0 + 6), model(x * 0 + 6)) < 0.03


@pytest.mark.parametrize("cpu", ["x86-64-v3", "native"])
def test_tall_products_take_bytes(cpu, calibrate, build):
    model, x = nn.Sequential(nn.Linear(96, 80), nn.GELU(), nn.Linear(80, 70)), torch.randn(37, 96)
    flags = ["--cpu", cpu]
    library, said = calibrate(model, x, "--save-codes=codes", *flags)
    assert said.count("for inputs in bytes") == 2
    x[0], x[1], x[2], x[3] = 0, x[1].abs() * 1e30, -x[2].abs(), x[3] * 1e-42
    ours = library(x)
    assert all(
        error(a / b.abs().max(), b / b.abs().max()) < 0.05 for a, b in zip(ours, model(x), strict=True)
    )
    assert torch.equal(build(model, x, "int8", "--codes=codes", *flags)[0](x), ours)
    x[4, 7], x[5, 7], x[6, 7] = torch.nan, torch.inf, -torch.inf
    assert library(x)[4:7].isnan().all() and torch.equal(library(x)[7:], ours[7:])
    assert "in bytes" not in calibrate(model, x[7:12], *flags)[1]


def test_the_bits_do_not_depend_on_the_threads(build):
    tokens = torch.randint(2000, (50,))
    build(Decoder(), tokens, "int4")
    assert torch.equal(*(thunderc.load("model.so", threads=count)(tokens) for count in (1, 5)))


def test_verify_and_repack(build, compiler):
    model, x = nn.Linear(128, 64), torch.randn(2, 128)
    build(model, x, "int8", "--external-weights")
    subprocess.run([COMPILER, "model.pt2", "--verify", "model.so"], check=True)
    said = subprocess.run(
        [COMPILER, "--repack", "model.so", "--weights", "model.pt2"], capture_output=True, check=False
    )
    assert b"'p_weight' was quantised from its values; compile the model again" in said.stderr
    model.weight[0, 0] += 1e-6
    torch.export.save(torch.export.export(model, (x,)), "other.pt2")
    assert subprocess.run([COMPILER, "other.pt2", "--verify", "model.so"], check=False).returncode == 1
    assert "excludes --repack and -O0" in compiler(
        "model.pt2", "--quantize=int8", "-O0", "-o", "never.so", status=2
    )
    trace, _ = thunderc.save(torch.export.export(model, (x,)), ".")
    assert "--quantize needs weights" in compiler(trace, "--quantize=int8", "-o", "never.so", status=1)


def test_from_python(compilations):
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(128, 128), nn.Linear(128, 8))
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, *, gain):
            self.calls += 1
            return self.layers(x) * gain

    model, x, gain = Scaled(), correlated(9), {"gain": torch.tensor(2.0)}
    sizes = {"x": {0: Dim("rows")}, "gain": None}

    def build(**options):
        return thunderc.compile(copy.deepcopy(model), (x,), gain, dynamic_shapes=sizes, **options)

    ours = build(quantize="int4", calibration=[(correlated(400), gain)])
    assert (
        error(ours(x, **gain), model(x, **gain))
        < error(build(quantize="int4")(x, **gain), model(x, **gain)) / 2
    )
    # One row has a library of its own, with the same codes.
    assert_close(ours(x[:1], **gain), ours(x, **gain)[:1])
    with pytest.raises(ValueError, match="quantize is 'int3'"):
        build(quantize="int3")
    with pytest.raises(ValueError, match=r"calibration\[0\] has"):
        build(quantize="int8", calibration=[(x, x, gain)])
    with pytest.raises(TypeError, match=r"calibration\[0\] is a Tensor"):
        build(quantize="int8", calibration=[x])
    with pytest.raises(thunderc.CompileError, match=r"error: calibration\[1\]: x: dimension 1 is 100"):
        build(quantize="int8", calibration=[(x, gain), (x[:, :100], gain)])
    with pytest.raises(thunderc.CompileError, match="error: calibration: on these samples"):
        build(quantize="int8", calibration=[(x * torch.nan, gain)])
    with pytest.raises(ValueError, match="needs weights=True"):
        build(quantize="int8", weights=False)
