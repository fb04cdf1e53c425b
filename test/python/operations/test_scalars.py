"""The numbers that operators take beside their tensors, as constants and when only the call knows them."""

import math

import pytest
import thunderc
import torch
from random_programs.program import annotation
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Each is too large for its dtype, or else for the one that the dtype is computed in.
EXCESSES = {torch.float16: [1e5, 1e39], torch.complex64: [1e39], torch.uint8: [-1, 300]}
CALLS = """
    add(x, x, alpha=s); sub(x, x, alpha=s); addcmul(x, x, x, value=s); addcdiv(x, x, x, value=s)
    lerp(x, x, s); pow(x, s); clamp(x, 0, s); clamp_min(x, s); threshold(x, s, 1)
    threshold(x, 3, s); threshold_backward(x, x, s); leaky_relu(x, s); leaky_relu_backward(x, x, s, False)
    elu(x, s); softplus(x, 1, s); hardshrink(x, s); addr(x, x, x, alpha=s); xlogy(x, s); trapezoid(x, dx=s)
    where(aten.eq(x, 1), x, s)
"""


def evaluate(call, **values):
    return eval(call, {"aten": torch.ops.aten, "prims": torch.ops.prims, **values})


@pytest.fixture
def with_number(library_of):
    """Compiles a call of some tensors and of the number `s`, which is the last argument."""

    def build(call, kind, **tensors):
        parameters = [f'{name}: "{annotation(each)}"' for name, each in tensors.items()]
        number = torch.tensor(kind(0), dtype=torch.float64 if kind is float else None)
        text = (
            f'def f({", ".join(parameters)}, s: "{annotation(number)}"):\n  s = aten.item(s)\n  return {call}'
        )
        library = thunderc.load(library_of(text))
        return lambda s: library(*tensors.values(), number.fill_(s))

    return build


@pytest.mark.parametrize(
    "call", [f"aten.{each.strip()}" for each in CALLS.strip().replace("\n", ";").split(";")]
)
def test_a_number_has_to_fit_where_it_has_to_in_eager(with_number, call):
    for dtype, numbers in EXCESSES.items():
        x, kind = torch.tensor([1, 2]).to(dtype), type(numbers[0])
        try:
            expected = evaluate(call, x=x, s=kind(2))
        except RuntimeError:
            continue
        library = with_number(call, kind, x=x)
        assert_close(library(2), expected)
        for s in numbers:
            try:
                expected = evaluate(call, x=x, s=s)
            except RuntimeError:
                with pytest.raises(thunderc.AssertionFailedError, match=r"without overflow|negative integer"):
                    library(s)
            else:
                assert_close(library(s), expected, equal_nan=True)


def test_a_beta_of_zero_hides_nan(with_number):
    x, a = torch.full((2, 2), math.nan), torch.eye(2)
    library = with_number("aten.addmm(x, a, a, beta=s)", float, x=x, a=a)
    assert library(0).equal(a) and library(0.5).isnan().all()


@pytest.mark.parametrize("values", [[-math.inf, -0.0, 4], [1j, 1 + 1j, complex(math.inf, 0), 0]], ids=str)
def test_an_exponent_takes_eagers_short_cuts(with_number, values):
    x = torch.tensor(values)
    library = with_number("aten.pow(x, s)", float, x=x)
    for s in 0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.5:
        assert_close(library(s), x**s, atol=0, rtol=1e-6 * (abs(s) == 0.5), equal_nan=True)


def test_only_a_factor_or_a_divisor_is_not_rounded_to_16_bits(library_of):
    def function(x, y):
        return (
            x * y,
            x / y,
            x.xlogy(y),
            x.xlogy(1.0004),
            x.addcmul(-x, y),
            (0 * x).lerp(x, y),
            (0 * x).lerp(x, 1.0004),
        )

    x, y = torch.full((3,), 1000.0).half(), torch.tensor(1.0004)
    assert_close(thunderc.load(library_of(function, x, y))(x, y), function(x, y), atol=0, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_fma_rounds_its_product_as_eager_does(with_number, dtype):
    pytest.importorskip("torch._inductor.inductor_prims")
    torch.manual_seed(0)
    a, b = (torch.randn(5, 7) * 9).to(dtype).t(), (torch.randn(5) * 9).to(dtype)
    # With one rounding, the first would be the product's error and not 0.
    call, tensors = "prims.fma(a, b, c), prims.fma(a, aten.mul(b, s), a)", {"a": a, "b": b, "c": -(a * b)}
    results = with_number(call, int, **tensors)(3)
    assert not results[0].any()
    assert_close(results, evaluate(call, **tensors, s=3), atol=0, rtol=0, check_stride=True)
