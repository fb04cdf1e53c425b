"""Every elementwise function and cast, for every dtype, on awkward values, against eager."""

import math

import pytest
import thunderc
import torch
from random_programs.program import DTYPE_NAMES, Name, Program, Statement
from random_programs.reference import words

CPUS = ["native", "x86-64-v3", "x86-64-v2"]
REAL_DTYPES = [dtype for dtype in DTYPE_NAMES if not dtype.is_complex]
X, Y = Name("x"), Name("y")

EXACT_UNARY = words("abs neg sign signbit isfinite bitwise_not ceil floor round trunc reciprocal")
EXACT_BINARY = words("""
    add.Tensor sub.Tensor mul.Tensor div.Tensor fmod.Tensor remainder.Tensor nextafter.default copysign.Tensor
    bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor bitwise_left_shift.Tensor
    bitwise_right_shift.Tensor eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor
""")
TRANSCENDENTAL = words("""
    sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
""")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def awkward_values(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, 257, 2049, 65520, 2**24 + 1, 2**53 + 1]
        values += [-value for value in values] + [limits.min, limits.min + 1, limits.max - 1, limits.max]
        return torch.tensor([value for value in values if limits.min <= value <= limits.max], dtype=dtype)
    limits = torch.finfo(dtype)
    values = [0, limits.tiny * limits.eps, limits.tiny / 2, limits.tiny, 1e-7, 0.1, 0.5, 1 - limits.eps, 1]
    values += [1 + limits.eps, 1.5, 2, 2.5, 3, 9.7, 88, 100, 255.5, 3e4, 3e9, 1e30, limits.max, math.inf]
    return torch.tensor([*values, *(-float(value) for value in values), math.nan], dtype=torch.float64).to(
        dtype
    )


def all_pairs(values):
    indices = torch.cartesian_prod(torch.arange(len(values)), torch.arange(len(values)))
    return {
        X: torch.stack([values[k] for k in indices[:, 0]]),
        Y: torch.stack([values[k] for k in indices[:, 1]]),
    }


def compare(calls, arguments, cpu, agrees):
    """Compiles those of the (operator, args, kwargs) that eager accepts, and compares each by `agrees`."""
    program = Program(arguments)
    references = []
    # Gaps make eager take its scalar loops. Its vector ones have flaws of their own: fmod(0.5, 1e-45) is NaN.
    gapped = {name: torch.stack([value, value], -1)[..., 0] for name, value in arguments.items()}
    for index, (operator, *rest) in enumerate(calls):
        statement = Statement(Name(f"t{index}"), operator, *rest)
        try:
            references.append(statement.evaluate(gapped))
        except (RuntimeError, TypeError):
            continue
        program.statements.append(statement)
        program.results.append(statement.name)
    assert references

    problems = []
    results = program.compile(["--cpu", cpu])(*arguments.values())
    for statement, got, expected in zip(program.statements, results, references, strict=True):
        assert got.dtype == expected.dtype, statement
        for index in (~agrees(got, expected)).nonzero()[:4, 0].tolist():
            inputs = [arguments[name][index].item() for name in statement.inputs]
            problems.append(
                f"{statement.lines()} of {inputs}: {got[index].item()}, not {expected[index].item()}"
            )
    assert not problems, "\n".join(problems)


def equal(got, expected):
    return (got == expected) | (got.isnan() & expected.isnan())


def identical(got, expected):
    if got.is_complex():
        return identical(got.real, expected.real) & identical(got.imag, expected.imag)
    if not got.is_floating_point():
        return got == expected
    return equal(got, expected) & ((got.signbit() == expected.signbit()) | got.isnan())


def nearly_identical(got, expected):
    """Within the error of both libraries, but never a zero of the wrong sign."""
    if not got.is_floating_point():
        return got == expected
    limits = torch.finfo(got.dtype)
    ulps = 1 if limits.bits == 16 else 5
    close = (got.double() - expected.double()).abs() <= ulps * limits.eps * expected.double().abs().clamp(
        limits.tiny
    )
    return identical(got, expected) | (close & expected.isfinite() & (got != expected))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", REAL_DTYPES, ids=str)
class TestRealDtypes:
    def test_exact_functions(self, dtype, cpu):
        calls = [(f"{name}.default", (X,)) for name in EXACT_UNARY] + [
            (name, (X, Y)) for name in EXACT_BINARY
        ]
        compare(calls, all_pairs(awkward_values(dtype)), cpu, identical)

    def test_casts(self, dtype, cpu):
        values = awkward_values(dtype)
        if dtype.is_floating_point:
            # What a number beyond i32 or NaN becomes as an integer is left open.
            fitting = values[(values > -1) & (values < 2**31)]
            targets = [other for other in REAL_DTYPES if not other.is_floating_point]
            compare(
                [("_to_copy.default", (X,), {"dtype": to}) for to in targets], {X: fitting}, cpu, identical
            )
        targets = [
            other
            for other in DTYPE_NAMES
            if other.is_floating_point
            or other.is_complex
            or other == torch.bool
            or not dtype.is_floating_point
        ]
        compare([("_to_copy.default", (X,), {"dtype": to}) for to in targets], {X: values}, cpu, identical)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_integer_division_and_powers(dtype, cpu):
    pairs = all_pairs(awkward_values(dtype))
    # Eager dies of the one quotient that overflows.
    valid = (pairs[Y] != 0) & ((pairs[X] != torch.iinfo(dtype).min) | (pairs[Y] != -1))
    calls = [("div.Tensor_mode", (X, Y), {"rounding_mode": mode}) for mode in ("trunc", "floor")]
    calls += [(name, (X, Y)) for name in ("fmod.Tensor", "remainder.Tensor", "pow.Tensor_Tensor")]
    calls += [(name, (X, Y)) for name in ("maximum.default", "minimum.default")]
    calls += [(name, (X, 7)) for name in ("remainder.Scalar", "pow.Tensor_Scalar")]
    compare(calls, {name: values[valid] for name, values in pairs.items()}, cpu, identical)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [dtype for dtype in REAL_DTYPES if dtype.is_floating_point], ids=str)
class TestFloats:
    def test_approximate_functions(self, dtype, cpu):
        calls = [(f"{name}.default", (X,)) for name in [*TRANSCENDENTAL, "erfc", "lgamma"]]
        # Eager's erf of a tiny 16-bit float is 0.
        calls += [("erf.default", (X,))] if dtype.itemsize > 2 else []
        calls += [(name, (X, Y)) for name in ("pow.Tensor_Tensor", "atan2.default", "hypot.default")]
        calls += [
            ("pow.Tensor_Scalar", (X, power))
            for power in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 2.5, 1.5, -1.5, 4, 5)
        ]
        compare(calls, all_pairs(awkward_values(dtype)), cpu, nearly_identical)

    def test_ldexp(self, dtype, cpu):
        """Its power of two may be far outside the dtype's range."""
        counts = torch.tensor(
            [0, 1, 14, 24, 25, 127, 128, 149, 150, 151, 277, 1023, 1074, 1075, 2097, 2**31 - 1]
        )
        values, counts = awkward_values(dtype), torch.cat([counts, -counts])
        pairs = {X: values.repeat(len(counts)), Y: counts.repeat_interleave(len(values))}
        compare([("ldexp.Tensor", (X, Y))], pairs, cpu, identical)

    def test_extremes(self, dtype, cpu):
        """Which of two zeros eager picks depends on where they lie in the tensor."""
        calls = [("maximum.default", (X, Y)), ("minimum.default", (X, Y)), ("relu.default", (X,))]
        calls += [("clamp.default", (X, -1.5, 2))]
        compare(calls, all_pairs(awkward_values(dtype)), cpu, equal)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_and_every_tie(half, cpu):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(half)
    compare([("_to_copy.default", (X,), {"dtype": torch.float32})], {X: every}, cpu, identical)

    ties = ((every.double() + every.roll(1).double()) / 2).float()
    largest_tie = torch.tensor([65520, 2.0**128 - 2.0**119])
    centres = torch.cat([every.float(), ties, largest_tie, -largest_tie]).view(torch.int32)
    around = torch.cat([centres - 1, centres, centres + 1]).view(torch.float32)
    compare([("_to_copy.default", (X,), {"dtype": half})], {X: around}, cpu, identical)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
class TestComplex:
    @staticmethod
    def grid(parts, dtype):
        parts = torch.tensor([*parts, *(-part for part in parts)], dtype=dtype.to_real())
        return torch.complex(*torch.cartesian_prod(parts, parts).unbind(1))

    @staticmethod
    def close(got, expected):
        if not got.is_complex():
            return nearly_identical(got, expected)
        limits = torch.finfo(got.dtype)
        close = (got - expected).abs() <= 64 * limits.eps * expected.abs().clamp(limits.tiny)
        parts = nearly_identical(got.real, expected.real) & nearly_identical(got.imag, expected.imag)
        return parts | (close & expected.isfinite())

    def test_functions_on_branch_cuts_and_far_out(self, dtype):
        limits = torch.finfo(dtype)
        names = ["abs", "neg", "sgn", "reciprocal", *TRANSCENDENTAL]
        # Eager's own formulas for the functions left out lose their digits there, or overflow early.
        for parts, left_out in [
            ([], []),
            ([limits.tiny, 1e-9], ["acos"]),
            ([math.log(limits.max) + 0.2, limits.max / 4], ["exp2", "expm1"]),
        ]:
            calls = [(f"{name}.default", (X,)) for name in names if name not in left_out]
            compare(calls, {X: self.grid([0.0, 0.3, 1, 1.7, 30, *parts], dtype)}, "native", self.close)

    def test_arithmetic(self, dtype):
        calls = [(f"{name}.Tensor", (X, Y)) for name in ("add", "sub", "mul", "div", "eq", "ne")]
        calls += [("pow.Tensor_Tensor", (X, Y))]
        calls += [("pow.Tensor_Scalar", (X, power)) for power in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 2.5)]
        compare(calls, all_pairs(self.grid([0.0, 0.3, 1, 2.5], dtype)), "native", self.close)

    @staticmethod
    def with_specials(parts, dtype):
        parts = torch.tensor([*parts, *(-part for part in parts), math.nan], dtype=dtype.to_real())
        return torch.complex(*torch.cartesian_prod(parts, parts).unbind(1))

    @staticmethod
    def alike(got, expected):
        """Part by part, with the same NaNs, infinities and signed zeros."""
        got, expected = torch.view_as_real(got), torch.view_as_real(expected)
        scale = expected.nan_to_num(0, 0, 0).abs().amax(-1, keepdim=True)
        close = (got != expected) & ((got - expected).abs() <= 1e-5 * scale + 1e-6)
        return (identical(got, expected) | close).all(-1)

    def test_functions_of_infinities_and_nan(self, dtype):
        # Eager's vector code for the acos of complex128 gives 0 where its plain code gives -0.
        names = [name for name in TRANSCENDENTAL if (name, dtype) != ("acos", torch.complex128)]
        calls = [(f"{name}.default", (X,)) for name in [*names, "reciprocal", "sigmoid", "sinc"]]
        calls += [("pow.Tensor_Scalar", (X, power)) for power in (2, 3, 0.5, -0.5, -2, 1 + 2j)]
        calls += [("pow.Scalar", (1, X))]
        compare(calls, {X: self.with_specials([0.0, 0.6, 1, 2.5, math.inf], dtype)}, "native", self.alike)

    def test_arithmetic_on_infinities_and_nan(self, dtype):
        calls = [(f"{name}.Tensor", (X, Y)) for name in ("add", "sub", "mul", "div")]
        calls += [("rsub.Scalar", (X, 2)), ("addcmul.default", (X, X, Y)), ("addcdiv.default", (X, X, Y))]
        pairs = all_pairs(self.with_specials([0.0, 1.5, math.inf], dtype))
        compare(calls, pairs, "native", self.alike)

        def without_signs(got, expected):
            """A zero here can have its sign from a NaN."""
            return self.alike(*(torch.view_as_complex(torch.view_as_real(z) + 0) for z in (got, expected)))

        compare([("pow.Tensor_Tensor", (X, Y))], pairs, "native", without_signs)

    def test_the_sign_of_an_infinity_is_one_of_eagers(self, dtype, library_of):
        """Its vector loop divides each part by the length, and its scalar one divides by a complex number."""
        z = torch.full((64,), complex(math.inf, 1), dtype=dtype)
        assert self.alike(thunderc.load(library_of(lambda z: z.sgn(), z))(z), z.sgn()).all()
        assert z[::2].sgn().imag.isnan().all()

    def test_products(self, dtype):
        rows = self.grid([0.0, 0.3, 1, 2.5], dtype).reshape(16, 4)
        calls = [("prod.dim_int", (X, 0)), ("prod.dim_int", (X, 1)), ("cumprod.default", (X, 1))]
        compare(calls, {X: rows}, "native", self.close)
        whole = self.grid([1.0, 2, 3], dtype)[:35].reshape(5, 7)
        compare(calls, {X: whole}, "native", equal)

    def test_products_of_any_length(self, dtype, library_of):
        text = f'def f(z: "{DTYPE_NAMES[dtype]}[2, s0]"):\n  return aten.prod(z, 1), aten.cumprod(z, 1)'
        library = thunderc.load(library_of(text))
        for length in 0, 1, 2, 7, 16:
            z = self.grid([1.0, 2], dtype)[:length].repeat(2, 1)
            assert all(map(torch.equal, library(z), (z.prod(1), z.cumprod(1))))
