"""Times a layer of 64 experts with 4 chosen, in each way that models write one, beside eager's fastest.

Each call has other tokens, and so other experts. The exit status is 1 if any way is under `--worst`.
"""

import argparse
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

import thunderc
import torch
from attention import ROUNDS, microseconds
from torch import Tensor, nn
from torch.nn.functional import linear, silu

EXPERTS, CHOSEN, WIDTH, HIDDEN = 64, 4, 512, 256


def gated(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, -1)
    return silu(gate) * value


class Mixture(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS, bias=False)
        self.up = nn.Parameter(torch.randn(EXPERTS, 2 * HIDDEN, WIDTH) / WIDTH**0.5)
        self.down = nn.Parameter(torch.randn(EXPERTS, WIDTH, HIDDEN) / HIDDEN**0.5)
        self.way = self.gathered

    def forward(self, x: Tensor) -> Tensor:
        return self.way(x, *self.router(x).softmax(1).topk(CHOSEN))

    def gathered(self, x: Tensor, shares: Tensor, chosen: Tensor) -> Tensor:
        hidden = gated(torch.einsum("ti,tkoi->tko", x, self.up[chosen]))
        return (torch.einsum("tki,tkoi->tko", hidden, self.down[chosen]) * shares[..., None]).sum(1)

    def masked(self, x: Tensor, shares: Tensor, chosen: Tensor) -> Tensor:
        """Eager skips the experts that nobody chose. An export has to spell out all of them."""
        total = torch.zeros_like(x)
        for expert in range(EXPERTS) if torch.compiler.is_exporting() else set(chosen.flatten().tolist()):
            rows, ranks = torch.where(chosen == expert)
            results = linear(gated(linear(x[rows], self.up[expert])), self.down[expert])
            total.index_add_(0, rows, results * shares[rows, ranks, None])
        return total


def call(function: Callable[[Tensor], Tensor], batches: Iterator[Tensor]) -> Tensor:
    return function(next(batches))


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", nargs="*", type=int, default=[1, 16, 128])
    parser.add_argument("--quantize", choices=["int8", "int4"])
    parser.add_argument("--seconds", type=float, default=2, help="for each case and contender")
    parser.add_argument("--worst", type=float, default=1.5)
    options = parser.parse_args()
    torch.manual_seed(0)
    model, ratios = Mixture(), []
    print("| Tokens | Eager, us | Gathered, us | Speedup | Masked, us | Speedup |\n" + "| --: " * 6 + "|")
    for tokens in options.tokens:
        batches = torch.randn(50, tokens, WIDTH).unbind()
        contenders: list[Callable[[Tensor], Tensor]] = [model]
        for way in (model.gathered, model.masked):
            model.way = way
            contenders.append(thunderc.compile(model, batches[:1], quantize=options.quantize))
        for ours in contenders[1:] if not options.quantize else ():
            torch.testing.assert_close(ours(batches[0]), model(batches[0]), rtol=1e-4, atol=1e-5)
        calls = [partial(call, each, itertools.cycle(batches)) for each in contenders]
        samples = [[microseconds(f, options.seconds / ROUNDS) for f in calls] for _ in range(ROUNDS)]
        eager, *times = map(statistics.median, zip(*samples, strict=True))
        ratios += [eager / time for time in times]
        print(f"| {tokens} | {eager:,.0f} |", *(f"{time:,.0f} | {eager / time:.2f} |" for time in times))
    return int(min(ratios) < options.worst)


if __name__ == "__main__":
    sys.exit(main())
