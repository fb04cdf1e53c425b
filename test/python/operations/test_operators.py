"""What OpInfo leaves out of reductions, sorts and indexing: large sizes, NaNs and run-time errors."""

import math

import pytest
import thunderc
import torch
from opinfo.recording import Recording, trace_of

aten, prims = torch.ops.aten, torch.ops.prims
INF, NAN = math.inf, math.nan


@pytest.fixture
def compiled(library_of):
    """Gives a function's library, its arguments in order of first use, and eager's results."""

    def build(function):
        recording = Recording(function, decomposed=False)
        assert recording.error is None
        return thunderc.load(str(library_of(trace_of([recording])[0]))), recording.before, recording.outputs

    return build


@pytest.fixture
def check(compiled):
    def compare(function):
        library, arguments, expected = compiled(function)
        torch.testing.assert_close(library(*arguments), expected, equal_nan=True)

    return compare


def random(*sizes, dtype=torch.float64):
    return torch.randn(sizes, dtype=dtype, generator=torch.Generator().manual_seed(0))


def test_ties_nans_and_infinities(check):
    x = torch.tensor([[2, NAN, -INF, 2, NAN, INF], [1, 3, 3, -0.0, 0, 1], [-INF] * 6, [NAN] * 6]).repeat(1, 7)
    check(
        lambda: [x.max(1), x.min(0), x.argmax(), x.cummax(1), x.cummin(1), x.logsumexp(1), x.logcumsumexp(1)]
    )
    check(lambda: [x.sort(stable=True), x.sort(stable=True, descending=True), x.topk(3)[0], x.nansum(1)])
    check(lambda: [x.median(1)[0], x.nanmedian(1)[0], x.median(), x.kthvalue(40)[0], x.nanmean(0)])


def test_prefixes_far_below_the_maximum_do_not_underflow(check):
    x = torch.linspace(-3000, 3000, 101, dtype=torch.float64)
    check(lambda: x.logcumsumexp(0))


@pytest.mark.parametrize("length", [1, 2, 7, 8, 1000])
def test_bisection(check, length):
    bounds = (random(length) * 4).round().sort().values
    values = torch.cat([(random(300) * 5).round(), torch.tensor([NAN, INF, -INF])])
    check(lambda: [torch.bucketize(values, bounds, right=right) for right in (False, True)])


@pytest.mark.parametrize("length", [33, 37, 400, 4096])
def test_long_fourier_transforms(check, length):
    x, z = random(3, length), random(length, 2, dtype=torch.complex128)
    check(lambda: [torch.fft.rfft(x), torch.fft.ifft(z, dim=0), torch.fft.irfft(z, length, dim=0)])


@pytest.mark.parametrize("shape", [(70, 128), (2, 42, 9, 66)])
def test_fourier_transforms_along_several_dimensions(check, shape):
    x, z = random(*shape), random(*shape, dtype=torch.complex128)
    check(lambda: [torch.fft.rfftn(x), torch.fft.ihfft2(x), torch.fft.fft(z, dim=-2), torch.fft.irfft2(z)])


@pytest.mark.parametrize(("width", "dtype"), [(48, torch.float32), (33, torch.int16), (300, torch.float64)])
@pytest.mark.parametrize("how", ["sum", "amax"])
def test_scattered_rows_on_any_number_of_threads(library_of, width, dtype, how):
    def function(table, places, rows):
        return aten.scatter_reduce(table, 0, places[:, None].expand(rows.shape), rows, how)

    # Runs of every length, and a count that no batch of indices divides.
    places = (random(2003).abs() * 40).long().repeat_interleave(torch.arange(2003) % 5) % 101
    table, rows = ((random(n, width) * 50).round().to(dtype) for n in (101, len(places)))
    recording = Recording(lambda: function(table, places, rows), decomposed=False)
    path = str(library_of(trace_of([recording])[0]))
    for threads in 1, 2, 5:
        results = thunderc.load(path, threads=threads)(*recording.before)
        torch.testing.assert_close(results, recording.outputs, rtol=0, atol=0)


def test_gathers_of_two_lanes(check):
    # Vectors run across the rows, and two of the 90 are left for the last.
    x = (random(90, 111) * 20).long()
    check(lambda: x.mode(1).values)


def test_assignment_through_a_mask(check):
    x, values = random(2, 3, 4), random(2, 2, 4)
    mask = torch.tensor([True, False, True])
    check(
        lambda: [
            aten.index_put(x, [None, mask], v, add) for v in (values, values[0, 0]) for add in (False, True)
        ]
    )


def test_a_negative_padding_index_of_a_bag_counts_from_the_end(check):
    arguments = random(5, 3), torch.tensor([4, 1, 1, 0, 4, 4]), torch.tensor([0, 3]), False
    operators = aten.embedding_bag, aten._embedding_bag
    check(
        lambda: [bag(*arguments, mode, False, None, False, -1)[0] for bag in operators for mode in range(3)]
    )


def test_bags_are_numbered_if_the_rows_or_the_scales_have_gaps(check):
    indices, offsets = torch.tensor([4, 1, 1, 0]), torch.tensor([0, 3])
    operands = (random(3, 5).t(), None), (random(5, 3), random(8)[::2]), (random(5, 3), random(4))
    check(
        lambda: [
            aten._embedding_bag(weight, indices, offsets, False, 0, False, scales)[1]
            for weight, scales in operands
        ]
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_fake_quantization(compiled, dtype):
    x = torch.cat([random(50, 3) * 9, torch.tensor([[NAN, 0.25, -0.0], [0.75, 1e4, -1e4]])]).to(dtype).t()
    scales, zeros = torch.tensor([0.5, 0.03, 0.1]), torch.tensor([3, 0, -7], dtype=torch.int32)
    library, arguments, expected = compiled(
        lambda: [
            aten.fake_quantize_per_tensor_affine_cachemask(x, 0.1, 3, 0, 255),
            aten.fake_quantize_per_channel_affine_cachemask(x, scales, zeros, 0, -128, 127),
            torch.fake_quantize_per_tensor_affine(x, 0.5, -2, -8, 7),
            torch.fake_quantize_per_tensor_affine(x, scales[1], zeros[0], 0, 255),
            torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, -8, 7),
        ]
    )
    torch.testing.assert_close(library(*arguments), expected, rtol=0, atol=0, check_stride=True)


def test_prims(check):
    x = (random(2, 3, 4) * 9).to(torch.int32)
    iota = dict(start=7, step=-3, dtype=torch.int16, device=torch.device("cpu"), requires_grad=False)
    check(lambda: [prims.sum(x, [0, 2]), prims.prod(x, [1]), prims.rev(x, [2]), prims.iota(5, **iota)])
    check(lambda: [prims.var(x.double(), [1], 0.5), prims.split_dim(x, 2, 2), prims.collapse(x, 0, 1)])


def test_frequencies(check):
    check(lambda: [f(n, 0.3) for f in (torch.fft.fftfreq, torch.fft.rfftfreq) for n in (1, 6, 7)])


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16])
def test_limits_of_dtypes(check, dtype):
    check(lambda: [prims.minimum_value(dtype), prims.maximum_value(dtype)])


def test_xor_sum(library_of):
    trace = 'def f(x: "i16[3, 2]"):\n  return torch.ops.prims.xor_sum.default(x, [0])'
    x = torch.tensor([[-5, 77], [1234, -32768], [9, 77]], dtype=torch.int16)
    assert torch.equal(thunderc.load(str(library_of(trace)))(x), x[0] ^ x[1] ^ x[2])


def test_index_known_at_run_time(library_of):
    trace = """def f(x: "f64[5, 2]", i: "i64[]"):
      return aten.select(x, 0, aten.item(i)), aten.narrow(x, 0, i, 2)"""
    library, x = thunderc.load(str(library_of(trace))), random(5, 2)
    torch.testing.assert_close(library(x, torch.tensor(-3)), (x[2], x[2:4]))
    with pytest.raises(IndexError, match="index 4 is out of range"):
        library(x, torch.tensor(4))


# Each function is compiled for [0, 1], and then called with other integers.
RUN_TIME_ERRORS = [
    (lambda i: torch.ones(3).index_select(0, i), [0, -1], "index -1 is out of bounds"),
    (lambda i: torch.ones(3).index_add(0, i, torch.ones(2)), [3, 0], "index 3 is out of bounds"),
    (lambda i: torch.ones(3).index_fill(0, i, 2), [-4, 0], "index -4 is out of bounds"),
    (lambda i: torch.ones(2, 2).take(i), [0, 4], "index 4 is out of bounds"),
    (lambda i: aten.one_hot(i, 3), [3, 0], "index 3 is out of bounds"),
    (lambda i: torch.ones(2).masked_scatter(i > 0, torch.ones(1)), [1, 1], "the mask has 2 ones"),
    (lambda i: aten.index_put(torch.ones(2), [i >= 0], torch.ones(2)), [-1, 1], "selects 1 elements"),
    (lambda i: i.repeat_interleave(i, output_size=1), [1, 1], "the repeats sum to 2"),
    (lambda i: i.repeat_interleave(i, output_size=1), [2, -1], "cannot be negative, but one is -1"),
    (lambda i: torch.ones(3).quantile(i.float()), [0, 2], "q values must be in the range"),
    (
        lambda i: torch.fake_quantize_per_channel_affine(torch.ones(2), torch.ones(2), i.int(), 0, 0, 7),
        [0, 8],
        "zero_point must be between",
    ),
    (lambda i: aten.embedding_bag(torch.ones(3, 2), i * 0, i)[0], [1, 1], "offsets are out of range"),
]


@pytest.mark.parametrize(("function", "bad", "message"), RUN_TIME_ERRORS)
def test_run_time_errors(compiled, function, bad, message):
    good, bad = torch.tensor([0, 1]), torch.tensor(bad)
    library, _, expected = compiled(lambda: function(good))
    torch.testing.assert_close(library(good), expected)
    with pytest.raises((RuntimeError, IndexError)):
        function(bad)
    with pytest.raises(thunderc.Error, match=message):
        library(bad)
