"""The programs of a GPU bundle, each with a function that makes its arguments on the host."""

import torch
import torch.nn.functional as F
import workloads
from torch import rand, randint, randn

f16, bf16, f64 = torch.float16, torch.bfloat16, torch.float64


def update(x, y):
    before = y * 2
    x.add_(before)
    y[1:].mul_(3)
    x.sub_(y.flip(0))
    return before, x + y, x.t()[1:5:2], y.reshape(-1)


def attention(q, k, v):
    return torch.softmax(q @ k.mT * 0.25, -1) @ v


def counts(indices):
    return indices.new_zeros(17).index_add(0, indices, torch.ones_like(indices))


def special(x):
    return x.erf(), x.sin(), x.tanh(), x.log1p(), x.lgamma(), x.pow(1.7)


def normalize_in_place(x):
    return x.sub_(x.mean(-1, keepdim=True)).div_(x.abs().amax(-1, keepdim=True))


def rounded_and_bounded(bits):
    """Takes and gives bits, so that ties, denormals, NaN and the sign of zero have to be right."""
    x = bits.view(torch.float32)
    results = x.to(bf16).float(), x.clamp(-1.5, 2.0), x.amax(1), x.amin(1)
    return [y.nan_to_num(7.0, torch.inf, -torch.inf).view(torch.int32) for y in results]


def chain(x):
    """Each step needs all of the one before, so there are many launches."""
    for _ in range(3):
        x = x.cumsum(0).softmax(1)
    return x


def three_checks(x, i, n):
    rows = x[i].cumsum(0)
    return rows[:, i // n]


def edge_cases():
    numbers = [1 + 2**-8, 1 + 3 * 2**-8, -0.0, 1e-40, 3.4e38, -torch.inf, torch.nan, -3.0]
    return (torch.tensor(numbers).repeat(3).view(6, 4).view(torch.int32),)


# At least one for each schedule, at sizes that leave partial vectors, warps and blocks.
SAMPLES = {
    "pointwise": (lambda x, y: (x * y + 1).relu(), lambda: (randn(67, 259), randn(259))),
    "several_steps": (torch.add, lambda: (randn(515, 511), randn(511))),
    "several_steps_in_place": (lambda x, y: x.add_(y), lambda: (randn(515, 511), randn(511))),
    "edge_cases": (rounded_and_bounded, edge_cases),
    "halves": (lambda x, y: (x.sigmoid(), y * y), lambda: (randn(64, 72).to(f16), randn(1001).to(bf16))),
    "integers": (
        lambda x, y: (x // y, x % y, x > y),
        lambda: (randint(-99, 99, (999,)), randint(1, 9, (999,))),
    ),
    "special": (special, lambda: (rand(515) + 0.1,)),
    "doubles": (special, lambda: (rand(130, dtype=f64) + 0.1,)),
    "complex": (lambda z: (z * z + z.exp()).sum(0), lambda: (randn(9, 33, dtype=torch.complex64),)),
    "empty": (lambda x: (x + 1, x.sum(0)), lambda: (randn(0, 5),)),
    "short_rows": (lambda x: x.softmax(-1), lambda: (randn(301, 7),)),
    "warp_rows": (lambda x: F.layer_norm(x, (200,)), lambda: (randn(37, 200),)),
    "block_rows": (lambda x: x.log_softmax(-1), lambda: (randn(3, 9001),)),
    "long_rows": (lambda x: x.softmax(-1), lambda: (randn(2, 40_004),)),
    "rows_in_place": (normalize_in_place, lambda: (randn(301, 21),)),
    "long_rows_in_place": (normalize_in_place, lambda: (randn(2, 20_001),)),
    "columns": (lambda x: (x.sum(0), x.amax(0)), lambda: (rand(2100, 35),)),
    "whole": (lambda x: (x.sum(), x.argmax(), x.var()), lambda: (rand(150_001),)),
    "transpose": (lambda x, y: x + y.t(), lambda: (randn(130, 97), randn(97, 130))),
    "large_transpose": (lambda x: x.t().contiguous(), lambda: (randn(1500, 1411).to(bf16),)),
    "transpose_in_place": (lambda x, y: x.add_(y.t()), lambda: (randn(45, 70), randn(70, 45))),
    "scans": (lambda x: (x.cumsum(0), x.cumsum(1)), lambda: (rand(19, 1100),)),
    "short_scans": (lambda x: (x.cumsum(1), x.cumprod(0)), lambda: (randint(1, 3, (21, 7)),)),
    "long_scan": (lambda x: x.cumsum(0), lambda: (rand(20_004),)),
    "long_sorts": (lambda x: x.sort(dim=-1, stable=True), lambda: (randint(99, (2, 4500)),)),
    "sorts": (lambda x: (*x.sort(dim=-1, stable=True), x.topk(5)[0]), lambda: (randn(3, 700),)),
    "pad_and_cat": (lambda x: torch.cat((F.pad(x, (1, 2)), x.flip(0)), 1), lambda: (randn(33, 50),)),
    "gather": (lambda table, rows: table[rows], lambda: (randn(50, 36), randint(50, (7, 9)))),
    "scatter": (counts, lambda: (randint(17, (20_000,)),)),
    "chain": (chain, lambda: (randn(9, 40),)),
    "three_checks": (three_checks, lambda: (randn(9, 5), randint(5, (7,)), randint(1, 3, (7,)))),
    "many_axes": (torch.logical_not, lambda: (randint(2, (2, 3, 2, 2, 3, 2, 2, 3)).bool(),)),
    "update": (update, lambda: (randn(4, 6), randn(4, 6))),
    "linear": (F.linear, lambda: (randn(45, 130), randn(70, 130), randn(70))),
    "transposed_product": (
        lambda a, b: a.t() @ b,
        lambda: (randn(65, 48, dtype=f64), randn(65, 51, dtype=f64)),
    ),
    "half_product": (torch.bmm, lambda: (randn(3, 40, 72).to(bf16), randn(3, 72, 56).to(bf16))),
    "attention": (attention, lambda: (randn(2, 50, 64), randn(2, 60, 64), randn(2, 60, 48))),
    "convolution": (
        lambda x, w: F.conv2d(x, w, padding=1),
        lambda: (randn(2, 8, 13, 13), randn(24, 8, 3, 3)),
    ),
    "depthwise": (lambda x, w: F.conv2d(x, w, groups=6), lambda: (randn(2, 6, 15, 15), randn(6, 1, 3, 3))),
    "pooling": (lambda x: F.max_pool2d(x, 3, 2), lambda: (randn(2, 5, 21, 21),)),
}

# The benchmarks' kernels. At a scale of 1024, all but the tiny one are far larger than a GPU's cache.
_SIZES = {
    "clamp_cast": lambda n: (randn(32 * n, 2048).to(bf16), randn(2048)),
    "tiny_chain": lambda n: (randn(8, 32), randn(8, 32)),
    "bias_gelu": lambda n: (randn(16 * n, 3072), randn(3072)),
    "swiglu": lambda n: (randn(16 * n, 5632).to(bf16),),
    "softmax": lambda n: (randn(32 * n, 1000),),
    "causal_softmax": lambda n: (randn(max(n // 4, 1), 384, 384),),
    "residual_layer_norm": lambda n: (randn(32 * n, 768), randn(32 * n, 768), randn(768), randn(768)),
    "rms_norm": lambda n: (randn(16 * n, 4096).to(bf16), randn(4096).to(bf16)),
    "layer_norm_backward": lambda n: (
        *randn(2, 32 * n, 1024),
        randn(32 * n, 1),
        rand(32 * n, 1),
        randn(1024),
    ),
    "group_norm_silu": lambda n: (randn(max(n // 32, 1), 320, min(4 * n, 64), 64), randn(320), randn(320)),
    "log_sum_exp": lambda n: (randn(2 * n, 50257),),
    "rope": lambda n: (randn(n, 512, 128), randn(512, 128), randn(512, 128)),
    "adam": lambda n: (*randn(3, n << 15), rand(n << 15)),
    "transposed_add": lambda n: (randn(8 * n, 4096), randn(4096, 8 * n)),
    "column_moments": lambda n: (randn(32 * n, 2048),),
    "split_cat": lambda n: (randn(32 * n, 1024),),
}


def kernels(scale):
    return {
        name: (getattr(workloads, name), lambda name=name: tuple(x.clone() for x in _SIZES[name](scale)))
        for name in workloads.KERNELS
    }
