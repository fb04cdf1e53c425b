"""A wider race: what the benchmarks' kernels leave out. All but `small_*` outgrow a GPU's cache."""

import torch
import torch.nn.functional as F
import workloads
from torch import randint, randn

f16, bf16, f64, u8 = torch.float16, torch.bfloat16, torch.float64, torch.uint8


def on(program, *operands):
    """Each operand is a function that makes it, or sizes and perhaps a dtype."""

    def make(operand):
        if callable(operand):
            return operand()
        return randn(operand[:-1], dtype=operand[-1]) if operand[-1] in (f16, bf16, f64) else randn(operand)

    return program, lambda: tuple(map(make, operands))


def pixels(*sizes):
    return lambda: randint(256, sizes, dtype=u8)


def indices(limit, *sizes):
    return lambda: randint(limit, sizes)


def row_sums(x):
    return x.sum(-1)


def column_sums(x):
    return x.sum(0)


def softmax(x):
    return x.softmax(-1)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


def turn(x):
    return x.t().contiguous()


def scale_channels(x, scale):
    return (x * scale).relu()


def mlp(x, up, down):
    return x + F.linear(F.gelu(F.linear(x, up)), down)


POINTWISE = {
    "add_odd": on(torch.add, (8191, 4099), (8191, 4099)),
    "bias_odd": on(torch.add, (8191, 4099), (4099,)),
    "bias_odd_bf16": on(torch.add, (16383, 4099, bf16), (4099, bf16)),
    "bias_of_3": on(torch.add, (1 << 24, 3), (3,)),
    "channels_56": on(scale_channels, (64, 256, 56, 56), (256, 1, 1)),
    "channels_7": on(scale_channels, (2048, 512, 7, 7), (512, 1, 1)),
    "bytes_to_float": on(lambda x: x.float() * 0.5, pixels(64, 3, 512, 1024)),
    "float_to_half": on(lambda x: x.half(), (1 << 26,)),
    "masked_f16": on(lambda x, m: x.where(m > 99, 0), (8192, 8192, f16), pixels(8192, 8192)),
    "gelu_bf16": on(F.gelu, (16384, 4096, bf16)),
    "tanh_gelu_f16": on(lambda x: F.gelu(x, approximate="tanh"), (16384, 4096, f16)),
    "chain_bf16": on(lambda x, y: (x * y + x).sigmoid() * y, (16384, 4096, bf16), (16384, 4096, bf16)),
    "exp_f64": on(torch.exp, (1 << 24, f64)),
    "every_other": on(lambda x: x[:, ::2] + x[:, 1::2], (8192, 8192)),
    "differences": on(lambda x: x[:, 1:] - x[:, :-1], (8192, 4096)),
    "flip": on(lambda x: x.flip(1), (8192, 4096)),
    "pad": on(lambda x: F.pad(x, (1, 1, 1, 1)), (64, 256, 56, 56)),
    "upsample": on(lambda x: F.interpolate(x, scale_factor=2), (32, 128, 64, 64)),
    "heads": on(lambda x: x.transpose(1, 2).contiguous(), (32, 1024, 32, 64, bf16)),
}
TRANSPOSES = {
    "turn_odd": on(turn, (4099, 8191)),
    "turn_bf16": on(turn, (8192, 8192, bf16)),
    "turn_bytes": on(turn, pixels(8192, 16384)),
    "to_channels_last": on(lambda x: x.permute(0, 2, 3, 1).contiguous(), (64, 256, 56, 56)),
    "image_to_planes": on(lambda x: x.permute(0, 3, 1, 2).contiguous() * 0.5, pixels(64, 512, 512, 3)),
}
ROWS = {
    **{f"sum_of_{n}": on(row_sums, ((1 << 26) // n, n)) for n in (3, 16, 49, 200, 1023, 4096, 300_000)},
    **{f"softmax_{n}": on(softmax, ((1 << 25) // n, n)) for n in (8, 77, 128, 197, 8192, 50_257)},
    **{f"softmax_{n}_bf16": on(softmax, ((1 << 26) // n, n, bf16)) for n in (512, 4096, 32_000)},
    "softmax_few_rows": on(softmax, (8, 1 << 22)),
    **{
        f"layer_norm_{n}_bf16": on(layer_norm, ((1 << 26) // n, n, bf16), (n, bf16), (n, bf16))
        for n in (96, 1024, 5120)
    },
    "argmax": on(lambda x: x.argmax(-1), (2048, 32_000)),
    "cross_entropy": on(F.cross_entropy, (2048, 32_000), indices(32_000, 2048)),
    "total": on(torch.sum, (1 << 26,)),
    "total_norm_bf16": on(torch.linalg.vector_norm, (1 << 27, bf16)),
    "total_variance": on(torch.var, (1 << 26,)),
    "channel_moments": on(lambda x: torch.var_mean(x, (0, 2, 3)), (64, 256, 56, 56)),
    "matrix_vector": on(torch.mv, (8192, 8192), (8192,)),
}
COLUMNS = {
    **{f"columns_{n}": on(column_sums, ((1 << 26) // n, n)) for n in (3, 64, 4099, 1 << 20)},
    "columns_bf16": on(column_sums, (32768, 4096, bf16)),
    "middle_axis": on(lambda x: x.amax(1), (64, 1024, 1024)),
    "softmax_of_columns": on(lambda x: x.softmax(0), (4096, 8192)),
    "softmax_of_channels": on(lambda x: x.softmax(1), (32, 21, 256, 256)),
    **{
        f"norm_gradient_{n}": on(
            workloads.layer_norm_backward, *[((1 << 25) // n, n)] * 2, *[((1 << 25) // n, 1)] * 2, (n,)
        )
        for n in (384, 4096)
    },
    "max_pool": on(lambda x: F.max_pool2d(x, 3, 2, 1), (64, 64, 112, 112)),
    "average_pool": on(lambda x: F.avg_pool2d(x, 2), (64, 64, 112, 112)),
    "depthwise_3x3": on(lambda x, w: F.conv2d(x, w, None, 1, 1, 1, 192), (64, 192, 56, 56), (192, 1, 3, 3)),
    "depthwise_7x7": on(lambda x, w: F.conv2d(x, w, None, 1, 3, 1, 96), (64, 96, 56, 56), (96, 1, 7, 7)),
}
ORDERED = {
    "scan_rows": on(lambda x: x.cumsum(1), (8192, 4096)),
    "scan_short_rows": on(lambda x: x.cumsum(1), (1 << 21, 16)),
    "scan_long_rows": on(lambda x: x.cumsum(1), (64, 1 << 19)),
    "scan_columns": on(lambda x: x.cumsum(0), (4096, 8192)),
    "sort_rows": on(lambda x: x.sort(dim=1, stable=True), (4096, 1000)),
    "sort_all": on(lambda x: x.sort(dim=0, stable=True), (1 << 22,)),
    "top_50": on(lambda x: x.topk(50)[0], (64, 50_257)),
    "top_50_of_one_row": on(lambda x: x.topk(50)[0], (1, 128_256)),
    "embedding": on(F.embedding, indices(32_768, 32_768), (32_768, 1024)),
    "gather_columns": on(lambda x, i: x.gather(1, i), (8192, 2048), indices(2048, 8192, 2048)),
    "add_rows": on(lambda t, i, x: t.index_add(0, i, x), (8192, 1024), indices(8192, 32_768), (32_768, 1024)),
}
# These are compiled with symbolic sizes.
SYMBOLIC = {
    "any_total": on(torch.sum, (1 << 26,)),
    "any_sum_of_200": on(row_sums, (1 << 18, 200)),
    "any_columns": on(column_sums, (1 << 20, 64)),
    "any_softmax_197": on(softmax, (1 << 17, 197)),
    "any_softmax_8192": on(softmax, (4096, 8192)),
    "any_softmax_few_rows": on(softmax, (8, 1 << 22)),
    "any_bias": on(torch.add, (8192, 4096), (4096,)),
}
SMALL = {
    "small_softmax": on(softmax, (1, 32_000)),
    "small_norm": on(layer_norm, (8, 4096), (4096,), (4096,)),
    "small_total": on(torch.sum, (100_000,)),
    "small_columns": on(column_sums, (512, 768)),
    "small_embedding": on(F.embedding, indices(1000, 128), (1000, 768)),
    "small_mlp": on(mlp, (16, 768), (3072, 768), (768, 3072)),
}

SHAPES = POINTWISE | TRANSPOSES | ROWS | COLUMNS | ORDERED | SYMBOLIC | SMALL
