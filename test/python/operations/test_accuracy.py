"""The inlined f32 functions keep the error bounds of docs/numerics.md.

THUNDERC_EXHAUSTIVE=1 tries every f32, which takes a minute or two for each function and CPU.
With `pytest -s`, each test prints the largest error that it saw.
"""

import math
import os

import pytest
import thunderc
import torch
from random_programs.program import Name, Program, Statement

CPUS = ["native", "x86-64-v3", "x86-64-v2"]
ULP_BOUNDS = {
    "exp": 2.5,
    "exp2": 2.5,
    "expm1": 2,
    "log": 1,
    "log2": 2.5,
    "log10": 3,
    "log1p": 1.5,
    "asinh": 3,
    "acosh": 3,
    "tanh": 3,
    "erf": 3.5,
    "lgamma": 4,
    "sin": 2.5,
    "cos": 2.5,
}
CHUNK = 2**20


def compile_function(name, example, cpu):
    x, y = Name("x"), Name("y")
    function = Program({x: example}, [Statement(y, f"{name}.default", (x,))], [y]).compile(["--cpu", cpu])
    return lambda values: function(values)[0]


def chunks():
    step = 1 if os.environ.get("THUNDERC_EXHAUSTIVE") else 2**32 // CHUNK - 3
    offsets = (torch.arange(CHUNK) * step).to(torch.int32)
    for first in range(-(2**31), 2**31 - CHUNK * step + 1, CHUNK * step):
        yield (offsets + first).view(torch.float32)


def assert_identical(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


def ulp_errors(got, exact):
    binade = (exact.view(torch.int64) & 0x7FF << 52).view(torch.float64).clamp(2.0**-126)
    errors = (got - exact).abs() / binade * 2.0**23
    # What is not finite has to be the same.
    is_same = ((got == exact.float()) & got.isinf()) | (got.isnan() & exact.isnan())
    return errors.nan_to_num(math.inf, math.inf).masked_fill(is_same, 0)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_error_is_within_bound(name, cpu):
    function = compile_function(name, torch.empty(CHUNK), cpu)
    worst = (0.0, 0.0)
    for x in chunks():
        got = function(x)
        errors = ulp_errors(got, getattr(torch, name)(x.double()))
        worst = max(worst, (errors.max().item(), x[errors.argmax()].item()))
        if name in ("tanh", "erf", "sin", "cos"):
            assert not (got.abs() > 1).any()
    print(f"{name} on {cpu}: {worst[0]:.2f} ULP at {worst[1]!r}")
    assert worst[0] <= ULP_BOUNDS[name]


def test_lgamma_around_its_negative_zeros():
    x = torch.linspace(-6, -2, CHUNK)
    got = compile_function("lgamma", x, "native")(x)
    assert ulp_errors(got, x.double().lgamma()).max() <= ULP_BOUNDS["lgamma"]


@pytest.mark.parametrize("cpu", CPUS)
def test_shortcuts_for_exp_change_no_bit(library_of, cpu):
    def call(function, x):
        return thunderc.load(library_of(function, x, flags=["--cpu", cpu]))(x)

    x = next(chunks())
    assert_identical(call(lambda x: (-x.abs()).exp(), x), call(torch.exp, -x.abs()))
    assert_identical(call(lambda x: 1 + x.exp(), x), 1 + call(torch.exp, x))


@pytest.mark.parametrize("cpu", CPUS)
def test_one_plus_erf_is_within_bound(library_of, cpu):
    function = thunderc.load(library_of(lambda x: 1 + x.erf(), torch.empty(CHUNK), flags=["--cpu", cpu]))
    for x in [*chunks(), torch.linspace(-5, 5, CHUNK)]:
        got = function(x)
        # Adding 1 rounds once more.
        atol = (ULP_BOUNDS["erf"] + 1) * 2**-24
        torch.testing.assert_close(got.double(), 1 + x.double().erf(), rtol=0, atol=atol, equal_nan=True)
        assert not got[x < -4].any()
        assert not ((got < 0) | (got > 2)).any()


@pytest.mark.parametrize("cpu", CPUS)
def test_powers_and_remainders(library_of, cpu):
    torch.manual_seed(0)
    x = next(chunks())
    y = torch.cat([torch.randn(CHUNK // 2) * 100 / x[::2].abs().log2(), torch.randint(-9, 9, [CHUNK // 2])])
    function = thunderc.load(library_of(lambda x, y: (x**y, x.fmod(y)), x, y, flags=["--cpu", cpu]))
    near_one = 1 + torch.randn(CHUNK) / 1000
    for a, b in (x.view(-1, 2).t().flatten(), y), (near_one, y * 100), (y * 1000, y.flip(0).abs() + 0.01):
        power, rest = function(a, b)
        assert ulp_errors(power, a.double() ** b.double()).max() <= 0.6
        assert_identical(rest, a.double().fmod(b.double()).float())


def test_bytes_divide_exactly(library_of):
    def quotients(x):
        return [x / divisor for divisor in (255, 127.5, 3, 7, 1e9, 0.3, -255, math.inf)]

    x = torch.arange(256).byte()
    for ours, eager in zip(thunderc.load(library_of(quotients, x))(x), quotients(x), strict=True):
        assert torch.equal(ours.view(torch.int32), eager.view(torch.int32))


@pytest.mark.parametrize("cpu", CPUS)
def test_bfloat16_keeps_every_nan(library_of, cpu):
    """Rounding skips its test for NaN where all operands are bfloat16, and must not elsewhere."""

    def both(x, scale):
        return torch.nn.functional.silu(x) * x, (x * scale).bfloat16()

    x = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    scale = torch.tensor([-1, 0x7F800001], dtype=torch.int32).view(torch.float32).repeat(2**15)
    got = thunderc.load(library_of(both, x, scale, flags=["--cpu", cpu]))(x, scale)
    for ours, eager in zip(got, both(x, scale), strict=True):
        assert torch.equal(ours.isnan(), eager.isnan())


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_scalars_get_the_same_bits_as_vectors(name):
    x = torch.linspace(0.01, 5, 200)
    vector = compile_function(name, x, "native")
    scalar = compile_function(name, x[0], "native")
    assert_identical(vector(x), torch.stack([scalar(element) for element in x]))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("name", "base", "exponents"), [("log2", 2, range(-149, 128)), ("log10", 10, range(11))]
)
def test_logarithms_of_powers_are_whole(name, base, exponents, cpu):
    x = torch.tensor([float(base) ** exponent for exponent in exponents])
    assert compile_function(name, x, cpu)(x).tolist() == list(exponents)
