"""Trains two small models through torch.compile, and reports times beside eager's and Inductor's.

    scripts/python benchmarks/models/training.py [MODEL...] [--contenders thunderc inductor] [--threads N]

Each contender runs in a process of its own, with empty caches. The first step counts from the call of
torch.compile, and so holds Dynamo's and AOTAutograd's tracing and both compilations. A step is forward,
backward and SGD, which is eager's for all. The exit status is 1 if thunderc leaves an operation to eager,
strays from eager's losses, or takes more than a fifth of Inductor's time for the first step.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import thunderc
import torch
from torch import Tensor, nn

STEPS = 50
LOSS_TOLERANCE = 1e-3
Task = tuple[nn.Module, Callable[[], tuple[Tensor, Tensor]]]
"""A model that takes a batch and gives its loss, and a source of batches."""


class Transformer(nn.Module):
    def __init__(self, words: int, length: int, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, 4, 4 * width, dropout, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        x = self.words(tokens) + self.places(torch.arange(tokens.shape[1]))
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(x).flatten(0, 1), targets.flatten())


class ConvNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

        def block(before: int, after: int, stride: int = 1) -> nn.Module:
            convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))

        self.stem = nn.Sequential(block(3, width), nn.MaxPool2d(2))
        self.residual, self.down = block(width, width), block(width, 2 * width, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2 * width, 10))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        x = self.stem(images)
        return nn.functional.cross_entropy(self.head(self.down(x + self.residual(x))), labels)


def transformer(
    batch: int = 8, length: int = 64, width: int = 128, depth: int = 2, dropout: float = 0
) -> Task:
    """Learns to count on."""
    words = 4 * length

    def draw() -> tuple[Tensor, Tensor]:
        tokens = torch.randint(words, (batch, 1)) + torch.arange(length)
        return tokens % words, (tokens + 1) % words

    return Transformer(words, length, width, depth, dropout), draw


def convnet(batch: int = 16, size: int = 32, width: int = 32) -> Task:
    """Learns to tell ten colours apart under noise."""
    colours = torch.randn(10, 3, 1, 1)

    def draw() -> tuple[Tensor, Tensor]:
        labels = torch.randint(10, (batch,))
        return colours[labels] + torch.randn(batch, 3, size, size), labels

    return ConvNet(width), draw


TASKS: dict[str, Callable[[], Task]] = {"transformer": transformer, "convnet": convnet}


def train(task: Task, backend: str | None) -> Iterator[tuple[float, float]]:
    """Gives each step's loss and seconds."""
    model, draw = task
    optimizer = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9)
    run: Any = None
    for _ in range(STEPS):
        batch, start = draw(), time.perf_counter()
        if run is None:
            run = torch.compile(model, backend=backend, fullgraph=True) if backend else model
        optimizer.zero_grad()
        loss = run(*batch)
        loss.backward()
        optimizer.step()
        yield loss.item(), time.perf_counter() - start


class Run(NamedTuple):
    losses: list[float]
    first: float
    step: float
    fallbacks: int


def run(name: str, contender: str, threads: int, caches: str) -> Run:
    os.environ.update(THUNDERC_CACHE_DIR=caches, TORCHINDUCTOR_CACHE_DIR=caches, TMPDIR=caches)
    tempfile.tempdir = caches
    torch.set_num_threads(threads)
    # Every contender imports Dynamo, for the optimizer if for nothing else.
    importlib.import_module("torch._dynamo")
    prepare = thunderc.register_backend
    if contender == "inductor":
        sys.path.append(str(Path(__file__).parents[1] / "run_time"))
        prepare = importlib.import_module("harness.contenders").require_vectorised_inductor
    # A first call would otherwise import our backend, or probe the CPU for Inductor.
    prepared = timeit.timeit(prepare, number=1) if contender != "eager" else 0
    torch.manual_seed(0)
    losses, seconds = zip(*train(TASKS[name](), None if contender == "eager" else contender), strict=True)
    return Run(list(losses), prepared + seconds[0], statistics.median(seconds[1:]), len(thunderc.fallbacks()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(TASKS))
    parser.add_argument(
        "--contenders", nargs="+", choices=["thunderc", "inductor"], default=["thunderc", "inductor"]
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    if unknown := set(options.models) - set(TASKS):
        parser.error(f"no model is called {', '.join(unknown)}")

    print("| Model | Contender | First step, s | Later steps, ms | Last loss | Furthest from eager's |")
    print("| --- | --- | --: | --: | --: | --: |")
    failures = []
    for name in options.models or TASKS:
        runs: dict[str, Run] = {}
        for contender in ["eager", *options.contenders]:
            with (
                tempfile.TemporaryDirectory() as caches,
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
            ):
                own = runs[contender] = pool.submit(run, name, contender, options.threads, caches).result()
            gap = max(abs(a - b) for a, b in zip(own.losses, runs["eager"].losses, strict=True))
            times = f"{own.first:.2f} | {own.step * 1e3:.2f}"
            print(f"| {name} | {contender} | {times} | {own.losses[-1]:.4f} | {gap:.1e} |", flush=True)
            if contender == "thunderc" and (own.fallbacks or not gap <= LOSS_TOLERANCE * own.losses[0]):
                failures.append(
                    f"{name}: {own.fallbacks} operations ran in eager, and a loss is off by {gap:.1e}"
                )
        if len(runs) == 3 and (ratio := runs["inductor"].first / runs["thunderc"].first) < 5:
            failures.append(f"{name}: the first step is only {ratio:.1f} times sooner than Inductor's")
    print(*failures, sep="\n", end="\n" * bool(failures), file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
