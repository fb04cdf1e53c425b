"""One library for every batch size and sequence length. Run it with scripts/python."""

import subprocess
import tempfile
from pathlib import Path

import thunderc
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

COMPILER = Path(__file__).resolve().parent.parent / "build/bin/thunderc"


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(64), nn.Linear(64, 192), nn.Linear(64, 64)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 4, 16)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, mask[:, None, None])
        return torch.mean(x + self.out(attended.transpose(1, 2).flatten(2)), 1)


def batch_of(count: int, length: int) -> tuple[Tensor, Tensor]:
    return torch.randn(count, length, 64), torch.arange(length) <= torch.randint(length, (count, 1))


def main() -> None:
    model = Encoder().eval().requires_grad_(False)
    sizes = {0: Dim("batch"), 1: Dim("length")}
    graph = torch.export.export(model, batch_of(2, 7), dynamic_shapes=(sizes, sizes)).graph_module
    trace = graph.print_readable(print_output=False, include_stride=True, include_device=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "encoder.so"
        subprocess.run([COMPILER, "-", "-o", path], input=trace, text=True, check=True)
        library = thunderc.load(path)
    print("x:", library.arguments[-2].shape)

    for count, length in [(1, 1), (3, 50), (0, 9), (16, 200)]:
        args = (*model.parameters(), *batch_of(count, length))
        (result,) = library(*args)
        torch.testing.assert_close(result, model(*args[-2:]))
        print(f"batch {count}, length {length}: {library.workspace_size_for(*args):,} bytes of workspace")

    try:
        library(*model.parameters(), batch_of(3, 50)[0], batch_of(3, 49)[1])
    except thunderc.ArgumentError as error:
        print("refused:", error)


if __name__ == "__main__":
    main()
