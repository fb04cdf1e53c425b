"""A wider set of kernels, from real programs. The comment on each says what it adds to the set."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, rand, randint, randn

from workloads import Suite, Tensors, bf16

WIDE = Suite()


def channels_last(*shape: int) -> Tensor:
    return randn(shape).contiguous(memory_format=torch.channels_last)


def padding_mask(batch: int, length: int) -> Tensor:
    return (torch.arange(length) < randint(length // 2, length + 1, (batch, 1))).long()


def photo(*shape: int) -> Tensor:
    return randint(256, shape, dtype=torch.uint8)


def boxes(count: int) -> Tensor:
    corner = rand(count, 2) * 500
    return torch.cat((corner, corner + 10 + rand(count, 2) * 200), 1)


# Transformers


@WIDE.add(lambda: (randn(1, 4096), randn(1, 4096), randn(4096)))
def decode_add_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Tensors:
    """One row."""
    x = x + residual
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * weight, x


@WIDE.add(lambda: (randn(2, 197, 3, 12, 64)[:, :, 0].transpose(1, 2), randn(64), randn(64)))
def query_norm(q: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Short rows of a sliced and permuted input."""
    return F.layer_norm(q, (64,), weight, bias)


@WIDE.add(lambda: (randn(300, 6912).half(), randn(300, 6912).half()))
def geglu(gate: Tensor, up: Tensor) -> Tensor:
    """float16."""
    return F.gelu(gate, approximate="tanh") * up


@WIDE.add(lambda: (randn(1, 300, 16, 64), randn(300, 1, 32), randn(300, 1, 32)))
def interleaved_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Every second element."""
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack((even * cos - odd * sin, odd * cos + even * sin), -1).flatten(-2)


@WIDE.add(lambda: (randn(8, 12, 77, 77), padding_mask(8, 77)))
def padded_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Rows of an odd length, and a broadcast mask."""
    return (scores / 8).masked_fill(mask[:, None, None, :] == 0, -math.inf).softmax(-1)


@WIDE.add(lambda: (randn(1, 256000) * 10,))
def capped_softmax(logits: Tensor) -> Tensor:
    """One very long row."""
    return F.softmax(30 * torch.tanh(logits / 30) / 0.7, -1)


@WIDE.add(lambda: (randn(4096, 8),))
def expert_router(logits: Tensor) -> Tensors:
    """Very short rows, and a selection."""
    weights, experts = logits.softmax(-1).topk(2)
    return weights / weights.sum(-1, keepdim=True), experts


@WIDE.add(lambda: (randn(8, 12, 197, 64).to(bf16),))
def merge_heads(x: Tensor) -> Tensor:
    """A permuted copy."""
    return x.transpose(1, 2).reshape(8, 197, 768)


@WIDE.add(lambda: (randint(30522, (8, 128)), randn(30522, 768), randn(512, 768), randn(768), randn(768)))
def embed_tokens(ids: Tensor, words: Tensor, positions: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A gather of rows."""
    return F.layer_norm(F.embedding(ids, words) + positions[: ids.shape[1]], (768,), weight, bias)


@WIDE.add(lambda: (randn(32, 100, 384), padding_mask(32, 100)))
def mean_pool(hidden: Tensor, mask: Tensor) -> Tensor:
    """A reduction over the middle axis."""
    weights = mask.unsqueeze(-1).float()
    return F.normalize((hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-9), dim=1)


@WIDE.add(lambda: (randn(4, 32000).mul(3).sort(descending=True).values,))
def nucleus_mass(sorted_logits: Tensor) -> Tensor:
    """A scan along long rows."""
    probabilities = sorted_logits.softmax(-1)
    return probabilities.cumsum(-1) - probabilities


@WIDE.add(lambda: (randn(512, 4096),))
def quantize_rows(x: Tensor) -> Tensors:
    """An int8 result."""
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-5) / 127
    return (x / scale).round().clamp(-128, 127).to(torch.int8), scale


@WIDE.add(lambda: (photo(4096, 32, 64), rand(4096, 32, 1).half()))
def dequantize_int4(packed: Tensor, scales: Tensor) -> Tensor:
    """Bit operations, and a result four times the size of the input."""
    nibbles = torch.stack((packed & 15, packed >> 4), -1).flatten(-2)
    return ((nibbles.half() - 8) * scales).flatten(1)


# Other networks


@WIDE.add(lambda: (randn(8, 1024), randn(8, 1024), randn(8, 256)))
def lstm_cell(from_input: Tensor, from_hidden: Tensor, cell: Tensor) -> Tensors:
    """Small, and bound by arithmetic."""
    keep, forget, candidate, show = (from_input + from_hidden).chunk(4, 1)
    cell = forget.sigmoid() * cell + keep.sigmoid() * candidate.tanh()
    return show.sigmoid() * cell.tanh(), cell


@WIDE.add(lambda: (randn(4, 96, 56, 56), randn(96), randn(96)))
def channel_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """ConvNeXt's norm across planes."""
    mean = x.mean(1, keepdim=True)
    variance = (x - mean).pow(2).mean(1, keepdim=True)
    return weight[:, None, None] * ((x - mean) / torch.sqrt(variance + 1e-6)) + bias[:, None, None]


@WIDE.add(lambda: (channels_last(8, 72, 28, 28), randn(72), rand(72) + 0.5, randn(72), randn(72)))
def batch_norm_hardswish(x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A channels-last input."""
    return F.hardswish(F.batch_norm(x, mean, variance, weight, bias))


@WIDE.add(lambda: (randn(32, 128, 28, 28), randn(128), randn(128)))
def batch_norm_training(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A reduction over the outer and the inner axes."""
    return F.batch_norm(x, None, None, weight, bias, training=True).relu()


@WIDE.add(lambda: (randn(16, 1280, 7, 7),))
def global_pool(x: Tensor) -> Tensor:
    """Rows of 49."""
    return F.adaptive_avg_pool2d(F.relu6(x), 1).flatten(1)


@WIDE.add(lambda: (channels_last(4, 64, 112, 112),))
def stem_pool(x: Tensor) -> Tensor:
    """Overlapping windows."""
    return F.max_pool2d(x.relu(), 3, stride=2, padding=1)


@WIDE.add(lambda: (randn(1, 27, 180, 320),))
def pixel_shuffle(x: Tensor) -> Tensor:
    """An innermost axis of 3 that comes from separate planes."""
    return F.pixel_shuffle(x, 3).clamp(0, 1)


# Losses


@WIDE.add(lambda: (randn(256, 1000), randint(1000, (256,))))
def smoothed_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """One element picked from each row."""
    return F.cross_entropy(logits, labels, label_smoothing=0.1)


@WIDE.add(lambda: (randn(8400, 91), (rand(8400, 91) < 0.01).float()))
def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Much arithmetic, summed over everything."""
    p = logits.sigmoid()
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    right = p * targets + (1 - p) * (1 - targets)
    return ((0.25 * targets + 0.75 * (1 - targets)) * entropy * (1 - right) ** 2).sum()


@WIDE.add(lambda: (randn(256, 32000), randn(256, 32000)))
def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Two softmaxes of long rows from memory."""
    return F.kl_div(F.log_softmax(student / 2, -1), F.softmax(teacher / 2, -1), reduction="batchmean") * 4


@WIDE.add(lambda: (randn(512), randn(512), randn(512)))
def clipped_policy_loss(log_probability: Tensor, old: Tensor, advantage: Tensor) -> Tensor:
    """Tiny, with three reductions in a chain."""
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    ratio = (log_probability - old).exp()
    return -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()


@WIDE.add(lambda: (boxes(900), boxes(123)))
def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """All pairs, with an innermost axis of 2."""
    area_a, area_b = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1]) for box in (a, b))
    sides = (torch.min(a[:, None, 2:], b[:, 2:]) - torch.max(a[:, None, :2], b[:, :2])).clamp(min=0)
    shared = sides[..., 0] * sides[..., 1]
    return shared / (area_a[:, None] + area_b - shared)


# Backward passes, in the operators that autograd calls


@WIDE.add(lambda: (randn(788, 3072), randn(788, 3072)))
def gelu_bias_backward(grad: Tensor, x: Tensor) -> Tensors:
    """A result, and its sum over the outer axis."""
    grad = torch.ops.aten.gelu_backward(grad, x)
    return grad, grad.sum(0)


@WIDE.add(lambda: (randn(48, 197, 197), rand(48, 197, 197) > 0.1, randn(48, 197, 197).softmax(-1)))
def dropout_softmax_backward(grad: Tensor, kept: Tensor, output: Tensor) -> Tensor:
    """A bool input."""
    return torch._softmax_backward_data(grad * kept / 0.9, output, -1, torch.float32)


@WIDE.add(lambda: (randn(512, 2048).to(bf16), randn(512, 2048).to(bf16), randn(512, 2048).to(bf16)))
def swiglu_backward(grad: Tensor, gate: Tensor, up: Tensor) -> Tensors:
    """Two bfloat16 results that share their arithmetic."""
    return torch.ops.aten.silu_backward(grad * up, gate), grad * F.silu(gate)


@WIDE.add(
    lambda: (channels_last(16, 256, 14, 14), channels_last(16, 256, 14, 14), randn(256), *rand(2, 256) + 0.5)
)
def batch_norm_backward(grad: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor) -> Tensors:
    """Sums down the columns of a channels-last input, which the result then needs."""
    wanted = [True, True, True]
    return tuple(
        torch.ops.aten.native_batch_norm_backward(grad, x, weight, None, None, mean, rstd, True, 1e-5, wanted)
    )


@WIDE.add(lambda: (randn(4096, 256), randint(8000, (4096,))))
def embedding_backward(grad: Tensor, ids: Tensor) -> Tensor:
    """A scatter of rows."""
    return grad.new_zeros(8000, 256).index_add(0, ids, grad)


# Optimisers


@WIDE.add(lambda: tuple(randn(11_689_512) for _ in range(3)))
def nesterov(param: Tensor, grad: Tensor, momentum: Tensor) -> Tensors:
    """Bound by memory."""
    grad = grad.add(param, alpha=1e-4)
    momentum = 0.9 * momentum + grad
    return param.add(grad.add(momentum, alpha=0.9), alpha=-0.1), momentum


@WIDE.add(lambda: (randn(384, 96), randn(384), randn(96, 384), randn(96)))
def clip_gradients(*grads: Tensor) -> Tensors:
    """Several tensors of different sizes."""
    norm = torch.stack([grad.norm() for grad in grads]).norm()
    return tuple(grad * (1.0 / (norm + 1e-6)).clamp(max=1.0) for grad in grads)


@WIDE.add(lambda: (randn(1024, 2816), rand(1024), rand(2816)))
def adafactor(grad: Tensor, rows: Tensor, columns: Tensor) -> Tensors:
    """Reductions of one matrix over each axis, and then over both."""
    square = grad**2 + 1e-30
    rows, columns = rows.lerp(square.mean(1), 0.2), columns.lerp(square.mean(0), 0.2)
    update = grad * (rows / rows.mean()).rsqrt()[:, None] * columns.rsqrt()
    return update / update.square().mean().sqrt().clamp(min=1.0), rows, columns


# Images


@WIDE.add(lambda: (photo(8, 224, 224, 3), rand(3), rand(3) + 0.2))
def normalize_images(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """Interleaved bytes to planes of floats."""
    planes = images.permute(0, 3, 1, 2).contiguous().float() / 255
    return (planes - mean[:, None, None]) / std[:, None, None]


@WIDE.add(lambda: (photo(1080, 1920, 3),))
def grayscale(image: Tensor) -> Tensor:
    """Bytes to bytes."""
    red, green, blue = image.unbind(-1)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(torch.uint8)


@WIDE.add(lambda: (rand(1, 3, 375, 500),))
def resize(image: Tensor) -> Tensor:
    """Computed indices."""
    return F.interpolate(image, (480, 640), mode="bilinear", align_corners=False)


@WIDE.add(lambda: (randn(1, 21, 513, 513),))
def label_pixels(logits: Tensor) -> Tensor:
    """An argmax across planes."""
    return logits.argmax(1)


@WIDE.add(lambda: (rand(720, 1280),))
def integral_image(image: Tensor) -> Tensor:
    """A scan along each axis."""
    return image.cumsum(0).cumsum(1)


# Numerical code


@WIDE.add(lambda: (rand(2050, 2050, dtype=torch.float64),))
def heat_step(u: Tensor) -> Tensor:
    """A float64 stencil from memory."""
    centre = u[1:-1, 1:-1]
    return centre + 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * centre)


@WIDE.add(lambda: (randn(1000, 3), rand(1000)))
def gravity(position: Tensor, mass: Tensor) -> Tensor:
    """Small inputs whose broadcast is large."""
    offset = position[None] - position[:, None]
    inverse_cube = (offset.square().sum(-1) + 1e-2) ** -1.5
    return (offset * (inverse_cube * mass)[..., None]).sum(1)


@WIDE.add(lambda: (rand(50_000) * 25 + 5, rand(50_000) * 99 + 1, rand(50_000) * 10 + 0.25))
def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    """log, exp, erf and a root for each element."""
    rate, volatility = 0.02, 0.3
    spread = volatility * years.sqrt()
    d1 = (torch.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    first, second = (0.5 * (1 + torch.erf(d / math.sqrt(2))) for d in (d1, d1 - spread))
    return spot * first - strike * torch.exp(-rate * years) * second


@WIDE.add(lambda: (rand(500_000), randn(1025)))
def interpolate_table(x: Tensor, table: Tensor) -> Tensor:
    """Gathers of single elements."""
    position = x * 1024
    index = position.floor().long().clamp(0, 1023)
    return torch.lerp(table[index], table[index + 1], position - index)


@WIDE.add(lambda: (randn(10_001, 4), randn(10_001, 3)))
def rotate_points(quaternion: Tensor, point: Tensor) -> Tensor:
    """Rows of 3 and of 4."""
    unit = F.normalize(quaternion, dim=-1)
    real, axis = unit[:, :1], unit[:, 1:]
    twice = 2 * torch.cross(axis, point, dim=-1)
    return point + real * twice + torch.cross(axis, twice, dim=-1)


@WIDE.add(lambda: (randn(25_000_001),))
def value_range(x: Tensor) -> Tensors:
    """Nothing but reading memory."""
    return x.min(), x.max()


# Steps of published models


@WIDE.add(lambda: (randn(4, 28, 28, 384), randn(384), randn(384)))
def response_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    energy: Tensor = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True)
    return gain * (x * (energy / (energy.mean(-1, keepdim=True) + 1e-6))) + bias + x


@WIDE.add(lambda: (randn(1, 96, 11025), rand(1, 96, 1) + 0.5))
def snake(x: Tensor, alpha: Tensor) -> Tensor:
    return x + (alpha + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)


@WIDE.add(lambda: (randn(201, 3000, 2),))
def log_spectrogram(spectrum: Tensor) -> Tensor:
    level = spectrum.pow(2).sum(-1).clamp(min=1e-10).log10()
    return (torch.maximum(level, level.max() - 8.0) + 4.0) / 4.0


@WIDE.add(lambda: (randn(2, 56, 56, 96).to(bf16), randn(96).to(bf16), randn(96).to(bf16)))
def shifted_windows(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x = torch.roll(F.layer_norm(x, (96,), weight, bias), (-3, -3), (1, 2))
    return x.view(2, 8, 7, 8, 7, 96).permute(0, 1, 3, 2, 4, 5).reshape(-1, 49, 96)


@WIDE.add(lambda: (randn(4, 5, 160, 160), randint(5, (4, 160, 160))))
def dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    predicted = logits.softmax(1)
    wanted = (labels[:, None] == torch.arange(5).view(1, 5, 1, 1)).float()
    shared, total = (predicted * wanted).sum((0, 2, 3)), (predicted + wanted).sum((0, 2, 3))
    return 1 - ((2 * shared + 1) / (total + 1)).mean()


@WIDE.add(lambda: (randn(200, 128), randn(200, 128), randn(200, 128)))
def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    anchor, positive, negative = (F.normalize(x) for x in (anchor, positive, negative))
    return F.triplet_margin_loss(anchor, positive, negative, margin=0.2)


@WIDE.add(lambda: (randn(4096, 1024), randn(4096, 1024), randn(4096, 1024), rand(4096, 1024)))
def lamb(param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> Tensors:
    mean, square = mean.lerp(grad, 0.1), square.lerp(grad * grad, 0.001)
    update = mean / (square.sqrt() + 1e-6) + 0.01 * param
    return param - 1e-3 * (param.norm() / update.norm()) * update, mean, square


@WIDE.add(lambda: (randn(1, 255, 40, 40), rand(1, 3, 40, 40, 2) * 40, rand(1, 3, 1, 1, 2) * 100))
def decode_boxes(x: Tensor, grid: Tensor, anchors: Tensor) -> Tensor:
    centre, size, scores = x.view(1, 3, 85, 40, 40).permute(0, 1, 3, 4, 2).sigmoid().split((2, 2, 81), -1)
    return torch.cat(((centre * 2 + grid) * 16, (size * 2) ** 2 * anchors, scores), -1).reshape(1, -1, 85)


@WIDE.add(lambda: (randn(3000, 39), randn(24, 39), randn(24, 39) * 0.2, randn(24)))
def mixture_likelihood(x: Tensor, means: Tensor, log_scales: Tensor, logits: Tensor) -> Tensor:
    z = (x[:, None] - means) * (-log_scales).exp()
    each = (-0.5 * z**2 - log_scales - 0.5 * math.log(2 * math.pi)).sum(-1)
    return torch.logsumexp(each + logits.log_softmax(0), -1)


@WIDE.add(lambda: (randn(256, 128, 3, 3), rand(256, 1, 1, 1)))
def standardize_weights(weight: Tensor, gain: Tensor) -> Tensor:
    variance, mean = torch.var_mean(weight, (1, 2, 3), keepdim=True, correction=0)
    return (weight - mean) * torch.rsqrt(variance * 1152 + 1e-4) * gain


@WIDE.add(lambda: (randn(8, 1536, 16), randn(8, 1536), randn(8, 1536), rand(1536, 16), randn(2, 8, 16)))
def state_space_step(state: Tensor, x: Tensor, step: Tensor, decay: Tensor, mixing: Tensor) -> Tensors:
    step = F.softplus(step)[..., None]
    state = state * (-step * decay).exp() + step * mixing[0, :, None] * x[..., None]
    return state, (state * mixing[1, :, None]).sum(-1) * F.silu(x)


@WIDE.add(lambda: (rand(3, 480, 640),))
def rgb_to_hsv(image: Tensor) -> Tensor:
    red, green, blue = image
    value = image.amax(0)
    chroma = value - image.amin(0) + 1e-8
    other = torch.where(value == green, 2 + (blue - red) / chroma, 4 + (red - green) / chroma)
    hue = torch.where(value == red, (green - blue) / chroma, other)
    return torch.stack((hue / 6 + (hue < 0), chroma / (value + 1e-8), value))


@WIDE.add(lambda: (randn(512, 39, 16), randn(512, 39)))
def factorization_machine(factors: Tensor, linear: Tensor) -> Tensor:
    return torch.sigmoid(linear.sum(1) + 0.5 * (factors.sum(1) ** 2 - (factors**2).sum(1)).sum(1))
