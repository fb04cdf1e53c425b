"""Trains a model with DistributedDataParallel, compiled and in eager, and compares the two.

scripts/python -m torch.distributed.run --standalone --nproc-per-node 2 examples/train_ddp.py
"""

import thunderc
import torch
from torch import distributed, nn


class Model(nn.Module):
    """Under DDP, Dynamo compiles no module whose `forward` is PyTorch's own, as nn.Sequential's is."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(8, 32), nn.Linear(32, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.output(nn.functional.gelu(self.hidden(x)))  # type: ignore[no-any-return]


def train(backend: str | None) -> nn.Module:
    torch.manual_seed(0)
    model = Model()
    parallel = nn.parallel.DistributedDataParallel(model)
    run = torch.compile(parallel, backend=backend) if backend else parallel
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(distributed.get_rank())
    for _ in range(20):
        x = torch.randn(16, 8)
        optimizer.zero_grad()
        (run(x) - x.sum(1, keepdim=True)).square().mean().backward()
        optimizer.step()
    return model


thunderc.register_backend()
distributed.init_process_group("gloo")
torch.testing.assert_close(train("thunderc").state_dict(), train(None).state_dict())
assert not thunderc.fallbacks()
print(f"rank {distributed.get_rank()} has eager's weights")
distributed.destroy_process_group()
