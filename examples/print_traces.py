"""Prints the example traces. Needs Lightning Thunder, and the torch that it works with."""

from collections.abc import Callable
from pathlib import Path

import thunder
import torch
from failed_guard import make_scorer
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent


def softmax(scores: Tensor) -> Tensor:
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def momentum_step(weight: Tensor, velocity: Tensor, gradient: Tensor) -> Tensor:
    velocity.mul_(0.9).add_(gradient)
    weight.sub_(0.01 * velocity)
    return (velocity * velocity).sum().sqrt()


def thunder_trace(function: Callable[..., Tensor], *args: Tensor) -> str:
    jitted = thunder.jit(function)
    jitted(*args)
    return str(thunder.last_traces(jitted)[0])


def guarded_trace(function: Callable[..., Tensor], *args: object, **kwargs: object) -> str:
    jitted = thunder.jit(function)
    jitted(*args, **kwargs)
    entry = thunder.compile_stats(jitted).interpreter_cache[-1]
    return f"{entry.prologue_traces[0]}\n{entry.computation_traces[0]}\n{entry.epilogue_traces[0]}"


def fx_trace(module: nn.Module, *args: Tensor) -> str:
    graph = torch.export.export(module, args).graph_module
    return str(graph.print_readable(print_output=False, include_stride=True, include_device=True))


def main() -> None:
    traces = {
        "softmax": thunder_trace(softmax, torch.randn(512, 1024)),
        "momentum_step": thunder_trace(momentum_step, *(torch.randn(256, 300) for _ in range(3))),
        "closure": guarded_trace(
            make_scorer(torch.randn(4, 2), slice(0, 4)), {"features": torch.randn(3, 8)}, temperature=0.5
        ),
        "mlp": fx_trace(nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 10)), torch.randn(8, 32)),
    }
    for name, text in traces.items():
        # Comments name source files by their full paths.
        for folder in (HERE, Path(torch.__file__).parent.parent):
            text = text.replace(f"{folder}/", "")
        (HERE / f"{name}.trace").write_text(
            "".join(f"{line.rstrip()}\n" for line in text.strip().splitlines())
        )


if __name__ == "__main__":
    main()
