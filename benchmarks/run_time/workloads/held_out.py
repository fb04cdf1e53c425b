"""Workloads that were chosen after tuning had ended. They show whether its gains carry over.

Do not tune on them. Once one has guided a change, move it to another suite and choose a new one.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn, rand, randint, randn

from workloads import FirstOutput, Suite, Tensors, Workload, bf16, hugging_face, tokens

KERNELS = Suite()


@KERNELS.add(lambda: (randn(4, 28, 28, 384), randn(384), randn(384)))
def response_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    energy: Tensor = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True)
    return gain * (x * (energy / (energy.mean(-1, keepdim=True) + 1e-6))) + bias + x


@KERNELS.add(lambda: (randn(1, 96, 11025), rand(1, 96, 1) + 0.5))
def snake(x: Tensor, alpha: Tensor) -> Tensor:
    return x + (alpha + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)


@KERNELS.add(lambda: (randn(201, 3000, 2),))
def log_spectrogram(spectrum: Tensor) -> Tensor:
    level = spectrum.pow(2).sum(-1).clamp(min=1e-10).log10()
    return (torch.maximum(level, level.max() - 8.0) + 4.0) / 4.0


@KERNELS.add(lambda: (randn(2, 56, 56, 96).to(bf16), randn(96).to(bf16), randn(96).to(bf16)))
def shifted_windows(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x = torch.roll(F.layer_norm(x, (96,), weight, bias), (-3, -3), (1, 2))
    return x.view(2, 8, 7, 8, 7, 96).permute(0, 1, 3, 2, 4, 5).reshape(-1, 49, 96)


@KERNELS.add(lambda: (randn(4, 5, 160, 160), randint(5, (4, 160, 160))))
def dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    predicted = logits.softmax(1)
    wanted = (labels[:, None] == torch.arange(5).view(1, 5, 1, 1)).float()
    shared, total = (predicted * wanted).sum((0, 2, 3)), (predicted + wanted).sum((0, 2, 3))
    return 1 - ((2 * shared + 1) / (total + 1)).mean()


@KERNELS.add(lambda: (randn(200, 128), randn(200, 128), randn(200, 128)))
def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    anchor, positive, negative = (F.normalize(x) for x in (anchor, positive, negative))
    return F.triplet_margin_loss(anchor, positive, negative, margin=0.2)


@KERNELS.add(lambda: (randn(4096, 1024), randn(4096, 1024), randn(4096, 1024), rand(4096, 1024)))
def lamb(param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> Tensors:
    mean, square = mean.lerp(grad, 0.1), square.lerp(grad * grad, 0.001)
    update = mean / (square.sqrt() + 1e-6) + 0.01 * param
    return param - 1e-3 * (param.norm() / update.norm()) * update, mean, square


@KERNELS.add(lambda: (randn(1, 255, 40, 40), rand(1, 3, 40, 40, 2) * 40, rand(1, 3, 1, 1, 2) * 100))
def decode_boxes(x: Tensor, grid: Tensor, anchors: Tensor) -> Tensor:
    centre, size, scores = x.view(1, 3, 85, 40, 40).permute(0, 1, 3, 4, 2).sigmoid().split((2, 2, 81), -1)
    return torch.cat(((centre * 2 + grid) * 16, (size * 2) ** 2 * anchors, scores), -1).reshape(1, -1, 85)


@KERNELS.add(lambda: (randn(3000, 39), randn(24, 39), randn(24, 39) * 0.2, randn(24)))
def mixture_likelihood(x: Tensor, means: Tensor, log_scales: Tensor, logits: Tensor) -> Tensor:
    z = (x[:, None] - means) * (-log_scales).exp()
    each = (-0.5 * z**2 - log_scales - 0.5 * math.log(2 * math.pi)).sum(-1)
    return torch.logsumexp(each + logits.log_softmax(0), -1)


@KERNELS.add(lambda: (randn(256, 128, 3, 3), rand(256, 1, 1, 1)))
def standardize_weights(weight: Tensor, gain: Tensor) -> Tensor:
    variance, mean = torch.var_mean(weight, (1, 2, 3), keepdim=True, correction=0)
    return (weight - mean) * torch.rsqrt(variance * 1152 + 1e-4) * gain


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(double_convolution(*sizes) for sizes in ((3, 24), (24, 48)))
        self.middle = double_convolution(48, 96)
        self.up = nn.ModuleList(double_convolution(*sizes) for sizes in ((144, 48), (72, 24)))
        self.head = nn.Conv2d(24, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for block in self.up:
            x = block(torch.cat((F.interpolate(x, scale_factor=2), skips.pop()), 1))
        logits: Tensor = self.head(x)
        return logits


class Recommender(nn.Module):
    """In the manner of DLRM: embeddings of categories, their products in pairs, and two perceptrons."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(5000, 32) for _ in range(12))
        self.bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, 32), nn.ReLU())
        self.top = nn.Sequential(
            nn.Linear(32 + 13 * 13, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 1)
        )

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        features = torch.stack([dense, *(table(categories[:, k]) for k, table in enumerate(self.tables))], 1)
        return torch.sigmoid(self.top(torch.cat((dense, (features @ features.mT).flatten(1)), 1)))


def t5_encoder() -> Workload:
    import transformers

    config = transformers.T5Config(
        d_model=512, d_ff=1024, num_layers=3, num_heads=6, feed_forward_proj="gated-gelu"
    )
    return FirstOutput(transformers.T5EncoderModel(config)).eval(), (tokens(60),)


CONVNEXT = dict(hidden_sizes=[40, 80, 160, 320], depths=[1, 1, 3, 1], layer_scale_init_value=1.0)

MODELS: dict[str, Callable[[], Workload]] = {
    "unet": lambda: (UNet().eval(), (randn(1, 3, 96, 128),)),
    "recommender": lambda: (Recommender().eval(), (randn(100, 13), randint(5000, (100, 12)))),
    "t5_encoder": t5_encoder,
    "convnext": lambda: hugging_face("ConvNext", randn(2, 3, 160, 160), **CONVNEXT),
}
