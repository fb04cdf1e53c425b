"""Kernels from applications: generation, geometry, graphs, audio and time series."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, rand, randint, randn

from workloads import Suite, Tensors, bf16

APPLIED = Suite()


@APPLIED.add(lambda: (randn(2, 256, 1152), randn(2, 256, 1152), randn(2, 3, 1152)))
def modulate(x: Tensor, branch: Tensor, condition: Tensor) -> Tensors:
    gate, shift, scale = condition[:, :, None].unbind(1)
    x = x + gate * branch
    return x, F.layer_norm(x, (1152,)) * (1 + scale) + shift


@APPLIED.add(lambda: (randn(8, 4, 64, 64), randn(4, 4, 64, 64), rand(2) * 0.5 + 0.25))
def guided_denoising(noises: Tensor, x: Tensor, alphas: Tensor) -> Tensor:
    plain, prompted = noises.chunk(2)
    noise = plain + 7.5 * (prompted - plain)
    noise = noise * prompted.std((1, 2, 3), keepdim=True) / noise.std((1, 2, 3), keepdim=True)
    clean = (x - (1 - alphas[0]).sqrt() * noise) / alphas[0].sqrt()
    return alphas[1].sqrt() * clean.clamp(-1, 1) + (1 - alphas[1]).sqrt() * noise


@APPLIED.add(lambda: (rand(4096, 96), rand(4096, 96, 3), rand(4096, 96) * 0.1))
def render_rays(density: Tensor, colour: Tensor, step: Tensor) -> Tensor:
    depth = density * step
    weight = (1 - (-depth).exp()) * (depth - depth.cumsum(-1)).exp()
    return (weight[..., None] * colour).sum(1)


@APPLIED.add(lambda: (rand(30000, 3),))
def fourier_features(points: Tensor) -> Tensor:
    angles = (points[:, :, None] * (math.pi * 2.0 ** torch.arange(6))).flatten(1)
    return torch.cat((points, angles.sin(), angles.cos()), -1)


@APPLIED.add(lambda: (randn(2, 512, 768).to(bf16), rand(3, 768).to(bf16)))
def token_shift(x: Tensor, mixes: Tensor) -> Tensors:
    change = F.pad(x, (0, 0, 1, -1)) - x
    return tuple(x + change * mix for mix in mixes)


@APPLIED.add(lambda: (randn(16, 32000), randint(32000, (16, 300))))
def repetition_penalty(logits: Tensor, seen: Tensor) -> Tensor:
    scores = logits.gather(1, seen)
    return logits.scatter(1, seen, torch.where(scores < 0, scores * 1.3, scores / 1.3)) / 0.7


@APPLIED.add(lambda: (randn(5000, 64), randint(5000, (40000,)), randint(5000, (40000,))))
def neighbour_mean(features: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    total = torch.zeros_like(features).index_add(0, targets, features[sources])
    degree = torch.zeros(5000).index_add(0, targets, torch.ones(40000))
    return total / degree.clamp(min=1)[:, None]


@APPLIED.add(lambda: (randn(2048, 3), randn(1500, 3)))
def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    squares = (a[:, None] - b).pow(2).sum(-1)
    return squares.amin(1).mean() + squares.amin(0).mean()


@APPLIED.add(lambda: (randn(64, 48), randn(48, 48), randn(64, 48)))
def viterbi_step(scores: Tensor, transitions: Tensor, emissions: Tensor) -> Tensors:
    best, previous = (scores[:, :, None] + transitions).max(1)
    return best + emissions, previous


@APPLIED.add(lambda: (randn(700, 900),))
def sinkhorn(scores: Tensor) -> Tensor:
    for _ in range(3):
        scores = scores - scores.logsumexp(1, keepdim=True)
        scores = scores - scores.logsumexp(0, keepdim=True)
    return scores.exp()


@APPLIED.add(lambda: (randn(4, 3, 256, 256),))
def total_variation(image: Tensor) -> Tensor:
    down, across = image.diff(dim=2)[..., :-1], image.diff(dim=3)[..., :-1, :]
    return (down**2 + across**2 + 1e-6).sqrt().mean((1, 2, 3))


@APPLIED.add(lambda: (randn(1, 32, 64, 128), randn(1, 32, 64, 128)))
def cost_volume(left: Tensor, right: Tensor) -> Tensor:
    costs = [(left * F.pad(right, (shift, -shift))).mean(1) for shift in range(12)]
    return (torch.stack(costs, 1).softmax(1) * torch.arange(12).view(12, 1, 1)).sum(1)


@APPLIED.add(lambda: (randn(8, 17, 64, 48),))
def soft_argmax(heat: Tensor) -> Tensor:
    weights = heat.flatten(2).softmax(-1).view_as(heat)
    return torch.stack(
        ((weights.sum(2) * torch.arange(48)).sum(-1), (weights.sum(3) * torch.arange(64)).sum(-1)), -1
    )


@APPLIED.add(lambda: (rand(8, 160000) * 2 - 1,))
def mu_law(sound: Tensor) -> Tensor:
    return sound.sign() * torch.log1p(255 * sound.abs()) / math.log(256)


@APPLIED.add(lambda: (randn(256, 64), randn(256, 64), rand(256, 64)))
def quantile_huber_loss(predicted: Tensor, wanted: Tensor, fractions: Tensor) -> Tensor:
    error = wanted[:, None] - predicted[:, :, None]
    huber = torch.where(error.abs() <= 1, 0.5 * error**2, error.abs() - 0.5)
    return ((fractions[:, :, None] - (error < 0).float()).abs() * huber).mean(2).sum(1).mean()


@APPLIED.add(lambda: (rand(600, 2), rand(1000, 2)))
def haversine(a: Tensor, b: Tensor) -> Tensor:
    half = ((a[:, None] - b) / 2).sin() ** 2
    return 12742 * (half[..., 0] + a[:, :1].cos() * b[:, 0].cos() * half[..., 1]).sqrt().asin()


@APPLIED.add(lambda: (randn(500, 2000),))
def rolling_score(prices: Tensor) -> Tensor:
    windows = prices.unfold(1, 20, 1)
    return (prices[:, 19:] - windows.mean(-1)) / windows.std(-1)


@APPLIED.add(lambda: (randn(64, 1152, 10, 16), randn(64, 1152, 10)))
def route_capsules(votes: Tensor, logits: Tensor) -> Tensor:
    total = (logits.softmax(2)[..., None] * votes).sum(1)
    square = (total**2).sum(-1, keepdim=True)
    return logits + (votes * (total * square.sqrt() / (1 + square))[:, None]).sum(-1)


@APPLIED.add(lambda: (randn(128, 512), randn(128, 512) * 0.3, randn(128, 512)))
def gaussian_latent(mean: Tensor, log_variance: Tensor, noise: Tensor) -> Tensors:
    divergence = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(1)
    return mean + (0.5 * log_variance).exp() * noise, divergence


@APPLIED.add(lambda: (rand(540, 960, 4), rand(540, 960, 4)))
def composite(front: Tensor, back: Tensor) -> Tensor:
    share = back[..., 3:] * (1 - front[..., 3:])
    alpha = front[..., 3:] + share
    return torch.cat(((front[..., :3] * front[..., 3:] + back[..., :3] * share) / (alpha + 1e-6), alpha), -1)


@APPLIED.add(lambda: (randn(8, 32, 4096),))
def spiking_neurons(currents: Tensor) -> Tensors:
    potential, spikes = torch.zeros_like(currents[0]), []
    for current in currents:
        potential = 0.5 * potential + current
        spikes.append((potential > 1).float())
        potential = potential * (1 - spikes[-1])
    return torch.stack(spikes), potential
