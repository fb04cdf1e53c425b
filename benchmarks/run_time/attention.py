"""Times scaled_dot_product_attention beside PyTorch's own fused CPU kernel."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import thunderc
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 5


class Case(NamedTuple):
    heads: int
    shared_heads: int
    queries: int
    keys: int
    depth: int
    mask: str = "none"
    dtype: str = "float32"

    def arguments(self) -> list[Tensor]:
        """The heads lie inside the positions, as a projection leaves them. A cache has them outside."""

        def heads(count: int, length: int) -> Tensor:
            x = torch.randn(1, length, count, self.depth, dtype=getattr(torch, self.dtype)).transpose(1, 2)
            return x.contiguous() if self.queries == 1 else x

        q, (k, v) = heads(self.heads, self.queries), (heads(self.shared_heads, self.keys) for _ in "kv")
        masks = {
            "tril": lambda: torch.ones(self.queries, self.keys, dtype=torch.bool).tril(),
            "padding": lambda: (torch.arange(self.keys) < self.keys * 0.8).view(1, 1, 1, -1),
            "bias": lambda: torch.randn(1, self.heads, self.queries, self.keys),
        }
        return [q, k, v, masks[self.mask]()] if self.mask in masks else [q, k, v]

    def keywords(self) -> dict[str, bool]:
        return {"is_causal": self.mask == "causal", "enable_gqa": self.heads != self.shared_heads}


CASES = [
    Case(12, 12, 32, 32, 32, "padding"),
    Case(12, 12, 128, 128, 64),
    Case(12, 12, 128, 128, 64, "tril"),
    Case(12, 12, 197, 197, 64),
    Case(8, 8, 512, 512, 64, "bias"),
    Case(8, 2, 512, 512, 64, "causal"),
    Case(8, 8, 512, 512, 64, "causal", "bfloat16"),
    Case(8, 8, 1024, 1024, 128),
    Case(4, 4, 2048, 2048, 64, "tril"),
    Case(2, 2, 4096, 4096, 64),
    Case(8, 8, 4096, 4096, 128, "causal"),
    Case(12, 12, 1, 1024, 64),
    Case(32, 8, 1, 4096, 128),
    Case(32, 8, 1, 4096, 128, "none", "bfloat16"),
]


def build(case: Case, library: Path) -> None:
    tensors = dict(zip("qkvm", case.arguments(), strict=False))
    short = {torch.float32: "f32", torch.bfloat16: "bf16", torch.bool: "b8"}
    parameters = [f'{n}: "{short[x.dtype]}{list(x.shape)}{list(x.stride())}"' for n, x in tensors.items()]
    operands = [*tensors, *(f"{name}={value}" for name, value in case.keywords().items())]
    trace = f"def f({', '.join(parameters)}):\n"
    trace += f"  return torch.ops.aten.scaled_dot_product_attention.default({', '.join(operands)})\n"
    subprocess.run([ROOT / "build/bin/thunderc", "-", "-o", library], input=trace, text=True, check=True)


def microseconds(function: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=int, default=range(len(CASES)), help="their numbers, from 0")
    parser.add_argument("--seconds", type=float, default=2, help="for each case and contender")
    options = parser.parse_args()
    print(
        "| Heads | Of keys | Queries | Keys | Depth | Mask | dtype | PyTorch, us | thunderc, us | Speedup |"
    )
    print("| --: | --: | --: | --: | --: | --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for number in options.cases:
            case, library = CASES[number], Path(folder, f"{number}.so")
            build(case, library)
            arguments = case.arguments()
            eager = partial(scaled_dot_product_attention, *arguments, **case.keywords())
            ours = partial(thunderc.load(library), *arguments)
            bound = 1e-4 if case.dtype == "float32" else 2e-2
            torch.testing.assert_close(ours(), eager(), rtol=bound, atol=bound)
            samples = [
                [microseconds(f, options.seconds / ROUNDS) for f in (eager, ours)] for _ in range(ROUNDS)
            ]
            theirs, mine = map(statistics.median, zip(*samples, strict=True))
            print("|", " | ".join(map(str, case)), f"| {theirs:,.0f} | {mine:,.0f} | {theirs / mine:.2f} |")


if __name__ == "__main__":
    main()
