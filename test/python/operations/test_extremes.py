"""Values at the ends of a dtype's range, constant rows, and eager's choices between kernels."""

import copy
import itertools

import pytest
import thunderc
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def compiled(library_of):
    return lambda function, *examples: thunderc.load(library_of(function, *examples))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("length", [3, 777, 70_001])
def test_a_constant_row_has_no_deviation(compiled, dtype, length):
    def moments(x):
        return F.layer_norm(x, [length], eps=1e-12), *torch.var_mean(x, 1)

    largest = torch.finfo(dtype).max
    values = torch.tensor([0, 0.1, -77.7, 1e10 / 3, 1e30, largest / 3, -largest], dtype=dtype)
    x = values[:, None].repeat(1, length)
    normal, variance, mean = compiled(moments, x)(x)
    assert not normal.any() and not variance.any() and mean.equal(values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("length", [100, 70_001])
def test_the_deviation_of_very_large_and_very_small_values(compiled, dtype, length):
    def spread(x):
        return x.std(1), x.var(1), *torch.std_mean(x + x[:, :1], 1)

    x = torch.randn(6, length, dtype=dtype) * torch.tensor([1e-30, 1e-20, 1, 1e18, 1e20, 1e37])[:, None]
    x = x.to(dtype)
    assert_close(
        compiled(spread, x)(x), spread(x), rtol=2e-2 if dtype == torch.bfloat16 else 1e-4, atol=1e-42
    )


def test_special_functions_far_out(compiled):
    def functions(a, x):
        return torch.igamma(a, x), torch.igammac(a, x), aten.sigmoid_backward(1 / a**6, x**6)

    a = torch.tensor([1e-30, 0.5, 30, 101, 1e4, 1e10, 1e13], dtype=torch.float64)[:, None]
    x = torch.cat([a, a + a.sqrt() / 2, a * 0.8, a * 3 + 0.3], 1)
    assert_close(compiled(functions, a, x)(a, x), functions(a, x), rtol=1e-8, atol=1e-14)
    zero = torch.tensor([-0.0])
    assert compiled(lambda x: torch.special.i1(x), zero)(zero).signbit() == torch.special.i1(zero).signbit()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("length", [6, 70_002])
def test_an_infinity_makes_a_running_mean_nan(compiled, dtype, length):
    def moments(x):
        return (
            *torch.var_mean(x, 1),
            *torch.std_mean(x.view(7, 2, -1), (1, 2)),
            torch.var_mean(x[:, :1], 1, correction=0)[1],
        )

    x = torch.ones(7, length, dtype=dtype)
    x[0, 0] = x[1, 2] = x[2, -2] = x[3] = x[5, -1] = torch.inf
    x[4, 3:] = -torch.inf
    for ours, eager in zip(compiled(moments, x)(x), moments(x), strict=True):
        if eager.is_complex():
            ours, eager = torch.view_as_real(ours), torch.view_as_real(eager)
        assert_close(ours, eager, equal_nan=True)


@pytest.mark.parametrize("length", [1, 3, 100])
def test_the_mean_that_a_norm_saves_of_an_infinity(compiled, length):
    def norm(x):
        group = aten.native_group_norm(x, None, None, 4, length, 1, 1, 1e-5)
        return *aten.native_layer_norm(x, [length], None, None, 1e-5), *group

    x = torch.randn(4, length)
    x[0, 0], x[1, length // 2], x[2, -1] = torch.inf, -torch.inf, torch.inf
    x[3] *= length > 1
    assert_close(compiled(norm, x)(x), norm(x), equal_nan=True)


def test_the_median_of_only_nans_is_the_first(compiled):
    x = torch.full((2, 9), torch.nan)
    values, places = compiled(lambda x: tuple(x.nanmedian(1)), x)(x)
    assert values.isnan().all() and places.tolist() == [0, 0]


@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize(("dtype", "scale"), [(torch.float32, 3e38), (torch.float64, 1e308)])
def test_attention_over_values_whose_sum_overflows(compiled, queries, dtype, scale):
    def attend(q, k, v):
        return (q @ k.mT / 4).softmax(-1) @ v

    q, k = torch.randn(1, 2, queries, 16, dtype=dtype) / 100, torch.randn(1, 2, 150, 16, dtype=dtype)
    v = torch.rand(1, 2, 150, 16, dtype=dtype)
    v[..., :3] *= scale
    v[0, 0, 7, 5] = torch.inf
    assert_close(compiled(attend, q, k, v)(q, k, v), attend(q, k, v))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "shape", [(1, 2, 20), (1, 2, 20, 9), (1, 2, 20, 130), (1, 4, 20, 130), (1, 4, 9, 20, 3)]
)
def test_nearest_neighbours_where_a_size_is_kept_or_doubled(compiled, mode, dtype, shape):
    def resize(x, weights):
        last = x.movedim(1, -1).contiguous().movedim(-1, 1)
        results = []
        for image, factor in itertools.product([x, last], [1.04, 2.04, 2.3, 0.7]):
            image = image.detach().requires_grad_()
            y = F.interpolate(image, scale_factor=factor, mode=mode)
            results += [y.detach(), *torch.autograd.grad(y, image, weights.expand(y.shape))]
        return results

    x, weights = torch.randn(shape, dtype=dtype), torch.ones((), dtype=dtype)
    assert_close(list(compiled(resize, x, weights)(x, weights)), resize(x, weights), rtol=0, atol=0)


def test_nearest_neighbours_of_symbolic_sizes(library_of):
    text = 'def f(x: "f32[1, 2, s0, s1]"):\n  return aten.upsample_nearest2d.vec(x, None, [1.04, 2.04])'
    function = thunderc.load(library_of(text))
    for sizes in (20, 20), (30, 9), (20, 60), (1, 1), (90, 24):
        x = torch.randn(1, 2, *sizes)
        assert function(x).equal(F.interpolate(x, scale_factor=(1.04, 2.04)))


def test_thunders_log_softmax_of_an_infinity(library_of):
    x = torch.tensor([[1, torch.inf], [-torch.inf, 2], [-torch.inf, -torch.inf]])
    function = thunderc.load(library_of('def f(x: "f32[3, 2]"):\n  return ltorch.log_softmax(x, 1)'))
    assert_close(function(x), x.log_softmax(1), equal_nan=True)


def test_shift_counts_beyond_32_bits(compiled):
    def shifts(x, counts):
        return x << counts, x >> counts

    counts = torch.tensor([0, 1, 33, 63, 64, 2**32, 2**32 + 1, -(2**32) + 2, -1])
    x = torch.full_like(counts, -(2**62) + 5)
    assert_close(compiled(shifts, x, counts)(x, counts), shifts(x, counts))


def test_a_small_bf16_product_keeps_denormals(compiled):
    a, b = (torch.full((16, 16), value, dtype=torch.bfloat16) for value in (1e-39, 1e30))
    assert compiled(lambda a, b: a @ b, a, b)(a, b).equal((a.float() @ b.float()).bfloat16())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_linspace_rounds_each_step(compiled, dtype):
    def ramps():
        return [torch.linspace(*ends, dtype=dtype) for ends in [(-2, 3, 50), (0.1, 700, 3001), (1, 0, 2)]]

    assert_close(list(compiled(ramps)()), ramps(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("dtype", "fitting", "others"),
    [("u8", [0, 255], [256, -1, torch.nan]), ("f16", [65504, -torch.inf], [1e5, -1e38])],
)
def test_a_value_from_a_tensor_has_to_fit(library_of, dtype, fitting, others):
    text = f'def f(x: "{dtype}[2]", v: "f32[]"):\n  return aten.masked_fill(x, aten.eq(x, 0), v)'
    function, x = (
        thunderc.load(library_of(text)),
        torch.arange(2).to(torch.uint8 if dtype == "u8" else torch.half),
    )
    for value in torch.tensor(fitting, dtype=torch.float32):
        assert function(x, value).equal(x.masked_fill(x == 0, value))
    for value in torch.tensor(others):
        with pytest.raises(RuntimeError, match="without overflow"):
            x.masked_fill(x == 0, value)
        with pytest.raises(thunderc.Error, match="without overflow"):
            function(x, value)


@pytest.mark.parametrize("norm", [nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.LayerNorm(4)], ids=str)
def test_a_norm_trains_under_autocast(norm):
    model, x = nn.Sequential(nn.Conv1d(3, 4, 3), norm, nn.Tanh()), torch.randn(5, 3, 6)
    thunderc.register_backend()
    fast = torch.compile(copy.deepcopy(model), backend="thunderc", options={"fallback": False})
    for each in model, fast:
        with torch.autocast("cpu", torch.bfloat16):
            loss = each(x).float().square().mean()
        loss.backward()
    assert_close(
        [p.grad for p in fast.parameters()], [p.grad for p in model.parameters()], rtol=0.03, atol=5e-3
    )


def test_a_complex_value_fits_only_if_it_is_real(library_of):
    text = 'def f(x: "i64[2]", v: "c64[]"):\n  return aten.masked_fill(x, aten.eq(x, 0), v)'
    function = thunderc.load(library_of(text))
    assert function(torch.arange(2), torch.tensor(3 + 0j)).tolist() == [3, 1]
    with pytest.raises(thunderc.Error, match="without overflow"):
        function(torch.arange(2), torch.tensor(1j))


def test_a_running_mean_blends_the_rounded_mean(library_of):
    text = """def f(x: "bf16[2, 64]", mean: "bf16[64]", variance: "bf16[64]"):
  return aten.native_batch_norm(x, None, None, mean, variance, True, 0.5, 1e-05)
"""
    x = torch.randn(2, 64, generator=torch.Generator().manual_seed(0)).bfloat16()
    # The two cancel only if the batch's mean is rounded first.
    ours, eager = -x.mean(0), -x.mean(0)
    thunderc.load(library_of(text))(x, ours, torch.ones_like(ours))
    torch.native_batch_norm(x, None, None, eager, torch.ones_like(eager), True, 0.5, 1e-05)
    assert torch.equal(ours, eager) and not ours.any()


@pytest.mark.parametrize("dtype", [torch.int64, torch.bfloat16, torch.float32])
def test_a_gradient_is_taken_in_the_dtype_of_the_samples(compiled, dtype):
    def slopes(x, times):
        spacings = 1, 0.3, (times,)
        return [torch.gradient(x, spacing=s, edge_order=order)[0] for s in spacings for order in (1, 2)]

    times = 1_700_000_000 + torch.tensor([0, 1, 3, 6, 7])
    x = torch.randn(5).to(dtype) if dtype.is_floating_point else times.flip(0)
    assert_close(compiled(slopes, x, times)(x, times), slopes(x, times))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_values_on_the_edges_of_bins(compiled, dtype):
    def counts(x):
        return [each for bins in (7, 30, 60) for each in torch.histogram(x, bins, range=(0.0, 3.0))]

    x = (torch.arange(61, dtype=torch.float64) / 20).to(dtype)
    assert_close(compiled(counts, x)(x), counts(x), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_histc_finds_bins_in_16_bits(compiled, dtype):
    def counts(x):
        return torch.histc(x, 100, -3, 3), torch.histc(x, 37)

    x = torch.linspace(-3, 3, 200).to(dtype)
    assert_close(compiled(counts, x)(x), counts(x))


def test_histc_of_nothing():
    class Counts(nn.Module):
        def forward(self, x):
            return torch.histc(x[x > 5], bins=4)

    library = thunderc.compile(Counts(), (torch.zeros(8),))
    for x in torch.zeros(8), torch.arange(8.0):
        assert_close(library(x), Counts()(x))


def test_the_norm_of_one_value_cannot_overflow(compiled):
    def norms(x):
        return [torch.linalg.vector_norm(x, order, 1) for order in (2, 3, -2, 0)] + [x.norm(dim=1)]

    x = torch.tensor([[1e20], [-1e-30], [0]])
    assert_close(compiled(norms, x)(x), norms(x), rtol=1e-6, atol=0)


def test_masks_of_the_unfused_attention_operator(compiled):
    def attend(q, mask):
        return aten._scaled_dot_product_attention_math(q, q, q, mask)

    def drop(q, mask):
        return aten._scaled_dot_product_attention_math(q, q, q, None, 0.5, False, mask)

    q, mask = torch.randn(1, 2, 4, 8), torch.rand(4, 4) < 0.5
    assert_close(compiled(attend, q, mask)(q, mask), attend(q, mask))
    with pytest.raises(Exception, match="a dropout_mask is not supported"):
        thunderc.compile(drop, (q, mask))
