"""Prints the example traces that have loops. Needs only torch."""

from pathlib import Path

import torch
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent


class ConjugateGradient(nn.Module):
    """Solves (m @ m.T + I) x = b. The loop closes over the matrix and the tolerance."""

    def forward(self, m: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        a = m @ m.T + torch.eye(len(b))
        tolerance = 1e-10 * (b @ b)

        def goes_on(steps: Tensor, x: Tensor, r: Tensor, p: Tensor, rr: Tensor) -> Tensor:
            return (rr > tolerance) & (steps < 500)

        def step(steps: Tensor, x: Tensor, r: Tensor, p: Tensor, rr: Tensor) -> tuple[Tensor, ...]:
            ap = a @ p
            alpha = rr / (p @ ap)
            x, r = x + alpha * p, r - alpha * ap
            new_rr = r @ r
            return steps + 1, x, r, r + new_rr / rr * p, new_rr

        start = (torch.zeros((), dtype=torch.int64), torch.zeros_like(b), b.clone(), b.clone(), b @ b)
        steps, x, *_ = torch.while_loop(goes_on, step, start)
        return x, steps


class Decoder(nn.Module):
    """Greedy decoding with one attention layer and a key-value cache, until token 0 or the last position."""

    def __init__(self, words: int = 100, width: int = 32, length: int = 24) -> None:
        super().__init__()
        self.length = length
        self.embed = nn.Embedding(words, width)
        self.qkv = nn.Linear(width, 3 * width)
        self.head = nn.Linear(width, words)

    def forward(self, first: Tensor) -> tuple[Tensor, Tensor]:
        def goes_on(i: Tensor, token: Tensor, *_: Tensor) -> Tensor:
            return (i < self.length) & (token != 0).all()

        def step(i: Tensor, token: Tensor, keys: Tensor, values: Tensor, text: Tensor) -> tuple[Tensor, ...]:
            x = self.embed(token)
            q, k, v = self.qkv(x).chunk(3, -1)
            keys, values = keys.index_copy(0, i[None], k), values.index_copy(0, i[None], v)
            scores = (q @ keys.T).masked_fill(torch.arange(self.length) > i, -torch.inf)
            token = self.head(x + scores.softmax(-1) @ values).argmax(-1)
            return i + 1, token, keys, values, text.index_copy(0, i[None], token)

        keys, values = (torch.zeros(self.length, self.embed.embedding_dim) for _ in range(2))
        text = torch.zeros(self.length, dtype=torch.int64)
        start = (torch.zeros((), dtype=torch.int64), first, keys, values, text)
        count, *_, text = torch.while_loop(goes_on, step, start)
        return text, count


def main() -> None:
    examples: dict[str, tuple[nn.Module, tuple[Tensor, ...]]] = {
        "conjugate_gradient": (ConjugateGradient(), (torch.randn(64, 64), torch.randn(64))),
        "decoder": (Decoder(), (torch.tensor([1]),)),
    }
    for name, (module, args) in examples.items():
        graph = torch.export.export(module, args).graph_module
        text = graph.print_readable(print_output=False, include_stride=True, include_device=True)
        # Comments name source files by their full paths.
        lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
        (HERE / f"{name}.trace").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
