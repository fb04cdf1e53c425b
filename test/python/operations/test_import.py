"""Import's own decompositions, and Thunder's leaves that no FX graph holds, against eager."""

import math

import pytest
import thunderc
import torch
from torch import special

INF, NAN = math.inf, math.nan
THUNDER_DTYPES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.bool: "b8",
}


@pytest.fixture
def check(library_of):
    """Compiles a function, or a trace that means the same, and compares results and written arguments."""

    def compare(function, *arguments, trace=None):
        ours, theirs = ([argument.clone() for argument in arguments] for _ in range(2))
        library = thunderc.load(str(library_of(trace or function, *arguments)))
        torch.testing.assert_close(library(*ours), function(*theirs), equal_nan=True)
        torch.testing.assert_close(ours, theirs, equal_nan=True)

    return compare


@pytest.fixture
def check_thunder(check):
    """`body` is the lines of a trace whose parameters are the keywords."""

    def compare(body, function, **arguments):
        lines = [f'# {name}: "cpu {THUNDER_DTYPES[x.dtype]}{list(x.shape)}"' for name, x in arguments.items()]
        trace = "\n  ".join([f"def computation({', '.join(arguments)}):", *lines, *body])
        check(function, *arguments.values(), trace=trace)

    return compare


def wide_range(dtype):
    magnitudes = torch.cat([torch.logspace(-12, 1.9, 200), torch.linspace(0.013, 30, 300)]).double()
    return torch.cat([magnitudes, -magnitudes, torch.tensor([0, -0.0, 1, -1, 2, NAN])]).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_special_functions(check, dtype):
    names = "erfinv ndtri ndtr log_ndtr erfcx entr i0 i0e i1 i1e spherical_bessel_j0 sinc logit".split()
    check(lambda x: [getattr(special, name)(x) for name in names], wide_range(dtype))


def test_derivatives_of_log_gamma(check):
    # Eager's float32 versions are too coarse to compare with.
    check(lambda x: [special.polygamma(n, x) for n in (0, 2, 3, 5)], wide_range(torch.float64))


def test_bessel_j(library_of):
    # Eager's are off by up to 4e-7. The reference is Bessel's integral, by the midpoint rule.
    x = wide_range(torch.float64)
    angles = (torch.arange(128, dtype=torch.float64) + 0.5) * math.pi / 128
    expected = [torch.cos(order * angles - x[:, None] * angles.sin()).mean(1) for order in (0, 1)]
    library = thunderc.load(str(library_of(lambda x: [special.bessel_j0(x), special.bessel_j1(x)], x)))
    torch.testing.assert_close(library(x), expected, rtol=0, atol=1e-10, equal_nan=True)


def test_inverse_error_functions_in_their_tails(check):
    tiny = torch.logspace(-300, -0.4, 200, dtype=torch.float64)
    check(lambda p: [special.ndtri(p), special.ndtri(1 - p), torch.erfinv(p - 1)], tiny)


def test_special_functions_that_have_versions_for_f32(library_of):
    def function(p, a):
        return [
            special.ndtri(p),
            torch.erfinv(p - 1),
            torch.igamma(a[:, None], a),
            torch.igammac(a[:, None], a),
        ]

    p = torch.cat([torch.logspace(-44, 0, 999), torch.tensor([0, -1, 2, 3, NAN])])
    a = torch.cat([torch.logspace(-7, 5, 97), torch.tensor([-1, 0, 0.999, 99, 101, INF])])
    ours = thunderc.load(str(library_of(function, p, a)))(p, a)
    exact = function(p.double(), a.double())
    exact[1] = torch.erfinv((p - 1).double())
    torch.testing.assert_close(ours, [x.float() for x in exact], rtol=1e-6, atol=1e-6, equal_nan=True)


def test_searches_of_long_lists(check):
    def function(x, members, counts):
        return [
            torch.isin(x, members),
            torch.isin(x.long(), counts, invert=True),
            torch.gcd(counts, x.long()[:300]),
        ]

    x, members = torch.randint(-500, 500, (2, 900)).float()
    members[:400], x[:3] = NAN, torch.tensor([0, 2**40, -(2**50)])
    check(function, x, members, torch.randint(-500, 500, (300,)))


def test_zeta(check):
    s = torch.tensor([0.5, 1, 1.001, 2, 2.5, 3, 8, 41, 300, 1e13, 1e20, NAN], dtype=torch.float64)
    q = torch.tensor([-30.25, -2, -0.7, 0, 0.1, 1, 3.5, 12, 1e4, NAN], dtype=torch.float64)
    check(special.zeta, s[:, None], q)


def test_incomplete_gamma(check):
    edges = torch.tensor([-1, 0, 0.999, 1, 99, 101, INF], dtype=torch.float64)
    values = torch.cat([torch.logspace(-7, 5, 49, dtype=torch.float64), edges])
    check(lambda a, x: [torch.igamma(a, x), torch.igammac(a, x)], values[:, None], values)


def test_incomplete_gamma_in_full_precision(library_of):
    # Eager's own series is this exact only for a small `a`.
    a, x = (torch.linspace(0.05, end, 120, dtype=torch.float64) for end in (6, 9))
    library = thunderc.load(str(library_of(lambda a, x: [torch.igamma(a, x)], a[:, None], x)))
    torch.testing.assert_close(library(a[:, None], x), [torch.igamma(a[:, None], x)], rtol=0, atol=1e-14)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_division_and_exponents(check, dtype):
    values = torch.tensor(
        [0, -0.0, 0.1, -0.3, 1, -1, 2.5, 7, -9, 1000, torch.finfo(dtype).tiny / 4, INF, -INF, NAN]
    )

    def functions(a, b):
        quotients = [torch.div(a, y, rounding_mode=mode) for mode in ("floor", "trunc") for y in (b, 0.1)]
        return [
            *quotients,
            a % 0.3,
            torch.logaddexp(a, b),
            torch.xlogy(a, b),
            torch.fmax(a, b),
            *torch.frexp(a),
        ]

    check(functions, *torch.cartesian_prod(values, values).to(dtype).T.contiguous())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64])
def test_integer_division_and_gcd(check, dtype):
    fibonacci = [1, 2]
    while sum(fibonacci[-2:]) <= torch.iinfo(dtype).max:
        fibonacci.append(sum(fibonacci[-2:]))
    values = torch.tensor([1, 6, 7, 12, -1, -7, -18, *fibonacci[-2:]]).to(dtype)
    check(lambda a, b: [a // b, a % b, torch.gcd(a, b), torch.lcm(a % 9, b % 9)], values[:, None], values)


def test_views_as_other_dtypes(check):
    dtypes = [torch.uint8, torch.int16, torch.int32, torch.int64, torch.complex64]
    check(
        lambda x: [x.view(dtype) for dtype in dtypes] + [x.view(torch.cfloat).view(torch.int16)],
        torch.randn(3, 4),
    )


def test_foreach(check):
    def step(a, b, g, h):
        torch._foreach_mul_([a, b], [0.9, 0.8])
        torch._foreach_addcmul_([a, b], [g, h], [g, h], 0.1)
        return torch._foreach_add([a, b], [g, h], alpha=2)

    check(step, torch.randn(5), torch.randn(2, 3), torch.randn(5), torch.randn(2, 3))


def test_numbers_from_item(check_thunder):
    body = [
        "i = prims.item(n)",
        "j = (i * 3 - 1) // 2 % 5",
        "t = ltorch.mul(x, j / 4)",
        "return (t, j, i < 0)",
    ]
    check_thunder(body, lambda x, n: (x * 1.0, 4, True), x=torch.randn(3), n=torch.tensor(-7))


def test_powers_of_python_numbers(library_of):
    trace = 'def f(x: "i64[]"):\n  n = aten.item(x)\n  return n ** -1, n ** 3, math.pow(n, 2), 2 ** n'
    library = thunderc.load(library_of(trace))
    assert repr(library(torch.tensor(4))) == "(0.25, 64, 16.0, 16)"
    with pytest.raises(thunderc.AssertionFailedError, match="to the power -1 is a float"):
        library(torch.tensor(-1))


def test_equal_with_two_symbols(library_of):
    library = thunderc.load(library_of('def f(x: "f32[s0]", y: "f32[s1]"):\n  return aten.equal(x, y)'))
    assert library(torch.ones(3), torch.ones(3)) is True


@pytest.mark.parametrize(
    "key",
    [
        "1",
        "(slice(1, None, 2), None, -1)",
        "(..., [2, 0])",
        "[1, 0]",
        "(i, slice(None, None, None), i)",
        "(0, i, slice(None, 3, None))",
    ],
)
def test_subscripts(check_thunder, key):
    def function(x, i):
        subscript, changed = eval(key), x.clone()
        changed[subscript] = 7
        return x[subscript], changed

    body = [f"a = ltorch.getitem(x, {key})", f"b = prims.copy_with_setitem(x, {key}, 7)", "return (a, b)"]
    check_thunder(body, function, x=torch.randn(3, 4, 5), i=torch.tensor([2, -2]))


def test_eager_overrides_thunders_decompositions(check_thunder):
    x = torch.randn(1, 2, 4, 4)
    x[0, 0, 0, :2] = torch.tensor([NAN, -INF])
    mask = torch.ones(4, 4, dtype=torch.bool).tril(-1)
    body = [
        "a = ltorch.relu(x, False)",
        "  # t0 = prims.gt(x, 0.0)",
        "  # a = prims.where(t0, x, 0.0)",
        "b = ltorch.max_pool2d(x, 3, 2, 1, 1, False, False)",
        "  # b = prims.full((1, 2, 2, 2), float('NaN'), dtype=dtypes.float32)",
        "c = ltorch.scaled_dot_product_attention(q, q, q, mask, 0.0, False, scale=None)",
        "  # c = prims.mul(q, float('NaN'))",
        "return (a, b, c)",
    ]

    def function(x, q, mask):
        functional = torch.nn.functional
        return (
            x.relu(),
            functional.max_pool2d(x, 3, 2, 1),
            functional.scaled_dot_product_attention(q, q, q, mask),
        )

    check_thunder(body, function, x=x, q=torch.randn(1, 2, 4, 4), mask=mask)


def test_grouped_products(check_thunder):
    def function(a, b, c, ends):
        return torch.cat([a[:2] @ b[0], a[2:] @ b[2]]), torch.stack(
            [a.T[:, :2] @ c[:2], c[:4] * 0, a.T[:, 2:] @ c[2:]]
        )

    body = [
        "t = prims.transpose(a, (1, 0))",
        "return prims._grouped_mm(a, b, ends), prims._grouped_mm(t, c, ends)",
    ]
    ends = torch.tensor([2, 2, 6], dtype=torch.int32)
    check_thunder(body, function, a=torch.randn(6, 4), b=torch.randn(3, 4, 5), c=torch.randn(6, 3), ends=ends)


def test_saved_pooling_indices_are_integers_whatever_thunder_says(library_of):
    trace = """
def backward_fn(saved, cotangents):
  x, indices, = saved
  # x: "cpu f32[1, 1, 4, 4]"
  # indices: "cpu f32[1, 1, 2, 2]"
  g, = cotangents
  # g: "cpu f32[1, 1, 2, 2]"
  t = max_pool2d_with_indices_backward(g, x, 3, 2, 1, 1, False, indices)
  return (t,)
"""
    x, g = torch.randn(1, 1, 4, 4, requires_grad=True), torch.randn(1, 1, 2, 2)
    y, indices = torch.nn.functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    library = thunderc.load(str(library_of(trace)))
    torch.testing.assert_close(library((x.detach(), indices), (g,)), torch.autograd.grad(y, x, g))
