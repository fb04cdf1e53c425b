"""Exports the model that the Rust and Go programs call, as add.pt2 and mean.pt2.

It has a symbolic size, the number of rows, and state, the totals of the columns.
"""

import torch
from torch import Tensor
from torch.export import Dim, export, save


class Tally(torch.nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(4))


class Add(Tally):
    def forward(self, x: Tensor) -> Tensor:
        return self.total.add_(x.sum(0)).sum()


class Mean(Tally):
    def forward(self) -> Tensor:
        return self.total.mean()


save(export(Add(), (torch.ones(2, 4),), dynamic_shapes=({0: Dim("rows", min=1, max=64)},)), "add.pt2")
save(export(Mean(), ()), "mean.pt2")
