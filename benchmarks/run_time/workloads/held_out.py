"""Workloads that were chosen after tuning had ended. They show whether its gains carry over.

Do not tune on them. Once one has guided a change, move it to another suite and choose a new one.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn, rand, randint, randn

from workloads import Suite, Tensors, Workload, bf16

KERNELS = Suite()


@KERNELS.add(lambda: (randn(16, 256, 256), rand(16, 256, 4), rand(16, 4) * 0.2))
def erase_and_read_memory(memory: Tensor, weights: Tensor, strength: Tensor) -> Tensors:
    kept = (1 - weights * strength[:, None]).prod(-1)
    memory = memory * kept[..., None]
    return memory, (memory * weights[..., :1]).sum(1)


@KERNELS.add(lambda: (randn(256, 1000) * 0.3, randint(1000, (256,))))
def angular_margin_loss(cosines: Tensor, labels: Tensor) -> Tensor:
    angles = cosines.clamp(-0.999, 0.999).acos()
    is_label = torch.arange(1000) == labels[:, None]
    return F.cross_entropy(64 * torch.where(is_label, angles + 0.5, angles).cos(), labels)


@KERNELS.add(lambda: (rand(2, 3, 256, 256), rand(2, 3, 256, 256)))
def structural_similarity(a: Tensor, b: Tensor) -> Tensor:
    mean_a, mean_b, aa, bb, ab = (F.avg_pool2d(x, 3, 1) for x in (a, b, a * a, b * b, a * b))
    cross, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    similarity = (2 * cross + 1e-4) * (2 * (ab - cross) + 9e-4)
    return (similarity / ((squares + 1e-4) * (aa + bb - squares + 9e-4))).mean((1, 2, 3))


@KERNELS.add(lambda: (randn(2, 16, 128, 128), randn(2, 128, 128, 2) * 0.02))
def warp_by_flow(features: Tensor, flow: Tensor) -> Tensor:
    steps = torch.linspace(-1, 1, 128)
    grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return F.grid_sample(features, grid + flow, padding_mode="border", align_corners=True)


@KERNELS.add(lambda: (randn(512, 256), randn(512, 257)))
def discounted_advantage(rewards: Tensor, values: Tensor) -> Tensor:
    discount = 0.99 ** torch.arange(256)
    surprise = rewards + 0.99 * values[:, 1:] - values[:, :-1]
    advantage = (surprise * discount).flip(1).cumsum(1).flip(1) / discount
    return (advantage - advantage.mean()) / (advantage.std() + 1e-8)


@KERNELS.add(lambda: (randn(1024, 256),))
def sparsemax(scores: Tensor) -> Tensor:
    ordered = scores.sort(-1, descending=True).values
    thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, 257)
    support = (ordered > thresholds).sum(-1, keepdim=True)
    return (scores - thresholds.gather(-1, support - 1)).relu()


@KERNELS.add(lambda: (randn(8, 80, 64, 64),))
def heatmap_peaks(logits: Tensor) -> Tensor:
    heat = logits.sigmoid()
    return heat * (F.max_pool2d(logits, 3, 1, 1) == logits)


@KERNELS.add(lambda: (randn(4, 28, 28, 384), randn(384), randn(384)))
def global_response(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True)
    return gain * (x * norms / (norms.mean(-1, keepdim=True) + 1e-6)) + bias + x


@KERNELS.add(lambda: (randn(2, 256, 48, 48), randn(2, 256, 32, 32)))
def transfer_style(content: Tensor, style: Tensor) -> Tensor:
    (spread, mean), (new_spread, new_mean) = (
        torch.std_mean(x, (2, 3), keepdim=True) for x in (content, style)
    )
    return torch.lerp(content, (content - mean) / (spread + 1e-5) * new_spread + new_mean, 0.8)


@KERNELS.add(lambda: (randn(50000, 9, 3), randn(50000, 3)))
def spherical_harmonics(coefficients: Tensor, directions: Tensor) -> Tensor:
    x, y, z = F.normalize(directions, dim=1).unbind(1)
    linear = torch.full_like(x, 0.282), -0.489 * y, 0.489 * z, -0.489 * x
    quadratic = (
        1.093 * x * y,
        -1.093 * y * z,
        0.315 * (3 * z * z - 1),
        -1.093 * x * z,
        0.546 * (x * x - y * y),
    )
    return ((torch.stack(linear + quadratic, 1)[..., None] * coefficients).sum(1) + 0.5).relu()


@KERNELS.add(lambda: (randn(3000, 3), randint(3000, (2, 40000))))
def radial_basis(positions: Tensor, edges: Tensor) -> Tensor:
    offsets = positions[edges[0]] - positions[edges[1]]
    distance: Tensor = torch.linalg.vector_norm(offsets, dim=1, keepdim=True)
    cutoff = 0.5 * ((distance * (math.pi / 5)).cos() + 1) * (distance < 5)
    return cutoff * (-2 * (distance - torch.linspace(0, 5, 32)) ** 2).exp()


@KERNELS.add(lambda: (randn(128, 100), randint(5, (128, 100))))
def pairwise_ranking_loss(scores: Tensor, grades: Tensor) -> Tensor:
    is_better = grades[:, :, None] > grades[:, None]
    losses = F.softplus(scores[:, None] - scores[:, :, None]) * is_better
    return (losses.sum((1, 2)) / is_better.sum((1, 2))).mean()


@KERNELS.add(lambda: (randint(30, (256, 2000)).float(), randn(256, 2000), rand(2000) + 0.5))
def negative_binomial(counts: Tensor, log_rate: Tensor, dispersion: Tensor) -> Tensor:
    log_total = (dispersion + log_rate.exp()).log()
    ways = (counts + dispersion).lgamma() - dispersion.lgamma() - (counts + 1).lgamma()
    return (ways + dispersion * (dispersion.log() - log_total) + counts * (log_rate - log_total)).sum(1)


@KERNELS.add(lambda: (randn(64, 512), rand(64, 512) < 0.3))
def cox_loss(risks: Tensor, has_event: Tensor) -> Tensor:
    return ((risks.logcumsumexp(1) - risks) * has_event).sum(1) / has_event.sum(1)


@KERNELS.add(lambda: (randn(4, 8, 256, 256),))
def haar_wavelet(image: Tensor) -> Tensor:
    a, b, c, d = (image[..., row::2, column::2] for row in (0, 1) for column in (0, 1))
    return torch.cat((a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d), 1) / 2


@KERNELS.add(lambda: (randn(1024, 2048).to(bf16),))
def prune_two_of_four(weight: Tensor) -> Tensor:
    groups = weight.view(1024, -1, 4)
    larger = (groups.abs()[..., None, :] > groups.abs()[..., None]).sum(-1)
    return (groups * (larger < 2)).flatten(1)


@KERNELS.add(lambda: (randn(32, 3, 128, 128), randint(32, (32,)), rand(32), randint(10, (32,))))
def mixup(images: Tensor, partners: Tensor, shares: Tensor, labels: Tensor) -> Tensors:
    targets = (labels[:, None] == torch.arange(10)).float()
    mixed = torch.lerp(images[partners].flip(-1), images, shares.view(-1, 1, 1, 1))
    return mixed, torch.lerp(targets[partners], targets, shares[:, None])


@KERNELS.add(lambda: (randn(4, 2, 257, 400), randn(4, 3, 2, 257, 400)))
def wiener_masks(mixture: Tensor, sources: Tensor) -> Tensor:
    power = sources.square().sum(2, keepdim=True)
    return power / (power.sum(1, keepdim=True) + 1e-8) * mixture[:, None]


@KERNELS.add(lambda: (randn(8192, 100), randint(100, (8192,))))
def calibration_error(logits: Tensor, labels: Tensor) -> Tensor:
    confidence, guess = logits.softmax(1).max(1)
    bins = (confidence * 15).long().clamp(max=14)
    gaps = torch.zeros(15).index_add(0, bins, confidence - (guess == labels).float())
    return gaps.abs().sum() / len(labels)


@KERNELS.add(lambda: (randn(4, 300, 4, 68), rand(300, 2) * 80))
def expected_boxes(logits: Tensor, anchors: Tensor) -> Tensor:
    sides = (logits.view(4, -1, 4, 17).softmax(-1) * torch.arange(17)).sum(-1)
    centres = anchors.repeat(4, 1)
    return torch.cat((centres - sides[..., :2], centres + sides[..., 2:]), -1)


class ConformerBlock(nn.Module):
    """A speech encoder's block: attention, then a gated depthwise convolution along time."""

    def __init__(self) -> None:
        super().__init__()
        self.halves = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(144), nn.Linear(144, 576), nn.SiLU(), nn.Linear(576, 144))
            for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(144) for _ in range(3))
        self.heads, self.merge = nn.Linear(144, 432), nn.Linear(144, 144)
        self.convolution = nn.Sequential(
            nn.Conv1d(144, 288, 1),
            nn.GLU(1),
            nn.Conv1d(144, 144, 31, padding=15, groups=144),
            nn.BatchNorm1d(144),
            nn.SiLU(),
            nn.Conv1d(144, 144, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + 0.5 * self.halves[0](x)
        heads = self.heads(self.norms[0](x)).unflatten(-1, (3, 4, 36)).permute(2, 0, 3, 1, 4)
        x = x + self.merge(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
        x = x + self.convolution(self.norms[1](x).mT).mT
        result: Tensor = self.norms[2](x + 0.5 * self.halves[1](x))
        return result


class SlotAttention(nn.Module):
    """Slots compete for an image's features, and a recurrent cell updates each."""

    def __init__(self) -> None:
        super().__init__()
        self.keys_and_values = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 128, bias=False))
        self.queries = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 64, bias=False))
        self.cell = nn.GRUCell(64, 64)
        self.refine = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64))

    def forward(self, features: Tensor, slots: Tensor) -> Tensor:
        keys, values = self.keys_and_values(features).chunk(2, -1)
        for _ in range(3):
            shares = (self.queries(slots) @ keys.mT / 8).softmax(1) + 1e-8
            updates = shares / shares.sum(-1, keepdim=True) @ values
            slots = self.cell(updates.flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
            slots = slots + self.refine(slots)
        return slots


class Forecaster(nn.Module):
    """In the manner of DLinear and TiDE: a trend and a remainder, each projected along time."""

    def __init__(self) -> None:
        super().__init__()
        self.trend = nn.Linear(336, 96)
        self.remainder = nn.Sequential(nn.Linear(336, 256), nn.ReLU(), nn.Linear(256, 96))

    def forward(self, history: Tensor) -> Tensor:
        spread, mean = torch.std_mean(history, 1, keepdim=True)
        x = ((history - mean) / spread).mT
        trend = F.avg_pool1d(F.pad(x, (12, 12), mode="replicate"), 25, 1)
        future: Tensor = (self.trend(trend) + self.remainder(x - trend)).mT
        return future * spread + mean


class TextClassifier(nn.Module):
    """Convolutions of several widths over embedded words, pooled over time, and a highway layer."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(20000, 128)
        self.filters = nn.ModuleList(nn.Conv1d(128, 100, width) for width in (3, 4, 5))
        self.highway, self.head = nn.Linear(300, 600), nn.Linear(300, 5)

    def forward(self, text: Tensor) -> Tensor:
        words = self.words(text).mT
        x = torch.cat([convolution(words).relu().amax(-1) for convolution in self.filters], 1)
        gate, change = self.highway(x).chunk(2, 1)
        classes: Tensor = self.head(torch.lerp(x, change.relu(), gate.sigmoid()))
        return classes


class GoPlayer(nn.Module):
    """In the manner of AlphaZero: a residual tower over small boards, with a policy and a value."""

    def __init__(self) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding="same"), nn.BatchNorm2d(outputs))

        self.start = layer(17, 64, 3)
        self.tower = nn.ModuleList(
            nn.Sequential(layer(64, 64, 3), nn.ReLU(), layer(64, 64, 3)) for _ in range(4)
        )
        self.policy = nn.Sequential(layer(64, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(162, 82))
        self.value = nn.Sequential(layer(64, 1, 1), nn.ReLU(), nn.Flatten(), nn.Linear(81, 1), nn.Tanh())

    def forward(self, boards: Tensor) -> Tensors:
        x = self.start(boards).relu()
        for block in self.tower:
            x = (x + block(x)).relu()
        return self.policy(x).softmax(1), self.value(x)


class NeuralOde(nn.Module):
    """Eight steps of the classical Runge-Kutta method, with a perceptron for the derivative."""

    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Sequential(
            nn.Linear(20, 100), nn.Softplus(), nn.Linear(100, 100), nn.Softplus(), nn.Linear(100, 20)
        )

    def forward(self, x: Tensor) -> Tensor:
        step = 1 / 8
        for _ in range(8):
            a = self.slope(x)
            b = self.slope(x + step / 2 * a)
            c = self.slope(x + step / 2 * b)
            x = x + step / 6 * (a + 2 * b + 2 * c + self.slope(x + step * c))
        return x


MODELS: dict[str, Callable[[], Workload]] = {
    "conformer": lambda: (nn.Sequential(*(ConformerBlock() for _ in range(3))).eval(), (randn(1, 250, 144),)),
    "slot_attention": lambda: (SlotAttention().eval(), (randn(8, 1024, 64), randn(8, 7, 64))),
    "forecaster": lambda: (Forecaster().eval(), (randn(32, 336, 21),)),
    "text_classifier": lambda: (TextClassifier().eval(), (randint(20000, (16, 120)),)),
    "go_player": lambda: (GoPlayer().eval(), (rand(16, 17, 9, 9),)),
    "neural_ode": lambda: (NeuralOde().eval(), (randn(200, 20),)),
}
