"""Modules that are exported with symbolic sizes, and compiled with their weights."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm, self.linear = nn.Embedding(50, 24), nn.LayerNorm(24), nn.Linear(24, 72)

    def forward(self, tokens):
        x = self.embedding(tokens)
        q, k, v = self.linear(self.norm(x)).chunk(3, -1)
        y = x + torch.softmax(q @ k.mT * 0.1, -1) @ v
        return y, y.mean(1), tokens.cumsum(1), tokens.sort(dim=1, stable=True)[1]


class RunningSums(nn.Module):
    """Several kernels, and no cuBLAS."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 24)

    def forward(self, tokens):
        return self.embedding(tokens).cumsum(1).softmax(2).cumsum(1).sum(0)


def cond(holds, then, otherwise, operands):
    if torch.compiler.is_exporting():
        return torch.cond(holds, then, otherwise, operands)
    return (then if holds else otherwise)(*operands)


def while_loop(goes_on, step, state):
    if torch.compiler.is_exporting():
        return torch.while_loop(goes_on, step, state)
    while goes_on(*state):
        state = step(*state)
    return state


class Recurrence(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.linear = nn.Embedding(50, 24), nn.Linear(24, 24)

    def forward(self, tokens):
        def step(left, x):
            y = cond(left % 2 == 0, lambda x: x.softmax(-1), lambda x: x.tanh(), (self.linear(x),))
            return left - 1, y

        start = tokens.sum() % 3 + 2, self.embedding(tokens)
        return tuple(while_loop(lambda left, x: left > 0, step, start))


# Each with its flags. Its argument is a matrix of numbers below 50.
MODELS = {
    "weights": (Block, []),
    "external_weights": (Block, ["--external-weights"]),
    "running_sums": (RunningSums, []),
    "loops": (Recurrence, []),
}
SIZES = [(3, 10), (2, 133), (35, 2), (1, 1)]


def build(name):
    """The weights are not random, so that every version of PyTorch makes the same."""
    model = MODELS[name][0]().requires_grad_(False)
    for k, weight in enumerate(model.parameters()):
        weight.copy_((torch.arange(weight.numel()) * (37 + k) % 101 - 50).view(weight.shape) / 128)
    return model
