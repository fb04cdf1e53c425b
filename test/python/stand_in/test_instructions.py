"""Compiles the same C for the host and for a GPU, and compares the host with the stand-in."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .gpu import emulate, run_kernel

LIBDEVICE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "nvvm/libdevice/libdevice.10.bc"
COUNT = 1024
PRELUDE = """
#define VECTOR(T, n) T __attribute__((ext_vector_type(n)))
typedef VECTOR(signed char, 4) i8x4; typedef VECTOR(short, 2) i16x2; typedef VECTOR(float, 4) f32x4;
typedef VECTOR(_Float16, 2) f16x2; typedef VECTOR(float, 2) f32x2;
#ifdef __NVPTX__
#define KERNEL __attribute__((nvptx_kernel))
#define EACH int i = __nvvm_read_ptx_sreg_ctaid_x() * 64 + __nvvm_read_ptx_sreg_tid_x();
#define MATH(name) __nv_##name
#else
#define KERNEL
#define EACH for (int i = 0; i < COUNT; ++i)
#define MATH(name) name
#endif
"""
DTYPES = {
    "signed char": "i1", "unsigned char": "u1", "short": "i2", "unsigned short": "u2", "int": "i4",
    "unsigned": "u4", "long": "i8", "unsigned long": "u8", "_Float16": "f2", "float": "f4", "double": "f8",
    "i8x4": "4i1", "i16x2": "2i2", "f16x2": "2f2", "f32x2": "2f4", "f32x4": "4f4",
}  # fmt: skip
INTEGERS = list(DTYPES)[:8]


def samples(kind, seed):
    """Values of every magnitude, with the edge cases among them."""
    random, dtype = np.random.default_rng(seed), np.dtype(DTYPES[kind])
    base, count = dtype.base, COUNT * dtype.itemsize // dtype.base.itemsize
    values = np.frombuffer(random.bytes(COUNT * dtype.itemsize), base).copy()
    if base.kind == "f":
        values[count // 4 :] = (random.normal(size=count) * 2.0 ** random.integers(-4, 6, count))[
            count // 4 :
        ]
        values[np.isnan(values)] = np.nan
        edges = np.array(
            [0, -0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan, np.finfo(base).smallest_subnormal], base
        )
    else:
        values[::2] >>= random.integers(0, 8 * base.itemsize, count // 2).astype(base)
        edges = np.array([0, 1, np.iinfo(base).min, np.iinfo(base).max], base)
    values[-128:] = random.choice(edges, 128)
    return values


def compare(folder, cases, declarations="", device_flags=(), ulps=0):
    """Each case is a type T, a result type, and an expression over T a, b and c."""
    source = PRELUDE + declarations
    for index, (kind, result, expression) in enumerate(cases):
        source += f"""
        KERNEL void case{index}({result} *out, {kind} *as, {kind} *bs, {kind} *cs) {{
          EACH {{ typedef {kind} T; enum {{ BITS = 8 * sizeof(T) }};
                  T a = as[i], b = bs[i], c = cs[i]; out[i] = {expression}; }} }}"""
    clang = [
        "clang-22",
        "-xc",
        "-",
        "-O1",
        "-w",
        "-fwrapv",
        "-ffp-contract=off",
        "-fno-math-errno",
        f"-DCOUNT={COUNT}",
    ]
    for flags in (
        ["-shared", "-fPIC", "-march=x86-64-v3", "-lm", "-o", "host.so"],
        ["--target=nvptx64", "-march=sm_80", "-S", "-o", "device.ptx", *device_flags],
    ):
        subprocess.run(clang + flags, input=source, text=True, cwd=folder, check=True)

    def scenario(gpu):
        host, module = ctypes.CDLL(str(folder / "host.so")), gpu.load((folder / "device.ptx").read_text())
        failures = []
        for index, (kind, result, expression) in enumerate(cases):
            inputs, expected = [samples(kind, seed) for seed in range(3)], samples(result, 0)
            host[f"case{index}"](*(array.ctypes for array in [expected, *inputs]))
            out = gpu.allocate(expected.nbytes)
            gpu.launch(module, out, *map(gpu.upload, inputs), name=f"case{index}", grid=(COUNT // 64, 1, 1))
            actual = gpu.download(out, expected.size, expected.dtype)
            agrees = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
            if ulps:
                with np.errstate(all="ignore"):
                    agrees |= abs(actual - expected) <= ulps * np.spacing(abs(expected))
            wrong = np.flatnonzero(~agrees & ~(np.isnan(actual) & np.isnan(expected)))
            failures += [
                f"{kind} {expression}, element {i}: {actual[i]}, not {expected[i]}" for i in wrong[:1]
            ]
        return failures

    assert emulate(scenario) == []


def test_integers(tmp_path):
    expressions = [
        "a * b + c", "(a & b | ~c) ^ -a", "b > 0 ? a / b : 0", "b > 0 ? a % b : 0", "a / 7 + b % 10",
        "a << (b & BITS - 1)", "a >> (b & BITS - 1)", "a >> 3 & 15", "(T)(a << BITS - 7) >> BITS - 4",
        "a < b ? b : a < c ? a : c", "a < 0 ? -a : a", "(a <= b) + 2 * (a == c) + 4 * (b >= c != a > b)",
        "(__int128)a * b >> BITS", "((unsigned __int128)a * b + c - ((__int128)b << 9)) >> 60",
        "__builtin_popcountl(a) + __builtin_clzl(b | 1) * __builtin_ctz(c | 256)",
        "__builtin_rotateleft32(a, b) ^ __builtin_rotateright32(c, b)", "__builtin_bswap32(a)",
        "(T[]){a, b, c, 5}[c & 3]", "({ static const T table[] = {3, -1, 4, 1}; table[a & 3]; })",
        "__builtin_bitreverse64(a) >> 40",
    ]  # fmt: skip
    cases = [(kind, kind, expression) for kind in INTEGERS for expression in expressions]
    compare(tmp_path, cases + [(kind, kind, "a * b + c.y + (T)(a >> 1 < b)") for kind in ("i8x4", "i16x2")])


def test_floats(tmp_path):
    arithmetic = ["a + b", "a - b", "a * b", "a / b", "-a", "__builtin_elementwise_copysign(a, b)"]
    arithmetic += [f"__builtin_elementwise_{name}(a, b)" for name in ("maximum", "minimum")]
    arithmetic += [
        f"__builtin_elementwise_{name}(a)" for name in ("abs", "sqrt", "floor", "ceil", "trunc", "rint")
    ]
    scalars = ["_Float16", "float", "double"]
    cases = [(kind, kind, each) for kind in [*scalars, "f16x2", "f32x4"] for each in arithmetic]
    cases += [(kind, kind, "__builtin_elementwise_fma(a, b, c)") for kind in ("float", "double")]
    comparisons = [
        f"{sign}(a {relation} b)" for sign in ("", "!") for relation in ("<", "<=", "==", ">", ">=")
    ]
    comparisons += ["__builtin_isunordered(a, b)", "__builtin_islessgreater(a, b)", "__builtin_isinf(a) != 0"]
    cases += [(kind, "int", each) for kind in scalars for each in comparisons]
    cases += [("f16x2", "i16x2", "a < b"), ("f32x2", "f16x2", "__builtin_convertvector(a, f16x2)")]
    cases += [(a, b, "a") for a in INTEGERS + scalars for b in scalars]
    cases += [(a, b, "a") for a in INTEGERS for b in INTEGERS]
    cases += [(a, b, "a > -1 && a < 127 ? a : 0") for a in scalars for b in INTEGERS]
    compare(tmp_path, cases)


@pytest.mark.skipif(not LIBDEVICE.exists(), reason="needs the CUDA Toolkit")
def test_libdevice_against_libm(tmp_path):
    unary = "exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
    unary += " asinh acosh atanh erf erfc cbrt sqrt round logb tgamma"
    calls = [(name, "a") for name in unary.split()] + [("lgamma", "a < 0 ? -a : a")]
    calls += [(name, "a, b") for name in ("pow", "atan2", "hypot", "fmod", "remainder", "fdim", "nextafter")]
    declarations, cases = "", []
    for kind, suffix in (("float", "f"), ("double", "")):
        for name, arguments in calls:
            declarations += f"{kind} MATH({name}{suffix})({', '.join([kind] * (arguments.count(',') + 1))});"
            cases.append((kind, kind, f"MATH({name}{suffix})({arguments})"))
    # The largest error that NVIDIA documents for any of these.
    compare(
        tmp_path, cases, declarations, ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBDEVICE], ulps=10
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("add.rp.f32 %r1, 0f3F800000, 0f00000001;", 0x3F800001),
        ("fma.rm.f32 %r1, 0f3F800000, 0f3F800000, 0f80000001;", 0x3F7FFFFF),
        ("div.rz.f32 %r1, 0f3F800000, 0f40400000;", 0x3EAAAAAA),
        ("cvt.rz.f32.u64 %r1, -1;", 0x5F7FFFFF),
        ("cvt.rm.f32.u64 %r1, 0;", 0),
        ("cvt.rz.f16.f32 %h0, 0f7F000000; cvt.u32.u16 %r1, %h0;", 0x7BFF),
        ("mul.ftz.f32 %r1, 0f80000001, 0f7F000000;", 0x80000000),
        ("mul.ftz.f32 %r1, 0f00800000, 0f3F000000;", 0),
        ("sub.f32 %r1, 0f7F800000, 0f7F800000;", 0x7FFFFFFF),
        ("min.f32 %r1, 0f7FC00000, 0f3F800000;", 0x3F800000),
        ("cvt.sat.f32.f32 %r1, 0f40000000;", 0x3F800000),
        ("cvt.rzi.s32.f32 %r1, 0f7F000000;", 0x7FFFFFFF),
        ("cvt.rzi.u32.f32 %r1, 0fC0000000;", 0),
        ("cvt.rzi.s32.f32 %r1, 0f7FC00000;", 0),
        ("cvt.rzi.s32.f64 %r1, 0d7FF8000000000000;", 0x80000000),
        ("cvt.sat.u8.s32 %r1, 300;", 255),
        ("cvt.rn.bf16x2.f32 %r1, 0f3F808000, 0f3F818000;", 0x3F803F82),
        ("cvt.rn.bf16.f32 %h0, 0f00018000; cvt.u32.u16 %r1, %h0;", 2),
        ("mov.b32 %r0, 0x40004040; fma.rn.bf16x2 %r1, %r0, %r0, %r0;", 0x40C04140),
        ("rcp.approx.ftz.f64 %d0, 0d4008000000000000; cvt.u32.u64 %r1, %d0;", 0),
        ("cvt.rn.f16x2.f32 %r1, 0f3F800000, 0fC0000000;", 0x3C00C000),
        ("cvt.rna.tf32.f32 %r1, 0fBF801000;", 0xBF802000),
        ("ex2.approx.ftz.f32 %r1, 0fC3000000;", 0),
        ("lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x6A;", 0x6A),
        ("dp4a.u32.s32 %r1, 0xFF000002, 0xFF000003, 1000;", 751),
        ("shl.b32 %r1, 1, 32;", 0),
        ("shr.s32 %r1, -2, 100;", 0xFFFFFFFF),
        ("bfe.s32 %r1, 0x80000000, 28, 8;", 0xFFFFFFF8),
        ("bfi.b32 %r1, 0xAB, -1, 8, 4;", 0xFFFFFBFF),
        ("bfind.shiftamt.u32 %r1, 4;", 29),
        ("prmt.b32 %r1, 0x00008000, 0x12, 0x9140;", 0xFF801200),
        ("shf.l.clamp.b32 %r1, 5, 7, 40;", 5),
        ("sub.cc.u32 %r0, 0, 1; subc.u32 %r1, 5, 1;", 3),
        ("mad.lo.cc.u32 %r0, -1, 2, 2; madc.hi.u32 %r1, -1, 2, 0;", 2),
        ("st.global.b32 [%mine], 1; red.global.add.f32 [%mine], 0f00000001; ld.global.b32 %r1, [%mine];", 0),
    ],
)
def test_what_c_cannot_say(body, expected):
    assert run_kernel(body + "st.global.b32 [%mine], %r1;")[0] % 2**32 == expected
