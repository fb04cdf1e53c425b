"""Every schedule, at sizes that bring out its threads, tails, splits and partial results."""

import math
import os
import re
import subprocess
import sys

import pytest
import thunderc
import torch
import torch.nn.functional as F
from conftest import ROOT
from torch.utils._pytree import tree_leaves

bf16, f64, i64, u8, b8 = torch.bfloat16, torch.float64, torch.int64, torch.uint8, torch.bool


def norm_gradient(grad, x):
    scaled = grad * x
    return grad - scaled.mean(-1, keepdim=True) * x, scaled.sum(0), grad.amax(0)


def normalize_in_place(x):
    return x.sub_(x.mean(-1, keepdim=True)).div_(x.abs().amax(-1, keepdim=True)) + 1


def update_while_summing(x, mean):
    return (x - mean).sum(0), mean.mul_(0.5)


def count_while_summing(x, steps):
    return x.sum() / steps, steps.add_(1)


def per_channel(x, bias):
    scale = bias * 2 + 1
    return x * (x + scale).sum((1, 2), keepdim=True) * -scale


def short_rows_and_sums(x, weight):
    scale = (x * x).sum(-1, keepdim=True).rsqrt() * weight
    return (x * scale).where(scale > 0, x.amax(-1, keepdim=True)), scale


def add_rows(table, rows):
    return table.index_add(0, (rows[:, 0].abs() * 20).long() % len(table), rows)


# A schedule that the case must use on a CPU, the program, and its arguments' sizes and dtypes.
CASES = {
    "tail": ("pointwise", lambda x, y: x * y + x, [(100_003,), (100_003,)]),
    "bias": ("pointwise", lambda x, y: (x + y).tanh(), [(301, 333), (333,)]),
    "short_rows": ("pointwise", lambda x, y: x * y, [(20_001, 3), (3,)]),
    "pairs": ("pointwise", lambda x: torch.stack((x[:, 1::2], -x[:, ::2]), -1), [(67, 138)]),
    "planes_to_pixels": ("pointwise", lambda x: (x + 1).permute(1, 0).contiguous(), [(3, 5003, u8)]),
    "pixels_to_planes": ("pointwise", lambda x: (x + 1).permute(1, 0).contiguous(), [(5003, 3, u8)]),
    "some_fields": ("pointwise", lambda x: x[:, 1].mul_(x[:, 3]) + 0, [(1003, 4)]),
    "cross": ("pointwise", lambda x, y: F.normalize(torch.linalg.cross(x, y)), [(1003, 3), (1003, 3)]),
    "streaming_pairs": ("pointwise", lambda x: torch.stack((x, -x), -1), [(2731, 1024)]),
    "narrow_tails": ("pointwise", lambda x, y: (x + y).flip(1), [(50, 77, u8), (77, u8)]),
    "reflection": ("pointwise", lambda x: F.pad(x, (3, 21, 2, 2), mode="reflect"), [(2, 9, 150)]),
    "near_gather": ("pointwise", lambda x, i: x[i.sort().values % 99] + x[i % 99], [(99,), (1000, i64)]),
    "resize": ("pointwise", lambda x: F.interpolate(x, (20, 90), mode="bilinear"), [(1, 3, 32, 45)]),
    "long_borders": (
        "pointwise",
        lambda x, w: F.conv1d(x, w, padding=3, groups=2).sin(),
        [(1, 2, 333), (2, 1, 4)],
    ),
    "bf16": ("pointwise", lambda x, y: (x * y).relu(), [(257, 264, bf16), (257, 1, bf16)]),
    "flip_and_step": ("pointwise", lambda x: x.flip(1)[:, :500] + x[:, 1::2], [(67, 1001)]),
    "cat": ("pointwise", lambda x, y: torch.cat([x.exp(), y, -x], 1) * 2, [(130, 77), (130, 200)]),
    "cat_of_many": ("pointwise", lambda x: torch.cat([x * k for k in range(11)], 1), [(40, 37)]),
    "pad": ("pointwise", lambda x: F.pad(x.sin(), (9, 20, 1, -2), value=3.0), [(3, 70, 90)]),
    "streaming": ("pointwise", lambda x: (x + 1, x * 2), [(2731, 1024)]),
    "transpose": ("transpose", lambda x, y: x + y.t(), [(300, 517), (517, 300)]),
    "transpose_bytes": ("transpose", lambda x: x.permute(0, 2, 1).contiguous(), [(3, 70, 45, u8)]),
    "transpose_f64": ("transpose", lambda x, y: x.where(y.t(), 0.5), [(99, 41, f64), (41, 99, b8)]),
    "softmax": ("row", lambda x: x.softmax(-1), [(130, 1001)]),
    "softmax_short": ("row", lambda x: x.softmax(-1), [(1001, 21)]),
    "short_rows_and_sums": ("row", short_rows_and_sums, [(3, 115, 40), (3, 115, 1)]),
    "short_rows_in_place": ("row", normalize_in_place, [(203, 15)]),
    "short_rows_f64": ("row", lambda x: (x.var(1), x.argmin(1), (x > 2).any(1)), [(70, 39, f64)]),
    "fields_of_all_rows": ("row", lambda x: (x.sum(0), x.amax(0)), [(50_003, 3)]),
    "loss": ("row", lambda x, y: (x.log_softmax(1) * y.softmax(1)).sum(), [(70, 600), (70, 600)]),
    "few_best": ("row", lambda x: (*x.topk(3), *(x[:, :20] > 0).int().sort(stable=True)), [(301, 64)]),
    "softmax_long": ("row", lambda x: x.log_softmax(-1), [(9, 50_257)]),
    "softmax_one_row": ("row", lambda x: x.softmax(-1), [(1, 400_001)]),
    "layer_norm": ("row", lambda x, y: F.layer_norm(x + y, (776,)), [(131, 776), (131, 776)]),
    "group_norm": ("row", lambda x, w: F.group_norm(x, 4, w, w), [(2, 12, 31, 33), (12,)]),
    "groups_last": (
        "column",
        lambda x, w: F.silu(F.group_norm(x.permute(0, 3, 1, 2), 6, w, w)),
        [(2, 31, 33, 60), (60,)],
    ),
    "many_exponentials": (
        "pointwise",
        lambda x: [(x * k).tanh().exp() for k in range(1, 10)],
        [(37, 1001)],
    ),
    "in_place": ("row", normalize_in_place, [(100, 515)]),
    "total": ("row", lambda x: (x.sum(), x.amin(), (x > 4).any()), [(1_000_003,)]),
    "outer_and_inner": ("row", lambda x: x.var((0, 2)), [(33, 6, 700)]),
    "argmax": ("row", lambda x: x.argmax(1), [(70, 999)]),
    "column": ("column", lambda x: torch.var_mean(x, 0), [(1500, 333)]),
    "column_wide": ("column", lambda x: (x.sum(1), x.amax(1)), [(2, 50, 5003, i64)]),
    "column_narrow": ("column", lambda x: x.sum(0), [(30_000, 24, bf16)]),
    "column_softmax": ("column", lambda x: x.softmax(1), [(3, 100, 700)]),
    "column_softmax_long": ("column", lambda x: x.softmax(0), [(700, 300)]),
    "column_bool": ("column", lambda x: (x > 2.5).any(0), [(100, 300)]),
    "pooling": ("column", lambda x: F.max_pool2d(x, 5, 2, 1), [(1, 5, 61, 67)]),
    "blur": ("column", lambda x, w: F.conv2d(x, w, padding=2, groups=3), [(2, 3, 30, 77), (3, 1, 5, 5)]),
    "few_planes": ("pointwise", lambda x, w: F.conv2d(x, w, padding=1), [(1, 3, 30, 77), (2, 3, 3, 3)]),
    "row_column": ("row_column", norm_gradient, [(1001, 516), (1001, 516)]),
    "row_column_narrow": ("row_column", lambda x: (x.mean(0).tanh(), x.mean(1).tanh()), [(1000, 20)]),
    "cut_with_update": ("column", update_while_summing, [(8192, 64), (64,)]),
    "cut_with_counter": ("row", count_while_summing, [(400_000,), ()]),
    "row_of_two_axes": ("row", per_channel, [(8, 4, 200), (4, 1)]),
    "gathered_rows": ("row", lambda x, i: x.index_select(0, i % 10).sum(1), [(10, 5001), (7, i64)]),
    "matmul": ("contraction", lambda a, b: (a @ b).relu(), [(67, 130), (130, 203)]),
    "linear": ("contraction", F.linear, [(2, 19, 70), (81, 70), (81,)]),
    "matmul_long": ("contraction", torch.bmm, [(2, 7, 3000, f64), (2, 3000, 20, f64)]),
    "convolution": ("contraction", lambda x, w: F.conv2d(x, w, None, 2, 1), [(2, 5, 23, 29), (14, 5, 3, 3)]),
    "scan_rows": ("scan", lambda x: x.cumsum(1), [(50, 1001)]),
    "scan_integers": ("scan", lambda x: (x.cumsum(1), x.cummax(1).values), [(3, 1003, i64)]),
    "scan_products": ("scan", lambda x: (x / 64 + 1).flip(1).cumprod(1), [(40, 45)]),
    "scan_columns": ("scan", lambda x: x.cumsum(0), [(100, 1301)]),
    "scatter": ("scatter", add_rows, [(50, 140), (2000, 140)]),
    "scatter_few_columns": ("scatter", add_rows, [(37, 33), (9000, 33)]),
    "scan_long": ("scan", lambda x: (x * 2).cumsum(0), [(300_007,)]),
    "scan_long_integers": ("scan", lambda x: (x.cumsum(1), x.cummin(1).values), [(2, 70_000, i64)]),
    "scan_long_columns": ("scan", lambda x: x.cumsum(0), [(80_000, 8)]),
    "many_terms": (
        "contraction",
        lambda a, b, c: (a.t() @ b + c).relu(),
        [(20_011, 20), (20_011, 24), (24,)],
    ),
    "side_by_side": ("pointwise", lambda *xs: [x.exp() for x in xs], [(1500 + k,) for k in range(30)]),
    "all_pairs": ("row", lambda a, b: torch.cdist(a, b, 1), [(131, 70), (120, 70)]),
    "skipped_side": ("pointwise", lambda x: torch.where(x > 2.5, x.log1p().sin(), -x), [(50, 333)]),
    "skipped_in_a_row": ("row", lambda x: F.elu(x + 2).softmax(1), [(50, 333)]),
    "lanes_against_a_number": (
        "pointwise",
        lambda x, n: x.where(torch.arange(x.shape[1]) - 3 < (n - 30) * 2 ** (n % 3 * 20), 0),
        [(90, 77), (90, 1, i64)],
    ),
    "rolled": ("pointwise", lambda x: x.roll((2, -13), (0, 1)), [(9, 150)]),
    "large_table": ("pointwise", lambda x, i: x[i * 37 % len(x)], [(9000, 40), (301, i64)]),
    "sort_long": ("pointwise", lambda x: (x.argsort(stable=True), x.topk(20)), [(2, 150_001)]),
    "sort_floats": ("pointwise", lambda x: (x.argsort(stable=True), x.topk(20)), [(3, 5000)]),
    "sort": ("pointwise", lambda x: x.sort(dim=1, stable=True), [(5, 777, u8)]),
}


def arguments_of(name):
    torch.manual_seed(0)

    def make(*sizes):
        if not sizes or not isinstance(sizes[-1], torch.dtype):
            return torch.randn(sizes)
        values, dtype = torch.randn(sizes[:-1]), sizes[-1]
        return (
            values > 0
            if dtype == b8
            else (values if dtype.is_floating_point else values.abs() * 40).to(dtype)
        )

    return [make(*sizes) for sizes in CASES[name][2]]


def check_against_eager(library, name):
    function, ours = CASES[name][1], arguments_of(name)
    exact = [x.double() if x.dtype == torch.float32 else x for x in arguments_of(name)]
    got, want = thunderc.load(library)(*ours), function(*exact)
    for a, b in zip(tree_leaves([got, ours]), tree_leaves([want, exact]), strict=True):
        # A sum's error goes with the size of its terms, which the largest result stands for.
        scale = float(b.abs().max()) if b.is_floating_point() else 0
        tolerance = {torch.float32: 2e-6, bf16: 2**-7, f64: 1e-13}.get(a.dtype, 0)
        torch.testing.assert_close(a, b.to(a.dtype), rtol=0, atol=tolerance * scale)


FLAGS = {"default": (), "avx2": ("--cpu", "x86-64-v3"), "sse": ("--cpu", "x86-64-v2"), "unfused": ("-O0",)}


@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
@pytest.mark.parametrize("name", CASES)
def test_matches_eager(library_of, name, flags):
    check_against_eager(library_of(CASES[name][1], *arguments_of(name), flags=flags), name)


@pytest.mark.parametrize("name", CASES)
def test_matches_eager_with_symbolic_sizes(library_of, name):
    check_against_eager(library_of(CASES[name][1], *arguments_of(name), tracing_mode="symbolic"), name)


@pytest.mark.parametrize("name", CASES)
def test_uses_its_schedule(library_of, name):
    kind, function, _ = CASES[name]
    kernels = library_of(
        function, *arguments_of(name), flags=["--emit=kernels", "--cpu", "znver4"]
    ).read_text()
    assert re.search(f"#kernel.cpu_(blocked_)?{kind}<", kernels)


@pytest.mark.parametrize("name", CASES)
def test_another_candidate_matches_eager(library_of, name):
    kernels = library_of(CASES[name][1], *arguments_of(name), flags=["--emit=kernels"]).read_text()
    # The nests of a GPU's launch are indented further, and keep theirs.
    unscheduled = re.sub(r"(?m)^(    kernel.nest .*?)schedule #.*?>(?= attributes| \{$)", r"\1", kernels)
    candidate = 1 + list(CASES).index(name) % 5
    command = [ROOT / "build/bin/thunderc-opt", f"--schedule-kernels=candidate={candidate}", "--plan-memory"]
    check_against_eager(library_of(subprocess.check_output(command, input=unscheduled, text=True)), name)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x: x.cumprod(0), [math.inf] * 8 + [1e-42] * 8),
        (lambda x: x.cummax(0).values, [-0.0, 0.0, 0.0, -0.0] * 4),
        (lambda x: torch.ops.aten.upsample_nearest1d(x[None, None], [40], 1e-9), range(10)),
    ],
    ids=["cumprod", "cummax", "nearest"],
)
def test_extreme_values_have_eagers_bits(library_of, function, values):
    x = torch.tensor(values, dtype=torch.float32)
    got = thunderc.load(library_of(function, x))(x)
    assert torch.equal(got.view(torch.int32), function(x).view(torch.int32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_running_extremes_take_the_last_of_equals(library_of, dtype):
    def function(x):
        return *x.cummax(1), *(-x).cummin(1)

    x = torch.tensor([-1, -0.0, 0.0], dtype=dtype)[torch.randint(3, (3, 203))]
    x[1, 70], x[2, [90, 150]] = 5, math.nan
    for got, expected in zip(thunderc.load(library_of(function, x))(x), function(x), strict=True):
        torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(got[:2].signbit(), expected[:2].signbit())


def test_long_sums_keep_their_precision(library_of):
    x = torch.full((8, 1 << 21), 0.1)
    got = thunderc.load(library_of(lambda x: x / x.sum(1, keepdim=True), x))(x)
    torch.testing.assert_close(got, torch.full_like(x, 2**-21), rtol=1e-6, atol=0)


@pytest.mark.parametrize("dim", [0, 1])
def test_variance_survives_a_large_mean(library_of, dim):
    torch.manual_seed(0)
    x = torch.randn(700, 300) + 1e6
    got = thunderc.load(library_of(lambda x: x.var(dim), x))(x)
    torch.testing.assert_close(got, x.double().var(dim).float(), rtol=1e-5, atol=0)


SHARED = """total column row_column softmax_one_row scatter scatter_few_columns scan_long many_terms
side_by_side sort_long"""


@pytest.mark.parametrize("name", SHARED.split())
def test_bits_do_not_depend_on_the_thread_count(library_of, tmp_path, name):
    library = library_of(CASES[name][1], *arguments_of(name))
    outputs = []
    for threads in "1", "2", "5", "27":
        folder = tmp_path / threads
        folder.mkdir()
        command = [ROOT / "build/bin/thunderc-run", library, "--random", "--output", folder]
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": threads}, check=True, stdout=sys.stderr)
        outputs.append([path.read_bytes() for path in sorted(folder.iterdir())])
    assert outputs[0] and all(each == outputs[0] for each in outputs)
